package apitest

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
)

const (
	approveOne = `{"decisions":[{"type":"approve"}]}`
	approveTwo = `{"decisions":[{"type":"approve"},{"type":"approve"}]}`
)

func byID(id, answer string) string { return fmt.Sprintf(`{%q:%s}`, id, answer) }

func TestTwoGatedCallsAreOneInterruptWithOneListOfDecisions(t *testing.T) {
	m, box := mailer(t, "a@example.com", "b@example.com")
	a := serve(t, m)
	thread := a.thread()
	paused := a.do("POST "+thread+"/runs/wait", says("mailer", "Write."))
	assert.Equal(t, []string{"human", "ai"}, paused.texts("messages.#.type"), "a pause comes with the state")
	require.Equal(t, "1", paused.text("__interrupt__.#"))
	assert.Regexp(t, `^[0-9a-f]{32}$`, paused.text("__interrupt__.0.id"))
	assert.Equal(t, []string{"a@example.com", "b@example.com"}, paused.texts("__interrupt__.0.value.action_requests.#.args.to"))
	assert.Equal(t, []string{"approve", "edit", "reject", "respond"}, paused.texts("__interrupt__.0.value.review_configs.0.allowed_decisions"))
	assert.Equal(t, paused.at("__interrupt__"), a.do("GET "+thread+"/state", "").at("interrupts"))
	assert.Equal(t, "["+paused.at("__interrupt__")+"]", a.do("GET "+thread, "").at("interrupts.@values"), "no empty list stands beside it")

	wait := "POST " + thread + "/runs/wait"
	a.refuses(422, "command.resume.decisions", wait, resumes("mailer", approveOne))
	a.refuses(422, "decisions.1.type", wait, resumes("mailer", `{"decisions":[{"type":"approve"},{"type":"maybe"}]}`))
	a.refuses(422, "does not fit", wait, resumes("mailer", `{"decisions":[{"type":"approve"},{"type":"edit","edited_action":{"name":"send_email","args":{"to":7}}}]}`))
	assert.Empty(t, box.sent(), "a list is taken whole or not at all")

	done := a.do(wait, resumes("mailer", `{"decisions":[{"type":"reject","message":"not her"},{"type":"edit","editedAction":{"name":"send_email","args":{"to":"c@example.com"}}}]}`))
	assert.Equal(t, []string{"c@example.com"}, box.sent())
	assert.Equal(t, []string{"error", "success"}, done.texts(`messages.#(type=="tool")#.status`))
	assert.Contains(t, done.text(lastText), "not her")
	a.refuses(409, "command.resume", wait, resumes("mailer", approveTwo))
	a.refuses(409, "command.resume", wait, resumes("mailer", byID(paused.text("__interrupt__.0.id"), approveTwo)))
}

func TestAnInterruptsIDChangesWhenTheStudioAnswersOneOfItsCalls(t *testing.T) {
	m, box := mailer(t, "a@example.com", "b@example.com")
	a := serve(t, m)
	thread := a.thread()
	both := a.do("POST "+thread+"/runs/wait", says("mailer", "Write.")).text("__interrupt__.0.id")
	studio := "/studio/agents/mailer" + thread
	first := a.do("GET "+studio+"/requests", "").text(`#(value.args.to=="a@example.com").id`)
	a.stream("POST "+studio+"/resume", fmt.Sprintf(`{"interrupt_id":%q}`, first)).rest()
	assert.Equal(t, []string{"a@example.com"}, box.sent())

	left := a.do("GET "+thread+"/state", "").at("interrupts.0")
	assert.Equal(t, []string{"b@example.com"}, left.texts("value.action_requests.#.args.to"))
	a.refuses(409, "no interrupt that waits", "POST "+thread+"/runs", resumes("mailer", byID(both, approveTwo)))
	a.do("POST "+thread+"/runs/wait", resumes("mailer", byID(left.text("id"), approveOne)))
	assert.Equal(t, []string{"a@example.com", "b@example.com"}, box.sent())
}

