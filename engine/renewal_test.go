package engine_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

func TestAnEmptyBudgetRepeatsNoCallThatMiddlewareHasMade(t *testing.T) {
	t.Parallel()
	var s spender
	twice := agent.Middleware{Name: "twice", WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
		if _, err := next(ctx, req); err != nil {
			return llm.Message{}, err
		}
		return next(ctx, req)
	}}
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Middleware: []agent.Middleware{twice}, Budget: agent.Allowance{ModelCalls: 1},
		Model: s.model(true, func(llm.Request) llm.Message { return scripted.Say("hi") }),
	}))
	thread := r.start("go")
	r.answer(r.pending(thread, 1)[0], goOn)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 2, s.count())
}

func TestABudgetsRequestCanBeAnsweredOnATaskThatListsIt(t *testing.T) {
	t.Parallel()
	var s spender
	r, _, task, _ := stalledTask(t, &s)
	_, err := r.Answer(r.ctx, task.ID, engine.Answer{RequestID: r.pending(task.ID, 1)[0].ID, Value: json.RawMessage(goOn)})
	assert.NoError(t, err)
}

func TestABreakpointDoesNotRenewTheBudget(t *testing.T) {
	t.Parallel()
	var s spender
	r := newRig(t, s.looper(agent.Config{Budget: agent.Allowance{ModelCalls: 1}}))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "looper", Text: "go", Breakpoints: graph.Breakpoints{Before: []string{"tools"}}})).ThreadID
	r.rests(thread, engine.ThreadWaiting)
	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadWaiting)
	assert.Equal(t, 1, s.count())
}

func TestAYesToAnUnknownPriceGrantsNoMoreDollars(t *testing.T) {
	t.Parallel()
	var s spender
	cheap := newAgent(agent.Config{Name: "cheap", Model: s.model(false, func(llm.Request) llm.Message { return scripted.Say("ok") })})
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Budget: agent.Allowance{USD: 0.04}, Subagents: []agent.Subagent{{Agent: cheap, AsTool: true}},
		Model: s.model(true, func(llm.Request) llm.Message { return llm.Message{ToolCalls: []llm.ToolCall{ask("cheap")}} }),
	}))
	thread := r.start("go")
	request := r.pending(thread, 1)[0]
	require.Equal(t, agent.UnknownPrice, asked(t, request).Reason)
	r.answer(request, goOn)
	r.rests(thread, engine.ThreadWaiting)
	assert.InDelta(t, 0.04, must(r.Spending(r.ctx, thread)).Total.Cost, 1e-9)
}
