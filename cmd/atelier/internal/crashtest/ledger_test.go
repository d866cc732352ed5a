package crashtest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// tick is a place in the one order of all that the ledger has heard.
type tick int

// moment is a kind of happening that a kill can aim at.
type moment int

const (
	modelBegins moment = iota
	toolBegins
	modelEnds // and so its commit begins
	toolEnds
	personWrites
	moments
)

// ledger is the world outside the database. Its lock also guards every session's pages.
type ledger struct {
	moments chan moment

	mu       sync.Mutex
	now      tick
	sessions map[string]*pages
	// killed has the time of each process's kill.
	killed map[int]tick
	// deaths has the clock's time after each, to compare with the times of events.
	deaths []time.Time
	// freezes are those of each process, and latest is the process that made the last call.
	freezes map[int][]*freeze
	latest  int
}

// freeze is a time for which a process stood still.
type freeze struct {
	began  tick
	thawed time.Time
}

// pages are a session's part of the ledger.
type pages struct {
	name   string
	jobs   map[string]*job
	models []*modelCall
	tools  []*toolRun
	// proposals are the tool calls that the model has made, by their id.
	proposals map[string]*proposal
	writes    []*write
	// trap, while it is set, holds calls until they are hung up on.
	trap *trap
	// last is the time of the newest entry.
	last tick
}

// entry is a call from a server.
type entry struct {
	process      int
	began, ended tick
	// delivered says that the whole reply was sent.
	delivered bool
	// late says that it came as its process thawed, and so may have been allowed before the freeze.
	late bool
}

type modelCall struct {
	entry
	// name starts the reply's text.
	name string
	job  *job
	// after names the reply before, in the conversation that was sent.
	after string
	// results are those that the conversation had, by proposal.
	results map[string]string
	// flaw is why a provider would have refused the conversation.
	flaw  string
	fails bool
}

type proposal struct {
	id, tool string
	call     *modelCall
	// job is the one that it hands to a subagent or a task.
	job *job
	// task is the id of the task that it updates or cancels.
	task string
	// doomed says that it can only give an error.
	doomed bool
}

type toolRun struct {
	entry
	proposal *proposal
	// callID is the Idempotency-Key, and receipt the result, which no other run has.
	callID, receipt string
}

type writeKind int

const (
	sends writeKind = iota
	answers
	stops
	continues
	forks
)

// write is a person's attempt to change something.
type write struct {
	kind   writeKind
	thread string
	// job is the message, if it has one, and interrupts says that it stops the thread's runs.
	job        *job
	interrupts bool
	// request and answer are those of an answer.
	request, answer string
	sent            tick
	// status is 0 if a kill cut the request off, and process is the one that got it.
	status, process int
	run             string
}

func (w *write) acknowledged() bool { return w.status/100 == 2 }

// possible says that it was not refused.
func (w *write) possible() bool { return w.status == 0 || w.acknowledged() }

type trap struct {
	// takes chooses the calls, and room says how many more.
	takes func(j *job, model bool) bool
	room  int
	// held counts the calls that it holds in each process, and most is the highest that any count has been.
	held map[int]int
	most int
	open chan struct{}
}

func newLedger() *ledger {
	return &ledger{moments: make(chan moment), sessions: map[string]*pages{}, killed: map[int]tick{}, freezes: map[int][]*freeze{}}
}

func (l *ledger) locked(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

// stamp returns the time of a new entry. The caller holds the lock.
func (l *ledger) stamp(p *pages, m moment) tick {
	select {
	case l.moments <- m:
	default:
	}
	l.now++
	p.last = l.now
	return l.now
}

func (l *ledger) noteKill(process int) (dead func()) {
	l.locked(func() {
		l.now++
		l.killed[process] = l.now
	})
	return func() { l.locked(func() { l.deaths = append(l.deaths, time.Now()) }) }
}

// noteFreeze counts as a death too, since the runs that are taken over do.
func (l *ledger) noteFreeze(process int) (thawing func()) {
	f := &freeze{}
	l.locked(func() {
		l.now++
		f.began, l.freezes[process], l.deaths = l.now, append(l.freezes[process], f), append(l.deaths, time.Now().Add(lease/2))
	})
	return func() { l.locked(func() { f.thawed = time.Now() }) }
}

// enter begins a call's entry. The caller holds the lock.
func (l *ledger) enter(p *pages, process int, m moment) entry {
	l.latest = process
	late := slices.ContainsFunc(l.freezes[process], func(f *freeze) bool { return f.thawed.IsZero() || time.Since(f.thawed) < time.Second })
	return entry{process: process, began: l.stamp(p, m), late: late}
}

// overtaken reports whether a call's process may have lost its lease by a freeze before a time.
func (l *ledger) overtaken(e entry, before tick) bool {
	return e.late || slices.ContainsFunc(l.freezes[e.process], func(f *freeze) bool { return e.began < f.began && f.began < before })
}

func (l *ledger) kills() (n int) {
	l.locked(func() { n = len(l.killed) })
	return n
}

// cutOff reports whether a call was under way when its process was killed.
func (l *ledger) cutOff(e entry) bool {
	at, killed := l.killed[e.process]
	return killed && e.began < at && (e.ended == 0 || e.ended > at)
}

// pagesOf finds the session that a job's or a proposal's name starts with. The caller holds the lock.
func (l *ledger) pagesOf(name string) *pages {
	session, _, _ := strings.Cut(name, "-")
	return l.sessions[session]
}

func (p *pages) nameNext(kind string, count int) string {
	return fmt.Sprintf("%s-%s%d", p.name, kind, count+1)
}

func (l *ledger) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /chat/completions", l.serveModel)
	mux.HandleFunc("POST /tools/{name}", l.serveTool)
	return mux
}

func processOf(r *http.Request) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer process-")) // the fleet wrote it
	return number
}
