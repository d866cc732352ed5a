// Package engine runs agents durably. It is the one door to Atelier's behaviour,
// for the Studio and for Go programs alike.
//
// Whatever a method acknowledges is on disk. Runs outlive the call that started
// them, and go on after a crash when the database is next opened.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/models"
)

// DefaultWorkers is the default of Config.Workers.
const DefaultWorkers = 256

// DefaultStopGrace is the default of Config.StopGrace.
const DefaultStopGrace = 5 * time.Second

// cachedStates bounds the states kept in memory.
const cachedStates = 2048

// Config describes an engine.
type Config struct {
	// DB is the path of the SQLite file. It and its folder are made if need be.
	DB string
	// DeferSync leaves it to the system when a commit reaches the disk, as SQLite's synchronous=NORMAL
	// does. A crash of the process still loses nothing. A power cut may lose the last commits, and so repeat a tool.
	DeferSync bool
	// Agents are the agents that threads can use. Their subagents are added too.
	Agents []*agent.Agent
	// Workers is how many runs may be active at once: at least 2. A tenth of
	// them, or one, is kept for people talking to root threads.
	Workers int
	// StopGrace is how long a stopped run's calls get to return. After it the
	// run is ended without them, and nothing that they do is saved.
	StopGrace time.Duration
	// CrashLimit is how many times in a row the process may die under a run that
	// finishes no call meanwhile, before that run is failed: at least 2.
	CrashLimit int
	// NewModel makes a model that a fork names and that no agent has. It is called
	// again for each run of that branch. Without it, such a fork is refused.
	NewModel func(name string) (llm.Model, error)
	// Notify, if its URL is set, tells a person of what needs them.
	Notify Notify
	// ReadOnly leaves unfinished runs as they are, and refuses every change.
	ReadOnly bool
	// Logger gets the failures that no caller sees, and at the level Debug the
	// start and end of each run and request. The default is slog's.
	Logger *slog.Logger
}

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

	mu     sync.Mutex
	active map[int64]*worker // by thread
}

// Open takes the database and resumes the runs that it holds.
func Open(ctx context.Context, config Config) (*Engine, error) {
	workers := cmp.Or(config.Workers, DefaultWorkers)
	if workers < 2 {
		return nil, invalid("workers is %d: use at least 2, so that a supervisor can answer while a task runs", workers)
	}
	crashLimit := cmp.Or(config.CrashLimit, DefaultCrashLimit)
	if crashLimit < 2 {
		return nil, invalid("the crash limit is %d: use at least 2, so that a run is resumed after a crash", crashLimit)
	}
	if config.DB == "" {
		return nil, invalid("no database is named: give the path of a file")
	}
	if err := config.Notify.check(); err != nil {
		return nil, err
	}
	e := &Engine{
		log:        cmp.Or(config.Logger, slog.Default()),
		stopGrace:  cmp.Or(config.StopGrace, DefaultStopGrace),
		newModel:   config.NewModel,
		notify:     config.Notify,
		readOnly:   config.ReadOnly,
		active:     map[int64]*worker{},
		tools:      turnstile{running: map[*worker]int{}},
		flusher:    flusher{added: make(chan struct{}, 1)},
		crashLimit: crashLimit,
	}
	e.course.handler = e.log.Handler()
	if err := e.SetAgents(config.Agents); err != nil {
		return nil, err
	}
	// lru.New fails only for a size below 1.
	e.states, _ = lru.New[string, graph.State](cachedStates)
	e.prompts, _ = lru.New[string, bool](cachedStates)
	e.trails, _ = lru.New[trailKey, *trail](cachedTrails)

	flush := models.SyncFull
	if config.DeferSync {
		flush = models.SyncNormal
	}
	var err error
	if e.db, err = models.Open(ctx, config.DB, flush); err != nil {
		return nil, err
	}
	e.ctx, e.shutdown = context.WithCancelCause(context.Background())
	e.dispatcher = newDispatcher(workers, e.advance)
	e.tender = startTender(e)
	e.close = sync.OnceValue(func() error {
		defer e.course.flush()
		e.shutdown(errShutdown)
		e.dispatcher.stop()
		e.tender.jobs.Wait()
		e.chores.Wait()
		return e.db.Close()
	})
	if e.readOnly {
		return e, nil
	}
	if err := e.write(ctx, (*change).requeueAll); err != nil {
		return nil, errors.Join(fmt.Errorf("resuming runs: %w", err), e.Close())
	}
	e.chores.Go(e.sendDeliveries)
	e.chores.Go(e.sweep)
	e.chores.Go(e.flushInTime)
	return e, nil
}

// Close interrupts the active runs and releases the database. They go on when
// it is next opened, as after a crash. WindDown, called first, lets running tools finish.
func (e *Engine) Close() error { return e.close() }

// Slots returns how many worker slots are in use, and how many there are.
func (e *Engine) Slots() (used, total int) { return e.dispatcher.usage() }
