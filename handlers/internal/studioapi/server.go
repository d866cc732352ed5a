// Package studioapi serves the Studio's JSON and SSE API, in the shapes that
// Agentomatic's Studio has. It keeps no state of its own.
package studioapi

import (
	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers/internal/wire"
)

type server struct {
	engine *engine.Engine
	router *wire.Router
}

// Mount adds the API's routes.
func Mount(r *wire.Router, eng *engine.Engine) {
	s := &server{eng, r}
	s.mountAgents()
	s.mountRuns()
	s.mountThreads()
	s.mountWork()
	s.mountOverviews()
	s.mountPrune()
}

// route adds a route under an agent's address.
func route[In, Out any](s *server, method, path, summary string, handle func(echo.Context, *agent.Agent, In) (Out, error)) {
	wire.Route(s.router, method+" /studio/agents/:name"+path, summary, func(c echo.Context, in In) (out Out, _ error) {
		a, err := s.engine.Agent(c.Param("name"))
		if err != nil {
			return out, err
		}
		return handle(c, a, in)
	})
}

var capabilities = []string{"graph", "streaming", "state", "checkpoints", "breakpoints", "hitl", "subagents", "tasks"}

// orNull makes empty text null.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
