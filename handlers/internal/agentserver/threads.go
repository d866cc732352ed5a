package agentserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers/internal/wire"
)

func (s *server) mountThreads(r *wire.Router) {
	wire.Route(r, "POST /threads", "Create a thread", s.createThread)
	wire.Route(r, "POST /threads/search", "Find threads and tasks", s.searchThreads)
	wire.Route(r, "POST /threads/count", "Count threads and tasks", func(c echo.Context, in threadSearch) (int, error) {
		_, total, err := s.findThreads(c, in)
		return total, err
	})
	wire.Route(r, "GET /threads/:thread_id", "Get a thread or a task", func(c echo.Context, _ wire.None) (thread, error) {
		return s.thread(c.Request().Context(), c.Param("thread_id"))
	})
	wire.Route(r, "PATCH /threads/:thread_id", "Add to a thread's metadata", s.patchThread)
	wire.Route(r, "DELETE /threads/:thread_id", "Stop and delete a thread, with its tasks", func(c echo.Context, _ wire.None) (wire.None, error) {
		return wire.None{}, s.engine.DeleteThread(context.WithoutCancel(c.Request().Context()), c.Param("thread_id"))
	})
	wire.Route(r, "POST /threads/:thread_id/copy", "Copy a thread's checkpoints", func(c echo.Context, _ wire.None) (thread, error) {
		made, err := s.engine.CopyThread(c.Request().Context(), c.Param("thread_id"))
		if err != nil {
			return thread{}, err
		}
		return s.thread(c.Request().Context(), made.ID)
	})
}

type thread struct {
	ID         string                 `json:"thread_id"`
	CreatedAt  time.Time              `json:"created_at"`
	UpdatedAt  time.Time              `json:"updated_at"`
	Metadata   wire.Object            `json:"metadata"`
	Status     string                 `json:"status"`
	Config     wire.Object            `json:"config"`
	Context    wire.Object            `json:"context"`
	Values     wire.Object            `json:"values"`
	Interrupts map[string][]interrupt `json:"interrupts"`
}

// threadStatuses gives the engine's statuses by the protocol's.
var threadStatuses = map[string][]engine.ThreadStatus{
	"idle": {engine.ThreadIdle}, "busy": {engine.ThreadBusy}, "error": {engine.ThreadFailed},
	"interrupted": {engine.ThreadWaiting, engine.ThreadStopped},
}

func statusName[S comparable](names map[string][]S, status S) string {
	for name, statuses := range names {
		if slices.Contains(statuses, status) {
			return name
		}
	}
	return ""
}

func threadOf(now engine.Standing) thread {
	t := now.Thread
	out := thread{
		ID: t.ID, CreatedAt: t.CreatedAt.UTC(), UpdatedAt: t.UpdatedAt.UTC(), Metadata: t.Metadata, Status: statusName(threadStatuses, t.Status),
		Config: wire.Object{}, Context: orEmpty(t.Context), Values: wire.Values(now.State), Interrupts: map[string][]interrupt{},
	}
	if t.Agent != "" {
		out.Metadata["graph_id"], out.Metadata["assistant_id"] = wire.JSON(t.Agent), wire.JSON(assistantID(t.Agent))
	}
	for _, one := range interruptsOf(now) {
		out.Interrupts[one.task] = append(out.Interrupts[one.task], one)
	}
	return out
}

func (s *server) thread(ctx context.Context, id string) (thread, error) {
	now, err := s.engine.Standing(ctx, id, "")
	return threadOf(now), err
}

type newThread struct {
	ID       string      `json:"thread_id,omitempty"`
	Metadata wire.Object `json:"metadata,omitempty"`
	IfExists string      `json:"if_exists,omitempty"`
	// Neither is implemented.
	Supersteps []json.RawMessage `json:"supersteps,omitempty"`
	TTL        json.RawMessage   `json:"ttl,omitempty"`
}

func checkThreadID(id string) error {
	if id != "" && (len(id) != 36 || uuid.Validate(id) != nil) {
		return wire.Invalid("thread_id", "%q is no UUID", id)
	}
	return nil
}

func refuseTTL(ttl json.RawMessage) error {
	if wire.Given(ttl) {
		return wire.Unsupported("ttl", "delete it when you are done with it")
	}
	return nil
}

