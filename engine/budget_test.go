package engine_test

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

const (
	goOn     = `{"approved":true}`
	noMore   = `{"approved":false}`
	declined = "before it had finished: the budget ran out, and a person chose not to go on."
)

// spender makes agents whose models count their calls together. Each call uses 110 tokens, and costs two cents if priced.
type spender struct{ calls atomic.Int32 }

func (s *spender) count() int { return int(s.calls.Load()) }

func (s *spender) model(priced bool, reply func(llm.Request) llm.Message) llm.Model {
	var settings llm.Settings
	if priced {
		settings.Price = &llm.Price{Input: 100, Output: 1000}
	}
	return llm.With(scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		s.calls.Add(1)
		m := reply(req)
		m.Usage = llm.Usage{Input: 100, Output: 10}
		return m, nil
	}), settings)
}

// looper never stops calling its tool.
func (s *spender) looper(config agent.Config) *agent.Agent {
	spin := tool.New("spin", "", func(context.Context, noArgs) (string, error) { return "again", nil })
	spin.Idempotent = true
	if config.Model == nil {
		config.Model = s.model(true, spinning)
	}
	config.Name, config.Tools = "looper", []tool.Tool{spin}
	return newAgent(config)
}

func spinning(llm.Request) llm.Message { return llm.Message{ToolCalls: []llm.ToolCall{call("spin")}} }

// lead makes the calls when told "go", and otherwise answers. It has the worker inline and in the background.
func (s *spender) lead(budget int, worker *agent.Agent, calls ...llm.ToolCall) *agent.Agent {
	return newAgent(agent.Config{
		Name: "lead", Budget: agent.Allowance{ModelCalls: budget},
		Subagents: []agent.Subagent{{Agent: worker, Async: true}, {Agent: worker, AsTool: true}},
		Model: s.model(true, func(req llm.Request) llm.Message {
			if req.Messages[len(req.Messages)-1].Text == "go" {
				return llm.Message{ToolCalls: calls}
			}
			return scripted.Say("noted")
		}),
	})
}

// quiet waits until the thread and all its tasks have the statuses, and nothing runs.
func (r *rig) quiet(thread string, root engine.ThreadStatus, each engine.TaskStatus) (tasks []engine.Task) {
	r.t.Helper()
	r.until(thread, func() bool {
		tasks = must(r.Tasks(r.ctx, thread))
		return len(tasks) > 0 && !slices.ContainsFunc(tasks, func(task engine.Task) bool { return task.Status != each }) &&
			must(r.Thread(r.ctx, thread)).Status == root
	})
	return tasks
}

func asked(t *testing.T, request engine.Request) (value agent.BudgetRequest) {
	require.NoError(t, json.Unmarshal(request.Value, &value))
	require.Equal(t, agent.BudgetType, value.Type)
	return value
}

// Not in parallel: hundreds of turns have to fit into one wait.
func TestALoopingModelStopsAtTheDefaultBudgetUntilAPersonGoesOn(t *testing.T) {
	var s spender
	r := newRig(t, s.lead(0, s.looper(agent.Config{}), ask("looper")))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	request := r.pending(thread, 1)[0]
	assert.Equal(t, 500, s.count())
	assert.Equal(t, agent.OutOfCalls, asked(t, request).Reason)
	assert.Equal(t, 500, asked(t, request).Spent.ModelCalls)

	r.answer(request, goOn)
	r.rests(thread, engine.ThreadWaiting)
	assert.Equal(t, 1000, s.count())
}

