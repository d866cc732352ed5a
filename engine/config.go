package engine

import (
	"cmp"
	"log/slog"
	"time"

	"atelier/engine/agent"
	"atelier/engine/llm"
)

// DefaultWorkers is the default of Config.Workers.
const DefaultWorkers = 256

// DefaultStopGrace is the default of Config.StopGrace.
const DefaultStopGrace = 5 * time.Second

// Config describes an engine.
type Config struct {
	// DB is the path of a SQLite file, which is made with its folder if need be, or a postgres:// URL.
	// Any number of engines with the same agents may share a PostgreSQL database: they are its copies.
	DB string
	// Lease is how long a copy may be silent before the others take its runs over: at least a second. With a
	// shorter one they go on sooner after a crash, and a mere pause is more easily taken for one. A file needs none.
	Lease time.Duration
	// NoRuns leaves all runs to the other copies. It needs PostgreSQL.
	NoRuns bool
	// DeferSync leaves it to the system when a commit reaches the disk, as SQLite's synchronous=NORMAL and PostgreSQL's
	// synchronous_commit=off do. A crash of this process still loses nothing. A power cut, or a crash of PostgreSQL,
	// may lose the last commits, and so repeat a tool.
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
	// ReadOnly leaves the database as it is, with its unfinished runs, and refuses every change. A file of
	// an earlier format is read through a temporary copy, and PostgreSQL must have this release's.
	ReadOnly bool
	// Logger gets the failures that no caller sees, and at the level Debug the
	// start and end of each run and request. The default is slog's.
	Logger *slog.Logger

	// prunes lets PruneFile write through an engine that is otherwise ReadOnly.
	prunes bool
}

func (c Config) withDefaults() Config {
	c.Workers, c.CrashLimit = cmp.Or(c.Workers, DefaultWorkers), cmp.Or(c.CrashLimit, DefaultCrashLimit)
	c.StopGrace, c.Lease = cmp.Or(c.StopGrace, DefaultStopGrace), cmp.Or(c.Lease, DefaultLease)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) check() error {
	switch {
	case c.Workers < 2:
		return invalid("workers is %d: use at least 2, so that a supervisor can answer while a task runs", c.Workers)
	case c.CrashLimit < 2:
		return invalid("the crash limit is %d: use at least 2, so that a run is resumed after a crash", c.CrashLimit)
	case c.Lease < minLease:
		return invalid("the lease is %s: use at least %s", c.Lease, minLease)
	case c.DB == "":
		return invalid("no database is named: give the path of a file, or a postgres:// URL")
	case c.NoRuns && !SharedDB(c.DB):
		return invalid("no other copy can use a SQLite file, so nothing would run: use PostgreSQL, or leave out NoRuns")
	}
	return c.Notify.check()
}
