package remote_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/remote"
)

const approve = `{"type":"approve"}`

// taskCases hold on every server. Its graph worker acts as testdata/langgraph/worker.py does.
var taskCases = map[string]func(*testing.T, string){
	"start, check and follow up": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("hello")
		assert.Equal(t, "heard hello", r.result())
		assert.Equal(t, "worker at "+r.proxy.url(), r.task().Remote)
		r.update("again")
		assert.Equal(t, "heard hello, again", r.result())
		assert.Equal(t, []string{"success", "success"}, r.notices())
		assert.Equal(t, []string{"success", "success"}, r.twin().statuses())
		assert.Len(t, r.messages(r.task().ID), 4)

		_, err := r.RunFrom(r.ctx, r.task().ID, "")
		require.ErrorIs(t, err, engine.ErrInvalid)
		_, err = r.Submit(r.ctx, r.task().ID, engine.Order{Goto: graph.To(graph.End)})
		require.ErrorIs(t, err, engine.ErrInvalid)
		_, err = r.Send(r.ctx, r.task().ID, engine.Input{Agent: "boss", Text: "Take over."})
		require.ErrorIs(t, err, engine.ErrInvalid)
	},
	"an update interrupts": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		assert.Equal(t, "running", r.check().Status)
		r.update("rest")
		assert.Equal(t, "heard dig, rest", r.result())
		assert.Equal(t, []string{"interrupted", "success"}, r.twin().statuses())
		assert.Equal(t, []string{"success"}, r.notices())
	},
	"quick updates lose no message": func(t *testing.T, server string) {
		r := newRig(t, server)
		arrived := r.proxy.onRun(loseReply)
		r.start("a")
		receive(t, arrived)
		r.update("b")
		r.update("c")
		assert.Equal(t, "heard a, b, c", r.result())
	},
	"an update can queue": func(t *testing.T, server string) {
		r := newRig(t, server, func(_ *remote.Config, sub *agent.Subagent) { sub.UpdateStrategy = agent.UpdateEnqueue })
		r.proxy.down()
		r.start("first")
		r.update("second")
		r.proxy.up()
		assert.Equal(t, "heard first, second", r.result())
		assert.Equal(t, []string{"success", "success"}, r.twin().statuses())
	},
	"a fork takes the conversation along": func(t *testing.T, server string) {
		r := newRig(t, server, func(_ *remote.Config, sub *agent.Subagent) { sub.Mode = agent.Fork })
		r.use("check_async_task", `{"task_id":"early"}`)
		r.start("hello")
		assert.Contains(t, r.result(), `heard check_async_task {"task_id":"early"}, start_async_task`)
	},
	"cancel, and start again": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		assert.Contains(t, r.cancel(), "Cancelled task")
		r.until(func() bool { return r.task().Trouble == "" })
		assert.Equal(t, []string{"interrupted"}, r.twin().statuses())
		r.update("rest")
		assert.Equal(t, "heard dig, rest", r.result())
		assert.Equal(t, []string{"success"}, r.notices())
	},
	"deleting the supervisor's thread cancels": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		twin := r.twin()
		require.NoError(t, r.DeleteThread(r.ctx, r.thread))
		twin.call(http.MethodGet, "/runs/"+twin.runs()[0].ID+"/join", "", nil)
		assert.Equal(t, []string{"interrupted"}, twin.statuses())
	},
	"reviews are answered one at a time": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		requests := r.pending(2)
		assert.Equal(t, agent.ReviewType, requests[0].Type)
		assert.Equal(t, []string{"boss", "scout"}, requests[0].Agents)
		assert.Len(t, r.check().Requests, 2)
		require.ErrorIs(t, r.tryAnswer(requests[0], `{"type":"maybe"}`), engine.ErrInvalid)
		r.answer(requests[1], `{"type":"edit","edited_action":{"args":{"amount":7}}}`)
		assert.Equal(t, requests[0].ID, r.pending(1)[0].ID)
		r.answer(requests[0], `{"type":"reject","message":"Too early."}`)
		assert.Regexp(t, `(?s)Too early\..*paid 7`, r.result())
		assert.Equal(t, []string{"success", "success"}, r.twin().statuses())
	},
	"an approval, and then any question": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("propose")
		request := r.pending(1)[0]
		assert.JSONEq(t, `{"type":"approval_request","action":"Paint the shed"}`, string(request.Value))
		r.answer(request, `{"approved":true}`)
		request = r.pending(1)[0]
		assert.JSONEq(t, `{"question":"Which colour?"}`, string(request.Value))
		r.answer(request, `"red"`)
		assert.Equal(t, "approved=true colour=red", r.result())
		assert.Equal(t, []string{"waiting", "waiting", "success"}, r.notices())
	},
	"a refused answer is asked for again": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("propose")
		request := r.pending(1)[0]
		r.proxy.onRun(answerWith(http.StatusUnprocessableEntity, `{"detail":"give a reason"}`))
		r.answer(request, `{"approved":false}`)
		request = r.pending(1)[0]
		assert.Contains(t, string(request.Value), "The server refused the last answer: give a reason")
		r.answer(request, `{"approved":false,"reason":"Rain."}`)
		r.answer(r.pending(1)[0], `"red"`)
		assert.Equal(t, "approved=false colour=red", r.result())
	},
	"an update supersedes a request": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("propose")
		request := r.pending(1)[0]
		r.update("rest")
		assert.Equal(t, "heard propose, rest", r.result())
		assert.Equal(t, engine.RequestSuperseded, must(r.Request(r.ctx, request.ID)).Status)
	},
	"cancelling closes a request there too": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		request := r.pending(2)[0]
		require.NoError(t, r.Stop(r.ctx, r.task().ID))
		r.until(func() bool { return r.task().Trouble == "" })
		assert.Equal(t, "idle", r.twin().status())
		require.ErrorIs(t, r.tryAnswer(request, approve), engine.ErrConflict)
		r.rests(engine.TaskCancelled)
		r.update("rest")
		assert.Equal(t, "heard pay, rest", r.result())
		assert.Equal(t, []string{"waiting", "cancelled", "success"}, r.notices())
	},
	"a request answered there is superseded here": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		request := r.pending(2)[0]
		r.twin().approveBoth()
		r.until(func() bool { return r.task().Status != engine.TaskWaiting })
		assert.Equal(t, "paid 1; paid 2", r.result())
		assert.Equal(t, engine.RequestSuperseded, must(r.Request(r.ctx, request.ID)).Status)
	},
	"a run cancelled there cancels the task": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		twin := r.twin()
		twin.call(http.MethodPost, "/runs/"+twin.runs()[0].ID+"/cancel", "", nil)
		r.rests(engine.TaskCancelled)
		assert.Equal(t, []string{"cancelled"}, r.notices())
	},
	"a failure is reported, and retried only when asked": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("fail")
		assert.Contains(t, r.rests(engine.TaskFailed).Error, "the shed is on fire")
		assert.Equal(t, []string{"error"}, r.twin().statuses())
		must(r.Continue(r.ctx, r.task().ID))
		r.rests(engine.TaskFailed)
		assert.Equal(t, []string{"error", "error"}, r.twin().statuses())
		assert.Equal(t, []string{"error", "error"}, r.notices())
	},
	"a lost thread starts again from the history here": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		r.pending(2)
		r.twin().call(http.MethodDelete, "", "", nil)
		r.until(func() bool { return r.task().Status != engine.TaskWaiting })
		assert.Contains(t, r.rests(engine.TaskFailed).Error, "send the task a message")
		r.update("rest")
		assert.Equal(t, "heard pay, rest", r.result())
	},
	"a missing graph is named": func(t *testing.T, server string) {
		r := newRig(t, server, func(config *remote.Config, _ *agent.Subagent) { config.GraphID, config.Patience = "wroker", time.Hour })
		r.start("hello")
		assert.Equal(t, fmt.Sprintf(`the server at %s has no graph "wroker": set the graph_id of scout to one of: worker`, r.proxy.url()), r.rests(engine.TaskFailed).Error)
	},
}

// approveBoth answers as a client of the server does, and waits for the run.
func (w twin) approveBoth() {
	w.t.Helper()
	w.call(http.MethodPost, "/runs/wait", `{"assistant_id":"worker","command":{"resume":{"decisions":[`+approve+`,`+approve+`]}}}`, nil)
}
