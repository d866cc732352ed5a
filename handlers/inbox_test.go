package handlers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/web"
)

// obedient makes a call for each line of a message, which is a tool's name and its arguments.
var obedient = scripted.Func(func(_ context.Context, req llm.Request) (reply llm.Message, _ error) {
	last := lastMessage(req)
	if last.Role != llm.Human || last.Extra.Notification != nil {
		return scripted.Say("Noted."), nil
	}
	for line := range strings.Lines(last.Text) {
		name, args, _ := strings.Cut(strings.TrimSpace(line), " ")
		reply.ToolCalls = append(reply.ToolCalls, scripted.Call(name, args))
	}
	return reply, nil
})

// cashier has the gated tool pay, which sends the arguments that it runs with to paid.
func cashier(parameters string, paid chan<- string) agent.Config {
	pay := tool.Tool{
		ToolSpec: llm.ToolSpec{Name: "pay", Parameters: json.RawMessage(parameters)},
		Run: func(_ context.Context, call tool.Call) (tool.Result, error) {
			paid <- string(call.Args)
			return tool.Result{Text: "Paid."}, nil
		},
	}
	return agent.Config{Name: "cashier", Model: obedient, Tools: []tool.Tool{pay, agent.RequestApproval()}, Gates: map[string]agent.Gate{"pay": {}}}
}

const anyObject = `{"type":"object"}`

// payments is a message that has the cashier pay some invoices.
func payments(first, last int) string {
	var lines []string
	for n := first; n <= last; n++ {
		lines = append(lines, fmt.Sprintf(`pay {"invoice":"INV-%03d","amount":%d}`, n, 40*n))
	}
	return strings.Join(lines, "\n")
}

// raise brings the tab to the front, since a hidden one has no stream.
func (b *tab) raise() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	require.NoError(b.t, err)
}

// strike is press for letters, which types none that the page prevents.
func (b *tab) strike(letters string) {
	b.t.Helper()
	for _, letter := range strings.Split(letters, "") {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: letter, Text: letter})
		require.NoError(b.t, err)
	}
}

// stopClock has the page's time pass only in linger, however slow the machine is.
func (b *tab) stopClock() {
	b.t.Helper()
	b.await(`(window.moment = performance.now(), performance.now = () => window.moment, true)`)
}

func (b *tab) linger() {
	b.t.Helper()
	b.await(`window.moment += 2000`)
}

// selects waits for a card to be selected, and takes the time to read it.
func (b *tab) selects(texts ...string) {
	b.t.Helper()
	b.see(".request:focus", texts...)
	b.linger()
}

func TestTheInboxIsFilteredAndPagedByItsAddress(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, nil)))
	b := s.visit(web.InboxPath)
	b.see(".empty", "Nothing waits for you")
	b.inspect("inbox-empty")

	proposal := s.converse("cashier", `request_approval {"action_description":"Close the books at 100% for R&D"}`)
	require.NoError(t, s.engine.RenameThread(t.Context(), proposal, "Quarter end"))
	s.converse("cashier", payments(1, 25))
	last := s.converse("cashier", payments(26, 30))
	b.see(".switch a", "All 31")
	b.count(25, pending)
	b.see(pending+":first-child", "cashier asks for approval", "waiting", "just now", "Quarter end", "Close the books")
	b.inspect("inbox")

	b.click(".switch a", "Tool calls 30")
	b.count(0, pending, "Close the books")
	b.click(".pager a", "Last")
	b.count(5, pending)
	b.reload()
	b.see(".pager", "26 to 30 of 30")
	b.see(pending, "INV-030")
	assert.Equal(t, "?page=2&type=tool_approval", b.await("location.search"))

	b.fill("#request-search", "CASHIER inv-007 280")
	b.pressEnter()
	b.see(".switch a", "Tool calls 1")
	b.count(1, pending)
	for address, n := range map[string]int{"?q=quarter": 1, "?q=%25": 1, "?q=r%26d": 1, "?q=nothing": 0, "?thread=" + last: 5, "?page=99": 6, "?page=x": 25} {
		b.goTo(web.InboxPath + address)
		b.count(n, pending)
	}
	assert.Equal(t, http.StatusNotFound, s.fetch(web.InboxPath+"?thread=gone", nil).status)
}

