package toolkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

// site is a loopback server that keeps the requests that it gets.
type site struct {
	*httptest.Server
	mu      sync.Mutex
	lines   []string
	headers http.Header
}

func newSite(t *testing.T, handle http.HandlerFunc) *site {
	t.Helper()
	s := unstartedSite(t, handle)
	s.Start()
	return s
}

func unstartedSite(t *testing.T, handle http.HandlerFunc) *site {
	s := &site{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.lines, s.headers = append(s.lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body))), r.Header
		s.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// got has the method, target and body of each request.
func (s *site) got() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lines
}

// header is the last request's.
func (s *site) header(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers.Get(name)
}

// deafURL has a port that this test holds, but on which it does not listen.
func deafURL(t *testing.T) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", newSite(t, http.NotFound).Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func respond(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = []string{contentType}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func httpTool(method, base, path string) toolkit.HTTP {
	parameters := json.RawMessage(`{"type":"object","properties":{"id":{},"amount":{}}}`)
	return toolkit.HTTP{
		ToolSpec: llm.ToolSpec{Name: "job", Parameters: parameters},
		Method:   method, URL: "${BASE}" + path, Vars: map[string]string{"BASE": base},
	}
}

func runTool(ctx context.Context, made tool.Tool, args string) (string, error) {
	result, err := made.Run(ctx, tool.Call{ID: "call-1", Args: json.RawMessage(args)})
	return result.Text, err
}

func send(t *testing.T, h toolkit.HTTP, args string) (string, error) {
	t.Helper()
	made, err := h.Tool()
	require.NoError(t, err)
	return runTool(t.Context(), made, args)
}

func TestHTTPArgumentsFindTheirPlaces(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ method, path, args, want string }{
		{"POST", "/o/{id}/refund", `{"id":"A-17","amount":100.10}`, `POST /o/A-17/refund {"amount":100.10}`},
		{"PUT", "/o/{id}", `{"id":12345678901234567890,"x":{"n":1e400}}`, `PUT /o/12345678901234567890 {"x":{"n":1e400}}`},
		{"POST", "/o/{id}", `{"id":1,"to":"R&D <b>"}`, `POST /o/1 {"to":"R&D <b>"}`},
		{"POST", "/o/{id}", `{"id":true}`, `POST /o/true {}`},
		{"DELETE", "/o/{id}", `{"id":"a"}`, `DELETE /o/a`},
		{"GET", "/o/{id}", `{"id":"a/b?c#d%2F é:@"}`, `GET /o/a%2Fb%3Fc%23d%252F%20%C3%A9%3A%40`},
		{"GET", "/café au lait/{id}", `{"id":"a/b"}`, `GET /caf%C3%A9%20au%20lait/a%2Fb`},
		{"GET", "/o/{id}/{amount}", `{"id":"{amount}","amount":"${BASE}"}`, `GET /o/%7Bamount%7D/%24%7BBASE%7D`},
		{"GET", "/o/{id}.json", `{"id":"v1..2"}`, `GET /o/v1..2.json`},
		{"GET", "?q={id}&v=a b", `{"id":"x&v=2"}`, `GET /?q=x%26v%3D2&v=a%20b`},
		{"GET", "/o?v=1", `{"amount":1.50,"tag":["a",2],"no":null,"f":{"a":1}}`, `GET /o?v=1&amount=1.50&f=%7B%22a%22%3A1%7D&tag=a&tag=2`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			api := newSite(t, respond(200, "application/json", `{"n":1.10}`))
			result, err := send(t, httpTool(tc.method, api.URL, tc.path), tc.args)
			require.NoError(t, err)
			assert.Equal(t, `{"n":1.10}`, result)
			assert.Equal(t, []string{tc.want}, api.got())
			assert.Equal(t, "call-1", api.header("Idempotency-Key"))
		})
	}
}

func TestHTTPVariablesAreOnlyText(t *testing.T) {
	t.Parallel()
	api := newSite(t, respond(204, "", ""))
	h := httpTool("POST", api.URL+"/{id}/", "/pay?key=${KEY}")
	h.Vars["KEY"] = "a&b={id}"
	h.Headers = map[string]string{"authorization": "Bearer ${KEY}", "Content-Type": "application/x-www-form-urlencoded"}
	result, err := send(t, h, `{"id":"x y","amount":1.0}`)
	require.NoError(t, err)
	assert.Equal(t, "204 No Content", result)
	assert.Equal(t, []string{"POST /%7Bid%7D/pay?key=a%26b%3D%7Bid%7D amount=1.0&id=x+y"}, api.got())
	assert.Equal(t, "Bearer a&b={id}", api.header("Authorization"))

	delete(h.Vars, "KEY")
	_, err = send(t, h, `{}`)
	require.ErrorContains(t, err, "there is no value for KEY")
	assert.Len(t, api.got(), 1)
}

