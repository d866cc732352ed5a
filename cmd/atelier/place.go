package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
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
	env                 project.Env
	tokens              []handlers.Token
}

func (p *place) register(cmd *cobra.Command, as purpose) {
	flags := cmd.Flags()
	flags.StringVar(&p.dir, "dir", ".", "the project's `folder`")
	flags.StringVar(&p.db, "db", "", "`database`: a SQLite file or a postgres:// URL (default DIR/"+project.StateDir+"/atelier.db) [$ATELIER_DB]")
	flags.StringVar(&p.url, "url", "", "`address` of an Atelier server, in place of a project [$ATELIER_URL]")
	flags.BoolVar(&p.json, "json", false, "print JSON")
	if as == working {
		flags.StringVar(&p.model, "model", "", "replace every agent's model with `provider:name` [$ATELIER_MODEL]")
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
	if !local {
		p.url = cmp.Or(p.url, p.env.Get("ATELIER_URL"))
	}
	if _, port, err := net.SplitHostPort(p.url); err == nil && strings.Trim(port, "0123456789") == "" { // as --addr takes it
		p.url = "http://" + p.url
	}
	if u, err := url.Parse(p.url); p.url != "" && (err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http")) {
		return usage("--url, or ATELIER_URL, is no web address: give the one that the server prints, as in http://%s", defaultAddr)
	}
	p.url = strings.TrimSuffix(strings.TrimSuffix(p.url, "/"), "/studio/ui")
	p.db = cmp.Or(p.db, p.env.Get("ATELIER_DB"), defaultDB(p.dir))
	return nil
}

func (p *place) chosenModel() string { return cmp.Or(p.model, p.env.Get("ATELIER_MODEL")) }

// sign finds the server that the command should go through, if there is one.
func (p *place) sign() sign {
	if p.url != "" {
		return sign{URL: p.url, Purpose: serving}
	}
	return signOf(p.db)
}

// How long a command waits for a server that is starting or restarting, and how often it looks.
const (
	serverWait = 15 * time.Second
	lookEvery  = 100 * time.Millisecond
)

// connect finds the client a server. Without one, a reader opens the database itself, and any other command starts one.
func (c *client) connect(ctx context.Context) (err error) {
	if err := checkDB(c.place.db); err != nil {
		return err
	}
	if c.place.url == "" && engine.SharedDB(c.place.db) {
		if c.as != reading {
			return usage("the runs on PostgreSQL belong to its servers: give --url or ATELIER_URL the address of one")
		}
		return c.openOwn(ctx)
	}
	if _, missing := os.Stat(c.place.db); missing != nil && c.as == reading && c.place.url == "" && c.place.db != defaultDB(c.place.dir) {
		return usage("there is no database %s: check --db and ATELIER_DB", c.place.db)
	}
	if c.stay == nil && c.place.url == "" {
		if err := c.place.findProject(c.as); err != nil {
			return err
		}
		if err := c.checkIn(ctx); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(serverWait); ; {
		if c.at = c.place.sign(); c.at.URL != "" {
			return c.checkModel()
		}
		if c.as == reading {
			err = c.openOwn(ctx)
		} else if err = c.startServer(ctx); err == nil {
			continue
		}
		if !errors.Is(err, engine.ErrInUse) {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%w, or give --url the address at which it serves", err)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// findProject explains a folder in which there is nothing to work on. A reader can do with a database alone.
func (p *place) findProject(as purpose) error {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	switch demo := filepath.Join(p.dir, demoDB); {
	case exists(filepath.Join(p.dir, project.AgentsDir)), p.sign().URL != "", as == reading && exists(p.db):
		return nil
	case signOf(demo).URL != "":
		return fmt.Errorf("this folder has no project, but the demo is running from it: add --url %s", signOf(demo).URL)
	}
	return fmt.Errorf("found no %s: give --dir the folder of a project, or --url the address of a server", filepath.Join(p.dir, project.AgentsDir, "<name>", project.AgentFile))
}

// checkModel refuses to work on another model than was asked for, or on one that only some other command asked for.
func (c *client) checkModel() error {
	wanted := c.place.chosenModel()
	if c.as == reading || wanted == c.at.Model || (wanted == "" && c.at.Purpose == serving) || (c.place.url != "" && c.place.model == "") {
		return nil
	}
	return usage("the server at %s has chosen the models (%s): give the same --model or ATELIER_MODEL, or wait until it has ended", c.at.URL, cmp.Or(c.at.Model, "each agent's own"))
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(lookEvery):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// openOwn serves the database for reading, on a free loopback port. It does without the agents of a project that has a fault.
func (c *client) openOwn(ctx context.Context) error {
	p := c.place
	agents, err := project.Load(p.dir, project.Options{Model: p.chosenModel(), DB: p.db})
	if _, missing := os.Stat(p.db); err != nil && missing != nil && !engine.SharedDB(p.db) {
		return fmt.Errorf("cannot load the project:\n%w", err)
	} else if err != nil {
		agents = nil
	}
	logger := slog.New(slog.NewTextHandler(c.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	h, err := openHost(ctx, settings{addr: "127.0.0.1:0", db: p.db, tokens: p.tokens}, reading, engine.Config{Agents: agents, Logger: logger})
	if err != nil {
		return err
	}
	requests, endRequests := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- h.serve(requests) }()
	c.at, c.closeOwn = sign{URL: h.url, Purpose: reading}, func() error {
		endRequests()
		return errors.Join(<-served, h.engine.Close())
	}
	return nil
}

func (c *client) close() (err error) {
	if c.closeOwn != nil {
		err = c.closeOwn()
	}
	if c.stay != nil {
		err = errors.Join(err, c.checkOut())
	}
	return err
}
