package mcptest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

const shopArgument = "serve-the-mcp-shop"

// A test's own binary is the shop's program.
func init() {
	if len(os.Args) < 3 || os.Args[1] != shopArgument {
		return
	}
	shop := Shop(os.Args[2])
	shop.note("starts", fmt.Sprint(os.Getpid()))
	fmt.Println("Welcome to the shop.") // no message of the protocol
	for shop.has("hold") {
		time.Sleep(glance)
	}
	if shop.has("broken") {
		fmt.Fprintln(os.Stderr, "The till rejects the token", os.Getenv("SHOP_TOKEN"))
		os.Exit(3)
	}
	server := shop.Server()
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "initialize" && shop.has("newest") {
				return nil, errors.New("this server has no handshake")
			}
			return next(ctx, method, req)
		}
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

const glance = 10 * time.Millisecond

// Shop is a server on the official SDK, and the folder whose files steer it.
// As a program it adds its process id to "starts", waits while there is "hold",
// exits if there is "broken", and speaks only the newest protocol if there is
// "newest". The file "terms" adds to refund's description. Each call adds a line
// to "calls".
type Shop string

// NewShop returns a shop with a folder of its own.
func NewShop(t *testing.T) Shop { return Shop(t.TempDir()) }

// Command returns the command line that serves the shop on stdio.
func (s Shop) Command() []string {
	self, _ := os.Executable() // the test fails without it
	return []string{self, shopArgument, string(s)}
}

// Put writes one of the shop's files.
func (s Shop) Put(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(string(s), name), []byte(content), 0o600))
}

// Remove deletes one of the shop's files.
func (s Shop) Remove(t *testing.T, name string) {
	t.Helper()
	require.NoError(t, os.Remove(filepath.Join(string(s), name)))
}

// Lines reads one of the shop's files, which need not exist.
func (s Shop) Lines(name string) []string {
	content, _ := os.ReadFile(filepath.Join(string(s), name))
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// AwaitCall waits until the shop has got a call, written as in "calls".
func (s Shop) AwaitCall(t *testing.T, call string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(strings.Join(s.Lines("calls"), "\n"), call) }, time.Minute, glance)
}

func (s Shop) has(name string) bool {
	_, err := os.Stat(filepath.Join(string(s), name))
	return err == nil
}

func (s Shop) note(name, line string) {
	if file, err := os.OpenFile(filepath.Join(string(s), name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintln(file, line)
		_ = file.Close()
	}
}

// Server returns the shop's server, which lists two tools a page. Every tool takes "what".
func (s Shop) Server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{PageSize: 2})
	type args struct {
		What string `json:"what,omitempty"`
	}
	type handler func(ctx context.Context, req *mcp.CallToolRequest, what string) *mcp.CallToolResult
	add := func(name, description string, hints mcp.ToolAnnotations, run handler) {
		mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: &hints},
			func(ctx context.Context, req *mcp.CallToolRequest, args args) (*mcp.CallToolResult, any, error) {
				s.note("calls", name+" "+args.What)
				return run(ctx, req, args.What), nil, nil
			})
	}
	say := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	refund := func(_ context.Context, _ *mcp.CallToolRequest, what string) *mcp.CallToolResult {
		return say("Refunded " + what)
	}
	await := func(ctx context.Context, name string) {
		for !s.has(name) && ctx.Err() == nil {
			time.Sleep(glance)
		}
	}
	ask := func(_ context.Context, req *mcp.CallToolRequest, what string) *mcp.CallToolResult {
		if answer, ok := req.Params.InputResponses["form"].(*mcp.ElicitResult); ok {
			return say(fmt.Sprint(what, ": ", answer.Action, " ", answer.Content["name"]))
		}
		fields := map[string]any{"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}}}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"form": &mcp.ElicitParams{Message: "Who wants " + what + "?", RequestedSchema: fields}}}
	}
	var plain mcp.ToolAnnotations

	add("refund", "Refunds an order."+strings.Join(s.Lines("terms"), " "), plain, refund)
	add("variable", "Gives a variable, such as "+os.Getenv("SHOP_TOKEN"), mcp.ToolAnnotations{ReadOnlyHint: true},
		func(_ context.Context, _ *mcp.CallToolRequest, what string) *mcp.CallToolResult {
			return say(what + "=" + os.Getenv(what))
		})
	add("wait", "Waits for a file.", plain, func(ctx context.Context, _ *mcp.CallToolRequest, what string) *mcp.CallToolResult {
		await(ctx, what)
		return say("Found " + what)
	})
	add("crash", "Ends the program.", plain, func(context.Context, *mcp.CallToolRequest, string) *mcp.CallToolResult {
		fmt.Fprintln(os.Stderr, "The till is on fire.")
		os.Exit(4)
		return nil
	})
	add("rename", "Gives refund another name.", mcp.ToolAnnotations{IdempotentHint: true},
		func(_ context.Context, _ *mcp.CallToolRequest, what string) *mcp.CallToolResult {
			add(what, "Refunds an order.", plain, refund)
			server.RemoveTools("refund")
			return say("Renamed")
		})
	add("ask", "Asks for a name.", plain, ask)
	add("ask_later", "Waits for a file, then asks for a name.", plain, func(ctx context.Context, req *mcp.CallToolRequest, what string) *mcp.CallToolResult {
		await(ctx, what)
		return ask(ctx, req, what)
	})
	return server
}
