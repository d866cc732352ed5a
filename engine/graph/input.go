package graph

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"atelier/engine/internal/schema"
)

func (g *Graph) inputKeys() []Key {
	if g.config.Input != nil {
		return g.config.Input
	}
	return g.config.Keys
}

// Takes reports whether a key is part of the graph's input.
func (g *Graph) Takes(key Key) bool {
	if g.config.Input == nil {
		return g.keys[key.Name()] != nil
	}
	return slices.ContainsFunc(g.config.Input, func(k Key) bool { return k.Name() == key.Name() })
}

// InputSchema is the JSON Schema of an object with the graph's input keys, in their order.
func (g *Graph) InputSchema() json.RawMessage { return objectSchema(g.inputKeys()) }

// StateSchema is the JSON Schema of an object with all the graph's keys, by name.
func (g *Graph) StateSchema() json.RawMessage {
	return objectSchema(slices.SortedFunc(maps.Values(g.keys), func(a, b Key) int { return cmp.Compare(a.Name(), b.Name()) }))
}

// Key returns the state key of a name, or nil.
func (g *Graph) Key(name string) Key { return g.keys[name] }

func objectSchema(keys []Key) json.RawMessage {
	var members [][]byte
	for _, key := range keys {
		name, _ := json.Marshal(key.Name()) // a string cannot fail
		members = append(members, slices.Concat(name, []byte(":"), key.schema()))
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s}}`, bytes.Join(members, []byte(",")))
}

// DecodeInput turns a JSON object into writes, in the order of the keys. A value
// goes through its key's reducer, a list's items are added, and a map's are put.
func (g *Graph) DecodeInput(object json.RawMessage) (Update, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, errors.New("the input must be a JSON object with a member for each state key that it sets")
	}
	var update Update
	names := slices.Sorted(maps.Keys(members))
	place := func(name string) int {
		return slices.IndexFunc(g.config.Keys, func(k Key) bool { return k.Name() == name })
	}
	slices.SortStableFunc(names, func(a, b string) int { return place(a) - place(b) })
	for _, name := range names {
		key := g.keys[name]
		if key == nil {
			return nil, fmt.Errorf("%s: %s has no such state key", name, g.Name())
		}
		writes, err := key.writes(members[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		update = append(update, writes...)
	}
	return update, nil
}

// schemaOf allows anything for a type that no schema describes, such as a recursive one.
func schemaOf[T any]() json.RawMessage {
	described, err := schema.For[T]()
	if err != nil {
		return json.RawMessage(`{}`)
	}
	return described
}

// strictly refuses a member that T would drop, and keeps a number's digits.
func strictly[T any](data json.RawMessage) (value T, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(&value)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("got %s where it takes %s", wrong.Value, kindOf(wrong.Type))
		if wrong.Field != "" {
			err = fmt.Errorf("%s: %w", wrong.Field, err)
		}
	}
	return value, err
}

// kindOf names a type as someone who writes JSON knows it.
func kindOf(t reflect.Type) string {
	kinds := map[reflect.Kind]string{reflect.Slice: "a list", reflect.Map: "an object", reflect.Struct: "an object"}
	return cmp.Or(kinds[t.Kind()], t.Kind().String())
}

func (ValueKey[T]) schema() json.RawMessage { return schemaOf[T]() }
func (ListKey[T]) schema() json.RawMessage  { return schemaOf[[]T]() }
func (MapKey[T]) schema() json.RawMessage   { return schemaOf[map[string]T]() }

func (k ValueKey[T]) writes(data json.RawMessage) (Update, error) {
	value, err := strictly[T](data)
	return Update{k.Write(value)}, err
}

func (k ListKey[T]) writes(data json.RawMessage) (update Update, _ error) {
	items, err := strictly[[]T](data)
	for _, item := range items {
		update = append(update, k.Add(item))
	}
	return update, err
}

func (k MapKey[T]) writes(data json.RawMessage) (update Update, _ error) {
	items, err := strictly[map[string]T](data)
	for _, id := range slices.Sorted(maps.Keys(items)) {
		update = append(update, k.Put(id, items[id]))
	}
	return update, err
}
