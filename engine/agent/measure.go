package agent

import (
	"cmp"
	"math"
	"slices"

	"atelier/engine/llm"
)

// Sizes are estimates, in tokens of four bytes. What a provider reports
// corrects the limits that they are held against: see gauge.
const (
	bytesPerToken = 4
	imageTokens   = 1600 // about the most that providers charge for one
	framingTokens = 8    // for a role, an id and their delimiters
)

const (
	// usedPercent of a window goes to the request, and the rest to the reply.
	usedPercent = 85
	keptPercent = 10
	// These apply if the window is unknown.
	defaultThreshold    = 170_000
	defaultKeptMessages = 6
	// minRoom is the least in which a conversation can go on.
	minRoom   = 200
	unbounded = math.MaxInt32
)

func tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

func sizeOf(messages ...llm.Message) (size int) {
	for i := range messages {
		m := &messages[i]
		size += framingTokens + tokens(len(m.Text)) + len(m.Images)*imageTokens
		if m.Role == llm.AI {
			size += max(tokens(len(m.Reasoning)), m.Usage.Reasoning) // what is encrypted counts too
		}
		for _, c := range m.ToolCalls {
			size += framingTokens + tokens(len(c.Name)+len(c.Args))
		}
	}
	return size
}

func requestSize(req llm.Request) int {
	size := framingTokens + tokens(len(req.System)) + sizeOf(req.Messages...)
	for _, t := range req.Tools {
		size += 2*framingTokens + tokens(len(t.Name)+len(t.Description)+len(t.Parameters))
	}
	return size
}

// gauge is one request's size, as estimated and as its provider counted it.
type gauge struct{ estimated, counted int }

// gaugeOf reads the newest of the model's replies that reports its usage.
func gaugeOf(model string, messages []llm.Message) gauge {
	for i := range slices.Backward(messages) {
		if m := &messages[i]; m.Extra.Estimate > 0 && m.Model == model {
			// A low count earns little: the next request may hold other text, and some servers leave out what they had cached.
			return gauge{m.Extra.Estimate, min(max(m.Usage.Input, m.Extra.Estimate*95/100), 4*m.Extra.Estimate+1000)}
		}
	}
	return gauge{}
}

// estimate converts a limit in the provider's tokens to one in estimated tokens.
func (g gauge) estimate(limit int) int {
	switch {
	case g.counted == 0 || limit == unbounded:
		return limit
	case limit <= g.counted:
		return limit * g.estimated / g.counted
	}
	// A provider adds a preamble, which says nothing of how densely new text will count.
	const preamble = 500
	density := max(1, float64(g.counted-preamble)/float64(g.estimated))
	return g.estimated + int(float64(limit-g.counted)/density)
}

// space is what a model has for messages, beside the prompt and the tools.
type space struct {
	// fixed is what the prompt and the tools take.
	fixed int
	// room is never exceeded, and threshold calls for a summary.
	room, threshold int
	// A summary leaves the newest messages, up to both of these.
	keptTokens, keptMessages int
}

// space applies the policy to a model. The ceiling is a room that overflows have taught, or 0.
func (p Summarize) space(settings llm.Settings, g gauge, fixed, ceiling int) space {
	s := space{fixed: fixed, room: unbounded, keptTokens: unbounded, keptMessages: defaultKeptMessages}
	threshold := g.estimate(cmp.Or(p.MaxTokens, defaultThreshold))
	if window := settings.ContextWindow; window > 0 {
		limit := min(window*usedPercent/100, window-min(settings.MaxTokens, window/2))
		s.room, threshold = g.estimate(limit)-fixed, g.estimate(cmp.Or(p.MaxTokens, limit))
		// Dense messages make the prompt look larger too, and only a further reply can correct that.
		s.room = max(s.room, min(limit-fixed, minRoom))
		s.keptTokens, s.keptMessages = min(g.estimate(limit), threshold)*keptPercent/usedPercent, unbounded
	} else if p.MaxTokens > 0 {
		// It is all that is known of the window, but a low one must not stop the agent.
		s.room = max(threshold-fixed, 10*minRoom)
	}
	if p.KeepTokens > 0 || p.KeepMessages > 0 {
		s.keptTokens, s.keptMessages = g.estimate(cmp.Or(p.KeepTokens, unbounded)), cmp.Or(p.KeepMessages, unbounded)
	}
	s.room = min(s.room, cmp.Or(ceiling, unbounded))
	s.threshold = min(s.room, max(threshold-fixed, minRoom))
	// What is kept must leave something to gain.
	s.keptTokens = min(s.keptTokens, s.threshold/2)
	if p.MaxMessages > 0 && p.KeepMessages == 0 {
		s.keptMessages = min(s.keptMessages, p.MaxMessages/2)
	}
	return s
}
