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
	"atelier/engine/graph"
	"atelier/handlers/internal/wire"
)

func (s *server) mountStates(r *wire.Router) {
	type query struct {
		Subgraphs bool `json:"-" query:"subgraphs"`
	}
	type chosen struct {
		Checkpoint json.RawMessage `json:"checkpoint"`
		Subgraphs  bool            `json:"subgraphs,omitempty"`
	}
	show := func(c echo.Context, in query) (state, error) {
		return s.state(c.Request().Context(), c.Param("thread_id"), c.Param("checkpoint_id"), in.Subgraphs)
	}
	wire.Route(r, "GET /threads/:thread_id/state", "Get the present state", show)
	wire.Route(r, "GET /threads/:thread_id/state/:checkpoint_id", "Get the state at a checkpoint", show)
	wire.Route(r, "POST /threads/:thread_id/state/checkpoint", "Get the state at a checkpoint, or a subgraph's last", func(c echo.Context, in chosen) (state, error) {
		id, err := s.checkpointID(c, "checkpoint", in.Checkpoint)
		if err != nil {
			return state{}, err
		}
		return s.state(c.Request().Context(), c.Param("thread_id"), id, in.Subgraphs)
	})
	wire.Route(r, "POST /threads/:thread_id/state", "Write to the state, in a new checkpoint", s.updateState)
	wire.Route(r, "POST /threads/:thread_id/history", "List the states of every branch, newest first", s.history)
	wire.Route(r, "GET /threads/:thread_id/history", "List the states of every branch, newest first", func(c echo.Context, in struct {
		Limit  int    `json:"-" query:"limit"`
		Before string `json:"-" query:"before"`
	}) ([]state, error) {
		return s.history(c, historySearch{Limit: in.Limit, Before: wire.JSON(in.Before)})
	})
}

type state struct {
	Values     wire.Object `json:"values"`
	Next       []string    `json:"next"`
	Tasks      []task      `json:"tasks"`
	Interrupts []interrupt `json:"interrupts"`
	Metadata   wire.Object `json:"metadata"`
	CreatedAt  *time.Time  `json:"created_at"`
	Checkpoint *checkpoint `json:"checkpoint"`
	Parent     *checkpoint `json:"parent_checkpoint"`
}

type checkpoint struct {
	ThreadID  string      `json:"thread_id"`
	Namespace string      `json:"checkpoint_ns"`
	ID        string      `json:"checkpoint_id"`
	Map       wire.Object `json:"checkpoint_map"`
}

// task is a call of the step that starts at a checkpoint.
type task struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Path       []json.RawMessage `json:"path"`
	Error      *string           `json:"error"`
	Interrupts []interrupt       `json:"interrupts"`
	Checkpoint *checkpoint       `json:"checkpoint"`
	State      json.RawMessage   `json:"state"`
	Result     json.RawMessage   `json:"result"`
}

func checkpointOf(threadID, namespace, id string) *checkpoint {
	if id == "" {
		return nil
	}
	return &checkpoint{ThreadID: threadID, Namespace: namespace, ID: id, Map: wire.Object{}}
}

var sources = map[engine.Source]string{engine.SourceInput: "input", engine.SourceStep: "loop", engine.SourceFork: "fork"}

func stateOf(at engine.Standing) state {
	id := at.Thread.ID
	out := state{
		Values: wire.Values(at.State), Next: []string{}, Tasks: []task{}, Interrupts: interruptsOf(at), Metadata: wire.Object{},
		Checkpoint: checkpointOf(id, at.Namespace, at.ID), Parent: checkpointOf(id, at.Namespace, at.ParentID),
	}
	if at.ID != "" {
		out.CreatedAt, out.Metadata = new(at.CreatedAt.UTC()), wire.Object{
			"source": wire.JSON(sources[at.Source]), "step": wire.JSON(at.Step), "parents": wire.JSON(wire.Object{}), "thread_id": wire.JSON(id),
			"run_id": wire.JSON(at.RunID), "graph_id": wire.JSON(at.Agent), "assistant_id": wire.JSON(assistantID(at.Agent)),
		}
	}
	if at.ID != "" && at.Namespace == "" && (at.ParentID == "" || (at.Source == engine.SourceFork && len(out.Values) == 0)) {
		out.Parent = checkpointOf(id, "", engine.Beginning)
	}
	pushed := 0
	for _, call := range at.Calls {
		path := []json.RawMessage{wire.JSON("__pregel_pull"), wire.JSON(call.Node)}
		if call.Input != nil { // The React hook finds a subagent by its tool call's place.
			path, pushed = []json.RawMessage{wire.JSON("__pregel_push"), wire.JSON(pushed)}, pushed+1
		}
		one := task{
			ID: call.ID, Name: call.Node, Path: path, Checkpoint: checkpointOf(id, call.Inner.Namespace, call.Inner.ID),
			Interrupts: slices.DeleteFunc(slices.Clone(out.Interrupts), func(i interrupt) bool { return i.task != call.ID }),
		}
		if call.Status == engine.CallFailed {
			one.Error = &call.Error
		}
		if call.Status == engine.CallDone {
			one.Result = wire.JSON(wire.Values(call.Result.Values()))
		}
		if call.Status != engine.CallDone || !at.Head {
			out.Next = append(out.Next, call.Node)
		}
		out.Tasks = append(out.Tasks, one)
	}
	return out
}

// beginning is the state before the first input, from which clients fork to edit the first message. It is not stored.
func beginning(t engine.Thread) state {
	out := stateOf(engine.Standing{Thread: t})
	out.Next, out.CreatedAt, out.Checkpoint = []string{graph.Start}, new(t.CreatedAt.UTC()), checkpointOf(t.ID, "", engine.Beginning)
	out.Metadata = wire.Object{"source": wire.JSON("input"), "step": wire.JSON(-1), "parents": wire.JSON(wire.Object{}), "thread_id": wire.JSON(t.ID)}
	return out
}

