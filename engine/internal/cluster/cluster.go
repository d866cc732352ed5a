// Package cluster carries wake-ups and signals between the copies that share a PostgreSQL
// database: the first through River, the second through LISTEN and NOTIFY. Both are only
// hints. The tables say what runs, so one too many is harmless, and one that is lost only delays.
package cluster

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"atelier/models"
)

const (
	// retryWait is the pause before something that the database refused is tried again.
	retryWait = 250 * time.Millisecond
	// closeWait bounds Close. With the database away, River takes some ten seconds to give up.
	closeWait = 15 * time.Second
)

// Config describes one copy's place in a cluster.
type Config struct {
	// Copy is this copy's id.
	Copy string
	// Queues are those that this copy works. With none it only sends wake-ups.
	Queues []string
	Slots  Slots
	// Hear gets the other copies' signals, and Missed is called whenever some may have been lost. Neither may block.
	Hear   func(signal string)
	Missed func()
	// Logger gets River's warnings, except while Outage says that their cause is known.
	Logger *slog.Logger
	Outage func() bool
}

// Cluster is one copy's connection to the others. It is safe for concurrent use.
type Cluster struct {
	config    Config
	server    *models.Server
	river     *river.Client[*sql.Tx]
	listeners *pgxpool.Pool
	outbox    outbox

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Open migrates River's tables. Nothing is delivered until Start.
func Open(ctx context.Context, server *models.Server, config Config) (*Cluster, error) {
	statements, listeners, err := server.Pools(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, server: server, listeners: listeners, outbox: newOutbox(), stop: func() {}}
	if err := c.openRiver(ctx, riverdatabasesql.NewWithPgxListener(statements, listeners)); err != nil {
		listeners.Close()
		return nil, fmt.Errorf("setting up River: %w", err)
	}
	return c, nil
}

func (c *Cluster) openRiver(ctx context.Context, driver *riverdatabasesql.Driver) error {
	logger := slog.New(warnings{c.config.Logger.Handler(), c.config.Outage})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return err
	}
	err = c.server.Alone(ctx, func() error {
		_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	})
	if err != nil {
		return err
	}
	workers, queues := river.NewWorkers(), map[string]river.QueueConfig{}
	river.AddWorker(workers, river.WorkFunc(c.work))
	for _, name := range c.config.Queues {
		queues[name] = river.QueueConfig{MaxWorkers: 1}
	}
	c.river, err = river.NewClient(driver, &river.Config{
		ID: c.config.Copy, Logger: logger, Workers: workers, Queues: queues,
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 500 * time.Millisecond,
		// These bound no run, since a job only starts one.
		JobTimeout: maxHold + maxHold/2, RescueStuckJobsAfter: 2 * maxHold, CompletedJobRetentionPeriod: time.Minute,
		Hooks: []rivertype.Hook{river.HookInsertBeginFunc(availableAtOnce)},
	})
	return err
}

// Start begins to work the queues and to pass signals on, until Close.
func (c *Cluster) Start() error {
	if len(c.config.Queues) > 0 {
		if err := c.river.Start(context.Background()); err != nil {
			return fmt.Errorf("starting River: %w", err)
		}
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.loops.Go(func() { c.listen(ctx) })
	c.loops.Go(func() { c.publish(ctx) })
	return nil
}

// Close sends the last signals. What it cannot finish is made up for once the copy counts as dead.
func (c *Cluster) Close() {
	c.stop()
	c.loops.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = c.flush(ctx)
	_ = c.river.StopAndCancel(ctx)
	c.listeners.Close()
}

// pause waits to try again, and reports whether to.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryWait):
		return true
	case <-ctx.Done():
		return false
	}
}

// warnings leaves out what River logs of its ordinary work, and of work that Close has cancelled,
// which the driver reports as a bad connection.
type warnings struct {
	slog.Handler
	outage func() bool
}

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && ctx.Err() == nil && !w.outage() && w.Handler.Enabled(ctx, level)
}