func (s *server) createThread(c echo.Context, in newThread) (thread, error) {
	if err := cmp.Or(checkThreadID(in.ID), wire.OneOf("if_exists", in.IfExists, "raise", "do_nothing"), refuseTTL(in.TTL)); err != nil {
		return thread{}, err
	}
	if len(in.Supersteps) > 0 {
		return thread{}, wire.Unsupported("supersteps", "send the messages as a run's input")
	}
	spec := engine.NewThread{ID: in.ID, Metadata: in.Metadata}
	var name string
	if json.Unmarshal(in.Metadata["graph_id"], &name) == nil {
		if a, err := s.agent(name); err == nil {
			spec.Agent = a.Name()
		}
	}
	made, err := s.engine.CreateThread(c.Request().Context(), spec)
	if errors.Is(err, engine.ErrConflict) && in.IfExists == "do_nothing" {
		if err := s.engine.Permit(c.Request().Context(), in.ID); err != nil {
			return thread{}, err
		}
		return s.thread(c.Request().Context(), in.ID)
	}
	return threadOf(engine.Standing{Thread: made}), err
}

type threadPatch struct {
	Metadata wire.Object     `json:"metadata,omitempty"`
	TTL      json.RawMessage `json:"ttl,omitempty"`
}

func (s *server) patchThread(c echo.Context, in threadPatch) (thread, error) {
	if err := refuseTTL(in.TTL); err != nil {
		return thread{}, err
	}
	if err := s.engine.SetMetadata(c.Request().Context(), c.Param("thread_id"), in.Metadata); err != nil {
		return thread{}, err
	}
	return s.thread(c.Request().Context(), c.Param("thread_id"))
}

type threadSearch struct {
	Metadata  wire.Object `json:"metadata,omitempty"`
	Values    wire.Object `json:"values,omitempty"`
	Status    string      `json:"status,omitempty"`
	IDs       []string    `json:"ids,omitempty"`
	Limit     int         `json:"limit,omitempty"`
	Offset    int         `json:"offset,omitempty"`
	SortBy    string      `json:"sort_by,omitempty"`
	SortOrder string      `json:"sort_order,omitempty"`
	Select    []string    `json:"select,omitempty"`
	// It is not implemented.
	Extract wire.Object `json:"extract,omitempty"`
}

// checkValues refuses the keys that clients do not read as they are stored.
func checkValues(values wire.Object) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(key, "_") {
			return wire.Invalid("values."+key, "this key is Atelier's own: leave it out")
		}
		if key == agent.Messages.Name() {
			return wire.Unsupported("values.messages in a search", "filter by metadata or another key, and read the messages from the results")
		}
	}
	return nil
}

func (s *server) findThreads(c echo.Context, in threadSearch) (_ []engine.Thread, total int, _ error) {
	limit, err := wire.Page(in.Limit, in.Offset, 10)
	err = cmp.Or(err, wire.OneOf("status", in.Status, slices.Sorted(maps.Keys(threadStatuses))...), wire.OneOf("sort_order", in.SortOrder, "asc", "desc"),
		wire.OneOf("sort_by", in.SortBy, "thread_id", "status", "created_at", "updated_at", "state_updated_at"), checkValues(in.Values))
	switch {
	case err != nil:
		return nil, 0, err
	case len(in.Extract) > 0:
		return nil, 0, wire.Unsupported("extract in a search", "read the values from the results")
	case len(in.IDs) > 1000:
		return nil, 0, wire.Invalid("ids", "there are more than 1000")
	}
	search := engine.ThreadSearch{
		IDs: in.IDs, Statuses: threadStatuses[in.Status], Metadata: in.Metadata, Values: in.Values, Ascending: in.SortOrder == "asc", Limit: limit, Offset: in.Offset,
		SortBy: strings.NewReplacer("thread_", "", "state_", "", "_at", "").Replace(in.SortBy),
	}
	for _, key := range []string{"graph_id", "assistant_id"} { // They stand for the thread's agent.
		var name string
		if json.Unmarshal(in.Metadata[key], &name) != nil || name == "" {
			continue
		}
		if a, err := s.agent(name); err == nil && cmp.Or(search.Agent, a.Name()) == a.Name() {
			search.Agent = a.Name()
			delete(search.Metadata, key)
		}
	}
	threads, total, err := s.engine.SearchThreads(c.Request().Context(), search)
	paged(c, total, in.Offset, limit)
	return threads, total, err
}

func (s *server) searchThreads(c echo.Context, in threadSearch) ([]json.RawMessage, error) {
	found, _, err := s.findThreads(c, in)
	if err != nil {
		return nil, err
	}
	var threads []thread
	for _, t := range found {
		now := engine.Standing{Thread: t}
		if len(in.Select) == 0 || slices.Contains(in.Select, "values") || slices.Contains(in.Select, "interrupts") {
			if now, err = s.engine.Standing(c.Request().Context(), t.ID, ""); errors.Is(err, engine.ErrNotFound) {
				continue // deleted since
			} else if err != nil {
				return nil, err
			}
		}
		threads = append(threads, threadOf(now))
	}
	return selected(threads, in.Select)
}
