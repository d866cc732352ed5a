package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func TestRandomConversationsNeverExceedTheWindow(t *testing.T) {
	t.Parallel()
	type args struct {
		Bytes int    `json:"bytes"`
		Note  string `json:"note"`
	}
	look := tool.New("look", "Looks.", func(_ context.Context, a args) (string, error) { return prose(a.Bytes), nil })
	look.Idempotent = true
	for seed := range uint64(14) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Mostly short, and now and then several windows long.
			length := func() int { return random.IntN(1 << random.IntN(17)) }
			model := &narrow{t: t, window: 600 + random.IntN(8000), reports: random.IntN(2) == 0}
			model.summary = func(int) (llm.Message, error) { return scripted.Say(prose(length())), nil }
			model.reply = func(int, llm.Request) (llm.Message, error) {
				reply := llm.Message{Text: prose(length()), Reasoning: prose(length())}
				for range random.IntN(1 << random.IntN(6)) {
					reply.ToolCalls = append(reply.ToolCalls, scripted.Call("look", fmt.Sprintf(`{"bytes":%d,"note":%q}`, length(), prose(length()/8))))
				}
				return reply, nil
			}
			policies := []agent.Summarize{{}, {}, {MaxTokens: 50}, {MaxMessages: 1}, {KeepTokens: 100_000}, {MaxMessages: 9, KeepMessages: 8}}
			r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), Tools: []tool.Tool{look}, Summarize: policies[random.IntN(len(policies))]}))
			thread := must(r.CreateThread(r.ctx, engine.NewThread{Agent: "solo"})).ID
			for i := range 8 {
				from, label := len(model.asked), fmt.Sprintf("Job %d.", i)
				r.send(thread, label+prose(length()), "")
				r.rests(thread, engine.ThreadIdle)
				assert.False(t, slices.ContainsFunc(model.asked[from:], func(req llm.Request) bool { return !strings.Contains(textOf(req), "human: "+label) }))
			}
			assert.Zero(t, model.refused)
			assert.LessOrEqual(t, model.largest, model.window*9/10)
		})
	}
}
