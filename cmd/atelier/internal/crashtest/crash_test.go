package crashtest

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"atelier/models/dbtest"
)

var (
	kills = flag.Int("kills", 25, "how often to kill the server")
	seed  = flag.Uint64("seed", 1, "chooses the workload and the kills; timing still differs from run to run")
)

const (
	// patience bounds every wait. A passing test never uses it up.
	patience = time.Minute
	// people work at the same time, each in one session after another.
	people = 4
	// roundKills are made before the sessions are brought to rest and checked. The database stays.
	roundKills = 50
	// killsToAFreeze is how often a process on PostgreSQL is also frozen.
	killsToAFreeze = 8
)

// trial is one run of the test.
type trial struct {
	t       *testing.T
	ledger  *ledger
	fleet   *fleet
	verdict *verdict
	dice    *rand.Rand
	started atomic.Int64
}

func TestKills(t *testing.T) {
	l := newLedger()
	outside := httptest.NewServer(l.handler())
	t.Cleanup(outside.Close)
	tr := &trial{t: t, ledger: l, fleet: newFleet(t, outside.URL), verdict: newVerdict(t), dice: rand.New(rand.NewPCG(*seed, 0))}

	began := time.Now()
	var sessions []*session
	for made := 0; made < *kills && !t.Failed(); made += roundKills {
		round := tr.round(min(roundKills, *kills-made))
		inParallel(round, (*session).audit)
		sessions = append(sessions, round...)
		t.Logf("%d kills and %d sessions after %s", l.kills(), len(sessions), time.Since(began).Round(time.Second))
	}
	if !t.Failed() {
		tr.fleet.kill(tr.victim(), func(int) func() { return func() {} })
		inParallel(sessions, (*session).checkUnchanged)
	}
	tr.verdict.report(l, sessions)
}

// round kills n times under load, and returns its sessions once they are at rest.
func (tr *trial) round(n int) (sessions []*session) {
	var working sync.WaitGroup
	crowd := tr.newSession()
	inParallel([]*session{crowd}, func(s *session) { s.crowd(func() { tr.fleet.kill(tr.victim(), tr.ledger.noteKill) }) })

	var mu sync.Mutex
	sessions = append(sessions, crowd)
	killing, stop := context.WithCancel(tr.t.Context())
	for range people {
		working.Go(func() {
			for killing.Err() == nil {
				s := tr.newSession()
				mu.Lock()
				sessions = append(sessions, s)
				mu.Unlock()
				s.play()
			}
		})
	}
	for i := 1; i < n && !tr.t.Failed(); i++ {
		if tr.awaitMoment(); dbtest.OnPostgres() && i%killsToAFreeze == 0 {
			tr.fleet.freeze(tr.victim(), tr.ledger.noteFreeze)
			tr.awaitMoment()
		}
		tr.fleet.kill(tr.victim(), tr.ledger.noteKill)
	}
	stop()
	working.Wait()
	return sessions
}

// victim is the place of the process that made the latest call, and so has a run to lose, or else of any.
func (tr *trial) victim() int {
	var number int
	tr.ledger.locked(func() { number = tr.ledger.latest })
	if place := slices.IndexFunc(tr.fleet.current, func(p *process) bool { return p.number == number }); place >= 0 {
		return place
	}
	return rand.N(len(tr.fleet.current))
}

// awaitMoment counts in work and not in time, so that a slow machine gets as much done between kills as a fast one.
func (tr *trial) awaitMoment() {
	if tr.dice.IntN(20) == 0 { // while it opens the database and takes over the runs
		time.Sleep(between(tr.dice, 0, 150*time.Millisecond))
		return
	}
	ctx, cancel := context.WithTimeout(tr.t.Context(), patience)
	defer cancel()
	if tr.fleet.pick(ctx) == nil {
		tr.t.Error("the server does not start")
		return
	}
	skip, aim, delay := 2+tr.dice.IntN(30), moment(tr.dice.IntN(int(moments))), between(tr.dice, 0, 3*time.Millisecond)
	for ; ; skip-- {
		select {
		case m := <-tr.ledger.moments:
			if skip <= 0 && m == aim {
				time.Sleep(delay)
				return
			}
		case <-ctx.Done(): // the sessions say why nothing happens
			return
		}
	}
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

// inParallel gives each session a goroutine, which the session may end by giving up.
func inParallel(sessions []*session, fn func(*session)) {
	var running sync.WaitGroup
	room := make(chan struct{}, people)
	for _, s := range sessions {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			fn(s)
		})
	}
	running.Wait()
}
