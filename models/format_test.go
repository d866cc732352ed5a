package models

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	closed, crashed, backup := filepath.Join(dir, "closed.db"), filepath.Join(dir, "crashed.db"), filepath.Join(dir, "backup.db")
	db := open(t, closed)
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		return tx.db.Exec("INSERT INTO schema_versions (version_id, is_applied) VALUES (2000, TRUE)").Error
	}))
	require.NoError(t, Backup(t.Context(), closed, backup))
	for _, suffix := range []string{"", "-wal"} { // the version is in the log alone
		require.NoError(t, os.WriteFile(crashed+suffix, contents(t, closed+suffix), 0o600))
	}
	require.NoError(t, db.Close())

	for _, files := range [][]string{{closed}, {backup}, {crashed, crashed + "-wal"}} {
		t.Run(filepath.Base(files[0]), func(t *testing.T) {
			before := map[string][]byte{}
			for _, name := range files {
				before[name] = contents(t, name)
			}
			_, err := Open(t.Context(), files[0], Options{})
			require.ErrorContains(t, err, "its format is version 2000")
			restored := filepath.Join(t.TempDir(), "a.db")
			_, err = Restore(t.Context(), files[0], restored)
			require.ErrorContains(t, err, "upgrade Atelier")
			assert.NoFileExists(t, restored)
			for _, name := range files {
				assert.Equal(t, before[name], contents(t, name), name)
			}
		})
	}
}

func TestAnotherProgramsDatabaseIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	other, err := connect(path, "", 1)
	require.NoError(t, err)
	require.NoError(t, other.Exec("CREATE TABLE orders (id INTEGER)").Error)
	require.NoError(t, disconnect(other))
	before := contents(t, path)
	_, err = Open(t.Context(), path, Options{})
	require.ErrorContains(t, err, "another program's tables")
	assert.Equal(t, before, contents(t, path))
}
