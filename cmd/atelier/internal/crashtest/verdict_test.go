package crashtest

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"atelier/models/dbtest"
)

// check is one claim that follows from a promise.
type check struct{ promise, claim string }

var checks []*check

func claim(promise, text string) *check {
	checks = append(checks, &check{promise, text})
	return checks[len(checks)-1]
}

// The promises, as docs/guarantees.md names them.
const (
	onDisk       = "What was acknowledged is on disk"
	notRepeated  = "Finished work is never repeated"
	neverTwice   = "A tool never runs twice unasked"
	answeredOnce = "A request is answered once"
	notHidden    = "No pause is hidden"
	toldOnce     = "A notification arrives exactly once"
	inReach      = "The supervisor stays reachable"
	trueStop     = "Stop tells the truth"
	contained    = "A failure stays where it happened"
	wholeHistory = "History is whole"
	noGap        = "A stream has no gap and no repeat"
	bounded      = "Spending is bounded"
)

var (
	messageKept = claim(onDisk, "an acknowledged message is in the history once")
	allOrNone   = claim(onDisk, "a message that a kill cut off is there once or not at all")
	answerKept  = claim(onDisk, "an acknowledged answer is the request's")
	stillThere  = claim(onDisk, "a run or request that was shown is still there")
	carriedOn   = claim(onDisk, "a run comes to its end by itself")

	modelOnce = claim(notRepeated, "a model call is made again only if it was cut off")
	toolOnce  = claim(notRepeated, "a tool whose result was saved does not run again")
	fenced    = claim(notRepeated, "a process that thaws builds on nothing that was not saved")
	taskOnce  = claim(notRepeated, "a supervisor's call starts or corrects a task once")

	effectOnce  = claim(neverTwice, "a tool that is not idempotent runs once, and once for each retry")
	askedFirst  = claim(neverTwice, "a second run follows a person's retry")
	doubtIsTold = claim(neverTwice, "the model hears of an effect without a result")

	oneWinner  = claim(answeredOnce, "of several answers at most one is taken")
	byAPerson  = claim(answeredOnce, "a request's answer is one that a person sent")
	refusedBad = claim(answeredOnce, "a malformed, late or misaddressed answer is refused")
	gateHolds  = claim(answeredOnce, "a gated tool runs only after its own approval")

	listed   = claim(notHidden, "a request in a stream is listed under its root thread")
	closed   = claim(notHidden, "new input or a cancel closes a thread's requests")
	noneLeft = claim(notHidden, "a thread at rest has no request or task left waiting")

	notMissed = claim(toldOnce, "a task's end, pause or correction is told once")
	notMadeUp = claim(toldOnce, "a notification has a cause, and no double")

	reachable = claim(inReach, "the supervisor answers while tasks fill their slots")

	stopEnds    = claim(trueStop, "an acknowledged stop has ended the runs")
	stopReaches = claim(trueStop, "a stop hangs up on a model call or tool")
	textKept    = claim(trueStop, "text that was shown stays, marked as stopped")
	validTurn   = claim(trueStop, "a provider would take the conversation")

	errorResult = claim(contained, "a failed tool or subagent gives an error result")
	siblingsEnd = claim(contained, "the siblings of a failed call finish")
	ownFailure  = claim(contained, "a run fails only by its own model or budget")

	oldState  = claim(wholeHistory, "a checkpoint reads the same after a fork")
	unchanged = claim(wholeHistory, "a conversation reads the same after all later kills")

	sameStream = claim(noGap, "a reader that rejoins gets what a replay gives")
	numbered   = claim(noGap, "a run's frames count up from 0 to its end")
	tokensAdd  = claim(noGap, "a reply's tokens add up to it, or are withdrawn")

	withinBudget = claim(bounded, "a model call is within what people have granted")
)

// fullTrial is the number of kills from which even the rarest check must have had an instance.
const fullTrial = 500

// verdict counts each check's instances, so that an empty one cannot pass.
type verdict struct {
	t *testing.T

	mu              sync.Mutex
	checked, broken map[*check]int
}

