package engine

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// maxInline is the size up to which a value costs no more than a pointer to it.
const maxInline = 32

// storedWrite is a graph.Write on disk. Lists of them are the input of a run,
// the result of a call, the effect of a checkpoint and the message of a notification.
type storedWrite struct {
	Key     string          `json:"k"`
	Op      durable.Op      `json:"o"`
	ID      string          `json:"i,omitempty"`
	Payload int64           `json:"p,omitempty"`
	Value   json.RawMessage `json:"v,omitempty"`
	// At is set on what joins a step between its checkpoints, so that the step can be read as it stood at any time.
	At models.Time `json:"t,omitempty"`
}

// codec turns one thread's graph values into rows, storing each payload once.
type codec struct {
	*change
	thread models.Thread
	// added holds the payloads that this change stores. They learn their place
	// only once it is on disk.
	added map[*durable.Payload]int64
}

func (c *change) codec(t models.Thread) *codec {
	codec := &codec{change: c, thread: t, added: map[*durable.Payload]int64{}}
	c.After(func() {
		for payload, row := range codec.added {
			durable.NoteSaved(payload, durable.Location{Thread: t.UUID, Row: row})
		}
	})
	return codec
}

func (c *codec) encode(update graph.Update) (string, error) { return c.encodeAt(update, nil) }

// encodeAt is encode with the time of each write.
func (c *codec) encodeAt(update graph.Update, times []time.Time) (string, error) {
	if len(update) == 0 {
		return "", nil
	}
	stored, err := convert(update, func(w graph.Write) (s storedWrite, err error) {
		s = storedWrite{Key: w.Key, Op: w.Op, ID: w.ID}
		switch {
		case w.Payload == nil:
		case len(w.Payload.JSON) <= maxInline:
			s.Value = w.Payload.JSON
		default:
			s.Payload, err = c.store(w.Payload)
		}
		return s, err
	})
	if err != nil {
		return "", err
	}
	for i, at := range times {
		stored[i].At = models.At(at)
	}
	data, err := json.Marshal(stored)
	return string(data), err
}

func (c *codec) store(p *durable.Payload) (row int64, err error) {
	if at := durable.SavedAt(p); at != nil && at.Thread == c.thread.UUID {
		return at.Row, nil
	}
	if row = c.added[p]; row == 0 {
		row, err = c.AddPayload(c.thread.ID, p.JSON)
		c.added[p] = row
	}
	return row, err
}

// storedWrites reads lists as one.
func storedWrites(lists ...string) (all []storedWrite, _ error) {
	for _, list := range lists {
		if list == "" {
			continue
		}
		var stored []storedWrite
		if err := json.Unmarshal([]byte(list), &stored); err != nil {
			return nil, models.Damaged(fmt.Sprintf("a stored list of writes cannot be read: %v", err))
		}
		all = append(all, stored...)
	}
	return all, nil
}

// decodeWrites reads stored lists of writes as one update.
func decodeWrites(r models.Reader, t models.Thread, lists ...string) (graph.Update, error) {
	return decodeSharing(r, t, nil, lists)
}

// decodeSharing is decodeWrites that takes the known payloads, by row, instead of reading them.
func decodeSharing(r models.Reader, t models.Thread, known map[int64]*durable.Payload, lists []string) (graph.Update, error) {
	all, err := storedWrites(lists...)
	if err != nil {
		return nil, err
	}
	return resolveWrites(r, t, known, all)
}

// decodeAt reads a list that encodeAt wrote.
func decodeAt(r models.Reader, t models.Thread, list string) (update graph.Update, times []time.Time, _ error) {
	stored, err := storedWrites(list)
	if err != nil {
		return nil, nil, err
	}
	for _, w := range stored {
		times = append(times, w.At.Time())
	}
	update, err = loadWrites(r, t, nil, stored)
	return update, times, err
}

// decodeKey reads a stored list's writes to one key: the last few, unless limit is 0.
func decodeKey(r models.Reader, t models.Thread, list, key string, limit int) (graph.Update, error) {
	stored, err := storedWrites(list)
	if err != nil {
		return nil, err
	}
	if stored = slices.DeleteFunc(stored, func(w storedWrite) bool { return w.Key != key }); limit > 0 {
		stored = stored[max(0, len(stored)-limit):]
	}
	return resolveWrites(r, t, nil, stored)
}

// resolveWrites is loadWrites for an update that is applied whole.
func resolveWrites(r models.Reader, t models.Thread, known map[int64]*durable.Payload, all []storedWrite) (graph.Update, error) {
	skipOldVersions(all)
	return loadWrites(r, t, known, all)
}

