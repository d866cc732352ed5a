package handlers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRunningFromACheckpointKeepsTheFirstBranch(t *testing.T) {
	dir, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	first := b.pendingID()
	b.decide("Approve")
	b.replied("is refunded")
	b.statusIs("idle")

	b.fill("#message", "a draft")
	b.click(".tabs a", "History")
	b.see(".checkpoint", "finished", "head")
	b.see(`.checkpoint[data-kind="subagent"]`, "billing_expert", "before refund")
	b.count(0, ".checkpoint.aside")
	b.holds("#message", "a draft")
	b.shot("history")

	b.click(".checkpoint a", "before billing_expert")
	b.count(2, ".item")
	b.await(`history.back() ?? true`)
	b.click(".checkpoint a", "before billing_expert")
	b.count(2, ".item")
	b.reload()
	b.see(".state > header", "before billing_expert")
	b.holds("#message", "a draft")
	b.unfold(".item")
	b.see(".item .code", `"name": "billing_expert"`)
	assert.Contains(t, b.site.fetch(b.await(`all(".state a", "JSON")[0].getAttribute("href")`), nil).body, "Refund order A-17.")
	b.shot("state")

	b.click(".state button", "Run from here")
	assert.NotEqual(t, first, b.pendingID(), "the branch asks afresh")
	b.count(0, "#transcript > .reply > .prose", "is refunded")
	b.decide("Reject")
	b.replied("was not refunded")
	b.statusIs("idle")

	b.click(".tabs a", "History")
	b.see(".checkpoint:not(.aside)", "fork")
	b.see(".checkpoint.aside", "finished", "other branch")
	b.shot("history-branches")
	b.click(`.checkpoint.aside:not([data-kind="subagent"]) a`, "finished")
	b.see(".item", "is refunded")

	// From inside the subagent, only the refund is left to do.
	b.click(`a[aria-label="Back to the history"]`)
	b.click(`.checkpoint.aside[data-kind="subagent"] a`, "before refund")
	b.see(".state > header", "billing_expert", "before refund")
	b.click(".state button", "Run from here")
	b.decide("Approve")
	b.replied("is refunded")
	assert.Equal(t, []string{"A-17 49", "A-17 49"}, refunds(t, dir))
}
