package graph

import (
	"encoding/json"
	"errors"

	"atelier/engine/internal/durable"
)

// Key is a part of a graph's state: a ValueKey, ListKey or MapKey. Its values
// are stored as JSON.
type Key interface {
	Name() string
	// merge folds a write into the key's value, or returns nil if the key has no reducer.
	merge(s State, p *durable.Payload) (*durable.Payload, error)
	// schema describes the JSON that writes takes.
	schema() json.RawMessage
	writes(data json.RawMessage) (Update, error)
}

type named string

// Name is the key's name in the state's JSON.
func (n named) Name() string { return string(n) }

func (named) merge(State, *durable.Payload) (*durable.Payload, error) { return nil, nil }

// ValueKey holds one value.
type ValueKey[T any] struct {
	named
	reduce func(old, update T) T
}

// NewValue makes a key that keeps the last value. Two calls of one step may not both set it.
func NewValue[T any](name string) ValueKey[T] { return ValueKey[T]{named: named(name)} }

// NewReduced makes a key that folds each write into its value, starting from
// the zero value. The reducer runs once for each write, in call order, when the
// step ends. It must not change its arguments.
func NewReduced[T any](name string, reduce func(old, update T) T) ValueKey[T] {
	return ValueKey[T]{named(name), reduce}
}

// Get returns the value, or the zero value before the first write.
func (k ValueKey[T]) Get(s State) (T, error) {
	entries := durable.Entries(s, k.Name())
	if len(entries) == 0 {
		var zero T
		return zero, nil
	}
	return durable.Decode[T](k.Name(), entries[0].Payload)
}

// Write sets the value, through the reducer if the key has one.
func (k ValueKey[T]) Write(value T) Write {
	if k.reduce != nil {
		return durable.Encode(k.Name(), durable.OpMerge, "", value)
	}
	return durable.Encode(k.Name(), durable.OpSet, "", value)
}

func (k ValueKey[T]) merge(s State, p *durable.Payload) (*durable.Payload, error) {
	if k.reduce == nil {
		return nil, nil
	}
	old, err := k.Get(s)
	if err != nil {
		return nil, err
	}
	update, err := durable.Decode[T](k.Name(), p)
	if err != nil {
		return nil, err
	}
	merged := durable.Encode(k.Name(), durable.OpSet, "", k.reduce(old, update))
	return merged.Payload, durable.WriteErr(merged)
}

// ListKey holds items in order. Each is stored once, however long the list grows.
type ListKey[T any] struct {
	named
	id func(T) string
}

// NewList makes a list key. If id is not nil, it names each item, and adding an
// item under a name that the list has replaces that one in place.
func NewList[T any](name string, id func(T) string) ListKey[T] {
	return ListKey[T]{named(name), id}
}

// Get returns the items.
func (k ListKey[T]) Get(s State) ([]T, error) {
	entries := durable.Entries(s, k.Name())
	items := make([]T, len(entries))
	for i, e := range entries {
		var err error
		if items[i], err = durable.Decode[T](k.Name(), e.Payload); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// View returns the items from an index on, for a caller that changes nothing in the slice.
// It costs little however many there are, if the list has only grown since the last View.
func (k ListKey[T]) View(s State, from int) ([]T, error) { return durable.View[T](s, k.Name(), from) }

// Len counts the items.
func (k ListKey[T]) Len(s State) int { return len(durable.Entries(s, k.Name())) }

// At returns the item at an index below Len.
func (k ListKey[T]) At(s State, index int) (T, error) {
	return durable.Decode[T](k.Name(), durable.Entries(s, k.Name())[index].Payload)
}

// Add appends the item, or replaces the one with its id.
func (k ListKey[T]) Add(item T) Write {
	if k.id == nil || k.id(item) == "" {
		return durable.Encode(k.Name(), durable.OpAppend, "", item)
	}
	return durable.Encode(k.Name(), durable.OpAdd, k.id(item), item)
}

// Copies returns, by id, a write that adds each item to another state without storing it again.
func (k ListKey[T]) Copies(s State) map[string]Write {
	copies := map[string]Write{}
	for _, e := range durable.Entries(s, k.Name()) {
		if e.ID != "" {
			copies[e.ID] = Write{Key: k.Name(), Op: durable.OpAdd, ID: e.ID, Payload: e.Payload}
		}
	}
	return copies
}

// Delete removes the item with the id, if there is one.
func (k ListKey[T]) Delete(id string) Write {
	w := Write{Key: k.Name(), Op: durable.OpDelete, ID: id}
	if id == "" {
		return durable.Spoil(w, errors.New("only an item with an id can be deleted"))
	}
	return w
}

// MapKey holds items by name. A write stores only the item that it changes.
type MapKey[T any] struct{ named }

// NewMap makes a map key.
func NewMap[T any](name string) MapKey[T] { return MapKey[T]{named(name)} }

// Get returns the items.
func (k MapKey[T]) Get(s State) (map[string]T, error) {
	entries := durable.Entries(s, k.Name())
	items := make(map[string]T, len(entries))
	for _, e := range entries {
		item, err := durable.Decode[T](k.Name(), e.Payload)
		if err != nil {
			return nil, err
		}
		items[e.ID] = item
	}
	return items, nil
}

// Put adds or replaces an item.
func (k MapKey[T]) Put(id string, item T) Write {
	return durable.Encode(k.Name(), durable.OpPut, id, item)
}

// Delete removes an item, if it is there.
func (k MapKey[T]) Delete(id string) Write { return Write{Key: k.Name(), Op: durable.OpDelete, ID: id} }
