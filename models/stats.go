package models

import (
	"slices"
	"sync"
	"time"
)

// commitBounds are the upper ends of the ranges in which commits are counted.
var commitBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 5 * time.Second,
}

// Commits counts a DB's transactions since it was opened.
type Commits struct {
	// Count is all of them, and Writes the writes that they held.
	Count, Writes uint64
	Total         time.Duration
	// Within has, for each of some times, how many took no longer.
	Within map[time.Duration]uint64
}

// commitClock times the transactions that write.
type commitClock struct {
	mu     sync.Mutex
	sums   Commits
	ranges [len(commitBounds) + 1]uint64
}

func (c *commitClock) add(began time.Time, writes int) {
	took := time.Since(began)
	at, _ := slices.BinarySearch(commitBounds[:], took)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ranges[at]++
	c.sums.Count++
	c.sums.Writes += uint64(writes)
	c.sums.Total += took
}

// Commits reads nothing from the file.
func (db *DB) Commits() Commits {
	c := &db.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	commits, sum := c.sums, uint64(0)
	commits.Within = make(map[time.Duration]uint64, len(commitBounds))
	for i, bound := range commitBounds {
		sum += c.ranges[i]
		commits.Within[bound] = sum
	}
	return commits
}

// Backlog is the work that waits.
type Backlog struct {
	QueuedRuns, Requests int
	// OldestRequest is when the one that has waited longest was raised.
	OldestRequest Time
}

// Backlog reads only indexes, and one request.
func (r Reader) Backlog() (b Backlog, _ error) {
	err := r.db.Raw(`SELECT (SELECT count(*) FROM runs WHERE status = 'pending'),
		(SELECT count(*) FROM requests WHERE status = 'pending' AND member_of = ''),
		coalesce((SELECT created FROM requests WHERE status = 'pending' AND member_of = '' ORDER BY id LIMIT 1), 0)`).
		Row().Scan(&b.QueuedRuns, &b.Requests, &b.OldestRequest)
	return b, err
}
