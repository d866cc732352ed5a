package remote

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/schema"
	"atelier/engine/llm"
)

func TestAnInterruptBecomesARequestAndItsAnswerARun(t *testing.T) {
	const review = `{"type":"tool_approval","tool_call_id":"","name":"pay","args":{"n":1},"description":"","allowed_decisions":["edit"]}`
	for name, tc := range map[string]struct{ interrupts, value, misfit, answer, body string }{
		"a JavaScript agent's review": {
			`[{"id":"i","value":{"actionRequests":[{"name":"pay","args":{"n":1}}],"reviewConfigs":[{"actionName":"pay","allowedDecisions":["edit","veto"],"argsSchema":{"required":["n"]}}]}}]`,
			review, `{"type":"edit","edited_action":{"args":{}}}`, `{"type":"edit","edited_action":{"args":{"n":2}}}`,
			`{"command":{"resume":{"i":{"decisions":[{"type":"edit","editedAction":{"name":"pay","args":{"n":2}}}]}}}}`,
		},
		"a question with a schema": {
			`[{"id":"i","value":"How many?","response_schema":{"type":"integer"}}]`, `"How many?"`, `"two"`, `2`, `{"command":{"resume":{"i":2}}}`,
		},
		"a broken schema, and no id": {`[{"value":"How many?","response_schema":{"type":7}}]`, `"How many?"`, "", `2`, `{"command":{"resume":2}}`},
		"one that looks like our budget's": {
			`[{"id":"i","value":{"type":"` + agent.BudgetType + `"}}]`, `{"type":"remote_request","value":{"type":"` + agent.BudgetType + `"}}`, `"yes"`,
			`{"approved":true}`, `{"command":{"resume":{"i":{"approved":true}}}}`,
		},
		"an unknown outcome": {
			`[{"id":"i","value":{"type":"unknown_outcome","tool":"pay"}}]`, `{"type":"unknown_outcome","tool":"pay"}`, `{"retry":false}`,
			`{"retry":true}`, `{"command":{"resume":{"i":{"retry":true}}}}`,
		},
		"a breakpoint": {`[]`, `{"type":"remote_breakpoint","before":"tools"}`, `{"continue":false}`, `{"continue":true}`, `null`},
	} {
		t.Run(name, func(t *testing.T) {
			seen := sight{waiting: true, next: []string{"tools"}}
			require.NoError(t, json.Unmarshal([]byte(tc.interrupts), &seen.interrupts))
			pauses := new(server).pauses(seen, "")
			require.Len(t, pauses, 1)
			q := pauses[0].questions[0]
			assert.JSONEq(t, tc.value, string(q.Value))
			compiled, err := schema.Compile(q.Schema)
			require.NoError(t, err)
			require.NoError(t, compiled.Check([]byte(tc.answer)))
			if tc.misfit != "" {
				require.Error(t, compiled.Check([]byte(tc.misfit)))
			}
			body, answered := resumption(pauses, map[string]json.RawMessage{q.Key: []byte(tc.answer)})
			assert.True(t, answered)
			assert.JSONEq(t, tc.body, string(encode(body)))
		})
	}
}

func TestAResultThatIsNoMessageBecomesOne(t *testing.T) {
	const said = `"messages":[{"type":"ai","content":"Done."}]`
	v := &visit{thread: thread{server: &server{}}, step: &graph.Call{ID: "call"}}
	for values, want := range map[string]string{
		`{` + said + `,"count":1}`:                        "",
		`{` + said + `,"structured_response":{"n":1}}`:    `{"n":1}`,
		`{"messages":[{"role":"user"}],"report":"Fine."}`: `{"report":"Fine."}`,
		`[1]`:  `[1]`,
		`null`: "",
	} {
		var update graph.Update
		if want != "" {
			update = graph.Update{agent.Messages.Add(llm.Message{ID: "call", Role: llm.AI, Text: want})}
		}
		assert.Equal(t, update, v.result(sight{values: []byte(values)}), values)
	}
}

func TestARunThatWasCancelledInTheQueueIsNotTheLast(t *testing.T) {
	const at = "2026-01-01T00:00:0"
	worked := run{ID: "worked", Status: "success", Created: at + "1Z", Updated: at + "4Z"}
	cancelled := run{ID: "cancelled", Status: "interrupted", Created: at + "2Z", Updated: at + "3Z"}
	assert.Equal(t, worked, runs{worked, cancelled}.inOrder().last())
	cancelled.Updated = at + "5Z"
	assert.Equal(t, cancelled, runs{worked, cancelled}.inOrder().last())
}
