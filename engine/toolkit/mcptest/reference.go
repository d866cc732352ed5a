// Package mcptest has MCP servers for tests: the reference servers, which others
// wrote, and a shop that can be made to stall, crash and change.
package mcptest

import (
	"bufio"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Reference returns the program of a reference server, "everything" or
// "filesystem". Without it the test is skipped, or fails if the CI variable is set.
func Reference(t *testing.T, name string) string {
	t.Helper()
	program, err := exec.LookPath("mcp-server-" + name)
	if err != nil {
		missing := "mcp-server-" + name + " is not on PATH: install it with `npm install -g @modelcontextprotocol/server-" + name + "@2026.8.31`"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	return program
}

// onLoopback has a Node server, which would take a fixed port on every
// interface, take a free one on loopback and print it.
const onLoopback = `import {Server} from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
	return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
};`

// EverythingOverHTTP serves server-everything until the test ends, and returns its URL.
func EverythingOverHTTP(t *testing.T) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", "--import", "data:text/javascript,"+url.PathEscape(onLoopback), Reference(t, "everything"), "streamableHttp")
	cmd.Env = []string{}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by then
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return "http://127.0.0.1:" + port + "/mcp"
		}
	}
	t.Fatal("server-everything ended before it listened")
	return ""
}
