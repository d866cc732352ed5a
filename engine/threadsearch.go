package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"atelier/engine/internal/subset"
	"atelier/models"
)

// ThreadSearch chooses among threads and tasks alike. Its zero value chooses all, newest first.
type ThreadSearch struct {
	IDs      []string
	Agent    string
	Statuses []ThreadStatus
	// Metadata is a part of the thread's.
	Metadata map[string]json.RawMessage
	// Values is a part of the thread's present state, which is then read for each thread that the other fields leave.
	Values map[string]json.RawMessage
	// SortBy is created, updated, id or status.
	SortBy        string
	Ascending     bool
	Limit, Offset int
}

// SearchThreads returns a page of threads, and how many match in all.
func (e *Engine) SearchThreads(ctx context.Context, search ThreadSearch) (threads []Thread, total int, _ error) {
	column, known := map[string]string{"created": "id", "updated": "updated", "id": "uuid", "status": "status"}[cmp.Or(search.SortBy, "created")]
	if !known {
		return nil, 0, invalid("threads cannot be sorted by %q: use created, updated, id or status", search.SortBy)
	}
	filter := models.ThreadScan{UUIDs: search.IDs, Agent: search.Agent, Owner: CallerOf(ctx).owner(), Statuses: texts(search.Statuses), Column: column, Ascending: search.Ascending}
	err := e.db.Snapshot(ctx, func(r models.Reader) error {
		var keys []int64
		err := r.EachThread(filter, func(key int64, metadata []byte) {
			if subset.Holds(metadata, search.Metadata) {
				keys = append(keys, key)
			}
		})
		if err == nil && len(search.Values) > 0 {
			keys, err = e.withValues(ctx, r, keys, search.Values)
		}
		if err != nil {
			return err
		}
		total = len(keys)
		page := window{skip: search.Offset, limit: search.Limit}
		keys = slices.DeleteFunc(keys, func(int64) bool { return page.full() || !page.takes() })
		threads, err = convert(keys, func(key int64) (Thread, error) {
			row, err := r.Thread(key)
			if err != nil {
				return Thread{}, err
			}
			return threadWithParent(r, row)
		})
		return err
	})
	return threads, total, err
}

// withValues keeps the threads whose present state holds the values.
func (e *Engine) withValues(ctx context.Context, r models.Reader, keys []int64, values map[string]json.RawMessage) (kept []int64, _ error) {
	for _, key := range keys {
		t, err := r.Thread(key)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if t.Head == 0 {
			continue
		}
		head, err := r.Checkpoint(t.ID, t.Head)
		if err != nil {
			return nil, err
		}
		state, err := e.stateAt(r, t, head)
		if err != nil {
			return nil, err
		}
		named := map[string]json.RawMessage{} // so that no other key is encoded
		for name := range values {
			if value := state.JSON(name); value != nil {
				named[name] = value
			}
		}
		object, err := json.Marshal(named)
		if err != nil {
			return nil, err
		}
		if subset.Holds(object, values) {
			kept = append(kept, key)
		}
	}
	return kept, nil
}

// SetMetadata adds members to a thread's metadata, or replaces them.
func (e *Engine) SetMetadata(ctx context.Context, threadID string, members map[string]json.RawMessage) error {
	return e.amend(ctx, threadID, func(c *change, t models.Thread) error {
		thread, err := threadOf(t)
		if err != nil {
			return err
		}
		maps.Copy(thread.Metadata, members)
		merged, err := encodeMetadata(thread.Metadata)
		if err != nil {
			return err
		}
		return c.SetMetadata(t.ID, cmp.Or(merged, "{}"))
	})
}

// encodeMetadata returns "" for none.
func encodeMetadata(metadata map[string]json.RawMessage) (string, error) {
	if len(metadata) == 0 {
		return "", nil
	}
	data, err := json.Marshal(metadata)
	if err != nil {
		return "", invalid("the metadata is not JSON (%v): check the value of each of %v", err, slices.Sorted(maps.Keys(metadata)))
	}
	return string(data), nil
}
