package handlers_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"atelier/engine/agent"
	"atelier/web"
)

func TestTheFocusOutlastsStopAndContinue(t *testing.T) {
	t.Parallel()
	model := make(dictated)
	b := siteOf(t, newAgent(t, agent.Config{Name: "writer", Model: model})).visit(web.HomePath + "agents/writer")
	b.send("Count")
	b.enter("#stop-button")
	b.statusIs("stopped")
	b.see("#message:focus")
	b.enter("#stopped button", "Continue")
	b.statusIs("running")
	b.see("#message:focus")
}

func TestTheFocusStaysInATasksRowAfterCancelling(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient))
	thread := s.converse("boss", delegate(digForEver, digForEver))
	for _, path := range []string{web.TasksPath, web.ThreadPath(thread)} {
		b := s.visit(path)
		b.enter(`.task[data-status="running"] a`, "Cancel")
		b.enter(".task button", "Cancel the task")
		b.see(".task-controls", "Cancelled.")
		b.see(".task-close:focus")
	}
}

func TestEscapeLeavesTheComposerForTheKeys(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, nil)))
	b := s.visit(web.ThreadPath(s.converse("cashier", payments(1, 1))))
	b.fill("#message", "A draft")
	b.press(kb.Escape)
	b.strike("j")
	b.see(pending + ":focus")
	b.holds("#message", "A draft")
}
