package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
	"atelier/engine/llm/compatible/aimocktest"
)

// failedStart runs the binary in dir, where it must exit with status 1, and returns what it said.
func failedStart(t *testing.T, dir string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = dir
	said, err := cmd.CombinedOutput()
	require.EqualError(t, err, "exit status 1", "it printed: %s", said)
	return string(said)
}

func TestOwnProjectOnAimock(t *testing.T) {
	t.Parallel()
	dir := copyProject(t, "library")
	put(t, dir, ".env", "LIBRARY_BRANCH=Riverside\nCOMPATIBLE_BASE_URL="+aimocktest.Start(t, "testdata/aimock.json"))
	s := start(t, t.TempDir(), "serve", dir)

	// aimock gives its answer only to a request that holds the tool's real output.
	thread := s.open("librarian", "Where are Ulysses and Middlemarch?")
	s.see(thread, "Ulysses is not in the catalogue", "shelf E4 at Riverside", "We lack Ulysses, but Middlemarch is upstairs.")
	assert.FileExists(t, filepath.Join(dir, ".atelier", "atelier.db"))
}

func TestUnreachableModel(t *testing.T) {
	t.Parallel()
	gone := occupy(t)
	address := "http://" + gone.Addr().String() + "/v1"
	dir := copyProject(t, "library")
	put(t, dir, ".env", "COMPATIBLE_BASE_URL="+address)
	s := start(t, dir, "serve")
	require.NoError(t, gone.Close())

	thread := s.open("librarian", "Where is Persuasion?")
	s.see(thread, "Where is Persuasion?", address+" cannot be reached", "start the server, or correct base_url")
}

func TestWrongAgentFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir, "agents/clerk/AGENTS.md", "---\ndescription: Files things.\ninterupt_on: {send: true}\n---\n")
	assert.Contains(t, failedStart(t, dir, "serve"), `agents/clerk/AGENTS.md:3: unknown key "interupt_on"; did you mean "interrupt_on"?`)
	assert.NoDirExists(t, filepath.Join(dir, ".atelier"))
}

func TestBusyPort(t *testing.T) {
	t.Parallel()
	dir, address := copyProject(t, "crash"), occupy(t).Addr().String()
	said := failedStart(t, dir, "serve", "--addr", address)
	assert.Contains(t, said, address+" is in use")
	assert.Contains(t, said, "choose another port with --addr")
	assert.NoDirExists(t, filepath.Join(dir, ".atelier"), "the engine must not have been opened")
}

func TestLockedDatabase(t *testing.T) {
	t.Parallel()
	dir := copyProject(t, "crash")
	first := start(t, dir, "serve")
	said := failedStart(t, dir, "serve", "--addr", "127.0.0.1:0")
	assert.Contains(t, said, "atelier.db: another Atelier process is using it")
	assert.Contains(t, said, "choose another database")
	first.see("inbox", "Inbox")
}

func TestInitThenServe(t *testing.T) {
	t.Parallel()
	plays := map[string]struct{ agent, message, outcome string }{
		"briefs": {
			"supervisor",
			"Compare these under task:x-1. Cedar: $18,000, 6 weeks. Harbor: $12,000, 9 weeks. Rule: at most 8 weeks, then the lower cost.",
			"$6,000",
		},
		"helpdesk": {"helpdesk", "Refund order A-17.", "Refunded $"},
		"trip":     {"trip-planner", "Rome, 2 nights, a hotel under 5,000", "This plan is saved"},
	}
	for _, name := range templates.Names() {
		if !templates.Scripted(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play, ok := plays[name]
			require.True(t, ok, "add a play for this template")
			dir := t.TempDir()
			succeed(t, "init", dir, "--template", name, "--agent", "greeter")
			s := start(t, dir, "serve")

			s.see(s.open("greeter", "Good morning"), "You wrote: Good morning")
			thread := s.open(play.agent, play.message)
			if name != "trip" { // which asks nothing
				s.answer(s.pending(thread), "approve", "")
			}
			s.see(thread, play.outcome)
			assert.Zero(t, s.end(syscall.SIGTERM))
		})
	}
}

func TestDemoKeepsConversationsAcrossARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, dir, "demo")
	sum := s.open("supervisor", "What is 1700 plus 25?")
	s.see(sum, "1,725")
	refund := s.open("helpdesk", "Refund order A-17.")
	request := s.pending(refund)
	require.Zero(t, s.end(syscall.SIGINT))
	assert.FileExists(t, filepath.Join(dir, ".atelier", "demo.db"))

	s = start(t, dir, "demo")
	s.see(sum, "1,725")
	s.answer(request, "approve", "")
	s.see(refund, "Refunded $")
}
