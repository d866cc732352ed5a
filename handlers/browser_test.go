package handlers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 30 * time.Second

// tab is a person at a browser window. Each method waits until it can do what it is asked.
type tab struct {
	t    *testing.T
	ctx  context.Context //nolint:containedctx // chromedp's handle on a tab.
	site *site

	mu sync.Mutex
	// tolerated are the console errors that the test causes on purpose.
	tolerated []*regexp.Regexp
}

// visit opens a page in a tab of its own. The test fails if the tab's console gets a
// warning or an error, which is also where a breach of the content policy goes.
func (s *site) visit(path string) *tab {
	t := s.t
	t.Helper()
	w := takeWindow(t, s.addr)
	ctx, leave := context.WithCancel(w.ctx)
	b := &tab{t: t, ctx: ctx, site: s}

	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.check(message)
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page read:\n%s", text)
		}
		leave()
		listener.Wait()
	})
	b.resize(1440, 900)
	b.theme("light")
	b.goTo(path)
	return b
}

func (b *tab) check(message chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	serious := message.IsException() || message.Type == "error" || message.Type == "warning"
	if serious && !slices.ContainsFunc(b.tolerated, func(r *regexp.Regexp) bool { return r.MatchString(message.Text) }) {
		b.t.Errorf("the console got: %s (%s)", message, message.URL)
	}
}

func (b *tab) tolerate(pattern string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tolerated = append(b.tolerated, regexp.MustCompile(pattern))
}

// expectRefusal tolerates the line that Chromium logs for a reply with this status.
func (b *tab) expectRefusal(status int) {
	b.tolerate(fmt.Sprint("responded with a status of ", status))
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

func (b *tab) goTo(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site.url(path)))
}

// reload waits for the new page itself. chromedp takes a change to the old one's history, as htmx makes, for the end of the load.
func (b *tab) reload() {
	b.t.Helper()
	b.await("window.beforeReload = true")
	b.do(chromedp.Reload())
	b.await("!window.beforeReload")
}

// prelude defines all(selector, ...texts): the visible elements that hold each of the texts.
const prelude = `const all = (selector, ...texts) => [...document.querySelectorAll(selector)].filter((e) =>
	e.checkVisibility({visibilityProperty: true}) &&
	texts.every((text) => (e.innerText ?? e.textContent).replace(/\s+/g, " ").includes(text)));`

// atEnd holds while the conversation is scrolled to its end.
const atEnd = `all("#scroller").some((e) => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)`

// await evaluates a JavaScript expression, with args at hand, until it is truthy. It returns the value as text.
func (b *tab) await(expression string, args ...string) string {
	b.t.Helper()
	encoded, err := json.Marshal(args)
	require.NoError(b.t, err)
	// It looks again within the page for up to a second, which costs far less than asking each time.
	script := fmt.Sprintf(`(async (args) => { %s
		for (const giveUp = performance.now() + 1000; performance.now() < giveUp; await new Promise((wake) => setTimeout(wake, 20))) {
			const seen = document.readyState === "complete" && String((%s) || "");
			if (seen) return seen;
		}
		return "";
	})(%s)`, prelude, expression, encoded)
	poll := time.NewTicker(25 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		// An evaluation also fails while the page is being replaced.
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
		if value != "" {
			return value
		}
		require.True(b.t, time.Now().Before(deadline), "still waiting for %s with %q (%v)", expression, args, err)
	}
}

// see waits for an element that holds each of the texts.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	b.await("all(...args).length", append([]string{selector}, texts...)...)
}

// count waits until there are n such elements.
func (b *tab) count(n int, selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprint("all(...args).length === ", n), append([]string{selector}, texts...)...)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return b.await("all(...args).at(-1)?.innerText", selector)
}

// caughtUp waits until the transcript has the text that a tab opened now gets. The thread must
// be at rest. Its status cannot tell, since that may be drawn a frame before the last words.
func (b *tab) caughtUp() {
	b.t.Helper()
	const transcript = `document.getElementById("transcript").textContent`
	b.await(transcript+" === args[0]", b.site.visit(b.await("location.pathname")).await(transcript))
}

