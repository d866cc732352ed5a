package apitest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

// dig starts a run that is in its tool when this returns.
func (a *api) dig(thread string, more ...string) (run string, _ *feed) {
	a.t.Helper()
	f := a.stream("POST "+thread+"/runs/stream", says("digger", "Dig.", append(more, `"stream_mode":["custom","values"]`)...))
	f.until("halfway down")
	return f.response.Header.Get("Content-Location"), f
}

func TestRunsAreListedNewestFirstAndCanBeDeleted(t *testing.T) {
	a := serve(t, echo(t))
	thread := a.thread()
	for i := range 3 {
		a.do("POST "+thread+"/runs/wait", says("echo", "Hi.", fmt.Sprintf(`"metadata":{"n":%d}`, i)))
	}
	assert.Equal(t, []string{"2", "1", "0"}, a.do("GET "+thread+"/runs", "").texts("#.metadata.n"))
	page := a.do("GET "+thread+"/runs?limit=1&offset=1&select=run_id&select=metadata", "")
	assert.JSONEq(t, fmt.Sprintf(`[{"run_id":%s,"metadata":{"n":1}}]`, page.at("0.run_id")), string(page))

	middle := thread + "/runs/" + page.text("0.run_id")
	assert.Equal(t, "4", a.do("GET "+middle+"/join", "null").text("messages.#"), "join gives the values that its own run left")
	a.refuses(404, "run_id", "GET "+a.thread()+"/runs/"+page.text("0.run_id"), "")
	a.do("DELETE "+middle, "")
	a.refuses(404, "no run", "GET "+middle, "")
	assert.Equal(t, []string{"2", "0"}, a.do("GET "+thread+"/runs", "").texts("#.metadata.n"))
	assert.Equal(t, "6", a.do("GET "+thread, "").text("values.messages.#"))
}

func TestCancelReachesOneRunAndLeavesTheOthers(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d, echo(t))
	thread := a.thread()
	active, f := a.dig(thread)
	a.refuses(409, "busy", "POST "+thread+"/runs", says("echo", "Now.", `"multitask_strategy":"reject"`))
	a.refuses(409, "busy", "POST "+thread+"/state", `{"values":{"messages":["Now."]}}`)
	a.refuses(409, "cancel it first", "DELETE "+active, "")
	var queued []string
	for _, text := range []string{"one", "two", "three"} {
		queued = append(queued, a.try("POST "+thread+"/runs", says("echo", text)).header.Get("Content-Location"))
	}
	assert.Equal(t, http.StatusAccepted, a.try("POST "+queued[0]+"/cancel?wait=0", "").status)
	assert.Equal(t, http.StatusNoContent, a.try("POST "+queued[1]+"/cancel?wait=1&action=rollback", "null").status)
	assert.Equal(t, []string{"pending", "interrupted", "running"}, a.do("GET "+thread+"/runs", "").texts("#.status"))

	release()
	assert.Equal(t, "success", named(f.rest(), "end").text("0.status"))
	assert.Equal(t, []string{"Dig.", "three"}, a.do("GET "+queued[2]+"/join", "").texts(`messages.#(type=="human")#.content`))
	a.refuses(404, "already ended", "POST "+active+"/cancel", "")
}

func TestNullInputFinishesACancelledTurn(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d)
	thread := a.thread()
	run, f := a.dig(thread)
	a.do("POST "+run+"/cancel?wait=true", "")
	assert.Equal(t, "interrupted", named(f.rest(), "end").text("0.status"))
	assert.Equal(t, []string{"tools"}, a.do("GET "+thread+"/state", "").texts("next"))
	release()
	assert.Equal(t, "heard: gold", a.do("POST "+thread+"/runs/wait", with("digger")).text(lastText))
}

func TestNullInputLeavesOutARunThatWasCancelledInTheQueue(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d)
	thread := a.thread()
	run, _ := a.dig(thread, `"interrupt_after":["tools"]`)
	a.do("POST "+a.try("POST "+thread+"/runs", says("digger", "Never mind.")).header.Get("Content-Location")+"/cancel", "")
	release()
	a.do("GET "+run+"/join", "")
	assert.Equal(t, []string{"Dig.", "", "gold", "heard: gold"}, a.do("POST "+thread+"/runs/wait", with("digger")).texts("messages.#.content"))
}

func TestARollbackLeavesAThreadIdleAndCancelsATask(t *testing.T) {
	d, _ := digger(t)
	a := serve(t, boss(t, agent.Subagent{Agent: d, Async: true}))
	thread := a.thread()
	run, _ := a.dig(thread)
	a.do("POST "+run+"/cancel?wait=1&action=rollback", "")
	assert.Equal(t, "idle", a.do("GET "+thread, "").text("status"))

	a.do("POST "+thread+"/runs/wait", says("boss", "Go."))
	task := a.do("GET /studio/tasks", "").at("0")
	a.do("POST /threads/"+task.text("id")+"/runs/"+task.text("run_id")+"/cancel?wait=1&action=rollback", "")
	assert.Equal(t, "cancelled", a.do("GET /studio/tasks", "").text("0.status"))
	woken := a.do("GET "+thread+"/runs/"+a.do("GET "+thread+"/runs", "").text("0.run_id")+"/join", "")
	assert.Equal(t, []string{"cancelled"}, woken.texts("messages.#.additional_kwargs.deepagents_notification.status"))
	assert.Equal(t, []string{"cancelled"}, woken.texts(`messages.#(additional_kwargs.lc_source=="async_subagent")#.additional_kwargs.lc_data.status`))
	a.do("DELETE "+thread, "")
}

