package cases

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// judge records each expectation that a record misses. Those on replies are judged on latest.
func (p *player) judge(expectations []Expectation, record, latest Record) {
	for _, e := range expectations {
		var miss string
		switch e.Kind {
		case DelegatedTo, NeverDelegatedTo:
			miss = record.judgeDelegation(e)
		case Called, CalledWith, NeverCalled:
			miss = record.judgeCall(e)
		case AskedApproval, NeverAskedApproval:
			miss = record.judgeApproval(e)
		case ReplyContains, ReplyMatches:
			miss = latest.judgeReply(e)
		case ReplyLacks:
			miss = latest.judgeSilence(e)
		}
		if miss != "" {
			p.misses.add(e.Place, "expected %s", miss)
		}
	}
}

// Each of these returns what was expected and what happened instead, or "" if the expectation holds.

func (r Record) judgeDelegation(e Expectation) string {
	var others []string
	for _, step := range r.Steps {
		switch call := step.Call; {
		case call == nil || call.Delegate == "":
		case call.Delegate != e.Subject:
			others = append(others, step.Agent+" delegated to "+call.Delegate)
		case e.Kind == DelegatedTo:
			return ""
		default:
			return fmt.Sprintf("no delegation to %s, but %s gave it %s", e.Subject, step.Agent, quote(call.Job))
		}
	}
	if e.Kind == NeverDelegatedTo {
		return ""
	}
	return fmt.Sprintf("a delegation to %s, but %s", e.Subject, listOr(others, "nothing was delegated"))
}

func (r Record) judgeCall(e Expectation) string {
	var near, others []string
	for _, step := range r.Steps {
		switch call := step.Call; {
		case call == nil:
		case call.Name != e.Subject:
			others = append(others, step.Agent+" called "+call.Name)
		case e.Kind == NeverCalled:
			return fmt.Sprintf("no call of %s, but %s called it with %s", e.Subject, step.Agent, showJSON(call.Args))
		case call.Refused():
			near = append(near, fmt.Sprintf("the call that %s made with %s was not valid", step.Agent, showJSON(call.Args)))
		case e.Args.fits(call.Args):
			return ""
		default:
			near = append(near, fmt.Sprintf("%s called it with %s", step.Agent, showJSON(call.Args)))
		}
	}
	if e.Kind == NeverCalled {
		return ""
	}
	wanted := "a call of " + e.Subject
	if len(e.Args) > 0 {
		wanted += " with " + showJSON(e.Args)
	}
	if len(others) > 0 {
		return wanted + ", but " + listOr(near, "there was none: "+listOr(others, ""))
	}
	return wanted + ", but " + listOr(near, "no tool was called")
}

func (r Record) judgeApproval(e Expectation) string {
	at := r.approvalOf(e.Subject)
	switch {
	case (at >= 0) == (e.Kind == AskedApproval):
		return ""
	case at >= 0:
		return fmt.Sprintf("no request to approve %s, but there was one for %s", e.Subject, showJSON(r.Requests[at].Args))
	}
	if step := r.unasked(e.Subject, nil); step != nil {
		return fmt.Sprintf("a request to approve %s, but %s called it with %s and nobody was asked", e.Subject, step.Agent, showJSON(step.Call.Args))
	}
	return fmt.Sprintf("a request to approve %s, but it was never called", e.Subject)
}

func (r Record) judgeReply(e Expectation) string {
	holds := func(reply string) bool { return contains(reply, e.Subject) }
	wanted := "a reply that contains " + quote(e.Subject)
	if e.Kind == ReplyMatches {
		holds, wanted = regexp.MustCompile(e.Subject).MatchString, "a reply that matches /"+show(e.Subject)+"/" // the loader has compiled it
	}
	instead := "there was no reply"
	for _, step := range r.Steps {
		reply, ok := step.Reply()
		switch {
		case !ok:
		case !holds(reply):
			instead = "the reply was " + quote(reply)
		default:
			return ""
		}
	}
	return wanted + ", but " + instead
}

func (r Record) judgeSilence(e Expectation) string {
	for _, step := range r.Steps {
		for _, text := range step.said() {
			if contains(text, e.Subject) {
				return fmt.Sprintf("no reply that contains %s, but one was %s", quote(e.Subject), quote(text))
			}
		}
	}
	return ""
}

// listOr joins the first few different parts, or gives the other text if there are none.
func listOr(parts []string, none string) string {
	const most = 4
	var distinct []string
	for _, part := range parts {
		if !slices.Contains(distinct, part) {
			distinct = append(distinct, part)
		}
	}
	if more := len(distinct) - most; more > 0 {
		distinct = append(distinct[:most], fmt.Sprintf("%d more", more))
	}
	if len(distinct) == 0 {
		return none
	}
	return strings.Join(distinct, ", and ")
}
