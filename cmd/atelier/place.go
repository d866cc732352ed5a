package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/engine/project"
	"atelier/handlers"
)

// place holds the flags that say where a command does its work, and how it prints.
type place struct {
	dir, db, url, model string
	json                bool
	grace               time.Duration
	env                 project.Env
	tokens              []handlers.Token
}

func (p *place) register(cmd *cobra.Command, as role) {
	flags := cmd.Flags()
	flags.StringVar(&p.dir, "dir", ".", "the project's `folder`")
	flags.StringVar(&p.db, "db", "", "SQLite `file` (default DIR/"+project.StateDir+"/atelier.db) [$ATELIER_DB]")
	flags.StringVar(&p.url, "url", "", "`address` of an Atelier server, in place of a project [$ATELIER_URL]")
	flags.BoolVar(&p.json, "json", false, "print JSON")
	if as == working {
		flags.StringVar(&p.model, "model", "", "with no server running, replace every agent's model with `provider:name` [$ATELIER_MODEL]")
		flags.DurationVar(&p.grace, "grace", engine.DefaultGrace, "with no server running, the "+graceUsage+" [$ATELIER_GRACE]")
	}
	_ = cmd.MarkFlagDirname("dir") // the flag exists
}

// resolve takes what the command line left out from the environment.
func (p *place) resolve(cmd *cobra.Command) (err error) {
	local := cmd.Flags().Changed("dir") || p.db != ""
	if p.url != "" && local {
		return usage("--url names a server, which has its own project and database: leave out --dir and --db")
	}
	if p.env, err = project.ReadEnv(p.dir); err != nil {
		return err
	}
	if p.tokens, err = tokensOf(p.env); err != nil {
		return err
	}
	if cmd.Flags().Lookup("grace") != nil {
		if err := setFromEnv(cmd.Flags(), p.env, "grace"); err != nil || p.grace < 0 {
			return cmp.Or(err, checkGrace(p.grace))
		}
	}
	if !local {
		p.url = cmp.Or(p.url, p.env.Get("ATELIER_URL"))
	}
	if u, err := url.Parse(p.url); p.url != "" && (err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http")) {
		return usage("--url, or ATELIER_URL, is no web address: give the one that the server prints, as in http://%s", defaultAddr)
	}
	p.url = strings.TrimSuffix(strings.TrimSuffix(p.url, "/"), "/studio/ui")
	p.db = cmp.Or(p.db, p.env.Get("ATELIER_DB"), defaultDB(p.dir))
	return nil
}

// sign finds the server that the command should go through, if there is one.
func (p *place) sign() sign {
	if p.url != "" {
		return sign{p.url, serving}
	}
	return signOf(p.db)
}

// How long a command waits for a server that is starting or restarting, and how often it looks.
const (
	serverWait = 15 * time.Second
	lookEvery  = 100 * time.Millisecond
)

// connect finds the client a server, or else opens the database itself.
func (c *client) connect(ctx context.Context) error {
	for deadline := time.Now().Add(serverWait); ; {
		if found := c.place.sign(); found.URL != "" {
			if c.place.model != "" {
				return usage("the server at %s has chosen the models: leave out --model, or give it to that server", found.URL)
			}
			c.at = found
			return nil
		}
		err := c.openOwn(ctx)
		if !errors.Is(err, engine.ErrInUse) || time.Now().After(deadline) {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(lookEvery):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// openOwn serves the database on a free loopback port, so that every command has one way to work.
func (c *client) openOwn(ctx context.Context) error {
	p := c.place
	s := settings{addr: "127.0.0.1:0", db: p.db, grace: p.grace, tokens: p.tokens, notifyURL: p.env.Get("ATELIER_NOTIFY_URL")}
	s.publicURL = cmp.Or(p.env.Get("ATELIER_PUBLIC_URL"), "http://"+cmp.Or(p.env.Get("ATELIER_ADDR"), defaultAddr))
	config := engine.Config{NewModel: modelsOf(p.dir), Logger: slog.New(slog.NewTextHandler(c.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	if err := cmp.Or(checkDB(p.db), s.checkNotify(), c.loadAgents(ctx, &config)); err != nil {
		return err
	}
	h, err := openHost(ctx, s, c.as, config)
	if err != nil {
		return err
	}
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- h.serve(requests) }()
	c.at, c.own, c.stopServing = sign{h.url, c.as}, h, func() error {
		endRequests()
		return <-served
	}
	return nil
}

// loadAgents starts MCP servers only for work. A reader does without the agents of a project that has a fault.
func (c *client) loadAgents(ctx context.Context, config *engine.Config) (err error) {
	p := c.place
	opts := project.Options{Model: cmp.Or(p.model, p.env.Get("ATELIER_MODEL")), DB: p.db}
	if c.as == reading {
		config.Agents, err = project.Load(p.dir, opts)
		if _, missing := os.Stat(p.db); err != nil && missing == nil {
			config.Agents, err = nil, nil
		}
	} else if c.project == nil {
		c.project, err = project.Open(ctx, p.dir, opts)
	}
	if err != nil {
		return fmt.Errorf("no server is running on %s, and the project cannot be loaded:\n%w", p.db, err)
	}
	if c.project != nil {
		config.Agents = c.project.State().Agents
	}
	return nil
}

// close lets all the runs on the command's own database come to rest first, unless
// ctx has ended. They may be other commands', or ones that an earlier process left.
func (c *client) close(ctx context.Context) (err error) {
	if c.own != nil {
		slow := time.AfterFunc(time.Second, func() { c.note("Waiting for the other work on this database. Ctrl-C leaves it for the next start.") })
		_ = c.own.engine.Drain(ctx) // what is left is on disk
		err = c.stopServing()
		_ = c.own.engine.Drain(ctx) // for what came in meanwhile
		slow.Stop()
		err = errors.Join(err, c.own.close())
	}
	if c.project != nil {
		c.project.Close()
	}
	return err
}
