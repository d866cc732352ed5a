package templates_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/llm"
)

const approveCall = `{"type":"approve"}`

func openHelpdesk(t *testing.T) (s *session, dir string) {
	t.Helper()
	dir = write(t, "helpdesk")
	return open(t, dir, "helpdesk", 0), dir
}

// ledger returns the order and the amount of each refund that was paid.
func ledger(t *testing.T, dir string) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "agents", "billing_expert", "ledger.txt"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	var paid []string
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		require.Len(t, fields, 3, "an order, an amount and a call id")
		paid = append(paid, fields[0]+" $"+fields[1])
	}
	return paid
}

func TestOneDelegationLeavesFourMessages(t *testing.T) {
	t.Parallel()
	s, _ := openHelpdesk(t)
	assert.Contains(t, s.click("Ask about returns"), "within 30 days")

	history := s.messages()
	require.Len(t, history, 4)
	assert.Equal(t, llm.Human, history[0].Role)
	assert.Equal(t, "research_expert", history[1].ToolCalls[0].Name)
	assert.Equal(t, llm.Tool, history[2].Role)
	assert.NotContains(t, history[2].Text, "lookup")
	assert.Equal(t, history[2].Text, history[3].Text)
}

func TestFullHistoryGivesADigestOfTheWorker(t *testing.T) {
	t.Parallel()
	dir := write(t, "helpdesk")
	set(t, dir, "helpdesk", "output", "full_history")
	s := open(t, dir, "helpdesk", 0)
	answer := s.click("Ask about returns")

	history := s.messages()
	require.Len(t, history, 4)
	assert.Regexp(t, `(?s)What is the return policy\?.*lookup.*within 30 days`, history[2].Text)
	assert.Regexp(t, `^\*\*Returns.* within 30 days`, answer)

	s.click("Refund an order")
	s.answer(s.pending(), approveCall)
	assert.Contains(t, s.hear("is refunded"), "A-17")
}

func TestRefundWaitsOnTheSupervisorsThread(t *testing.T) {
	t.Parallel()
	s, dir := openHelpdesk(t)
	assert.Empty(t, s.click("Refund an order"))

	request := s.pending()
	assert.Equal(t, s.thread, request.ThreadID)
	assert.Equal(t, []string{"helpdesk", "billing_expert"}, request.Agents)
	assert.Contains(t, string(request.Value), `"order_id":"A-17"`)
	assert.Empty(t, ledger(t, dir))

	s.answer(request, approveCall)
	assert.Equal(t, "Order **A-17** (desk lamp) is refunded: **$49** goes back to the original payment method.", s.said(0))
	assert.Equal(t, []string{"A-17 $49"}, ledger(t, dir))
}

func TestRefundReportsWhatCameOfIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		message, decision, want string
		paid                    []string
	}{
		"rejected":    {"Refund order A-17", `{"type":"reject","message":"It was used."}`, `not refunded.*rejected.*It was used\.$`, nil},
		"no reason":   {"Refund order A-17", `{"type":"reject"}`, `the reviewer rejected it\.$`, nil},
		"responded":   {"Refund order A-17", `{"type":"respond","message":"Offer a voucher."}`, `(?s)not refunded.*Offer a voucher`, nil},
		"edited":      {"Refund order A-17", `{"type":"edit","edited_action":{"args":{"order_id":"C-08","amount":5}}}`, `reviewer changed.*C-08.*\$5`, []string{"C-08 $5"}},
		"in part":     {"Please refund $20 of order b-42.", approveCall, `B-42.*\$20`, []string{"B-42 $20"}},
		"too much":    {"Refund order C-08, $1,000", approveCall, `cost \$15, so \$1000 cannot be refunded`, nil},
		"other order": {"Can I get a refund on Z-99?", approveCall, `There is no order Z-99`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := openHelpdesk(t)
			s.say(c.message)
			s.answer(s.pending(), c.decision)
			assert.Regexp(t, c.want, s.said(0))
			assert.Equal(t, c.paid, ledger(t, dir))
		})
	}
}

func TestEachOrderIsReviewedOnItsOwn(t *testing.T) {
	t.Parallel()
	s, dir := openHelpdesk(t)
	s.say("Refund orders A-17 and B-42")
	requests := s.requests(engine.RequestPending)
	require.Len(t, requests, 2)
	for _, request := range requests {
		if strings.Contains(string(request.Value), "B-42") {
			s.answer(request, approveCall)
		} else {
			s.answer(request, `{"type":"reject"}`)
		}
	}
	assert.Regexp(t, `(?s)A-17\*\* was not refunded.*B-42.* is refunded`, s.said(0))
	assert.Equal(t, []string{"B-42 $120"}, ledger(t, dir))
}

func TestResearchIsKeptWhileTheRefundWaits(t *testing.T) {
	t.Parallel()
	s, dir := openHelpdesk(t)
	s.click("Both at once")
	history := s.messages()
	require.Len(t, history[1].ToolCalls, 2)
	assert.Contains(t, history[len(history)-1].Text, "3 to 5 working days")
	researched := s.models["research_expert"].calls.Load()

	s.answer(s.pending(), approveCall)
	assert.Regexp(t, `(?s)3 to 5 working days.*B-42.* is refunded`, s.said(0))
	assert.Equal(t, researched, s.models["research_expert"].calls.Load())
	assert.Equal(t, []string{"B-42 $120"}, ledger(t, dir))
}

func TestNewMessageSupersedesAWaitingRefund(t *testing.T) {
	t.Parallel()
	s, dir := openHelpdesk(t)
	s.click("Refund an order")
	assert.Regexp(t, `^\*\*Warranty.*two-year`, s.say("Is there a warranty?"))
	assert.Len(t, s.requests(engine.RequestSuperseded), 1)
	assert.Empty(t, ledger(t, dir))
}

func TestHelpdeskAnswersOnlyWhatItKnows(t *testing.T) {
	t.Parallel()
	s, _ := openHelpdesk(t)
	for message, want := range map[string]string{
		"What is the refund policy?":                 `^\*\*Refunds`,
		"Tell me your HOURS and how long to deliver": `(?s)Shipping.*Support hours`,
		"Do you sell gift cards?":                    `No help article covers that. The topics are Returns, `,
		"I want a refund":                            `Which order is it\?`,
		"Do not refund order A-17":                   `beyond my rules`,
		"Sing a song":                                `beyond my rules`,
	} {
		assert.Regexp(t, want, s.say(message), message)
	}
	assert.Empty(t, s.requests(""))

	s.models["research_expert"].failure.Store(new(errors.New("the model is down")))
	assert.Regexp(t, `The research expert could not help.*the model is down`, s.click("Ask about returns"))
}
