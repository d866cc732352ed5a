package web

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

// sentPage is how many of a request's messages are shown at a time.
const sentPage = 20

// sentRange returns the indexes of the first message that is shown, and of the one after the last.
func (p Thread) sentRange() (from, to int) {
	to = len(p.Timeline.Request.Messages)
	if last := p.View.Timeline.Sent; last > 0 {
		to = min(to, last)
	}
	return max(0, to-sentPage), to
}

func (p Thread) sentUpTo(last int) TimelineView {
	view := p.View.Timeline
	view.Sent = last
	return view
}

func (p Thread) nthRequest(n int) TimelineView {
	view := p.sentUpTo(0)
	view.Request = n
	return view
}

func (p Thread) requestPath() string {
	return withQuery(p.path()+"/calls/"+url.PathEscape(p.Timeline.Call.CallID)+"/request.json", url.Values{"nth": {strconv.Itoa(p.Timeline.Nth)}})
}

// beforeCall is the address of the page rewound to the start of the open call's step.
func (p Thread) beforeCall() string {
	view := p.View
	view.Checkpoint, view.Timeline = p.Timeline.Call.CheckpointID, view.Timeline.closed()
	return p.link(view)
}

func callsModel(d engine.CallDetail) bool {
	return d.Kind == engine.SpanModel || d.Kind == engine.SpanSummary || d.Kind == engine.SpanLimit
}

// unsent says why a call of the model node has no request.
func unsent(d engine.CallDetail) string {
	switch {
	case d.Kind == engine.SpanLimit:
		return "Nothing was sent, since the agent had reached a limit."
	case d.Status == engine.CallRunning || d.Status == engine.CallWaiting:
		return "Nothing has been sent yet."
	case d.Reply != nil && len(d.Parts) > 0:
		return "Nothing was sent: middleware gave the reply."
	}
	return "Nothing was sent to a model."
}

// sender says who a message is from, as its model was told.
func sender(m agent.SentMessage) (who, kind string) {
	switch m.Role {
	case llm.AI:
		return "assistant", "agent"
	case llm.Tool:
		return m.Name + " result", "tool"
	default:
		return "user", "end"
	}
}

// remarks say what a message is, beyond its role.
func remarks(m agent.SentMessage) (tags []string) {
	for _, remark := range []struct {
		holds bool
		text  string
	}{
		{m.Changed, "from middleware"},
		{m.Extra.Notification != nil, "notification"},
		{m.Extra.Source != "", strings.ReplaceAll(string(m.Extra.Source), "_", " ")},
		{m.Stopped, "stopped"},
		{m.Failed, "error"},
		{len(m.Images) > 0, count(len(m.Images), "image")},
	} {
		if remark.holds {
			tags = append(tags, remark.text)
		}
	}
	return tags
}

// bounded keeps one huge text from slowing the page, and says what it leaves out.
func bounded(text string) string {
	const limit = 100_000
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + english.Sprintf("\n\n[%d more bytes are not shown here]", len(text)-limit)
}

// eventGist is an event on one line.
func eventGist(e engine.Event) string {
	parts := []string{e.Node, e.Label, e.Model, e.Status, e.Error, e.Progress}
	if e.Retry != nil {
		parts = append(parts, e.Retry.Error)
	}
	var text strings.Builder
	for _, chunk := range e.Chunks {
		text.WriteString(chunk.Reasoning + chunk.Text)
	}
	if gist := clip(strings.Join(append(parts, text.String()), " "), 140); gist != "" {
		return gist
	}
	return e.Subject
}

func eventJSON(e engine.Event) string {
	data, err := json.Marshal(e)
	if err != nil {
		return err.Error()
	}
	return indented(data)
}

// aboutCall reports whether an event's subject is a call.
func aboutCall(e engine.Event) bool {
	switch e.Type {
	case engine.EventCall, engine.EventModel, engine.EventTokens, engine.EventRetry, engine.EventProgress:
		return true
	default:
		return false
	}
}

func tokenCounts(u llm.Usage) string {
	counts := spent(llm.Message{Usage: u})
	return counts[:strings.LastIndex(counts, " · ")]
}

func toolNames(specs []llm.ToolSpec) string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return clip(strings.Join(names, ", "), 140)
}
