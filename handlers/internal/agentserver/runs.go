package agentserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

func (s *server) mountRuns(r *wire.Router) {
	for _, on := range []struct{ path, where string }{{"/threads/:thread_id/runs", ""}, {"/runs", ", on a thread that is not kept"}} {
		wire.Route(r, "POST "+on.path, "Start a run"+on.where, func(c echo.Context, in newRun) (run, error) {
			made, err := s.submit(c, in)
			return runOf(made), err
		})
		wire.Route(r, "POST "+on.path+"/wait", "Run, and get the final values"+on.where, func(c echo.Context, in newRun) (wire.Object, error) {
			made, err := s.submit(c, in)
			if err != nil {
				return nil, err
			}
			return s.wait(c, made, in.OnDisconnect == "cancel")
		})
		wire.Route(r, "POST "+on.path+"/stream", "Run, and stream"+on.where, s.startStream)
	}
	const one = "/threads/:thread_id/runs/:run_id"
	wire.Route(r, "GET /threads/:thread_id/runs", "List a thread's runs, newest first", s.listRuns)
	wire.Route(r, "GET "+one, "Get a run", func(c echo.Context, _ wire.None) (run, error) {
		found, err := s.run(c)
		return runOf(found), err
	})
	wire.Route(r, "DELETE "+one, "Take an ended run off the list; its steps stay", func(c echo.Context, _ wire.None) (wire.None, error) {
		found, err := s.run(c)
		if err == nil {
			err = s.engine.ForgetRun(c.Request().Context(), found.ID)
		}
		return wire.None{}, err
	})
	wire.Route(r, "GET "+one+"/join", "Wait for a run, and get its final values", func(c echo.Context, in rejoin) (wire.Object, error) {
		found, err := s.run(c)
		if err != nil {
			return nil, err
		}
		return s.wait(c, found, in.Cancel)
	})
	wire.Route(r, "GET "+one+"/stream", "Join a run's stream, after Last-Event-ID if that is given", s.joinStream)
	wire.Route(r, "POST "+one+"/cancel", "Stop a run, or roll it back", s.cancel)
}

type run struct {
	ID          string      `json:"run_id"`
	ThreadID    string      `json:"thread_id"`
	AssistantID string      `json:"assistant_id"`
	Status      string      `json:"status"`
	Metadata    wire.Object `json:"metadata"`
	Kwargs      kwargs      `json:"kwargs"`
	Strategy    string      `json:"multitask_strategy"`
	CreatedAt   time.Time   `json:"created_at"`
	UpdatedAt   time.Time   `json:"updated_at"`
}

// runStatuses gives the engine's statuses by the protocol's. A run that pauses for a person has succeeded.
var runStatuses = map[string][]engine.RunStatus{
	"pending": {engine.RunPending}, "running": {engine.RunRunning}, "success": {engine.RunSuccess, engine.RunPaused},
	"error": {engine.RunFailed}, "interrupted": {engine.RunStopped, engine.RunRolledBack}, "timeout": {engine.RunTimedOut},
}

func runOf(r engine.Run) run {
	k := kwargsOf(r)
	return run{
		ID: r.ID, ThreadID: r.ThreadID, AssistantID: assistantID(r.Agent), Status: statusName(runStatuses, r.Status), Metadata: orEmpty(r.Metadata),
		Kwargs: k, Strategy: cmp.Or(k.Strategy, string(engine.Enqueue)), CreatedAt: r.CreatedAt.UTC(), UpdatedAt: cmp.Or(r.EndedAt, r.StartedAt, r.CreatedAt).UTC(),
	}
}

// run finds the one that the address names.
func (s *server) run(c echo.Context) (engine.Run, error) {
	found, err := s.engine.Run(c.Request().Context(), c.Param("run_id"))
	if err == nil && found.ThreadID != c.Param("thread_id") {
		return engine.Run{}, echo.NewHTTPError(http.StatusNotFound, "run_id: this thread has no run "+found.ID)
	}
	return found, err
}

type runSearch struct {
	Limit  int      `json:"-" query:"limit"`
	Offset int      `json:"-" query:"offset"`
	Status string   `json:"-" query:"status"`
	Select []string `json:"-" query:"select"`
}

func (s *server) listRuns(c echo.Context, in runSearch) ([]json.RawMessage, error) {
	limit, err := wire.Page(in.Limit, in.Offset, 10)
	if err := cmp.Or(err, wire.OneOf("status", in.Status, slices.Sorted(maps.Keys(runStatuses))...)); err != nil {
		return nil, err
	}
	found, err := s.engine.FindRuns(c.Request().Context(), engine.RunQuery{ThreadID: c.Param("thread_id"), Statuses: runStatuses[in.Status], Limit: limit, Offset: in.Offset})
	if err != nil {
		return nil, err
	}
	runs := make([]run, len(found))
	for i, r := range found {
		runs[i] = runOf(r)
	}
	return selected(runs, listed(in.Select))
}

