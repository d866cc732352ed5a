package handlers_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
)

func TestABreakpointOnASubagentsToolIsSetBeforeTheThreadExists(t *testing.T) {
	t.Parallel()
	const lookup = "tools:research_expert:tools:lookup"
	_, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.chooseNode(lookup)
	b.see("#node-detail", "Holds each step that calls lookup", "Nothing has run here yet")
	b.click("#stop-before")
	b.see(`#stop-before[aria-pressed="true"]`)
	b.see(nodeAt(lookup) + ` .stop-mark[data-side="before"]`)
	b.inspect("graph-breakpoint-set")

	b.starter("Ask about returns")
	b.see(pending, "research_expert is at a breakpoint", "Paused before lookup")
	b.lit(lookup, "waiting", "breakpoint before")
	b.click("#stop-after")
	b.see(nodeAt(lookup) + ` .stop-mark[data-side="after"]`)
	b.shot("graph-breakpoint-held")
	b.decide("Continue")
	b.see(pending, "Paused after lookup")
	b.lit(lookup, "", "1 done")

	b.click("#stop-after")
	b.count(1, ".stop-mark")
	b.click("#stops-button", "1 breakpoint")
	b.see("#stops", "research_expert, before lookup")
	b.inspect("graph-breakpoint-list")
	b.click("#stops button", "Clear")
	b.count(0, ".stop-mark")
	b.decide("Continue")
	b.statusIs("idle")
	b.starter("Ask about returns")
	b.lit(lookup, "", "2 done")
}

func TestABreakpointOnABackgroundSubagentHoldsItsTask(t *testing.T) {
	t.Parallel()
	b, _ := briefs(t, 0)
	b.chooseNode("tools:~researcher")
	b.click("#stop-before")
	b.see(nodeAt("tools:~researcher") + " .stop-mark")
	b.starter("Compare two briefs")
	b.see(pending, "researcher is at a breakpoint", "Paused before its first step")
	b.lit("tools:~researcher", "waiting")
	b.decide("Continue")
	b.lit("tools:~researcher:model", "running")
}

func TestABadBreakpointIsRefusedAndMakesNoThread(t *testing.T) {
	t.Parallel()
	s := siteOf(t, flaky(t))
	for want, form := range map[string]url.Values{"a tool that flaky lacks": {"set-before": {"flaky:tools/pay"}}, "names no breakpoint": {}} {
		got := s.fetch("/studio/ui/agents/flaky/breakpoints", form)
		assert.Equal(t, http.StatusUnprocessableEntity, got.status)
		assert.Contains(t, got.body, want)
	}
	threads, err := s.engine.Threads(t.Context(), engine.ThreadQuery{})
	require.NoError(t, err)
	assert.Empty(t, threads)

	page := "/studio/ui/threads/" + s.converse("flaky", "one")
	for _, query := range []string{"?node=gone&open=%7C%7C&closed=x", "?node=model&skip=-3", "?node=model&skip=9223372036854775807"} {
		assert.Equal(t, http.StatusOK, s.fetch(page+query, nil).status, query)
	}
}
