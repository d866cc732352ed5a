package crashtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// session is one person's work on one supervisor's thread.
type session struct {
	*trial
	*pages
	dice   *rand.Rand
	thread string

	readers  sync.WaitGroup
	readings []*reading
	// runs and asked hold all that the person has seen, and states what checkpoints held then.
	runs   map[string]bool
	asked  map[string]bool
	states map[string][]message
	// rested says that the work came to its end, and final is the conversation then.
	rested bool
	final  []message
	// lostCommits has the processes that were killed between a call's reply and its commit.
	lostCommits []int
	// givenUp counts the runs that the crash limit ended.
	givenUp int
}

func (tr *trial) newSession() *session {
	number := tr.started.Add(1)
	s := &session{
		trial: tr, dice: rand.New(rand.NewPCG(*seed, uint64(number))), thread: uuid.NewString(),
		pages: &pages{name: fmt.Sprint("s", number), jobs: map[string]*job{}, proposals: map[string]*proposal{}},
		runs:  map[string]bool{}, asked: map[string]bool{}, states: map[string][]message{},
	}
	tr.ledger.locked(func() { tr.ledger.sessions[s.name] = s.pages })
	return s
}

func (s *session) expect(c *check, holds bool, format string, args ...any) {
	s.t.Helper()
	if s.verdict.count(c, holds); !holds {
		s.t.Errorf("%s: not so that %s\nsession %s, thread %s: %s", c.promise, c.claim, s.name, s.thread, fmt.Sprintf(format, args...))
	}
}

// giveUp ends the goroutine that calls it.
func (s *session) giveUp(c *check, format string, args ...any) {
	s.t.Helper()
	s.expect(c, false, format, args...)
	runtime.Goexit()
}

// await polls for as long as the session's calls and writes go on.
func (s *session) await(c *check, what func() string, done func() bool) {
	var seen, last tick
	for since := time.Now(); !done(); time.Sleep(between(s.dice, 20*time.Millisecond, 80*time.Millisecond)) {
		if s.ledger.locked(func() { last = s.last }); last != seen {
			seen, since = last, time.Now()
		} else if time.Since(since) > patience {
			s.giveUp(c, "nothing has happened for %s: %s", patience, what())
		}
	}
}

func (s *session) begin(steps []step) {
	s.insist(http.MethodPost, "/threads", encode(map[string]string{"thread_id": s.thread, "if_exists": "do_nothing"}))
	for !s.send(s.thread, "enqueue", steps).acknowledged() && len(s.overview(s.thread).Runs) == 0 {
		continue
	}
}

// play gives the supervisor a job. One person in three then only answers, and the others also meddle.
func (s *session) play() {
	s.begin(plan(lead, s.dice.Uint64()))
	s.attend([]int{0, 2, 4}[s.dice.IntN(3)])
}

// attend answers requests and makes so many moves, until all is at rest.
func (s *session) attend(moves int) {
	defer s.readers.Wait()
	var now overview
	s.await(carriedOn, func() string { return fmt.Sprintf("%+v", now) }, func() bool {
		now = s.overview(s.thread)
		s.observe(now)
		resting := now.Status != "busy" && now.Status != "waiting"
		switch {
		case moves > 0 && (resting || s.dice.IntN(4) <= min(1, len(now.Requests))):
			moves--
			s.meddle(now)
		case len(now.Requests) > 0:
			s.answer(oneOf(s.dice, now.Requests))
		case resting && now.Status != "idle": // after a stop or a failure, notifications wait for input
			s.send(s.thread, "enqueue", nil)
		default:
			return resting
		}
		return false
	})
	s.rested, s.final = true, s.state(s.thread).Values.Messages
}

func oneOf[T any](dice *rand.Rand, choices []T) T { return choices[dice.IntN(len(choices))] }

// observe notes what must never vanish, and sets readers on some of the runs that are under way.
func (s *session) observe(now overview) {
	for _, t := range now.Tasks {
		if t.Status == "running" {
			now.Runs = append(now.Runs, run{ID: t.Run, Thread: t.ID, Agent: string(worker)})
		}
	}
	for _, r := range now.Runs {
		if !s.runs[r.ID] && !r.ended() && s.dice.IntN(2) == 0 {
			s.follow(r)
		}
		s.runs[r.ID] = true
	}
	for _, r := range now.Requests {
		s.asked[r.ID] = true
	}
}

func (s *session) roleOn(thread string) role {
	if thread == s.thread {
		return lead
	}
	return worker
}

func (s *session) newJob(thread string, steps []step) (j *job) {
	s.ledger.locked(func() { j = s.addJob(s.roleOn(thread), thread != s.thread, steps) })
	return j
}

