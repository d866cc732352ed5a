package handlers_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/web"
)

// stop is an address, with an element and a text that show that its view has come.
type stop struct{ name, path, selector, text string }

func (b *tab) tour(stops ...stop) {
	b.t.Helper()
	for _, s := range stops {
		b.goTo(s.path)
		b.see(s.selector, s.text)
		b.inspect(s.name)
	}
}

func TestEmptyViewsSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	thread := web.ThreadPath(s.converse("parrot"))
	s.visit(web.HomePath).tour(
		stop{"agent-bare", web.HomePath + "agents/parrot", ".welcome", "Write a message"},
		stop{"thread-empty", thread, ".empty", "No messages yet"},
		stop{"state-empty", thread + "?tab=state", ".empty", "No state yet"},
		stop{"events-empty", thread + "?tab=timeline&events=all", ".empty", "No events yet"},
		stop{"inbox-history-empty", web.InboxPath + "?show=history", ".empty", "Nothing has been decided"},
		stop{"inbox-no-match", web.InboxPath + "?q=walrus", ".empty", "No request matches"},
		stop{"threads-no-match", web.ThreadsPath + "?q=walrus", ".empty", "No thread matches"},
	)
}

func TestAProjectWithoutAgentsStillShowsItsThreads(t *testing.T) {
	t.Parallel()
	db := filepath.Join(t.TempDir(), "atelier.db")
	var thread string
	require.True(t, t.Run("with its agent", func(t *testing.T) {
		_, agents := loadTemplate(t, "briefs")
		thread = web.ThreadPath(newSite(t, engine.Config{DB: db, Agents: agents}).converse("supervisor", "What is 17 plus 25?"))
	}))
	newSite(t, engine.Config{DB: db}).visit(web.HomePath).tour(
		stop{"home-empty", web.HomePath, ".empty", "has no agents"},
		stop{"agent-gone", thread, ".empty", "no agent named supervisor"},
	)
}

func TestAFullListOfThreadsFitsEveryWindow(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	var thread string
	for i := range 51 {
		thread = web.ThreadPath(s.converse("parrot", fmt.Sprint("Summarise the figures of week ", i+1, " for the board, with the risks first")))
	}
	b := s.visit(web.ThreadsPath)
	b.count(50, ".thread-item")
	b.inspect("threads-full")
	b.click(".pager a", "Older")
	b.count(1, ".thread-item")
	b.inspect("threads-last")
	b.tour(stop{"compare-empty", thread + "/compare?left=1&right=1", ".compare", "one branch twice"})
}

func TestEachTabOfATeamsThreadFitsEveryWindow(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	b.compare()
	b.inspect("team-running")
	release()
	b.replied("needs your decision")
	b.statusIs("idle")
	thread := web.ThreadPath(b.threadID())
	b.tour(
		stop{"team-graph-wide", thread + "?wide=1", ".node", "researcher"},
		stop{"team-history", thread + "?tab=history", ".run", "Run 2"},
		stop{"team-state", thread + "?tab=state", "#state", "messages"},
		stop{"agent-wide", web.HomePath + "agents/supervisor?wide=1", ".node", "researcher"},
		stop{"team-inbox", web.InboxPath, pending, "researcher"},
	)
	b.resize(390, 844)
	b.click(".menu")
	b.see(".nav-thread", "task waiting")
	b.inspect("team-menu")
}
