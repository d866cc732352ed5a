package handlers_test

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/static"
	"atelier/web"
)

func TestEachRequestGetsItsStatusAndItsReason(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	id := s.converse("parrot", "hello")
	thread := web.ThreadPath(id)
	message := url.Values{"message": {"hi"}}
	for _, c := range []struct {
		name, path string
		form       url.Values
		headers    []string
		status     int
		says       string
	}{
		{"localhost", web.HomePath, nil, []string{"Host", "localhost:2024"}, http.StatusOK, "parrot"},
		{"an IPv6 address", web.HomePath, nil, []string{"Host", "[::1]:2024"}, http.StatusOK, "parrot"},
		{"a foreign host", thread, nil, []string{"Host", "localhost.example"}, http.StatusForbidden, "Open it as localhost"},
		{"a write from another site", thread + "/messages", message, []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden, "another site"},
		{"a write from another origin", thread + "/messages", message, []string{"Origin", "http://other.example"}, http.StatusForbidden, "another site"},
		{"a huge form", thread + "/messages", url.Values{"message": {strings.Repeat("x", 4<<20)}}, nil, http.StatusRequestEntityTooLarge, "4 MB"},
		{"an empty message", thread + "/messages", url.Values{}, nil, http.StatusUnprocessableEntity, "empty"},
		{"an unknown strategy", thread + "/messages", url.Values{"message": {"hi"}, "strategy": {"shout"}}, nil, http.StatusUnprocessableEntity, "enqueue"},
		{"an unknown page", web.HomePath + "nowhere", nil, nil, http.StatusNotFound, "no page at this address"},
		{"an unknown thread", web.ThreadPath("gone"), nil, nil, http.StatusNotFound, "gone"},
		{"an unknown agent", web.HomePath + "agents/nobody", nil, nil, http.StatusNotFound, "nobody"},
		{"an unknown checkpoint", thread + "?tab=state&checkpoint=lost", nil, nil, http.StatusNotFound, "lost"},
		{"an unknown request", web.HomePath + "requests/none/answer", url.Values{}, nil, http.StatusNotFound, "none"},
		{"a bad cursor", web.LivePath + "threads/" + id + "?after=x", nil, nil, http.StatusBadRequest, "whole number"},
		{"an asset", static.URL("htmx/LICENSE"), nil, nil, http.StatusOK, "Permission"},
		{"the assets' folder", static.Prefix + "htmx/", nil, nil, http.StatusNotFound, ""},
	} {
		got := s.fetch(c.path, c.form, c.headers...)
		assert.Equal(t, c.status, got.status, c.name)
		assert.Contains(t, got.body, c.says, c.name)
		assert.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", c.name)
	}
	runs, err := s.engine.Runs(t.Context(), id)
	require.NoError(t, err)
	assert.Len(t, runs, 1, "nothing that was refused may start a run")
}

func TestAPlainFormLeadsToItsThread(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	got := s.fetch(web.HomePath+"agents/parrot/threads", url.Values{"message": {"two\r\nlines"}})
	require.Equal(t, http.StatusSeeOther, got.status)
	assert.Contains(t, s.fetch(got.header.Get("Location"), nil).body, "two\nlines")
}

// feed is a thread page's stream.
type feed struct {
	t *testing.T
	*bufio.Reader
	io.Closer
}

func (s *site) follow(threadID string, headers ...string) feed {
	resp := s.open(web.LivePath+"threads/"+threadID, nil, headers...)
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return feed{s.t, bufio.NewReader(resp.Body), resp.Body}
}

var regionTarget = regexp.MustCompile(`<hx-partial hx-target="#([a-z]+)`)

// until reads up to a frame that holds the text, and returns its id and the regions that it replaces.
func (f feed) until(text string) (id string, regions []string) {
	f.t.Helper()
	var frame string
	for {
		line, err := f.ReadString('\n')
		require.NoError(f.t, err)
		if frame += line; line != "\n" {
			continue
		}
		if strings.Contains(frame, text) {
			break
		}
		frame = ""
	}
	for _, match := range regionTarget.FindAllStringSubmatch(frame, -1) {
		regions = append(regions, match[1])
	}
	id, _, _ = strings.Cut(strings.TrimPrefix(frame, "id: "), "\n")
	return id, regions
}

func TestAStreamResumesAndSendsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s, model := dictation(t)
	run, err := s.engine.Start(t.Context(), engine.Input{Agent: "writer", Text: "Count"})
	require.NoError(t, err)
	first := s.follow(run.ThreadID)
	model <- "alpha "
	first.until("alpha")

	// A signal left over from the run's start may bring one more whole frame.
	model <- "beta "
	first.until("alpha beta")
	model <- "gamma "
	cursor, regions := first.until("alpha beta gamma")
	assert.Equal(t, []string{"entry"}, regions, "tokens replace their entry alone")
	require.NoError(t, first.Close())

	same, regions := s.follow(run.ThreadID, "Last-Event-ID", cursor).until("sidebar")
	assert.Equal(t, cursor, same)
	assert.NotContains(t, regions, "transcript", "the reader has it already")

	model <- "delta"
	model <- ""
	_, err = s.engine.Wait(t.Context(), run.ID)
	require.NoError(t, err)
	latest, regions := s.follow(run.ThreadID, "Last-Event-ID", cursor).until("alpha beta gamma delta")
	assert.Contains(t, regions, "transcript")
	events, err := s.engine.Events(t.Context(), run.ThreadID, 0, 1000)
	require.NoError(t, err)
	assert.Equal(t, strconv.Itoa(len(events)), latest)
}
