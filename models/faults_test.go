package models

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWriteThatFillsTheDiskKeepsNoneOfItsStatements(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.writer.db.Exec("PRAGMA max_page_count = 200").Error)
	write := func(tx *Tx) error {
		return errors.Join(tx.AddPrompt("before", []byte("{}")), tx.AddPrompt("large", bytes.Repeat([]byte("1"), 1<<20)), tx.AddPrompt("later", []byte("{}")))
	}
	err := db.Write(t.Context(), write)
	require.ErrorIs(t, err, ErrUnwritable)
	require.ErrorContains(t, err, "make room on its disk")
	assert.Empty(t, prompts(t, db))

	require.NoError(t, db.writer.db.Exec("PRAGMA max_page_count = 2000").Error)
	require.NoError(t, db.Write(t.Context(), write))
	assert.Equal(t, []string{"before", "large", "later"}, prompts(t, db))
}
