package web

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
)

func TestHistoryFollowsTheHeadAcrossPages(t *testing.T) {
	// a - b - c is the first branch, with a subagent's step under b. The head, e, forked from a.
	checkpoints := []engine.Checkpoint{
		{ID: "e", ParentID: "d", Head: true}, {ID: "d", ParentID: "a"},
		{ID: "c", ParentID: "b"}, {ID: "sub", Namespace: "call"}, {ID: "b", ParentID: "a"}, {ID: "a"},
	}
	first, line := History{Checkpoints: checkpoints[:2]}.rows("")
	second, _ := History{Checkpoints: checkpoints[2:]}.rows(line)
	var aside []string
	for _, row := range append(first, second...) {
		if row.aside {
			aside = append(aside, row.ID)
		}
	}
	assert.Equal(t, []string{"c", "sub", "b"}, aside)
}
