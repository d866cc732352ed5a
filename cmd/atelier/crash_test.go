package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const workerFolder = "agents/worker"

// steps has an entry for every time that one of the crash project's tools started.
func steps(t require.TestingT, dir string) []string {
	text, err := os.ReadFile(filepath.Join(dir, workerFolder, "steps.txt"))
	require.NoError(t, err)
	return strings.Fields(string(text))
}

func awaitStep(t *testing.T, dir, step string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Contains(c, steps(c, dir), step) }, patience, glance)
}

func TestKillWhileOneTaskRunsAndAnotherWaits(t *testing.T) {
	t.Parallel()
	dir := copyProject(t, "crash")
	s := start(t, dir, "serve")
	thread := s.open("lead", "gated")
	request := s.pending(thread)
	s.see(thread, "Heard of waiting")
	s.send(thread, "slow")
	awaitStep(t, dir, "slow-2")

	require.Equal(t, -1, s.end(syscall.SIGKILL))
	put(t, dir, workerFolder+"/release", "")
	s = start(t, dir, "serve")

	s.see(thread, "Heard of success. Finished slow with slow-3.")
	assert.NotContains(t, steps(t, dir), "gated-2")
	require.Equal(t, request, s.pending(thread), "the request keeps its id")
	s.answer(request, "approve", "")
	s.see(thread, "Heard of success. Finished gated with gated-2.")

	// Only slow-2 starts again: the kill cut it off, and its tool is idempotent.
	assert.Equal(t, []string{"gated-1", "slow-1", "slow-2", "slow-2", "slow-3", "gated-2"}, steps(t, dir))
	assert.Equal(t, 3, strings.Count(s.text(thread), "Heard of"), "each notification arrives once")
}

func TestCutOffToolRunsAgainOnlyIfAPersonSaysSo(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		signal         os.Signal
		decision, want string
		steps          []string
	}{
		"killed, then given its result":    {syscall.SIGKILL, "result", "a receipt", []string{"pay-1", "pay-2"}},
		"killed, then retried":             {syscall.SIGKILL, "retry", "pay-2", []string{"pay-1", "pay-2", "pay-2"}},
		"shut down, then given its result": {syscall.SIGTERM, "result", "a receipt", []string{"pay-1", "pay-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyProject(t, "crash")
			s := start(t, dir, "serve", "--grace", "0")
			thread := s.open("worker", "pay")
			awaitStep(t, dir, "pay-2")

			s.end(tc.signal)
			put(t, dir, workerFolder+"/release", "")
			s = start(t, dir, "serve")

			request := s.pending(thread)
			s.see(thread, "was cut off in charge")
			assert.Equal(t, []string{"pay-1", "pay-2"}, steps(t, dir))
			s.answer(request, tc.decision, "a receipt")
			s.see(thread, "Finished pay with "+tc.want+".")
			assert.Equal(t, tc.steps, steps(t, dir))
		})
	}
}
