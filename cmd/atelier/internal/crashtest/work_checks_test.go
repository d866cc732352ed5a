package crashtest

import (
	"slices"
	"strings"
	"time"
)

func (a *audit) checkWrites() {
	for _, w := range a.writes {
		if w.job != nil {
			switch copies := a.copies(w.thread, w.job); {
			case w.acknowledged():
				a.expect(messageKept, copies == 1, "%s is there %d times", w.job.name, copies)
			case w.possible():
				a.expect(allOrNone, copies <= 1, "%s is there %d times", w.job.name, copies)
			default:
				a.expect(allOrNone, copies == 0, "%s was refused, and is there", w.job.name)
			}
		}
		if w.run != "" {
			a.session.runs[w.run] = true
		}
	}
	for id := range a.session.runs {
		a.expect(stillThere, a.streams[id] != nil, "run %s is gone", id)
	}
	for id := range a.asked {
		a.expect(stillThere, slices.ContainsFunc(a.requests, func(r request) bool { return r.ID == id }), "request %s is gone", id)
	}
}

func (a *audit) checkRuns() {
	for thread, runs := range a.runs {
		for _, r := range runs {
			a.expect(carriedOn, r.ended() && (r.Status != "cancelled" || a.mayHaveStopped(thread)), "run %s is %s", r.ID, r.Status)
		}
	}
	last := a.final[len(a.final)-1]
	a.expect(carriedOn, last.Type == "ai" && !last.stopped(), "the conversation ends without a reply, at %+v", last)
	a.expect(noneLeft, !slices.ContainsFunc(a.requests, func(r request) bool { return r.Status == "pending" }) &&
		!slices.ContainsFunc(a.tasks, func(t task) bool { return !slices.Contains([]string{"success", "error", "cancelled"}, t.Status) }),
		"%+v %+v", a.requests, a.tasks)
}

// mayHaveStopped reports whether a person or a supervisor did anything that can stop a run of the thread.
func (a *audit) mayHaveStopped(thread string) bool {
	return a.supervisorMay(update, thread) || a.supervisorMay(cancel, thread) || slices.ContainsFunc(a.writes, func(w *write) bool {
		return w.thread == thread && w.possible() && (w.kind == stops || w.interrupts)
	})
}

func (a *audit) supervisorMay(tool, task string) bool {
	for _, p := range a.proposals {
		if p.tool == tool && p.task == task && a.finished[p.call.name] {
			return true
		}
	}
	return false
}

// checkModelCalls compares the calls that were made at the same place in a conversation.
func (a *audit) checkModelCalls() {
	type place struct {
		job   *job
		after string
	}
	earlier := map[place][]*modelCall{}
	for _, call := range a.models {
		a.expect(validTurn, call.flaw == "", "%s: %s", call.name, call.flaw)
		at := place{call.job, call.after}
		uncut := countFunc(earlier[at], func(e *modelCall) bool {
			return a.finished[e.name] || (e.process == call.process && !e.fails && a.count(stops) == 0 && !a.ledger.overtaken(e.entry, call.began))
		})
		straggler := call.late && !a.finished[call.name]
		a.expect(modelOnce, straggler || uncut <= a.forksBefore(call.began), "%s repeats a call for %s after %q", call.name, call.job.name, call.after)
		if call.late && call.after != "" {
			a.expect(fenced, a.finished[call.after] || a.count(stops) > 0, "%s goes on from %s, which was not saved", call.name, call.after)
		}
		if n := len(earlier[at]); n > 0 && !earlier[at][n-1].fails && !a.finished[earlier[at][n-1].name] {
			a.noteLostCommit(earlier[at][n-1].entry, call.job)
		}
		earlier[at] = append(earlier[at], call)
	}
}

// noteLostCommit is for a call whose result was not saved. It leaves out any that a stop could explain.
func (a *audit) noteLostCommit(e entry, j *job) {
	stopped := a.mayHaveStopped(a.thread)
	if j.background {
		stopped = slices.ContainsFunc(a.tasks, func(t task) bool { return a.mayHaveStopped(t.ID) })
	}
	if e.delivered && e.ended < a.ledger.killed[e.process] && !stopped {
		a.lostCommits = append(a.lostCommits, e.process)
	}
}

