package engine

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// tokenBuffer holds a run's token, retry and progress events until the next commit or
// flush. A commit takes them while it is being written, which keeps them in order with its own events.
type tokenBuffer struct {
	mu     sync.Mutex
	events []Event
	// begun holds the replies whose first chunk has come.
	begun map[string]bool
	// taken is when the last batch was.
	taken  time.Time
	closed bool
}

// buffer has a reply's first chunk saved at once, and anything else in time.
func (w *worker) buffer(event Event) {
	b := &w.tokens
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || b.merge(event) {
		return
	}
	if b.begun == nil {
		b.begun = map[string]bool{}
	}
	if !b.begun[event.MessageID] {
		b.begun[event.MessageID] = true
		go w.engine.flushTokens(w)
	} else if len(b.events) == 0 {
		w.engine.flusher.add(w, b.taken.Add(tokenInterval))
	}
	b.events = append(b.events, event)
}

func (b *tokenBuffer) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.events) == 0
}

// merge reports whether the event has joined one in the buffer. A reply's chunks
// share an event, and a call's latest progress replaces its last.
func (b *tokenBuffer) merge(event Event) bool {
	at := slices.IndexFunc(b.events, func(e Event) bool {
		return e.Type == event.Type && e.Subject == event.Subject && e.MessageID == event.MessageID
	})
	if at >= 0 {
		b.events[at].Chunks, b.events[at].Progress = append(b.events[at].Chunks, event.Chunks...), event.Progress
	}
	return at >= 0
}

// putBack undoes a take.
func (b *tokenBuffer) putBack(taken []Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	later := b.events
	b.events = taken
	for _, event := range later {
		if !b.merge(event) {
			b.events = append(b.events, event)
		}
	}
}

// takeTokens gives the buffer's events to a change, and back to the buffer if that is lost.
func (w *worker) takeTokens(c *change) []Event {
	events := w.tokens.take()
	c.IfLost(func() { w.tokens.putBack(events) })
	return events
}

func (b *tokenBuffer) take() (events []Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if events, b.events = b.events, nil; len(events) > 0 {
		b.taken = time.Now()
	}
	return events
}

func (b *tokenBuffer) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.take()
}

// logRequest logs a request to a model, after whatever the call's earlier ones have left in the buffer.
func (w *worker) logRequest(c *change, call *graph.Call, model string, sent host.Sent) error {
	described, err := json.Marshal(sent)
	if err != nil {
		return err
	}
	event := Event{Type: EventModel, Subject: call.ID, Namespace: call.Namespace, Model: model, Sent: described}
	return c.emit(w.thread, w.run.ID, append(w.takeTokens(c), event)...)
}

// Chunk implements host.Log.
func (w *worker) Chunk(call *graph.Call, messageID, model string, chunk llm.Chunk) {
	w.buffer(Event{
		Type: EventTokens, Subject: call.ID, Namespace: call.Namespace, MessageID: messageID, Model: model, Chunks: []llm.Chunk{chunk},
	})
}

// Retry implements host.Log.
func (w *worker) Retry(call *graph.Call, messageID string, retry llm.Retry) {
	w.buffer(Event{Type: EventRetry, Subject: call.ID, Namespace: call.Namespace, MessageID: messageID, Retry: &retry})
}

// maxProgress bounds a progress text, in characters.
const maxProgress = 200

// ShowProgress implements durable.Journal.
func (w *worker) ShowProgress(callID, namespace, text string) {
	w.buffer(Event{Type: EventProgress, Subject: callID, Namespace: namespace, Progress: oneLine(text, maxProgress)})
}
