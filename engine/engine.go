// Package engine runs agents durably. It is the one door to Atelier's behaviour,
// for the Studio and for Go programs alike.
//
// Whatever a method acknowledges is on disk. Runs outlive the call that started
// them, and go on after a crash when the database is next opened.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/engine/graph"
	"atelier/engine/internal/cluster"
	"atelier/engine/internal/release"
	"atelier/engine/llm"
	"atelier/models"
)

// cachedStates bounds the states kept in memory.
const cachedStates = 2048

// Engine owns a database and the runs in it. It is safe for concurrent use.
type Engine struct {
	db        *models.DB
	agents    atomic.Pointer[roster]
	alerts    atomic.Pointer[[]Alert]
	log       *slog.Logger
	stopGrace time.Duration
	notify    Notify
	readOnly  bool
	newModel  func(name string) (llm.Model, error)

	// ctx is the parent of every run's context, and ends with Close.
	ctx      context.Context
	shutdown context.CancelCauseFunc
	close    func() error

	dispatcher *dispatcher
	tender     *tender
	flusher    flusher
	signals    signals
	counts     counts
	course     courseLog
	tools      turnstile
	trial      trial
	crashLimit int
	// storage is what is wrong with the database, if anything is.
	storage atomic.Pointer[error]
	// insisting counts the writes that wait to be tried again.
	insisting atomic.Int32
	// states holds recent checkpoints' states by the checkpoint's id.
	states *lru.Cache[string, graph.State]
	// prompts says of the prompts in use, by hash, whether each is known to be stored.
	prompts *lru.Cache[string, bool]
	// trails holds the calls that led to recent checkpoints.
	trails *lru.Cache[trailKey, *trail]
	// breakpointEdits counts changes to threads' breakpoints, so that active runs know to read theirs again.
	breakpointEdits atomic.Int64
	webhooks        atomic.Pointer[Webhooks]
	// chores are the goroutines that work beside the runs, until ctx ends.
	chores sync.WaitGroup
	active crew

	// cluster is nil, and copyID empty, on a file and in an engine that only reads.
	cluster *cluster.Cluster
	copyID  string
	lease   time.Duration
}

// Version is Atelier's own, also in a program that embeds it: a tag, or a commit's time and hash,
// with "+dirty" after it if files had been changed. It is "(devel)" if the build did not know.
func Version() string { return release.Name() }

// Open takes the database and resumes the runs that it holds.
func Open(ctx context.Context, config Config) (*Engine, error) {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	e := &Engine{
		log:        config.Logger,
		stopGrace:  config.StopGrace,
		newModel:   config.NewModel,
		notify:     config.Notify,
		readOnly:   config.ReadOnly,
		lease:      config.Lease,
		tools:      turnstile{running: map[*worker]int{}},
		flusher:    flusher{added: make(chan struct{}, 1)},
		crashLimit: config.CrashLimit,
	}
	e.course.handler = e.log.Handler()
	if err := e.SetAgents(config.Agents); err != nil {
		return nil, err
	}
	// lru.New fails only for a size below 1.
	e.states, _ = lru.New[string, graph.State](cachedStates)
	e.prompts, _ = lru.New[string, bool](cachedStates)
	e.trails, _ = lru.New[trailKey, *trail](cachedTrails)

	var err error
	// A paused copy's locks must be free by the time its runs are taken over.
	options := models.Options{ReadOnly: config.ReadOnly && !config.prunes, DeferSync: config.DeferSync, MaxPause: config.Lease * 2 / 3}
	if e.db, err = models.Open(ctx, config.DB, options); err != nil {
		return nil, err
	}
	slots := config.Workers
	if config.NoRuns {
		slots = 0
	}
	e.ctx, e.shutdown = context.WithCancelCause(context.Background())
	e.dispatcher, e.close = newDispatcher(slots, e.advance), sync.OnceValue(e.shutDown)
	e.tender = &tender{Engine: e, woken: make(chan struct{}, 1)}
	switch {
	case e.readOnly:
		return e, nil
	case e.db.Server() != nil:
		err = e.join(ctx, slots)
	default:
		err = e.write(ctx, (*change).requeueAll)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("resuming runs: %w", err), e.Close())
	}
	for _, chore := range []func(){e.tender.tend, e.sendDeliveries, e.sweep, e.flushInTime} {
		e.chores.Go(chore)
	}
	return e, nil
}

// Close interrupts the active runs and releases the database. They go on in another copy, or when
// it is next opened, as after a crash. WindDown, called first, lets running tools finish.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	defer e.course.flush()
	if e.shutdown(errShutdown); e.db.Server() != nil {
		e.db.Server().StopWaiting()
	}
	e.dispatcher.stop()
	if e.chores.Wait(); e.cluster != nil {
		e.leaveCluster()
	}
	return e.db.Close()
}

// slotsWait bounds the query of Slots.
const slotsWait = time.Second

// Slots returns how many worker slots are in use, and how many there are, in all copies.
// While their database is away it returns this one's.
func (e *Engine) Slots() (used, total int) {
	if e.db.Server() != nil {
		ctx, cancel := context.WithTimeout(e.ctx, slotsWait)
		defer cancel()
		if used, total, err := e.db.Read(ctx).Slots(); err == nil {
			return used, total
		}
	}
	return e.dispatcher.usage()
}
