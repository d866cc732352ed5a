package toolkit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

// oddServer lists and answers what the SDK would not let a server add.
func oddServer(t *testing.T, schemas map[string]string, reply func(name string) (mcp.Result, error)) *toolkit.MCPClient {
	server := mcp.NewServer(&mcp.Implementation{Name: "odd"}, nil)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			switch method {
			case "tools/list":
				list := &mcp.ListToolsResult{}
				for name, schema := range schemas {
					list.Tools = append(list.Tools, &mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)})
				}
				return list, nil
			case "tools/call":
				return reply(req.(*mcp.CallToolRequest).Params.Name)
			}
			return next(ctx, method, req)
		}
	})
	return connect(t, toolkit.MCPServer{URL: serveMCP(t, server, false, nil), Secrets: map[string]string{"KEY": "key-0123456789"}})
}

func contents(parts ...mcp.Content) *mcp.CallToolResult { return &mcp.CallToolResult{Content: parts} }

func saying(text string) mcp.Content { return &mcp.TextContent{Text: text} }

func TestMCPToolNamesSuitEveryProviderAndStayApart(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "shop_orders", toolkit.MCPToolName("shop", "orders"))
	long := strings.Repeat("x", 100)
	for _, server := range []string{"shop", "1password", "github.com/acme/Brave Search", long} {
		var names []string
		for _, remote := range []string{"a_b", "a.b", "a/b", "aéb", long + "1", long + "2"} {
			name := toolkit.MCPToolName(server, remote)
			assert.Regexp(t, `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`, name)
			assert.True(t, strings.HasPrefix(name, toolkit.MCPToolPrefix(server)))
			assert.NotContains(t, names, name)
			names = append(names, name)
		}
	}
}

func TestMCPToolWithAnUnusableSchemaIsLeftOut(t *testing.T) {
	t.Parallel()
	client := oddServer(t, map[string]string{
		"bare":     `{}`,
		"a.b":      `{"type":"object","properties":{"to":{"type":"string","pattern":"^(?!\\.).+@.+$"}}}`,
		"list":     `{"type":"array"}`,
		"dangling": `{"type":"object","properties":{"a":{"$ref":"#/nowhere"}}}`,
	}, func(name string) (mcp.Result, error) { return contents(saying(name)), nil })
	status := client.Status()
	assert.Len(t, status.Tools, 2)
	assert.Regexp(t, `(?s)^tool s_dangling: .*\ntool s_list: `, strings.Join(slices.Sorted(slices.Values(status.Skipped)), "\n"))
	assert.Equal(t, "a.b", textOf(t, client, "a.b", `{}`))
}

func TestEditIsCheckedAgainstTheSchemaOfAnyDraft(t *testing.T) {
	t.Parallel()
	for _, draft := range []string{"http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"} {
		t.Run(draft, func(t *testing.T) {
			d := newDesk(t, oddServer(t, map[string]string{
				"pay": `{"$schema":"` + draft + `","type":"object","properties":{"sum":{"$ref":"#/definitions/sum"}},"definitions":{"sum":{"type":"number"}}}`,
			}, func(string) (mcp.Result, error) { return contents(saying("Paid")), nil }), "pay")
			thread := d.start(`pay {"sum":1}`)
			request := d.pending(thread)
			require.ErrorContains(t, d.tryAnswer(request, `{"type":"edit","edited_action":{"args":{"sum":"two"}}}`), "want number")
			d.answer(request, `{"type":"edit","edited_action":{"args":{"sum":2}}}`)
			assert.Contains(t, d.results(thread)[0], "Paid")
		})
	}
}

func TestMCPResultsAreBoundedAndFitForAModel(t *testing.T) {
	t.Parallel()
	gif := []byte("GIF89a")
	cases := map[string]struct {
		reply  *mcp.CallToolResult
		want   string
		images int
	}{
		"long":       {contents(saying(strings.Repeat("a", 256<<10-4) + "key-0123456789" + strings.Repeat("b", 90))), "aa${KEY}\n[output cut: 100 more bytes]", 0},
		"nul":        {contents(saying("a\x00b")), "a\uFFFDb", 0},
		"audio":      {contents(&mcp.AudioContent{Data: []byte("beep"), MIMEType: "audio/wav"}), "[left out: 4 bytes of audio/wav", 0},
		"svg":        {contents(&mcp.ImageContent{Data: []byte("<svg/>"), MIMEType: "image/svg+xml"}), "left out: 6 bytes of image/svg+xml", 0},
		"huge":       {contents(&mcp.ImageContent{Data: bytes.Repeat(gif, 700_000)}), "left out: an image of 4200000 bytes", 0},
		"many":       {contents(slices.Repeat([]mcp.Content{&mcp.ImageContent{Data: gif, MIMEType: "image/png"}}, 9)...), "after the first 8", 8},
		"structured": {&mcp.CallToolResult{Content: []mcp.Content{saying("Found one.")}, StructuredContent: map[string]any{"a": "<b>"}}, "Found one.\n{\"a\":\"<b>\"}", 0},
	}
	schemas := map[string]string{"refused": `{}`}
	for name := range cases {
		schemas[name] = `{}`
	}
	client := oddServer(t, schemas, func(name string) (mcp.Result, error) {
		if name == "refused" {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "key-0123456789 has expired"}
		}
		return cases[name].reply, nil
	})
	for name, tc := range cases {
		result, err := use(t, client, name, `{}`)
		require.NoError(t, err, name)
		assert.Contains(t, result.Text[max(0, len(result.Text)-200):], tc.want)
		assert.Len(t, result.Images, tc.images, name)
		for _, image := range result.Images {
			assert.Equal(t, "image/gif", image.MediaType)
		}
	}
	_, err := use(t, client, "refused", `{}`)
	require.EqualError(t, err, "s_refused failed: ${KEY} has expired")
	require.NotErrorIs(t, err, tool.ErrCutOff)
}
