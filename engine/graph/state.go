package graph

import "atelier/engine/internal/durable"

// State is the values of a graph's keys at one moment. It never changes, and
// neither may a value read from it. The zero State is empty.
//
// A key's Get reads it. To read it without knowing the types, it has:
//
//	Keys() []string                              // those that have a value, sorted
//	JSON(key string) json.RawMessage             // nil if the key has no value
//	Items(key string) (items []Item, many bool)  // many is false for a single value
//	MarshalJSON() ([]byte, error)                // an object with a member for each key
//
// With(Update) returns the state after some writes, less those that need a reducer.
type State = durable.State

// Item is the JSON of a key's one value, or of an item of its list or map, with that item's ID.
type Item = durable.Item

// Update is a slice of Write: what a node or an input changes, in order.
// Its method Values returns what it writes, as a State.
type Update = durable.Update

// Write is one change to the state, which a Key makes. Its field Key is that key's name, and ID
// names an item of a list or map.
type Write = durable.Write
