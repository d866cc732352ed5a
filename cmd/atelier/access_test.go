package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsSignInWithTheProjectsToken(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	put(t, term.dir, ".env", "ATELIER_TOKEN=site:fedcba9876543210:chat,ops:0123456789abcdef\n")
	request := term.json(3, "run", "clerk", "pay").Get("requests.0.id").String()
	s := start(t, term.dir, "serve")
	assert.Contains(t, terminal{t, t.TempDir()}.exits(1, "answer", request, "approve", "--url", s.api()).err, "set ATELIER_TOKEN")
	assert.Equal(t, "paid 500\n", term.exits(0, "answer", request, "approve").out)
}

func TestRunWithATokenForChattingSendsNothingThatItCannotFollow(t *testing.T) {
	t.Parallel()
	term, guest := terminal{t, desk(t)}, terminal{t, t.TempDir()}
	put(t, term.dir, ".env", "ATELIER_TOKEN=site:fedcba9876543210:chat,ops:0123456789abcdef\n")
	put(t, guest.dir, ".env", "ATELIER_TOKEN=fedcba9876543210\n")
	s := start(t, term.dir, "serve")
	assert.Contains(t, guest.exits(1, "run", "clerk", "pay", "--url", s.api()).err, "limited to chatting")
	assert.Empty(t, term.json(0, "threads").Array())
	guest.exits(0, "run", "clerk", "pay", "--url", s.api(), "--detach")
	assert.Len(t, term.json(0, "threads").Array(), 1)
}

func TestTheDataFolderIsPrivate(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"demo", "serve"} {
		dir := desk(t)
		start(t, dir, command)
		paths, err := filepath.Glob(filepath.Join(dir, ".atelier", "*"))
		require.NoError(t, err)
		for _, path := range append(paths, filepath.Join(dir, ".atelier")) {
			info, err := os.Stat(path)
			require.NoError(t, err)
			assert.Equal(t, fs.FileMode(0), info.Mode().Perm()&0o077, path)
		}
	}
}
