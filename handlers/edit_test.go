package handlers_test

import (
	"testing"

	"atelier/engine/agent"
	"atelier/web"
)

// planner is a cashier that also has files and to-dos.
func planner(t *testing.T) *agent.Agent {
	t.Helper()
	cfg := cashier(anyObject, nil)
	cfg.DefaultTools, cfg.Tools = true, append(cfg.Tools, agent.WriteTodos())
	return newAgent(t, cfg)
}

const planTea = `write_todos {"todos":[{"content":"Buy tea","status":"pending"}]}`

func TestWhatAnUnfinishedStepWroteCanBeEditedOnceItEnds(t *testing.T) {
	s := siteOf(t, planner(t))
	b := s.visit(web.ThreadPath(s.converse("cashier", planTea+"\n"+payments(1, 1))) + "?tab=state")
	b.see(".state-row", "The to-do list is now", "step not ended")
	b.see(`[data-key="todos"] h3`, "step not ended")
	b.count(2, "#state .edit")
	b.inspect("state-unfinished")

	b.decide("Reject")
	b.statusIs("idle")
	b.count(0, "#state", "step not ended")
	b.see(`[data-key="todos"] .edit`)
	b.await(`all(".state-row", "The to-do list is now").some((e) => (e.querySelector(".edit").click(), true))`)
	b.await(`all("#fork-text")[0]?.value.includes("Buy tea")`)
}
