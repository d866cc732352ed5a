package handlers_test

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/web"
)

// countPosts has window.posts count the forms that the page sends.
func (b *tab) countPosts() {
	b.t.Helper()
	b.await(`(window.posts = 0, document.addEventListener("htmx:before:request", (e) => { posts += e.detail.ctx.request.method === "POST" }), true)`)
}

// enterAt presses Enter as if at a moment, however slow the machine is.
func (b *tab) enterAt(moment time.Time) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: kb.KeyDown, Key: "Enter", Text: "\r", Timestamp: input.TimeSinceEpoch(float64(moment.UnixMilli()) / 1000),
	})
	require.NoError(b.t, err)
}

func TestADoubleEnterSendsOnce(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	b := s.visit(web.ThreadPath(s.converse("parrot", "hello")))
	b.countPosts()
	first := time.Now()
	b.fill("#message", "once")
	b.enterAt(first)
	b.replied("You said: once")
	b.holds("#message", "")
	b.enterAt(first.Add(200 * time.Millisecond))
	assert.Equal(t, "1", b.await("String(posts)"))

	b.fill("#message", "quick") // What is typed in between makes it another message.
	b.enterAt(first.Add(300 * time.Millisecond))
	b.replied("You said: quick")
}

func TestAFormThatLeadsToAnotherPageIsNotSentAgainWhileThatLoads(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	b := s.visit(web.HomePath + "agents/parrot")
	b.countPosts()
	b.await(`htmx._loc = {}`) // The next page never comes.
	b.fill("#message", "once")
	b.pressEnter()
	b.await("htmx._loc.href")
	b.await(`(all("#composer")[0].requestSubmit(), true)`)
	assert.Equal(t, "1", b.await("String(posts)"))
}
