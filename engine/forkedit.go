package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// MessageEdit changes a message in its place.
type MessageEdit struct {
	ID string
	// Text replaces the message's own words. What was attached to it stays.
	Text string
	// ToolCalls, unless nil, replace those of a reply. One without an id is given one.
	ToolCalls []llm.ToolCall
}

// Arrival returns the checkpoint at which a message joined the conversation that
// leads to another checkpoint, or to the present if that id is empty. A fork
// there has nothing that followed the message.
func (e *Engine) Arrival(ctx context.Context, threadID, checkpointID, messageID string) (id string, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		from, err := checkpointOrHead(r, t, checkpointID)
		if err != nil {
			return err
		}
		line, err := r.Ancestors(t.ID, from.Number, math.MaxInt32)
		if err != nil {
			return err
		}
		for i, a := range slices.Backward(line) {
			writes, err := storedWrites(a.Effect)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(writes, func(w storedWrite) bool { return w.Key == agent.Messages.Name() && w.ID == messageID }) {
				// Forks made at that point may have edited the message, or chosen a model.
				for i > 0 && durable.Source(line[i-1].Source) == durable.SourceFork {
					i--
				}
				id = line[i].UUID
				return nil
			}
		}
		return notFound("no checkpoint of this branch has the message %q: choose another, or let its step end", messageID)
	})
	return id, err
}

