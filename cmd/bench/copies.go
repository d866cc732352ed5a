package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// How many turns the workloads on PostgreSQL take, and how long their slow model thinks.
var (
	slowTurns, fastTurns = 96, 2000
	slowModel            = 500 * time.Millisecond
)

// fewSlots is each copy's in the workload "copies".
const fewSlots = 4

// moreCopies is bound by its slots, and so shows whether work spreads.
func moreCopies(s *sample, copies int) error {
	return s.onPostgres(copies, fewSlots, slowTurns, slowModel)
}

// manySlots is each process's in the workloads "ceiling" and "single".
const manySlots = 64

// ceiling is bound by the processors and the database.
func ceiling(s *sample, copies int) error { return s.onPostgres(copies, manySlots, fastTurns, 0) }

// single is ceiling on SQLite.
func single(s *sample, turns int) error {
	stop, err := s.writeProject("", 0)
	defer stop()
	if err != nil {
		return err
	}
	server, err := s.serve("--db", s.db(), "--workers", strconv.Itoa(manySlots))
	if err != nil {
		return err
	}
	return errors.Join(s.takeTurns([]served{server}, turns), server.stop())
}

// onPostgres sends all turns, each on a new thread, to the first of some real binaries.
func (s *sample) onPostgres(copies, slots, turns int, delay time.Duration) (err error) {
	address, err := url.Parse(s.postgres)
	if err != nil || s.postgres == "" {
		return errors.New("it needs --postgres with a database's URL, which `make bench-postgres` gives")
	}
	conn, err := pgx.Connect(s.ctx, s.postgres)
	if err != nil {
		return err
	}
	schema, query := "bench_"+strings.ToLower(rand.Text()), address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	defer func() {
		_, dropErr := conn.Exec(s.ctx, "DROP SCHEMA IF EXISTS "+schema+" CASCADE")
		err = errors.Join(err, dropErr, conn.Close(s.ctx))
	}()
	stop, err := s.writeProject("", delay)
	defer stop()
	if err == nil {
		_, err = conn.Exec(s.ctx, "CREATE SCHEMA "+schema)
	}
	var servers []served
	for len(servers) < copies && err == nil {
		var server served
		if server, err = s.serve("--db", address.String(), "--workers", strconv.Itoa(slots)); err == nil {
			servers = append(servers, server)
		}
	}
	if err == nil {
		err = s.takeTurns(servers, turns)
	}
	for _, server := range servers {
		err = errors.Join(err, server.stop())
	}
	if err != nil {
		return err
	}
	var size float64
	err = conn.QueryRow(s.ctx, "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname !~ '^river' AND relnamespace = $1::text::regnamespace", schema).Scan(&size)
	s.set("db_bytes", size)
	return err
}

func (s *sample) takeTurns(servers []served, turns int) error {
	var all errgroup.Group
	all.SetLimit(200)
	began := time.Now()
	for range turns {
		all.Go(func() error {
			_, err := servers[0].expect("POST", "/studio/agents/worker/runs", fmt.Sprintf(`{"query":%q}`, question), answer)
			return err
		})
	}
	err := all.Wait()
	took := time.Since(began)
	var spent time.Duration
	for _, server := range servers {
		own, cpuErr := cpuTime(server.cmd.Process.Pid)
		spent, err = spent+own, errors.Join(err, cpuErr)
	}
	s.set("turns", float64(turns))
	s.set("turns_per_s", float64(turns)/took.Seconds())
	s.setMillis("wall_ms", took)
	s.setMillis("cpu_ms", spent)
	return err
}
