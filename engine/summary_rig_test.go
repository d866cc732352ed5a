package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// narrow is a model with a small window. It counts tokens in its own way,
// refuses what does not fit, and checks that calls and results come in pairs.
type narrow struct {
	t      *testing.T
	window int
	// bytesPerToken is 4 if left 0.
	bytesPerToken float64
	reports       bool
	// reply gets the number of the reply, from 1. Summaries are not counted.
	reply func(n int, req llm.Request) (llm.Message, error)
	// summary, if set, replaces the usual one.
	summary func(n int) (llm.Message, error)

	mu               sync.Mutex
	asked, summaries []llm.Request
	refused, largest int
}

func (*narrow) Name() string { return "test:narrow" }

// known returns the model with its window declared.
func (m *narrow) known() llm.Model {
	return llm.With(m, llm.Settings{ContextWindow: m.window, Price: &llm.Price{Input: 1, Output: 5}})
}

func (m *narrow) count(req llm.Request) int {
	size, images := len(req.System)+len(must(json.Marshal(req.Tools))), 0
	for _, message := range req.Messages {
		size += 16 + len(message.Text) + len(message.Reasoning)
		images += len(message.Images)
		for _, c := range message.ToolCalls {
			size += 16 + len(c.Name) + len(c.Args)
		}
	}
	if m.bytesPerToken == 0 {
		return size/4 + images*1500
	}
	return int(float64(size)/m.bytesPerToken) + images*1500
}

func (m *narrow) Generate(_ context.Context, req llm.Request, emit func(llm.Chunk)) (reply llm.Message, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	size := m.count(req)
	if m.largest = max(m.largest, size); size > m.window {
		m.refused++
		return reply, fmt.Errorf("%d tokens: %w", size, llm.ErrOverflow)
	}
	var open []string
	for _, message := range req.Messages {
		if message.Role == llm.Tool {
			assert.Contains(m.t, open, message.ToolCallID, "a result without its call")
			assert.NotContains(m.t, message.Text, "did not run", "a call without its result")
			continue
		}
		open = nil
		for _, c := range message.ToolCalls {
			assert.True(m.t, json.Valid(c.Args))
			open = append(open, c.ID)
		}
	}
	if req.Summary {
		m.summaries = append(m.summaries, req)
		reply = scripted.Say(fmt.Sprintf("NOTES-%d %s", len(m.summaries), prose(600)))
		if m.summary != nil {
			reply, err = m.summary(len(m.summaries))
		}
	} else {
		m.asked = append(m.asked, req)
		reply, err = m.reply(len(m.asked), req)
	}
	emit(llm.Chunk{Text: reply.Text})
	if m.reports {
		reply.Usage = llm.Usage{Input: size, Output: 10}
	}
	return reply, err
}

func (m *narrow) last() llm.Request { return m.asked[len(m.asked)-1] }

func sayingOK(int, llm.Request) (llm.Message, error) { return scripted.Say("OK"), nil }

// working makes the calls in each of so many replies, and then says Done.
func working(turns int, calls ...llm.ToolCall) func(int, llm.Request) (llm.Message, error) {
	return func(n int, _ llm.Request) (llm.Message, error) {
		if n > turns {
			return scripted.Say("Done"), nil
		}
		return llm.Message{ToolCalls: calls}, nil
	}
}

func prose(bytes int) string { return strings.Repeat("lorem ips ", bytes/10) }

// giving is a tool named look that always gives the same result.
func giving(result tool.Result) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: "look", Parameters: json.RawMessage(`{"type":"object"}`)}, Idempotent: true,
		Run: func(context.Context, tool.Call) (tool.Result, error) { return result, nil },
	}
}

// chatOf is a conversation of so many messages, each of which starts with its number.
func chatOf(count, bytes int) (messages []llm.Message) {
	for i := range count {
		messages = append(messages, llm.Message{
			ID: fmt.Sprint("m", i), Role: []llm.Role{llm.Human, llm.AI}[i%2], Text: fmt.Sprintf("<%d> %s", i, prose(bytes)),
		})
	}
	return messages
}

// startAfter gives the first agent a thread that already has the messages.
func (r *rig) startAfter(messages ...llm.Message) string {
	input := engine.Input{Agent: r.config.Agents[0].Name()}
	for _, m := range messages {
		input.Update = append(input.Update, agent.Messages.Add(m))
	}
	return must(r.Start(r.ctx, input)).ThreadID
}

func (r *rig) summary(thread string) agent.Summary {
	return must(agent.SummaryOf(must(r.Snapshot(r.ctx, thread, "")).State))
}

func textOf(requests ...llm.Request) string {
	var lines []string
	for _, req := range requests {
		lines = slices.Concat(lines, linesOf(req.Messages))
	}
	return strings.Join(lines, "\n")
}
