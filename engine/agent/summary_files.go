package agent

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"atelier/engine/llm"
)

// However wide its window, a model that can read files gets only a preview of a longer message.
const (
	maxMessageBytes     = 200_000
	messagePreviewBytes = 10_000
)

// saveHistory writes the tail's first messages to a file, and returns its path.
// It returns "" if the agent could not read the file, or if it was not saved.
func (t *turn) saveHistory(ctx context.Context, count int) string {
	if !t.agent.config.DefaultTools {
		return ""
	}
	first, last := t.summary.Cut+1, t.summary.Cut+count
	// Subagents and branches share the folder, and the last message's id tells them apart.
	path := fmt.Sprintf("%s/%s-%05d-%.8s.md", historyFolder, t.agent.Name(), first, fingerprint([]byte(t.tail[count-1].ID)))
	heading := fmt.Sprintf("# Messages %d to %d, summarised at %s\n\n", first, last, time.Now().UTC().Format(time.RFC3339))
	if err := saveFile(ctx, t.call.ID, path, asText(heading+transcribe(t.tail[:count]))); err != nil {
		t.call.Note("history", "not saved: "+err.Error())
		return ""
	}
	return path
}

// shelveLongMessages saves each message to the agent that it may not be shown
// whole, and has the message name its file. The stored message stays as it is.
func (t *turn) shelveLongMessages(ctx context.Context) {
	if !t.agent.config.DefaultTools {
		return
	}
	for i, m := range t.all() {
		if m.Role != llm.Human || (len(m.Text) <= maxMessageBytes && tokens(len(m.Text)) <= pinnedShare(t.room)) {
			continue
		}
		path := shelfPath(m.Text)
		_, err := t.agent.reader(t.runtime, t.runtime.stores(t.agent)).tree.Stat(path)
		if err == nil || saveFile(ctx, t.call.ID, path, asText(m.Text)) == nil {
			t.shelved = append(t.shelved, i)
		}
	}
	t.nameShelves(t.shelved)
}

// nameShelves has the messages with those numbers name their files.
func (v *view) nameShelves(numbers []int) {
	if len(numbers) == 0 {
		return
	}
	v.tail = slices.Clone(v.tail)
	for i, m := range v.all() {
		if slices.Contains(numbers, i) {
			m.Text = shelved(m.Text)
		}
	}
}

func shelfPath(text string) string {
	return fmt.Sprintf("%s/message-%.12s.md", historyFolder, fingerprint([]byte(text)))
}

// shelved returns what the model gets of a message that is in a file.
func shelved(text string) string {
	path := shelfPath(text)
	if len(text) > maxMessageBytes {
		text = excerpt(text, messagePreviewBytes)
	}
	return text + "\n\n[This whole message is in " + path + ". Read there what is left out here.]"
}

// all yields the pinned message and then the tail, numbered from 0.
func (v view) all() iter.Seq2[int, *llm.Message] {
	return func(yield func(int, *llm.Message) bool) {
		n := 0
		for _, messages := range [][]llm.Message{v.pinned, v.tail} {
			for i := range messages {
				if !yield(n, &messages[i]) {
					return
				}
				n++
			}
		}
	}
}
