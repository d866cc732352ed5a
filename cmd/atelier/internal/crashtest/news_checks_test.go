package crashtest

import (
	"slices"
	"strings"
)

// checkNotifications works out from a task's runs, and from what people did, what its supervisor must have been told.
func (a *audit) checkNotifications() {
	told := map[notification]int{}
	for _, m := range a.messages[a.thread] {
		if n := m.Extra.Notification; n.Task != "" {
			told[n]++
		}
	}
	may := map[notification]bool{}
	must := func(n notification) {
		may[n] = true
		a.expect(notMissed, told[n] == 1, "%+v was told %d times; the task's runs are %+v", n, told[n], a.runs[n.Task])
	}
	for _, t := range a.tasks {
		runs := a.runs[t.ID] // newest first
		cancelled := slices.ContainsFunc(a.writes, func(w *write) bool { return w.kind == stops && w.thread == t.ID && w.possible() })
		for _, r := range runs {
			may[notification{t.ID, r.ID, "cancelled"}] = cancelled
			status, news := map[string]string{"completed": "success", "failed": "error", "paused": "waiting"}[r.Status]
			if !news || slices.ContainsFunc(runs, func(other run) bool { return other.Created.Before(r.Ended) && other.Ended.After(r.Ended) }) {
				continue // its task went on with the next run
			}
			// The notification names the newest run. If the clock cannot tell two commits apart, either order is right.
			newest := runs[slices.IndexFunc(runs, func(other run) bool { return other.ID == r.ID || other.Created.Before(r.Ended) })]
			if n := (notification{t.ID, newest.ID, status}); slices.ContainsFunc(runs, func(other run) bool {
				return other.ID != r.ID && (other.Created.Equal(r.Ended) || other.Ended.Equal(r.Ended))
			}) {
				may[n] = true
			} else {
				must(n)
			}
		}
		if t.Status == "cancelled" && !a.supervisorMay(cancel, t.ID) {
			must(notification{t.ID, t.Run, "cancelled"})
		}
		corrections, heard := 0, 0
		for _, w := range a.writes {
			if w.thread == t.ID && w.job != nil {
				if corrections += a.copies(t.ID, w.job); w.acknowledged() {
					must(notification{t.ID, w.run, "corrected"})
				}
			}
		}
		for n, times := range told {
			if n.Task == t.ID && n.Status == "corrected" {
				may[n], heard = true, heard+times
			}
		}
		if corrections+heard > 0 { // those that a kill left unacknowledged too
			a.expect(notMadeUp, corrections == heard, "task %s had %d corrections, and %d were told", t.ID, corrections, heard)
		}
	}
	for n, times := range told {
		a.expect(notMadeUp, may[n] && times == 1, "%+v was told %d times; the task's runs are %+v", n, times, a.runs[n.Task])
	}
}

func (a *audit) checkStreams() {
	for _, r := range a.readings {
		whole := a.replays[r.address]
		same := 0
		for same < min(len(whole), len(r.frames)) && whole[same] == r.frames[same] {
			same++
		}
		a.expect(sameStream, same == len(whole) && same == len(r.frames), "%s: after %d frames the reader has\n%v\nand the replay\n%v",
			r.address, same, r.frames[same:min(same+1, len(r.frames))], whole[same:min(same+1, len(whole))])
	}
	for _, runs := range a.runs {
		for _, r := range runs {
			frames := a.streams[r.ID]
			inOrder := true
			for i, f := range frames {
				inOrder = inOrder && f.id == i
			}
			a.expect(numbered, inOrder, "run %s", r.ID)
			a.checkTokens(r)
		}
	}
}

// checkTokens plays a client that adds up each reply's chunks.
func (a *audit) checkTokens(r run) {
	shown, inline := map[string]string{}, map[string]bool{}
	for _, f := range a.streams[r.ID] {
		switch e := f.decode(); e.Event {
		case "message_chunk":
			shown[e.Data.MessageID] += e.Data.Content
			inline[e.Data.MessageID] = e.Data.Namespace != ""
		case "message_retry":
			a.verdict.count(tokensAdd, true)
			delete(shown, e.Data.MessageID)
		case "node_end":
			for _, m := range e.Data.Output.Messages {
				if strings.HasPrefix(m.Content, a.name+"-r") { // and not a notice of the engine's
					a.expect(tokensAdd, shown[m.ID] == m.Content, "run %s showed %q of %q", r.ID, shown[m.ID], m.Content)
					delete(shown, m.ID)
				}
			}
		}
	}
	for id, text := range shown {
		switch {
		case r.Status != "cancelled":
			a.expect(tokensAdd, false, "run %s showed %q, and neither finished nor withdrew it", r.ID, text)
		case !inline[id] && a.count(forks) == 0: // a subagent's is in no state that the APIs give, nor is that of a branch that was left
			a.expect(textKept, slices.ContainsFunc(a.messages[r.Thread], func(m message) bool { return m.ID == id && m.Content == text && m.stopped() }),
				"run %s showed %q", r.ID, text)
		}
	}
}
