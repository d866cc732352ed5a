package handlers_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/handlers"
	"atelier/web"
)

// BenchmarkTimelineOfLongRuns renders whole pages of a thread whose ten runs
// made 500 messages each, so that the waterfall is as full as its bounds allow.
func BenchmarkTimelineOfLongRuns(b *testing.B) {
	const runs, messages = 10, 500
	dig := tool.New("dig", "Digs.", func(context.Context, struct{}) (string, error) { return strings.Repeat("earth ", 170), nil })
	digger, err := agent.New(agent.Config{
		Name: "digger", Tools: []tool.Tool{dig}, Summarize: agent.Summarize{MaxTokens: 100_000_000},
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if len(req.Messages)%messages == messages-1 {
				return scripted.Say("Dug."), nil
			}
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("dig", `{}`)}}, nil
		}),
	})
	require.NoError(b, err)
	eng, err := engine.Open(b.Context(), engine.Config{DB: filepath.Join(b.TempDir(), "atelier.db"), Agents: []*agent.Agent{digger}})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, eng.Close()) })
	thread, err := eng.CreateThread(b.Context(), engine.NewThread{Agent: "digger"})
	require.NoError(b, err)
	var last engine.Run
	for range runs {
		last, err = eng.Send(b.Context(), thread.ID, engine.Input{Text: "Dig."})
		require.NoError(b, err)
	}
	_, err = eng.Wait(b.Context(), last.ID)
	require.NoError(b, err)
	sent, err := eng.LatestEvents(b.Context(), thread.ID, engine.EventQuery{Type: engine.EventModel})
	require.NoError(b, err)
	require.Len(b, sent, runs*messages/2)

	server, opened := handlers.New(eng, handlers.Config{}), 0
	for _, view := range []struct {
		name  string
		query func() string
	}{
		{"waterfall", func() string { return "" }},
		{"events", func() string { return "&events=all" }},
		{"no such events", func() string { return "&events=retry" }},
		{"call", func() string { return "&call=" + sent[0].Subject }},
		{"call not in memory", func() string { opened++; return "&call=" + sent[opened%len(sent)].Subject }},
	} {
		b.Run(view.name, func(b *testing.B) {
			for b.Loop() {
				renderPage(b, server, web.ThreadPath(thread.ID)+"?tab=timeline"+view.query())
			}
		})
	}
}
