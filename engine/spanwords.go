package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// describe gives each call its kind and name, and a glimpse of what it said or was given.
func (sr *spanReader) describe() error {
	var lists []string
	for _, c := range sr.calls {
		if agent.ToolCallID(c.target) != "" {
			lists = append(lists, c.at.Effect)
		} else {
			lists = append(lists, c.row.Result, c.row.Kept)
		}
	}
	slices.Sort(lists)
	if _, err := sr.writes(slices.Compact(lists)...); err != nil { // one query for them all
		return err
	}
	proposals := map[int64][]llm.ToolCall{} // by checkpoint
	for _, c := range sr.calls {
		id := agent.ToolCallID(c.target)
		if id == "" {
			if err := sr.describeNode(c); err != nil {
				return err
			}
			continue
		}
		if proposals[c.at.Number] == nil {
			var err error
			if proposals[c.at.Number], err = sr.proposals(c.at); err != nil {
				return err
			}
		}
		c.describeTool(id, proposals[c.at.Number])
	}
	return nil
}

func (c *callTrace) describeTool(id string, proposals []llm.ToolCall) {
	c.Kind, c.Name = SpanTool, c.target.Label
	if at := slices.IndexFunc(proposals, func(p llm.ToolCall) bool { return p.ID == id }); at >= 0 {
		c.proposal, c.Args = &proposals[at], proposals[at].Args
	}
	c.noteSetback()
}

func (c *callTrace) noteSetback() {
	if setback := host.Setback(c.progress); setback != "" && c.Status == CallDone {
		c.Status, c.Text = CallFailed, glimpse(setback)
	}
}

func (sr *spanReader) describeNode(c *callTrace) error {
	list := c.row.Kept
	if c.Status == CallDone { // and not merely in a later run
		list = c.row.Result
	} else if c.Status != CallOpen {
		list = ""
	}
	writes, err := sr.writes(list)
	var keys []string
	for _, w := range writes {
		if m, found := agent.WrittenMessage(w.Key, w.Value); found && (c.reply == nil || m.Stopped) {
			c.reply = &m
		}
		if w.Key != "" && !slices.Contains(keys, w.Key) {
			keys = append(keys, w.Key)
		}
	}
	var said string
	if m := c.reply; m != nil {
		said, c.Usage, c.Cost = glimpse(cmp.Or(m.Text, calledTools(*m), m.Reasoning)), m.Usage, m.Cost
	}
	asked, modelNode := len(c.requests) > 0, c.target.Node == agent.ModelNode
	var last host.Sent
	if asked {
		last, _ = sentOf(c.requests[len(c.requests)-1]) // ModelRequest reports a damaged one
	}
	switch {
	case last.Summary != nil:
		c.Kind = SpanSummary
	case modelNode && c.reply != nil && c.reply.Extra.Source == llm.FromLimit:
		c.Kind = SpanLimit
	case modelNode && slices.ContainsFunc(keys, agent.MakesRoom) && host.Setback(c.progress) == "":
		c.Kind = SpanSummary
	case modelNode && (asked || c.reply != nil || c.Status != CallDone || host.Setback(c.progress) != ""):
		c.Kind = SpanModel
	default:
		c.Kind, c.Name, c.Args = SpanNode, c.target.Node, c.target.Input
		if agent.IsHook(c.target.Node) {
			c.Kind = SpanHook
		}
		if said == "" && len(keys) > 0 {
			said = "writes " + strings.Join(keys, ", ")
		}
	}
	if c.Name == "" && c.reply != nil {
		c.Name = c.reply.Model
	}
	c.Text = cmp.Or(c.Text, said)
	c.noteSetback()
	return err
}

func calledTools(m llm.Message) string {
	if len(m.ToolCalls) == 0 {
		return ""
	}
	names := make([]string, len(m.ToolCalls))
	for i, c := range m.ToolCalls {
		names[i] = c.Name
	}
	return "calls " + strings.Join(names, ", ")
}

// proposals returns the tool calls of the last reply before a checkpoint. Only
// hooks and forks come between the two, so it reads a few effects and no state.
func (sr *spanReader) proposals(at models.Checkpoint) ([]llm.ToolCall, error) {
	for {
		messages, err := sr.messages(at.Effect)
		if err != nil {
			return nil, err
		}
		for _, m := range slices.Backward(messages) {
			if len(m.ToolCalls) > 0 {
				return m.ToolCalls, nil
			}
		}
		if at, err = sr.reader.Checkpoint(sr.thread.ID, at.Parent); errors.Is(err, models.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// messages returns those in a stored list of writes.
func (sr *spanReader) messages(list string) (messages []llm.Message, _ error) {
	writes, err := sr.writes(list)
	for _, w := range writes {
		if m, found := agent.WrittenMessage(w.Key, w.Value); found && w.Key == agent.Messages.Name() {
			messages = append(messages, m)
		}
	}
	return messages, err
}

// writes decodes stored lists of writes. It reads the values of messages and summaries alone.
func (sr *spanReader) writes(lists ...string) (writes []storedWrite, _ error) {
	var missing []int64
	for _, list := range lists {
		var stored []storedWrite
		if err := json.Unmarshal([]byte(cmp.Or(list, "[]")), &stored); err != nil {
			return nil, fmt.Errorf("a stored list of writes is damaged: %w", err)
		}
		for _, w := range stored {
			if w.Payload != 0 && sr.payloads[w.Payload] == nil && (w.Key == agent.Messages.Name() || agent.MakesRoom(w.Key)) {
				missing = append(missing, w.Payload)
			}
		}
		writes = append(writes, stored...)
	}
	rows, err := sr.reader.Payloads(missing)
	for _, row := range rows {
		sr.payloads[row.ID] = row.Body
	}
	for i := range writes {
		if w := &writes[i]; w.Payload != 0 {
			w.Value = sr.payloads[w.Payload]
		}
	}
	return writes, err
}

// resultOf finds a tool call's result among writes.
func resultOf(update graph.Update, callID string) *llm.Message {
	messages, _ := agent.Messages.Get(graph.State{}.With(update)) // a graph of one's own may keep something else under that name
	if at := slices.IndexFunc(messages, func(m llm.Message) bool { return m.Role == llm.Tool && m.ToolCallID == callID }); at >= 0 {
		return &messages[at]
	}
	return nil
}