func newVerdict(t *testing.T) *verdict {
	return &verdict{t: t, checked: map[*check]int{}, broken: map[*check]int{}}
}

func (v *verdict) count(c *check, holds bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checked[c]++; !holds {
		v.broken[c]++
	}
}

func (v *verdict) report(l *ledger, sessions []*session) {
	complete := !v.t.Failed()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format+"\n", args...) }
	require := func(count int, what string) {
		if complete && count == 0 {
			v.t.Errorf("the workload had no instance of: %s", what)
		}
	}
	l.locked(func() {
		for _, f := range figures(l, sessions) {
			if row("%d\t%s", f.count, f.what); f.usual || len(l.killed) >= fullTrial {
				require(f.count, f.what)
			}
		}
	})
	givenUp := 0
	for _, s := range sessions {
		givenUp += s.givenUp
	}
	row("%d\truns ended by the crash limit", givenUp)
	row("\nchecked\tbroken\t")
	total := map[string]int{}
	for _, c := range checks {
		total[c.promise] += v.checked[c]
	}
	for i, c := range checks {
		if i == 0 || checks[i-1].promise != c.promise {
			row("%d\t\t%s", total[c.promise], c.promise)
			require(total[c.promise], c.promise)
		}
		if row("  %d\t%d\t  %s", v.checked[c], v.broken[c], c.claim); l.kills() >= fullTrial && (c != fenced || dbtest.OnPostgres()) {
			require(v.checked[c], c.claim)
		}
	}
	_ = table.Flush() // to memory
	v.t.Logf("seed %d\n%s", *seed, &text)
}

type figure struct {
	count int
	what  string
	// usual says that even a short trial must have some.
	usual bool
}

// figures says what the workload did, and where the kills fell. The caller holds the ledger's lock.
func figures(l *ledger, sessions []*session) []figure {
	inModel, inTool, inCommit, inWrite, inAny := map[int]bool{}, map[int]bool{}, map[int]bool{}, map[int]bool{}, map[int]bool{}
	hit := func(kind map[int]bool, process int, cut bool) {
		if cut {
			kind[process], inAny[process] = true, true
		}
	}
	var models, tools, rejoins, frozenCalls int
	count := func(e entry) {
		if !e.late && l.overtaken(e, e.ended) {
			frozenCalls++
		}
	}
	writes, answered := map[writeKind]int{}, map[string]int{}
	for _, s := range sessions {
		models, tools = models+len(s.models), tools+len(s.tools)
		for _, call := range s.models {
			hit(inModel, call.process, l.cutOff(call.entry))
			count(call.entry)
		}
		for _, run := range s.tools {
			hit(inTool, run.process, l.cutOff(run.entry))
			count(run.entry)
		}
		for _, process := range s.lostCommits {
			hit(inCommit, process, true)
		}
		for _, w := range s.writes {
			if hit(inWrite, w.process, w.status == 0); w.acknowledged() {
				writes[w.kind]++
				answered[w.answer]++
			}
		}
		for _, r := range s.readings {
			rejoins += r.rejoins
		}
	}
	all := []figure{
		{len(l.killed), "kills", true},
		{len(inModel), "kills inside a model call", true},
		{len(inTool), "kills inside a tool", true},
		{len(inCommit), "kills between a call's reply and its commit", false},
		{len(inWrite), "kills inside a person's write", false},
		{len(inAny), "kills inside at least one of those", true},
		{len(sessions), "supervisors' threads", true},
		{models, "model calls", true},
		{tools, "tool runs", true},
		{writes[sends], "messages and corrections", true},
		{writes[answers], "answers", true},
		{answered[retry], "unknown outcomes answered with a retry", false},
		{answered[byPerson], "unknown outcomes answered with a result", false},
		{writes[stops], "stops and cancels", true},
		{writes[forks], "forks", false},
		{rejoins, "rejoins of a stream", true},
	}
	if !dbtest.OnPostgres() {
		return all
	}
	freezes := 0
	for _, own := range l.freezes {
		freezes += len(own)
	}
	return append(all, figure{freezes, "freezes past the lease", true}, figure{frozenCalls, "calls that a freeze fell in", false})
}
