package apitest

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/handlers"
)

// fuzzRoutes posts each body to a route, on a thread that waits at a gate. The server may refuse, but
// not fail, and whatever it took must leave the thread readable on every surface.
func fuzzRoutes(f *testing.F, contentType string, seeds ...[2]string) {
	pay := tool.New("pay", "", func(context.Context, struct {
		To string `json:"to"`
	}) (string, error) {
		return "paid", nil
	})
	clerk, err := agent.New(agent.Config{
		Name: "clerk", Model: calling(scripted.Call("pay", `{"to":"a"}`)), DefaultTools: true, Tools: []tool.Tool{pay}, Gates: map[string]agent.Gate{"pay": {}},
	})
	require.NoError(f, err)
	var log strings.Builder
	eng, err := engine.Open(f.Context(), engine.Config{DB: filepath.Join(f.TempDir(), "a.db"), Agents: []*agent.Agent{clerk}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, eng.Close()) })
	server := handlers.New(eng, handlers.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))})
	for i, seed := range seeds {
		f.Add(uint8(i), seed[1])
	}
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		if strings.Contains(strings.ToLower(body), "webhook") {
			t.Skip("the server would call that address")
		}
		run, err := eng.Start(t.Context(), engine.Input{Agent: "clerk", Text: "go"})
		require.NoError(t, err)
		awaitRest(t, eng)
		waiting, err := eng.Requests(t.Context(), engine.RequestQuery{ThreadID: run.ThreadID})
		require.NoError(t, err)
		at, err := eng.Snapshot(t.Context(), run.ThreadID, "")
		require.NoError(t, err)
		ids := strings.NewReplacer("$T", run.ThreadID, "$R", waiting[0].ID, "$C", at.ID)
		send := func(route, body string) {
			method, path, _ := strings.Cut(ids.Replace(route), " ")
			request, reply := httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(ids.Replace(body))), httptest.NewRecorder()
			request.Header.Set("Content-Type", contentType)
			server.ServeHTTP(reply, request)
			require.NotEqual(t, http.StatusInternalServerError, reply.Code, "%s: %s", route, &log)
			require.True(t, method != http.MethodGet || reply.Code == http.StatusOK, "%s: %s", route, reply.Body)
			require.True(t, !strings.Contains(reply.Header().Get("Content-Type"), "json") || json.Valid(reply.Body.Bytes()), "%s: %s", route, reply.Body)
		}
		send(seeds[int(route)%len(seeds)][0], body)
		awaitRest(t, eng)
		for _, read := range []string{"GET /threads/$T/state", "GET /studio/agents/clerk/threads/$T/history", "GET /studio/threads/$T/files", "GET /studio/ui/threads/$T"} {
			send(read, "")
		}
	})
}

func FuzzBodies(f *testing.F) {
	const runs = "POST /threads/$T/runs"
	fuzzRoutes(f, "application/json",
		[2]string{runs, says("clerk", "hi", `"context":{"a":1},"config":{"recursion_limit":3,"configurable":{"b":[]}},"stream_mode":["values"],"interrupt_before":"*","metadata":{"a":null}`)},
		[2]string{runs, with("clerk", `"input":{"messages":[{"type":"ai","id":"a","tool_calls":[{"id":"c","name":"ls","args":{}}]},{"type":"tool","tool_call_id":"c","content":"x"},["user","b"]]}`)},
		[2]string{runs, with("clerk", `"command":{"resume":{"decisions":[{"type":"edit","edited_action":{"name":"pay","args":{"to":"b"}}}]},"update":{"files":{"/a":"b"}}}`)},
		[2]string{runs, with("clerk", `"command":{"goto":[{"node":"tools","input":"c"},"model"]},"checkpoint":{"checkpoint_id":"$C"}`)},
		[2]string{"POST /threads/$T/state", `{"values":{"messages":[{"type":"remove","id":"a"},"b"],"files":{"/a":{"content":["x"]},"/b":null}},"as_node":"model"}`},
		[2]string{"POST /threads/$T/history", `{"limit":2,"before":{"configurable":{"checkpoint_id":"$C"}},"metadata":{"step":1}}`},
		[2]string{"PATCH /threads/$T", `{"metadata":{"a":{"b":1.5}}}`},
		[2]string{"POST /threads/search", `{"metadata":{"a.\"b":{"c":[1]}},"status":"idle","ids":["$T"],"sort_by":"updated_at","limit":1,"offset":1}`},
		[2]string{"PUT /store/items", `{"namespace":["clerk","memories"],"key":"/a","value":{"content":1}}`},
		[2]string{"POST /store/items/search", `{"namespace_prefix":["a"],"filter":{"b":{"c":1}},"limit":1,"offset":1}`},
		[2]string{"POST /store/namespaces", `{"prefix":["*"],"suffix":["b"],"max_depth":1,"limit":1,"offset":1}`},
		[2]string{"POST /studio/agents/clerk/runs", `{"query":"hi","thread_id":"$T","user_id":"u","breakpoints":["tool:pay"],"checkpoint_id":"$C"}`},
		[2]string{"POST /studio/agents/clerk/threads/$T/state", `{"updates":{"messages":[{"role":"assistant","content":"x"}]}}`},
		[2]string{"POST /studio/requests/$R/answer", `{"action":"reject","value":"no"}`},
	)
}

func FuzzForms(f *testing.F) {
	const thread, answer = "POST /studio/ui/threads/$T/", "POST /studio/ui/requests/$R/answer"
	fuzzRoutes(f, "application/x-www-form-urlencoded",
		[2]string{"POST /studio/ui/agents/clerk/threads", `message=hi&context={"a":1}`},
		[2]string{thread + "messages", "message=a%0D%0Ab%FF%00&strategy=rollback"},
		[2]string{thread + "messages", "kind=input&field:messages=[{}]&field:files={}"},
		[2]string{thread + "title", "title=%20a"},
		[2]string{thread + "fork", "checkpoint=$C"},
		[2]string{thread + "switch", "branch=1"},
		[2]string{answer, "decision=edit&field:to=b"},
		[2]string{answer, `decision=json&text={"type":"respond","message":"x"}`},
	)
}

func awaitRest(t *testing.T, eng *engine.Engine) {
	t.Helper()
	changed, stop := eng.WatchAll()
	defer stop()
	for ; ; <-changed {
		idle, err := eng.Idle(t.Context())
		require.NoError(t, err)
		if idle {
			return
		}
	}
}
