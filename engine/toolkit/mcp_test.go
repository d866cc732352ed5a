//go:build unix

package toolkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
	"atelier/engine/toolkit/mcptest"
)

const shopToken = "tok-93f1a7c2e5"

func withToken(shop mcptest.Shop) toolkit.MCPServer {
	return toolkit.MCPServer{Run: shop.Command(), Env: map[string]string{"SHOP_TOKEN": shopToken}, Secrets: map[string]string{"TOKEN": shopToken}}
}

func pidOf(t *testing.T, line string) int {
	t.Helper()
	pid, err := strconv.Atoi(line)
	require.NoError(t, err)
	return pid
}

func TestMCPProgramGetsOnlyItsOwnVariablesAndCannotLeakThem(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "ours")
	cache := filepath.Join(t.TempDir(), "shop.json")
	client := dial(t, withToken(mcptest.NewShop(t)), toolkit.MCPOptions{Cache: cache})
	require.Len(t, client.Wait(t.Context()).Tools, 7, "every page")

	assert.Equal(t, "ANTHROPIC_API_KEY=", textOf(t, client, "variable", `{"what":"ANTHROPIC_API_KEY"}`))
	assert.Equal(t, "PATH="+os.Getenv("PATH"), textOf(t, client, "variable", `{"what":"PATH"}`))
	assert.Equal(t, "SHOP_TOKEN=${TOKEN}", textOf(t, client, "variable", `{"what":"SHOP_TOKEN"}`))
	saved, err := os.ReadFile(cache)
	require.NoError(t, err)
	assert.Contains(t, string(saved), "such as ${TOKEN}")
	for remote, want := range map[string]bool{"variable": true, "rename": true, "refund": false} {
		assert.Equal(t, want, toolOf(t, client, remote).Idempotent, remote)
	}
}

func TestMCPProgramThatCannotStart(t *testing.T) {
	t.Parallel()
	broken := mcptest.NewShop(t)
	broken.Put(t, "broken", "")
	for want, server := range map[string]toolkit.MCPServer{
		"the program no-such-server was not found; install it": {Run: []string{"no-such-server"}},
		`there is no program "npx …"; give only the program`:   {Run: []string{"npx -y @shop/server --key " + shopToken}},
		"there is no folder /no/such/folder":                   {Run: []string{"cat"}, Dir: "/no/such/folder"},
		"did not answer within 200ms":                          {Run: []string{"sleep", "600"}, StartTimeout: 200 * time.Millisecond},
		"The till rejects the token ${TOKEN}":                  withToken(broken),
		"sh ended (exit status 7)":                             {Run: []string{"sh", "-c", "exit 7"}},
	} {
		t.Run(want, func(t *testing.T) {
			err := dial(t, server, toolkit.MCPOptions{}).Wait(t.Context()).Err
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), shopToken)
		})
	}
}

func TestMCPProgramThatDiesCutsItsCallOffAndIsStartedAgain(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	client := connect(t, withToken(shop))
	shop.Put(t, "broken", "")
	_, err := use(t, client, "crash", `{}`)
	require.ErrorIs(t, err, tool.ErrCutOff)
	assert.Regexp(t, `(?s)exit status 4.*The till is on fire`, err.Error())

	_, err = use(t, client, "refund", `{"what":"A"}`)
	require.ErrorContains(t, err, "s_refund did not run, because the MCP server s is not available")
	require.NotErrorIs(t, err, tool.ErrCutOff)
	require.ErrorContains(t, client.Status().Err, "exit status 3")

	shop.Remove(t, "broken")
	eventually(t, func() bool { return client.Status().Err == nil })
	assert.Equal(t, "Refunded B", textOf(t, client, "refund", `{"what":"B"}`))
	assert.Equal(t, []string{"crash ", "refund B"}, shop.Lines("calls"))
}

func TestMCPTimeoutAndStopCutACallOffAndKeepTheServer(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	client := connect(t, toolkit.MCPServer{Run: shop.Command(), Timeout: 2 * time.Second})
	_, err := use(t, client, "wait", `{"what":"never"}`)
	require.ErrorIs(t, err, tool.ErrCutOff)

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	wait := toolOf(t, client, "wait")
	go func() {
		_, err := wait.Run(ctx, tool.Call{Args: json.RawMessage(`{"what":"stop"}`)})
		ended <- err
	}()
	shop.AwaitCall(t, "wait stop")
	stop()
	require.ErrorIs(t, <-ended, tool.ErrCutOff)
	_, err = wait.Run(ctx, tool.Call{Args: json.RawMessage(`{"what":"unsent"}`)})
	require.Equal(t, context.Canceled, err)

	assert.Equal(t, "Refunded A", textOf(t, client, "refund", `{"what":"A"}`))
	assert.Equal(t, []string{"wait never", "wait stop", "refund A"}, shop.Lines("calls"))
	assert.Len(t, shop.Lines("starts"), 1)
}

