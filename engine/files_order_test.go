package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/tool"
)

func TestCallsAfterOneThatWasCutOffWaitForItsOutcome(t *testing.T) {
	t.Parallel()
	shell := heldProbe("execute")
	d := newDesk(t, agent.Config{Workspace: folderWith(t, map[string]string{"data": "the only copy"}), Tools: []tool.Tool{shell.Tool}})
	d.begin(call("execute"), deleting("/data")) // back it up, then delete it
	receive(t, shell.entered)
	d.restart()
	request := d.pending(d.thread, 1)[0]
	d.rests(d.thread, engine.ThreadWaiting)
	d.restart()
	assert.Equal(t, []string{"/data"}, d.paths(), "the deletion went ahead of the command")

	close(shell.release)
	d.answer(request, `{"retry":true}`)
	assert.Equal(t, []string{"execute done", "Deleted /data."}, d.end())
}

func TestAnApprovedCallWaitsBehindOneThatWasCutOffAndNewInputClosesItAsNotRun(t *testing.T) {
	t.Parallel()
	shell := heldProbe("execute")
	d := newDesk(t, agent.Config{
		Workspace: folderWith(t, map[string]string{"data": "the only copy"}),
		Tools:     []tool.Tool{shell.Tool}, Gates: map[string]agent.Gate{"delete": {}},
	})
	d.begin(call("execute"), deleting("/data"), reading("/data"))
	receive(t, shell.entered)
	review := d.pending(d.thread, 1)[0]
	d.restart()
	d.pending(d.thread, 2)
	d.rests(d.thread, engine.ThreadWaiting)
	d.answer(review, approve)
	d.rests(d.thread, engine.ThreadWaiting)

	d.send(d.thread, "leave it", engine.Enqueue)
	lines := d.model.next().lines()
	results := lines[len(lines)-4:]
	assert.Contains(t, results[0], "may have taken effect")
	assert.Contains(t, results[1], "did not run")
	assert.Contains(t, results[2], "did not run")
	assert.Equal(t, []string{"/data"}, d.paths())
}
