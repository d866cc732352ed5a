package scripted

import (
	"context"
	"regexp"
	"strings"
	"time"

	"atelier/engine/llm"
)

// beyondRules is the reply when no rule holds.
const beyondRules = "That message is beyond my rules. Add a rule for it to %s, or use a real model."

// model plays a rules file. It keeps nothing between replies.
type model struct {
	name  string
	rules []rule
	// fallback is what it says when no rule holds.
	fallback string
}

// action is what one rule adds to a reply.
type action struct {
	delay, pace time.Duration
	text        string
	calls       []llm.ToolCall
	failure     error
}

func (m *model) Name() string { return m.name }

func (m *model) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	if req.Summary {
		return Say(outline(req)), nil
	}
	actions, err := m.choose(newFrame(req))
	if err != nil {
		return llm.Message{}, err
	}
	reply := llm.Message{Role: llm.AI}
	for _, a := range actions {
		if err := sleep(ctx, a.delay); err != nil {
			return llm.Message{}, err
		}
		if reply.Text != "" && a.text != "" {
			a.text = "\n\n" + a.text
		}
		if err := stream(ctx, a.text, a.pace, emit); err != nil {
			return llm.Message{}, err
		}
		if a.failure != nil {
			return llm.Message{}, a.failure
		}
		reply.Text += a.text
		reply.ToolCalls = append(reply.ToolCalls, a.calls...)
	}
	return reply, nil
}

// choose works out the whole reply before any of it is sent, so that a faulty
// expression fails at once and leaves no half-written text.
func (m *model) choose(f *frame) ([]action, error) {
	var actions []action
	for _, r := range m.rules {
		a, holds, err := r.apply(f)
		if err != nil {
			return nil, err
		}
		if !holds {
			continue
		}
		actions = append(actions, a)
		if !r.continues {
			break
		}
	}
	if len(actions) == 0 {
		return []action{{text: m.fallback}}, nil
	}
	return actions, nil
}

var word = regexp.MustCompile(`\s*\S+`)

// stream emits text a word at a time, with pace between words.
func stream(ctx context.Context, text string, pace time.Duration, emit func(llm.Chunk)) error {
	var wait time.Duration
	for _, w := range word.FindAllString(text, -1) {
		if err := sleep(ctx, wait); err != nil {
			return err
		}
		emit(llm.Chunk{Text: w})
		wait = pace
	}
	return nil
}

// sleep returns after d, or with ctx's error as soon as it ends.
func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// paragraphs joins two texts with a blank line. Either may be empty.
func paragraphs(first, second string) string {
	return strings.TrimSpace(first + "\n\n" + strings.TrimSpace(second))
}