func TestParallelSubagentsAndTasksShareOneBudgetAndOneRequest(t *testing.T) {
	t.Parallel()
	var s spender
	r := newRig(t, s.lead(20, s.looper(agent.Config{Budget: agent.Allowance{ModelCalls: 1}}),
		startTask("looper"), startTask("looper"), startTask("looper"), ask("looper"), ask("looper")))
	thread := r.start("go")
	for round := 1; round <= 3; round++ {
		request := r.pending(thread, 1)[0]
		r.rests(thread, engine.ThreadWaiting)
		tasks := r.quiet(thread, engine.ThreadWaiting, engine.TaskWaiting)
		assert.Equal(t, 20*round, s.count())
		assert.Equal(t, thread, request.ThreadID)
		assert.Equal(t, 1, must(r.CountPending(r.ctx)))
		assert.Equal(t, request.ID, r.pending(tasks[0].ID, 1)[0].ID, "a waiting task's page shows it too")
		assert.Equal(t, engine.NeverAsked, tasks[0].Decision)

		r.restart()
		used, _ := r.Slots()
		assert.Zero(t, used)
		assert.ErrorIs(t, r.tryAnswer(request, `"yes"`), engine.ErrInvalid)
		if round < 3 {
			r.answer(request, goOn)
		} else {
			r.answer(request, noMore)
		}
		assert.ErrorIs(t, r.tryAnswer(request, goOn), engine.ErrConflict)
	}
	for _, task := range r.quiet(thread, engine.ThreadIdle, engine.TaskFailed) {
		assert.Contains(t, task.Error, declined)
	}
	assert.Equal(t, 60, s.count(), "no wakes nobody into a call")
	assert.Equal(t, "ai: Atelier ended lead "+declined, r.lastLine(thread))
	assert.Len(t, must(r.Requests(r.ctx, engine.RequestQuery{})), 3)

	spending := must(r.Spending(r.ctx, thread))
	assert.Equal(t, llm.Usage{Input: 6000, Output: 600}, spending.Total.Tokens)
	assert.InDelta(t, 1.20, spending.Total.Cost, 1e-9)
	assert.Zero(t, spending.Total.Unpriced)
	calls := spending.Own.ModelCalls
	for _, task := range spending.Tasks {
		calls += task.ModelCalls
	}
	assert.Equal(t, 60, calls)

	r.send(thread, "hello", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: noted", r.lastLine(thread), "a new message has a new budget")
}

// stalledTask is a task that has emptied its budget, and whose supervisor's wake-up waits too.
func stalledTask(t *testing.T, s *spender) (r *rig, thread string, task engine.Task, request engine.Request) {
	r = newRig(t, s.lead(6, s.looper(agent.Config{}), startTask("looper")))
	thread = r.start("go")
	request = r.pending(thread, 1)[0]
	task = r.quiet(thread, engine.ThreadWaiting, engine.TaskWaiting)[0]
	require.Equal(t, 6, s.count())
	return r, thread, task, request
}

func TestABudgetsRequestStaysThroughNewInputWhileATaskWaits(t *testing.T) {
	t.Parallel()
	var s spender
	r, thread, task, request := stalledTask(t, &s)
	r.send(thread, "how is it going?", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: noted", r.lastLine(thread))
	assert.Equal(t, engine.RequestPending, r.statusOf(request))
	notice := slices.IndexFunc(r.messages(thread), func(m llm.Message) bool { return m.Extra.Notification != nil })
	assert.Contains(t, r.messages(thread)[notice].Text, request.ID)

	r.answer(request, goOn)
	r.rests(task.ID, engine.ThreadWaiting)
	r.quiet(thread, engine.ThreadWaiting, engine.TaskWaiting)
	assert.Equal(t, 6+1+6, s.count())
	assert.NotEqual(t, request.ID, r.pending(thread, 1)[0].ID)
}

func TestABudgetsRequestEndsWithTheLastWorkThatWaits(t *testing.T) {
	t.Parallel()
	t.Run("a cancelled task", func(t *testing.T) {
		var s spender
		r, thread, task, request := stalledTask(t, &s)
		r.send(thread, "hello", engine.Enqueue)
		r.rests(thread, engine.ThreadIdle)
		require.NoError(t, r.Stop(r.ctx, task.ID))
		assert.Equal(t, engine.RequestCancelled, r.statusOf(request))
		r.rests(thread, engine.ThreadWaiting) // the wake-up is the old message's, and asks for itself
		assert.Equal(t, 7, s.count())
	})
	for name, moveOn := range map[string]func(r *rig, thread string){
		"new input": func(r *rig, thread string) { r.send(thread, "more", engine.Rollback) },
		"a fork":    func(r *rig, thread string) { must(r.RunFrom(r.ctx, thread, r.before(thread, "model").ID)) },
	} {
		t.Run(name, func(t *testing.T) {
			var s spender
			r := newRig(t, s.looper(agent.Config{Budget: agent.Allowance{ModelCalls: 2}}))
			thread := r.start("go")
			r.rests(thread, engine.ThreadWaiting)
			request := r.pending(thread, 1)[0]
			require.NoError(t, r.Stop(r.ctx, thread))
			assert.Equal(t, engine.RequestPending, r.statusOf(request))
			moveOn(r, thread)
			r.rests(thread, engine.ThreadWaiting)
			assert.Equal(t, engine.RequestSuperseded, r.statusOf(request))
			assert.Equal(t, 4, s.count())
			assert.Equal(t, 4, must(r.Spending(r.ctx, thread)).Total.ModelCalls, "the branch that was left counts")
		})
	}
}

func TestARollbackCancelsABudgetsRequestAndKeepsWhatWasSpent(t *testing.T) {
	t.Parallel()
	var s spender
	slow, wait := newPuppet(t), heldProbe("wait")
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: slow, Tools: []tool.Tool{wait.Tool}, Budget: agent.Allowance{ModelCalls: 3},
		Subagents: []agent.Subagent{{Agent: s.looper(agent.Config{}), AsTool: true}},
	}))
	thread := r.start("go")
	slow.next().call(call("wait"), ask("looper"))
	request := r.pending(thread, 1)[0]
	r.send(thread, "forget it", engine.Rollback)
	slow.next().say("forgotten")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, engine.RequestCancelled, r.statusOf(request))
	assert.Equal(t, 4, must(r.Spending(r.ctx, thread)).Total.ModelCalls)
}

