package remote_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/remote"
	"atelier/models/dbtest"
)

// patience bounds every wait, so that a hang fails its own test.
const patience = 60 * time.Second

// rig is an engine with one supervisor's thread, whose subagent scout is the graph worker on a server.
type rig struct {
	*engine.Engine
	t      *testing.T
	ctx    context.Context
	config engine.Config
	// server is the worker's own address, and proxy is the way by which the engine reaches it.
	server string
	proxy  *proxy
	thread string
}

// obedient makes the call that a message spells out, as a tool's name and its arguments.
var obedient = scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	name, args, _ := strings.Cut(last.Text, " ")
	if last.Role != llm.Human || !strings.HasSuffix(name, "_task") {
		return scripted.Say("Noted."), nil
	}
	return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(name, args)}}, nil
})

// option changes the remote agent, or how its supervisor lists it.
type option func(*remote.Config, *agent.Subagent)

func newRig(t *testing.T, server string, options ...option) *rig {
	t.Helper()
	r := &rig{t: t, ctx: t.Context(), server: server, proxy: newProxy(t, server)}
	config := remote.Config{Name: "scout", Description: "Works elsewhere.", URL: r.proxy.url(), GraphID: "worker", Poll: 200 * time.Millisecond}
	sub := agent.Subagent{Async: true}
	for _, change := range options {
		change(&config, &sub)
	}
	sub.Agent = must(remote.New(config))
	r.config = engine.Config{
		DB: dbtest.New(t), DeferSync: true, Logger: slog.New(slog.NewTextHandler(failOnWrite{t}, nil)),
		Agents: []*agent.Agent{must(agent.New(agent.Config{Name: "boss", Model: obedient, Subagents: []agent.Subagent{sub}}))},
	}
	r.open()
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	r.thread = must(r.CreateThread(r.ctx, engine.NewThread{Agent: "boss"})).ID
	return r
}

// failOnWrite is a log that holds only failures.
type failOnWrite struct{ t *testing.T }

func (w failOnWrite) Write(line []byte) (int, error) {
	w.t.Errorf("logged: %s", line)
	return len(line), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) open() { r.Engine = must(engine.Open(r.ctx, r.config)) }

func (r *rig) restart() {
	require.NoError(r.t, r.Close())
	r.open()
}

func (r *rig) messages(thread string) []llm.Message {
	return must(agent.Messages.Get(must(r.Snapshot(r.ctx, thread, "")).State))
}

// use has the supervisor call a tool, and returns its result.
func (r *rig) use(tool, args string) (result string) {
	r.t.Helper()
	run := must(r.Send(r.ctx, r.thread, engine.Input{Text: tool + " " + args}))
	require.Equal(r.t, engine.RunSuccess, must(r.Wait(r.ctx, run.ID)).Status)
	for _, m := range r.messages(r.thread) {
		if m.Role == llm.Tool {
			result = m.Text
		}
	}
	return result
}

func (r *rig) start(job string) {
	r.t.Helper()
	require.Contains(r.t, r.use("start_async_task", fmt.Sprintf(`{"subagent_type":"scout","description":%q}`, job)), "Started task")
}

func (r *rig) update(message string) {
	r.t.Helper()
	require.Contains(r.t, r.use("update_async_task", fmt.Sprintf(`{"task_id":%q,"message":%q}`, r.task().ID, message)), "Updated task")
}

func (r *rig) cancel() string {
	return r.use("cancel_async_task", fmt.Sprintf(`{"task_id":%q}`, r.task().ID))
}

func (r *rig) check() (report host.TaskReport) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.use("check_async_task", fmt.Sprintf(`{"task_id":%q}`, r.task().ID))), &report))
	return report
}

func (r *rig) task() engine.Task { return must(r.Tasks(r.ctx, r.thread))[0] }

// until waits for a condition on the engine.
func (r *rig) until(holds func() bool) {
	r.t.Helper()
	all, stopAll := r.WatchAll()
	defer stopAll()
	log, stopLog := r.Watch(r.task().ID)
	defer stopLog()
	for deadline := time.After(patience); !holds(); {
		select {
		case <-all:
		case <-log:
		case <-deadline:
			require.FailNow(r.t, "the condition never held", "%+v\n%+v", r.task(), r.messages(r.task().ID))
		}
	}
}

