package engine_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// above gates the calls whose amount is over the limit. It panics if there is no amount.
func above(limit float64) map[string]agent.Gate {
	return map[string]agent.Gate{"pay": {When: func(_ context.Context, data json.RawMessage) (bool, error) {
		var args struct{ Amount *float64 }
		if err := json.Unmarshal(data, &args); err != nil {
			return false, err
		}
		return *args.Amount > limit, nil
	}}}
}

func TestAConditionLetsOnlyAClearCaseThrough(t *testing.T) {
	t.Parallel()
	for args, doubt := range map[string]string{
		`{"amount":101}`:                    "",
		`{}`:                                "panic",
		`{"amount":"5"}`:                    "cannot unmarshal string",
		`{"amount":900,"amount":5}`:         `give "amount" twice`,
		`{"amount":900,"AMOUNT":5}`:         `give "AMOUNT" twice`,
		`{"amount":5,"to":[{"a":1,"a":2}]}`: `give "a" twice`,
	} {
		pay := newProbe("pay")
		model := calling(scripted.Call("pay", args), scripted.Call("pay", `{"amount":100,"to":[{"a":1},{"a":2}]}`))
		r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Tools: []tool.Tool{pay.Tool}, Gates: above(100)}))
		thread := r.start("go")
		r.rests(thread, engine.ThreadWaiting)
		var review agent.Review
		require.NoError(t, json.Unmarshal(r.pending(thread, 1)[0].Value, &review))
		assert.Equal(t, args, string(review.Args))
		assert.Contains(t, review.Doubt, doubt)
		assert.Equal(t, 1, pay.count(), args)
	}
}

func TestTheStricterOfTwoConditionsHolds(t *testing.T) {
	t.Parallel()
	for _, limits := range [][2]float64{{10, 100}, {100, 10}} {
		pay := newProbe("pay")
		worker := newAgent(agent.Config{Name: "worker", Model: calling(scripted.Call("pay", `{"amount":50}`)), Tools: []tool.Tool{pay.Tool}, Gates: above(limits[1])})
		r := newRig(t, newAgent(agent.Config{
			Name: "boss", Model: calling(ask("worker")), Gates: above(limits[0]), Subagents: []agent.Subagent{{Agent: worker, AsTool: true}},
		}))
		r.rests(r.start("go"), engine.ThreadWaiting)
		assert.Zero(t, pay.count())
	}
}

func TestAnArgumentInAnotherCaseNeverRuns(t *testing.T) {
	t.Parallel()
	pay := newProbe("pay")
	pay.Parameters = json.RawMessage(`{"type":"object","properties":{"amount":{},"to":{"items":{"properties":{"iban":{}}}}}}`)
	r := newRig(t, solo(calling(scripted.Call("pay", `{"Amount":5000}`), scripted.Call("pay", `{"to":[{"IBAN":"x"}]}`)), pay.Tool))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	assert.Regexp(t, `write "Amount" as "amount".*write "IBAN" as "iban"`, r.lastLine(thread))
	assert.Zero(t, pay.count())
}
