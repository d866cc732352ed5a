package handlers_test

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
	"atelier/engine/toolkit/mcptest"
)

func TestAnAgentsPageShowsItsSetupAndItsServersHealthLive(t *testing.T) {
	t.Parallel()
	shop, dir := mcptest.NewShop(t), t.TempDir()
	servers, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"shop": map[string]any{"command": shop.Command()[0], "args": shop.Command()[1:]}}})
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		".mcp.json": {Data: servers},
		"agents/clerk/AGENTS.md": {Data: []byte(`---
model: {id: "compatible:qwen3", base_url: "http://127.0.0.1:1/v1", temperature: 0.2, context_window: 32000}
tools: [shop/*, write_todos]
interrupt_on: {shop/refund: {decisions: [approve, reject], when: args.what != "pen"}, request_approval: true}
subagents: [{agent: scout, async: true}]
limits: {tool_calls: 7}
---
Serve the <b>customer</b>.`)},
		"agents/scout/AGENTS.md": {Data: []byte("---\ndescription: Looks around.\ntools: [request_approval]\n---")},
	}))
	p, err := project.Open(t.Context(), dir, project.Options{})
	require.NoError(t, err)
	s := siteOf(t, p.State().Agents...)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		p.Watch(ctx, func(state project.State) { assert.NoError(t, s.engine.SetAgents(state.Agents)) })
	})
	t.Cleanup(func() {
		cancel()
		watching.Wait()
		p.Close()
	})

	b := s.visit("/studio/ui/threads/" + s.converse("clerk"))
	b.click("#graph-bar a", "About clerk")
	b.see("#profile-prompt", "Serve the <b>customer</b>.")
	b.see("#profile-model", "compatible:qwen3", "Temperature 0.2", "32000 tokens")
	b.see("#profile-tools", "shop_refund gated", "write_todos", "read_file")
	b.see("#profile-gates", `shop_refund A call waits when args.what != "pen"`, "approve, reject.")
	b.see("#profile-subagents", "scout background Looks around.", "general-purpose")
	b.see("#profile-limits", "Tool calls 7", "500 model calls")
	b.see("#profile-servers", "shop", "connected")
	b.unfold(".profile-tool")

	shop.Put(t, "broken", "")
	pid, err := strconv.Atoi(shop.Lines("starts")[0])
	require.NoError(t, err)
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	require.NoError(t, process.Kill())
	b.see("#profile-servers", "down", "The till rejects")
	b.inspect("profile")
	shop.Remove(t, "broken")
	b.see("#profile-servers", "connected")
	b.see(".profile-tool[open]")

	b.click("#profile-subagents a", "scout")
	b.see("#profile-model", "That of the agent that delegates to it")
	b.see("#profile-gates", "request_approval under clerk Every call waits")
}
