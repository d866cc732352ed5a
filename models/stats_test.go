package models

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCommitsAreCountedWithinEachLongerBound(t *testing.T) {
	db := &DB{}
	db.clock.add(time.Now().Add(-2*time.Second), 3)
	db.clock.add(time.Now().Add(-time.Minute), 1)
	commits := db.Commits()
	assert.Equal(t, []uint64{2, 4, 0, 1}, []uint64{commits.Count, commits.Writes, commits.Within[time.Second], commits.Within[5*time.Second]})
	assert.GreaterOrEqual(t, commits.Total, 62*time.Second)
}

// BenchmarkCommitClock is what timing adds to a commit.
func BenchmarkCommitClock(b *testing.B) {
	var clock commitClock
	for b.Loop() {
		clock.add(time.Now(), 1)
	}
}
