package durable

import (
	"slices"
	"sync"
)

// listView is the items of a list, decoded side by side. The states that follow
// from one another share it, so that each adds only its new items.
type listView struct {
	mu       sync.Mutex
	payloads []*Payload
	items    any // a []T, of which no item is ever changed
}

// View decodes a list from an index on, into a slice that later views share.
func View[T any](s State, key string, from int) ([]T, error) {
	entries, view := s.slots[key].entries[from:], s.slots[key].view
	if view == nil {
		view = &listView{}
	}
	view.mu.Lock()
	defer view.mu.Unlock()
	items, _ := view.items.([]T)
	same := 0
	for same < min(len(items), len(entries)) && view.payloads[same] == entries[same].Payload {
		same++
	}
	if same == len(entries) {
		return slices.Clip(items[:same]), nil
	}
	payloads := view.payloads[:same]
	if same < len(items) { // another branch has the rest
		items, payloads = slices.Clip(items[:same]), slices.Clip(payloads)
	}
	items = slices.Grow(items, len(entries)-same)
	for _, e := range entries[same:] {
		item, err := Decode[T](key, e.Payload)
		if err != nil {
			return nil, err
		}
		items, payloads = append(items, item), append(payloads, e.Payload)
	}
	view.items, view.payloads = items, payloads
	return slices.Clip(items), nil
}
