package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"atelier/engine"
	"atelier/engine/agent"
)

const mib = 1 << 20

// How many first tokens are timed, how long readers watch, and how long a parked server is left alone.
var probes, watchTime, idleTime = 200, 10 * time.Second, 10 * time.Second

// sample is one run of a workload.
type sample struct {
	options
	line
	ctx    context.Context
	dir    string
	engine *engine.Engine
}

func (s *sample) db() string { return filepath.Join(s.dir, "atelier.db") }

// withEngine runs body on an engine with a slot for each of some runs, and then adds what every workload reports.
func (s *sample) withEngine(a *agent.Agent, runs int, body func() error) (err error) {
	s.engine, err = engine.Open(s.ctx, engine.Config{
		DB: s.db(), DeferSync: s.sync == "NORMAL", Agents: []*agent.Agent{a}, Workers: max(engine.DefaultWorkers, runs+runs/5),
	})
	if err != nil {
		return err
	}
	if err = body(); err == nil {
		err = errors.Join(s.addMemory(os.Getpid()), s.addWork())
	}
	if err := errors.Join(err, s.engine.Close()); err != nil {
		return err
	}
	s.text("synchronous", s.sync)
	return s.addSize()
}

// timed adds the time that body takes, and what this process spends of the processors meanwhile.
func (s *sample) timed(body func() error) error {
	before, err := cpuTime(os.Getpid())
	if err != nil {
		return err
	}
	began := time.Now()
	if err := body(); err != nil {
		return err
	}
	s.setMillis("wall_ms", time.Since(began))
	after, err := cpuTime(os.Getpid())
	s.setMillis("cpu_ms", after-before)
	return err
}

// cpuTime is a process's user and system time so far, to a hundredth of a second.
func cpuTime(pid int) (time.Duration, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, fmt.Errorf("the benchmarks need Linux's /proc: %w", err)
	}
	stat, err := process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

func memoryOf(pid int) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

func (s *sample) addMemory(pid int) error {
	memory, err := memoryOf(pid)
	s.set("peak_rss_mib", float64(memory.VmHWM)/mib)
	s.set("file_rss_mib", float64(memory.RssFile)/mib)
	return err
}

// addWork counts the commits, and the checkpoints and events in the logs of the root threads.
func (s *sample) addWork() error {
	stats, err := s.engine.Stats(s.ctx)
	if err != nil {
		return err
	}
	s.set("commits", float64(stats.Commits.Count))
	s.set("writes", float64(stats.Commits.Writes))
	s.setMillis("commit_ms", stats.Commits.Total)
	threads, err := s.engine.Threads(s.ctx, engine.ThreadQuery{})
	if err != nil {
		return err
	}
	var checkpoints, logged int
	for _, thread := range threads {
		events, err := s.engine.Events(s.ctx, thread.ID, 0, 0)
		if err != nil {
			return err
		}
		logged += len(events)
		for _, event := range events {
			if event.Type == engine.EventCheckpoint {
				checkpoints++
			}
		}
	}
	s.set("checkpoints", float64(checkpoints))
	s.set("events", float64(logged))
	return nil
}

// addSize reads the file once it has been closed.
func (s *sample) addSize() error {
	file, err := os.Open(s.db())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	// SQLite's header has a 2 at byte 18 for a file in WAL mode.
	var version [1]byte
	if _, err := file.ReadAt(version[:], 18); err != nil || version[0] != 2 {
		return errors.Join(err, errors.New("the database is not in WAL mode"))
	}
	s.text("journal", "wal")
	info, err := file.Stat()
	if err == nil {
		s.set("db_bytes", float64(info.Size()))
	}
	return err
}
