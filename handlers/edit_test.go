package handlers_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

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
	t.Parallel()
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

func TestAForkRefusesFilesAndTodosThatNoToolCouldWrite(t *testing.T) {
	t.Parallel()
	s := siteOf(t, planner(t))
	path := web.ThreadPath(s.converse("cashier", planTea)) + "/fork"
	for _, c := range []struct{ key, value, says string }{
		{"files", `{"../rel":{"content":"x"}}`, "may lead outside"},
		{"files", `{"rel":{"content":"x"}}`, "write it as /rel"},
		{"files", `{"/":{"content":"x"}}`, "is a folder"},
		{"files", `{"/a":{"content":"x"},"/a/b":{"content":"x"}}`, "both a file and a folder"},
		{"files", `{"/a":{"content":"x","encoding":"latin1"}}`, "utf-8 or base64"},
		{"files", `{"/a":{"content":"?","encoding":"base64"}}`, "is not base64"},
		{"todos", `[{"content":"Buy tea","status":"done"}]`, "pending, in_progress or completed"},
		{"todos", `[{"status":"pending"}]`, "has no content"},
	} {
		got := s.fetch(path, url.Values{"kind": {"state"}, "subject": {c.key}, "value": {c.value}}, "HX-Request", "true")
		assert.Equal(t, http.StatusUnprocessableEntity, got.status, c.value)
		assert.Contains(t, got.body, c.says)
		assert.Equal(t, "#"+web.ForkFieldError, got.header.Get("HX-Retarget"))
	}
	got := s.fetch(path, url.Values{"kind": {"state"}, "subject": {"files"}, "value": {`{"/a/b":{"content":"x"}}`}})
	assert.Equal(t, http.StatusSeeOther, got.status, got.body)
}
