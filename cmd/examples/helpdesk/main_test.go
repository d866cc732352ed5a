package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/examples/internal/trial"
)

func TestTheRefundToolPausesByItselfAndTakesAnyJSON(t *testing.T) {
	for answer, want := range map[string]struct {
		reply string
		paid  []string
	}{
		`"yes"`:            {"Refunded order A-17.", []string{"A-17"}},
		`true`:             {"Refunded order A-17.", []string{"A-17"}},
		`"too late"`:       {`Order A-17 was not refunded. A person answered: "too late"`, nil},
		`{"why":["worn"]}`: {`Order A-17 was not refunded. A person answered: {"why":["worn"]}`, nil},
		`null`:             {`Order A-17 was not refunded. A person answered: null`, nil},
	} {
		t.Run(answer, func(t *testing.T) {
			var paid []string
			desk, err := newHelpdesk(func(order string) error { paid = append(paid, order); return nil })
			require.NoError(t, err)

			request, reply := trial.Answer(t, desk, desk.Config().Starters[0].Message, answer)
			assert.Equal(t, []string{"helpdesk", "billing_expert"}, request.Agents)
			assert.Contains(t, string(request.Value), `"order":"A-17"`)
			assert.Equal(t, "Items can be returned within 30 days. "+want.reply, reply)
			assert.Equal(t, want.paid, paid)
		})
	}
}
