package engine_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

func pausing[T any](value string) graph.Node {
	return graph.Node{Name: "ask", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		return nil, second(graph.Pause[T](ctx, json.RawMessage(value)))
	}}
}

func TestARequestIsBuiltInOnlyWithItsTypesShape(t *testing.T) {
	t.Parallel()
	const approval = `{"type":"approval_request","action":"Go"}`
	for name, c := range map[string]struct {
		node graph.Node
		want string
	}{
		"an approval":              {pausing[agent.Approval](approval), agent.ApprovalType},
		"with a boolean answer":    {pausing[bool](approval), engine.OtherRequest},
		"a budget in name":         {pausing[bool](`{"type":"budget"}`), engine.OtherRequest},
		"a review in name":         {pausing[json.RawMessage](`{"type":"tool_approval"}`), engine.OtherRequest},
		"a breakpoint from a call": {pausing[json.RawMessage](`{"type":"breakpoint"}`), engine.OtherRequest},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := graphRig(t, line("", c.node))
			request := r.pending(r.start("go"), 1)[0]
			assert.Equal(t, c.want, request.Type)
			r.answer(request, string(must(request.AnswerFor("reject", "", nil))))
			r.rests(request.ThreadID, engine.ThreadIdle)
		})
	}
}

func TestEachTypeOfRequestTakesOnlyItsOwnDecisions(t *testing.T) {
	t.Parallel()
	const yes, no = `{"approved":true,"reason":"why"}`, `{"approved":false,"reason":"why"}`
	for _, c := range []struct {
		kind, schema string
		takes        map[string]string
	}{
		{agent.ReviewType, "", map[string]string{
			"approve": `{"type":"approve","message":"why"}`, "reject": `{"type":"reject","message":"why"}`,
			"respond": `{"type":"respond","message":"why"}`, "edit": `{"type":"edit","edited_action":{"args":{"n":1}}}`,
		}},
		{agent.ApprovalType, "", map[string]string{"approve": yes, "reject": no}},
		{agent.BudgetType, "", map[string]string{"approve": yes, "reject": no}},
		{agent.ElicitationType, "", map[string]string{
			"accept": `{"action":"accept","content":{"n":1}}`, "cancel": `{"action":"cancel"}`, "decline": `{"action":"decline"}`, "reject": `{"action":"decline"}`,
		}},
		{graph.UnknownOutcomeType, "", map[string]string{"retry": `{"retry":true}`, "respond": `{"result":"why"}`}},
		{graph.BreakpointType, "", map[string]string{"approve": "null"}},
		{engine.OtherRequest, "true", map[string]string{"approve": yes, "reject": no, "respond": `"why"`}},
		{engine.OtherRequest, `{"type":"boolean"}`, map[string]string{"approve": "true", "reject": "false", "respond": `"why"`}},
	} {
		for _, decision := range []string{"approve", "reject", "edit", "respond", "retry", "accept", "decline", "cancel", "no", ""} {
			value, err := engine.Request{Type: c.kind, Schema: json.RawMessage(c.schema)}.AnswerFor(decision, "why", json.RawMessage(`{"n":1}`))
			assert.Equal(t, c.takes[decision], string(value), "%s on %s", decision, c.kind)
			if c.takes[decision] == "" {
				assert.ErrorIs(t, err, engine.ErrInvalid)
			}
		}
	}
}
