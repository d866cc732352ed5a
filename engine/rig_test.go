package engine_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/models/dbtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait, so that a hang fails its own test.
const patience = 30 * time.Second

// rig is an engine on a real database, with calls that fail the test on any error.
type rig struct {
	*engine.Engine
	t      testing.TB
	ctx    context.Context
	config engine.Config
}

func newRig(t testing.TB, agents ...*agent.Agent) *rig {
	return newRigWith(t, engine.Config{Agents: agents})
}

// newFileRig is newRig for a test that looks into the SQLite file.
func newFileRig(t testing.TB, agents ...*agent.Agent) *rig {
	return newRigWith(t, engine.Config{DB: dbtest.File(t), Agents: agents})
}

func newRigWith(t testing.TB, config engine.Config) *rig {
	t.Helper()
	if config.Logger = slog.New(slog.DiscardHandler); config.DB == "" {
		config.DB = dbtest.New(t)
	}
	config.DeferSync = !engine.SharedDB(config.DB) // which only a power cut, or a test that crashes its PostgreSQL, would show
	r := &rig{t: t, ctx: t.Context(), config: config}
	r.open()
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func (r *rig) open() {
	r.t.Helper()
	var err error
	r.Engine, err = engine.Open(r.ctx, r.config)
	require.NoError(r.t, err)
}

// restart opens the file again, with other agents if any are given.
func (r *rig) restart(agents ...*agent.Agent) {
	r.t.Helper()
	require.NoError(r.t, r.Close())
	if len(agents) > 0 {
		r.config.Agents = agents
	}
	r.open()
}

// simulated runs a test on synctest's clock, which cannot wait for a network.
func simulated(t *testing.T, test func(*testing.T)) {
	dbtest.UseFiles(t)
	synctest.Test(t, test)
}

// must returns the value of a call that may not fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

// start gives the first agent a new thread, and returns the thread's id.
func (r *rig) start(text string) string {
	return must(r.Start(r.ctx, engine.Input{Agent: r.config.Agents[0].Name(), Text: text})).ThreadID
}

func (r *rig) send(thread, text string, strategy engine.Strategy) engine.Run {
	return must(r.Send(r.ctx, thread, engine.Input{Text: text, Strategy: strategy}))
}

// until waits for a condition on the thread's log or on any status.
func (r *rig) until(thread string, holds func() bool) {
	r.t.Helper()
	all, stopAll := r.WatchAll()
	defer stopAll()
	log, stopLog := r.Watch(thread)
	defer stopLog()
	deadline := time.After(patience)
	for !holds() {
		select {
		case <-all:
		case <-log: // a long run on a slow machine is no hang
			deadline = time.After(patience)
		case <-deadline:
			require.FailNow(r.t, "the condition never held", "%+v\n%s", must(r.Thread(r.ctx, thread)), strings.Join(r.lines(thread), "\n"))
		}
	}
}

// rests waits until the thread is not busy, and checks how it came to rest.
func (r *rig) rests(thread string, want engine.ThreadStatus) (got engine.Thread) {
	r.t.Helper()
	r.until(thread, func() bool {
		got = must(r.Thread(r.ctx, thread))
		return got.Status != engine.ThreadBusy
	})
	require.Equal(r.t, want, got.Status, "%s\n%s", got.Error, strings.Join(r.lines(thread), "\n"))
	return got
}

func (r *rig) messages(thread string) []llm.Message {
	return must(agent.Messages.Get(must(r.Snapshot(r.ctx, thread, "")).State))
}

func (r *rig) lines(thread string) []string { return linesOf(r.messages(thread)) }

func (r *rig) lastLine(thread string) string {
	lines := r.lines(thread)
	return lines[len(lines)-1]
}

// linesOf writes messages in short, for comparing.
func linesOf(messages []llm.Message) (lines []string) {
	for _, m := range messages {
		line := string(m.Role) + ": " + m.Text
		for _, c := range m.ToolCalls {
			line += "[" + c.Name + "]"
		}
		if n := m.Extra.Notification; n != nil {
			line = "notice: " + n.Agent + " " + n.Status
		}
		if m.Stopped {
			line += " (stopped)"
		}
		lines = append(lines, line)
	}
	return lines
}

// pending waits for n requests at or below the thread, and returns them oldest first.
func (r *rig) pending(thread string, n int) (requests []engine.Request) {
	r.t.Helper()
	r.until(thread, func() bool {
		requests = must(r.Requests(r.ctx, engine.RequestQuery{ThreadID: thread, Status: engine.RequestPending}))
		return len(requests) == n
	})
	slices.Reverse(requests)
	return requests
}

func (r *rig) tryAnswer(request engine.Request, value string) error {
	_, err := r.Answer(r.ctx, request.RootID, engine.Answer{RequestID: request.ID, Value: json.RawMessage(value)})
	return err
}

func (r *rig) answer(request engine.Request, value string) {
	r.t.Helper()
	require.NoError(r.t, r.tryAnswer(request, value))
}

func (r *rig) statusOf(request engine.Request) engine.RequestStatus {
	return must(r.Request(r.ctx, request.ID)).Status
}

func (r *rig) runStatuses(thread string) (statuses []engine.RunStatus) {
	for _, run := range must(r.Runs(r.ctx, thread)) {
		statuses = append(statuses, run.Status)
	}
	return statuses
}

const approve = `{"type":"approve"}`

// relay is a model that makes the given calls when spoken to, and then repeats their results.
type relay struct {
	calls []llm.ToolCall
	turns atomic.Int32
}

func calling(calls ...llm.ToolCall) *relay { return &relay{calls: calls} }

func call(name string) llm.ToolCall { return scripted.Call(name, `{}`) }

func (*relay) Name() string { return "test:relay" }

func (m *relay) Generate(_ context.Context, req llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	m.turns.Add(1)
	var results []string
	for _, message := range slices.Backward(req.Messages) {
		if message.Role != llm.Tool {
			break
		}
		results = append([]string{message.Text}, results...)
	}
	if len(results) == 0 {
		return llm.Message{ToolCalls: m.calls}, nil
	}
	return scripted.Say(strings.Join(results, " + ")), nil
}

// puppet is a model whose every turn the test plays.
type puppet struct {
	t     testing.TB
	turns chan *turn
	// deaf makes it ignore its context.
	deaf bool
}

type turn struct {
	llm.Request
	ctx   context.Context
	emit  func(llm.Chunk)
	reply chan played
}

type played struct {
	message llm.Message
	err     error
}

func newPuppet(t testing.TB) *puppet { return &puppet{t: t, turns: make(chan *turn, 100)} }

func (*puppet) Name() string { return "test:puppet" }

func (p *puppet) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	turn := &turn{req, ctx, emit, make(chan played, 1)}
	p.turns <- turn
	if p.deaf {
		reply := <-turn.reply
		return reply.message, reply.err
	}
	select {
	case reply := <-turn.reply:
		return reply.message, reply.err
	case <-ctx.Done():
		return llm.Message{}, ctx.Err()
	}
}