func TestOfManySimultaneousResumesOneIsTaken(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	a := serve(t, m)
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", says("mailer", "Write."))
	var clients sync.WaitGroup
	var taken atomic.Int32
	for range 20 {
		clients.Go(func() {
			if got := a.try("POST "+thread+"/runs/wait", resumes("mailer", approveOne)); got.status == http.StatusOK {
				taken.Add(1)
			} else {
				assert.Equal(t, http.StatusConflict, got.status, got.doc)
			}
		})
	}
	clients.Wait()
	assert.EqualValues(t, 1, taken.Load())
	assert.Len(t, box.sent(), 1)
}

func TestAnInlineSubagentsInterruptShowsOnItsCallersThread(t *testing.T) {
	a := serve(t, boss(t, agent.Subagent{Agent: asker(t)}))
	thread := a.thread()
	a.do("POST "+thread+"/runs/wait", says("boss", "Go."))
	state := a.do("GET "+thread+"/state?subgraphs=true", "")
	assert.Equal(t, "ship it", state.text("tasks.0.interrupts.0.value.action"))
	assert.Equal(t, "Do it.", state.text("tasks.0.state.values.messages.0.content"))
	assert.JSONEq(t, `["__pregel_push",0]`, string(state.at("tasks.0.path")))
	inner := a.do("POST "+thread+"/history", fmt.Sprintf(`{"checkpoint":{"checkpoint_ns":%q}}`, state.text("tasks.0.checkpoint.checkpoint_ns")))
	assert.Equal(t, []string{"asker", "asker"}, inner.texts("#.metadata.graph_id"))

	a.refuses(422, "got string, want object", "POST "+thread+"/runs", resumes("boss", `"yes"`))
	assert.Contains(t, a.do("POST "+thread+"/runs/wait", resumes("boss", `{"approved":true}`)).text(lastText), "approved")
}

func TestNewInputOrAGotoToTheEndDismissesAnInterrupt(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	a := serve(t, m)
	thread := a.thread()
	old := a.do("POST "+thread+"/runs/wait", says("mailer", "Write.")).text("__interrupt__.0.id")
	assert.NotEqual(t, old, a.do("POST "+thread+"/runs/wait", says("mailer", "Write again.")).text("__interrupt__.0.id"))
	a.refuses(409, "command.resume", "POST "+thread+"/runs", resumes("mailer", byID(old, approveOne)))

	done := a.do("POST "+thread+"/runs/wait", with("mailer", `"command":{"goto":"__end__"}`))
	assert.Equal(t, []string{"human", "ai", "tool", "human", "ai", "tool"}, done.texts("messages.#.type"))
	now := a.do("GET "+thread, "")
	assert.Equal(t, "idle", now.text("status"))
	assert.JSONEq(t, "{}", string(now.at("interrupts")))
	assert.Empty(t, box.sent())
}

func TestInputMayBringAToolsResultButCannotPassForAnApproval(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	d, _ := digger(t)
	a := serve(t, m, d)
	heard := func(assistant string, more ...string) string {
		wait := "POST " + a.thread() + "/runs/wait"
		call := a.do(wait, says(assistant, "Go.", more...)).at("messages.1.tool_calls.0.id")
		done := a.do(wait, with(assistant, `"input":{"messages":[{"type":"tool","tool_call_id":`+string(call)+`,"content":"Handled."}]}`))
		assert.Equal(t, []string{"human", "ai", "tool", "ai"}, done.texts("messages.#.type"))
		return done.text(lastText)
	}
	assert.Equal(t, "heard: Handled.", heard("digger", `"interrupt_before":["tools"]`))
	told := heard("mailer")
	assert.Contains(t, told, "Nothing was approved")
	assert.NotContains(t, told, "Handled.")
	assert.Empty(t, box.sent())
}

