package engine

import (
	"context"
	"errors"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// ConversationQuery chooses a view of a conversation. Its zero value is all of the present.
type ConversationQuery struct {
	// Checkpoint goes back in time. One inside a subagent gives that subagent's conversation.
	Checkpoint string
	// Limit keeps only the last entries, of each subagent's too. A summary's marker among them is extra.
	Limit int
}

// Conversation returns a thread's messages as of one commit, with the text that
// is still arriving. The events after its Cursor are exactly what it lacks.
func (e *Engine) Conversation(ctx context.Context, threadID string, query ConversationQuery) (conversation Conversation, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		at, err := e.checkpointAt(r, t, query.Checkpoint)
		if err != nil {
			return err
		}
		n := narrator{engine: e, reader: r, thread: t, limit: query.Limit}
		present := query.Checkpoint == ""
		if present && t.ActiveRunID != 0 {
			if n.drafts, err = drafts(r, t, t.ActiveRunID); err != nil {
				return err
			}
		}
		if n.pending, err = r.PendingRequests(t.ID); err != nil {
			return err
		}
		if conversation, err = n.tell(at, present); err != nil {
			return err
		}
		conversation.Cursor = t.LastEvent
		if present {
			conversation.Queued, err = queuedMessages(r, t)
		}
		return err
	})
	return conversation, err
}

// narrator builds the conversations of one thread.
type narrator struct {
	engine  *Engine
	reader  models.Reader
	thread  models.Thread
	limit   int
	drafts  map[string]*draft
	pending []models.Request
	// overtaken says that new input has closed a call that this conversation is inside.
	overtaken bool
}

// openCall is a tool call of the step that has not ended.
type openCall struct {
	Call
	record *durable.Record
}

// tell returns the conversation at a checkpoint. It is live if the thread's next
// run, or its active one, goes on from there.
func (n narrator) tell(at *durable.Checkpoint, live bool) (Conversation, error) {
	return n.tellFrom(at, 0, live)
}

// tellFrom is tell without the first messages.
func (n narrator) tellFrom(at *durable.Checkpoint, skipped int, live bool) (Conversation, error) {
	conversation := Conversation{Agent: at.Graph}
	present := at.Present()
	messages, first, err := n.lastMessages(present, skipped)
	if err != nil {
		return conversation, err
	}
	if len(messages) > 0 && !messages[0].Extra.Forked {
		conversation.Earlier = first - skipped
	}
	if todos, err := agent.Todos.Get(present); err == nil { // a graph of one's own may keep something else under that name
		conversation.Todos = todos
	}
	summary, err := agent.SummaryOf(present)
	if err != nil {
		return conversation, err
	}
	if summary.Cut > first {
		messages = slices.Insert(messages, summary.Cut-first, summary.Message)
	}
	open := map[string]openCall{} // by tool call
	for i, target := range at.Next {
		call := Call{ID: graph.CallID(at.ID, i), Node: target.Node, Label: target.Label}
		call.Status = n.status(call.ID, &at.Records[i], live)
		if slices.ContainsFunc(n.pending, func(r models.Request) bool { return r.UUID == at.Flow.Request }) {
			call.Status = CallWaiting // at a breakpoint
		}
		if d := n.drafts[call.ID]; d != nil {
			call.Progress = d.progress
		}
		conversation.Calls = append(conversation.Calls, call)
		if id := agent.ToolCallID(target); id != "" {
			open[id] = openCall{call, &at.Records[i]}
		}
	}
	// Newest first, since only the last reply's tool calls can be open.
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.Tool {
			continue
		}
		entry := Entry{Message: m}
		for _, c := range m.ToolCalls {
			use, err := n.toolUse(c, messages[i+1:], open[c.ID], live)
			if err != nil {
				return conversation, err
			}
			entry.Tools = append(entry.Tools, use)
		}
		if m.Role == llm.AI {
			open = nil
			below := n
			below.overtaken = n.overtaken || m.Stopped
			if entry.Subagent, err = below.under(m.Extra.Delegation, false); err != nil {
				return conversation, err
			}
		}
		conversation.Entries = append(conversation.Entries, entry)
	}
	slices.Reverse(conversation.Entries)
	if live {
		atWork, err := n.nodeEntries(at, conversation.Calls)
		if err != nil {
			return conversation, err
		}
		conversation.Entries = append(conversation.Entries, atWork...)
	}
	for _, call := range conversation.Calls {
		if d := n.drafts[call.ID]; d != nil && d.id != "" {
			reply := d.message()
			reply.Name = at.Graph
			conversation.Entries = append(conversation.Entries, Entry{Message: reply, Streaming: true})
		}
	}
	return conversation, nil
}

