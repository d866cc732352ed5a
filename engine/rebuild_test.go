package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// tape keeps, as JSON, each request that its models really get.
type tape struct {
	mu       sync.Mutex
	requests []string
}

type taped struct {
	llm.Model
	tape *tape
}

func (p *tape) of(model llm.Model) llm.Model { return llm.With(taped{model, p}, llm.SettingsOf(model)) }

func (m taped) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	m.tape.mu.Lock()
	m.tape.requests = append(m.tape.requests, string(must(json.Marshal(req))))
	m.tape.mu.Unlock()
	return m.Model.Generate(ctx, req, emit)
}

// rebuilt returns the requests of a thread and of its tasks.
func (r *rig) rebuilt(thread string) (requests []engine.ModelRequest) {
	threads := []string{thread}
	for _, task := range must(r.Tasks(r.ctx, thread)) {
		threads = append(threads, task.ID)
	}
	for _, id := range threads {
		sent := map[string]int{}
		for _, event := range slices.Backward(must(r.LatestEvents(r.ctx, id, engine.EventQuery{Type: engine.EventModel}))) {
			requests = append(requests, must(r.ModelRequest(r.ctx, thread, event.Subject, sent[event.Subject])))
			sent[event.Subject]++
		}
	}
	return requests
}

// replays checks that the rebuilt requests are those on the tape, also from a cold start without the agents.
func (r *rig) replays(thread string, p *tape) (requests []engine.ModelRequest) {
	r.t.Helper()
	for range 2 {
		requests = r.rebuilt(thread)
		var got []string
		for _, request := range requests {
			req := llm.Request{System: request.System, Tools: request.Tools, Summary: request.Summary}
			for _, m := range request.Messages {
				req.Messages = append(req.Messages, m.Message)
			}
			got = append(got, string(must(json.Marshal(req))))
		}
		require.NotEmpty(r.t, got)
		require.Equal(r.t, slices.Sorted(slices.Values(p.requests)), slices.Sorted(slices.Values(got)))
		r.restart(newAgent(agent.Config{Name: "stranger"}))
	}
	return requests
}

func TestARebuiltRequestIsWhatWasSentAfterStopsAndAChangeOfAgent(t *testing.T) {
	t.Parallel()
	model, p, slow := newPuppet(t), &tape{}, heldProbe("slow")
	r := newRig(t, newAgent(agent.Config{Name: "solo", Prompt: "Be brief.", Model: p.of(model), Tools: []tool.Tool{slow.Tool}}))
	thread := r.start("one")
	model.next().emit(llm.Chunk{Text: "half a"})
	require.NoError(t, r.Stop(r.ctx, thread))
	must(r.Continue(r.ctx, thread))
	model.next().call(call("slow"))
	receive(t, slow.entered)
	r.send(thread, "two", engine.Interrupt)
	model.next().emit(llm.Chunk{Text: "another half"})
	require.NoError(t, r.Stop(r.ctx, thread))

	r.restart(newAgent(agent.Config{Name: "solo", Prompt: "Be thorough.", Model: p.of(model)}))
	r.send(thread, "three", engine.Enqueue)
	model.next().say("done")
	r.rests(thread, engine.ThreadIdle)

	requests := r.replays(thread, p)
	require.Len(t, requests, 4)
	assert.True(t, requests[3].Messages[4].Stopped)
	assert.Equal(t, "Be brief.", must(r.Prompt(r.ctx, requests[0].Hash)).System)
	assert.Equal(t, "Be thorough.", must(r.Prompt(r.ctx, requests[3].Hash)).System)
	_, err := r.Prompt(r.ctx, "nothing")
	assert.ErrorIs(t, err, engine.ErrNotFound)
}

func TestARebuiltRequestIsWhatWasSentWhileRoomWasMade(t *testing.T) {
	t.Parallel()
	write := scripted.Call("write_file", fmt.Sprintf(`{"file_path":"/a","content":%q}`, prose(9000)))
	for name, c := range map[string]struct {
		window   int
		declared bool
		files    bool
		history  []llm.Message
		call     llm.ToolCall
		sign     string
	}{
		"summaries in pieces":   {3000, true, false, chatOf(41, 1000), call("look"), "<notes>"},
		"after overflows":       {3000, false, false, chatOf(21, 1000), call("look"), "automatic summary"},
		"an abridged message":   {2000, true, false, chatOf(1, 20_000), call("look"), "is left out, to fit"},
		"a message in a file":   {8000, true, true, chatOf(1, 300_000), call("look"), "This whole message is in"},
		"shortened old writing": {12_000, true, true, chatOf(1, 10), write, "the call had it all"},
	} {
		t.Run(name, func(t *testing.T) {
			narrow, p := &narrow{t: t, window: c.window, reports: true, bytesPerToken: 3.7, reply: working(8, c.call)}, &tape{}
			var model llm.Model = narrow
			if c.declared {
				model = narrow.known()
			}
			look := giving(tool.Result{Text: prose(1900)})
			r := newRig(t, newAgent(agent.Config{Name: "solo", Model: p.of(model), DefaultTools: c.files, Tools: []tool.Tool{look}}))
			thread := r.startAfter(c.history...)
			r.rests(thread, engine.ThreadIdle)
			assert.Contains(t, strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(strings.Join(p.requests, "")), c.sign)
			r.replays(thread, p)
		})
	}
}

