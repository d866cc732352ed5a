package handlers_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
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

// BenchmarkLongThreadPage renders each tab of a thread of 5,000 messages, which
// 1,250 real turns made: a question, a tool call, its result and an answer in Markdown.
func BenchmarkLongThreadPage(b *testing.B) {
	lookUp := tool.New("look_up", "Looks something up.", func(context.Context, struct{}) (string, error) {
		return strings.Repeat("found ", 170), nil
	})
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if lastMessage(req).Role == llm.Human {
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("look_up", `{}`)}}, nil
		}
		return scripted.Say(fmt.Sprintf("It is **found**.\n\n| Item | Cost |\n|---|--:|\n| Tea | 3 |\n\n```go\nfmt.Println(%d)\n```", len(req.Messages))), nil
	})
	clerk, err := agent.New(agent.Config{Name: "clerk", Model: model, Tools: []tool.Tool{lookUp}, Summarize: agent.Summarize{MaxTokens: 100_000_000}})
	require.NoError(b, err)
	config := engine.Config{DB: filepath.Join(b.TempDir(), "atelier.db"), Agents: []*agent.Agent{clerk}}
	eng, err := engine.Open(b.Context(), config)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, eng.Close()) })
	thread, err := eng.CreateThread(b.Context(), engine.NewThread{Agent: "clerk"})
	require.NoError(b, err)
	for turn := range 1250 {
		run, err := eng.Send(b.Context(), thread.ID, engine.Input{Text: fmt.Sprint("Question ", turn)})
		require.NoError(b, err)
		_, err = eng.Wait(b.Context(), run.ID)
		require.NoError(b, err)
	}
	present, err := eng.Snapshot(b.Context(), thread.ID, "")
	require.NoError(b, err)
	require.Equal(b, 5000, agent.Messages.Len(present.State))
	past, err := eng.History(b.Context(), thread.ID, engine.HistoryQuery{})
	require.NoError(b, err)

	server := handlers.New(eng, handlers.Config{})
	render := func(b *testing.B, query string) { renderPage(b, server, web.ThreadPath(thread.ID)+"?"+query) }
	step := 0
	for _, tab := range []string{"graph", "timeline", "history", "state", "files"} {
		b.Run(tab, func(b *testing.B) {
			for b.Loop() {
				render(b, "tab="+tab)
			}
		})
		// The stride spreads the checkpoints over the whole thread.
		b.Run(tab+" rewound", func(b *testing.B) {
			for b.Loop() {
				step += 1931
				render(b, "tab="+tab+"&checkpoint="+past[step%len(past)].ID)
			}
		})
	}
	b.Run("stepping back", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			render(b, "tab=history&checkpoint="+past[i%len(past)].ID)
		}
	})
	// With nothing in memory, these are the worst cases.
	for _, view := range [][2]string{
		{"graph", ""},
		{"graph rewound", "checkpoint=" + past[100].ID},
		{"history rewound", "tab=history&checkpoint=" + past[100].ID},
	} {
		b.Run(view[0]+" after a restart", func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				require.NoError(b, eng.Close())
				eng, err = engine.Open(context.WithoutCancel(b.Context()), config)
				require.NoError(b, err)
				server = handlers.New(eng, handlers.Config{})
				b.StartTimer()
				render(b, view[1])
			}
		})
	}
}

// renderPage serves a whole page, sidebar included.
func renderPage(b *testing.B, server http.Handler, path string) *httptest.ResponseRecorder {
	b.Helper()
	page := httptest.NewRecorder()
	server.ServeHTTP(page, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost"+path, nil))
	require.Equal(b, http.StatusOK, page.Code)
	return page
}
