package apitest

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/handlers"
)

const opsKey, siteKey, otherKey = "ops-0123456789abcdef", "site-0123456789abcdef", "other-0123456789abcdef"

func serveWithTokens(t *testing.T, agents ...*agent.Agent) *api {
	t.Helper()
	a := serve(t, agents...)
	var err error
	a.tokens, err = handlers.ParseTokens(fmt.Sprintf("ops:%s site:%s:chat other:%s:chat", opsKey, siteKey, otherKey))
	require.NoError(t, err)
	a.key = siteKey
	a.restart()
	return a
}

func TestATokenForChattingCannotGetRoundAGate(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	a := serveWithTokens(t, boss(t, agent.Subagent{Agent: m}))
	thread := a.thread()
	paused := a.do("POST "+thread+"/runs/wait", says("boss", "Go."))
	history := a.do("GET "+thread+"/history", "")
	message := func(m string) string { return with("boss", `"input":{"messages":[`+m+`]}`) }
	for naming, body := range map[string]string{
		"answer a request":  resumes("boss", approveOne),
		"a subagent":        says("mailer", "Go."),
		"a context":         says("boss", "Go.", `"config":{"configurable":{"role":"admin"}}`),
		"fork":              with("boss", `"checkpoint_id":`+string(history.at("1.checkpoint.checkpoint_id"))),
		"choose what runs":  with("boss", `"command":{"goto":"tools"}`),
		"change the state":  with("boss", `"command":{"update":{"messages":["Hi."]}}`),
		"cannot change":     says("boss", "Go.", `"multitask_strategy":"rollback"`),
		"a webhook":         says("boss", "Go.", `"webhook":"`+a.url+`/ok"`),
		"edit a message":    message(`{"type":"human","content":"Other.","id":` + string(paused.at("messages.0.id")) + `}`),
		"person's messages": message(`{"type":"ai","tool_calls":[{"name":"send_email","args":{}}]}`),
		"anything but":      message(`{"type":"remove","id":` + string(paused.at("messages.0.id")) + `}`),
	} {
		a.refuses(403, naming, "POST "+thread+"/runs", body)
	}
	a.refuses(403, "this route", "POST "+thread+"/state", `{"values":{}}`)
	a.refuses(403, "this route", "POST /studio/agents/boss"+thread+"/resume", `{}`)
	assert.Equal(t, history, a.do("GET "+thread+"/history", ""))

	// As a chat front end goes on: from the head, and closing the open call.
	a.do("POST "+thread+"/runs/wait", with("boss", `"checkpoint":`+string(history.at("0.checkpoint")),
		`"input":{"messages":[{"type":"tool","content":"Done.","tool_call_id":`+string(paused.at("messages.1.tool_calls.0.id"))+`},{"type":"human","content":"Again."}]}`))
	assert.Empty(t, box.sent())

	a.key = opsKey
	a.do("POST "+thread+"/runs/wait", resumes("boss", approveOne))
	assert.Len(t, box.sent(), 1)
	assert.JSONEq(t, `[{"status":"answered","answered_by":"ops"},{"status":"superseded","answered_by":null}]`, string(a.do("GET /studio/requests?status=all", "").at("#.{status,answered_by}")))
}

func TestATokenForChattingCannotPassABreakpoint(t *testing.T) {
	a := serveWithTokens(t, chain(t))
	thread := a.thread()
	a.key = opsKey
	a.do("POST "+thread+"/runs/wait", with("chain", `"input":{}`, `"interrupt_before":["c"]`))
	a.key = siteKey
	a.refuses(403, "answer a request", "POST "+thread+"/runs", with("chain"))
}

func TestATokenForChattingSeesOnlyItsOwnThreads(t *testing.T) {
	a := serveWithTokens(t, echo(t))
	id := a.do("POST /studio/agents/echo/runs", `{"query":"Mine."}`).text("thread_id")
	assert.Equal(t, []string{id}, a.do("POST /threads/search", "").texts("#.thread_id"))

	a.key = otherKey
	assert.Empty(t, a.do("POST /threads/search", "").texts("#.thread_id"))
	a.refuses(403, "did not make", "GET /threads/"+id, "")
	a.refuses(403, "did not make", "POST /threads", `{"if_exists":"do_nothing","thread_id":"`+id+`"}`)
	a.refuses(403, "did not make", "POST /studio/agents/echo/runs", `{"query":"Yours?","thread_id":"`+id+`"}`)
	a.key = "a key for some other service"
	a.refuses(401, "none of this server's", "GET /threads/"+id, "")
	assert.Equal(t, http.StatusOK, a.try("GET /threads/"+id, "", "Authorization", "Bearer "+opsKey).status)
	assert.Equal(t, http.StatusNoContent, a.try("OPTIONS /threads", "", "Origin", allowedOrigin, "Access-Control-Request-Method", "POST").status)
}

// lines is a log that a test reads.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAWebhookGoesOnlyWhereTheServerAllows(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the webhook was sent") }))
	defer receiver.Close()
	a.dig(a.thread(), `"webhook":"`+receiver.URL+`"`)

	log := make(lines, 10)
	a.webhookRanges, a.config.Logger = nil, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	a.restart()
	for _, address := range []string{receiver.URL, strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1)} {
		a.refuses(422, "is a loopback address", "POST /runs", says("digger", "Dig.", `"webhook":"`+address+`"`))
	}
	release()
	assert.Regexp(t, "again=false.*is a loopback address", <-log)
}

func TestAFileIsOnlyEverADownload(t *testing.T) {
	a := serve(t, echo(t))
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", with("echo", `"input":{"messages":["Hi."],"files":{"/a.html":"<!doctype html><script>alert(1)</script>"}}`))
	for _, prefix := range []string{"/studio", "/studio/ui"} {
		got := a.try("GET "+prefix+thread+"/file?path=/a.html", "")
		assert.Contains(t, got.doc, "<script>")
		assert.Equal(t, "application/octet-stream nosniff", got.header.Get("Content-Type")+" "+got.header.Get("X-Content-Type-Options"))
		assert.Contains(t, got.header.Get("Content-Disposition"), "attachment")
	}
}
