package engine_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/models/dbtest"
)

// file returns the database as it is after a clean close.
func (r *rig) file() []byte {
	require.NoError(r.t, r.Close())
	defer r.open()
	return dbtest.Contents(r.t, r.config.DB)
}

// chat is one thread whose every turn is a 200-byte message, a tool call with a
// 1 KiB result, and a streamed 200-byte answer.
type chat struct {
	*rig
	thread string
	turns  int
}

func newChat(t testing.TB) *chat {
	lookup := tool.New("lookup", "Looks something up.", func(context.Context, noArgs) (string, error) { return strings.Repeat("r", 1024), nil })
	r := newRig(t, solo(scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if req.Messages[len(req.Messages)-1].Role == llm.Human {
			return llm.Message{ToolCalls: []llm.ToolCall{call("lookup")}}, nil
		}
		return scripted.Say(strings.Repeat("a", 200)), nil
	}), lookup))
	return &chat{rig: r, thread: must(r.CreateThread(r.ctx, engine.NewThread{Agent: "solo"})).ID}
}

func (c *chat) talkUntil(turns int) {
	for ; c.turns < turns; c.turns++ {
		run := must(c.Wait(c.ctx, c.send(c.thread, strings.Repeat("h", 200), engine.Enqueue).ID))
		require.Equal(c.t, engine.RunSuccess, run.Status)
	}
	require.Len(c.t, c.messages(c.thread), 4*turns)
}

func TestLaterTurnsTakeNoMoreRoomThanEarlierOnes(t *testing.T) {
	t.Parallel()
	c := newChat(t)
	c.talkUntil(20)
	first := len(c.file())
	c.talkUntil(60)
	second := len(c.file())
	c.talkUntil(100)
	third := len(c.file())
	assert.InEpsilon(t, second-first, third-second, 0.15)
	assert.Less(t, (third-second)/40, 8000, "bytes a turn")
}

func TestAValueIsStoredOnce(t *testing.T) {
	t.Parallel()
	const marker = "only-one-copy-of-this"
	text := strings.Repeat("-", 100) + marker // past the thread's title
	t.Run("through steps and a fork", func(t *testing.T) {
		r := graphRig(t, counting(50, 0))
		thread := must(r.Start(r.ctx, engine.Input{Agent: "flow", Update: graph.Update{label.Write(text)}})).ThreadID
		r.rests(thread, engine.ThreadIdle)
		must(r.RunFrom(r.ctx, thread, r.before(thread, "add").ID))
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, 1, bytes.Count(r.file(), []byte(marker)))
	})
	t.Run("as a message, arguments, a result and a prompt", func(t *testing.T) {
		model := newPuppet(t)
		echo := tool.New("echo", "", func(context.Context, struct{ Text string }) (string, error) { return text, nil })
		r := newRig(t, newAgent(agent.Config{Name: "solo", Prompt: text, Model: model, Tools: []tool.Tool{echo}}))
		thread := r.start(text)
		model.next().call(scripted.Call("echo", `{"Text":"`+text+`"}`))
		model.next().say("end")
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, 4, bytes.Count(r.file(), []byte(marker)))
	})
}