func TestAFinishedTaskHasNothingToContinue(t *testing.T) {
	a := serve(t, boss(t, agent.Subagent{Agent: greeter(t), Async: true}))
	a.do("POST /runs/wait", says("boss", "Go."))
	task := a.do("GET /studio/tasks", "").at("0")
	a.do("GET /threads/"+task.text("id")+"/runs/"+task.text("run_id")+"/join", "")
	a.refuses(409, "has finished", "POST /threads/"+task.text("id")+"/runs", with("greeter"))
}

func TestAForkOnABusyThreadFollowsItsStrategy(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d, echo(t))
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", says("echo", "One."))
	from := `"checkpoint":` + string(a.do("GET "+thread+"/state", "").at("parent_checkpoint"))
	run, _ := a.dig(thread)
	a.refuses(409, "busy", "POST "+thread+"/runs", with("echo", from, `"multitask_strategy":"reject"`))
	assert.Equal(t, "2", a.do("POST "+thread+"/runs/wait", with("echo", from, `"multitask_strategy":"interrupt"`)).text("messages.#"))
	assert.Equal(t, "interrupted", a.do("GET "+run, "").text("status"))

	run, _ = a.dig(thread)
	go release()
	assert.Equal(t, "2", a.do("POST "+thread+"/runs/wait", with("echo", from)).text("messages.#"))
	assert.Equal(t, "success", a.do("GET "+run, "").text("status"))
}

// stammering streams a word and hangs the first time that it is called.
type stammering struct{ called atomic.Bool }

func (*stammering) Name() string { return "test:stammering" }

func (m *stammering) Generate(ctx context.Context, _ llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	if emit(llm.Chunk{Text: "Well."}); !m.called.Swap(true) {
		<-ctx.Done()
	}
	return llm.Message{Role: llm.AI, Text: "Well."}, ctx.Err()
}

func TestAReplyThatARestartBrokeOffIsWithdrawn(t *testing.T) {
	a := serve(t, newAgent(t, agent.Config{Name: "talker", Model: &stammering{}}))
	f := a.stream("POST "+a.thread()+"/runs/stream", says("talker", "Hi.", `"stream_mode":"messages-tuple"`))
	runID := f.until("Well.")[0].text("run_id")
	a.restart()
	sent := named(a.stream("GET "+f.response.Header.Get("Location"), "", "Last-Event-ID", "-1").rest(), "messages")
	assert.Equal(t, []string{"ai", "remove", "ai"}, sent.texts("#.0.type"))
	assert.Equal(t, sent.text("0.0.id"), sent.text("1.0.id"))
	assert.Equal(t, sent.texts("[0.0.id]"), named(a.stream("GET /studio/agents/talker/runs/"+runID+"/stream", "").rest(), "message_retry").texts("#.data.message_id"))
}

func TestAServerThatShutsDownCancelsNoRunAndItsStreamResumes(t *testing.T) {
	d, release := digger(t)
	a := serve(t, d)
	f := a.stream("POST "+a.thread()+"/runs/stream", says("digger", "Dig.", `"on_disconnect":"cancel"`, `"stream_mode":["custom","updates"]`))
	before := f.until("halfway down")
	a.restart()
	release()
	after := a.stream("GET "+f.response.Header.Get("Location"), "", "Last-Event-ID", fmt.Sprint(before[len(before)-1].id)).rest()
	assert.Equal(t, "success", named(after, "end").text("0.status"))
	assert.Equal(t, append(before, after...), a.stream("GET "+f.response.Header.Get("Location"), "", "Last-Event-ID", "-1").rest())
}

func TestDeletingAThreadEndsItsRunAndItsStream(t *testing.T) {
	d, _ := digger(t)
	a := serve(t, d)
	thread := a.thread()
	run, f := a.dig(thread)
	a.do("DELETE "+thread, "")
	f.rest()
	a.refuses(404, "no run", "GET "+run, "")
}