func TestTokensAndDollarsStopTheNextCall(t *testing.T) {
	t.Parallel()
	for reason, budget := range map[agent.Shortfall]agent.Allowance{agent.OutOfTokens: {Tokens: 250}, agent.OutOfDollars: {USD: 0.06}} {
		t.Run(string(reason), func(t *testing.T) {
			var s spender
			r := newRig(t, s.looper(agent.Config{Budget: budget}))
			thread := r.start("go")
			request := r.pending(thread, 1)[0]
			assert.Equal(t, reason, asked(t, request).Reason)
			assert.Equal(t, 3, s.count())
			r.answer(request, goOn)
			r.rests(thread, engine.ThreadWaiting)
			assert.Equal(t, 6, s.count())
		})
	}
}

func TestADollarBudgetAsksBeforeACallWhosePriceIsUnknown(t *testing.T) {
	t.Parallel()
	var s spender
	r := newRig(t, s.looper(agent.Config{Model: s.model(false, spinning), Budget: agent.Allowance{ModelCalls: 4, USD: 5}}))
	thread := r.start("go")
	request := r.pending(thread, 1)[0]
	assert.Equal(t, agent.UnknownPrice, asked(t, request).Reason)
	assert.Zero(t, s.count())
	r.answer(request, goOn)
	assert.Equal(t, agent.OutOfCalls, asked(t, r.pending(thread, 1)[0]).Reason)
	assert.Equal(t, engine.Usage{ModelCalls: 4, Unpriced: 4, Tokens: llm.Usage{Input: 400, Output: 40}}, must(r.Spending(r.ctx, thread)).Total)
}

func TestARestartKeepsTheCountAndChargesNoFinishedCallTwice(t *testing.T) {
	t.Parallel()
	model, wait := newPuppet(t), heldProbe("wait")
	wait.Idempotent = true
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Tools: []tool.Tool{wait.Tool}, Budget: agent.Allowance{ModelCalls: 2}}))
	thread := r.start("go")
	model.next().call(call("wait"))
	receive(t, wait.entered)
	r.restart()
	close(wait.release)
	model.next() // the second call, which the next restart cuts off
	r.restart()
	assert.Equal(t, 2, asked(t, r.pending(thread, 1)[0]).Spent.ModelCalls)
	assert.Empty(t, model.turns)
}

func TestUsageIsAddedUpForEachCallAndSubagent(t *testing.T) {
	t.Parallel()
	var s spender
	inner := s.lead(0, s.looper(agent.Config{Limits: agent.Limits{ModelCalls: 3}}), ask("looper"))
	r := newRig(t, boss("top", calling(ask("lead")), inner))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	use := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries[1].Tools[0]
	assert.Equal(t, 5, use.Subagent.Usage.ModelCalls)
	assert.InDelta(t, 0.10, use.Subagent.Usage.Cost, 1e-9)
	assert.Equal(t, 3, use.Subagent.Entries[1].Tools[0].Subagent.Usage.ModelCalls)
	assert.Equal(t, use.Subagent.Usage, must(r.CallUsage(r.ctx, thread, use.Result.Extra.Delegation)))

	events := must(r.Events(r.ctx, thread, 0, 0))
	first := events[slices.IndexFunc(events, func(e engine.Event) bool { return e.Node == agent.ModelNode && e.Namespace != "" })]
	assert.Equal(t, engine.Usage{ModelCalls: 1, Tokens: llm.Usage{Input: 100, Output: 10}, Cost: 0.02}, must(r.CallUsage(r.ctx, thread, first.Subject)))
	total := must(r.Spending(r.ctx, thread)).Total
	assert.Equal(t, 7, total.ModelCalls)
	assert.Equal(t, 2, total.Unpriced, "the top model has no price")
}

func TestASummaryCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	var s spender
	summaries := 0
	model := s.model(true, func(req llm.Request) llm.Message {
		if !req.Summary {
			return spinning(req)
		}
		summaries++
		return scripted.Say("It spun.")
	})
	r := newRig(t, s.looper(agent.Config{Model: model, Budget: agent.Allowance{ModelCalls: 8}, Summarize: agent.Summarize{MaxMessages: 6, KeepMessages: 2}}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	assert.Positive(t, summaries)
	assert.Equal(t, 8, s.count())
	assert.InDelta(t, 0.16, must(r.Spending(r.ctx, thread)).Total.Cost, 1e-9)
	r.answer(r.pending(thread, 1)[0], noMore)
	r.rests(thread, engine.ThreadIdle)
	assert.Contains(t, r.lastLine(thread), declined)
}

func TestAMessageToATaskStaysUnderItsSupervisorsBudget(t *testing.T) {
	t.Parallel()
	var s spender
	r, thread, task, _ := stalledTask(t, &s)
	r.send(thread, "hello", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	r.send(task.ID, "try harder", engine.Enqueue)
	r.rests(task.ID, engine.ThreadWaiting)
	assert.Equal(t, 6, asked(t, r.pending(thread, 1)[0]).Allowance.ModelCalls)
}
