package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// chat is an incoming webhook that holds each post until the test takes it.
func chat(t *testing.T) (address string, posts <-chan gjson.Result) {
	t.Helper()
	taken := make(chan gjson.Result)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
		select {
		case taken <- gjson.ParseBytes(body):
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/hooks/secret", taken
}

func TestAScheduledRunTellsOfItsRequestAndOfItsEnd(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	address, posts := chat(t)
	s := start(t, term.dir, "serve", "--notify-url", address, "--public-url", "https://agents.example.com/")
	_, page := s.request(t, http.MethodGet, "agents/clerk", nil)
	thread, _ := s.request(t, http.MethodPost, runNowForm.FindStringSubmatch(page)[1], url.Values{"schedule": {"payday"}})

	waiting := <-posts
	assert.Equal(t, "request_waiting", waiting.Get("event").String())
	assert.Equal(t, "https://agents.example.com"+thread, waiting.Get("link").String())
	assert.Regexp(t, "^clerk is waiting for you: https://agents.example.com"+thread+"\n```\npayday .*\n\npay {\"amount\":500}\n```$", waiting.Get("text").String())

	term.exits(0, "answer", waiting.Get("request_id").String(), "respond", "<!channel> @all ``` & more")
	term.exits(0, "run", "clerk", "thanks", "--thread", waiting.Get("thread_id").String())
	ended := <-posts
	assert.Equal(t, "scheduled_run_ended", ended.Get("event").String())
	assert.Contains(t, ended.Get("text").String(), "The scheduled run of clerk has finished")
	assert.Contains(t, ended.Get("text").String(), "&lt;!channel&gt; @\u200ball ''' &amp; more")

	next := term.json(3, "run", "clerk", "pay").Get("requests.0.id")
	assert.Equal(t, next.String(), (<-posts).Get("request_id").String(), "what a person says there later is no news")
}

var runNowForm = regexp.MustCompile(`action="([^"]+/schedules[^"]*)"`)

func TestANoticeHoldsUpNoRunAndOutlastsACrash(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	address, posts := chat(t)
	stuck, _ := chat(t)
	s := start(t, term.dir, "serve", "--notify-url", stuck)
	answered := term.json(3, "run", "clerk", "pay").Get("requests.0.id").String()
	term.exits(0, "answer", answered, "approve")
	waiting := term.json(3, "run", "clerk", "pay").Get("requests.0.id").String()
	s.end(os.Kill)

	require.NoError(t, os.WriteFile(filepath.Join(term.dir, ".env"), []byte("ATELIER_NOTIFY_URL="+address), 0o600))
	running := term.begin("Thread", "run", "clerk", "hello")
	assert.Equal(t, waiting, (<-posts).Get("request_id").String())
	running.exits(0)
	assert.NotContains(t, term.exits(2, "serve", "--addr", "127.0.0.1:0", "--notify-url", "hooks.example.com/secret").err, "secret")
}
