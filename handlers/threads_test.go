package handlers_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/web"
)

func TestThreadsAreMarkedUntilTheyAreOpened(t *testing.T) {
	t.Parallel()
	broken := newAgent(t, agent.Config{Name: "broken", Model: scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
		return llm.Message{}, errors.New("the key was refused")
	})})
	s := siteOf(t, parrot(t), broken)
	b := s.visit(web.ThreadsPath)
	b.see(".empty", "No threads here")
	b.inspect("threads-empty")

	done := s.converse("parrot", "Summarise the quarter's figures for the board, with the three largest changes first")
	s.converse("broken", "Draft the newsletter")
	s.converse("parrot")
	b.see(".thread-row.unseen", "finished", "Summarise")
	b.see(".thread-row.unseen", "error", "Draft")
	b.see("#unseen-count", "2 new")
	b.inspect("threads")
	b.click(".switch a", "Failed")
	b.count(1, ".thread-row")

	b.click(".nav-thread.unseen", "Summarise")
	b.see("#unseen-count", "1 new")
	s.say(done, "Watched")
	b.replied("You said: Watched")
	b.statusIs("idle")
	other := s.visit(web.ThreadsPath + "?show=new")
	other.count(1, ".thread-row")
	other.see(".thread-row", "Draft")
}

func TestAThreadIsFoundRenamedExportedAndDeletedByKeyboard(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	id := s.converse("parrot", "Hello", "Where is the Élysée?")
	s.converse("parrot", "Another")
	watcher := s.visit(web.ThreadPath(id))
	watcher.tolerate("status( of)? 404")
	watcher.await(`document.documentElement.dataset.connection === "live"`)
	b := s.visit(web.HomePath)
	b.expectRefusal(http.StatusUnprocessableEntity)

	b.tabTo("#nav-search")
	b.press("nothing" + kb.Enter)
	b.see(".empty", "No thread matches")
	b.fill("#thread-search", "élysée")
	b.pressEnter()
	b.see(".thread-row", "Hello")
	b.count(1, ".thread-row")

	b.tabTo(".thread-item .more")
	b.pressEnter()
	b.tabTo(".rename input")
	b.press(" " + kb.Enter)
	b.see(".manage .form-error", "The title is empty")
	b.unfold(".manage .fold")
	b.inspect("manage")
	b.fill(".rename input", "<b>Paris</b>")
	b.pressEnter()
	b.see(".thread-row", "<b>Paris</b>")
	b.count(0, ".manage")
	watcher.show()
	watcher.await(`document.title === "<b>Paris</b> · Atelier"`)

	b.show()
	b.click(".more")
	export := s.fetch(b.await(`all(".manage a", "Export")[0]?.getAttribute("href")`), nil)
	assert.Contains(t, export.header.Get("Content-Disposition"), "attachment")
	assert.Equal(t, "You said: Hello", gjson.Get(export.body, "state.messages.1.content").String())

	b.tabTo(".manage .danger")
	b.pressEnter()
	b.see(".empty", "No thread matches")
	watcher.show()
	watcher.see(".problem", "There is no thread")
	left, err := s.engine.Threads(t.Context(), engine.ThreadQuery{})
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
