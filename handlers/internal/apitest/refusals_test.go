package apitest

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestBadInputIsRefusedByItsFieldAndStartsNothing(t *testing.T) {
	a := serve(t, echo(t))
	thread, unknown := a.thread(), uuid.NewString()
	a.do("POST "+thread+"/runs/wait", says("echo", "Hi."))
	before := a.do("GET "+thread, "")
	runs, studio := "POST "+thread+"/runs", "POST /studio/agents/echo/runs/stream"
	message := func(m string) string { return with("echo", `"input":{"messages":[`+m+`]}`) }
	for _, c := range []struct {
		status              int
		naming, route, body string
	}{
		{422, "the body: not valid JSON", runs, `{"assistant_id":`},
		{422, "the body: got array", runs, `[]`},
		{422, "assistant_id", runs, `{}`},
		{422, "assistant_id: got number", runs, `{"assistant_id":7}`},
		{404, "nobody", runs, says("nobody", "Hi.")},
		{422, "input: got string", runs, with("echo", `"input":"Hi."`)},
		{422, "input.messages.0.type", runs, message(`{"role":"robot","content":"Hi."}`)},
		{422, "input.messages.0.content", runs, message(`{"role":"user","content":" "}`)},
		{422, "input.messages.0.content", runs, message(`{"role":"user","content":7}`)},
		{422, "input.messages.0.content.0.type", runs, message(`{"role":"user","content":[{"type":"audio"}]}`)},
		{422, "input.messages.0.content.0: an image", runs, message(`{"role":"user","content":[{"type":"image_url","image_url":"https://example.com/a.png"}]}`)},
		{422, "input.messages.0.tool_call_id", runs, message(`{"type":"tool","content":"x"}`)},
		{422, "input.messages.0.tool_calls.0", runs, message(`{"type":"ai","tool_calls":[{"name":"ls","args":[]}]}`)},
		{422, "input.messages.0.id", runs, message(`{"type":"remove"}`)},
		{422, "input.files", runs, with("echo", `"input":{"files":{"/":"x"}}`)},
		{422, "command.update", runs, with("echo", `"command":{"update":{"colour":1}}`)},
		{422, "input: a run takes", runs, says("echo", "Hi.", `"command":{"resume":true}`)},
		{409, "command.resume", runs, resumes("echo", "true")},
		{409, "command.resume", runs, resumes("echo", byID(strings.Repeat("0", 32), "true"))},
		{422, "multitask_strategy", runs, says("echo", "Hi.", `"multitask_strategy":"race"`)},
		{422, "stream_mode", runs, says("echo", "Hi.", `"stream_mode":["valeus"]`)},
		{422, "interrupt_before", runs, says("echo", "Hi.", `"interrupt_before":7`)},
		{422, "config.recursion_limit", runs, says("echo", "Hi.", `"config":{"recursion_limit":"many"}`)},
		{422, "webhook", runs, says("echo", "Hi.", `"webhook":"ftp://example.com"`)},
		{422, "context", runs, says("echo", "Hi.", fmt.Sprintf(`"context":{"a":%q}`, strings.Repeat("x", 40_000)))},
		{404, "checkpoint", runs, says("echo", "Hi.", fmt.Sprintf(`"checkpoint_id":%q`, unknown))},
		{413, "16 MB", runs, says("echo", strings.Repeat("x", 17<<20))},
		{404, "no thread", "POST /threads/" + unknown + "/runs/stream", says("echo", "Hi.")},
		{422, "thread_id", "POST /threads", `{"thread_id":"mine"}`},
		{422, "metadata", "POST /threads", `{"metadata":[]}`},
		{422, "limit", "POST /threads/search", `{"limit":-1}`},
		{422, "select", "POST /threads/search", `{"select":["colour"]}`},
		{422, "limit", "GET " + thread + "/runs?limit=ten", ""},
		{422, "values", "POST " + thread + "/state", `{"values":{"colour":1}}`},
		{404, "checkpoint", "GET " + thread + "/state/" + unknown, ""},
		{422, "namespace", "PUT /store/items", `{"namespace":["a.b"],"key":"k","value":{}}`},
		{422, "value", "PUT /store/items", `{"namespace":["a"],"key":"k","value":7}`},
		{404, "no route GET /nowhere", "GET /nowhere", ""},
		{405, "no route PUT /threads", "PUT /threads", ""},
		{404, "nobody", "POST /studio/agents/nobody/runs", `{"query":"Hi."}`},
		{422, "query", studio, `{}`},
		{422, "query: got number", studio, `{"query":7}`},
		{422, "prompt_version", studio, `{"query":"Hi.","prompt_version":"v2"}`},
		{422, "thread's id", studio, `{"query":"Hi.","thread_id":"a/b"}`},
		{422, "nowhere", studio, `{"query":"Hi.","breakpoints":["nowhere"]}`},
		{422, "action", "POST /studio/agents/echo" + thread + "/resume", `{"action":"maybe"}`},
		{422, "approved: an answer", "POST /studio/agents/echo" + thread + "/resume", `{"approved":false}`},
		{422, "no tool", studio, `{"query":"Hi.","breakpoints":["tool:nope"]}`},
		{422, "no subagent", runs, says("echo", "Hi.", `"interrupt_before":["nobody:model"]`)},
		{422, "takes an object", runs, with("echo", `"input":{"files":5}`)},
		{501, "operators", "POST /store/items/search", `{"filter":{"a":{"b":{"$gt":0}}}}`},
		{409, "no request waits", "POST /studio/agents/echo" + thread + "/resume", `{}`},
		{404, "no request", "POST /studio/agents/echo" + thread + "/resume", `{"interrupt_id":"x"}`},
		{422, "updates", "POST /studio/agents/echo" + thread + "/state", `{"updates":{"colour":1}}`},
		{501, "after_seconds", runs, says("echo", "Hi.", `"after_seconds":5`)},
		{501, "stream_mode debug", runs + "/stream", says("echo", "Hi.", `"stream_mode":"debug"`)},
		{501, "ttl", "POST /threads", `{"ttl":{"ttl":5}}`},
		{501, "values.messages", "POST /threads/search", `{"values":{"messages":[]}}`},
		{422, "values._own", "POST /threads/search", `{"values":{"_own":1}}`},
		{501, "extract", "POST /threads/search", `{"extract":{"last":"values.messages[-1]"}}`},
		{501, "query", "POST /store/items/search", `{"query":"cats"}`},
	} {
		a.refuses(c.status, c.naming, c.route, c.body)
	}
	assert.Equal(t, before, a.do("GET "+thread, ""))
	assert.Equal(t, "1", a.do("GET /studio/agents/echo/runs", "").text("#"))
	assert.Equal(t, doc("1\n"), a.do("POST /threads/count", ""))
	assert.JSONEq(t, `{"namespaces":[]}`, string(a.do("POST /store/namespaces", "")))
}