func TestABreakpointIsNoInterruptAndNullInputPassesIt(t *testing.T) {
	a := serve(t, chain(t))
	thread := a.thread()
	held := a.do("POST "+thread+"/runs/wait", with("chain", `"input":{}`, `"interrupt_after":["a"]`, `"interrupt_before":"c"`))
	assert.JSONEq(t, `{"trail":["a"],"__interrupt__":[]}`, string(held))
	now := a.do("GET "+thread, "")
	assert.Equal(t, "interrupted", now.text("status"))
	assert.JSONEq(t, "{}", string(now.at("interrupts")))
	assert.Equal(t, []string{"b"}, a.do("GET "+thread+"/state", "").texts("next"))

	assert.Equal(t, []string{"a", "b"}, a.do("POST "+thread+"/runs/wait", with("chain", `"interrupt_before":"*"`)).texts("trail"))
	assert.JSONEq(t, `{"trail":["a","b","c"]}`, string(a.do("POST "+thread+"/runs/wait", with("chain", `"input":null`))))
}

func TestACommandUpdatesTheStateAndChoosesWhatRuns(t *testing.T) {
	a := serve(t, chain(t))
	wait := "POST " + a.thread() + "/runs/wait"
	assert.Equal(t, []string{"x", "c"}, a.do(wait, with("chain", `"command":{"update":{"trail":["x"]},"goto":"c"}`)).texts("trail"))
	assert.Equal(t, []string{"x", "c", "c1", "c2"}, a.do(wait, with("chain", `"command":{"goto":[{"node":"c","input":1},{"node":"c","args":2}]}`)).texts("trail"))
	a.refuses(422, `no node "d"`, wait, with("chain", `"command":{"goto":"d"}`))

	wait = "POST " + a.thread() + "/runs/wait"
	assert.Equal(t, "Which mark?", a.do(wait, with("chain", `"input":{"asks":true}`)).text("__interrupt__.0.value"))
	assert.Equal(t, []string{"a", "x", "B", "c"}, a.do(wait, with("chain", `"command":{"update":{"trail":["x"]},"resume":"B"}`)).texts("trail"))

	wait = "POST " + a.thread() + "/runs/wait"
	a.do(wait, with("chain", `"input":{}`, `"interrupt_before":["c"]`))
	assert.Equal(t, []string{"a", "b", "x", "c"}, a.do(wait, with("chain", `"command":{"update":[["trail",["x"]]]}`)).texts("trail"))
}

func TestAGotoCannotPassAGate(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	a := serve(t, m)
	wait := "POST " + a.thread() + "/runs/wait"
	call := a.do(wait, says("mailer", "Write.")).at("messages.1.tool_calls.0")
	for _, target := range []string{`"tools"`, `{"node":"tools","input":` + string(call) + `}`, `{"node":"tools","input":` + string(call.at("id")) + `}`} {
		a.try(wait, with("mailer", `"command":{"goto":`+target+`}`))
	}
	assert.Empty(t, box.sent())
}

func TestACopyHasItsOwnInterrupt(t *testing.T) {
	m, box := mailer(t, "a@example.com")
	a := serve(t, boss(t, agent.Subagent{Agent: m}))
	thread := a.thread()
	original := a.do("POST "+thread+"/runs/wait", says("boss", "Go.")).text("__interrupt__.0.id")
	made := a.do("POST "+thread+"/copy", "")
	copied := "/threads/" + made.text("thread_id")
	assert.Equal(t, "interrupted", made.text("status"))
	assert.NotEqual(t, original, made.text("interrupts.@values.0.0.id"))
	assert.JSONEq(t, "[]", string(a.do("GET "+copied+"/runs", "")))
	assert.Equal(t, a.do("GET "+thread+"/history", "").at("#.values"), a.do("GET "+copied+"/history", "").at("#.values"))

	assert.Contains(t, a.do("POST "+thread+"/runs/wait", resumes("boss", `{"decisions":[{"type":"reject","message":"no"}]}`)).text(lastText), "no")
	a.do("DELETE "+thread, "")
	a.restart()
	assert.Contains(t, a.do("POST "+copied+"/runs/wait", resumes("boss", approveOne)).text(lastText), "sent to a@example.com")
	assert.Len(t, box.sent(), 1)
	assert.Contains(t, a.try("GET /studio/ui"+copied, "").doc, "sent to a@example.com")
}
