package templates_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/project"
)

// patience bounds a wait, and is only ever used up by a failing test.
const patience = 30 * time.Second

var waits = regexp.MustCompile(`(?m)^([- ]*(?:delay|pace)): .*$`)

// write copies a template to a new folder, with its delays taken out.
func write(t *testing.T, name string) string {
	t.Helper()
	source, err := templates.Open(name)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, source))
	rules, err := filepath.Glob(filepath.Join(dir, "agents", "*", "rules.yaml"))
	require.NoError(t, err)
	for _, file := range rules {
		edit(t, file, waits, "$1: 0s")
	}
	return dir
}

func edit(t *testing.T, file string, old *regexp.Regexp, replacement string) {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Regexp(t, old, string(data))
	require.NoError(t, os.WriteFile(file, old.ReplaceAll(data, []byte(replacement)), 0o600))
}

// set changes a setting that an agent's file already has.
func set(t *testing.T, dir, agentName, key, value string) {
	t.Helper()
	edit(t, filepath.Join(dir, "agents", agentName, "AGENTS.md"), regexp.MustCompile(`(?m)^( +`+key+`): .*$`), "$1: "+value)
}

func load(t *testing.T, dir string) []*agent.Agent {
	t.Helper()
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	return agents
}

// valve passes calls on to an agent's own model. It stands in for the rules'
// delays: a test holds a model for just as long as it needs.
type valve struct {
	llm.Model
	calls   atomic.Int32
	held    atomic.Pointer[chan struct{}]
	entered chan struct{}
	failure atomic.Pointer[error]
}

func (v *valve) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	v.calls.Add(1)
	if held := v.held.Load(); held != nil {
		v.entered <- struct{}{}
		select {
		case <-*held:
		case <-ctx.Done():
		}
	}
	if err := v.failure.Load(); err != nil {
		return llm.Message{}, *err
	}
	return v.Model.Generate(ctx, req, emit)
}

func (v *valve) hold()    { v.held.Store(new(make(chan struct{}))) }
func (v *valve) release() { close(*v.held.Swap(nil)) }

// session is a person's thread with a project's supervisor, on the real engine.
type session struct {
	t        *testing.T
	eng      *engine.Engine
	thread   string
	starters map[string]string
	models   map[string]*valve
}

func open(t *testing.T, dir, supervisor string, workers int) *session {
	t.Helper()
	s := &session{t: t, starters: map[string]string{}, models: map[string]*valve{}}
	agents := load(t, dir)
	root := agents[slices.IndexFunc(agents, func(a *agent.Agent) bool { return a.Name() == supervisor })]
	for _, starter := range root.Config().Starters {
		s.starters[starter.Label] = starter.Message
	}
	var err error
	s.eng, err = engine.Open(t.Context(), engine.Config{
		DB: filepath.Join(dir, ".atelier", "atelier.db"), DeferSync: true, Workers: workers, Agents: []*agent.Agent{s.withValves(root)},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.eng.Close()) })
	thread, err := s.eng.CreateThread(t.Context(), engine.NewThread{Agent: supervisor})
	require.NoError(t, err)
	s.thread = thread.ID
	return s
}

func (s *session) withValves(a *agent.Agent) *agent.Agent {
	config := a.Config()
	s.models[a.Name()] = &valve{Model: config.Model, entered: make(chan struct{}, 64)}
	config.Model = s.models[a.Name()]
	config.Subagents = slices.Clone(config.Subagents)
	for i, sub := range config.Subagents {
		config.Subagents[i].Agent = s.withValves(sub.Agent)
	}
	rebuilt, err := agent.New(config)
	require.NoError(s.t, err)
	return rebuilt
}

// awaitHeld returns once one more call has reached the agent's held model.
func (s *session) awaitHeld(agentName string) {
	s.t.Helper()
	select {
	case <-s.models[agentName].entered:
	case <-time.After(patience):
		require.FailNow(s.t, "the model of "+agentName+" was never called")
	}
}

// await returns once done holds, asking again whenever the engine signals a change.
func (s *session) await(what string, done func() bool) {
	s.t.Helper()
	changed, stop := s.eng.WatchAll()
	defer stop()
	timeout := time.After(patience)
	for !done() {
		select {
		case <-changed:
		case <-timeout:
			require.FailNow(s.t, "timed out waiting for "+what, "The supervisor said:\n%s", s.said(0))
		}
	}
}

func (s *session) wait(run engine.Run) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	run, err := s.eng.Wait(ctx, run.ID)
	require.NoError(s.t, err)
	require.Empty(s.t, run.Error)
}

// say sends a message, and returns what the supervisor has said by the end of that run.
func (s *session) say(text string) string {
	s.t.Helper()
	before := len(s.messages())
	run, err := s.eng.Send(s.t.Context(), s.thread, engine.Input{Text: text})
	require.NoError(s.t, err)
	s.wait(run)
	return s.said(before)
}

// click sends one of the supervisor's starters.
func (s *session) click(label string) string {
	s.t.Helper()
	require.Contains(s.t, s.starters, label)
	return s.say(s.starters[label])
}

// hear waits until the supervisor is idle and has said text, and returns that whole reply.
func (s *session) hear(text string) string {
	s.t.Helper()
	var reply string
	s.await("the supervisor to say "+text, func() bool {
		thread, err := s.eng.Thread(s.t.Context(), s.thread)
		require.NoError(s.t, err)
		for _, m := range s.messages() {
			if m.Role == llm.AI && strings.Contains(m.Text, text) {
				reply = m.Text
			}
		}
		return reply != "" && thread.Status == engine.ThreadIdle
	})
	return reply
}

// messages is the supervisor's history.
func (s *session) messages() []llm.Message {
	s.t.Helper()
	if len(s.runs(s.thread)) == 0 {
		return nil
	}
	snapshot, err := s.eng.Snapshot(s.t.Context(), s.thread, "")
	require.NoError(s.t, err)
	messages, err := agent.Messages.Get(snapshot.State)
	require.NoError(s.t, err)
	return messages
}

// said joins the supervisor's replies from a place in its history on.
func (s *session) said(from int) string {
	s.t.Helper()
	var replies []string
	for _, m := range s.messages()[from:] {
		if m.Role == llm.AI && m.Text != "" {
			replies = append(replies, m.Text)
		}
	}
	return strings.Join(replies, "\n\n")
}

func (s *session) runs(threadID string) []engine.Run {
	s.t.Helper()
	runs, err := s.eng.Runs(s.t.Context(), threadID)
	require.NoError(s.t, err)
	return runs
}

func (s *session) requests(status engine.RequestStatus) []engine.Request {
	s.t.Helper()
	requests, err := s.eng.Requests(s.t.Context(), engine.RequestQuery{ThreadID: s.thread, Status: status})
	require.NoError(s.t, err)
	return requests
}

// pending waits until exactly one request is pending, and returns it.
func (s *session) pending() engine.Request {
	s.t.Helper()
	var requests []engine.Request
	s.await("one pending request", func() bool {
		requests = s.requests(engine.RequestPending)
		return len(requests) == 1
	})
	return requests[0]
}

func (s *session) tryAnswer(request engine.Request, value string) ([]engine.Run, error) {
	return s.eng.Answer(s.t.Context(), s.thread, engine.Answer{RequestID: request.ID, Value: json.RawMessage(value)})
}

// answer returns once the work that waited has ended or paused again.
func (s *session) answer(request engine.Request, value string) {
	s.t.Helper()
	runs, err := s.tryAnswer(request, value)
	require.NoError(s.t, err)
	for _, run := range runs {
		s.wait(run)
	}
}