// rests waits until the task does no work and its supervisor has heard, and checks how it came to rest.
func (r *rig) rests(want engine.TaskStatus) (task engine.Task) {
	r.t.Helper()
	r.until(func() bool {
		task = r.task()
		return task.Status != engine.TaskPending && task.Status != engine.TaskRunning && must(r.Thread(r.ctx, r.thread)).Status == engine.ThreadIdle
	})
	require.Equal(r.t, want, task.Status, task.Error)
	return task
}

// result waits for the task's success, and returns what the supervisor reads of it.
func (r *rig) result() string {
	r.t.Helper()
	require.Empty(r.t, r.rests(engine.TaskSuccess).Trouble)
	return r.check().Result
}

// digging starts a task that takes ten minutes, and waits until its tool call shows here.
func (r *rig) digging() {
	r.t.Helper()
	r.start("dig")
	r.until(func() bool {
		return slices.ContainsFunc(r.messages(r.task().ID), func(m llm.Message) bool { return len(m.ToolCalls) > 0 })
	})
}

func (r *rig) troubled(text string) {
	r.t.Helper()
	r.until(func() bool { return strings.Contains(r.task().Trouble, text) })
}

// notices lists the statuses of which the supervisor was notified.
func (r *rig) notices() (statuses []string) {
	for _, m := range r.messages(r.thread) {
		if n := m.Extra.Notification; n != nil {
			statuses = append(statuses, n.Status)
		}
	}
	return statuses
}

// pending waits until the task rests on n requests, and returns them in the order of their values.
func (r *rig) pending(n int) []engine.Request {
	r.t.Helper()
	r.rests(engine.TaskWaiting)
	requests := must(r.Requests(r.ctx, engine.RequestQuery{ThreadID: r.thread, Status: engine.RequestPending}))
	require.Len(r.t, requests, n)
	args := func(request engine.Request) []byte {
		var review agent.Review
		_ = json.Unmarshal(request.Value, &review) // other kinds come alone
		return review.Args
	}
	slices.SortFunc(requests, func(a, b engine.Request) int { return bytes.Compare(args(a), args(b)) })
	return requests
}

func (r *rig) tryAnswer(request engine.Request, value string) error {
	_, err := r.Answer(r.ctx, r.thread, engine.Answer{RequestID: request.ID, Value: json.RawMessage(value)})
	return err
}

func (r *rig) answer(request engine.Request, value string) {
	r.t.Helper()
	require.NoError(r.t, r.tryAnswer(request, value))
}

// twin is the task's thread as a client of the server sees it.
type twin struct {
	t   *testing.T
	url string
}

func (r *rig) twin() twin {
	r.t.Helper()
	var found []struct {
		ID string `json:"thread_id"`
	}
	twin{r.t, r.server}.call(http.MethodPost, "/threads/search", fmt.Sprintf(`{"metadata":{"atelier_task_id":%q}}`, r.task().ID), &found)
	require.Len(r.t, found, 1)
	return twin{r.t, r.server + "/threads/" + found[0].ID}
}

func (w twin) call(method, path, body string, result any) {
	w.t.Helper()
	request := must(http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	data := must(io.ReadAll(response.Body))
	require.NoError(w.t, response.Body.Close())
	require.Less(w.t, response.StatusCode, http.StatusMultipleChoices, "%s", data)
	if result != nil {
		require.NoError(w.t, json.Unmarshal(data, result))
	}
}

type serverRun struct {
	ID      string `json:"run_id"`
	Status  string
	Created time.Time `json:"created_at"`
}

// runs are oldest first.
func (w twin) runs() (runs []serverRun) {
	w.t.Helper()
	w.call(http.MethodGet, "/runs?limit=100", "", &runs)
	slices.SortFunc(runs, func(a, b serverRun) int { return a.Created.Compare(b.Created) })
	return runs
}

func (w twin) statuses() (statuses []string) {
	w.t.Helper()
	for _, run := range w.runs() {
		statuses = append(statuses, run.Status)
	}
	return statuses
}

func (w twin) status() string {
	w.t.Helper()
	var thread struct{ Status string }
	w.call(http.MethodGet, "", "", &thread)
	return thread.Status
}