func (p *puppet) next() *turn {
	p.t.Helper()
	return receive(p.t, p.turns)
}

func (t *turn) lines() []string   { return linesOf(t.Messages) }
func (t *turn) last() llm.Message { return t.Messages[len(t.Messages)-1] }

func (t *turn) say(text string) {
	t.reply <- played{message: scripted.Say(text)}
}

func (t *turn) call(calls ...llm.ToolCall) {
	t.reply <- played{message: llm.Message{ToolCalls: calls}}
}

func (t *turn) fail(err error) {
	t.reply <- played{err: err}
}

type noArgs struct{}

// probe is a tool that counts its runs, and can be held in the middle of one.
type probe struct {
	tool.Tool
	runs    atomic.Int32
	entered chan string // the call's id
	release chan struct{}
}

func heldProbe(name string) *probe {
	p := &probe{entered: make(chan string, 100), release: make(chan struct{})}
	p.ToolSpec = llm.ToolSpec{Name: name, Parameters: json.RawMessage(`{"type":"object"}`)}
	p.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		p.runs.Add(1)
		p.entered <- call.ID
		select {
		case <-p.release:
			return tool.Result{Text: name + " done"}, nil
		case <-ctx.Done():
			return tool.Result{}, ctx.Err()
		}
	}
	return p
}

func newProbe(name string) *probe {
	p := heldProbe(name)
	close(p.release)
	return p
}

func (p *probe) count() int { return int(p.runs.Load()) }

func newAgent(config agent.Config) *agent.Agent {
	config.Description = "The agent " + config.Name + "."
	return must(agent.New(config))
}

// solo is an agent with tools and no gates.
func solo(model llm.Model, tools ...tool.Tool) *agent.Agent {
	return newAgent(agent.Config{Name: "solo", Model: model, Tools: tools})
}

// gated is an agent whose first tool is gated.
func gated(name string, model llm.Model, tools ...tool.Tool) *agent.Agent {
	return newAgent(agent.Config{Name: name, Model: model, Tools: tools, Gates: map[string]agent.Gate{tools[0].Name: {}}})
}

// boss is an agent with each worker as a tool.
func boss(name string, model llm.Model, workers ...*agent.Agent) *agent.Agent {
	config := agent.Config{Name: name, Model: model}
	for _, w := range workers {
		config.Subagents = append(config.Subagents, agent.Subagent{Agent: w, AsTool: true})
	}
	return newAgent(config)
}

func ask(worker string) llm.ToolCall { return scripted.Call(worker, `{"query":"go"}`) }
