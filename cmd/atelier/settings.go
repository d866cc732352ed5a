package main

import (
	"cmp"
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
	workers              int
	crashLimit           int
	grace                time.Duration
	model                string
	origins              []string
	notifyURL, publicURL string
	logs                 logSettings
	// background marks the server that a command has started.
	background bool
}

func (s *settings) register(flags *pflag.FlagSet, defaultDB string) {
	flags.StringVar(&s.addr, "addr", defaultAddr, "`address` to listen on; port 0 picks a free one, and beyond loopback it needs ATELIER_TOKEN")
	flags.StringVar(&s.db, "db", "", "SQLite `file` (default "+defaultDB+")")
	flags.IntVar(&s.workers, "workers", engine.DefaultWorkers, "`number` of runs that may be active at once")
	flags.DurationVar(&s.grace, "grace", engine.DefaultGrace, graceUsage)
	flags.IntVar(&s.crashLimit, "crash-limit", engine.DefaultCrashLimit, "fail a run once the process has died this `number` of times in a row before it finished a call")
	flags.StringVar(&s.model, "model", "", "replace every agent's model with `provider:name`")
	flags.StringSliceVar(&s.origins, "allow-origin", nil, "let web pages of these `origins` use the APIs, as in http://localhost:3000")
	flags.StringVar(&s.notifyURL, "notify-url", "", "`address` that gets a POST when a request starts waiting or a scheduled run ends")
	flags.StringVar(&s.publicURL, "public-url", "", "`address` at which people reach this server, for links (default: that of --addr)")
	flags.StringSliceVar(&s.webhookRanges, "allow-webhooks", nil, "let runs' webhooks go to these private `ranges`, as in 10.0.0.0/8")
	s.logs.register(flags)
	flags.VisitAll(func(flag *pflag.Flag) { flag.Usage += " [$" + variable(flag.Name) + "]" })
}

func variable(flag string) string {
	return "ATELIER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// resolve takes what the command line left out from the environment, and checks the result.
func (s *settings) resolve(flags *pflag.FlagSet, env project.Env) error {
	for _, name := range []string{"addr", "db", "workers", "grace", "crash-limit", "model", "allow-origin", "allow-webhooks", "notify-url", "public-url", "log-level", "log-format"} {
		if err := setFromEnv(flags, env, name); err != nil {
			return err
		}
	}
	for _, origin := range s.origins {
		if err := handlers.CheckOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin: %w", err)
		}
	}
	var err error
	if s.tokens, err = tokensOf(env); err != nil {
		return err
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
	case s.workers < 2:
		return fmt.Errorf("--workers is %d: give at least 2, since one slot is kept for talking to a supervisor", s.workers)
	}
	return cmp.Or(s.logs.check(), checkGrace(s.grace), checkDB(s.db), s.checkAddr())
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

const graceUsage = "`time` that running tools get to finish after SIGTERM or Ctrl-C"

func checkGrace(grace time.Duration) error {
	if grace < 0 {
		return usage("--grace is below zero: give a time such as 30s, or 0 to wait for no tool")
	}
	return nil
}

func checkDB(db string) error {
	if scheme, _, isURL := strings.Cut(db, "://"); isURL { // The rest of it may hold a password.
		return fmt.Errorf("--db is a %s:// URL, which this version does not support: give the path of a SQLite file", scheme)
	}
	return nil
}