func TestWhatIsMissingAnswers501AndIsInTheDocs(t *testing.T) {
	a := serve(t, echo(t))
	docs, err := os.ReadFile("../../../docs/api.md")
	require.NoError(t, err)
	missing := 0
	for path, operations := range gjson.Get(string(a.description()), "paths").Map() {
		for method, operation := range operations.Map() {
			if operation.Get("responses.501").Exists() {
				missing++
				a.refuses(501, "does not implement", strings.ToUpper(method)+" "+pathParameter.ReplaceAllString(path, "x"), "{}")
				assert.True(t, strings.Contains(string(docs), pathParameter.ReplaceAllString(path, "{id}")+"`"), "the docs lack %s", path)
			}
		}
	}
	assert.Positive(t, missing)
}

func TestOnlyAnAllowedOriginMayUseTheAPIs(t *testing.T) {
	a := serve(t, echo(t))
	from := func(origin string, more ...string) []string {
		return append(more, "Origin", origin, "Sec-Fetch-Site", "cross-site")
	}
	asked := a.try("OPTIONS /threads", "", from(allowedOrigin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "x-api-key")...)
	assert.Equal(t, allowedOrigin, asked.header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "x-api-key", asked.header.Get("Access-Control-Allow-Headers"))
	made := a.try("POST /threads", "{}", from(allowedOrigin, "x-api-key", "stray", "x-auth-scheme", "langsmith")...)
	assert.Equal(t, http.StatusOK, made.status)
	assert.Contains(t, made.header.Get("Access-Control-Expose-Headers"), "Content-Location")

	for origin, route := range map[string]string{"http://localhost:3001": "POST /threads", allowedOrigin: "POST /studio/ui/agents/echo/threads"} {
		got := a.try(route, "{}", from(origin)...)
		assert.Equal(t, http.StatusForbidden, got.status, route)
		assert.Empty(t, got.header.Get("Access-Control-Allow-Origin"), route)
	}
	assert.Equal(t, doc("1\n"), a.do("POST /threads/count", ""))
}