// stateWithRun adds what the run that made a checkpoint says of it.
func (s *server) stateWithRun(ctx context.Context, at engine.Standing) (state, error) {
	out := stateOf(at)
	made, err := s.engine.Run(ctx, at.RunID)
	if errors.Is(err, engine.ErrNotFound) {
		return out, nil
	}
	if made.Cause == engine.CauseUpdate {
		out.Metadata["source"] = wire.JSON("update")
	}
	made.Metadata = orEmpty(made.Metadata)
	maps.Copy(made.Metadata, out.Metadata)
	out.Metadata = made.Metadata
	return out, err
}

func (s *server) state(ctx context.Context, threadID, checkpointID string, subgraphs bool) (state, error) {
	if checkpointID == engine.Beginning {
		t, err := s.engine.Thread(ctx, threadID)
		return beginning(t), err
	}
	at, err := s.engine.Standing(ctx, threadID, checkpointID)
	if err != nil {
		return state{}, err
	}
	out, err := s.stateWithRun(ctx, at)
	if err != nil {
		return state{}, err
	}
	for i, one := range out.Tasks {
		if subgraphs && one.Checkpoint != nil {
			inner, err := s.state(ctx, threadID, one.Checkpoint.ID, true)
			if err != nil {
				return state{}, err
			}
			out.Tasks[i].State = wire.JSON(inner)
		}
	}
	return out, nil
}

// reference names a checkpoint or a namespace.
type reference struct {
	ID           string     `json:"checkpoint_id"`
	Namespace    string     `json:"checkpoint_ns"`
	Configurable *reference `json:"configurable"`
}

// referenceOf reads a bare id, a checkpoint, or a config that holds one.
func referenceOf(field string, value json.RawMessage) (ref reference, _ error) {
	if !wire.Given(value) || json.Unmarshal(value, &ref.ID) == nil {
		return ref, nil
	}
	err := wire.Decode(field, value, &ref)
	return *cmp.Or(ref.Configurable, &ref), err
}

// checkpointID takes a namespace without an id for its newest checkpoint.
func (s *server) checkpointID(c echo.Context, field string, value json.RawMessage) (string, error) {
	ref, err := referenceOf(field, value)
	if err != nil || ref.ID != "" || ref.Namespace == "" {
		return ref.ID, err
	}
	last, err := s.engine.Standings(c.Request().Context(), c.Param("thread_id"), engine.StandingQuery{Namespace: ref.Namespace, Limit: 1})
	if err != nil || len(last) == 0 {
		return "", cmp.Or[error](err, echo.NewHTTPError(http.StatusNotFound, field+": this thread has no namespace "+ref.Namespace))
	}
	return last[0].ID, nil
}

type historySearch struct {
	Limit      int             `json:"limit,omitempty"`
	Before     json.RawMessage `json:"before,omitempty"`
	Metadata   wire.Object     `json:"metadata,omitempty"`
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
}

func (s *server) history(c echo.Context, in historySearch) ([]state, error) {
	limit, limitErr := wire.Page(in.Limit, 0, 10)
	before, beforeErr := referenceOf("before", in.Before)
	within, err := referenceOf("checkpoint", in.Checkpoint)
	if err := cmp.Or(limitErr, beforeErr, err); err != nil {
		return nil, err
	}
	ctx, id, states := c.Request().Context(), c.Param("thread_id"), []state{}
	add := func(one state) {
		if len(states) < limit && holds(one.Metadata, in.Metadata) {
			states = append(states, one)
		}
	}
	switch {
	case within.ID != "" && within.Namespace == "":
		one, err := s.state(ctx, id, within.ID, false)
		add(one)
		return states, err
	case before.ID == engine.Beginning:
		return states, nil
	}
	for query := (engine.StandingQuery{Namespace: within.Namespace, Before: before.ID, Limit: limit}); len(states) < limit; {
		page, err := s.engine.Standings(ctx, id, query)
		if err != nil {
			return nil, err
		}
		for _, at := range page {
			one, err := s.stateWithRun(ctx, at)
			if err != nil {
				return nil, err
			}
			add(one)
			query.Before = at.ID
		}
		if len(page) == limit {
			continue
		}
		if query.Before != "" && query.Namespace == "" {
			first, err := s.state(ctx, id, engine.Beginning, false)
			add(first)
			return states, err
		}
		break
	}
	return states, nil
}

type stateUpdate struct {
	Values       wire.Object     `json:"values,omitempty"`
	AsNode       string          `json:"as_node,omitempty"`
	Checkpoint   json.RawMessage `json:"checkpoint,omitempty"`
	CheckpointID string          `json:"checkpoint_id,omitempty"`
}

type updated struct {
	Checkpoint *checkpoint `json:"checkpoint"`
}

func (s *server) updateState(c echo.Context, in stateUpdate) (updated, error) {
	ctx, id := c.Request().Context(), c.Param("thread_id")
	from, err := s.checkpointID(c, "checkpoint", in.Checkpoint)
	if err != nil {
		return updated{}, err
	}
	from = cmp.Or(in.CheckpointID, from)
	update, err := wire.UpdateAt(ctx, s.engine, id, from, "values", in.Values)
	if err != nil {
		return updated{}, err
	}
	made, err := s.engine.UpdateState(ctx, id, engine.Fork{Checkpoint: from, Update: update, AsNode: in.AsNode})
	return updated{checkpointOf(id, made.Namespace, made.ID)}, err
}
