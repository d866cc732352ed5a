package templates_test

import (
	"io/fs"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
)

func TestUnknownNameListsTheValidOnes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"brief", "", ".", "briefs/agents"} {
		_, err := templates.Open(name)
		assert.ErrorContains(t, err, "choose one of briefs, helpdesk")
	}
}

func TestProjectsAreCompleteAndHoldNothingFromARun(t *testing.T) {
	t.Parallel()
	for _, name := range templates.Names() {
		project, err := templates.Open(name)
		require.NoError(t, err)
		var files []string
		require.NoError(t, fs.WalkDir(project, ".", func(file string, _ fs.DirEntry, err error) error {
			files = append(files, file)
			assert.NotContains(t, []string{".env", ".atelier", "ledger.txt"}, path.Base(file))
			return err
		}))
		assert.Subset(t, files, []string{"README.md", ".env.example", ".gitignore"})
	}
}

func TestAgentNamesAreUniqueAcrossProjects(t *testing.T) {
	t.Parallel()
	owners := map[string]string{}
	for _, name := range templates.Names() {
		for _, a := range load(t, write(t, name)) {
			assert.NotContains(t, owners, a.Name())
			owners[a.Name()] = name
		}
	}
	assert.Contains(t, owners, "supervisor")
}
