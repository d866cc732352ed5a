package scripted_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

func FuzzRulesFile(f *testing.F) {
	f.Add("- let: {n: len(all_results)}\n- when: n < 1 && message contains 'a'\n  call:\n    tool: look\n    args: {what: '${message}', more: [1, 2.5, null, {a: true}]}\n- say: Done ${n + 1}.\n")
	f.Add("- each: messages\n  say: |\n    You said ${it}, ${{a: 1}.a} and $${that}.\n  continue: true\n- fail: ${split(message, ' ')[9]}\n  delay: 1ms\n")
	f.Add("- &a {say: !!str x}\n- *a\n---\n- ? k\n")
	f.Fuzz(func(t *testing.T, text string) {
		model, err := scripted.Load(fstest.MapFS{"rules.yaml": {Data: []byte(text)}}, "rules.yaml")
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "rules.yaml:"), err)
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // a rule may have a delay
		defer cancel()
		reply, err := model.Generate(ctx, llm.Request{Messages: []llm.Message{{Role: llm.Human, Text: "a b"}}}, func(llm.Chunk) {})
		for _, call := range reply.ToolCalls {
			require.True(t, err != nil || json.Valid(call.Args), "%s", call.Args)
		}
	})
}
