package handlers_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/web"
)

// reject answers the pending request that has a text, as another person would.
func (s *site) reject(text string) {
	s.t.Helper()
	found, err := s.engine.Requests(s.t.Context(), engine.RequestQuery{Status: engine.RequestPending})
	require.NoError(s.t, err)
	found = slices.DeleteFunc(found, func(r engine.Request) bool { return !strings.Contains(string(r.Value), text) })
	require.Len(s.t, found, 1)
	_, err = s.engine.Answer(s.t.Context(), found[0].ThreadID, engine.Answer{RequestID: found[0].ID, Value: json.RawMessage(`{"type":"reject"}`)})
	require.NoError(s.t, err)
}

func TestACardThatIsTypedInStaysWhenItsPageMovesOn(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, nil)))
	s.converse("cashier", payments(1, 32))
	b := s.visit(web.InboxPath + "?page=2")
	b.fill(pending+":nth-child(1) .reject input", "Half a reason")
	b.fill(pending+":nth-child(2) .reject input", "Paid")
	for _, invoice := range []string{"INV-001", "INV-002", "INV-003"} {
		s.reject(invoice)
	}
	b.see(".pager", "26 to 29 of 29")
	b.count(0, pending, "INV-028")
	b.holds(".reject input", "Half a reason")
	b.holds(".reject input:focus", "Paid")

	b.press(" twice")
	b.pressEnter()
	b.see(answered, "INV-027")
	b.await(`all(".request").some((e) => e.textContent.includes("Paid twice"))`)
	s.reject("INV-026")
	b.see(answered, "INV-026")
	b.count(2, pending)
}

func TestATaskThatIsBeingCorrectedStaysWhenOthersPushItOffTheBoard(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient))
	s.converse("boss", delegate(askFirst))
	b := s.visit(web.TasksPath)
	b.click(".task a", "Correct")
	b.fill(".correction textarea", "Dig there")
	s.converse("boss", delegate(slices.Repeat([]string{postParcel}, 51)...))
	b.see(".pager", "1 to 50 of 52")
	b.holds(".correction textarea:focus", "Dig there")
}

func TestAThreadThatIsBeingRenamedStaysWhenItLeavesTheFilter(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, nil)))
	s.converse("cashier", payments(1, 1))
	b := s.visit(web.ThreadsPath + "?show=waiting")
	b.click(".thread-item .more")
	b.fill(".rename input", "First invoice")
	s.reject("INV-001")
	b.see(".empty", "No threads of this kind")
	b.holds(".rename input:focus", "First invoice")
	b.pressEnter()
	b.see(".nav-thread", "First invoice")
	b.count(0, ".thread-item")
}
