package handlers_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"atelier/web"
)

// enter reaches such an element with Tab, and presses Enter on it.
func (b *tab) enter(selector string, texts ...string) {
	b.t.Helper()
	b.tabTo(selector, texts...)
	b.pressEnter()
}

func TestAThreadIsStartedSteeredAndForkedWithoutAPointer(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(web.HomePath)
	b.enter(".agent-card", "helpdesk")
	b.enter(".starters button", "Refund an order")
	b.node("refund", "waiting")

	b.enter(`.node[data-node="refund"] > .face`)
	b.enter(".node-call", "waiting")
	b.see("#call-arguments", "A-17")
	b.enter(pending+" button", "Approve")
	b.replied("is refunded")
	b.statusIs("idle")

	b.enter("#transcript .edit")
	b.holds("#fork-text:focus", "Refund order A-17.")
	b.press(kb.End + " At once.")
	b.enter("#fork")
	b.said("Refund order A-17. At once.")
	b.tabTo(pending + " input")
	b.press("Twice" + kb.Enter)
	b.replied("was not refunded")
	b.statusIs("idle")

	b.enter("#branches > summary")
	b.enter("#branch-1 a", "Compare")
	b.enter(".compared button", "Switch to this")
	b.replied("is refunded")
	b.enter(".nav-row", "Inbox")
	b.enter(".switch a", "History")
	b.enter(".request-closed > summary", "rejected")
	b.see(".remark", "Twice")
}
