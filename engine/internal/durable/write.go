package durable

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
)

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

// WriteErr returns why a write could not be made, which fails its step, or nil.
func WriteErr(w Write) error { return w.err }

// Spoil returns the write with that error.
func Spoil(w Write, err error) Write {
	w.err = err
	return w
}

// Op is a kind of write. Its values are stored, and so never change.
type Op string

// A checkpoint's effect holds only the first five. The others depend on the
// state or on a reducer, and become one of those when their step ends.
const (
	OpSet    Op = "set"
	OpAppend Op = "append"
	OpPut    Op = "put"
	OpDelete Op = "delete"
	OpClear  Op = "clear"
	OpAdd    Op = "add"   // put if the list has the id, else append
	OpMerge  Op = "merge" // set to what the reducer makes of it
)

// OpGoto is saved with a call's result, and changes no key: see graph.Goto.
const OpGoto Op = "goto"

// Sound reports whether a write that a journal has read back is one that a graph can have made.
func Sound(w Write) bool {
	switch w.Op {
	case OpDelete, OpClear, OpGoto:
		return true
	case OpSet, OpAppend, OpPut, OpAdd, OpMerge:
		return w.Payload != nil
	}
	return false
}

// Values returns what an update writes, as a state. A write for a reducer stands as it is.
func (u Update) Values() State {
	writes := slices.Clone(u)
	for i := range writes {
		if writes[i].Op == OpMerge {
			writes[i].Op = OpSet
		}
	}
	return State{}.With(writes)
}

// Payload is a JSON value that states, calls and checkpoints share, so that it
// is decoded once and stored once.
type Payload struct {
	JSON    json.RawMessage
	saved   atomic.Pointer[Location]
	decoded atomic.Pointer[any]
}

// Location is a journal's address of a payload.
type Location struct {
	Thread string
	Row    int64
}

// SavedAt returns where a journal has noted that a payload is, or nil.
func SavedAt(p *Payload) *Location { return p.saved.Load() }

// NoteSaved records where a journal has stored a payload.
func NoteSaved(p *Payload, at Location) { p.saved.Store(&at) }

// Encode returns a write of a value's JSON.
func Encode[T any](key string, op Op, id string, value T) Write {
	data, err := json.Marshal(value)
	return Write{Key: key, Op: op, ID: id, Payload: &Payload{JSON: data}, err: err}
}

// Decode always starts from the JSON, so a value reads the same before and
// after a restart.
func Decode[T any](key string, p *Payload) (T, error) {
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
