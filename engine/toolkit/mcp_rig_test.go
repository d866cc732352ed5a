package toolkit_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 10*time.Millisecond)
}

// dial returns a client of a server named s, which may not be up.
func dial(t *testing.T, server toolkit.MCPServer, options toolkit.MCPOptions) *toolkit.MCPClient {
	client := toolkit.ConnectMCP("s", server, options)
	t.Cleanup(client.Close)
	return client
}

func connect(t *testing.T, server toolkit.MCPServer) *toolkit.MCPClient {
	t.Helper()
	client := dial(t, server, toolkit.MCPOptions{})
	require.NoError(t, client.Wait(t.Context()).Err)
	return client
}

// serveMCP serves on streamable HTTP. A stateless server speaks the newest protocol.
func serveMCP(t *testing.T, server *mcp.Server, stateless bool, wrap func(http.Handler) http.Handler) string {
	var handler http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
	if wrap != nil {
		handler = wrap(handler)
	}
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site.URL
}

func toolOf(t *testing.T, client *toolkit.MCPClient, remote string) tool.Tool {
	t.Helper()
	tools := client.Status().Tools
	at := slices.IndexFunc(tools, func(t toolkit.MCPTool) bool { return t.Remote == remote })
	require.GreaterOrEqual(t, at, 0, "no tool %s", remote)
	return tools[at].Tool
}

func use(t *testing.T, client *toolkit.MCPClient, remote, args string) (tool.Result, error) {
	t.Helper()
	return toolOf(t, client, remote).Run(t.Context(), tool.Call{Args: json.RawMessage(args)})
}

func textOf(t *testing.T, client *toolkit.MCPClient, remote, args string) string {
	t.Helper()
	result, err := use(t, client, remote, args)
	require.NoError(t, err)
	return result.Text
}

// desk is an engine whose agent makes the calls in a message, one "tool args" a line.
type desk struct {
	*engine.Engine
	t *testing.T
}

func newDesk(t *testing.T, client *toolkit.MCPClient, gated ...string) desk {
	t.Helper()
	config := agent.Config{Name: "clerk", Gates: map[string]agent.Gate{}, Model: scripted.Func(func(_ context.Context, req llm.Request) (reply llm.Message, _ error) {
		last := req.Messages[len(req.Messages)-1]
		if last.Role == llm.Tool {
			return scripted.Say("Done."), nil
		}
		for line := range strings.Lines(last.Text) {
			name, args, _ := strings.Cut(line, " ")
			reply.ToolCalls = append(reply.ToolCalls, scripted.Call("s_"+name, args))
		}
		return reply, nil
	})}
	for _, offered := range client.Status().Tools {
		config.Tools = append(config.Tools, offered.Tool)
	}
	for _, name := range gated {
		config.Gates["s_"+name] = agent.Gate{}
	}
	clerk, err := agent.New(config)
	require.NoError(t, err)
	eng, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "db"), DeferSync: true, Agents: []*agent.Agent{clerk}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, eng.Close()) })
	return desk{eng, t}
}

func (d desk) start(calls ...string) (thread string) {
	d.t.Helper()
	run, err := d.Start(d.t.Context(), engine.Input{Agent: "clerk", Text: strings.Join(calls, "\n")})
	require.NoError(d.t, err)
	return run.ThreadID
}

func (d desk) requests(thread string, status engine.RequestStatus) []engine.Request {
	requests, err := d.Requests(d.t.Context(), engine.RequestQuery{ThreadID: thread, Status: status})
	require.NoError(d.t, err)
	return requests
}

// pending waits for a request, and returns the oldest. The empty thread is all of them.
func (d desk) pending(thread string) engine.Request {
	d.t.Helper()
	var requests []engine.Request
	eventually(d.t, func() bool {
		requests = d.requests(thread, engine.RequestPending)
		return len(requests) > 0
	})
	return requests[len(requests)-1]
}

func (d desk) tryAnswer(request engine.Request, value string) error {
	_, err := d.Answer(d.t.Context(), request.RootID, engine.Answer{RequestID: request.ID, Value: json.RawMessage(value)})
	return err
}

func (d desk) answer(request engine.Request, value string) {
	d.t.Helper()
	require.NoError(d.t, d.tryAnswer(request, value))
}

// results waits for the agent's last word, and returns its tools' results.
func (d desk) results(thread string) (results []string) {
	d.t.Helper()
	var messages []llm.Message
	eventually(d.t, func() bool {
		if snapshot, err := d.Snapshot(d.t.Context(), thread, ""); err == nil {
			messages, _ = agent.Messages.Get(snapshot.State)
		}
		return len(messages) > 0 && messages[len(messages)-1].Text == "Done."
	})
	for _, m := range messages {
		if m.Role == llm.Tool {
			results = append(results, m.Text)
		}
	}
	return results
}

func (d desk) progress(thread string) (texts []string) {
	events, err := d.Events(d.t.Context(), thread, 0, 1000)
	require.NoError(d.t, err)
	for _, event := range events {
		if event.Type == engine.EventProgress {
			texts = append(texts, event.Progress)
		}
	}
	return texts
}

func named(name string) string { return `{"action":"accept","content":{"name":"` + name + `"}}` }
