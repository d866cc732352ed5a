package main

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAgentCannotDeleteADatabaseThatLiesInItsWorkspace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir, "agents/clerk/AGENTS.md", "---\nmodel: scripted:rules.yaml\nworkspace: .\n---\nTidy up.")
	put(t, dir, "agents/clerk/rules.yaml", "- {each: results, say: 'Tidied: ${it.text}'}\n- call: {tool: delete, args: {file_path: /data}}")
	s := start(t, dir, "serve", "--db", "data/app.db")
	s.see(s.open("clerk", "Tidy up."), "file_path /data Result")
	s.end(syscall.SIGTERM)
	assert.FileExists(t, filepath.Join(dir, "data/app.db"))
}