func TestTheHistoryHasEachDecisionAndItsTime(t *testing.T) {
	t.Parallel()
	s := siteOf(t, newAgent(t, cashier(anyObject, make(chan string, 1))))
	b := s.visit(web.InboxPath + "?show=history")
	b.see(".empty", "Nothing has been decided yet")
	s.converse("cashier", payments(1, 1))
	s.converse("cashier", payments(2, 2))
	s.converse("cashier", payments(3, 52), payments(53, 53))

	other := s.visit(web.InboxPath)
	other.click(pending+":nth-child(2) button", "Approve")
	other.see(answered, "INV-002")
	other.fill(pending+" input", "Paid twice already")
	other.pressEnter()
	other.count(2, answered)

	b.raise()
	b.see(answered+":nth-child(1)", "rejected", "INV-001")
	b.see(answered+":nth-child(2)", "approved", "INV-002")
	b.click(answered + " summary")
	b.see(answered, "Paid twice already", "answered after")
	closed, err := s.engine.Requests(t.Context(), engine.RequestQuery{Closed: true, Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, closed[0].ClosedAt.UTC().Format("2006-01-02T15:04:05Z"), b.await(`all(".request summary time")[0].dateTime`))
	b.count(0, pending)
	b.inspect("inbox-history")
	b.click(".pager a", "Next")
	b.count(2, superseded)
}

func TestKeysActOnlyOnTheCardThatWasSelected(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 10)
	s := siteOf(t, newAgent(t, cashier(anyObject, paid)))
	var threads []string
	for n := 1; n <= 8; n++ {
		threads = append(threads, s.converse("cashier", payments(n, n)))
	}
	b := s.visit(web.InboxPath)
	b.see(".key-hint", "j k select", "a approve", "r reject")
	b.stopClock()
	b.strike("a") // Nothing is selected.
	b.linger()
	b.strike("ja") // No one could have read it.
	b.strike("jk")
	b.selects("INV-001")
	b.strike("ha") // This is a word.
	b.linger()
	b.selects("INV-001")
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: kb.KeyDown, Key: "a", AutoRepeat: new(true)})
	require.NoError(t, err)

	b.strike("j")
	b.selects("INV-002")
	b.shot("inbox-selected")
	s.say(threads[0], payments(9, 9)) // The card above closes, and another arrives.
	b.see(superseded+":first-child", "INV-001")
	b.strike("a")
	assert.Contains(t, <-paid, "INV-002")
	b.selects("approved", "INV-002")
	b.strike("aaj")
	b.selects("INV-003")

	other := s.visit(web.ThreadPath(threads[2]))
	other.decide("Reject")
	other.see(answered)
	b.raise()
	b.selects("rejected", "INV-003")
	b.strike("ajr")
	b.strike("jak")
	b.holds(".request input:focus", "jak")
	b.pressEnter()
	b.selects("rejected", "INV-004")

	b.strike("je")
	b.see(`[data-field="invoice"] textarea:focus`)
	b.press(kb.Escape)
	b.selects("INV-005")
	b.strike("a") // Its editor is open.

	b.strike("jjjj")
	b.selects("INV-009")
	b.await(`all(".sheet-scroll").some((e) => (e.scrollTop = 0, true))`)
	b.strike("a") // It is out of sight.
	b.await(`all(".sheet-scroll")[0].scrollTop > 0`)
	b.strike("k")
	b.selects("INV-008")
	b.strike("a")
	assert.Contains(t, <-paid, "INV-008")
	b.count(3, answered+":not(:focus)")
	b.count(4, pending)
	assert.Empty(t, paid)
}

func TestAClickMissesACardThatHasJustSlidUnderThePointer(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 2)
	s := siteOf(t, newAgent(t, cashier(anyObject, paid)))
	first := s.converse("cashier", payments(1, 1))
	s.converse("cashier", payments(2, 2))
	b := s.visit(web.InboxPath)
	var at [2]float64
	require.NoError(t, json.Unmarshal([]byte(b.await(`all(".request .primary").slice(0, 1).map((e) => e.getBoundingClientRect()).map((r) => JSON.stringify([r.x + 9, r.y + 9]))[0]`)), &at))
	b.do(chromedp.MouseEvent(chromedp.MouseMoved, at[0], at[1]))
	b.stopClock()
	require.NoError(t, s.engine.DeleteThread(t.Context(), first))
	b.count(1, ".request")
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	b.await(`document.activeElement.matches(".primary")`)
	b.count(1, pending+":not(:has(.htmx-request))")
	assert.Empty(t, paid)

	b.linger()
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	b.see(answered, "INV-002")
}
