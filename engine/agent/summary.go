package agent

import (
	"errors"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Summarize says when the older part of a conversation gives way to a summary.
// What is left zero follows from the model's context window.
type Summarize struct {
	// MaxTokens is the size of a request that calls for a summary, and
	// MaxMessages the number of messages that does.
	MaxTokens, MaxMessages int
	// KeepTokens and KeepMessages bound the newest messages, which stay as they are.
	KeepTokens, KeepMessages int
	// Instructions are added to what the model is told about writing a summary.
	Instructions string
}

func (p Summarize) check() error {
	switch {
	case min(p.MaxTokens, p.MaxMessages, p.KeepTokens, p.KeepMessages) < 0:
		return errors.New("summarize: a number is negative: leave it out, or make it above 0")
	case p.MaxTokens > 0 && p.KeepTokens >= p.MaxTokens:
		return errors.New("summarize: keep_tokens would leave nothing to summarise: make it less than max_tokens")
	case p.MaxMessages > 0 && p.KeepMessages >= p.MaxMessages:
		return errors.New("summarize: keep_messages would leave nothing to summarise: make it less than max_messages")
	}
	return nil
}

// Summary stands in for a conversation's older messages in each model call.
// The messages themselves stay in the state.
type Summary struct {
	// Cut counts the messages that it stands for, and Through is the last one's id.
	Cut     int    `json:"cutoff_index"`
	Through string `json:"through"`
	// Message is what the model gets in their place. It has the Model, Usage and
	// Cost of the call that wrote it.
	Message llm.Message `json:"summary_message"`
	// Body is the offset in Message.Text at which the model's own words start.
	Body int `json:"body_offset"`
	// Request is the id of the person's latest message before the cut, and
	// RequestAt its index. If Pinned, the model gets that message too.
	Request   string `json:"request_id,omitempty"`
	RequestAt int    `json:"request_index"`
	Pinned    bool   `json:"pinned,omitempty"`
	// Files are the newest of the files that hold the older messages, oldest first.
	Files []string `json:"file_paths,omitempty"`
}

// compaction is what the model node remembers of the steps in which it made room.
type compaction struct {
	// After is the id of the reply before the latest such step, or "" before the
	// first. While that is the newest reply, the node has yet to give its own.
	After *string `json:"after,omitempty"`
	// Ceiling is the room that overflows have taught. It holds until a person's
	// message follows Request, since the server may have changed by then.
	Ceiling int    `json:"ceiling,omitempty"`
	Request string `json:"request_id,omitempty"`
	// Shortened counts the messages whose long file arguments are left out.
	Shortened int `json:"shortened,omitempty"`
}

var (
	// It has a reducer so that agents which are nodes of one step can each write it.
	summaryKey    = graph.NewReduced("_summarization_event", func(_, newer Summary) Summary { return newer })
	compactionKey = graph.NewValue[compaction]("_summarization_progress")
)

// SummaryOf returns a state's summary. Its Cut is 0 if there is none, or if the
// message at the cut has been deleted.
func SummaryOf(s graph.State) (Summary, error) {
	summary, err := summaryKey.Get(s)
	if err != nil || summary.Cut == 0 {
		return Summary{}, err
	}
	last, err := locate(s, summary.Through, summary.Cut-1)
	if last < 0 {
		return Summary{}, err
	}
	if summary.Cut = last + 1; summary.RequestAt >= 0 {
		summary.RequestAt, err = locate(s, summary.Request, summary.RequestAt)
	}
	return summary, err
}

// sharedSummary hands a graph the summary that an agent made of their shared
// conversation, if it covers no more than the messages that the graph will have.
func sharedSummary(before, after graph.State, shared int) graph.Update {
	old, _ := SummaryOf(before) // the agent has read both states
	summary, _ := SummaryOf(after)
	if summary.Cut == 0 || summary.Cut > shared || summary.Message.ID == old.Message.ID {
		return nil
	}
	return graph.Update{summaryKey.Write(summary)}
}

// locate finds a message, or returns -1. It looks first where the message was last seen.
func locate(s graph.State, id string, seenAt int) (int, error) {
	count := Messages.Len(s)
	for back := range count {
		i := (min(seenAt, count-1) - back + count) % count
		m, err := Messages.At(s, i)
		if err != nil {
			return -1, err
		}
		if m.ID == id {
			return i, nil
		}
	}
	return -1, nil
}

// view is a conversation as its model sees it.
type view struct {
	summary    Summary
	compaction compaction
	// pinned holds the person's latest request, if it is before the cut.
	pinned []llm.Message
	// tail is the messages after the cut, as they are stored. Other views share it.
	tail []llm.Message
}

// viewOf reads nothing that is before the cut, but for the pinned request.
func viewOf(s graph.State) (v view, _ error) {
	var summaryErr, compactionErr error
	v.summary, summaryErr = SummaryOf(s)
	v.compaction, compactionErr = compactionKey.Get(s)
	err := errors.Join(summaryErr, compactionErr)
	if err == nil {
		v.tail, err = Messages.View(s, v.summary.Cut)
	}
	if err == nil && v.summary.Pinned && v.summary.RequestAt >= 0 {
		v.pinned = make([]llm.Message, 1)
		v.pinned[0], err = Messages.At(s, v.summary.RequestAt)
	}
	if v.compaction.Ceiling > 0 && v.compaction.Request != v.request() {
		v.compaction.Ceiling = 0
	}
	return v, err
}

// history returns the conversation as the model is to see it.
func history(s graph.State) ([]llm.Message, error) {
	v, err := viewOf(s)
	return v.messages(unbounded), err
}

// maxOldArgument is the most bytes that an old call of a file tool shows of an argument.
const maxOldArgument = 2000

// pinnedShare is what a pinned request may take. It leaves most of the room to the work on it.
func pinnedShare(room int) int { return room / 5 * 2 }

// messages returns the view as one conversation.
func (v view) messages(room int) []llm.Message {
	if v.summary.Cut == 0 && v.compaction.Shortened == 0 {
		return v.tail
	}
	messages := make([]llm.Message, 0, len(v.tail)+2)
	if v.summary.Cut > 0 {
		messages = append(messages, v.summary.Message)
	}
	for _, m := range v.pinned {
		messages = append(messages, abridge(m, pinnedShare(room)))
	}
	for i, m := range v.tail {
		if v.summary.Cut+i < v.compaction.Shortened {
			m.ToolCalls = slices.Clone(m.ToolCalls)
			for j, c := range m.ToolCalls {
				if c.Name == "write_file" || c.Name == "edit_file" {
					m.ToolCalls[j].Args = shortenArgs(c.Args, maxOldArgument)
				}
			}
		}
		messages = append(messages, m)
	}
	return messages
}

// request returns the id of the person's latest message.
func (v view) request() string {
	if at := lastRequest(v.tail); at >= 0 {
		return v.tail[at].ID
	}
	return v.summary.Request
}

func lastRequest(messages []llm.Message) int {
	for i := range slices.Backward(messages) {
		if messages[i].Spoken() && messages[i].ID != cueID {
			return i
		}
	}
	return -1
}

// cuts lists the indexes of the tail before which it can be cut without parting
// a call from its results, in rising order. The last is its length.
func (v view) cuts() []int {
	cuts, awaited := []int{len(v.tail)}, false
	for i := len(v.tail) - 1; i > 0; i-- {
		if role := v.tail[i].Role; role != llm.Human {
			awaited = role == llm.Tool
		}
		if !awaited && v.tail[i-1].ID != cueID { // a cue does not stay in a shared conversation, to mark the cut
			cuts = append(cuts, i)
		}
	}
	slices.Reverse(cuts)
	return cuts
}

// keptFrom returns where the messages that a summary leaves begin. It leaves the
// last message or batch at any size, and all that the model has yet to read if they fit.
func (v view) keptFrom(s space) int {
	cuts := v.cuts()
	if len(cuts) < 2 {
		return 0
	}
	from := cuts[len(cuts)-2]
	size := sizeOf(v.tail[from:]...)
	unread := v.tail[from].Role != llm.AI
	for _, cut := range slices.Backward(append([]int{0}, cuts[:len(cuts)-2]...)) {
		size += sizeOf(v.tail[cut:from]...)
		first := &v.tail[cut]
		news := unread && (first.Role != llm.AI || len(first.ToolCalls) > 0) && size <= s.room/2
		if !news && (size > s.keptTokens || len(v.tail)-cut > s.keptMessages) {
			break
		}
		from, unread = cut, unread && first.Role != llm.AI
	}
	return from
}

// newestReply returns the id of the newest reply that was not stopped, or "".
func newestReply(s graph.State) (string, error) {
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		if m, err := Messages.At(s, i); err != nil || (m.Role == llm.AI && !m.Stopped) {
			return m.ID, err
		}
	}
	return "", nil
}

// madeRoom reports whether the model node's step went to making room, so that it must run again.
func madeRoom(s graph.State) (bool, error) {
	c, err := compactionKey.Get(s)
	if err != nil || c.After == nil {
		return false, err
	}
	id, err := newestReply(s)
	return id == *c.After, err
}