// holds waits until a field has this value.
func (b *tab) holds(selector, value string) {
	b.t.Helper()
	b.await("all(args[0]).some((e) => e.value === args[1])", selector, value)
}

// click presses the first such element, once nothing covers it and its form is
// free. It aims and clicks in one go, since a live page can move in between.
func (b *tab) click(selector string, texts ...string) {
	b.t.Helper()
	b.await(`all(...args).slice(0, 1).some((e) => {
		e.scrollIntoView({block: "nearest"});
		const {x, y, width, height} = e.getClientRects()[0];
		if (!e.contains(document.elementFromPoint(x + width / 2, y + height / 2)) || e.form?.matches(".htmx-request")) return false;
		e.click();
		return true;
	})`, append([]string{selector}, texts...)...)
}

// unfold opens the last such details element, unless it is open.
func (b *tab) unfold(selector string) {
	b.t.Helper()
	b.await(`all(...args).slice(-1).some((e) => e.open || (e.querySelector("summary").click(), e.open))`, selector)
}

// fill replaces a field's text, and leaves the focus there.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.await(`all(...args).slice(0, 1).some((e) => !e.form.matches(".htmx-request") && (e.focus(), e.select(), true))`, selector)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b.t, err)
}

func (b *tab) pressEnter() {
	b.t.Helper()
	// Not chromedp.KeyEvent, which types the line break even if the page prevents it.
	for _, event := range []input.DispatchKeyEventParams{
		{Type: kb.KeyDown, Key: "Enter", Text: "\r"},
		{Type: kb.KeyUp, Key: "Enter"},
	} {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
		require.NoError(b.t, err)
	}
}

// press sends keys to whatever has the focus.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until such an element has the focus.
func (b *tab) tabTo(selector string, texts ...string) {
	b.t.Helper()
	b.see(selector, texts...)
	for presses := 0; b.await(`String(all(...args).includes(document.activeElement))`, append([]string{selector}, texts...)...) != "true"; presses++ {
		require.Less(b.t, presses, 200, "Tab never reaches %s %q", selector, texts)
		b.press(kb.Tab)
	}
}

// show brings the tab to the front.
func (b *tab) show() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	require.NoError(b.t, err)
}

// send types a message, presses Enter, and waits to see it in the conversation.
func (b *tab) send(text string) {
	b.t.Helper()
	b.fill("#message", text)
	b.pressEnter()
	b.see("#transcript > :is(.human, .instruction)", strings.Join(strings.Fields(text), " "))
	b.holds("#message", "")
}

func (b *tab) starter(label string) {
	b.t.Helper()
	b.click(".starters button", label)
}

// replied waits for a finished reply of the thread's own agent.
func (b *tab) replied(texts ...string) {
	b.t.Helper()
	b.see("#transcript > .reply:not(.streaming) > .prose", texts...)
}

func (b *tab) statusIs(word string) {
	b.t.Helper()
	b.see("#thread-bar .status", word)
}

// node waits for a node of the graph to have a tone, which is empty at rest.
func (b *tab) node(name, tone string) {
	b.t.Helper()
	b.see(fmt.Sprintf(`.node[data-node=%q][data-tone=%q]`, name, tone))
}

// The parts of the approval panel.
const (
	pending    = `.request[data-status="pending"]`
	answered   = `.request[data-status="answered"]`
	superseded = `.request[data-status="superseded"]`
	cancelled  = `.request[data-status="cancelled"]`
)

func (b *tab) decide(label string) {
	b.t.Helper()
	b.click(pending+" button", label)
}

func (b *tab) pendingID() string {
	b.t.Helper()
	return strings.TrimPrefix(b.await("all(...args)[0]?.id", pending), "request-")
}

func (b *tab) threadID() string {
	b.t.Helper()
	return b.await(`location.pathname.match(/threads\/([^/]+)$/)?.[1]`)
}
