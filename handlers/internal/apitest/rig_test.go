package apitest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers"
	"atelier/models/dbtest"
)

// api is a real engine behind a real server. It holds every JSON reply against the server's own description.
type api struct {
	t      *testing.T
	config engine.Config
	engine *engine.Engine
	url    string
	stop   func()
	// The server takes these when it starts, and every request has the key.
	tokens        []handlers.Token
	webhookRanges []netip.Prefix
	key           string
}

const allowedOrigin = "http://localhost:3000"

func serve(t *testing.T, agents ...*agent.Agent) *api {
	t.Helper()
	t.Parallel()
	a := &api{t: t, webhookRanges: handlers.Loopback(), config: engine.Config{DB: dbtest.New(t), Agents: agents, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}
	a.start()
	t.Cleanup(func() { a.stop() })
	return a
}

func (a *api) start() {
	eng, err := engine.Open(a.t.Context(), a.config)
	require.NoError(a.t, err)
	listener, err := new(net.ListenConfig).Listen(a.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(a.t, err)
	server := handlers.New(eng, handlers.Config{Logger: slog.New(slog.NewTextHandler(failOnWrite{a.t}, nil)), Origins: []string{allowedOrigin}, Tokens: a.tokens, WebhookRanges: a.webhookRanges})
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	a.engine, a.url, a.stop = eng, "http://"+listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		assert.NoError(a.t, <-served)
		assert.NoError(a.t, eng.Close())
	})
}

func (a *api) restart() {
	a.stop()
	a.start()
}

// failOnWrite is the server's log, which holds only its own failures.
type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

// open sends a route such as "GET /ok". Headers come in pairs.
func (a *api) open(route, body string, headers ...string) *http.Response {
	a.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	require.NoError(a.t, err)
	request.Close = true
	request.Header.Set("X-Api-Key", a.key)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := new(http.Transport).RoundTrip(request)
	require.NoError(a.t, err)
	return response
}

// doc is JSON that is read by gjson's paths.
type doc string

func (d doc) at(path string) doc      { return doc(gjson.Get(string(d), path).Raw) }
func (d doc) text(path string) string { return gjson.Get(string(d), path).String() }

func (d doc) texts(path string) (texts []string) {
	for _, item := range gjson.Get(string(d), path).Array() {
		texts = append(texts, item.String())
	}
	return texts
}

type reply struct {
	doc
	status int
	header http.Header
}

func (a *api) try(route, body string, headers ...string) reply {
	a.t.Helper()
	response := a.open(route, body, headers...)
	data, err := io.ReadAll(response.Body)
	require.NoError(a.t, err)
	require.NoError(a.t, response.Body.Close())
	if response.StatusCode == http.StatusOK && strings.Contains(response.Header.Get("Content-Type"), "json") && route != "GET /openapi.json" {
		a.holdToDescription(route, data)
	}
	return reply{doc(data), response.StatusCode, response.Header}
}

// do requires success.
func (a *api) do(route, body string) doc {
	a.t.Helper()
	got := a.try(route, body)
	require.Equal(a.t, 2, got.status/100, "%s: %d %s", route, got.status, got.doc)
	return got.doc
}

func (a *api) refuses(status int, naming, route, body string) {
	a.t.Helper()
	got := a.try(route, body)
	assert.Equal(a.t, status, got.status, "%s %.200s: %s", route, body, got.doc)
	assert.Contains(a.t, got.text("detail"), naming, "%s %.200s", route, body)
}

var (
	description     doc
	describedOnce   sync.Once
	pathParameter   = regexp.MustCompile(`\{\w+\}`)
	compiledSchemas sync.Map
)

func (a *api) description() doc {
	describedOnce.Do(func() { description = a.do("GET /openapi.json", "") })
	return description
}

func (a *api) holdToDescription(route string, data []byte) {
	a.t.Helper()
	method, address, _ := strings.Cut(route, " ")
	path, _, _ := strings.Cut(address, "?")
	var template, schema string
	for name, operations := range gjson.Get(string(a.description()), "paths").Map() {
		found := operations.Get(strings.ToLower(method) + ".responses.200.content.application/json.schema")
		if matches, _ := filepath.Match(pathParameter.ReplaceAllString(name, "*"), path); matches && found.Exists() && (template == "" || name < template) {
			template, schema = name, found.Raw
		}
	}
	require.NotEmpty(a.t, schema, "%s is not described", route)
	compiled, found := compiledSchemas.Load(schema)
	if !found {
		var parsed jsonschema.Schema
		require.NoError(a.t, json.Unmarshal([]byte(schema), &parsed))
		var err error
		compiled, err = parsed.Resolve(nil)
		require.NoError(a.t, err)
		compiledSchemas.Store(schema, compiled)
	}
	var value any
	require.NoError(a.t, json.Unmarshal(data, &value))
	assert.NoError(a.t, compiled.(*jsonschema.Resolved).Validate(value), "%s: %s", route, data)
}

type frame struct {
	doc
	id    int
	event string
}

// feed is a stream that is being read.
type feed struct {
	t        *testing.T
	response *http.Response
	lines    *bufio.Scanner
}

func (a *api) stream(route, body string, headers ...string) *feed {
	a.t.Helper()
	response := a.open(route, body, headers...)
	a.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		a.t.Fatalf("%s: %d %s", route, response.StatusCode, refusal)
	}
	require.Equal(a.t, "text/event-stream", response.Header.Get("Content-Type"))
	return &feed{a.t, response, bufio.NewScanner(response.Body)}
}

// until reads up to the frame that has a text, or to the end if the text is empty.
func (f *feed) until(text string) (frames []frame) {
	f.t.Helper()
	var next frame
	for f.lines.Scan() {
		switch name, value, _ := strings.Cut(f.lines.Text(), ": "); name {
		case "id":
			next.id, _ = strconv.Atoi(value)
		case "event":
			next.event = value
		case "data":
			next.doc = doc(value)
		case "":
			if next.doc == "" {
				continue
			}
			if frames = append(frames, next); text != "" && strings.Contains(string(next.doc), text) {
				return frames
			}
			next = frame{}
		}
	}
	require.Empty(f.t, text, "the stream ended after %v", frames)
	return frames
}

func (f *feed) rest() []frame { return f.until("") }

// named returns the data of the frames of one event, as a list.
func named(frames []frame, event string) doc {
	var all []string
	for _, f := range frames {
		if f.event == event || (f.event == "" && f.text("event") == event) {
			all = append(all, string(f.doc))
		}
	}
	return doc("[" + strings.Join(all, ",") + "]")
}

// thread makes one, and returns its address.
func (a *api) thread() string { return "/threads/" + a.do("POST /threads", "{}").text("thread_id") }

// says is a run's body with a message. More holds other members.
func says(assistant, text string, more ...string) string {
	return with(assistant, append(more, fmt.Sprintf(`"input":{"messages":[{"role":"user","content":%q}]}`, text))...)
}

func with(assistant string, members ...string) string {
	return "{" + strings.Join(append(members, fmt.Sprintf(`"assistant_id":%q`, assistant)), ",") + "}"
}

func resumes(assistant, answer string) string {
	return with(assistant, `"command":{"resume":`+answer+`}`)
}

const lastText = "messages.@reverse.0.content"
