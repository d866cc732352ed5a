package graph

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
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
	entries []entry
	// view is set for a list of minViewed items or more.
	view *listView
}

const minViewed = 32

type entry struct {
	id      string
	payload *Payload
}

// Update is what a node or an input changes, in order. Keys make its writes.
type Update []Write

// Write is one change to a key.
type Write struct {
	Key string
	Op  Op
	// ID names an item of a list or map.
	ID      string
	Payload *Payload
	err     error
}

// Op is a kind of write. Its values are stored, and so never change.
type Op string

// A checkpoint's effect holds only the first five. The others depend on the
// state or on a reducer, and become one of those when their step ends.
const (
	opSet    Op = "set"
	opAppend Op = "append"
	opPut    Op = "put"
	opDelete Op = "delete"
	opClear  Op = "clear"
	opAdd    Op = "add"   // put if the list has the id, else append
	opMerge  Op = "merge" // set to what the reducer makes of it
)

// opGoto is saved with a call's result, and changes no key: see Goto.
const opGoto Op = "goto"

// Sound reports whether a write that a journal has read back is one that a graph can have made.
func (w Write) Sound() bool {
	switch w.Op {
	case opDelete, opClear, opGoto:
		return true
	case opSet, opAppend, opPut, opAdd, opMerge:
		return w.Payload != nil
	}
	return false
}

// Payload is a JSON value that states, calls and checkpoints share, so that it
// is decoded once and stored once.
type Payload struct {
	JSON json.RawMessage
	// Saved is the journal's note of where the payload is.
	Saved   atomic.Pointer[Location]
	decoded atomic.Pointer[any]
}

// Location is a journal's address of a payload.
type Location struct {
	Thread string
	Row    int64
}

func encode[T any](key string, op Op, id string, value T) Write {
	data, err := json.Marshal(value)
	return Write{Key: key, Op: op, ID: id, Payload: &Payload{JSON: data}, err: err}
}

// decode always starts from the JSON, so a value reads the same before and
// after a restart.
func decode[T any](key string, p *Payload) (T, error) {
	if cached := p.decoded.Load(); cached != nil {
		if value, ok := (*cached).(T); ok {
			return value, nil
		}
	}
	var value T
	if err := json.Unmarshal(p.JSON, &value); err != nil {
		return value, fmt.Errorf("state key %q: %w", key, err)
	}
	p.decoded.Store(new(any(value)))
	return value, nil
}

// With returns the state after the writes, less those that need a reducer.
// Folding checkpoints' effects into the zero State rebuilds any state.
func (s State) With(update Update) State {
	d := s.edit()
	for _, w := range update {
		if w.Op != opMerge && w.Op != opGoto {
			d.apply(w)
		}
	}
	return d.State
}

// clearing returns the writes that take the value from each of the keys that has one.
func (s State) clearing(keys []string) (update Update) {
	for _, key := range keys {
		if _, found := s.slots[key]; found {
			update = append(update, Write{Key: key, Op: opClear})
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

// Values returns what an update writes, as a state. A write for a reducer stands as it is.
func (u Update) Values() State {
	writes := slices.Clone(u)
	for i := range writes {
		if writes[i].Op == opMerge {
			writes[i].Op = opSet
		}
	}
	return State{}.With(writes)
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
			items[i] = e.payload.JSON
		}
		return json.Marshal(items)
	case dict:
		items := make(map[string]json.RawMessage, len(s.entries))
		for _, e := range s.entries {
			items[e.id] = e.payload.JSON
		}
		return json.Marshal(items)
	default:
		return s.entries[0].payload.JSON, nil
	}
}

// draft is a state being made. It copies a slot when it first changes it.
type draft struct {
	State
	owned map[string]bool
}

func (s State) edit() draft {
	slots := make(map[string]slot, len(s.slots)+1)
	maps.Copy(slots, s.slots)
	return draft{State{slots}, map[string]bool{}}
}

// apply makes any write but a merge, and returns it as its effect.
func (d draft) apply(w Write) Write {
	if w.Op == opSet {
		d.slots[w.Key] = slot{shape: single, entries: []entry{{payload: w.Payload}}}
		return w
	}
	if w.Op == opClear {
		delete(d.slots, w.Key)
		delete(d.owned, w.Key)
		return w
	}
	s, exists := d.slots[w.Key]
	if !d.owned[w.Key] {
		s.entries = append(make([]entry, 0, len(s.entries)+2), s.entries...)
		d.owned[w.Key] = true
	}
	at := -1
	if w.Op != opAppend {
		at = slices.IndexFunc(s.entries, func(e entry) bool { return e.id == w.ID })
	}
	switch {
	case w.Op == opDelete && (at < 0 || s.shape == single): // a single value has no items
		delete(d.owned, w.Key)
		return w
	case w.Op == opDelete:
		s.entries = slices.Delete(s.entries, at, at+1)
	case at >= 0:
		w.Op = opPut
		s.entries[at].payload = w.Payload
	case w.Op == opPut:
		if !exists {
			s.shape = dict
		}
		s.entries = append(s.entries, entry{w.ID, w.Payload})
	default:
		w.Op = opAppend
		s.shape = list
		s.entries = append(s.entries, entry{w.ID, w.Payload})
		if s.view == nil && len(s.entries) >= minViewed {
			s.view = &listView{}
		}
	}
	d.slots[w.Key] = s
	return w
}
