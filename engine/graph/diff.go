package graph

import (
	"bytes"
	"encoding/json"
	"slices"

	"atelier/engine/internal/durable"
)

// Change is a difference between two states in one Item.
type Change struct {
	Key string
	ID  string
	// Before is nil for what was added, and After for what was removed.
	Before, After json.RawMessage
}

// Diff lists what differs between two states, by key. It matches items by their
// ids, and those without one by their place.
func Diff(before, after State) (changes []Change) {
	keys := append(before.Keys(), after.Keys()...)
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		shared := durable.Shared(before, after, key)
		old, now := durable.Entries(before, key)[shared:], durable.Entries(after, key)[shared:]
		waiting := map[string][]int{}
		for i, e := range old {
			waiting[e.ID] = append(waiting[e.ID], i)
		}
		var written []Change
		matched := make([]bool, len(old))
		for _, e := range now {
			change := Change{Key: key, ID: e.ID, After: e.Payload.JSON}
			if places := waiting[e.ID]; len(places) > 0 {
				change.Before, matched[places[0]], waiting[e.ID] = old[places[0]].Payload.JSON, true, places[1:]
			}
			if !bytes.Equal(change.Before, change.After) {
				written = append(written, change)
			}
		}
		for i, e := range old {
			if !matched[i] {
				changes = append(changes, Change{Key: key, ID: e.ID, Before: e.Payload.JSON})
			}
		}
		changes = append(changes, written...)
	}
	return changes
}
