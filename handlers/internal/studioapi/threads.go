package studioapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers/internal/wire"
)

func (s *server) mountThreads() {
	const thread = "/threads/:thread_id"
	route(s, "GET", thread+"/state", "Get the present state, which is empty on an unknown thread", s.state)
	route(s, "POST", thread+"/state", "Write to the state, in a new checkpoint", s.updateState)
	route(s, "GET", thread+"/history", "List the states of every branch, newest first", s.history)
	route(s, "POST", thread+"/resume", "Answer a request of the thread or of its tasks, and stream the run that goes on", s.resume)
	route(s, "GET", thread+"/tasks", "List a thread's tasks, newest first", func(c echo.Context, _ *agent.Agent, in search) ([]task, error) {
		return s.tasks(c.Request().Context(), c.Param("thread_id"), in)
	})
	route(s, "GET", thread+"/requests", "List the requests of a thread and its tasks, newest first", func(c echo.Context, _ *agent.Agent, in search) ([]request, error) {
		return s.requests(c.Request().Context(), c.Param("thread_id"), in)
	})
	route(s, "POST", thread+"/cancel", "Stop a thread's runs, or cancel a task", func(c echo.Context, _ *agent.Agent, _ wire.None) (wire.None, error) {
		return wire.None{}, s.engine.Stop(context.WithoutCancel(c.Request().Context()), c.Param("thread_id"))
	})
}

type state struct {
	ThreadID     string      `json:"thread_id"`
	Agent        string      `json:"agent_name"`
	State        wire.Object `json:"state"`
	Timestamp    time.Time   `json:"timestamp"`
	CheckpointID *string     `json:"checkpoint_id"`
}

func (s *server) state(c echo.Context, a *agent.Agent, _ wire.None) (state, error) {
	at, err := s.engine.Snapshot(c.Request().Context(), c.Param("thread_id"), "")
	if errors.Is(err, engine.ErrNotFound) {
		err = nil
	}
	return state{c.Param("thread_id"), cmp.Or(at.Agent, a.Name()), wire.Values(at.State), cmp.Or(at.CreatedAt, time.Now()).UTC(), orNull(at.ID)}, err
}

type stateUpdate struct {
	Updates wire.Object `json:"updates"`
}

func (s *server) updateState(c echo.Context, a *agent.Agent, in stateUpdate) (state, error) {
	if len(in.Updates) == 0 {
		return state{}, wire.Invalid("updates", "it is missing or empty: give a value for at least one state key")
	}
	ctx, id := c.Request().Context(), c.Param("thread_id")
	update, err := wire.UpdateAt(ctx, s.engine, id, "", "updates", in.Updates)
	if err == nil {
		_, err = s.engine.UpdateState(ctx, id, engine.Fork{Update: update})
	}
	if err != nil {
		return state{}, err
	}
	return s.state(c, a, wire.None{})
}

type checkpoint struct {
	ID        string      `json:"id"`
	ThreadID  string      `json:"thread_id"`
	Step      int         `json:"step"`
	State     wire.Object `json:"state"`
	Metadata  origin      `json:"metadata"`
	ParentID  *string     `json:"parent_id"`
	Timestamp time.Time   `json:"timestamp"`
}

type origin struct {
	Source string   `json:"source"`
	RunID  string   `json:"run_id"`
	Next   []string `json:"next"`
	Head   bool     `json:"head"`
}

type historySearch struct {
	Limit  int    `json:"-" query:"limit"`
	Before string `json:"-" query:"before"`
}

func (s *server) history(c echo.Context, _ *agent.Agent, in historySearch) ([]checkpoint, error) {
	limit, err := wire.Page(in.Limit, 0, 100)
	if err != nil {
		return nil, err
	}
	found, err := s.engine.Standings(c.Request().Context(), c.Param("thread_id"), engine.StandingQuery{Before: in.Before, Limit: limit})
	if errors.Is(err, engine.ErrNotFound) && in.Before == "" {
		err = nil
	}
	history := make([]checkpoint, len(found))
	for i, at := range found {
		about := origin{string(at.Source), at.RunID, []string{}, at.Head}
		for _, target := range at.Next {
			about.Next = append(about.Next, target.Node)
		}
		history[i] = checkpoint{at.ID, at.Thread.ID, at.Step, wire.Values(at.State), about, orNull(at.ParentID), at.CreatedAt.UTC()}
	}
	return history, err
}
