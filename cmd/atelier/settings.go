package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"atelier/engine"
	"atelier/engine/project"
	"atelier/handlers"
)

const defaultAddr = "127.0.0.1:2024"

// settings are the flags that demo and serve share.
type settings struct {
	tokens               []handlers.Token
	webhookRanges        []string
	addr                 string
	db                   string
	role                 string
	lease                time.Duration
	workers              int
	crashLimit           int
	grace                time.Duration
	model                string
	origins              []string
	notifyURL, publicURL string
	logs                 logSettings
	// background marks the server that a command has started.
	background bool
	// flagNames are those of the flags above, each of which has a variable.
	flagNames []string
}

func (s *settings) register(flags *pflag.FlagSet, defaultDB string) {
	flags.StringVar(&s.addr, "addr", defaultAddr, "`address` to listen on; port 0 picks a free one, and beyond loopback it needs ATELIER_TOKEN")
	flags.StringVar(&s.db, "db", "", "`database`: a SQLite file, or a postgres:// URL that several copies can share (default "+defaultDB+")")
	flags.StringVar(&s.role, "role", roleAll, "this copy's `role` on PostgreSQL: web serves people and clients, worker runs agents, all does both")
	flags.DurationVar(&s.lease, "lease", engine.DefaultLease, "`time` for which a copy may be silent before the others take its runs over")
	flags.IntVar(&s.workers, "workers", engine.DefaultWorkers, "`number` of runs that may be active at once")
	flags.DurationVar(&s.grace, "grace", engine.DefaultGrace, "`time` that running tools get to finish after SIGTERM or Ctrl-C")
	flags.IntVar(&s.crashLimit, "crash-limit", engine.DefaultCrashLimit, "fail a run once the process has died this `number` of times in a row before it finished a call")
	flags.StringVar(&s.model, "model", "", "replace every agent's model with `provider:name`")
	flags.StringSliceVar(&s.origins, "allow-origin", nil, "let web pages of these `origins` use the APIs, as in http://localhost:3000")
	flags.StringVar(&s.notifyURL, "notify-url", "", "`address` that gets a POST when a request starts waiting or a scheduled run ends")
	flags.StringVar(&s.publicURL, "public-url", "", "`address` at which people reach this server, for links (default: that of --addr)")
	flags.StringSliceVar(&s.webhookRanges, "allow-webhooks", nil, "let runs' webhooks go to these private `ranges`, as in 10.0.0.0/8")
	s.logs.register(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Usage += " [$" + variable(flag.Name) + "]"
		s.flagNames = append(s.flagNames, flag.Name)
	})
}

func variable(flag string) string {
	return "ATELIER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// resolve takes what the command line left out from the environment, and checks the result.
func (s *settings) resolve(flags *pflag.FlagSet, env project.Env) (err error) {
	for _, name := range s.flagNames {
		if err := setFromEnv(flags, env, name); err != nil {
			return usageError{err}
		}
	}
	if s.tokens, err = tokensOf(env); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return usageError{err}
	}
	return nil
}

func (s *settings) check() error {
	for _, origin := range s.origins {
		if err := handlers.CheckOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin: %w", err)
		}
	}
	if _, err := s.allowedRanges(); err != nil {
		return err
	}
	if err := s.checkNotify(); err != nil {
		return err
	}
	switch {
	case s.crashLimit < 2:
		return fmt.Errorf("--crash-limit is %d: give at least 2, so that a run is resumed after a crash", s.crashLimit)
	case s.grace < 0:
		return errors.New("--grace is below zero: give a time such as 30s, or 0 to wait for no tool")
	case s.workers < 2:
		return fmt.Errorf("--workers is %d: give at least 2, since one slot is kept for talking to a supervisor", s.workers)
	}
	return cmp.Or(s.logs.check(), s.checkCopy(), s.checkAddr())
}

// setFromEnv gives a flag that the command line left out the value of its variable.
func setFromEnv(flags *pflag.FlagSet, env project.Env, name string) error {
	value := env.Get(variable(name))
	if value == "" || flags.Changed(name) || flags.Set(name, value) == nil {
		return nil
	}
	want := "a whole number"
	if flags.Lookup(name).Value.Type() == "duration" {
		want = "a time such as 30s"
	}
	return fmt.Errorf("%s is %q: give %s, or unset it", variable(name), value, want)
}

// The values of --role.
const (
	roleAll    = "all"
	roleWeb    = "web"
	roleWorker = "worker"
)

func (s settings) checkCopy() error {
	switch {
	case s.role != roleAll && s.role != roleWeb && s.role != roleWorker:
		return fmt.Errorf("--role is %q: give web, worker or all", s.role)
	case s.lease < time.Second:
		return fmt.Errorf("--lease is %s: give at least 1s", s.lease)
	case s.role != roleAll && !engine.SharedDB(s.db):
		return fmt.Errorf("--role %s needs other copies, and a SQLite file has one process: give --db a postgres:// URL, or leave --role out", s.role)
	case s.role == roleWorker && s.notifyURL != "" && s.publicURL == "":
		return errors.New("a worker has no pages for its notices to link to: give --public-url the address of the web copies")
	}
	return checkDB(s.db)
}

func checkDB(db string) error {
	if err := engine.CheckDB(db); err != nil {
		return usage("--db: %w", err)
	}
	return nil
}