func TestARebuiltRequestIsWhatWasSentToATeam(t *testing.T) {
	t.Parallel()
	model, p := newPuppet(t), &tape{}
	skills := folderWith(t, map[string]string{"tea/SKILL.md": "---\nname: tea\ndescription: Brews tea.\n---\nBoil water."})
	helper := func(name string) *agent.Agent {
		return newAgent(agent.Config{Name: name, Prompt: "You are " + name, Model: p.of(sayingAlways("ready"))})
	}
	held := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Prompt: "Lead.", Model: p.of(model), DefaultTools: true, Skills: skills, Memory: []string{"/memories/notes.md"},
		Subagents: []agent.Subagent{
			{Agent: helper("plain"), AsTool: true}, {Agent: helper("twin"), AsTool: true, Mode: agent.Fork},
			{Agent: newAgent(agent.Config{Name: "far", Model: p.of(held)}), Async: true},
		},
	}))
	thread := r.start("go")
	model.next().call(ask("plain"), ask("twin"), scripted.Call("start_async_task", `{"subagent_type":"far","description":"dig"}`),
		scripted.Call("write_file", `{"file_path":"/memories/notes.md","content":"likes oolong"}`))
	model.next().say("started")
	r.rests(thread, engine.ThreadIdle)
	held.next().say("dug")
	woken := model.next()
	assert.NotNil(t, woken.last().Extra.Notification)
	assert.Contains(t, woken.System, "likes oolong")
	assert.Contains(t, woken.System, "Brews tea.")
	woken.say("it dug")
	r.rests(thread, engine.ThreadIdle)
	assert.Len(t, r.replays(thread, p), 6)
}

func wrapping(name string, change func(*llm.Request)) agent.Middleware {
	return agent.Middleware{Name: name, WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
		change(&req)
		return next(ctx, req)
	}}
}

func TestARebuiltRequestIsWhatMiddlewareMadeOfIt(t *testing.T) {
	t.Parallel()
	p := &tape{}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: p.of(sayingAlways("OK")), Tools: []tool.Tool{newProbe("look").Tool}, Middleware: []agent.Middleware{
		wrapping("idle", func(*llm.Request) {}),
		wrapping("trim", func(req *llm.Request) { req.Messages, req.Tools = req.Messages[2:], nil }),
		wrapping("redact", func(req *llm.Request) { req.Messages[1].Text = "[redacted]" }),
		wrapping("remind", func(req *llm.Request) {
			req.System, req.Messages = "It is Monday.", append(req.Messages, llm.Message{Role: llm.Human, Text: "Be kind."})
		}),
	}}))
	thread := r.startAfter(chatOf(7, 100)...)
	r.rests(thread, engine.ThreadIdle)
	request := r.replays(thread, p)[0]
	assert.Equal(t, []string{"trim", "redact", "remind"}, request.ChangedBy)
	var changed []bool
	for _, m := range request.Messages {
		changed = append(changed, m.Changed)
	}
	assert.Equal(t, []bool{false, true, false, false, false, true}, changed)
	assert.Equal(t, 1, bytes.Count(r.file(), []byte(`\u003c6\u003e lorem`)), "an unchanged message is not stored again")
}

func TestMiddlewareThatRewritesEveryMessageDoesNotStoreThemAll(t *testing.T) {
	t.Parallel()
	shout := wrapping("shout", func(req *llm.Request) {
		for i := range req.Messages {
			req.Messages[i].Text = strings.ToUpper(req.Messages[i].Text)
		}
	})
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: sayingAlways("OK"), Middleware: []agent.Middleware{shout}}))
	thread := r.startAfter(chatOf(21, 1000)...)
	r.rests(thread, engine.ThreadIdle)
	messages := r.rebuilt(thread)[0].Messages
	require.Len(t, messages, 4)
	assert.Equal(t, 18, messages[0].Lost)
	assert.Contains(t, messages[3].Text, "<20> LOREM")
}

func TestMessagesThatNoLongerFollowFromTheirCheckpointAreNotShown(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(sayingAlways("OK")))
	thread := r.start("hello")
	r.rests(thread, engine.ThreadIdle)
	var sent host.Sent
	require.NoError(t, json.Unmarshal(must(r.LatestEvents(r.ctx, thread, engine.EventQuery{Type: engine.EventModel}))[0].Sent, &sent))
	_, err := agent.Rebuild(sent, must(r.Snapshot(r.ctx, thread, "")).State)
	assert.ErrorIs(t, err, host.ErrNotRebuilt)
}

func sayingAlways(text string) llm.Model {
	return scripted.Func(func(context.Context, llm.Request) (llm.Message, error) { return scripted.Say(text), nil })
}
