package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"atelier/engine/internal/subset"
	"atelier/models"
)

// Item is a value in the store that all threads share. An agent's memories are
// the items of the namespace {agent, "filesystem"}, each a files.File under its path.
type Item struct {
	// Namespace has labels that are not empty and hold no dot.
	Namespace []string
	Key       string
	// Value is a JSON object.
	Value     json.RawMessage
	CreatedAt time.Time
	UpdatedAt time.Time
}

// maxItemAddress bounds a namespace and a key together, in bytes, so that PostgreSQL can index them.
const maxItemAddress = 2000

var errLongAddress = invalid("the key and its namespace are longer than %d bytes: shorten them", maxItemAddress)

func joinLabels(labels []string) (string, error) {
	for _, label := range labels {
		if label == "" || strings.Contains(label, ".") {
			return "", invalid("the namespace has the label %q: use labels that are not empty and hold no dot", label)
		}
	}
	return strings.Join(labels, "."), nil
}

func itemAddress(namespace []string, key string) (string, error) {
	switch {
	case len(namespace) == 0:
		return "", invalid("the namespace is empty: give at least one label")
	case len(strings.Join(namespace, "."))+len(key) > maxItemAddress:
		return "", errLongAddress
	case key == "":
		return "", invalid("the key is empty: give one")
	}
	return joinLabels(namespace)
}

func itemOf(row models.Item) Item {
	return Item{strings.Split(row.Namespace, "."), row.Key, json.RawMessage(row.Value), row.Created.Time(), row.Updated.Time()}
}

// PutItem adds an item, or replaces its value.
func (e *Engine) PutItem(ctx context.Context, namespace []string, key string, value json.RawMessage) error {
	joined, err := itemAddress(namespace, key)
	if err != nil {
		return err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil || members == nil {
		return invalid("the value is no JSON object: put it in one")
	}
	return e.write(ctx, func(c *change) error { return c.PutItem(joined, key, value) })
}

// Item returns an item by its key.
func (e *Engine) Item(ctx context.Context, namespace []string, key string) (Item, error) {
	joined, err := itemAddress(namespace, key)
	if err != nil {
		return Item{}, err
	}
	row, err := e.db.Read(ctx).Item(joined, key)
	if errors.Is(err, models.ErrNotFound) {
		return Item{}, notFound("the namespace %s has no item %q: search it for those that it has", joined, key)
	}
	return itemOf(row), err
}

// DeleteItem removes an item, if it is there.
func (e *Engine) DeleteItem(ctx context.Context, namespace []string, key string) error {
	joined, err := itemAddress(namespace, key)
	if err != nil {
		return err
	}
	return e.write(ctx, func(c *change) error { return c.DeleteItem(joined, key) })
}

// ItemQuery chooses items. Its zero value chooses all.
type ItemQuery struct {
	// Prefix is the first labels of the namespace.
	Prefix []string
	// Filter is a part of the value.
	Filter        map[string]json.RawMessage
	Limit, Offset int
}

// Items returns items, the last changed first.
func (e *Engine) Items(ctx context.Context, query ItemQuery) (items []Item, _ error) {
	prefix, err := joinLabels(query.Prefix)
	if err != nil {
		return nil, err
	}
	page := window{skip: query.Offset, limit: query.Limit}
	err = e.db.Read(ctx).EachItem(prefix, func(row models.Item) bool {
		if subset.Holds([]byte(row.Value), query.Filter) && page.takes() {
			items = append(items, itemOf(row))
		}
		return !page.full()
	})
	return items, err
}

// window picks a page from rows that come one by one. A limit of 0 has no end.
type window struct{ skip, limit, seen int }

func (w *window) takes() bool {
	w.seen++
	return w.seen > w.skip
}

func (w *window) full() bool { return w.limit > 0 && w.seen-w.skip >= w.limit }

// NamespaceQuery chooses namespaces. In Prefix and Suffix, "*" is any label.
type NamespaceQuery struct {
	Prefix, Suffix []string
	// MaxDepth, if set, cuts each to so many labels.
	MaxDepth      int
	Limit, Offset int
}

// Namespaces returns those that hold items, in order.
func (e *Engine) Namespaces(ctx context.Context, query NamespaceQuery) ([][]string, error) {
	all, err := e.db.Read(ctx).Namespaces()
	fits := func(labels, pattern []string) bool {
		return slices.EqualFunc(labels, pattern, func(label, wanted string) bool { return wanted == "*" || label == wanted })
	}
	var found [][]string
	for _, joined := range all {
		labels := strings.Split(joined, ".")
		if n := len(labels); fits(labels[:min(n, len(query.Prefix))], query.Prefix) && fits(labels[max(0, n-len(query.Suffix)):], query.Suffix) {
			found = append(found, labels[:min(n, cmp.Or(max(0, query.MaxDepth), n))])
		}
	}
	slices.SortFunc(found, slices.Compare)
	found = slices.CompactFunc(found, slices.Equal)
	page := window{skip: query.Offset, limit: query.Limit}
	return slices.DeleteFunc(found, func([]string) bool { return page.full() || !page.takes() }), err
}
