package files_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/files"
)

func text(s string) func() ([]byte, error) { return func() ([]byte, error) { return []byte(s), nil } }

func TestAPathHasOneForm(t *testing.T) {
	for given, want := range map[string]string{"": "/", "a.txt": "/a.txt", "./a//b/": "/a/b", `a\b`: "/a/b", "/a..b/~c": "/a..b/~c", "~lock": "/~lock"} {
		got, err := files.Clean(given)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, given := range []string{"..", "/a/../b", `a\..\b`, "~", "~/a", `C:\a`, "c:/a", "a\x00"} {
		_, err := files.Clean(given)
		assert.Error(t, err, given)
	}
}

func TestTheLongestMountWinsAndTheTreeIsAnFS(t *testing.T) {
	base, outer, inner := t.TempDir(), t.TempDir(), t.TempDir()
	require.NoError(t, files.Disk(base).Write("/a/hidden", text("x")))
	tree := files.Route(files.Disk(base), map[string]files.Backend{"/a": files.Disk(outer), "/a/b/c": files.Disk(inner)})
	for path, place := range map[string]string{"/ab": base + "/ab", "/a/b/f": outer + "/b/f", "/a/b/c/f": inner + "/f"} {
		require.NoError(t, tree.Write(path, text(path)))
		assert.FileExists(t, place)
	}
	require.NoError(t, fstest.TestFS(files.FS(tree), "ab", "a/b/f", "a/b/c/f"))
	_, err := tree.Read("/a/hidden")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestChangesToAFileOnDiskEachSeeTheLast(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, files.Disk(dir).Write("/sub/f", text("")))
	var writers sync.WaitGroup
	for range 10 {
		for folder, path := range map[string]string{dir: "/sub/f", filepath.Join(dir, "sub"): "/f"} {
			writers.Go(func() {
				disk := files.Disk(folder)
				assert.NoError(t, disk.Write(path, func() ([]byte, error) {
					old, err := disk.Read(path)
					return append(old, 'x'), err
				}))
			})
		}
	}
	writers.Wait()
	entries, err := files.Disk(dir).List("/sub")
	require.NoError(t, err)
	require.Len(t, entries, 1, "no draft is left")
	assert.EqualValues(t, 20, entries[0].Size)
}

func TestAFileOnDiskKeepsItsMode(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "script"), nil, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "locked"), nil, 0o400))
	require.NoError(t, files.Disk(dir).Write("/script", text("x")))
	info, err := os.Stat(filepath.Join(dir, "script"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o700, info.Mode())
	assert.ErrorIs(t, files.Disk(dir).Write("/locked", text("x")), files.ErrReadOnly)
}
