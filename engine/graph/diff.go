package graph

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
)

// Item is a key's one value, or an item of its list or map.
type Item struct {
	// ID is the item's name, if it has one.
	ID   string
	JSON json.RawMessage
}

// Items returns a key's items in order, without decoding them. Many is false
// for a key that holds one value.
func (s State) Items(key string) (items []Item, many bool) {
	items = make([]Item, len(s.slots[key].entries))
	for i, e := range s.slots[key].entries {
		items[i] = Item{e.id, e.payload.JSON}
	}
	return items, s.slots[key].shape != single
}

// Value returns a key's whole value as JSON, or nil if it has none.
func (s State) Value(key string) (json.RawMessage, error) {
	slot, found := s.slots[key]
	if !found {
		return nil, nil
	}
	return slot.MarshalJSON()
}

// Payloads is for a journal, which can share them with the next state that it loads.
func (s State) Payloads() iter.Seq[*Payload] {
	return func(yield func(*Payload) bool) {
		for _, slot := range s.slots {
			for _, e := range slot.entries {
				if !yield(e.payload) {
					return
				}
			}
		}
	}
}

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
		shared := Shared(before, after, key)
		old, now := before.slots[key].entries[shared:], after.slots[key].entries[shared:]
		waiting := map[string][]int{}
		for i, e := range old {
			waiting[e.id] = append(waiting[e.id], i)
		}
		var written []Change
		matched := make([]bool, len(old))
		for _, e := range now {
			change := Change{Key: key, ID: e.id, After: e.payload.JSON}
			if places := waiting[e.id]; len(places) > 0 {
				change.Before, matched[places[0]], waiting[e.id] = old[places[0]].payload.JSON, true, places[1:]
			}
			if !bytes.Equal(change.Before, change.After) {
				written = append(written, change)
			}
		}
		for i, e := range old {
			if !matched[i] {
				changes = append(changes, Change{Key: key, ID: e.id, Before: e.payload.JSON})
			}
		}
		changes = append(changes, written...)
	}
	return changes
}

// Shared counts the first items of a key that are the same in two states.
func Shared(a, b State, key string) (n int) {
	x, y := a.slots[key].entries, b.slots[key].entries
	for n < min(len(x), len(y)) && x[n].id == y[n].id && bytes.Equal(x[n].payload.JSON, y[n].payload.JSON) {
		n++
	}
	return n
}