// listed reads a list from an address, where a client may also write it as JSON.
func listed(values []string) (list []string) {
	if len(values) == 1 && json.Unmarshal([]byte(values[0]), &list) == nil {
		return list
	}
	return values
}

type cancellation struct {
	Wait   bool   `json:"-" query:"wait"`
	Action string `json:"-" query:"action"`
}

func (s *server) cancel(c echo.Context, in cancellation) (wire.None, error) {
	ctx := c.Request().Context()
	found, err := s.run(c)
	if err := cmp.Or(err, wire.OneOf("action", in.Action, "interrupt", "rollback")); err != nil {
		return wire.None{}, err
	}
	switch err := s.engine.CancelRun(ctx, found.ID, engine.Strategy(cmp.Or(in.Action, "interrupt"))); {
	case errors.Is(err, engine.ErrConflict): // The protocol cannot find a run that has ended.
		return wire.None{}, echo.NewHTTPError(http.StatusNotFound, err.Error())
	case err != nil:
		return wire.None{}, err
	case !in.Wait:
		return wire.None{}, c.NoContent(http.StatusAccepted)
	}
	if _, err := s.engine.Wait(ctx, found.ID); !errors.Is(err, engine.ErrNotFound) {
		return wire.None{}, err
	}
	return wire.None{}, nil
}

// failure is why a run gave no values.
type failure struct {
	Error   string `json:"error"`
	Message string `json:"message"`
}

func failureOf(status engine.RunStatus, message string) failure {
	return failure{wire.FailureType(status), message}
}

// wait answers with a run's final values. Until then it sends a line break each second, which keeps a proxy from hanging up.
func (s *server) wait(c echo.Context, r engine.Run, cancelIfLeft bool) (wire.Object, error) {
	ctx, reply := c.Request().Context(), c.Response()
	reply.Header().Set("Content-Type", echo.MIMEApplicationJSON)
	reply.Header().Set("Location", runPath(r)+"/join")
	for {
		second, cancel := context.WithTimeout(ctx, time.Second)
		ended, err := s.engine.Wait(second, r.ID)
		waiting := second.Err() != nil
		cancel()
		var values wire.Object
		switch {
		case wire.ShuttingDown(c):
			panic(http.ErrAbortHandler) // A reply that ended well would pass for the run's.
		case ctx.Err() != nil:
			return nil, s.left(ctx, r, cancelIfLeft)
		case err != nil && waiting:
			_, _ = reply.Write([]byte("\n")) // a client that has gone ends ctx
			reply.Flush()
			continue
		case err == nil:
			values, err = s.result(ctx, ended)
		}
		if errors.Is(err, engine.ErrNotFound) || (err != nil && reply.Committed) {
			values = wire.Object{"__error__": wire.JSON(failureOf(engine.RunFailed, err.Error()))}
		} else if err != nil {
			return nil, err
		}
		_, err = reply.Write(wire.JSON(values))
		return nil, err
	}
}

// left follows a client's leaving before its run had ended.
func (s *server) left(ctx context.Context, r engine.Run, cancel bool) error {
	if !cancel {
		return nil
	}
	return s.engine.CancelRun(context.WithoutCancel(ctx), r.ID, engine.Interrupt)
}

func (s *server) result(ctx context.Context, ended engine.Run) (wire.Object, error) {
	if ended.Status.Failed() {
		return wire.Object{"__error__": wire.JSON(failureOf(ended.Status, ended.Error))}, nil
	}
	left, err := s.engine.RunStanding(ctx, ended.ID, true)
	return valuesOf(left, ended.Status == engine.RunPaused), err
}

func (s *server) webhookBody(ctx context.Context, ended engine.Run) (json.RawMessage, error) {
	left, err := s.engine.RunStanding(ctx, ended.ID, true)
	body := struct {
		run
		Values    wire.Object `json:"values"`
		StartedAt time.Time   `json:"run_started_at"`
		EndedAt   time.Time   `json:"run_ended_at"`
		SentAt    time.Time   `json:"webhook_sent_at"`
		Error     *failure    `json:"error,omitempty"`
	}{
		run: runOf(ended), Values: valuesOf(left, ended.Status == engine.RunPaused),
		StartedAt: cmp.Or(ended.StartedAt, ended.EndedAt).UTC(), EndedAt: ended.EndedAt.UTC(), SentAt: time.Now().UTC(),
	}
	if ended.Status.Failed() {
		body.Error = new(failureOf(ended.Status, ended.Error))
	}
	return wire.JSON(body), err
}
