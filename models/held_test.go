package models

import (
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/models/dbtest"
)

func TestAHeldThreadAgreesWithEveryStatementOfItsWrite(t *testing.T) {
	db := open(t, dbtest.New(t))
	defer func() { require.NoError(t, db.Close()) }()
	made := Thread{UUID: "a", Status: "idle", Delegators: []string{"lead"}}
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		require.NoError(t, tx.CreateThread(&made))
		made.Status = "busy"
		require.NoError(t, errors.Join(tx.SaveThread(made), tx.AddEvents(made.ID, make([]Event, 2))))
		busy, err := tx.BusyThreads()
		require.NoError(t, err)
		require.Len(t, busy, 1, "a query sees what was changed in memory")

		require.NoError(t, errors.Join(tx.SetTitle(made.ID, "Cedar"), tx.AddEvents(made.ID, make([]Event, 1))))
		now, err := tx.ThreadByUUID("a")
		assert.Equal(t, "Cedar", now.Title, "and memory what a statement changed")
		assert.EqualValues(t, 3, now.LastEvent, "the row keeps the counters that were held before it")
		return errors.Join(err, tx.SetDecision(made.ID, "approved"))
	}))
	saved, err := db.Read(t.Context()).Thread(made.ID)
	require.NoError(t, err)
	made.Title, made.Decision, made.LastEvent, made.Updated = "Cedar", "approved", 3, saved.Updated
	assert.Equal(t, made, saved)
}

func TestAWriteKeepsAllOfItsThreadsOrNone(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	defer func() { require.NoError(t, db.Close()) }()
	const count = 3 * maxHeld
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) (err error) {
		for i := range count {
			err = errors.Join(err, tx.CreateThread(&Thread{UUID: strconv.Itoa(i)}))
		}
		return err
	}))
	logging := func(outcome error) *job {
		return &job{done: make(chan struct{}), fn: func(tx *Tx) (err error) {
			for i := range int64(2 * count) {
				err = errors.Join(err, tx.AddEvents(i%count+1, make([]Event, 1)))
			}
			return errors.Join(err, outcome)
		}}
	}
	db.writer.commit([]*job{logging(nil), logging(errors.New("refused")), logging(nil)})

	r := db.Read(t.Context())
	for id := int64(1); id <= count; id++ {
		thread, threadErr := r.Thread(id)
		events, err := r.Events(id, 0, 0)
		require.NoError(t, errors.Join(threadErr, err))
		require.Len(t, events, 4)
		assert.Equal(t, [2]int64{4, 4}, [2]int64{thread.LastEvent, events[3].Number})
	}
}
