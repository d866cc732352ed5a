package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/examples/internal/trial"
)

func TestTheLetterIsPublishedOnlyOnceApproved(t *testing.T) {
	for answer, want := range map[string]struct {
		reply string
		sent  []string
	}{
		`{"approved":true}`:                        {"Published.", []string{"This week: tides, bees\nThere is news about tides.\nThere is news about bees."}},
		`{"approved":false,"reason":"Too short."}`: {"Not published. Too short.", nil},
	} {
		t.Run(answer, func(t *testing.T) {
			var sent []string
			pipeline, err := newPipeline(func(text string) (int, error) { sent = append(sent, text); return len(text), nil })
			require.NoError(t, err)

			request, reply := trial.Answer(t, pipeline, "tides, , bees", answer)
			assert.Contains(t, string(request.Value), "news about bees")
			assert.Equal(t, want.reply, reply)
			assert.Equal(t, want.sent, sent)
		})
	}
}