// checkTools takes the runs of one call id as attempts at one call. Only a fork gives a proposal a second call.
func (a *audit) checkTools() {
	attempts := map[string][]*toolRun{}
	calls, retries := map[*proposal]int{}, map[*proposal]int{}
	for _, run := range a.tools {
		p, earlier := run.proposal, attempts[run.callID]
		about := func(kind string) func(request) bool {
			return func(r request) bool { return r.Type == kind && r.Value.Args.Key == p.id }
		}
		if len(earlier) == 0 {
			calls[p]++
		} else {
			retries[p]++
		}
		saved := slices.ContainsFunc(earlier, func(e *toolRun) bool { return a.hasResult(p, e.receipt) })
		// Its start was saved before its process froze, and a person has since been asked about it.
		straggler := run.late && !a.hasResult(p, run.receipt) && !slices.ContainsFunc(earlier, func(e *toolRun) bool { return e.process == run.process })
		if run.late {
			a.expect(fenced, a.finished[p.call.name], "%s ran for %s, which was not saved", p.id, p.call.name)
		}
		a.expect(toolOnce, (!saved || straggler) && calls[p] <= 1+a.forksBefore(run.began), "%s %s ran again, as call %s", p.tool, p.id, run.callID)
		if p.tool != look {
			asked := a.takenBefore(run.began, retry, about("unknown_outcome"))
			a.expect(effectOnce, calls[p]+retries[p] <= 1+a.forksBefore(run.began)+asked, "%s %s ran %d times, with %d retries", p.tool, p.id, calls[p]+retries[p], asked)
			if len(earlier) > 0 {
				a.expect(askedFirst, retries[p] <= asked, "%s %s was repeated %d times, with %d retries", p.tool, p.id, retries[p], asked)
			}
		}
		if p.tool == refund {
			approved := a.takenBefore(run.began, approve, about("tool_approval"))
			a.expect(gateHolds, calls[p] <= approved, "%s was called %d times, with %d approvals", p.id, calls[p], approved)
		}
		if attempts[run.callID] = append(earlier, run); straggler {
			attempts[run.callID] = append([]*toolRun{run}, earlier...)
		}
	}
	for _, runs := range attempts {
		last := runs[len(runs)-1]
		p := last.proposal
		for _, run := range runs {
			if !a.hasResult(p, run.receipt) {
				a.noteLostCommit(run.entry, p.call.job)
			}
		}
		// A branch that starts before a call rightly knows nothing of it.
		if p.tool != look && !a.hasResult(p, last.receipt) && len(a.results[p.id]) > 0 && a.count(forks) == 0 {
			a.expect(doubtIsTold, a.hasResult(p, personsResult) || a.hasResult(p, "may have taken effect"), "%s ran, and the model heard %q", p.id, a.results[p.id])
		}
	}
}

func (a *audit) checkTasks() {
	for _, p := range a.proposals {
		if p.tool != start && p.tool != update {
			continue
		}
		copies := 0
		for _, t := range a.tasks {
			copies += a.copies(t.ID, p.job)
		}
		least, most := 0, 0
		if a.hasResult(p, "Started task") || a.hasResult(p, "Updated task") {
			least = 1
		}
		if a.finished[p.call.name] {
			most = 1 + a.forksBefore(a.ledger.now+1)
		}
		if least+most+copies > 0 {
			a.expect(taskOnce, least <= copies && copies <= most, "%s %s reached tasks %d times", p.tool, p.id, copies)
		}
	}
}

