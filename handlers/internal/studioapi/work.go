package studioapi

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
	"atelier/web"
)

func (s *server) mountWork() {
	wire.Route(s.router, "GET /studio/tasks", "List the tasks of all threads, or of one, newest first", func(c echo.Context, in wideSearch) ([]task, error) {
		return s.tasks(c.Request().Context(), in.ThreadID, search{in.Status, in.Limit, in.Offset})
	})
	wire.Route(s.router, "GET /studio/requests", "List the requests of all threads, or of one, newest first", func(c echo.Context, in wideSearch) ([]request, error) {
		return s.requests(c.Request().Context(), in.ThreadID, search{in.Status, in.Limit, in.Offset})
	})
	wire.Route(s.router, "GET /studio/requests/:request_id", "Get a request", func(c echo.Context, _ wire.None) (request, error) {
		found, err := s.engine.Request(c.Request().Context(), c.Param("request_id"))
		return requestOf(found), err
	})
	wire.Route(s.router, "POST /studio/requests/:request_id/answer", "Answer a request, and wait for nothing", func(c echo.Context, in verdict) (wire.None, error) {
		found, err := s.engine.Request(c.Request().Context(), c.Param("request_id"))
		if err := cmp.Or(in.check(), err); err != nil {
			return wire.None{}, err
		}
		answer, err := in.answer(found)
		if err == nil {
			_, err = s.engine.Answer(context.WithoutCancel(c.Request().Context()), found.ThreadID, engine.Answer{RequestID: found.ID, Value: answer})
		}
		return wire.None{}, err
	})
}

// search chooses a page of one thread's tasks or requests.
type search struct {
	Status string `json:"-" query:"status"`
	Limit  int    `json:"-" query:"limit"`
	Offset int    `json:"-" query:"offset"`
}

// wideSearch is a search on a route that names no thread.
type wideSearch struct {
	ThreadID string `json:"-" query:"thread_id"`
	Status   string `json:"-" query:"status"`
	Limit    int    `json:"-" query:"limit"`
	Offset   int    `json:"-" query:"offset"`
}

type task struct {
	ID       string            `json:"id"`
	ParentID string            `json:"parent_thread_id"`
	Agent    string            `json:"agent_name"`
	Title    string            `json:"title"`
	Status   engine.TaskStatus `json:"status"`
	// Step names the nodes and tools that it is at.
	Step      []string            `json:"current_calls"`
	Error     *string             `json:"error"`
	Trouble   *string             `json:"trouble"`
	Runs      int                 `json:"run_count"`
	RunID     string              `json:"run_id"`
	Decision  engine.TaskDecision `json:"decision"`
	CreatedAt time.Time           `json:"created_at"`
	UpdatedAt time.Time           `json:"updated_at"`
}

func (s *server) tasks(ctx context.Context, threadID string, in search) ([]task, error) {
	limit, err := wire.Page(in.Limit, in.Offset, 100)
	if err := cmp.Or(err, wire.OneOf("status", in.Status, "pending", "running", "waiting", "success", "error", "timeout", "cancelled")); err != nil {
		return nil, err
	}
	query := engine.TaskQuery{ParentID: threadID, Limit: limit, Offset: in.Offset}
	if in.Status != "" {
		query.Statuses = []engine.TaskStatus{engine.TaskStatus(in.Status)}
	}
	found, err := s.engine.FindTasks(ctx, query)
	tasks := make([]task, len(found))
	for i, t := range found {
		tasks[i] = task{
			ID: t.ID, ParentID: t.ParentID, Agent: t.Agent, Title: t.Title, Status: t.Status, Step: wire.List(t.Step), Error: orNull(t.Error),
			Trouble: orNull(t.Trouble), Runs: t.Runs, RunID: t.RunID, Decision: t.Decision, CreatedAt: t.CreatedAt.UTC(), UpdatedAt: t.UpdatedAt.UTC(),
		}
	}
	return tasks, err
}

type request struct {
	ID       string   `json:"id"`
	ThreadID string   `json:"thread_id"`
	RootID   string   `json:"root_thread_id"`
	Agents   []string `json:"agents"`
	Type     string   `json:"type"`
	// Text is the Value for a person to read.
	Text       string               `json:"text"`
	Value      json.RawMessage      `json:"value"`
	Schema     json.RawMessage      `json:"answer_schema"`
	Status     engine.RequestStatus `json:"status"`
	Answer     json.RawMessage      `json:"answer"`
	AnsweredBy *string              `json:"answered_by"`
	CreatedAt  time.Time            `json:"created_at"`
	ClosedAt   *time.Time           `json:"closed_at"`
}

func requestOf(r engine.Request) request {
	out := request{
		ID: r.ID, ThreadID: r.ThreadID, RootID: r.RootID, Agents: r.Agents, Type: r.Type, Text: web.RequestText(r), Value: r.Value,
		Schema: r.Schema, Status: r.Status, Answer: r.Answer, AnsweredBy: orNull(r.AnsweredBy), CreatedAt: r.CreatedAt.UTC(),
	}
	if !r.ClosedAt.IsZero() {
		out.ClosedAt = new(r.ClosedAt.UTC())
	}
	return out
}

// requests lists the pending ones, unless the status is another or all.
func (s *server) requests(ctx context.Context, threadID string, in search) ([]request, error) {
	limit, err := wire.Page(in.Limit, in.Offset, 100)
	if err := cmp.Or(err, wire.OneOf("status", in.Status, "pending", "answered", "superseded", "cancelled", "all")); err != nil {
		return nil, err
	}
	query := engine.RequestQuery{ThreadID: threadID, Status: engine.RequestStatus(cmp.Or(in.Status, "pending")), Limit: limit, Offset: in.Offset}
	if in.Status == "all" {
		query.Status = ""
	}
	found, err := s.engine.Requests(ctx, query)
	requests := make([]request, len(found))
	for i, r := range found {
		requests[i] = requestOf(r)
	}
	return requests, err
}
