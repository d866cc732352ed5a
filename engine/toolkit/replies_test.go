package toolkit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
	"atelier/engine/toolkit/mcptest"
)

// The server has the call and restarts. The SDK resumes the stream with a GET,
// which the new process refuses with a JSON-RPC error.
func TestAnMCPServerThatRestartsDuringACallLeavesItsOutcomeUnknown(t *testing.T) {
	t.Parallel()
	client := connect(t, toolkit.MCPServer{URL: serveMCP(t, mcptest.NewShop(t).Server(), false, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch r.Body = io.NopCloser(bytes.NewReader(body)); {
			case bytes.Contains(body, []byte("doomed")):
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, "id: 1\ndata: \n\n")
			case r.Header.Get("Last-Event-ID") != "":
				w.WriteHeader(http.StatusNotFound)
				_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`)
			default:
				next.ServeHTTP(w, r)
			}
		})
	})})
	_, err := use(t, client, "refund", `{"what":"doomed"}`)
	require.ErrorIs(t, err, tool.ErrCutOff)
}

func TestACommandThatRepeatsItsKeyIsMasked(t *testing.T) {
	t.Parallel()
	mail, err := toolkit.Command{
		ToolSpec: llm.ToolSpec{Name: "mail", Description: "Mails.", Parameters: json.RawMessage(`{"type":"object"}`)},
		Run:      []string{"sh", "-c", `echo "401 for url: /send?key=$API_KEY" >&2; exit 1`}, Env: map[string]string{"API_KEY": "sk-live-123456789"},
	}.Tool()
	require.NoError(t, err)
	_, err = mail.Run(t.Context(), tool.Call{Args: json.RawMessage(`{}`)})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "sk-live-123456789")
}

func TestASettingIsNotTakenForASecret(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"delivered":"2024-05-01"}`) }))
	t.Cleanup(site.Close)
	track, err := toolkit.HTTP{
		ToolSpec: llm.ToolSpec{Name: "track", Description: "Tracks.", Parameters: json.RawMessage(`{"type":"object"}`)},
		Method:   "GET", URL: site.URL + "/${SHIPPING_VERSION}/track", Vars: map[string]string{"SHIPPING_VERSION": "2024"},
	}.Tool()
	require.NoError(t, err)
	result, err := track.Run(t.Context(), tool.Call{Args: json.RawMessage(`{}`)})
	require.NoError(t, err)
	assert.Contains(t, result.Text, "2024-05-01")
}

func TestAFormWithALookAheadIsShown(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ask", Description: "Asks."}, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Mail?", RequestedSchema: json.RawMessage(
			`{"type":"object","properties":{"mail":{"type":"string","format":"email","pattern":"^(?!\\.).+@.+$"}}}`)})
		return nil, nil, err
	})
	d := newDesk(t, connect(t, toolkit.MCPServer{URL: serveMCP(t, server, false, nil)}))
	thread := d.start("ask {}")
	assert.Contains(t, string(d.pending(thread).Value), `"format":"email"`)
}

func TestThePasswordOfADatabaseURLIsMasked(t *testing.T) {
	t.Parallel()
	err := dial(t, toolkit.MCPServer{
		Run:     []string{"sh", "-c", "echo auth failed with password pw12345678 >&2; exit 2"},
		Secrets: map[string]string{"DB": "postgres://u:pw12345678@h/db"},
	}, toolkit.MCPOptions{}).Wait(t.Context()).Err
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "pw12345678")
}

func TestAGatewayThatGivesUpMayHaveLetTheCallThrough(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	t.Cleanup(site.Close)
	refund, err := toolkit.HTTP{
		ToolSpec: llm.ToolSpec{Name: "refund", Description: "Refunds.", Parameters: json.RawMessage(`{"type":"object"}`)}, Method: "POST", URL: site.URL,
	}.Tool()
	require.NoError(t, err)
	_, err = refund.Run(t.Context(), tool.Call{Args: json.RawMessage(`{}`)})
	assert.ErrorContains(t, err, "may have taken effect")
}