func TestHTTPArgumentsCannotChangeTheRequest(t *testing.T) {
	t.Parallel()
	api := newSite(t, http.NotFound)
	for args, want := range map[string]string{
		`{"id":""}`: "would change", `{"id":" "}`: "would change", `{"id":"."}`: "would change", `{"id":".."}`: "would change",
		`{"id":"../a"}`: "would change", `{"id":"a\\.."}`: "would change", `{"id":"..;a"}`: "would change",
		`{}`: "id is missing", `{"id":null}`: "must be text", `{"id":["a"]}`: "must be text",
		`{"id":"a","shop_id":"2"}`: "set by the tool", `{"id":"a","SHOP.ID":"2"}`: "set by the tool", `{"id":"a","shop_id[]":"2"}`: "set by the tool",
	} {
		for _, method := range []string{"GET", "POST"} {
			_, err := send(t, httpTool(method, api.URL, "/o/{id}/x?shop_id=1"), args)
			require.ErrorContains(t, err, want, args)
			assert.NotErrorIs(t, err, tool.ErrCutOff)
		}
	}
	assert.Empty(t, api.got())
}

func TestWrongHTTPToolsAreRefusedBeforeUse(t *testing.T) {
	t.Parallel()
	const host = "would let the model choose the url's scheme, host or port"
	for address, want := range map[string]string{
		"{id}": host, "{id}://example.com/": host, "https://{id}/": host, "https://{id}.example.com/": host, "https://example.com{id}": host,
		"https://example.com:{id}/": host, "https://{id}@example.com/": host, "https:///{id}": host, "//{id}/": host,
		"${BASE}{id}": host, "${UNSET}{id}": host, "${UNSET}://{id}/": host,
		"${HALF}/{id}":                   "must be a whole address",
		"example.com/{id}":               "must be a whole address",
		"ftp://example.com/":             "must be a whole address",
		"${UNSET}/{order}":               "{order}, which is not among the parameters (amount, id)",
		"https://example.com/{id":        "brace without its pair",
		"https://example.com/#{id}":      "holds a #",
		"https://example.com/?a=1&{id}":  "choose a name in the url's query",
		"https://example.com/?amount=10": "already sets amount",
	} {
		h := httpTool("GET", "https://example.com", "")
		h.URL, h.Vars["HALF"] = address, "https:/"
		_, err := h.Tool()
		assert.ErrorContains(t, err, want, address)
	}
	for want, headers := range map[string]map[string]string{
		"cannot name a header":    {"X Y": "1"},
		"is set for each request": {"idempotency-key": "1"},
		"given twice":             {"X-A": "1", "x-a": "2"},
		"cannot go in a header":   {"X-A": "{id}"},
		"holds a line break":      {"X-A": "${KEY}"},
	} {
		h := httpTool("GET", "https://example.com", "")
		h.Headers, h.Vars["KEY"] = headers, "hunter2\nX: 1"
		_, err := h.Tool()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHTTPRedirectsStayOnTheHost(t *testing.T) {
	t.Parallel()
	other := newSite(t, http.NotFound)
	api := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if to, ok := map[string]string{"/away": other.URL, "/near": "/here", "/loop": "/loop"}[r.URL.Path]; ok {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, "here")
	})
	for _, tc := range [][2]string{{"POST", "/near"}, {"POST", "/away"}, {"GET", "/away"}, {"GET", "/loop"}} {
		_, err := send(t, httpTool(tc[0], api.URL, tc[1]), `{}`)
		require.ErrorContains(t, err, "307 Temporary Redirect, and its redirect to")
	}
	assert.NotContains(t, strings.Join(api.got(), "\n"), "/here")
	assert.Empty(t, other.got())

	result, err := send(t, httpTool("GET", api.URL, "/near"), `{}`)
	require.NoError(t, err)
	assert.Equal(t, "here", result)
}

func TestHTTPRequestIsNotResentWhenItsConnectionBreaks(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"POST", "DELETE"} {
		api := newSite(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/break" {
				panic(http.ErrAbortHandler)
			}
		})
		made, err := httpTool(method, api.URL, "/{id}").Tool()
		require.NoError(t, err)
		// The first call would leave a connection for the second to reuse.
		_, err = runTool(t.Context(), made, `{"id":"warm"}`)
		require.NoError(t, err)
		_, err = runTool(t.Context(), made, `{"id":"break"}`)
		require.ErrorIs(t, err, tool.ErrCutOff)
		assert.Len(t, api.got(), 2)
	}
}

