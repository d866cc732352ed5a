package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"atelier/engine"
	"atelier/handlers"
)

// purpose is why a process has opened a database.
type purpose string

const (
	serving purpose = "serving"
	// working is a command that runs agents, and the server that it starts in the background if there is none.
	working purpose = "working"
	reading purpose = "reading"
)

// host is an engine with its server.
type host struct {
	engine   *engine.Engine
	server   *handlers.Server
	listener net.Listener
	url      string
	sign     *flock.Flock
	// windDown gives running tools the grace period, once, and returns when that is over.
	windDown func()
}

// openHost fills in what the settings say of the engine.
func openHost(ctx context.Context, s settings, as purpose, config engine.Config) (*host, error) {
	// Opening the engine resumes unfinished runs, which a busy port would then cut off.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by another Atelier: stop that program, or choose another port with --addr", s.addr)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --addr", err)
	}
	h := &host{listener: listener, url: "http://" + reachable(listener)}
	config.DB, config.Workers, config.ReadOnly, config.Notify = s.db, s.workers, as == reading, s.notify(h.url)
	config.CrashLimit, config.Lease, config.NoRuns = s.crashLimit, s.lease, s.role == roleWeb
	if h.engine, err = openEngine(ctx, config, as); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	h.windDown = sync.OnceFunc(func() { windDown(context.WithoutCancel(ctx), h.engine, s.grace, config.Logger) })
	ranges, _ := s.allowedRanges() // resolve has checked them
	h.server = handlers.New(h.engine, handlers.Config{Logger: config.Logger, Origins: s.origins, Tokens: s.tokens, WebhookRanges: ranges, HealthOnly: s.role == roleWorker})
	if as != reading && !engine.SharedDB(s.db) {
		if h.sign, err = putUp(s.db, sign{URL: h.url, Purpose: as, Model: s.model, PID: os.Getpid()}); err != nil {
			return nil, errors.Join(err, listener.Close(), h.engine.Close())
		}
	}
	return h, nil
}

// openEngine has a server wait a little for a command that is about to let go of the database. It waits
// longer for a holder with no sign, since a server takes its sign down before its tools have had their grace.
func openEngine(ctx context.Context, config engine.Config, as purpose) (*engine.Engine, error) {
	const little = 3 * time.Second
	explain := sync.OnceFunc(func() {
		config.Logger.Warn("waiting for another process to let go of the database", "database", config.DB)
	})
	for began := time.Now(); ; {
		eng, err := engine.Open(ctx, config)
		if !errors.Is(err, engine.ErrInUse) || as != serving {
			return eng, err
		}
		switch holder := signOf(config.DB); {
		case holder.Purpose == serving:
			return nil, fmt.Errorf("%w; it serves at %s", err, holder.URL)
		case time.Since(began) < little && pause(ctx) == nil:
		case holder.Purpose == "" && time.Since(began) < serverWait && pause(ctx) == nil:
			explain()
		case holder.Purpose == working:
			return nil, fmt.Errorf("a command has left runs on %s to a server in the background: wait for them, or hand them over with `kill %d`", config.DB, holder.PID)
		default:
			return nil, err
		}
	}
}

// serve answers until ctx ends.
func (h *host) serve(ctx context.Context) error {
	err := h.server.Serve(ctx, h.listener)
	if h.sign != nil {
		err = errors.Join(err, h.sign.Close())
	}
	return err
}

func (h *host) close() error {
	h.windDown()
	return h.engine.Close()
}

// windDown says what it waits for, if that takes long enough to notice.
func windDown(ctx context.Context, eng *engine.Engine, grace time.Duration, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	slow := time.AfterFunc(time.Second, func() {
		logger.Warn("waiting for running tools; a second Ctrl-C cuts them off", "tools", eng.RunningTools(), "grace", grace)
	})
	defer slow.Stop()
	if eng.WindDown(ctx) != nil && grace > 0 {
		logger.Warn("the grace period is over, so running tools are cut off", "tools", eng.RunningTools())
	}
}

// sign tells commands where the process that has a database answers. It is a file
// beside the database, and counts only while it is locked, so one that a crash left misleads nobody.
type sign struct {
	URL     string  `json:"url"`
	Purpose purpose `json:"purpose"`
	// Model replaces every agent's there.
	Model string `json:"model"`
	PID   int    `json:"pid"`
}

// beside is the path of a file that belongs to a database.
func beside(db, suffix string) string {
	if target, err := filepath.EvalSymlinks(db); err == nil {
		db = target
	}
	return db + suffix
}

func signPath(db string) string { return beside(db, ".address") }

// putUp is for the process that has the database.
func putUp(db string, s sign) (*flock.Flock, error) {
	data, _ := json.Marshal(s) // strings cannot fail
	if err := os.WriteFile(signPath(db), data, 0o600); err != nil {
		return nil, err
	}
	lock := flock.New(signPath(db))
	return lock, lock.Lock()
}

// signOf returns the zero sign if no process answers for the database.
func signOf(db string) (s sign) {
	lock := flock.New(signPath(db), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }() // nothing was written
	if free, err := lock.TryRLock(); free || err != nil {
		return s
	}
	data, _ := os.ReadFile(signPath(db)) // without it, the caller finds the database in use
	_ = json.Unmarshal(data, &s)
	return s
}
