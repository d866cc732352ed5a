//go:build unix

package files_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/files"
)

func TestAPipeIsRefusedWithoutWaitingOnIt(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, err := files.Disk(dir).Read("/pipe")
	assert.ErrorIs(t, err, files.ErrNotFile)
	_, err = files.Disk(dir).List("/pipe")
	assert.ErrorIs(t, err, files.ErrNotFolder)
}
