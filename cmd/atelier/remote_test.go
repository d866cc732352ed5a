package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARemoteTaskOutlivesAKillAndCheckNamesItsDeadServer(t *testing.T) {
	t.Parallel()
	farDir, nearDir := t.TempDir(), t.TempDir()
	put(t, farDir, clerkFile, clerk("tools: [request_approval]"))
	put(t, farDir, "agents/clerk/rules.yaml", "- {each: results, say: 'It was ${it.text}'}\n- call: {tool: request_approval, args: {action_description: Dig here}}")
	far := start(t, farDir, "serve")
	address := "http://" + far.studio.Host
	put(t, nearDir, ".env", "FAR_URL="+address)
	put(t, nearDir, clerkFile, clerk(`subagents: [{agent: digger, async: true, url: "${FAR_URL}", graph_id: clerk, description: Digs.}]`))
	put(t, nearDir, "agents/clerk/rules.yaml", `
- {each: notifications, say: 'Heard ${it.status}: ${it.result}'}
- {when: asked, call: {tool: start_async_task, args: {subagent_type: digger, description: Dig.}}}
- say: Started.`)
	assert.Regexp(t, `Remote +digger +clerk at `+address, check(t, nearDir, 0))

	near := start(t, nearDir, "serve")
	thread := near.open("clerk", "Go")
	near.see(thread, "Heard waiting")
	near.answer(near.pending(thread), "approve", "")
	near.end(os.Kill)
	start(t, nearDir, "serve").see(thread, "Heard success: It was approved")

	far.end(os.Kill)
	assert.Contains(t, check(t, nearDir, 1), clerkFile+":3: the subagent digger cannot run: the server at "+address+" cannot be reached")
	check(t, nearDir, 0, "--offline")
}
