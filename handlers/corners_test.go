package handlers_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/web"
)

func TestFilesThatAreNoTextFitEveryWindow(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1600, 500))))
	for name, content := range map[string][]byte{"wide.png": picture.Bytes(), "empty.txt": nil, "data.bin": {0, 1, 0xff, 0}} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	s := siteOf(t, scribe(t, agent.Config{Workspace: folder}))
	open := web.ThreadPath(s.converse("scribe", "/plan.html")) + "?tab=files&file=/"
	s.visit(web.HomePath).tour(
		stop{"file-image", open + "wide.png", ".open-file", "wide.png"},
		stop{"file-empty", open + "empty.txt", ".open-file", "empty.txt"},
		stop{"file-binary", open + "data.bin", ".open-file", "data.bin"},
		stop{"file-missing", open + "gone.txt", ".open-file", "nothing at /gone.txt"},
	)
}

func TestTheLastPageAndAnEmptyFilterFitEveryWindow(t *testing.T) {
	t.Parallel()
	s := siteOf(t, scribe(t, agent.Config{Permissions: []files.Rule{{Paths: []string{"/site"}, Mode: files.Ask}}}))
	for i := range 26 {
		s.converse("scribe", fmt.Sprint("/site/", i, ".html"))
	}
	s.visit(web.HomePath).tour(
		stop{"inbox-last-page", web.InboxPath + "?page=2", ".pager", "of 26"},
		stop{"inbox-type-empty", web.InboxPath + "?type=budget", ".empty", "No"},
		stop{"board-status-empty", web.TasksPath + "?status=error", ".empty", "No"},
	)
}
