package studioapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers/internal/wire"
)

// BlockingRun is the route that says nothing until its run has ended.
const BlockingRun = "POST /studio/agents/:name/runs"

func (s *server) mountRuns() {
	route(s, "POST", "/runs", "Run, and get the run once it has ended or paused", func(c echo.Context, a *agent.Agent, in runRequest) (run, error) {
		made, err := s.submit(c, a, in)
		if err != nil {
			return run{}, err
		}
		wire.BodyDone(c)
		return s.ended(c.Request().Context(), made.ID)
	})
	route(s, "POST", "/runs/stream", "Run, and stream", func(c echo.Context, a *agent.Agent, in runRequest) (wire.Events, error) {
		made, err := s.submit(c, a, in)
		if err != nil {
			return wire.Events{}, err
		}
		return s.stream(c, made.ID, wire.Start)
	})
	route(s, "GET", "/runs", "List an agent's runs, newest first, without their events and output", s.listRuns)
	route(s, "GET", "/runs/:run_id", "Get a run, with its events so far", func(c echo.Context, a *agent.Agent, _ wire.None) (run, error) {
		found, err := s.run(c, a)
		if err != nil {
			return run{}, err
		}
		return s.whole(c.Request().Context(), found)
	})
	route(s, "GET", "/runs/:run_id/stream", "Stream a run from its start, or after Last-Event-ID", func(c echo.Context, a *agent.Agent, _ wire.None) (wire.Events, error) {
		found, err := s.run(c, a)
		from, placeErr := wire.Rejoin(c, wire.Start)
		if err := cmp.Or(err, placeErr); err != nil {
			return wire.Events{}, err
		}
		return s.stream(c, found.ID, from)
	})
	route(s, "POST", "/runs/:run_id/cancel", "Stop a run, and get it once it has ended", func(c echo.Context, a *agent.Agent, _ wire.None) (run, error) {
		found, err := s.run(c, a)
		if err == nil {
			err = s.engine.CancelRun(c.Request().Context(), found.ID, engine.Interrupt)
		}
		if err != nil {
			return run{}, err
		}
		return s.ended(c.Request().Context(), found.ID)
	})
}

type runRequest struct {
	Query         string      `json:"query"`
	UserID        string      `json:"user_id,omitempty"`
	ThreadID      string      `json:"thread_id,omitempty"`
	Context       wire.Object `json:"context,omitempty"`
	Metadata      wire.Object `json:"metadata,omitempty"`
	PromptVersion string      `json:"prompt_version,omitempty"`
	Breakpoints   []string    `json:"breakpoints,omitempty"`
	CheckpointID  string      `json:"checkpoint_id,omitempty"`

	// others holds the members that are none of those, for the state keys of their names.
	others wire.Object
}

func (in *runRequest) UnmarshalJSON(data []byte) error {
	type plain runRequest
	if err := cmp.Or(json.Unmarshal(data, (*plain)(in)), json.Unmarshal(data, &in.others)); err != nil {
		return err
	}
	for field := range reflect.TypeFor[plain]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(in.others, name)
	}
	return nil
}

// options is what a run keeps of its request.
type options struct {
	Input wire.Object `json:"input,omitempty"`
}

func optionsOf(r engine.Run) (o options) {
	_ = json.Unmarshal(r.Options, &o) // a run from another surface has none
	if o.Input == nil {
		o.Input = wire.Object{}
	}
	return o
}

func (s *server) submit(c echo.Context, a *agent.Agent, in runRequest) (engine.Run, error) {
	if cmp.Or(in.PromptVersion, onlyVersion) != onlyVersion {
		return engine.Run{}, wire.Invalid("prompt_version", "an agent has one prompt, %s: edit its file to change it", onlyVersion)
	}
	update, err := wire.Update("", a.Graph(), in.others, true)
	if err != nil {
		return engine.Run{}, err
	}
	switch {
	case strings.TrimSpace(in.Query) == "" && len(update) == 0 && in.CheckpointID == "":
		return engine.Run{}, wire.Invalid("query", "it is missing or empty: write something to send")
	case in.CheckpointID != "" && in.ThreadID == "":
		return engine.Run{}, wire.Invalid("thread_id", "it is missing: give the thread that has the checkpoint")
	}
	for i, name := range in.Breakpoints { // A tool may be named as in events, or as in the graph.
		if kind, tool, _ := strings.Cut(name, ":"); kind == "tool" || (kind == agent.ToolsNode && tool != "" && !strings.Contains(tool, ":")) {
			if !a.HasTool(tool) {
				return engine.Run{}, wire.Invalid("breakpoints", "%s has no tool %q", a.Name(), tool)
			}
			in.Breakpoints[i] = agent.ToolsNode + "/" + tool
		}
	}
	order := engine.Order{
		Input:      engine.Input{Agent: a.Name(), Text: in.Query, Update: update, Context: in.Context, Breakpoints: graph.Breakpoints{Before: in.Breakpoints}},
		Checkpoint: in.CheckpointID, CreateThread: true, Metadata: in.Metadata, Options: wire.JSON(options{wire.Object{"query": wire.JSON(in.Query)}}),
	}
	if in.UserID != "" {
		order.Context = graph.RunContext{"user_id": wire.JSON(in.UserID)}
		maps.Copy(order.Context, in.Context)
	}
	return s.engine.Submit(c.Request().Context(), cmp.Or(in.ThreadID, uuid.NewString()), order)
}

