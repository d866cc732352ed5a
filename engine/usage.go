package engine

import (
	"context"
	"math"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/models"
)

// Usage adds up model calls, with summaries and with branches that were left or rolled back.
type Usage struct {
	ModelCalls int
	Tokens     llm.Usage
	// Cost is in US dollars. It is a lower bound while Unpriced is above 0.
	Cost float64
	// Unpriced counts the calls whose cost is unknown: those without a price or a
	// count of tokens, those that were cut off, and those still running.
	Unpriced int
}

func (u *Usage) add(row models.Usage) {
	u.ModelCalls += row.ModelCalls
	u.Unpriced += row.Unpriced
	u.Cost += float64(row.Nanodollars) / nanodollars
	u.Tokens.Input += row.Input
	u.Tokens.Output += row.Output
	u.Tokens.CacheRead += row.CacheRead
	u.Tokens.CacheWrite += row.CacheWrite
	u.Tokens.Reasoning += row.Reasoning
}

// Spending is the usage of a thread and of the tasks below it.
type Spending struct {
	// Total is all of it, and Own the thread's with its inline subagents'.
	Total, Own Usage
	// Tasks has each of the thread's own tasks by its id, with the tasks below that one.
	Tasks map[string]Usage
}

// Spending returns what a thread has used. It reads one row for each thread of the tree.
func (e *Engine) Spending(ctx context.Context, threadID string) (Spending, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return Spending{}, err
	}
	rows, err := r.TreeUsage(t.ID)
	spending := Spending{Tasks: map[string]Usage{}}
	for _, row := range rows {
		if spending.Total.add(row.Usage); row.Branch == "" {
			spending.Own.add(row.Usage)
			continue
		}
		task := spending.Tasks[row.Branch]
		task.add(row.Usage)
		spending.Tasks[row.Branch] = task
	}
	return spending, err
}

// CallUsage returns what one call of a thread has used: a model call, or a
// delegation with its inline subagents at any depth. It is zero for any other id.
func (e *Engine) CallUsage(ctx context.Context, threadID, callID string) (Usage, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil || callID == "" {
		return Usage{}, err
	}
	return callUsage(r, t, callID)
}

func callUsage(r models.Reader, t models.Thread, callID string) (usage Usage, _ error) {
	row, err := r.CallUsage(t.ID, callID)
	usage.add(row)
	return usage, err
}

// addUsage adds to the totals of a call, of each call above it, and of its thread.
func (c *change) addUsage(t models.Thread, call *graph.Call, usage models.Usage) error {
	if t.ParentID != 0 { // the pages of the threads above show it too
		c.signalAll()
	}
	c.After(func() { c.engine.counts.addUsage(t.Agent, usage) })
	ids := []string{"", call.ID}
	for level := range strings.SplitSeq(call.Namespace, "|") {
		if level != "" {
			ids = append(ids, graph.Caller(level))
		}
	}
	for _, id := range ids {
		usage.ThreadID, usage.CallID = t.ID, id
		if err := c.AddUsage(usage); err != nil {
			return err
		}
	}
	return nil
}

// inDoubt is 1 for a call whose cost is unknown until it has ended, and 0 for a free one.
func inDoubt(price *llm.Price) int {
	if price != nil && *price == (llm.Price{}) {
		return 0
	}
	return 1
}

// charge is what a model call used. It waits for the run's next commit, which is mostly that of its reply.
type charge struct {
	call     *graph.Call
	usage    models.Usage
	unpriced bool
}

// Settle implements host.Budget.
func (p purse) Settle(call *graph.Call, price *llm.Price, u llm.Usage, cost *float64) {
	usage := models.Usage{
		Unpriced: -inDoubt(price), Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning,
	}
	if cost == nil {
		usage.Unpriced++
	} else {
		usage.Nanodollars = int64(math.Round(*cost * nanodollars))
	}
	if usage == (models.Usage{}) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.charges = append(p.charges, &charge{call, usage, cost == nil})
}

// saveCharges writes the charges that wait. If the change fails, they wait on.
func (w *worker) saveCharges(c *change) error {
	w.mu.Lock()
	charges := w.charges
	w.charges = nil
	w.mu.Unlock()
	c.IfLost(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.charges = slices.Concat(charges, w.charges)
	})
	for _, ch := range charges {
		if err := c.Charge(w.run.BudgetID, int64(ch.usage.Input+ch.usage.Output), ch.usage.Nanodollars, ch.unpriced); err != nil {
			return err
		}
		if err := c.addUsage(w.thread, ch.call, ch.usage); err != nil {
			return err
		}
	}
	return nil
}