func loadWrites(r models.Reader, t models.Thread, known map[int64]*durable.Payload, all []storedWrite) (graph.Update, error) {
	var update graph.Update
	payloads := map[int64]*durable.Payload{}
	for _, s := range all {
		w := graph.Write{Key: s.Key, Op: s.Op, ID: s.ID}
		switch {
		case s.Value != nil:
			w.Payload = &durable.Payload{JSON: s.Value}
		case known[s.Payload] != nil:
			w.Payload = known[s.Payload]
		case s.Payload != 0:
			if payloads[s.Payload] == nil {
				payloads[s.Payload] = &durable.Payload{}
			}
			w.Payload = payloads[s.Payload]
		}
		if !durable.Sound(w) {
			return nil, models.Damaged("a stored write has lost its kind or its value")
		}
		update = append(update, w)
	}
	rows, err := r.Payloads(slices.Collect(maps.Keys(payloads)))
	if err != nil {
		return nil, err
	}
	if len(rows) != len(payloads) {
		return nil, models.Damaged("a stored value is missing")
	}
	for _, row := range rows {
		payloads[row.ID].JSON = row.Body
		durable.NoteSaved(payloads[row.ID], durable.Location{Thread: t.UUID, Row: row.ID})
	}
	return update, nil
}

func (c *codec) saveCall(runID int64, at *durable.Checkpoint, index int) error {
	record := &at.Records[index]
	result, resultErr := c.encode(record.Result)
	kept, keptErr := c.encodeAt(record.Kept, record.KeptAt)
	progress, err := json.Marshal(record.Progress)
	if err := errors.Join(resultErr, keptErr, err); err != nil {
		return err
	}
	return c.SaveCall(models.Call{
		ThreadID: c.thread.ID, Checkpoint: at.Row, Position: index, RunID: runID, Status: string(record.Status),
		Result: result, Kept: kept, Progress: string(progress), Acted: record.Progress.Acted(), Error: record.Error,
		Started: models.At(record.StartedAt), Ended: models.At(record.EndedAt),
	})
}

// saveCheckpoint inserts a checkpoint, and gives it its ID and Row.
func (c *codec) saveCheckpoint(runID int64, cp *durable.Checkpoint) error {
	effect, err := c.encode(cp.Effect)
	if err != nil {
		return err
	}
	next, err := json.Marshal(cp.Next)
	if err != nil {
		return err
	}
	row := models.Checkpoint{
		ThreadID: c.thread.ID, Parent: cp.ParentRow, RunID: runID, Namespace: cp.Namespace, Caller: graph.Caller(cp.Namespace),
		Agent: cp.Graph, Step: cp.Step, Source: string(cp.Source), Effect: effect, Next: string(next), Flow: encodeFlow(cp.Flow),
	}
	err = c.AddCheckpoint(&row, checkpointID)
	cp.ID, cp.Row = row.UUID, row.Number
	return err
}

// checkpointID returns a version 8 UUID that starts with the checkpoint's number
// and is otherwise random. So ids rise within a thread whatever the clock does,
// need no index, and never repeat, not even after a restore from backup.
func checkpointID(number int64) string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], uint64(number)<<16)
	_, _ = rand.Read(id[6:]) // never fails
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
	return id.String()
}

// findCheckpoint looks a checkpoint up by its public id.
func findCheckpoint(r models.Reader, threadID int64, id string) (models.Checkpoint, error) {
	row, err := r.Checkpoint(threadID, checkpointNumber(id))
	if errors.Is(err, models.ErrNotFound) || (err == nil && row.UUID != id) {
		return row, notFound("this thread has no checkpoint %q: choose one from its history", id)
	}
	return row, err
}

// outline reads a checkpoint without its state and its calls' records.
func outline(row models.Checkpoint) (*durable.Checkpoint, error) {
	cp := &durable.Checkpoint{
		ID: row.UUID, Row: row.Number, ParentRow: row.Parent, Namespace: row.Namespace,
		Graph: row.Agent, Step: row.Step, Source: durable.Source(row.Source),
	}
	err := json.Unmarshal([]byte(row.Next), &cp.Next)
	if err == nil && row.Flow != "" {
		err = json.Unmarshal([]byte(row.Flow), &cp.Flow)
	}
	cp.Records = make([]durable.Record, len(cp.Next))
	return cp, err
}

// load reads a checkpoint with its state, and if asked with its calls' records.
func (e *Engine) load(r models.Reader, t models.Thread, row models.Checkpoint, records bool) (*durable.Checkpoint, error) {
	cp, err := outline(row)
	if err != nil {
		return nil, err
	}
	if records {
		if err := loadRecords(r, t, cp); err != nil {
			return nil, err
		}
	}
	cp.State, err = e.stateAt(r, t, row)
	return cp, err
}

func loadRecords(r models.Reader, t models.Thread, cp *durable.Checkpoint) error {
	if len(cp.Next) == 0 {
		return nil
	}
	calls, err := r.Calls(t.ID, cp.Row)
	if err != nil {
		return err
	}
	for _, call := range calls {
		record := durable.Record{
			Status: durable.Status(call.Status), Error: call.Error, StartedAt: call.Started.Time(), EndedAt: call.Ended.Time(),
		}
		var resultErr, keptErr error
		record.Result, resultErr = decodeWrites(r, t, call.Result)
		record.Kept, record.KeptAt, keptErr = decodeAt(r, t, call.Kept)
		if err := errors.Join(resultErr, keptErr, json.Unmarshal([]byte(call.Progress), &record.Progress)); err != nil {
			return err
		}
		if call.Position < 0 || call.Position >= len(cp.Records) {
			return models.Damaged("a stored call has no place in its step")
		}
		cp.Records[call.Position] = record
	}
	return nil
}
