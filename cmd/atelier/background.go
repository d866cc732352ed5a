package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"atelier/engine"
	"atelier/engine/project"
)

// With no server running, a command that runs agents starts one in the background.
// So no command's end cuts off another's work, and there is one way to do that work.

// guests is a lock that commands share while they use a database. A background server leaves only when it gets it alone.
func guests(db string, options ...flock.Option) *flock.Flock {
	return flock.New(beside(db, ".guests"), options...)
}

// checkIn takes a share of the lock. Only a project that loads gets a folder for it.
func (c *client) checkIn(ctx context.Context) error {
	p := c.place
	if c.as == reading { // It makes no file, and where there is no lock, no server is in the background.
		c.stay = guests(p.db, flock.SetFlag(os.O_RDONLY))
		if _, err := c.stay.TryRLockContext(ctx, lookEvery/10); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if _, err := os.Stat(filepath.Dir(p.db)); err != nil {
		if _, err := project.Load(p.dir, project.Options{Model: p.chosenModel(), DB: p.db}); err != nil {
			return fmt.Errorf("cannot load the project:\n%w", err)
		}
		if err := os.MkdirAll(filepath.Dir(p.db), 0o700); err != nil {
			return err
		}
	}
	c.stay = guests(p.db)
	_, err := c.stay.TryRLockContext(ctx, lookEvery/10)
	return err
}

// startServer returns once some server has the database, or why its own has ended.
func (c *client) startServer(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	p := c.place
	child := exec.CommandContext(context.WithoutCancel(ctx), program, "serve", "--background", "--addr", "127.0.0.1:0", "--db", p.db, "--model", p.chosenModel(), "--", p.dir)
	var complaint strings.Builder
	child.Stderr, child.SysProcAttr = &complaint, ownSession()
	if err := child.Start(); err != nil {
		return fmt.Errorf("start a server in the background: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = child.Wait() // its complaint says why
	}()
	for signOf(p.db).URL == "" {
		select {
		case <-ended:
			if strings.Contains(complaint.String(), engine.ErrInUse.Error()) {
				return engine.ErrInUse
			}
			return errors.New(strings.TrimPrefix(strings.TrimSpace(complaint.String()), "atelier: "))
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lookEvery / 20):
		}
	}
	c.serverEnded = ended
	return nil
}

// checkOut gives a server that the command has started a moment to leave, so that the next step of a script finds the database free.
func (c *client) checkOut() error {
	err := c.stay.Close()
	if c.serverEnded != nil && !c.leavesWork {
		select {
		case <-c.serverEnded:
		case <-time.After(time.Second):
		}
	}
	return err
}

// serveInBackground fires no schedule, and ends once it has neither work nor guests.
func serveInBackground(ctx context.Context, s settings, dir string, projects []*project.Project) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // it outlives whoever reads its standard error
	log, err := os.OpenFile(beside(s.db, ".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // each line has been written
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	h, err := openHost(ctx, s, working, engine.Config{Agents: agentsOf(statesOf(projects)), NewModel: modelsOf(dir), Logger: logger})
	if err != nil {
		return err
	}
	defer follow(ctx, projects, h.engine, logger)()
	lock := guests(s.db)
	defer func() { _ = lock.Close() }() // the process is ending
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, h.windDown)
	go func() {
		defer leave()
		if err := awaitIdle(ctx, h.engine, lock); err != nil && ctx.Err() == nil {
			logger.Error("cannot tell whether work is left; it goes on at the next start", "error", err)
		}
	}()
	return errors.Join(h.serve(ctx), h.close())
}

// awaitIdle returns with the lock, which keeps new guests waiting, once the engine has no work.
func awaitIdle(ctx context.Context, eng *engine.Engine, lock *flock.Flock) error {
	for {
		if _, err := lock.TryLockContext(ctx, lookEvery/10); err != nil {
			return err
		}
		if idle, err := eng.Idle(ctx); idle || err != nil {
			return err
		}
		if err := errors.Join(lock.Unlock(), pause(ctx)); err != nil {
			return err
		}
	}
}
