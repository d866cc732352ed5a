package handlers_test

import (
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers"
	"atelier/web"
)

// benchEngine runs a thread for each message, and returns once nothing is left to run.
func benchEngine(b *testing.B, a *agent.Agent, messages ...string) (_ *engine.Engine, lastThread string) {
	b.Helper()
	eng, err := engine.Open(b.Context(), engine.Config{DB: filepath.Join(b.TempDir(), "atelier.db"), Agents: []*agent.Agent{a}})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, eng.Close()) })
	for _, text := range messages {
		run, err := eng.Start(b.Context(), engine.Input{Agent: a.Name(), Text: text})
		require.NoError(b, err)
		_, err = eng.Wait(b.Context(), run.ID)
		require.NoError(b, err)
		lastThread = run.ThreadID
	}
	return eng, lastThread
}

// benchPage times a page, which must hold a text.
func benchPage(b *testing.B, eng *engine.Engine, name, path, text string) {
	b.Helper()
	server := handlers.New(eng, handlers.Config{})
	b.Run(name, func(b *testing.B) {
		var page *httptest.ResponseRecorder
		for b.Loop() {
			page = renderPage(b, server, path)
		}
		require.Contains(b, page.Body.String(), text)
	})
}

// BenchmarkInbox has 10,000 pending requests, which 1,000 real threads raised, and then supersedes them all.
func BenchmarkInbox(b *testing.B) {
	var messages []string
	for n := 0; n < 10_000; n += 10 {
		messages = append(messages, payments(n+1, n+10))
	}
	a, err := agent.New(cashier(anyObject, nil))
	require.NoError(b, err)
	eng, _ := benchEngine(b, a, messages...)
	benchPage(b, eng, "first page", web.InboxPath, "1 to 25 of 10,000")
	benchPage(b, eng, "last page", web.InboxPath+"?page=400", "9,976 to 10,000 of 10,000")
	benchPage(b, eng, "last page of a type", web.InboxPath+"?type=tool_approval&page=400", "9,976 to 10,000 of 10,000")
	benchPage(b, eng, "search", web.InboxPath+"?q=inv-10000", "400000")
	benchPage(b, eng, "sidebar", web.HomePath, ">10000<")

	threads, err := eng.Threads(b.Context(), engine.ThreadQuery{Limit: len(messages)})
	require.NoError(b, err)
	for _, thread := range threads {
		run, err := eng.Send(b.Context(), thread.ID, engine.Input{Text: "nothing {}"})
		require.NoError(b, err)
		_, err = eng.Wait(b.Context(), run.ID)
		require.NoError(b, err)
	}
	benchPage(b, eng, "history", web.InboxPath+"?show=history", "1 to 50 of 10,000")
	benchPage(b, eng, "last page of history", web.InboxPath+"?show=history&page=200", "9,951 to 10,000 of 10,000")
}

// BenchmarkTasks has one thread with 1,000 tasks that wait for approval.
func BenchmarkTasks(b *testing.B) {
	batch := delegate(slices.Repeat([]string{askFirst}, 100)...)
	eng, thread := benchEngine(b, crew(b, obedient), batch)
	changed, stop := eng.WatchAll()
	defer stop()
	for n := 100; ; <-changed {
		counts, err := eng.CountTasks(b.Context(), engine.TaskQuery{})
		require.NoError(b, err)
		boss, err := eng.Thread(b.Context(), thread)
		require.NoError(b, err)
		if counts[engine.TaskWaiting] < n || boss.Status != engine.ThreadIdle {
			continue
		}
		if n += 100; n > 1000 {
			break
		}
		_, err = eng.Send(b.Context(), thread, engine.Input{Text: batch})
		require.NoError(b, err)
	}
	benchPage(b, eng, "board", web.TasksPath, "1 to 50 of 1,000")
	benchPage(b, eng, "last page of the board", web.TasksPath+"?status=waiting&page=20", "951 to 1,000 of 1,000")
	benchPage(b, eng, "thread", web.ThreadPath(thread), "on the board")
}
