package contract

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// patience bounds every wait, so that a hang fails its own test.
const patience = 30 * time.Second

// thread is a conversation in a real database file, with an agent whose one tool is gated.
type thread struct {
	*engine.Engine
	t       *testing.T
	dir, id string
}

func newThread(t *testing.T, model llm.Model) *thread {
	th := &thread{t: t, dir: t.TempDir()}
	th.open(model)
	t.Cleanup(func() { require.NoError(t, th.Close()) })
	created, err := th.CreateThread(t.Context(), engine.NewThread{Agent: "forecaster"})
	require.NoError(t, err)
	th.id = created.ID
	return th
}

func (th *thread) open(model llm.Model) {
	a, err := agent.New(agent.Config{
		Name: "forecaster", Prompt: "Be brief.", Model: model, Gates: map[string]agent.Gate{"weather": {}},
		Tools: []tool.Tool{{ToolSpec: weather, Run: func(context.Context, tool.Call) (tool.Result, error) { return tool.Result{Text: "3 degrees"}, nil }}},
	})
	require.NoError(th.t, err)
	log, err := os.OpenFile(filepath.Join(th.dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(th.t, err)
	th.t.Cleanup(func() { _ = log.Close() })
	th.Engine, err = engine.Open(th.t.Context(), engine.Config{
		DB: filepath.Join(th.dir, "atelier.db"), DeferSync: true, Agents: []*agent.Agent{a},
		Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	require.NoError(th.t, err)
}

func (th *thread) restart(model llm.Model) {
	require.NoError(th.t, th.Close())
	th.open(model)
}

func (th *thread) wait(run engine.Run) engine.Run {
	ctx, cancel := context.WithTimeout(th.t.Context(), patience)
	defer cancel()
	run, err := th.Wait(ctx, run.ID)
	require.NoError(th.t, err)
	return run
}

func (th *thread) say(text string) engine.Run {
	run, err := th.Send(th.t.Context(), th.id, engine.Input{Text: text})
	require.NoError(th.t, err)
	return th.wait(run)
}

func (th *thread) approve(calls int) {
	requests, err := th.Requests(th.t.Context(), engine.RequestQuery{ThreadID: th.id, Status: engine.RequestPending})
	require.NoError(th.t, err)
	require.Len(th.t, requests, calls)
	var answers []engine.Answer
	for _, r := range requests {
		answers = append(answers, engine.Answer{RequestID: r.ID, Value: json.RawMessage(`{"type":"approve"}`)})
	}
	runs, err := th.Answer(th.t.Context(), th.id, answers...)
	require.NoError(th.t, err)
	require.Empty(th.t, th.wait(runs[0]).Error)
}

func (th *thread) latest() llm.Message {
	snapshot, err := th.Snapshot(th.t.Context(), th.id, "")
	require.NoError(th.t, err)
	messages, err := agent.Messages.Get(snapshot.State)
	require.NoError(th.t, err)
	return messages[len(messages)-1]
}

func TestSignatureSurvivesAPauseAndARestart(t *testing.T) {
	// Where each API wants it, and what it must stand beside.
	places := map[string][2]string{
		claude.name:     {"messages.1.content.0.[signature,thinking]", calling.reasoning},
		gpt.name:        {"input.1.[encrypted_content,summary.0.text]", calling.reasoning},
		google.name:     {"contents.1.parts.1.[thoughtSignature,functionCall.args.city]", "Zürich"},
		anyServer.name:  {"messages.2.[tool_calls.0.extra_content.google.thought_signature,reasoning_content]", calling.reasoning},
		openRouter.name: {"messages.2.reasoning_details.0.[signature,text]", calling.reasoning},
	}
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(calling), s.playing(saying("Cold.")))
		th := newThread(t, srv.client(t))
		th.say("Weather?")
		th.restart(srv.client(t))
		th.approve(2)

		assert.Equal(t, "Cold.", th.latest().Text)
		assert.Equal(t, 2, srv.count())
		assert.Equal(t, twoCalls, srv.heard(t))
		if s.signs {
			assert.JSONEq(t, js(`[%s,%s]`, signature, places[s.name][1]), srv.last().body.Get(places[s.name][0]).Raw)
		}
	})
}

// Each provider takes over in the middle of the last one's tool calls, and the first has the last word.
func TestThreadChangesProviderMidway(t *testing.T) {
	signatureOf := func(i int) string { return fmt.Sprintf("signedby%04d", i) }
	var servers []*server
	for i, s := range subjects {
		reply := script{reasoning: "Thinking of " + s.name + ".", signature: signatureOf(i), calls: []llm.ToolCall{call("call_0", s.name)}}
		servers = append(servers, s.serve(t, s.playing(reply), s.playing(saying("Cold everywhere."))))
	}
	th := newThread(t, servers[0].client(t))
	th.say("Weather?")
	want := []string{"system: Be brief.", "user: Weather?"}
	for i, before := range servers {
		next := servers[(i+1)%len(servers)]
		th.restart(next.client(t))
		th.approve(1)
		want = append(want, `call: weather{"city":"`+before.name+`"}`, "result: 3 degrees")
		assert.Equal(t, want, next.heard(t), next.name)
		for j, writer := range servers {
			returned := next == servers[0] && j == 0
			assert.Equal(t, returned, strings.Contains(next.last().body.Raw, signatureOf(j)), "%s, signed by %s", next.name, writer.name)
			assert.Equal(t, returned, strings.Contains(next.last().body.Raw, "Thinking of "+writer.name))
		}
	}
	assert.Equal(t, "Cold everywhere.", th.latest().Text)
}

func TestThreadGoesOnAfterEachFailureAndNoKeyIsKept(t *testing.T) {
	t.Parallel()
	forEach(t, func(t *testing.T, s subject) {
		t.Parallel() // it waits out a back-off
		half, _ := s.write(saying("Half an ans"))
		soon := []string{"Retry-After-Ms", "1"}
		srv := s.serve(t,
			complaining(401, "Bad key "+key), complaining(404, "No such model for "+key),
			failing(429, key, soon...), failing(500, key, soon...), s.sending(half...), s.playing(saying("Whole.")))
		th := newThread(t, srv.client(t))
		assert.Contains(t, th.say("One").Error, "check the key in MY_KEY")
		assert.Contains(t, th.say("Two").Error, "check that the server has a model named")
		assert.Empty(t, th.say("Three").Error)
		assert.Equal(t, "Whole.", th.latest().Text)
		assert.Len(t, th.latest().Extra.Retries, 3)
		assert.Equal(t, []string{"system: Be brief.", "user: One\n\nTwo\n\nThree"}, srv.heard(t))

		files, err := filepath.Glob(filepath.Join(th.dir, "*"))
		require.NoError(t, err)
		var all []byte
		for _, file := range files {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			all = append(all, content...)
		}
		assert.True(t, strings.Contains(string(all), "Bad key [key]"))
		assert.False(t, strings.Contains(string(all), key))
	})
}

func TestMalformedArgumentsBecomeAnErrorResult(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		broken := s.playing(script{calls: []llm.ToolCall{{ID: "a", Name: "weather", Args: json.RawMessage(`["Oslo"]`)}}})
		switch s.name {
		case google.name: // it can only say that there was such a call
			broken = google.sending(data(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`))
		case local.name: // it sends only whole JSON
		default:
			broken = s.playing(script{calls: []llm.ToolCall{{ID: "a", Name: "weather", Args: json.RawMessage(`{"city": "Os`)}}})
		}
		srv := s.serve(t, broken, s.playing(saying("Sorry.")))
		th := newThread(t, srv.client(t))
		assert.Empty(t, th.say("Weather?").Error)
		assert.Equal(t, "Sorry.", th.latest().Text)
		if heard := srv.heard(t); s.name != google.name {
			require.Len(t, heard, 4)
			assert.Equal(t, "call: weather{}", heard[2])
			assert.Regexp(t, `^result: Error.*JSON`, heard[3])
		}
	})
}

// These APIs take the arguments as text, which the model reads as it stands.
func TestAModelReadsItsEarlierArgumentsAsItWroteThem(t *testing.T) {
	const args = `{"city":"<b>R&D</b> \\u003c"}`
	for s, place := range map[*subject]string{&gpt: "input.1.arguments", &anyServer: "messages.2.tool_calls.0.function.arguments"} {
		srv := s.serve(t, s.playing(script{calls: []llm.ToolCall{{ID: "a", Name: "weather", Args: json.RawMessage(args)}}}), s.playing(saying("Cold.")))
		th := newThread(t, srv.client(t))
		th.say("Weather?")
		th.restart(srv.client(t))
		th.approve(1)
		assert.Equal(t, args, srv.last().body.Get(place).Str, s.name)
	}
}
