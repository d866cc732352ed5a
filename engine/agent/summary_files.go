package agent

import (
	"context"
	"fmt"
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
	for _, messages := range [][]llm.Message{t.pinned, t.tail} {
		for i := range messages {
			m := &messages[i]
			if m.Role != llm.Human || (len(m.Text) <= maxMessageBytes && tokens(len(m.Text)) <= pinnedShare(t.room)) {
				continue
			}
			path := fmt.Sprintf("%s/message-%.12s.md", historyFolder, fingerprint([]byte(m.Text)))
			_, err := t.agent.reader(t.runtime, t.runtime.stores(t.agent)).tree.Stat(path)
			if err != nil && saveFile(ctx, t.call.ID, path, asText(m.Text)) != nil {
				continue
			}
			if len(m.Text) > maxMessageBytes {
				m.Text = excerpt(m.Text, messagePreviewBytes)
			}
			m.Text += "\n\n[This whole message is in " + path + ". Read there what is left out here.]"
		}
	}
}
