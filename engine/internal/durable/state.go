package durable

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
)

// State is the values of a graph's keys at one moment. It never changes, and
// neither may a value read from it. The zero State is empty.
type State struct {
	slots map[string]slot
}

type shape int

const (
	single shape = iota
	list
	dict
)

// slot is one key's value. A single value is one entry.
type slot struct {
	shape   shape
	entries []Entry
	// view is set for a list of minViewed items or more.
	view *listView
}

const minViewed = 32

// Entry is a key's one value, or an item of its list or map.
type Entry struct {
	ID      string
	Payload *Payload
}

// Entries returns a key's entries, which must not be changed.
func Entries(s State, key string) []Entry { return s.slots[key].entries }

// With returns the state after the writes, less those that need a reducer.
// Folding checkpoints' effects into the zero State rebuilds any state.
func (s State) With(update Update) State {
	d := Edit(s)
	for _, w := range update {
		if w.Op != OpMerge && w.Op != OpGoto {
			d.Apply(w)
		}
	}
	return d.State
}

// Clearing returns the writes that take the value from each of the keys that has one.
func Clearing(s State, keys []string) (update Update) {
	for _, key := range keys {
		if _, found := s.slots[key]; found {
			update = append(update, Write{Key: key, Op: OpClear})
		}
	}
	return update
}

// Keys lists the keys that have a value, sorted.
func (s State) Keys() []string { return slices.Sorted(maps.Keys(s.slots)) }

// JSON returns a key's value, or nil if it has none.
func (s State) JSON(key string) json.RawMessage {
	value, found := s.slots[key]
	if !found {
		return nil
	}
	data, _ := value.MarshalJSON() // it is made of JSON
	return data
}

// MarshalJSON writes an object with a member for each key.
func (s State) MarshalJSON() ([]byte, error) {
	return json.Marshal(s.slots)
}

func (s slot) MarshalJSON() ([]byte, error) {
	switch s.shape {
	case list:
		items := make([]json.RawMessage, len(s.entries))
		for i, e := range s.entries {
			items[i] = e.Payload.JSON
		}
		return json.Marshal(items)
	case dict:
		items := make(map[string]json.RawMessage, len(s.entries))
		for _, e := range s.entries {
			items[e.ID] = e.Payload.JSON
		}
		return json.Marshal(items)
	default:
		return s.entries[0].Payload.JSON, nil
	}
}

// Item is an Entry as a user reads it.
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
		items[i] = Item{e.ID, e.Payload.JSON}
	}
	return items, s.slots[key].shape != single
}

// Payloads is for a journal, which can share them with the next state that it loads.
func Payloads(s State) iter.Seq[*Payload] {
	return func(yield func(*Payload) bool) {
		for _, slot := range s.slots {
			for _, e := range slot.entries {
				if !yield(e.Payload) {
					return
				}
			}
		}
	}
}

// Shared counts the first items of a key that are the same in two states.
func Shared(a, b State, key string) (n int) {
	x, y := a.slots[key].entries, b.slots[key].entries
	for n < min(len(x), len(y)) && x[n].ID == y[n].ID && bytes.Equal(x[n].Payload.JSON, y[n].Payload.JSON) {
		n++
	}
	return n
}

// Draft is a state being made. It copies a slot when it first changes it.
type Draft struct {
	State
	owned map[string]bool
}

// Edit starts from a state, and leaves that as it is.
func Edit(s State) Draft {
	slots := make(map[string]slot, len(s.slots)+1)
	maps.Copy(slots, s.slots)
	return Draft{State{slots}, map[string]bool{}}
}

// Apply makes any write but a merge, and returns it as its effect.
func (d Draft) Apply(w Write) Write {
	if w.Op == OpSet {
		d.slots[w.Key] = slot{shape: single, entries: []Entry{{Payload: w.Payload}}}
		return w
	}
	if w.Op == OpClear {
		delete(d.slots, w.Key)
		delete(d.owned, w.Key)
		return w
	}
	s, exists := d.slots[w.Key]
	if !d.owned[w.Key] {
		s.entries = append(make([]Entry, 0, len(s.entries)+2), s.entries...)
		d.owned[w.Key] = true
	}
	at := -1
	if w.Op != OpAppend {
		at = slices.IndexFunc(s.entries, func(e Entry) bool { return e.ID == w.ID })
	}
	switch {
	case w.Op == OpDelete && (at < 0 || s.shape == single): // a single value has no items
		delete(d.owned, w.Key)
		return w
	case w.Op == OpDelete:
		s.entries = slices.Delete(s.entries, at, at+1)
	case at >= 0:
		w.Op = OpPut
		s.entries[at].Payload = w.Payload
	case w.Op == OpPut:
		if !exists {
			s.shape = dict
		}
		s.entries = append(s.entries, Entry{w.ID, w.Payload})
	default:
		w.Op = OpAppend
		s.shape = list
		s.entries = append(s.entries, Entry{w.ID, w.Payload})
		if s.view == nil && len(s.entries) >= minViewed {
			s.view = &listView{}
		}
	}
	d.slots[w.Key] = s
	return w
}
