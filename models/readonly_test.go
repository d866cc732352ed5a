package models

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/models/dbtest"
)

func openToRead(t *testing.T, address string) *DB {
	t.Helper()
	db, err := Open(t.Context(), address, Options{ReadOnly: true})
	require.NoError(t, err)
	require.ErrorIs(t, db.Write(t.Context(), func(*Tx) error { return nil }), errReadOnly)
	return db
}

func TestAReaderLeavesAFileAsItIs(t *testing.T) {
	closed, crashed, backup, earlier := dbtest.File(t), dbtest.File(t), dbtest.File(t), dbtest.File(t)
	db := open(t, closed)
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.AddPrompt("kept", nil) }))
	require.NoError(t, Backup(t.Context(), closed, backup))
	for _, suffix := range []string{"", "-wal"} { // the row is in the log alone
		require.NoError(t, os.WriteFile(crashed+suffix, contents(t, closed+suffix), 0o600))
	}
	require.NoError(t, db.Close())
	dbtest.Exec(t, earlier, `CREATE TABLE schema_versions (id INTEGER PRIMARY KEY, version_id INTEGER, is_applied INTEGER, tstamp TIMESTAMP DEFAULT CURRENT_TIMESTAMP);
		INSERT INTO schema_versions (version_id, is_applied) VALUES (0, TRUE)`)

	for path, want := range map[string][]string{closed: {"kept"}, crashed: {"kept"}, backup: {"kept"}, earlier: nil} {
		before := contents(t, path)
		db := openToRead(t, path)
		assert.ElementsMatch(t, want, prompts(t, db))
		require.NoError(t, db.Close())
		assert.Equal(t, before, contents(t, path))
		assert.NoDirExists(t, db.scratch)
	}
	beside, err := filepath.Glob(backup + "?*")
	require.NoError(t, err)
	assert.Empty(t, beside)
}

func TestAReaderMakesNoFileAndNamesAWrongOne(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new")
	db := openToRead(t, filepath.Join(folder, "a.db"))
	assert.Empty(t, prompts(t, db))
	require.NoError(t, db.Close())
	assert.NoDirExists(t, folder)

	notes := dbtest.File(t)
	require.NoError(t, os.WriteFile(notes, []byte("These are somebody's notes, and no database at all.\n"), 0o600))
	_, err := Open(t.Context(), notes, Options{ReadOnly: true})
	require.ErrorContains(t, err, "choose a file that Atelier made")
}

func TestReadersShareAFileWithEachOtherButNotWithAWriter(t *testing.T) {
	path := dbtest.File(t)
	writer := open(t, path)
	_, err := Open(t.Context(), path, Options{ReadOnly: true})
	require.ErrorIs(t, err, ErrInUse)
	require.NoError(t, writer.Close())

	first, second := openToRead(t, path), openToRead(t, path)
	_, err = Open(t.Context(), path, Options{})
	require.ErrorIs(t, err, ErrInUse)
	require.NoError(t, errors.Join(first.Close(), second.Close(), open(t, path).Close()))
}

func TestAReaderMigratesNoServer(t *testing.T) {
	url := dbtest.Postgres(t)
	refused := func(want string) {
		t.Helper()
		_, err := Open(t.Context(), url, Options{ReadOnly: true})
		require.ErrorContains(t, err, want)
	}
	refused("none of Atelier's tables")
	require.NoError(t, errors.Join(open(t, url).Close(), openToRead(t, url).Close()))
	dbtest.Exec(t, url, "DELETE FROM schema_versions WHERE version_id > 0")
	refused("upgrade its servers")
	dbtest.Exec(t, url, "INSERT INTO schema_versions (version_id, is_applied) VALUES (2000, TRUE)")
	refused("upgrade Atelier")
}

func TestATransferLeavesABackupAsItIs(t *testing.T) {
	url, path, backup := dbtest.Postgres(t), dbtest.File(t), dbtest.File(t)
	createThread(t, openUntilEnd(t, path), Thread{UUID: "a"})
	require.NoError(t, Backup(t.Context(), path, backup))
	before := contents(t, backup)
	require.NoError(t, Transfer(t.Context(), backup, url))
	assert.Equal(t, before, contents(t, backup))
	assert.Equal(t, 1, dbtest.Value[int](t, url, "SELECT count(*) FROM threads"))
}
