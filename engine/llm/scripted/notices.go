package scripted

import (
	"regexp"
	"slices"
	"strings"

	"atelier/engine/llm"
)

// opening matches the start of a message in a transcript.
var opening = regexp.MustCompile(`(?m)^\[[^\]\n]+\] .{0,60}`)

// outline answers a request for a summary, which no rule was written for.
func outline(req llm.Request) string {
	const most = 6
	var openings []string
	for _, m := range req.Messages {
		openings = append(openings, opening.FindAllString(m.Text, -1)...)
	}
	return "A scripted model cannot summarise. The last of these messages began:\n" + strings.Join(openings[max(0, len(openings)-most):], "\n")
}

// summaryIn returns the summary that stands for the older messages, or "".
func summaryIn(conversation []llm.Message) string {
	if len(conversation) > 0 && conversation[0].Extra.Source == llm.FromSummary {
		return conversation[0].Text
	}
	return ""
}

// mismatchIn returns why the last reply's answer was not accepted, or "".
func mismatchIn(conversation []llm.Message) string {
	for _, m := range slices.Backward(conversation) {
		if m.Extra.Source == llm.FromResponseFormat {
			return m.Text
		}
		if m.Role == llm.AI || m.Spoken() {
			break
		}
	}
	return ""
}
