package handlers_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers"
)

func TestAGraphOfAgentsStreamsJoinsAndStopsAtABreakpoint(t *testing.T) {
	t.Parallel()
	critic, writer := make(dictated), make(dictated)
	goTo := func(nodes ...string) func(context.Context, *graph.Call) (graph.Update, error) {
		return func(context.Context, *graph.Call) (graph.Update, error) {
			return graph.Update{graph.Goto(nodes...)}, nil
		}
	}
	g, err := graph.New(graph.Config{
		Name: "press", Keys: []graph.Key{agent.Messages},
		Nodes: []graph.Node{
			{Name: "plan", Run: goTo("critic", "writer"), Goto: []string{"critic", "writer"}},
			newAgent(t, agent.Config{Name: "writer", Model: writer}).AsNode(agent.NodeConfig{}),
			newAgent(t, agent.Config{Name: "critic", Model: critic}).AsNode(agent.NodeConfig{
				Input: func(*graph.Call) (string, error) { return "Find a fault.", nil },
			}),
			{Name: "publish", Run: goTo()},
		},
		Edges:       []graph.Edge{{From: graph.Start, To: "plan"}},
		Joins:       []graph.Join{{From: []string{"critic", "writer"}, To: "publish"}},
		Breakpoints: graph.Breakpoints{Before: []string{"publish"}},
	})
	require.NoError(t, err)
	b := siteOf(t, agent.FromGraph(g, "Publishes.")).visit("/studio/ui/agents/press")
	b.send("An article")
	b.node("writer", "running")
	b.see(`.node[data-node="all"]`)
	b.see(`.node[data-node="publish"] .stop-mark[data-side="before"]`)
	b.count(2, ".edge.branch")
	b.count(7, ".edge")

	writer <- "Once upon"
	b.see(`[data-agent="writer"] .prose`, "Once upon")
	for _, text := range []string{"Too ", "long"} { // in an entry that is not the last
		critic <- text
		b.see(`[data-agent="critic"] .prose`, text[:3])
	}
	b.count(1, ".entry:is(.human, .instruction)", "An article")
	b.shot("graph-agents")
	writer <- ""
	critic <- ""

	b.see(pending, "press is at a breakpoint", "Paused before publish")
	b.node("publish", "waiting")
	b.see("#transcript > .reply > header", "writer")
	b.see("#transcript > .reply > header", "critic", "test:dictated")
	b.unfold(`[data-agent="critic"]`)
	b.see(".nested .instruction", "Find a fault.")
	b.shot("graph-breakpoint")
	b.decide("Continue")
	b.statusIs("idle")
	b.see(answered, "continued")
}

func TestTheStudioWorksInAProgramsOwnMux(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	mux := http.NewServeMux()
	mux.Handle("/studio/", handlers.New(s.engine, handlers.Config{}))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the program's own") })
	own := httptest.NewServer(mux)
	t.Cleanup(own.Close)
	s.addr = own.Listener.Addr().String()

	assert.Equal(t, "the program's own", s.fetch("/", nil).body)
	b := s.visit("/studio/ui/agents/parrot")
	b.send("hello")
	b.replied("You said: hello")
}

// logLines is a log that a test reads line by line.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestListenAndServeOwnsItsEngine(t *testing.T) {
	t.Parallel()
	lines := make(logLines, 10)
	config := engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db"), Agents: []*agent.Agent{parrot(t)}, Logger: slog.New(slog.NewTextHandler(lines, nil))}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- handlers.ListenAndServe(ctx, "127.0.0.1:0", config) }()

	s := &site{t: t, addr: regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(<-lines)}
	assert.Contains(t, s.fetch("/studio/ui/", nil).body, "parrot")
	assert.ErrorContains(t, handlers.ListenAndServe(ctx, s.addr, config), "address already in use")
	stop()
	require.NoError(t, <-served)

	again, err := engine.Open(t.Context(), config)
	require.NoError(t, err, "the file is released")
	require.NoError(t, again.Close())
	assert.ErrorContains(t, handlers.ListenAndServe(ctx, ":0", config), "not a loopback address")
	assert.ErrorContains(t, handlers.ListenAndServe(ctx, "2024", config), "write a host and a port")
}
