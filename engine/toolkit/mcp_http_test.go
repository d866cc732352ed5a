package toolkit_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
	"atelier/engine/toolkit/mcptest"
)

func TestMCPHeadersStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	var strayed atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	t.Cleanup(other.Close)
	site := serveMCP(t, mcptest.NewShop(t).Server(), false, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("X-Key") != "open sesame":
				http.Error(w, "no", http.StatusUnauthorized)
			case r.URL.Path == "/mcp":
				http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
			case r.URL.Path == "/moved":
				http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			default:
				next.ServeHTTP(w, r)
			}
		})
	})
	headers := map[string]string{"X-Key": "open sesame"}
	assert.Equal(t, "Refunded A", textOf(t, connect(t, toolkit.MCPServer{URL: site + "/mcp", Headers: headers}), "refund", `{"what":"A"}`))
	require.ErrorContains(t, dial(t, toolkit.MCPServer{URL: site + "/moved", Headers: headers}, toolkit.MCPOptions{}).Wait(t.Context()).Err, "a redirect that Atelier does not follow")
	assert.Zero(t, strayed.Load())
	require.ErrorContains(t, dial(t, toolkit.MCPServer{URL: site}, toolkit.MCPOptions{}).Wait(t.Context()).Err, "401 Unauthorized; give a valid token")
}

func TestMCPAddressThatIsNoServer(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/page":
			_, _ = io.WriteString(w, "<html>Welcome</html>")
		case "/silent":
			<-r.Context().Done()
		case "/cut":
			panic(http.ErrAbortHandler)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	for path, want := range map[string]string{
		"/page": "its reply is not MCP", "/silent": "did not answer within 2s", "/cut": "it cannot be reached", "/gone": "404 Not Found; check that its url",
	} {
		t.Run(path, func(t *testing.T) {
			err := dial(t, toolkit.MCPServer{URL: site.URL + path + "?key=written-out", StartTimeout: 2 * time.Second}, toolkit.MCPOptions{}).Wait(t.Context()).Err
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "written-out")
		})
	}
}

func TestMCPCallOverHTTPIsSentOnce(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		reply  func(http.ResponseWriter)
		cutOff bool
	}{
		"connection cut": {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, true},
		"stream cut": {func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, ": working\n\n")
		}, true},
		"gateway gave up": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) }, true},
		"too many calls":  {func(w http.ResponseWriter) { w.WriteHeader(http.StatusTooManyRequests) }, false},
		"token expired":   {func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) }, false},
		"session expired": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var sent atomic.Int32
			client := connect(t, toolkit.MCPServer{URL: serveMCP(t, mcptest.NewShop(t).Server(), false, func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("doomed")) {
						next.ServeHTTP(w, r)
						return
					}
					sent.Add(1)
					tc.reply(w)
				})
			})})
			_, err := use(t, client, "refund", `{"what":"doomed"}`)
			if tc.cutOff {
				require.ErrorIs(t, err, tool.ErrCutOff)
			} else {
				require.ErrorContains(t, err, "did not run")
				require.NotErrorIs(t, err, tool.ErrCutOff)
			}
			assert.Equal(t, "Refunded B", textOf(t, client, "refund", `{"what":"B"}`))
			assert.EqualValues(t, 1, sent.Load())
		})
	}
}

func TestMCPServerThatGoesAwayIsReported(t *testing.T) {
	t.Parallel()
	server := mcptest.NewShop(t).Server()
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(site.Close)
	client := connect(t, toolkit.MCPServer{URL: site.URL})
	require.NoError(t, site.Listener.Close())
	_, err := use(t, client, "refund", `{}`)
	require.ErrorContains(t, err, "did not run, because the MCP server s is not available: it cannot be reached")
	require.NotErrorIs(t, err, tool.ErrCutOff)
	eventually(t, func() bool { return client.Status().Err != nil })
	site.CloseClientConnections()
}
