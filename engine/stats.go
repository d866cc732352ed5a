package engine

import (
	"context"
	"maps"
	"sync"
	"time"

	"atelier/engine/llm"
	"atelier/models"
)

// Stats is how an engine stands, and what it has done since it was opened.
type Stats struct {
	// SlotsUsed and Slots are this engine's own, whatever other copies there are.
	SlotsUsed, Slots int
	// QueuedRuns wait for a slot, or behind their thread's other runs.
	QueuedRuns      int
	PendingRequests int
	// OldestRequest is when the one that has waited longest was raised. It is zero if none waits.
	OldestRequest time.Time
	// DBBytes is the size of the file with its write-ahead log, or of the tables on PostgreSQL.
	DBBytes int64
	// Agents has the present agents, and any other that has had a run, by name.
	Agents  map[string]AgentStats
	Commits CommitStats
}

// AgentStats counts an agent's runs, and their model calls with those of inline subagents.
type AgentStats struct {
	// Started counts a run again when it is resumed after a restart.
	Started int
	// Ended has every status with which a run can end.
	Ended      map[RunStatus]int
	ModelCalls int
	Tokens     llm.Usage
	// Cost is in US dollars, of the calls that have a price.
	Cost float64
}

// CommitStats counts the database's transactions, each from its start until it is on disk.
type CommitStats struct {
	// Count is all of them, and Writes the changes that they held.
	Count, Writes uint64
	Total         time.Duration
	// Within has, for each of some times, how many took no longer.
	Within map[time.Duration]uint64
}

// Stats holds up no write. It counts what waits in an index, and has the rest in memory.
func (e *Engine) Stats(ctx context.Context) (Stats, error) {
	r := e.db.Read(ctx)
	backlog, err := r.Backlog()
	if err != nil {
		return Stats{}, err
	}
	space, err := r.Space()
	stats := Stats{
		QueuedRuns: backlog.QueuedRuns, PendingRequests: backlog.Requests, OldestRequest: backlog.OldestRequest.Time(),
		DBBytes: space.OnDisk, Agents: e.counts.read(*e.agents.Load()), Commits: CommitStats(e.db.Commits()),
	}
	stats.SlotsUsed, stats.Slots = e.dispatcher.usage()
	return stats, err
}

// counts adds up what has been committed. Its zero value is ready.
type counts struct {
	mu     sync.Mutex
	agents map[string]*AgentStats
}

// of is for the holder of c.mu.
func (c *counts) of(agent string) *AgentStats {
	if c.agents == nil {
		c.agents = map[string]*AgentStats{}
	}
	if c.agents[agent] == nil {
		c.agents[agent] = &AgentStats{Ended: map[RunStatus]int{RunSuccess: 0, RunPaused: 0, RunStopped: 0, RunFailed: 0, RunTimedOut: 0, RunRolledBack: 0}}
	}
	return c.agents[agent]
}

func (c *counts) addRun(agent string, status RunStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status.Ended() {
		c.of(agent).Ended[status]++
	} else if status == RunRunning {
		c.of(agent).Started++
	}
}

func (c *counts) addUsage(agent string, row models.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.of(agent)
	sum := Usage{ModelCalls: stats.ModelCalls, Tokens: stats.Tokens, Cost: stats.Cost}
	sum.add(row)
	stats.ModelCalls, stats.Tokens, stats.Cost = sum.ModelCalls, sum.Tokens, sum.Cost
}

// read includes the agents that have done nothing, so that a monitor sees their first run as a rise.
func (c *counts) read(present roster) map[string]AgentStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range present {
		c.of(a.Name())
	}
	all := make(map[string]AgentStats, len(c.agents))
	for name, stats := range c.agents {
		own := *stats
		own.Ended = maps.Clone(stats.Ended)
		all[name] = own
	}
	return all
}
