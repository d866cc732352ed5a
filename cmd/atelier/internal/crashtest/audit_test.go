package crashtest

import (
	"maps"
	"slices"
	"strings"
)

// audit is what the APIs say of a session at rest, to hold against its pages of the ledger.
type audit struct {
	*session
	tasks []task
	// runs and messages are by thread. The messages are those of all branches.
	runs     map[string][]run
	messages map[string][]message
	requests []request
	// streams has each run's frames, and replays the same and more by address.
	streams map[string][]frame
	replays map[string][]frame
	// finished names the replies that any source shows to have been saved, and results has each proposal's.
	finished map[string]bool
	results  map[string][]string
}

func (s *session) audit() {
	if !s.rested {
		return // it has said why
	}
	a := &audit{
		session: s, runs: map[string][]run{}, messages: map[string][]message{}, streams: map[string][]frame{}, replays: map[string][]frame{},
		finished: map[string]bool{}, results: map[string][]string{},
	}
	a.gather()
	for _, id := range slices.Sorted(maps.Keys(s.states)) {
		s.expect(oldState, slices.Equal(s.states[id], s.messagesAt(id)), "checkpoint %s has changed", id)
	}
	s.ledger.locked(func() {
		a.witness()
		for _, check := range []func(){
			a.checkWrites, a.checkRuns, a.checkModelCalls, a.checkTools, a.checkTasks, a.checkAnswers,
			a.checkNotifications, a.checkFailures, a.checkStreams, a.checkBudget,
		} {
			check()
		}
	})
}

func (a *audit) gather() {
	a.tasks, a.requests = get[[]task](a.session, "/studio/tasks?limit=1000&thread_id="+a.thread), a.session.requests()
	threads := []string{a.thread}
	for _, t := range a.tasks {
		threads = append(threads, t.ID)
	}
	for _, thread := range threads {
		a.runs[thread], a.messages[thread] = a.overview(thread).Runs, a.state(thread).Values.Messages
		for _, r := range a.runs[thread] {
			a.streams[r.ID] = a.replay(studioStream(r))
			a.replays[studioStream(r)] = a.streams[r.ID]
		}
	}
	for _, r := range a.readings {
		if a.replays[r.address] == nil {
			a.replays[r.address] = a.replay(r.address)
		}
	}
	if a.count(forks) == 0 {
		return
	}
	for _, at := range get[[]struct{ State values }](a.session, "/studio/agents/lead/threads/"+a.thread+"/history?limit=1000") {
		for _, m := range at.State.Messages {
			if !slices.ContainsFunc(a.messages[a.thread], func(known message) bool { return known.ID == m.ID }) {
				a.messages[a.thread] = append(a.messages[a.thread], m)
			}
		}
	}
}

// witness collects the signs that a call had finished. Those in the ledger hold even if the database has forgotten.
func (a *audit) witness() {
	result := func(proposal, text string) {
		if proposal != "" && text != "" && !slices.Contains(a.results[proposal], text) {
			a.results[proposal] = append(a.results[proposal], text)
		}
	}
	said := func(messages []message) {
		for _, m := range messages {
			if result(m.ToolCallID, m.Content); m.Type == "ai" && !m.stopped() {
				a.finished[replyName(m.Content)] = true
			}
		}
	}
	for _, messages := range a.messages {
		said(messages)
	}
	for _, frames := range a.streams {
		for _, f := range frames {
			if e := f.decode(); e.Event == "node_end" {
				said(e.Data.Output.Messages)
				result(e.Data.ToolCallID, e.Data.ToolOutput)
			}
		}
	}
	for _, call := range a.models {
		for id, text := range call.results {
			result(id, text)
			a.finished[a.proposals[id].call.name] = true
		}
	}
	for _, run := range a.tools {
		a.finished[run.proposal.call.name] = true
	}
}

// count returns how many writes of a kind may have been taken.
func (a *audit) count(kind writeKind) int {
	return countFunc(a.writes, func(w *write) bool { return w.kind == kind && w.possible() })
}

// forksBefore is how often a person had by then asked for work to be done again.
func (a *audit) forksBefore(t tick) int {
	return countFunc(a.writes, func(w *write) bool { return w.kind == forks && w.job == nil && w.possible() && w.sent < t })
}

// copies counts a job's message on a thread.
func (a *audit) copies(thread string, j *job) int {
	return countFunc(a.messages[thread], func(m message) bool { return m.Type == "human" && m.Content == j.text() })
}

func (a *audit) hasResult(p *proposal, part string) bool {
	return slices.ContainsFunc(a.results[p.id], func(text string) bool { return strings.Contains(text, part) })
}

// takenBefore counts the chosen requests that have an answer, and to which it had been sent by a time.
func (a *audit) takenBefore(t tick, answer string, chosen func(request) bool) int {
	return countFunc(a.requests, func(r request) bool {
		return chosen(r) && string(r.Answer) == answer && slices.ContainsFunc(a.writes, func(w *write) bool {
			return w.request == r.ID && w.answer == answer && w.possible() && w.sent < t
		})
	})
}

func countFunc[T any](items []T, holds func(T) bool) (count int) {
	for _, item := range items {
		if holds(item) {
			count++
		}
	}
	return count
}

// checkUnchanged comes after the last kill.
func (s *session) checkUnchanged() {
	s.expect(unchanged, slices.Equal(s.final, s.state(s.thread).Values.Messages), "its messages differ")
}
