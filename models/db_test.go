package models

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The queries are tested through package engine.

func open(t *testing.T, path string) *DB {
	t.Helper()
	db, err := Open(t.Context(), path, Options{})
	require.NoError(t, err)
	return db
}

func prompts(t *testing.T, db *DB) (hashes []string) {
	t.Helper()
	require.NoError(t, db.readers.Raw("SELECT hash FROM prompts ORDER BY hash").Scan(&hashes).Error)
	return hashes
}

func TestAFailedWriteUndoesNothingOfItsGroup(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	defer func() { require.NoError(t, db.Close()) }()
	refused := errors.New("refused")
	var announced []int
	var group []*job
	for i, end := range []func() error{
		func() error { return nil }, func() error { return refused }, func() error { panic("boom") }, func() error { return nil },
	} {
		group = append(group, &job{done: make(chan struct{}), fn: func(tx *Tx) error {
			tx.After(func() { announced = append(announced, i) })
			return errors.Join(tx.AddPrompt(fmt.Sprint(i), []byte("{}")), end())
		}})
	}
	db.writer.commit(group)

	require.NoError(t, errors.Join(group[0].err, group[3].err))
	require.ErrorIs(t, group[1].err, refused)
	require.ErrorContains(t, group[2].err, "boom")
	assert.Equal(t, []string{"0", "3"}, prompts(t, db))
	assert.Equal(t, []int{0, 3}, announced)
}

func TestTheFileIsPrivateAndSyncedWhateverItsName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "50% é?mode=ro#.db")
	db := open(t, path)
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		var mode string
		var synchronous int
		err := tx.db.Raw("SELECT * FROM pragma_journal_mode, pragma_synchronous").Row().Scan(&mode, &synchronous)
		assert.Equal(t, "wal", mode)
		assert.Equal(t, 2, synchronous, "FULL")
		return errors.Join(err, tx.AddPrompt("kept", []byte("{}")))
	}))
	require.NoError(t, db.Close())
	require.ErrorIs(t, db.Write(t.Context(), func(*Tx) error { return nil }), ErrClosed)

	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	db = open(t, path)
	assert.Equal(t, []string{"kept"}, prompts(t, db))
	require.NoError(t, db.Close())
}

func TestAFileOfAnotherKindIsLeftAsItIs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	notes := []byte("These are somebody's notes, and no database at all.\n")
	require.NoError(t, os.WriteFile(path, notes, 0o600))
	_, err := Open(t.Context(), path, Options{})
	require.ErrorContains(t, err, "choose a file that Atelier made")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, notes, after)
}

func TestAFolderIsNotTakenForAFullDisk(t *testing.T) {
	for _, options := range []Options{{}, {ReadOnly: true}} {
		_, err := Open(t.Context(), t.TempDir(), options)
		require.ErrorContains(t, err, "is a folder: name the database's file")
	}
}

func TestSyncCanBeLeftToTheSystem(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "a.db"), Options{DeferSync: true})
	require.NoError(t, err)
	var synchronous int
	require.NoError(t, errors.Join(db.writer.db.Raw("PRAGMA synchronous").Row().Scan(&synchronous), db.Close()))
	assert.Equal(t, 1, synchronous, "NORMAL")
}
