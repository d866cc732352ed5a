// Package agentserver serves the LangGraph Agent Server protocol. It keeps no
// state: an assistant is an agent, an interrupt a request, and a task a call.
package agentserver

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/toolkit"
	"atelier/handlers/internal/wire"
)

type server struct{ engine *engine.Engine }

// Mount adds the protocol's routes, and lets the engine send runs' webhooks to public addresses and to those in the ranges.
func Mount(r *wire.Router, eng *engine.Engine, webhookRanges []netip.Prefix) {
	s := &server{eng}
	eng.SendWebhooks(engine.Webhooks{Body: s.webhookBody, CheckAddress: func(addr netip.Addr) error { return toolkit.CheckAddress(addr, webhookRanges) }})
	wire.Route(r, "GET /ok", "Check that the server is up and reaches its database", s.checkHealth)
	wire.Route(r, "GET /info", "Get the server's version and features", showInfo)
	s.mountAssistants(r)
	s.mountThreads(r)
	s.mountStates(r)
	s.mountRuns(r)
	s.mountStore(r)
	mountMissing(r)
}

type health struct {
	OK bool `json:"ok"`
}

// healthWait is how long the database gets to answer.
const healthWait = 2 * time.Second

// checkHealth needs no token, so it names no cause. The log has that.
func (s *server) checkHealth(c echo.Context, _ wire.None) (health, error) {
	ctx, cancel := context.WithTimeout(c.Request().Context(), healthWait)
	defer cancel()
	if s.engine.Ping(ctx) != nil {
		return health{}, echo.NewHTTPError(http.StatusServiceUnavailable, "the database does not answer")
	}
	return health{true}, nil
}

type info struct {
	Version string          `json:"version"`
	Flags   map[string]bool `json:"flags"`
}

func showInfo(echo.Context, wire.None) (info, error) {
	return info{engine.Version(), map[string]bool{"assistants": true, "crons": false, "langsmith": false}}, nil
}

func mountMissing(r *wire.Router) {
	for _, group := range []struct {
		instead string
		routes  []string
	}{
		{"each agent file is one assistant, so add or edit a file", []string{
			"POST /assistants", "PATCH /assistants/:assistant_id", "DELETE /assistants/:assistant_id",
			"POST /assistants/:assistant_id/versions", "POST /assistants/:assistant_id/latest",
		}},
		{"each subagent is an assistant of its own, so ask for its graph", []string{
			"GET /assistants/:assistant_id/subgraphs", "GET /assistants/:assistant_id/subgraphs/:namespace",
		}},
		{"give the agent's file a schedule", []string{
			"POST /runs/crons", "POST /threads/:thread_id/runs/crons", "POST /runs/crons/search", "POST /runs/crons/count",
			"GET /runs/crons/:cron_id", "PATCH /runs/crons/:cron_id", "DELETE /runs/crons/:cron_id",
		}},
		{"use the routes under /threads/{thread_id}/runs", []string{
			"POST /threads/:thread_id/commands", "POST /threads/:thread_id/stream/events", "GET /threads/:thread_id/stream/events",
			"GET /threads/:thread_id/stream", "POST /runs/cancel", "POST /runs/batch",
		}},
		{"delete threads one by one", []string{"POST /threads/prune"}},
		{"patch the thread's metadata", []string{"PATCH /threads/:thread_id/state"}},
		{"use this protocol or the Studio API", []string{"POST /mcp", "GET /mcp", "POST /a2a/:assistant_id"}},
	} {
		for _, route := range group.routes {
			wire.Lacks(r, route, group.instead)
		}
	}
}

// selected returns each item with only the named members, or whole if none is named.
func selected[T any](items []T, names []string) ([]json.RawMessage, error) {
	out := make([]json.RawMessage, len(items))
	for i, item := range items {
		if out[i] = wire.JSON(item); len(names) == 0 {
			continue
		}
		var all wire.Object
		if err := json.Unmarshal(out[i], &all); err != nil {
			return nil, err
		}
		kept := wire.Object{}
		for _, name := range names {
			if kept[name] = all[name]; kept[name] == nil {
				return nil, wire.Invalid("select", "there is no field %q", name)
			}
		}
		out[i] = wire.JSON(kept)
	}
	return out, nil
}

// orEmpty makes nil an empty object.
func orEmpty(object wire.Object) wire.Object {
	if object == nil {
		return wire.Object{}
	}
	return object
}
