package main

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/project"
)

func TestServeMakesUpForAMissedScheduleOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir, "agents/owl/AGENTS.md", "---\nmodel: scripted:rules.yaml\nschedules: [{cron: '0 2 29 2 *', message: Count the stars.}]\n---\n")
	put(t, dir, "agents/owl/rules.yaml", "- say: There are many.\n")
	// A server last ran in the year 2000, where synctest's clock starts.
	synctest.Test(t, func(t *testing.T) {
		agents, err := project.Load(dir, project.Options{})
		require.NoError(t, err)
		eng, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(dir, project.StateDir, "atelier.db"), Agents: agents})
		require.NoError(t, err)
		eng.StartSchedules()
		synctest.Wait()
		require.NoError(t, eng.Close())
	})

	s := start(t, dir, "serve")
	s.see("agents/owl", "done", "ran late, once for")
	before := strings.Count(s.text("threads"), "Count the stars.")
	require.Positive(t, before)
	s.end(syscall.SIGKILL)

	s = start(t, dir, "serve")
	s.see("agents/owl", "done", "ran late, once for")
	assert.Equal(t, before, strings.Count(s.text("threads"), "Count the stars."))
}
