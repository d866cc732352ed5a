package handlers_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/web"
)

func TestADecisionThatLeavesOutTypedWorkAsksFirst(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 2)
	s := siteOf(t, newAgent(t, cashier(anyObject, paid)))
	s.converse("cashier", payments(1, 3))
	b := s.visit(web.InboxPath)
	b.click("summary", "Edit the arguments")
	b.fill(`[data-field="amount"] input`, "7")
	b.click("summary", "Edit the arguments") // The edit is out of sight.
	b.decide("Approve")
	b.see(pending+" > .form-error", "“Approve as proposed” does not send your edit of the arguments")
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

func TestBackAndForwardKeepWhatWasTypedAndAttached(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, nil)))
	b := s.visit(web.ThreadPath(s.converse("cashier", payments(1, 1))))
	b.attach("notes.txt", []byte("tea"))
	b.fill(".reject input", "Half a reason")
	b.click(".tabs a", "State")
	b.see("#state")
	for _, move := range [][2]string{{"back", ".node"}, {"forward", "#state"}} {
		b.await(`(history[args[0]](), true)`, move[0])
		b.see(move[1])
		b.see("#chosen button", "notes.txt")
		b.holds(".reject input", "Half a reason")
	}
	s.reject("INV-001")
	b.see(answered)
}

func TestWhatWasTypedInACardOrAForkOutlastsAReload(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 1)
	s := siteOf(t, newAgent(t, cashier(anyObject, paid)))
	path := web.ThreadPath(s.converse("cashier", payments(1, 2)))
	b := s.visit(web.InboxPath)
	b.click("summary", "Edit the arguments")
	b.fill(`[data-field="amount"] input`, "7")
	b.fill(".reject input", "Half a reason")
	b.reload()
	s.converse("cashier", payments(3, 3))
	b.count(3, pending) // An update leaves them too.
	b.holds(`[data-field="amount"] input`, "7")
	b.await(`all(".reject input").map((e) => e.value).join("") === "Half a reason"`)
	b.count(1, ".editor[open]")
	b.decide("Run with these arguments")
	b.see(pending+" > .form-error", "does not send your reason to reject")

	b.goTo(path + "?tab=state")
	b.click(".state-row .edit")
	b.fill("#fork-text", "Pay nothing")
	b.reload()
	b.holds("#fork-text", "Pay nothing")
	assert.Empty(t, paid)
}

func TestAnAttachmentOutlastsAnotherPageOrIsSaidToBeGone(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	path := web.ThreadPath(s.converse("parrot", "hello"))
	b := s.visit(path)
	b.attach("notes.txt", []byte("green tea, 5 €"))
	b.attach("huge.txt", bytes.Repeat([]byte("x"), 3<<20))
	b.await(`Object.values(sessionStorage).some((saved) => saved.includes("base64"))`)
	b.goTo(web.InboxPath)
	b.goTo(path)
	b.see("#composer-error", "huge.txt", "Attach it again")
	b.count(1, "#chosen button")
	b.click("#send")
	b.replied("green tea, 5 €")
	b.count(0, "#chosen button")
	b.reload()
	b.see("#message")
	b.count(0, "#chosen button, #composer-error")
}