func TestMCPProgramThatHangsIsReplaced(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	client := connect(t, toolkit.MCPServer{Run: shop.Command(), Timeout: time.Second, StartTimeout: 5 * time.Second})
	require.NoError(t, syscall.Kill(pidOf(t, shop.Lines("starts")[0]), syscall.SIGSTOP))
	// The arguments are more than the pipe holds.
	_, err := use(t, client, "refund", `{"what":"`+strings.Repeat("A", 1<<20)+`"}`)
	require.ErrorIs(t, err, tool.ErrCutOff)
	eventually(t, func() bool { return len(shop.Lines("starts")) > 1 })
	assert.Equal(t, "Refunded B", textOf(t, client, "refund", `{"what":"B"}`))
}

func TestMCPProgramTakesItsChildrenWithIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	client := dial(t, toolkit.MCPServer{Dir: dir, Run: append([]string{"sh", "-c", `sleep 600 >alive 2>&1 & exec "$@"`, "sh"}, mcptest.NewShop(t).Command()...)}, toolkit.MCPOptions{})
	alive, err := os.Open(filepath.Join(dir, "alive"))
	require.NoError(t, err)
	defer func() { _ = alive.Close() }()
	require.NoError(t, client.Wait(t.Context()).Err)
	client.Close()
	_, err = alive.Read(make([]byte, 1))
	require.EqualError(t, err, "EOF")
	_, err = use(t, client, "refund", `{}`)
	require.ErrorContains(t, err, "did not run")
}

func TestMCPToolListFollowsTheServer(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http", "stateless http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			shop := mcptest.NewShop(t)
			server := toolkit.MCPServer{Run: shop.Command()}
			if transport != "stdio" {
				server = toolkit.MCPServer{URL: serveMCP(t, shop.Server(), transport != "http", nil)}
			}
			client := connect(t, server)
			old := toolOf(t, client, "refund")
			textOf(t, client, "rename", `{"what":"repay"}`)
			eventually(t, func() bool {
				var names string
				for _, offered := range client.Status().Tools {
					names += offered.Name
				}
				return strings.Contains(names, "s_repay") && !strings.Contains(names, "s_refund")
			})
			_, err := old.Run(t.Context(), tool.Call{Args: json.RawMessage(`{}`)})
			require.ErrorContains(t, err, "has changed or removed it")
		})
	}
}

func TestRememberedMCPToolWaitsForItsServerAndMustBeTheSame(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	server, options := toolkit.MCPServer{Run: shop.Command()}, toolkit.MCPOptions{Cache: filepath.Join(t.TempDir(), "mcp", "shop.json")}
	require.True(t, dial(t, server, options).Wait(t.Context()).Listed)

	for terms, want := range map[string]string{"": "Refunded A", "Twice over.": "has changed or removed it"} {
		shop.Put(t, "terms", "")
		require.True(t, dial(t, server, options).Wait(t.Context()).Listed)
		shop.Put(t, "terms", terms)
		shop.Put(t, "hold", "")
		d := newDesk(t, dial(t, server, options))
		thread := d.start(`refund {"what":"A"}`)
		eventually(t, func() bool { return len(d.progress(thread)) > 0 })
		shop.Remove(t, "hold")
		assert.Contains(t, d.results(thread)[0], want)
	}
	assert.Equal(t, []string{"refund A"}, shop.Lines("calls"))
}

func TestMCPUpdateLetsARunningCallFinish(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	client := connect(t, withToken(shop))
	d := newDesk(t, client)
	thread := d.start(`wait {"what":"go"}`)
	shop.AwaitCall(t, "wait go")

	client.Update(withToken(shop))
	assert.True(t, client.Status().Listed, "nothing has changed")
	rotated := withToken(shop)
	rotated.Env["SHOP_TOKEN"], rotated.Secrets["TOKEN"] = "tok-another-one", "tok-another-one"
	client.Update(rotated)
	assert.Equal(t, []string{"Refunded A"}, d.results(d.start(`refund {"what":"A"}`)), "a new key leaves the tools the same")
	require.Len(t, shop.Lines("starts"), 2)

	shop.Put(t, "go", "")
	assert.Equal(t, []string{"Found go"}, d.results(thread))
	first := pidOf(t, shop.Lines("starts")[0])
	eventually(t, func() bool { return syscall.Kill(first, 0) != nil })

	client.Update(toolkit.MCPServer{Unavailable: errors.New("TOKEN is not set")})
	_, err := use(t, client, "refund", `{}`)
	require.ErrorContains(t, err, "is not available: TOKEN is not set")
}
