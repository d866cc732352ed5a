package graph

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

// View returns the items from an index on, for a caller that changes nothing in the slice.
// It costs little however many there are, if the list has only grown since the last View.
func (k ListKey[T]) View(s State, from int) ([]T, error) {
	entries, view := s.slots[k.Name()].entries[from:], s.slots[k.Name()].view
	if view == nil {
		view = &listView{}
	}
	view.mu.Lock()
	defer view.mu.Unlock()
	items, _ := view.items.([]T)
	same := 0
	for same < min(len(items), len(entries)) && view.payloads[same] == entries[same].payload {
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
		item, err := decode[T](k.Name(), e.payload)
		if err != nil {
			return nil, err
		}
		items, payloads = append(items, item), append(payloads, e.payload)
	}
	view.items, view.payloads = items, payloads
	return slices.Clip(items), nil
}
