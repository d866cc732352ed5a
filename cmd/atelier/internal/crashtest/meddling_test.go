package crashtest

import (
	"fmt"
	"slices"
)

// meddle makes one move that disturbs the work.
func (s *session) meddle(now overview) {
	thread := s.thread
	if len(now.Tasks) > 0 && s.dice.IntN(3) > 0 {
		thread = oneOf(s.dice, now.Tasks).ID
	}
	switch roll := s.dice.IntN(10); {
	case roll < 2:
		s.send(thread, "enqueue", plan(s.roleOn(thread), s.dice.Uint64()))
	case roll < 4:
		s.overtake(thread, now.Requests)
	case roll < 6:
		s.stop(thread)
	case roll < 8:
		s.stopInsideWork()
	default:
		s.fork()
	}
}

// overtake interrupts a thread with a message, and then answers what it had asked, too late.
func (s *session) overtake(thread string, pending []request) {
	if len(pending) > 0 {
		thread = oneOf(s.dice, pending).Thread
	}
	if s.send(thread, "interrupt", plan(s.roleOn(thread), s.dice.Uint64())).acknowledged() {
		s.checkClosed(thread, pending)
	}
}

func (s *session) checkClosed(thread string, pending []request) {
	for _, r := range pending {
		if r.Thread == thread && r.Type != "budget" { // that one stays while any task waits for it
			status := s.request(r.ID).Status
			s.expect(closed, status == "superseded" || status == "cancelled", "request %s is %s", r.ID, status)
			late := s.answerWith(r, choices(r)[0])
			s.expect(refusedBad, !late.acknowledged(), "request %s was %s, and yet took an answer", r.ID, status)
		}
	}
}

// stop stops the supervisor or cancels a task, and reports whether that was acknowledged.
func (s *session) stop(thread string) bool {
	before := s.overview(thread)
	if !s.submit(&write{kind: stops, thread: thread}, "/studio/agents/"+string(s.roleOn(thread))+"/threads/"+thread+"/cancel", "{}").acknowledged() {
		return false
	}
	after := s.overview(thread).Runs
	for _, r := range slices.DeleteFunc(before.Runs, run.ended) {
		s.expect(stopEnds, slices.ContainsFunc(after, func(now run) bool { return now.ID == r.ID && now.ended() }), "run %s goes on", r.ID)
		s.readings = append(s.readings, &reading{address: studioStream(r), frames: s.replay(studioStream(r))})
	}
	if thread != s.thread {
		s.checkClosed(thread, before.Requests)
	}
	return true
}

// stopInsideWork stops the supervisor in a model call or a tool, its own or an inline subagent's, and may then continue.
func (s *session) stopInsideWork() {
	inModel, inline := s.dice.IntN(2) == 0, s.dice.IntN(2) == 0
	steps := []step{{actions: []action{{tool: oneOf(s.dice, []string{look, charge})}}}}
	if inline {
		steps = []step{{actions: []action{{tool: delegate, steps: steps}}}}
	}
	t, open := s.setTrap(1, func(j *job, model bool) bool {
		return !j.background && model == inModel && (j.role == helper) == inline
	})
	defer open()
	w := s.send(s.thread, "interrupt", steps)
	s.await(carriedOn, func() string { return "run " + w.run + " makes no call" }, func() bool {
		return s.holds(t) > 0 || !slices.ContainsFunc(s.overview(s.thread).Runs, func(r run) bool { return r.ID == w.run && !r.ended() })
	})
	if held := s.holds(t) > 0; s.stop(s.thread) && held {
		s.await(stopReaches, func() string { return "a call outlives the stop" }, func() bool { return s.holds(t) == 0 })
		s.verdict.count(stopReaches, true)
	}
	if open(); s.dice.IntN(3) > 0 {
		s.submit(&write{kind: continues, thread: s.thread}, "/threads/"+s.thread+"/runs", `{"assistant_id":"lead"}`)
	}
}

// fork notes what some checkpoints hold, and runs from one of them, which may be inside a subagent.
func (s *session) fork() {
	history := get[[]state](s, "/threads/"+s.thread+"/history?limit=8")
	if len(history) < 2 {
		return
	}
	at := oneOf(s.dice, history[1:])
	from := at.Checkpoint.ID
	for _, call := range at.Tasks {
		if call.Checkpoint.ID != "" && s.dice.IntN(3) > 0 {
			from = call.Checkpoint.ID
		}
	}
	for _, id := range []string{history[0].Checkpoint.ID, from} {
		if _, noted := s.states[id]; !noted {
			s.states[id] = s.messagesAt(id)
		}
	}
	if s.overview(s.thread).Status == "busy" && !s.stop(s.thread) {
		return
	}
	w, input := &write{kind: forks, thread: s.thread}, ""
	if from == at.Checkpoint.ID && s.dice.IntN(3) == 0 {
		w.job = s.newJob(s.thread, plan(lead, s.dice.Uint64()))
		input = fmt.Sprintf(`,"input":{"messages":[{"role":"user","content":%q}]}`, w.job.text())
	}
	s.submit(w, "/threads/"+s.thread+"/runs", fmt.Sprintf(`{"assistant_id":"lead","checkpoint_id":%q%s}`, from, input))
}

func (s *session) messagesAt(checkpointID string) []message {
	return get[state](s, "/threads/"+s.thread+"/state/"+checkpointID).Values.Messages
}