func (a *audit) checkAnswers() {
	for _, r := range a.requests {
		tried := slices.DeleteFunc(slices.Clone(a.writes), func(w *write) bool { return w.request != r.ID })
		if taken := countFunc(tried, (*write).acknowledged); len(tried) > 1 {
			a.expect(oneWinner, taken <= 1, "request %s took %d answers", r.ID, taken)
		}
		if r.Status == "answered" {
			sent := slices.ContainsFunc(tried, func(w *write) bool { return w.possible() && w.answer == string(r.Answer) })
			a.expect(byAPerson, sent, "request %s has the answer %s", r.ID, r.Answer)
		}
		for _, w := range tried {
			if w.acknowledged() {
				a.expect(answerKept, r.Status == "answered" && w.answer == string(r.Answer), "request %s took %s, and is %s with %s", r.ID, w.answer, r.Status, r.Answer)
			}
		}
	}
}

func (a *audit) checkFailures() {
	for _, runs := range a.runs {
		for _, r := range runs {
			if r.Status != "failed" {
				continue
			}
			if strings.Contains(r.Error, "the process died") {
				a.checkGivenUp(r)
				continue
			}
			own := r.Thread != a.thread && strings.Contains(r.Error, "budget") && slices.ContainsFunc(a.requests, func(r request) bool {
				return r.Type == "budget" && r.Status == "answered" && string(r.Answer) != yes
			})
			for _, j := range a.jobs {
				own = own || (j.role != helper && j.fails() && strings.Contains(r.Error, plannedFailure+j.name) && a.copies(r.Thread, j) > 0)
			}
			a.expect(ownFailure, own, "run %s failed: %s", r.ID, r.Error)
		}
	}
	for _, p := range a.proposals {
		for _, text := range a.results[p.id] {
			if p.doomed && text != personsResult {
				a.expect(errorResult, strings.HasPrefix(text, "Error: "), "%s %s gave %q", p.tool, p.id, text)
			}
		}
	}
	// A call that goes on with the same job shows that nothing overtook the step before it.
	for _, call := range a.models {
		var step []*proposal
		for id := range call.results {
			if p := a.proposals[id]; p.call.name == call.after && p.call.job == call.job && a.count(stops) == 0 {
				step = append(step, p)
			}
		}
		for _, p := range step {
			if text := call.results[p.id]; !p.doomed && (p.tool == look || p.tool == charge) && slices.ContainsFunc(step, func(p *proposal) bool { return p.doomed }) {
				a.expect(siblingsEnd, strings.HasPrefix(text, "receipt ") || text == personsResult, "%s %s gave %q", p.tool, p.id, text)
			}
		}
	}
}

// crashLimit is the default of --crash-limit.
const crashLimit = 5

// checkGivenUp allows the crash limit to end a run only if the kills truly let none of its calls finish.
func (a *audit) checkGivenUp(r run) {
	progress := r.Created
	for _, f := range a.streams[r.ID] {
		if e := f.decode(); e.Event == "node_end" && e.Data.Error == "" {
			progress = e.Timestamp
		}
	}
	kills := countFunc(a.ledger.deaths, func(at time.Time) bool { return at.After(progress) && at.Before(r.Ended) })
	takenUp := len(a.streams[r.ID]) <= 2 && slices.ContainsFunc(a.runs[r.Thread], func(other run) bool { // an answer's run fails with the one that took it up
		return other.ID != r.ID && other.Error == r.Error && other.Ended.After(r.Created)
	})
	if !takenUp {
		a.givenUp++
		a.expect(carriedOn, kills >= crashLimit, "run %s was given up %d kills after its last finished call", r.ID, kills)
	}
}

// allowance is the lead's budget of model calls.
const allowance = 10

// checkBudget pools a session's budgets, since a call does not say which pays for it. With one message, that is exact.
func (a *audit) checkBudget() {
	for i, call := range a.models {
		grants := a.takenBefore(call.began, yes, func(r request) bool { return r.Type == "budget" }) + countFunc(a.writes, func(w *write) bool {
			return w.sent < call.began && w.possible() && w.kind != answers && w.kind != stops && (w.job == nil || a.copies(w.thread, w.job) > 0)
		})
		a.expect(withinBudget, i < grants*allowance, "%s is call %d, on %d grants of %d", call.name, i+1, grants, allowance)
	}
}
