package cases

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

// These fail a case whatever it expects, since a "never" could hold for no good reason.

// reportBreaks reports each place where an agent's work broke off. A stand-in's error is the case's own wish.
func (p *player) reportBreaks(record Record) {
	acting := []string{agent.GeneralPurpose}
	for _, a := range p.acting(p.root) {
		acting = append(acting, a.Name())
	}
	for i, step := range record.Steps {
		switch m := step.Message; {
		case m.Extra.Source == llm.FromLimit:
			p.misses.add(p.Place, "%s", show(m.Text))
		case m.Ending == llm.CutOff:
			p.misses.add(p.Place, "a reply of %s was cut off at the token limit; if it needs more room, raise max_tokens", step.Agent)
		case m.Ending == llm.Refused:
			p.misses.add(p.Place, "the model of %s refused to reply", step.Agent)
		case m.Extra.Notification != nil:
			// Only this is left of a failure once the supervisor has had the task try again.
			if n := m.Extra.Notification; engine.TaskStatus(n.Status).Failed() && !p.told[n.TaskID] && slices.Contains(acting, n.Agent) {
				p.misses.add(p.Place, "the task of %s failed, and was tried again", n.Agent)
			}
		}
		call := step.Call
		if call == nil || !slices.Contains(acting, call.Delegate) {
			continue
		}
		inner := record.Below(i)
		limited := len(inner) > 0 && inner[len(inner)-1].Message.Extra.Source == llm.FromLimit // which that step reports
		switch {
		case call.Task != nil && call.Task.Status.Failed():
			if p.told[call.Task.ID] = true; !limited {
				p.misses.add(p.Place, "the task of %s failed: %s", call.Delegate, show(call.Task.Error))
			}
		case call.Result != nil && call.Result.Failed && !call.Result.Extra.Overtaken && !limited:
			p.misses.add(p.Place, "%s", show(strings.TrimPrefix(call.Result.Text, "Error: ")))
		}
	}
}

// noteWaiting takes a record at rest, before the next message can supersede its requests.
func (p *player) noteWaiting(record Record) {
	for _, request := range record.Requests {
		if request.Status != engine.RequestPending {
			continue
		}
		if p.waited[request.ID] = true; !request.Approval() {
			p.misses.add(p.Place, "the work stopped at a request that only a person can answer: %s", showJSON(request.Value))
		}
	}
}

// reportUnanswered reports the approvals that waited in vain. An asked_approval excuses those of
// one message: its own, or for the case's the first that asked about its tool.
func (p *player) reportUnanswered(whole Record, turns []Record) {
	for _, request := range whole.Requests {
		if !p.waited[request.ID] || !request.Approval() || request.Status == engine.RequestAnswered {
			continue
		}
		raised := slices.IndexFunc(turns, func(turn Record) bool {
			return slices.ContainsFunc(turn.Requests, func(q Request) bool { return q.ID == request.ID })
		})
		first := slices.IndexFunc(turns, func(turn Record) bool { return turn.approvalOf(request.Tool) >= 0 })
		if expects(p.Messages[raised].Expect, AskedApproval, request.Tool) || (raised == first && expects(p.Expect, AskedApproval, request.Tool)) {
			continue
		}
		ended, where := "the case ended", ""
		if request.Status != engine.RequestPending {
			ended = "the case went on"
		}
		if len(turns) > 1 {
			where = " on message " + strconv.Itoa(raised+1)
		}
		p.misses.add(p.Place, "%s while %s %s waited for approval; if it should, expect asked_approval: [%[2]s]%[4]s, or else answer it under answers",
			ended, request.Tool, showJSON(request.Args), where)
	}
}

func expects(expectations []Expectation, kind Kind, subject string) bool {
	return slices.ContainsFunc(expectations, func(e Expectation) bool { return e.Kind == kind && e.Subject == subject })
}

// reportUnusedAnswers reports each answer that no request took. One that a file shares
// among its cases is needless in some, so it counts only if a call went by it unexpectedly.
func (p *player) reportUnusedAnswers(whole Record, turns []Record) {
	var unexpected Record // the calls for which the case has not said that nobody is asked
	for i, turn := range turns {
		p.reportUnused(p.Messages[i].Answers, turn, Record{})
		for _, step := range turn.Steps {
			if step.Call != nil && !expects(slices.Concat(p.Expect, p.Messages[i].Expect), NeverAskedApproval, step.Call.Name) {
				unexpected.Steps = append(unexpected.Steps, step)
			}
		}
	}
	p.reportUnused(p.Answers, whole, unexpected)
}

func (p *player) reportUnused(answers Answers, record, unexpected Record) {
	for _, tool := range slices.Sorted(maps.Keys(answers)) {
		for i := range answers[tool] {
			entry := &answers[tool][i]
			scope := record
			if entry.Value.Shared {
				scope = unexpected
			}
			switch step := scope.unasked(tool, entry.With); {
			case p.answers.dealt(entry):
			case step != nil && entry.Value.Verb != Form:
				p.strays.add(entry.Place, "this answer was never used: %s called %s with %s and nobody was asked", step.Agent, tool, showJSON(step.Call.Args))
			case !entry.Value.Shared:
				p.strays.add(entry.Place, "this answer was never used: no request about %s was left for it; if none should be, remove it", tool)
			}
		}
	}
}
