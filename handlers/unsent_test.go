package handlers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/web"
)

func TestADecisionThatLeavesOutTypedWorkAsksFirst(t *testing.T) {
	paid := make(chan string, 2)
	s := siteOf(t, newAgent(t, cashier(anyObject, paid)))
	s.converse("cashier", payments(1, 3))
	b := s.visit(web.InboxPath)
	b.click("summary", "Edit the arguments")
	b.fill(`[data-field="amount"] input`, "7")
	b.click("summary", "Edit the arguments") // The edit is out of sight.
	b.decide("Approve")
	b.see(pending+" > .form-error", "Approve", "does not send your edit of the arguments")
	b.holds(`[data-field="amount"] input`, "7")
	b.inspect("inbox-unsent")
	b.decide("Run with these arguments")
	assert.JSONEq(t, `{"invoice":"INV-001","amount":7}`, <-paid)
	b.count(2, pending)

	b.fill(".reject input", "Only this once")
	b.decide("Approve")
	b.see(pending+" > .form-error", "does not send your reason to reject")
	b.fill(".reject input", "Never mind") // New words are asked about anew.
	b.count(0, ".form-error")
	b.decide("Approve")
	b.see(pending+" > .form-error", "Press it again")
	assert.Empty(t, paid)
	b.decide("Approve")
	assert.Contains(t, <-paid, "INV-002")
	b.count(1, pending)

	b.click("summary", "Edit the arguments") // An editor that was only looked at holds nothing up.
	b.decide("Approve")
	assert.Contains(t, <-paid, "INV-003")

	s.converse("cashier", payments(4, 4))
	b.see(pending, "INV-004")
	b.fill(".reject input", "Late")
	b.decide("Approve")
	b.see(pending+" > .form-error", "Press it again")
	s.reject("INV-004")
	b.count(0, pending+", .form-error")
}
