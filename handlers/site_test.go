package handlers_test

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/project"
	"atelier/handlers"
)

// site is a real engine behind a real server, on the loopback interface.
type site struct {
	t      *testing.T
	engine *engine.Engine
	addr   string
	tokens []handlers.Token
	// stop ends the server and leaves the engine running.
	stop func()
}

func newSite(t *testing.T, cfg engine.Config) *site {
	t.Helper()
	if cfg.DB == "" {
		cfg.DB = filepath.Join(t.TempDir(), "atelier.db")
	}
	cfg.DeferSync = true
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	eng, err := engine.Open(t.Context(), cfg)
	require.NoError(t, err)
	s := &site{t: t, engine: eng, addr: "127.0.0.1:0"}
	s.serve()
	t.Cleanup(func() {
		s.stop()
		assert.NoError(t, eng.Close())
	})
	return s
}

func siteOf(t *testing.T, agents ...*agent.Agent) *site {
	t.Helper()
	return newSite(t, engine.Config{Agents: agents})
}

// serve starts the server, at the address that it had before if it has run.
func (s *site) serve() {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", s.addr)
	require.NoError(s.t, err)
	s.addr = listener.Addr().String()
	server := handlers.New(s.engine, handlers.Config{Tokens: s.tokens, Logger: slog.New(slog.NewTextHandler(failOnWrite{s.t}, nil))})
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s.t, <-served)
	})
}

// failOnWrite is the server's log, which holds only its own failures.
type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

func (s *site) url(path string) string { return "http://" + s.addr + path }

// reply is a response, read to its end.
type reply struct {
	status int
	header http.Header
	body   string
}

// open sends a request without following a redirect. A form makes it a POST, and headers come in pairs.
func (s *site) open(path string, form url.Values, headers ...string) *http.Response {
	s.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url(path), strings.NewReader(form.Encode()))
	require.NoError(s.t, err)
	req.Close = true
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := new(http.Transport).RoundTrip(req)
	require.NoError(s.t, err)
	return resp
}

func (s *site) fetch(path string, form url.Values, headers ...string) reply {
	s.t.Helper()
	resp := s.open(path, form, headers...)
	body, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, resp.Body.Close())
	return reply{resp.StatusCode, resp.Header, string(body)}
}

// converse starts a thread, and sends each message once the run before it has ended.
func (s *site) converse(agentName string, messages ...string) (threadID string) {
	s.t.Helper()
	thread, err := s.engine.CreateThread(s.t.Context(), engine.NewThread{Agent: agentName})
	require.NoError(s.t, err)
	s.say(thread.ID, messages...)
	return thread.ID
}

func (s *site) say(threadID string, messages ...string) {
	s.t.Helper()
	for _, text := range messages {
		run, err := s.engine.Send(s.t.Context(), threadID, engine.Input{Text: text})
		require.NoError(s.t, err)
		_, err = s.engine.Wait(s.t.Context(), run.ID)
		require.NoError(s.t, err)
	}
}

var timing = regexp.MustCompile(`(?m)^(\s*(?:- )?(?:delay|pace)): \S+`)

// loadTemplate writes a built-in project out without its delays, and loads it.
// Replacements are pairs of old and new text for its files.
func loadTemplate(t *testing.T, name string, replacements ...string) (dir string, agents []*agent.Agent) {
	t.Helper()
	files, err := templates.Open(name)
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	sources, err := fs.Glob(files, path.Join("agents", "*", "*"))
	require.NoError(t, err)
	for _, source := range sources {
		if path.Base(source) == "tests" {
			continue
		}
		content, err := fs.ReadFile(files, source)
		require.NoError(t, err)
		text := strings.NewReplacer(replacements...).Replace(timing.ReplaceAllString(string(content), "$1: 0s"))
		require.NoError(t, os.WriteFile(filepath.Join(dir, source), []byte(text), 0o600))
	}
	agents, err = project.Load(dir, project.Options{})
	require.NoError(t, err)
	return dir, agents
}

// rebuild makes the agents again with one of them changed, wherever it is a subagent too.
func rebuild(t *testing.T, agents []*agent.Agent, name string, change func(*agent.Config)) []*agent.Agent {
	t.Helper()
	built := map[string]*agent.Agent{}
	var build func(*agent.Agent) *agent.Agent
	build = func(old *agent.Agent) *agent.Agent {
		if built[old.Name()] == nil {
			cfg := old.Config()
			cfg.Subagents = nil
			for _, sub := range old.Config().Subagents {
				sub.Agent = build(sub.Agent)
				cfg.Subagents = append(cfg.Subagents, sub)
			}
			if cfg.Name == name {
				change(&cfg)
			}
			built[cfg.Name] = newAgent(t, cfg)
		}
		return built[old.Name()]
	}
	rebuilt := make([]*agent.Agent, len(agents))
	for i, a := range agents {
		rebuilt[i] = build(a)
	}
	return rebuilt
}

func newAgent(t *testing.T, cfg agent.Config) *agent.Agent {
	t.Helper()
	a, err := agent.New(cfg)
	require.NoError(t, err)
	return a
}

// hold keeps an agent at work until release is called.
func hold(t *testing.T, agents []*agent.Agent, name string) (_ []*agent.Agent, release func()) {
	t.Helper()
	released := make(chan struct{})
	return rebuild(t, agents, name, func(cfg *agent.Config) { cfg.Model = held{cfg.Model, released} }), func() { close(released) }
}

type held struct {
	llm.Model
	released <-chan struct{}
}

func (m held) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	select {
	case <-m.released:
		return m.Model.Generate(ctx, req, emit)
	case <-ctx.Done():
		return llm.Message{}, ctx.Err()
	}
}

// dictated is a model that streams what a test sends it. An empty text ends the reply.
type dictated chan string

func (dictated) Name() string { return "test:dictated" }

func (m dictated) Generate(ctx context.Context, _ llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	reply := llm.Message{Role: llm.AI}
	for {
		select {
		case <-ctx.Done():
			return llm.Message{}, ctx.Err()
		case text := <-m:
			if text == "" {
				return reply, nil
			}
			reply.Text += text
			emit(llm.Chunk{Text: text})
		}
	}
}

func lastMessage(req llm.Request) llm.Message { return req.Messages[len(req.Messages)-1] }

// parrot answers each message with "You said: " and the message.
func parrot(t *testing.T) *agent.Agent {
	t.Helper()
	return newAgent(t, agent.Config{Name: "parrot", Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		return scripted.Say("You said: " + lastMessage(req).Text), nil
	})})
}