func TestHTTPFailuresSayWhetherTheCallMayHaveTakenEffect(t *testing.T) {
	t.Parallel()
	partial := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			w.WriteHeader(status)
		}
	}
	untrusted := unstartedSite(t, http.NotFound)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	for want, tc := range map[string]struct {
		base   string
		cutOff bool
	}{
		"cannot be reached (connect: connection refused)": {deafURL(t), false},
		"cannot be reached (tls: failed to verify":        {untrusted.URL, false},
		"answered 402 Payment Required: no funds":         {newSite(t, respond(402, "text/plain", "no funds")).URL, false},
		"xx\n[reply cut at 8 KiB]":                        {newSite(t, respond(500, "text/plain", strings.Repeat("x", 1<<20))).URL, false},
		"answered 409 Conflict":                           {newSite(t, partial(409)).URL, false},
		"got 200 OK from POST ${BASE}/pay, but not the":   {newSite(t, partial(200)).URL, true},
	} {
		_, err := send(t, httpTool("POST", tc.base, "/pay"), `{}`)
		require.ErrorContains(t, err, want)
		assert.Equal(t, tc.cutOff, errors.Is(err, tool.ErrCutOff), want)
		assert.Less(t, len(err.Error()), 9<<10)
	}

	slow := httpTool("POST", newSite(t, hang).URL, "/pay")
	slow.Timeout = time.Second
	_, err := send(t, slow, `{}`)
	require.ErrorIs(t, err, tool.ErrCutOff)
	assert.ErrorContains(t, err, "its timeout of 1s passed")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	made, err := httpTool("POST", newSite(t, func(w http.ResponseWriter, r *http.Request) { stop(); hang(w, r) }).URL, "/pay").Tool()
	require.NoError(t, err)
	_, err = runTool(ctx, made, `{}`)
	assert.ErrorIs(t, err, tool.ErrCutOff)
}

func TestHTTPRepliesBecomeText(t *testing.T) {
	t.Parallel()
	late := strings.Repeat(" ", 2000) + `"é"`
	for _, tc := range []struct{ kind, body, want string }{
		{"application/json", late, late},
		{"text/plain; charset=iso-8859-1", "caf\xe9", "café"},
		{"application/pdf", "%PDF\x00", "[200 OK with a body that is not text (application/pdf), which is left out]"},
		{"text/plain", strings.Repeat("x", 1<<20), strings.Repeat("x", 256<<10) + "\n[reply cut at 256 KiB]"},
	} {
		result, err := send(t, httpTool("GET", newSite(t, respond(200, tc.kind, tc.body)).URL, ""), `{}`)
		require.NoError(t, err)
		assert.Equal(t, tc.want, result)
	}
}

func TestHTTPVariablesStayOutOfResults(t *testing.T) {
	t.Parallel()
	const token = "s3cr3t/+<&> é=tail"
	quoted, err := json.Marshal(token)
	require.NoError(t, err)
	pad := strings.Repeat("x", 8<<10-6)
	for echo, want := range map[string]string{
		token: "${A}", url.QueryEscape(token): "${A}", url.PathEscape(token): "${A}", html.EscapeString(token): "${A}",
		string(quoted): `"${A}"`, `s3cr3t\/\u002B<&> \u00e9=tail`: "${A}",
		pad + token:                      pad + "${A}",
		"Cannot POST /hooks/T0/B1xyz":    "Cannot POST ${BASE}",
		"Basic bWU6cGFzc3dvcmQx":         "Basic ${BASE}",
		"https://example.com/v1/receipt": "https://example.com/v1/receipt",
		"pin 4711 in eu":                 "pin ${MY_PIN} in eu",
	} {
		for _, status := range []int{200, 401} {
			base := strings.Replace(newSite(t, respond(status, "text/plain", echo)).URL, "//", "//me:password1@", 1)
			h := httpTool("POST", base+"/hooks/T0/B1xyz", "")
			h.Vars["A"], h.Vars["MY_PIN"], h.Vars["REGION"] = token, "4711", "eu"
			h.Vars["SITE"] = "https://example.com/v1"
			said, err := send(t, h, `{}`)
			if err != nil {
				said = err.Error()
			}
			assert.Contains(t, said, want)
			assert.NotContains(t, said, "s3cr3t")
		}
	}
}

func TestHTTPVersionFollowsTheRequestButNotItsVariables(t *testing.T) {
	t.Parallel()
	version := func(change func(*toolkit.HTTP)) string {
		h := httpTool("POST", "https://example.com", "/pay")
		change(&h)
		made, err := h.Tool()
		require.NoError(t, err)
		assert.Equal(t, h.Method == http.MethodGet, made.Idempotent)
		return made.Version
	}
	same := version(func(*toolkit.HTTP) {})
	assert.Equal(t, same, version(func(h *toolkit.HTTP) { h.Vars["BASE"] = "https://example.org" }))
	assert.NotEqual(t, same, version(func(h *toolkit.HTTP) { h.Method = http.MethodGet }))
	assert.NotEqual(t, same, version(func(h *toolkit.HTTP) { h.URL += "/all" }))
	assert.NotEqual(t, same, version(func(h *toolkit.HTTP) { h.Headers = map[string]string{"X-Live": "1"} }))
}