func TestTheToolsAndCustomModesAndSubgraphStreams(t *testing.T) {
	d, release := digger(t)
	release()
	a := serve(t, boss(t, agent.Subagent{Agent: d}))
	const modes = `"stream_mode":["tools","custom","updates","messages-tuple","debug"]`
	frames := a.stream("POST /runs/stream", says("boss", "Go.", modes, `"stream_subgraphs":true`)).rest()
	own := named(frames, "tools")
	assert.Equal(t, []string{"on_tool_start", "on_tool_end"}, own.texts("#.event"))
	assert.Equal(t, "digger", own.text("0.input.subagent_type"))
	assert.Equal(t, own.text("0.toolCallId"), own.text("1.output.tool_call_id"))

	var namespace string
	for _, f := range frames {
		if _, inner, found := strings.Cut(f.event, "|"); found {
			namespace = inner
		}
	}
	require.Regexp(t, `^tools:[^|]+$`, namespace)
	assert.JSONEq(t, `["halfway down"]`, string(named(frames, "custom|"+namespace)))
	assert.Equal(t, []string{"dig", "dig"}, named(frames, "tools|"+namespace).texts("#.name"))
	assert.Equal(t, "heard: gold", named(frames, "updates|"+namespace).text("2.model.messages.0.content"))
	assert.Contains(t, named(frames, "messages|"+namespace).text("0.1.langgraph_checkpoint_ns"), namespace+"|model:")

	for _, f := range a.stream("POST /runs/stream", says("boss", "Go.", modes)).rest() {
		assert.NotContains(t, f.event, "|")
	}
}

func TestARunWithoutAThreadIsInNoList(t *testing.T) {
	a := serve(t, echo(t))
	made := a.try("POST /runs", says("echo", "Hi."))
	assert.Equal(t, "/runs/"+made.text("run_id"), made.header.Get("Content-Location"))
	assert.Equal(t, "heard: Hi.", a.do("GET /threads/"+made.text("thread_id")+"/runs/"+made.text("run_id")+"/join", "").text(lastText))
	assert.Equal(t, doc("0\n"), a.do("POST /threads/count", "{}"))
	listed, err := a.engine.Threads(t.Context(), engine.ThreadQuery{})
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func TestAFailureIsPlainTextAndARecursionLimitHolds(t *testing.T) {
	a := serve(t, boom(t), chain(t))
	thread := a.thread()
	assert.Contains(t, a.do("POST "+thread+"/runs/wait", says("boom", "Hi.")).text("__error__.message"), "out of order")
	assert.JSONEq(t, "{}", string(a.do("GET "+thread, "").at("interrupts")))
	assert.Contains(t, a.do("GET "+thread+"/state", "").text("tasks.0.error"), "out of order")
	assert.Contains(t, a.do("POST /runs/wait", with("chain", `"input":{}`, `"config":{"recursion_limit":2}`)).text("__error__.message"), "took 2 steps")
}

func TestAWebhookIsRetriedAcrossARestartAndHoldsUpNothing(t *testing.T) {
	a := serve(t, echo(t))
	posts, statuses := make(chan doc), make(chan int)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "application/json /done?key=1", r.Header.Get("Content-Type")+" "+r.URL.String())
		posts <- doc(body)
		select {
		case status := <-statuses:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	defer receiver.Close()
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", says("echo", "First.", fmt.Sprintf(`"webhook":"%s/done?key=1"`, receiver.URL)))
	first := <-posts
	a.do("POST "+thread+"/runs/wait", says("echo", "Second."))
	a.restart()
	<-posts
	statuses <- http.StatusBadGateway
	last := <-posts
	statuses <- http.StatusOK
	assert.Equal(t, first.at("[run_id,status,values,run_ended_at]"), last.at("[run_id,status,values,run_ended_at]"))
	assert.Equal(t, "heard: First.", last.text("values."+lastText))
}

func TestContextComesFromBothAPIsAndReachesSubagents(t *testing.T) {
	a := serve(t, boss(t, agent.Subagent{Agent: greeter(t)}))
	wait := "POST " + a.thread() + "/runs/wait"
	assert.Equal(t, "heard: heard: u1", a.do(wait, says("boss", "Who?", `"context":{"user_id":"u1"}`)).text(lastText))
	assert.Equal(t, "heard: heard: u1", a.do(wait, says("boss", "Who?")).text(lastText), "the thread keeps it")
	assert.Equal(t, "heard: heard: u2", a.do(wait, says("boss", "Who?", `"config":{"configurable":{"user_id":"u2"}}`)).text(lastText))
	for _, given := range []string{`"context":{"user_id":"u3"}`, `"user_id":"u3"`} {
		assert.Equal(t, "heard: heard: u3", a.do("POST /studio/agents/boss/runs", `{"query":"Who?",`+given+`}`).text("output."+lastText))
	}
}

func TestAThreadIsCreatedOnlyWithARunThatIsTaken(t *testing.T) {
	a := serve(t, echo(t))
	thread := "/threads/" + uuid.NewString()
	a.refuses(404, "no thread", "POST "+thread+"/runs", says("echo", "Hi."))
	a.refuses(422, "no node", "POST "+thread+"/runs", says("echo", "Hi.", `"if_not_exists":"create"`, `"interrupt_before":["nowhere"]`))
	a.refuses(404, "no thread", "GET "+thread, "")
}
