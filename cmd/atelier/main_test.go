package main

import (
	"bytes"
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
	"atelier/engine/project"
)

// refusal runs a command line that must fail, and returns what it said.
func refusal(t *testing.T, args ...string) string {
	t.Helper()
	return exits(t, 1, args...)
}

func exits(t *testing.T, status int, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	require.Equal(t, status, run(ctx, args, &stdout, &stderr), "it printed: %s", &stdout)
	assert.Empty(t, stdout.String())
	return stderr.String()
}

func succeed(t *testing.T, args ...string) {
	t.Helper()
	var output bytes.Buffer
	require.Zero(t, run(t.Context(), args, &output, &output), "it printed: %s", &output)
}

func TestWrongCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"sevre":                       "Did you mean this?\n\tserve",
		"serve a b":                   `did not expect "b": use atelier serve [DIR]`,
		"serve --prot 1":              "unknown flag: --prot; see `atelier serve --help`",
		"serve":                       "atelier init DIR --template NAME",
		"demo --addr 2024":            "write a host and a port",
		"demo --addr 127.0.0.1:99999": "write a host and a port",
		"demo --addr :0":              "set ATELIER_TOKEN",
		"demo --addr 0.0.0.0:0":       "is not a loopback address",
		"demo --workers 1":            "give at least 2",
		"demo --db mysql://me:hunter2@127.0.0.1:1/x":  "--db: the database is a mysql:// URL",
		"demo --db postgres://me:hunter2@127.0.0.1:x": "--db: the database's URL cannot be read",
		"demo --role web":                   "--role web needs other copies",
		"demo --role boss":                  "give web, worker or all",
		"demo --grace -1s":                  "is below zero",
		"demo --lease 10ms":                 "give at least 1s",
		"init":                              "name a folder",
		"init shop":                         "--template NAME (one of briefs, helpdesk, research, trip)",
		"init shop --template nope":         "choose one of briefs, helpdesk",
		"init shop --agent ../up":           "cannot name an agent",
		"init shop --template trip-planner": "write --template trip\n",
		"init x --template briefs --agent researcher": "already has an agent named researcher",
	} {
		t.Run(line, func(t *testing.T) {
			t.Chdir(t.TempDir())
			t.Setenv("ATELIER_ADDR", "127.0.0.1:0") // so that a refusal which breaks takes nobody's port
			status := 2
			if line == "serve" { // it is the folder that is wrong
				status = 1
			}
			said := exits(t, status, strings.Fields(line)...)
			assert.Contains(t, said, want)
			assert.NotContains(t, said, "hunter2")
			assert.Empty(t, filesIn(t, "."))
		})
	}
}

func TestSettingsComeFromFlagThenEnvironmentThenFile(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, ".env", "ATELIER_WORKERS=1\n")
	assert.Contains(t, exits(t, 2, "serve", dir), "--workers is 1")
	t.Setenv("ATELIER_WORKERS", "many")
	assert.Contains(t, exits(t, 2, "serve", dir), `ATELIER_WORKERS is "many": give a whole number`)
	assert.Contains(t, exits(t, 2, "serve", dir, "--workers", "0"), "--workers is 0")
}

func TestTokenIsRefusedRatherThanIgnored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir, ".env", "ATELIER_TOKEN=secret\n")
	assert.Contains(t, refusal(t, "serve", dir), "ATELIER_TOKEN: token 1: its secret needs 16")
}

func TestInitWritesNothingIfAnythingIsInTheWay(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"README.md", "agents", "agents/supervisor/rules.yaml"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			put(t, dir, name, "mine")
			said := refusal(t, "init", dir, "--template", "briefs")
			assert.Contains(t, said, "init never overwrites")
			assert.Equal(t, 1, strings.Count(said, filepath.Join(dir, name)))
			assert.Equal(t, map[string]string{name: "mine"}, filesIn(t, dir))
		})
	}
}

func TestInitAddsAnAgent(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "shop")
	succeed(t, "init", dir, "--template", "helpdesk")
	for _, name := range []string{"README.md", ".env.example", ".gitignore"} {
		assert.FileExists(t, filepath.Join(dir, name))
	}
	succeed(t, "init", dir, "--agent", "greeter")
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	require.Len(t, agents, 4)
	assert.Equal(t, "greeter", agents[1].Name())
	assert.Contains(t, refusal(t, "init", dir, "--agent", "greeter"), "init never overwrites")
}

func TestDemoRestoresItsProjectsAndKeepsWhatToolsWrote(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	name := templates.Names()[0]
	put(t, root, name+"/README.md", "from an older version")
	put(t, root, name+"/ledger.txt", "kept")
	projects, err := demoProjects(t.Context(), root, project.Options{})
	require.NoError(t, err)
	closeAll(projects)

	want, err := templateFiles(name)
	require.NoError(t, err)
	got := filesIn(t, filepath.Join(root, name))
	assert.Equal(t, string(want["README.md"]), got["README.md"])
	assert.Equal(t, "kept", got["ledger.txt"])
}

// occupy listens on a free port until the test ends.
func occupy(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	require.NoError(t, writeFile(filepath.Join(dir, name), []byte(content), os.O_TRUNC))
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}
