package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

// maxShown bounds a text in a line of the report, in characters.
const maxShown = 300

// show makes a text fit for one line of a terminal, where a control character could be a command.
func show(text string) string {
	line := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, oneLine(text)))
	if len(line) > maxShown {
		return string(line[:maxShown-1]) + "…"
	}
	return string(line)
}

func quote(text string) string { return `"` + show(text) + `"` }

func showJSON(data []byte) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decode(data)) // it has just been decoded
	return show(out.String())
}

// story tells the steps, with each subagent's set in under its delegation.
func (r Record) story() (lines []string) {
	for _, step := range r.Steps {
		for _, line := range step.tell() {
			lines = append(lines, strings.Repeat("  ", step.Depth)+line)
		}
	}
	return lines
}

func (s *Step) tell() []string {
	switch m := s.Message; {
	case s.Call != nil:
		return s.Call.tell(s.Agent)
	case m.Extra.Notification != nil:
		return []string{fmt.Sprintf("%s is notified: %s, %s", s.Agent, m.Extra.Notification.Agent, m.Extra.Notification.Status)}
	case m.Extra.Response != nil:
		return []string{s.Agent + " answers " + showJSON(m.Extra.Response)}
	case m.Role == llm.AI:
		return []string{s.Agent + ": " + show(m.Text)}
	case m.Spoken() && s.Depth == 0:
		return []string{"person: " + show(m.Text)}
	default:
		return []string{s.Agent + " is told: " + show(m.Text)}
	}
}

var pastTense = map[agent.DecisionType]string{agent.Approve: "approved", agent.Reject: "rejected", agent.Edit: "edited", agent.Respond: "answered in its place"}

func (c *Call) tell(agentName string) []string {
	lines := []string{fmt.Sprintf("%s calls %s %s", agentName, show(c.Name), showJSON(c.Args))}
	switch {
	case c.Task != nil:
		lines[0] = fmt.Sprintf("%s delegates to %s, in the background: %s", agentName, c.Delegate, show(c.Job))
	case c.Delegate != "":
		lines[0] = fmt.Sprintf("%s delegates to %s: %s", agentName, c.Delegate, show(c.Job))
	}
	if r := c.Request; r != nil && r.Status == engine.RequestAnswered {
		lines = append(lines, "  approval: "+pastTense[r.Given().Verb])
	} else if r != nil {
		lines = append(lines, "  approval: "+string(r.Status))
	}
	if c.Result != nil && (c.Delegate == "" || c.Result.Failed) { // a subagent's own last line is its report
		lines = append(lines, "  result: "+show(c.Result.Text))
	}
	return lines
}