type run struct {
	ID          string            `json:"id"`
	Agent       string            `json:"agent_name"`
	ThreadID    string            `json:"thread_id"`
	Status      string            `json:"status"`
	CreatedAt   time.Time         `json:"created_at"`
	CompletedAt *time.Time        `json:"completed_at"`
	Duration    *float64          `json:"duration_ms"`
	Events      []json.RawMessage `json:"events"`
	Input       wire.Object       `json:"input"`
	Output      wire.Object       `json:"output"`
	Error       *string           `json:"error"`
}

func statusOf(s engine.RunStatus) string {
	return cmp.Or(map[engine.RunStatus]string{
		engine.RunSuccess: "completed", engine.RunFailed: "failed", engine.RunStopped: "cancelled", engine.RunRolledBack: "cancelled",
	}[s], string(s))
}

func milliseconds(d time.Duration) *float64 { return new(float64(d.Microseconds()) / 1000) }

func runOf(r engine.Run) run {
	out := run{
		ID: r.ID, Agent: r.Agent, ThreadID: r.ThreadID, Status: statusOf(r.Status), CreatedAt: r.CreatedAt.UTC(),
		Events: []json.RawMessage{}, Input: optionsOf(r).Input, Output: wire.Object{}, Error: orNull(r.Error),
	}
	if r.Status.Ended() {
		out.CompletedAt, out.Duration = new(r.EndedAt.UTC()), milliseconds(r.EndedAt.Sub(r.CreatedAt))
	}
	return out
}

// run finds the one that the address names.
func (s *server) run(c echo.Context, a *agent.Agent) (engine.Run, error) {
	found, err := s.engine.Run(c.Request().Context(), c.Param("run_id"))
	if err == nil && found.Agent != a.Name() {
		return found, echo.NewHTTPError(http.StatusNotFound, "run_id: that run is "+found.Agent+"'s, so ask under that agent")
	}
	return found, err
}

func (s *server) ended(ctx context.Context, runID string) (run, error) {
	ended, err := s.engine.Wait(ctx, runID)
	if err != nil {
		return run{}, err
	}
	return s.whole(ctx, ended)
}

// whole is a run with the events that its stream has had, and its output if it has ended.
func (s *server) whole(ctx context.Context, r engine.Run) (run, error) {
	out := runOf(r)
	if r.Status.Ended() {
		left, err := s.engine.RunStanding(ctx, r.ID, true)
		if err != nil {
			return out, err
		}
		out.Output = wire.Values(left.State)
	}
	log, err := s.engine.RunLog(ctx, r.ID)
	if err != nil {
		return out, err
	}
	for n := newNarrator(s.engine, r); ; {
		events, err := log.Poll(ctx)
		if errors.Is(err, io.EOF) || (err == nil && len(events) == 0) {
			return out, nil
		} else if err != nil {
			return out, err
		}
		for _, event := range events {
			told, err := n.tell(ctx, event)
			if err != nil {
				return out, err
			}
			out.Events = append(out.Events, told...)
		}
	}
}

type page struct {
	Limit  int `json:"-" query:"limit"`
	Offset int `json:"-" query:"offset"`
}

func (s *server) listRuns(c echo.Context, a *agent.Agent, in page) ([]run, error) {
	limit, err := wire.Page(in.Limit, in.Offset, 50)
	if err != nil {
		return nil, err
	}
	return s.runs(c.Request().Context(), engine.RunQuery{Agent: a.Name(), Limit: limit, Offset: in.Offset})
}

func (s *server) runs(ctx context.Context, query engine.RunQuery) ([]run, error) {
	found, err := s.engine.FindRuns(ctx, query)
	runs := make([]run, len(found))
	for i, r := range found {
		runs[i] = runOf(r)
	}
	return runs, err
}

// stream never stops the run, whatever becomes of the client.
func (s *server) stream(c echo.Context, runID string, from wire.Place) (wire.Events, error) {
	log, err := s.engine.RunLog(c.Request().Context(), runID)
	if err != nil {
		return wire.Events{}, err
	}
	c.Response().Header().Set("X-Studio-Run-Id", runID)
	n := newNarrator(s.engine, log.Run)
	_, err = wire.Follow(c, log, from, func(ctx context.Context, event engine.Event) (frames []wire.Frame, _ error) {
		told, err := n.tell(ctx, event)
		if wire.IsEnd(event) {
			told = append(told, n.farewell())
		}
		for _, data := range told {
			frames = append(frames, wire.Frame{Data: func() (json.RawMessage, error) { return data, nil }})
		}
		return frames, err
	})
	return wire.Events{}, err
}