// lastMessages returns the messages of the last entries, and the index of the first. It decodes
// no others, and stops at those that are skipped or that a subagent has as a copy of its supervisor's.
func (n narrator) lastMessages(s graph.State, skipped int) (messages []llm.Message, first int, _ error) {
	entries := 0
	for first = agent.Messages.Len(s); first > skipped && (n.limit <= 0 || entries < n.limit); {
		first--
		m, err := agent.Messages.At(s, first)
		if err != nil {
			return nil, 0, err
		}
		if messages = append(messages, m); m.Extra.Forked {
			break
		}
		if m.Role != llm.Tool {
			entries++
		}
	}
	slices.Reverse(messages)
	return messages, first, nil
}

func (n narrator) status(callID string, record *durable.Record, live bool) CallStatus {
	holdsUp := func(r models.Request) bool {
		return slices.Contains(record.Progress.Waits, r.UUID) || (r.Live && r.CallID == callID)
	}
	switch {
	case record.Status == durable.Done || record.Status == durable.Failed:
		return CallStatus(record.Status)
	case slices.ContainsFunc(n.pending, holdsUp):
		return CallWaiting
	case live && n.thread.ActiveRunID != 0:
		return CallRunning
	default:
		return CallOpen
	}
}

// toolUse joins a tool call with its result among the later messages, or else with its open call, if it has one.
func (n narrator) toolUse(c llm.ToolCall, later []llm.Message, open openCall, live bool) (ToolUse, error) {
	use := ToolUse{ToolCall: c, Status: CallOpen}
	var caller string
	if result, found := host.ResultOf(c, later); found {
		use.Status, use.Result, caller, live = resultStatus(&result), &result, result.Extra.Delegation, false
		use.Edited, n.overtaken = rawArgs(result.Extra.Edited), n.overtaken || result.Extra.Overtaken
	} else if open.ID != "" {
		use.Edited = rawArgs(host.EditedArgs(open.record.Progress))
		if live || n.overtaken {
			use.Status, caller = open.Status, open.ID
		}
		if use.Status == CallOpen {
			use.Status = idleStatus(open.record.Status, open.record.Progress.Acted(), n.overtaken)
		}
		if d := n.drafts[open.ID]; d != nil && live {
			use.Progress = d.progress
		}
	}
	var err error
	use.Subagent, err = n.under(caller, live)
	return use, err
}

// under returns the conversation of a call's last subgraph, or nil.
func (n narrator) under(caller string, live bool) (*Conversation, error) {
	if caller == "" {
		return nil, nil
	}
	row, err := n.reader.LastCheckpointUnder(n.thread.ID, caller, "")
	if errors.Is(err, models.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	at, err := n.engine.load(n.reader, n.thread, row, true)
	if err != nil {
		return nil, err
	}
	subagent, err := n.tell(at, live)
	if err == nil {
		subagent.Usage, err = callUsage(n.reader, n.thread, caller)
	}
	return &subagent, err
}

// queuedMessages returns the messages that a thread has accepted and no checkpoint has yet.
func queuedMessages(r models.Reader, t models.Thread) ([]llm.Message, error) {
	runs, err := unfinished(r, t)
	if err != nil {
		return nil, err
	}
	mail, err := r.Mailbox(t.ID)
	if err != nil {
		return nil, err
	}
	var lists []string
	for _, held := range mail {
		if held.TaskID == 0 {
			lists = append(lists, held.Message)
		}
	}
	for _, run := range runs {
		if !run.Joined && Strategy(run.Stop) != Rollback {
			lists = append(lists, run.Input)
		}
	}
	update, err := decodeWrites(r, t, lists...)
	if err != nil {
		return nil, err
	}
	messages, err := agent.Messages.Get(graph.State{}.With(update))
	return host.OwnMessages(messages), err
}
