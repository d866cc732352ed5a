package engine

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/models"
)

// tokenInterval is the longest that a chunk waits to be saved with later ones.
const tokenInterval = 50 * time.Millisecond

// tokenBuffer holds a run's token and retry events until the next commit, and
// has flush called if none comes in time. A commit takes them while it is being
// written, which keeps them in order with its own events.
type tokenBuffer struct {
	flush func()

	mu     sync.Mutex
	events []Event
	// begun holds the replies whose first chunk has come.
	begun  map[string]bool
	timer  *time.Timer
	closed bool
}

func (b *tokenBuffer) add(event Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	if event.Type == EventTokens {
		if at := slices.IndexFunc(b.events, func(e Event) bool { return e.MessageID == event.MessageID }); at >= 0 {
			b.events[at].Chunks = append(b.events[at].Chunks, event.Chunks...)
			return
		}
	}
	if b.timer == nil {
		b.timer, b.begun = time.AfterFunc(tokenInterval, b.flush), map[string]bool{}
	}
	if !b.begun[event.MessageID] {
		b.begun[event.MessageID] = true
		b.timer.Reset(0)
	} else if len(b.events) == 0 {
		b.timer.Reset(tokenInterval)
	}
	b.events = append(b.events, event)
}

func (b *tokenBuffer) take() (events []Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
	}
	events, b.events = b.events, nil
	return events
}

func (b *tokenBuffer) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.take()
}

// Chunk implements agent.Log.
func (w *worker) Chunk(call *graph.Call, messageID, model string, chunk llm.Chunk) {
	w.tokens.add(Event{
		Type: EventTokens, Subject: call.ID, Namespace: call.Namespace, MessageID: messageID, Model: model, Chunks: []llm.Chunk{chunk},
	})
}

// Retry implements agent.Log.
func (w *worker) Retry(call *graph.Call, messageID string, cause error) {
	w.tokens.add(Event{Type: EventRetry, Subject: call.ID, Namespace: call.Namespace, MessageID: messageID, Error: cause.Error()})
}

func (w *worker) flushTokens() {
	err := w.write(func(c *change) error { return c.emit(w.thread, w.run.ID, w.tokens.take()...) })
	if err != nil && !errors.Is(err, errLeaseLost) && !errors.Is(err, models.ErrClosed) {
		w.engine.log.Error("cannot save a reply's text", "thread", w.thread.UUID, "run", w.run.UUID, "error", err)
	}
}

// drafts returns the replies that a run has begun and not finished, by call, as
// a reader of the log has seen them.
func drafts(r models.Reader, t models.Thread, runID int64) (map[string]llm.Message, error) {
	head, err := r.Checkpoint(t.ID, t.Head)
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return nil, err
	}
	rows, err := r.Events(t.ID, head.Event, 0)
	if err != nil {
		return nil, err
	}
	type draft struct {
		id, model string
		text      strings.Builder
	}
	open := map[string]*draft{}
	for _, row := range rows {
		if row.RunID != runID {
			continue
		}
		event, err := eventOf(row)
		if err != nil {
			return nil, err
		}
		if event.Type != EventTokens { // a call that retries, restarts or ends has no draft
			delete(open, event.Subject)
			continue
		}
		if d := open[event.Subject]; d == nil || d.id != event.MessageID {
			open[event.Subject] = &draft{id: event.MessageID, model: event.Model}
		}
		for _, chunk := range event.Chunks {
			open[event.Subject].text.WriteString(chunk.Text)
		}
	}
	messages := make(map[string]llm.Message, len(open))
	for callID, d := range open {
		messages[callID] = llm.Message{ID: d.id, Role: llm.AI, Model: d.model, Text: d.text.String()}
	}
	return messages, nil
}

// keepDrafts saves a stopped run's unfinished replies with their calls. It works
// from the log, so it needs nothing from a call that hangs or a process that died.
func (c *change) keepDrafts(t models.Thread, run models.Run) error {
	messages, err := drafts(c.Reader, t, run.ID)
	if err != nil {
		return err
	}
	codec := c.codec(t)
	for callID, message := range messages {
		at, index, err := findCall(c.Reader, t, callID)
		if err != nil {
			return err
		}
		message.Name, message.Stopped = at.Graph, true
		at.Records[index].Kept = append(at.Records[index].Kept, agent.Messages.Add(message))
		if err := codec.saveCall(run.ID, at, index); err != nil {
			return err
		}
	}
	return nil
}

// findCall returns a call's checkpoint, with its records but no state, and the call's index there.
func findCall(r models.Reader, t models.Thread, callID string) (*graph.Checkpoint, int, error) {
	id, index := graph.SplitCallID(callID)
	row, err := findCheckpoint(r, t.ID, id)
	if err != nil {
		return nil, 0, err
	}
	at, err := outline(row)
	if err != nil {
		return nil, 0, err
	}
	return at, index, loadRecords(r, t, at)
}