// send gives the supervisor a message, or a task a correction, through either API.
func (s *session) send(thread, strategy string, steps []step) *write {
	w := &write{kind: sends, thread: thread, job: s.newJob(thread, steps), interrupts: strategy == "interrupt"}
	if strategy == "enqueue" && s.dice.IntN(2) == 0 {
		return s.submit(w, "/studio/agents/"+string(w.job.role)+"/runs/stream", encode(map[string]string{"thread_id": thread, "query": w.job.text()}))
	}
	return s.submit(w, "/threads/"+thread+"/runs",
		fmt.Sprintf(`{"assistant_id":%q,"multitask_strategy":%q,"input":{"messages":[{"role":"user","content":%q}]}}`, w.job.role, strategy, w.job.text()))
}

// choices returns a request's two answers, in the form in which they are stored.
func choices(r request) []string {
	switch r.Type {
	case "unknown_outcome":
		return []string{retry, byPerson}
	case "tool_approval":
		return []string{approve, `{"type":"reject"}`}
	default:
		return []string{yes, `{"approved":false}`}
	}
}

const (
	approve       = `{"type":"approve"}`
	yes           = `{"approved":true}`
	retry         = `{"retry":true}`
	personsResult = "a person's result"
	byPerson      = `{"result":"` + personsResult + `"}`
)

func (s *session) answerWith(r request, answer string) *write {
	return s.submit(&write{kind: answers, thread: r.Thread, request: r.ID, answer: answer}, "/studio/requests/"+r.ID+"/answer", `{"value":`+answer+`}`)
}

// answer answers a request: at times wrongly first, both ways at once, or once more afterwards.
func (s *session) answer(r request) {
	both := choices(r)
	chosen := both[s.dice.IntN(3)/2]
	switch s.dice.IntN(6) {
	case 0:
		got := s.insist(http.MethodPost, "/studio/requests/"+r.ID+"/answer", `{"value":{"perhaps":1}}`)
		status := s.request(r.ID).Status
		s.expect(refusedBad, status != "answered" && (got.status == http.StatusUnprocessableEntity || (got.status == http.StatusConflict && status != "pending")),
			"a malformed answer to %s got %d, and left it %s", r.ID, got.status, status)
		got = s.insist(http.MethodPost, "/studio/requests/"+strings.Repeat("0", 32)+"/answer", `{"value":`+chosen+`}`)
		s.expect(refusedBad, got.status == http.StatusNotFound, "an answer to an unknown id got %d", got.status)
	case 1, 2:
		var racing sync.WaitGroup
		for _, answer := range []string{chosen, oneOf(s.dice, both)} {
			racing.Go(func() { s.answerWith(r, answer) })
		}
		racing.Wait()
	case 3:
		s.answerWith(r, chosen)
		s.answerWith(r, oneOf(s.dice, both))
	default:
		s.answerWith(r, chosen)
	}
}

func (s *session) setTrap(room int, takes func(j *job, model bool) bool) (t *trap, open func()) {
	t = &trap{takes: takes, room: room, held: map[int]int{}, open: make(chan struct{})}
	s.ledger.locked(func() { s.trap = t })
	return t, sync.OnceFunc(func() {
		s.ledger.locked(func() { s.trap = nil })
		close(t.open)
	})
}

// holds counts a trap's calls in the processes that have not been killed.
func (s *session) holds(t *trap) (count int) {
	s.ledger.locked(func() {
		for process, held := range t.held {
			if s.ledger.killed[process] == 0 {
				count += held
			}
		}
	})
	return count
}

// crowd fills the tasks' slots with tools that do not return, has the server killed, and then speaks to the supervisor.
func (s *session) crowd(kill func()) {
	t, open := s.setTrap(math.MaxInt, func(j *job, model bool) bool { return j.background && !model })
	defer open()
	taskSlots := s.fleet.taskSlots() * len(s.fleet.current)
	waitInLook := action{tool: start, steps: []step{{actions: []action{{tool: look}}}}}
	s.begin([]step{{actions: slices.Repeat([]action{waitInLook}, taskSlots+2)}})
	for _, then := range []func(){kill, open} {
		s.await(reachable, func() string { return "the tasks do not fill their slots" }, func() bool { return s.holds(t) >= taskSlots })
		w := s.send(s.thread, "enqueue", nil)
		s.await(reachable, func() string { return "the supervisor does not answer" }, func() bool {
			return slices.ContainsFunc(s.overview(s.thread).Runs, func(r run) bool { return r.ID == w.run && r.Status == "completed" })
		})
		var most int
		s.ledger.locked(func() { most = t.most })
		s.expect(reachable, s.holds(t) == taskSlots && most == s.fleet.taskSlots(), "%d tasks ran at once, and %d do now", most, s.holds(t))
		then()
	}
	s.attend(0)
}
