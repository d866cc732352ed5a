package contract

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/compatible/aimocktest"
)

func TestAgainstAimock(t *testing.T) {
	address := strings.TrimSuffix(aimocktest.Start(t, "testdata/aimock.json"), "/v1")
	forEach(t, func(t *testing.T, s subject) {
		model := s.at(t, address, config{})
		question := human("Weather in Paris and Oslo?")
		calls := generate(t, model, question)
		if s.name != local.name { // aimock puts it in a field that Ollama does not have
			assert.Equal(t, "Two cities need two calls.", calls.Reasoning)
		}
		require.Len(t, calls.ToolCalls, 2)
		for i, city := range []string{"Paris", "Oslo"} {
			assert.Equal(t, call(calls.ToolCalls[i].ID, city), calls.ToolCalls[i])
			calls.ToolCalls[i].ID = "call_" + strings.ToLower(city) // not every format has ids
		}

		answer := generate(t, model, append([]llm.Message{question}, answered(calls)...)...)
		assert.Equal(t, "Paris is mild, and Oslo is cold: 3 °C.", answer.Text)
		if s.name != local.name { // aimock counts nothing in that format
			assert.Equal(t, [2]int{31, 12}, [2]int{answer.Usage.Input, answer.Usage.Output})
		}

		transient, err := failure(t, model, human("Break off"))
		require.ErrorContains(t, err, "before it was complete")
		assert.NotNil(t, transient)

		transient, err = failure(t, model, human("Too often"))
		require.ErrorContains(t, err, "429 Too Many Requests: Slow down")
		require.NotNil(t, transient)
		assert.Equal(t, 7*time.Second, transient.RetryAfter)
	})
}
