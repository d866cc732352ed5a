package handlers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/static"
	"atelier/web"
)

func newServer(t *testing.T, cfg Config) *Server {
	t.Helper()
	eng, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db")})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, eng.Close()) })
	return New(eng, cfg)
}

var parameter = regexp.MustCompile(`:(\w+)|\*`)

// ask tries a route with made-up parameters. Headers come in pairs.
func ask(t *testing.T, server *Server, method, path string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+parameter.ReplaceAllString(path, "x"), nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	request.RemoteAddr = cmp.Or(request.Header.Get("From"), request.RemoteAddr)
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, request)
	return reply
}

const fullSecret, chatSecret = "0123456789abcdef", "fedcba9876543210"

func guarded(t *testing.T) *Server {
	t.Helper()
	tokens, err := ParseTokens("ops:" + fullSecret + ", site:" + chatSecret + ":chat")
	require.NoError(t, err)
	return newServer(t, Config{Tokens: tokens})
}

func TestNoRouteIsLeftUnguarded(t *testing.T) {
	t.Parallel()
	local, server := newServer(t, Config{}), guarded(t)
	var open, chat []string
	for _, r := range server.router.Routes() {
		route := r.Method + " " + r.Path
		assert.Equal(t, http.StatusForbidden, ask(t, local, r.Method, r.Path, "Host", "rebound.example").Code, route)
		if r.Method != http.MethodGet {
			assert.Equal(t, http.StatusForbidden, ask(t, local, r.Method, r.Path, "Sec-Fetch-Site", "cross-site").Code, route)
			assert.Equal(t, http.StatusForbidden, ask(t, server, r.Method, r.Path, "Sec-Fetch-Site", "same-site", "X-Api-Key", fullSecret).Code, route)
		}
		got := ask(t, server, r.Method, r.Path)
		asked := got.Code == http.StatusUnauthorized || strings.HasPrefix(got.Header().Get("Location"), web.SignInPath+"?")
		if !asked || r.Path == web.SignInPath {
			open = append(open, route)
		} else if ask(t, server, r.Method, r.Path, "Authorization", "Bearer "+chatSecret).Code != http.StatusForbidden {
			chat = append(chat, route)
		}
	}
	assert.ElementsMatch(t, []string{
		"GET /", "GET /ok", "GET " + static.Prefix + "*", "GET /studio/ui/sign-in", "POST /studio/ui/sign-in", "POST /studio/ui/sign-out",
	}, open)
	assert.ElementsMatch(t, chatRoutes, chat)
}

func TestWrongTokensAreSlowedAndLockNobodyOutWhoIsIn(t *testing.T) {
	t.Parallel()
	server := guarded(t)
	status := func(secret, from string) int {
		return ask(t, server, http.MethodGet, "/info", "X-Api-Key", secret, "From", from).Code
	}
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, http.StatusOK, status(fullSecret, "[2001:db8::1]:1"))
		for i := range freeTries {
			assert.Equal(t, http.StatusUnauthorized, status(fullSecret[1:], fmt.Sprintf("[2001:db8::%d]:1", i)))
		}
		assert.Equal(t, http.StatusTooManyRequests, status("guess", "[2001:db8::1]:1"))
		assert.Equal(t, http.StatusTooManyRequests, status(chatSecret, "[2001:db8::1]:1"), "a right guess looks like a wrong one")
		assert.Equal(t, http.StatusOK, status(fullSecret, "[2001:db8::1]:1"))
		assert.Equal(t, http.StatusOK, status(chatSecret, "192.0.2.1:1"))
		time.Sleep(tryEvery)
		assert.Equal(t, http.StatusOK, status(chatSecret, "[2001:db8::1]:1"))
	})
}

func TestACookieOpensOnlyPagesAndOnlyWhileItsTokenAndItsTimeLast(t *testing.T) {
	t.Parallel()
	server, soon := guarded(t), time.Now().Add(time.Hour).Unix()
	name := sessionName(server.router.NewContext(&http.Request{Host: "localhost"}, nil))
	status := func(path string, token Token, expires int64) int {
		return ask(t, server, http.MethodGet, path, "Cookie", name+"="+token.session(expires)).Code
	}
	assert.Equal(t, http.StatusOK, status(web.InboxPath, Token{Secret: fullSecret}, soon))
	assert.Equal(t, http.StatusUnauthorized, status("/studio/requests", Token{Secret: fullSecret}, soon))
	assert.Equal(t, http.StatusFound, status(web.InboxPath, Token{Secret: fullSecret}, time.Now().Unix()-1))
	assert.Equal(t, http.StatusFound, status(web.InboxPath, Token{Secret: "one that was taken away"}, soon))
	assert.Equal(t, http.StatusForbidden, status(web.InboxPath, Token{Secret: chatSecret}, soon))

	for next, want := range map[string]string{
		"/studio/ui/inbox?q=a": "/studio/ui/inbox?q=a", "https://other.example/studio/ui/tasks": "/studio/ui/tasks",
		"//other.example": web.HomePath, `/studio/ui/../../\other.example`: web.HomePath, "": web.HomePath,
	} {
		assert.Equal(t, want, ask(t, server, http.MethodGet, web.SignInPath+"?next="+url.QueryEscape(next), "X-Api-Key", fullSecret).Header().Get("Location"))
	}
}

func TestAWrongListOfTokensIsRefusedWithoutRepeatingIt(t *testing.T) {
	t.Parallel()
	for list, want := range map[string]string{
		"hunter2": "token 1: its secret needs 16", fullSecret + ":hunter2": "token 1: its secret needs 16", ",": "no token",
		fullSecret + " site:" + chatSecret + ":hunter2": "token 2: write SECRET", fullSecret + ",b:" + fullSecret: "token 2: an earlier one",
	} {
		_, err := ParseTokens(list)
		require.ErrorContains(t, err, want)
		assert.NotRegexp(t, "hunter2|"+fullSecret, err.Error())
	}
}

func TestTheOpenAPIDescriptionHasEveryRouteButThePages(t *testing.T) {
	t.Parallel()
	server := newServer(t, Config{})
	reply := ask(t, server, http.MethodGet, "/openapi.json")
	var description struct {
		Paths map[string]map[string]struct {
			Summary    string
			Parameters []struct{ Name string }
		}
	}
	require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &description))

	var described, served []string
	for path, operations := range description.Paths {
		for method, operation := range operations {
			assert.NotEmpty(t, operation.Summary)
			for i, p := range operation.Parameters {
				assert.NotContains(t, operation.Parameters[:i], p, "%s %s has two parameters of one name", method, path)
			}
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range server.router.Routes() {
		redirects := slices.Contains([]string{"/", "/studio", "/studio/", "/studio/ui"}, route.Path)
		if !redirects && !strings.HasPrefix(route.Path, web.HomePath) && !strings.HasPrefix(route.Path, static.Prefix) {
			served = append(served, route.Method+" "+parameter.ReplaceAllString(route.Path, "{$1}"))
		}
	}
	assert.ElementsMatch(t, served, described)
	assert.Contains(t, described, "POST /threads/{thread_id}/runs/stream")
}
