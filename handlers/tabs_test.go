package handlers_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/web"
)

func TestEightVisibleTabsAllStayCurrentAndCanSend(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	tabs, threads := make([]*tab, 8), make([]string, 8)
	for i := range tabs {
		threads[i] = s.converse("parrot", "hello")
		tabs[i] = s.visit(web.ThreadPath(threads[i]))
		tabs[i].await(`document.documentElement.dataset.connection === "live"`)
	}
	last := tabs[len(tabs)-1]
	last.await(`(window.states = [], document.addEventListener("htmx:sse:before:connection", () => states.push(document.documentElement.dataset.connection)), true)`)
	require.Equal(t, "live,live,live", last.await(`states.length >= 3 && states.slice(0, 3)`), "a tab that waits for its turn has lost nothing")
	for i, b := range tabs {
		b.await(`!document.hidden`)
		s.say(threads[i], "from outside")
		b.replied("You said: from outside")
		b.send(fmt.Sprint("from tab ", i))
		b.replied(fmt.Sprint("You said: from tab ", i))
		b.count(0, ".offline")
	}
}

func TestTheTitleCountsRequestsEvenWhileTheTabIsHidden(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	b := s.visit(web.HomePath)
	b.inspect("home")
	s.converse("helpdesk", "Refund order A-17.")
	b.await(`document.title === "(1) Agents · Atelier"`)

	b.await(`(Object.defineProperty(document, "hidden", {value: true}), document.dispatchEvent(new Event("visibilitychange")))`)
	s.converse("helpdesk", "Refund order A-17.")
	b.await(`document.title === "(2) Agents · Atelier"`)
	b.see("#inbox-count", "1") // The stream is closed.

	b.expectRefusal(404)
	b.goTo(web.ThreadPath("gone"))
	b.inspect("problem")
}