// amend makes a fork's changes to the state in its unsaved checkpoint, a child of the line's last.
func (c *change) amend(t models.Thread, line []*durable.Checkpoint, child *durable.Checkpoint, fork Fork) error {
	blank := fork.Checkpoint == Beginning && (fork.Input != nil || len(fork.Update) > 0)
	if !blank && fork.Message == nil && fork.AsNode == "" && len(fork.Values)+len(fork.Update) == 0 {
		return nil
	}
	top, err := c.engine.Agent(line[0].Graph)
	if err != nil {
		return err
	}
	g := graphNamed(top, child.Graph)
	if g == nil {
		return invalid("the state of %s cannot be checked, since %s does not declare it: name it as its node's Subgraph", child.Graph, top.Name())
	}
	row, err := c.Checkpoint(t.ID, child.ParentRow)
	if err != nil {
		return err
	}
	if child.State, err = c.engine.stateAt(c.Reader, t, row); err != nil {
		return err
	}
	if blank {
		child.Empty()
	}
	var updates []graph.Update
	for _, key := range slices.Sorted(maps.Keys(fork.Values)) {
		update, err := g.Replace(child.State, key, fork.Values[key])
		if err == nil {
			err = checkValue(g.Key(key), fork.Values[key])
		}
		if err != nil {
			return invalid("%v", err)
		}
		updates = append(updates, update)
	}
	if fork.Message != nil {
		edited, err := fork.Message.applyTo(child.State)
		if err != nil {
			return err
		}
		updates = append(updates, graph.Update{agent.Messages.Add(edited)})
	}
	origin, err := stepBefore(c.Reader, t, row)
	if err != nil {
		return err
	}
	if err = g.Amend(child, origin, append(updates, fork.Update)...); err == nil && fork.AsNode != "" {
		err = g.AmendAs(child, fork.AsNode)
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (fork Fork) onlyFiles() bool {
	return fork.Checkpoint+fork.AsNode == "" && fork.Message == nil && len(fork.Values)+len(fork.Models) == 0 && len(fork.Update) > 0 &&
		!slices.ContainsFunc(fork.Update, func(w graph.Write) bool { return w.Key != agent.Files.Name() })
}

// changeFiles saves writes as a call of the head's step would, and returns the head. They
// pass for the work of a call before all others, so that a fork of the step keeps them.
func (c *change) changeFiles(t models.Thread, update graph.Update) (Checkpoint, error) {
	head, headErr := c.Checkpoint(t.ID, t.Head)
	writes, err := c.codec(t).encodeAt(update, durable.Now(update))
	if err := errors.Join(headErr, err); err != nil {
		return Checkpoint{}, err
	}
	c.signalAll()
	if err := c.AddFileChange(models.FileChange{ThreadID: t.ID, Checkpoint: t.Head, RunID: head.RunID, Calls: graph.CallID(Beginning, 0), Writes: writes}); err != nil {
		return Checkpoint{}, err
	}
	return checkpointUpTo(c.Reader, t, t.Head)
}

// stepBefore returns the checkpoint whose step chose what comes next at another, or nil if input did.
func stepBefore(r models.Reader, t models.Thread, row models.Checkpoint) (_ *durable.Checkpoint, err error) {
	for source := durable.SourceFork; source == durable.SourceFork; {
		if source = durable.Source(row.Source); source == durable.SourceInput {
			return nil, nil
		}
		if row, err = r.Checkpoint(t.ID, row.Parent); err != nil {
			return nil, err
		}
	}
	step, err := outline(row)
	if err != nil {
		return nil, err
	}
	return step, loadRecords(r, t, step)
}

// graphNamed finds a graph among an agent's own and those declared below it.
func graphNamed(top graph.Subgraph, name string) *graph.Graph {
	seen := map[*graph.Graph]bool{}
	for queue := []graph.Subgraph{top}; len(queue) > 0; queue = queue[1:] {
		g := queue[0].Graph()
		if g.Name() == name {
			return g
		}
		if seen[g] {
			continue
		}
		seen[g] = true
		for _, node := range g.Nodes() {
			if below := g.Subgraph(node); below != nil {
				queue = append(queue, below)
			}
		}
		if a, ok := queue[0].(*agent.Agent); ok {
			for _, sub := range a.Subagents() {
				queue = append(queue, sub.Agent)
			}
		}
	}
	return nil
}

func (edit *MessageEdit) applyTo(s graph.State) (llm.Message, error) {
	messages, err := agent.Messages.Get(s)
	at := slices.IndexFunc(messages, func(m llm.Message) bool { return m.ID == edit.ID })
	if err != nil || at < 0 {
		return llm.Message{}, notFound("this checkpoint has no message %q: choose one from its state", edit.ID)
	}
	m := messages[at]
	var attachments string
	if m.Extra.Attached = slices.Clone(m.Extra.Attached); len(m.Extra.Attached) > 0 {
		start := max(0, min(m.Extra.Attached[0].At, len(m.Text)))
		attachments = m.Text[start:]
		for i := range m.Extra.Attached {
			m.Extra.Attached[i].At += len(edit.Text) - start
		}
	}
	m.Text = edit.Text + attachments
	if edit.ToolCalls != nil {
		if m.Role != llm.AI {
			return m, invalid("only a reply has tool calls: leave them out")
		}
		if m.ToolCalls, err = checkedCalls(edit.ToolCalls); err != nil {
			return m, err
		}
	}
	if m.Role != llm.Tool && strings.TrimSpace(m.Text) == "" && len(m.ToolCalls)+len(m.Images) == 0 {
		return m, invalid("the message is empty: write something in its place")
	}
	return m, nil
}

func checkedCalls(calls []llm.ToolCall) ([]llm.ToolCall, error) {
	calls = slices.Clone(calls)
	for i := range calls {
		c := &calls[i]
		switch {
		case c.Name == "":
			return nil, invalid("tool call %d has no name: give it its tool's", i+1)
		case !json.Valid(c.Args) || !bytes.HasPrefix(bytes.TrimSpace(c.Args), []byte("{")):
			return nil, invalid("the args of %s are no JSON object: write {} if it takes none", c.Name)
		case slices.ContainsFunc(calls[:i], func(other llm.ToolCall) bool { return other.ID == c.ID }):
			return nil, invalid("two tool calls have the id %q: leave one id out", c.ID)
		case c.ID == "":
			c.ID = "call_" + strings.ReplaceAll(uuid.NewString(), "-", "")[:24]
		}
		c.Malformed = ""
	}
	return calls, nil
}
