package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACommandInTheWrongFolderSaysHowToNameTheRightOne(t *testing.T) {
	t.Parallel()
	term := terminal{t, t.TempDir()}
	term.exits(0, "init", "shop", "--agent", "greeter")
	assert.Equal(t, ".atelier/\n.env\n", filesIn(t, filepath.Join(term.dir, "shop"))[".gitignore"])
	assert.Contains(t, term.exits(1, "requests").err, "give --dir the folder of a project, or --url")
	assert.Contains(t, term.exits(2, "run", "shop", "greeter", "Hi.").err, "name the project with --dir shop")

	demo := start(t, term.dir, "demo")
	assert.Contains(t, term.exits(1, "run", "supervisor", "Hi.").err, "add --url "+demo.api())
	assert.Contains(t, term.exits(0, "requests", "--url", demo.studio.Host).err, "Nothing waits")
	assert.Contains(t, failedStart(t, term.dir, "demo", "--addr", "127.0.0.1:0"), "it serves at "+demo.api())
}

func TestVersionNamesTheBuildAndTheFormat(t *testing.T) {
	t.Parallel()
	term := terminal{t, t.TempDir()}
	said := term.exits(0, "version").out
	assert.Regexp(t, `^atelier \S+\nBuilt with go\S+ for \w+/\w+\. Database format 1\.\n$`, said)
	assert.Equal(t, said, term.exits(0, "--version").out)
}
