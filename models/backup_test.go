package models

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func addPrompts(ctx context.Context, db *DB, hashes ...string) error {
	return db.Write(ctx, func(tx *Tx) (err error) {
		for _, hash := range hashes {
			err = errors.Join(err, tx.AddPrompt(hash, []byte(strings.Repeat("x", 3000))))
		}
		return err
	})
}

func promptsIn(t *testing.T, path string) []string {
	t.Helper()
	db := open(t, path)
	defer func() { require.NoError(t, db.Close()) }()
	return prompts(t, db)
}

func TestABackupAmidWritesHasEachAcknowledgedOneWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.db")
	db := open(t, path)
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 0; addPrompts(ctx, db, fmt.Sprint("left", i), fmt.Sprint("right", i)) == nil; i++ {
			continue
		}
	})
	defer func() {
		stop()
		writing.Wait()
		require.NoError(t, db.Close())
	}()
	for i := range 5 {
		mark, to := fmt.Sprint("mark", i), filepath.Join(dir, "50% é?", fmt.Sprint(i, "'#.db"))
		require.NoError(t, addPrompts(ctx, db, mark))
		require.NoError(t, Backup(ctx, path, to))
		found := strings.Join(promptsIn(t, to), " ")
		assert.Contains(t, found, mark)
		assert.Equal(t, strings.Count(found, "left"), strings.Count(found, "right"))
	}
}

func TestARestoreTakesNothingFromTheLogThatACrashLeft(t *testing.T) {
	dir := t.TempDir()
	live, crashed, backup := filepath.Join(dir, "live.db"), filepath.Join(dir, "crashed.db"), filepath.Join(dir, "backup.db")
	db := open(t, live)
	require.NoError(t, errors.Join(addPrompts(t.Context(), db, "early"), Backup(t.Context(), live, backup), addPrompts(t.Context(), db, "late")))
	_, err := Restore(t.Context(), backup, live)
	require.ErrorIs(t, err, ErrInUse)
	for _, suffix := range []string{"", "-wal"} {
		require.NoError(t, os.WriteFile(crashed+suffix, contents(t, live+suffix), 0o600))
	}
	require.NoError(t, db.Close())

	aside, err := Restore(t.Context(), backup, crashed)
	require.NoError(t, err)
	assert.Equal(t, []string{"early"}, promptsIn(t, crashed))
	assert.Equal(t, []string{"early", "late"}, promptsIn(t, aside))
}

func TestABadBackupReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	path, backup := filepath.Join(dir, "a.db"), filepath.Join(t.TempDir(), "backup.db")
	db := open(t, path)
	require.NoError(t, errors.Join(addPrompts(t.Context(), db, "kept"), db.Close(), Backup(t.Context(), path, backup)))
	good, before := contents(t, backup), contents(t, path)
	for name, bad := range map[string][]byte{
		"empty": {}, "text": []byte("These are notes.\n"), "cut short": good[:len(good)/2],
		"overwritten": slices.Concat(good[:8*4096], make([]byte, 8*4096), good[16*4096:]),
	} {
		require.NoError(t, os.WriteFile(backup, bad, 0o600))
		_, err := Restore(t.Context(), backup, path)
		require.ErrorContains(t, err, backup, name)
		if name == "cut short" {
			require.ErrorContains(t, err, "is damaged")
		}
		assert.Equal(t, before, contents(t, path), name)
	}
	left, err := filepath.Glob(path + ".*-*")
	require.NoError(t, err)
	assert.Empty(t, left)
}
