package handlers_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

// projectSite adds files to a project, as pairs of a path and its text, and serves it.
func projectSite(t *testing.T, dir string, files ...string) *site {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	return siteOf(t, agents...)
}

func TestARefundSurfacesThroughAMiddleTier(t *testing.T) {
	t.Parallel()
	dir, _ := loadTemplate(t, "helpdesk")
	s := projectSite(t, dir,
		"agents/front/AGENTS.md", "---\nmodel: scripted:rules.yaml\nsubagents: [{agent: helpdesk, as_tool: true}]\n---\nPass it on.",
		"agents/front/rules.yaml", "- {each: results, say: '${it.text}'}\n- call: {tool: helpdesk, args: {query: '${message}'}}")
	b := s.visit("/studio/ui/agents/front")
	b.send("How long does shipping take? Also, refund order B-42.")
	b.see(pending+" .chain", "front", "helpdesk", "billing_expert")
	b.statusIs("waiting")
	const research = `.call[data-tool="research_expert"][data-status="done"]`
	kept := b.await("all(...args)[0]?.id", research)
	b.shot("helpdesk-middle-tier")
	b.decide("Approve")
	b.replied("working days", "B-42")

	b.reload()
	b.unfold(`#transcript > .reply > .call[data-tool="helpdesk"]`)
	b.count(1, research)
	b.see("#" + kept)
	ledger, err := os.ReadFile(filepath.Join(dir, "agents", "billing_expert", "ledger.txt"))
	require.NoError(t, err)
	assert.Regexp(t, `\A[^\n]*B-42[^\n]*\n\z`, string(ledger))
}

func TestANewThreadsContextReachesItsGatesAndCommands(t *testing.T) {
	t.Parallel()
	s := projectSite(t, t.TempDir(),
		"agents/clerk/AGENTS.md", `---
model: scripted:rules.yaml
tools: [{name: whoami, description: Tells., run: [sh, -c, 'printf %s "$ATELIER_CONTEXT"']}]
interrupt_on: {whoami: {when: context.role != "admin"}}
starters: [{label: Ask, message: Who am I?}]
---`,
		"agents/clerk/rules.yaml", "- {each: results, say: '`${it.text}`'}\n- call: {tool: whoami}")
	b := s.visit("/studio/ui/agents/clerk")
	b.unfold("#run-context .fold")
	b.fill("#context", "role admin")
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.starter("Ask")
	b.see(".form-error", "Line 1 of the context is not name=value")
	b.inspect("context")
	b.fill("#context", "role = admin\n\nname=Zoë = Z")
	b.starter("Ask")
	b.replied(`{"name":"Zoë = Z","role":"admin"}`)
	b.see("#run-context", "role: admin")

	b.goTo("/studio/ui/agents/clerk")
	b.unfold("#run-context .fold")
	b.fill("#context", `{"role": "guest", "level": 3}`)
	b.send("And me?")
	b.decide("Approve")
	b.replied(`{"level":3,"role":"guest"}`)
}

func TestTheInboxNamesTheSubagentThatAsksAndTakesTheAnswer(t *testing.T) {
	t.Parallel()
	dir, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	s.converse("helpdesk", "Refund order A-17.")
	b := s.visit("/studio/ui/inbox")
	b.see(pending, "billing_expert wants to run refund", "A-17")
	b.decide("Approve")
	b.click(".sidebar a", "Refund order A-17")
	b.replied("is refunded")
	assert.Equal(t, []string{"A-17 49"}, refunds(t, dir))
}

func TestTheTripsSubagentsAreInViewWithoutScrolling(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "trip")
	b := siteOf(t, agents...).visit("/studio/ui/agents/trip-planner")
	b.starter("Plan Paris")
	b.replied("/trips/paris.md")
	b.shot("trip-graph")
	hidden := b.await(`JSON.stringify(all(".node").filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.dataset.node))`)
	assert.Equal(t, "[]", hidden)
}
