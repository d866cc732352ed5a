package project_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

func TestTwoSubagentsWithOneDescriptionGetAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"agents/lead/AGENTS.md":  {Data: []byte("---\nmodel: scripted:rules.yaml\nsubagents:\n- one\n- {agent: one, async: true, mode: fork}\n- two\n---")},
		"agents/lead/rules.yaml": {Data: []byte("- say: hello")},
		"agents/one/AGENTS.md":   {Data: []byte("---\ndescription: Looks things up.\n---")},
		"agents/two/AGENTS.md":   {Data: []byte("---\ndescription: looks  things up.\n---")},
	}))
	report := project.Check(t.Context(), dir, project.Options{}, true)
	assert.Empty(t, report.Problems)
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], "AGENTS.md:6: two has the same description as one")

	p, err := project.Open(t.Context(), dir, project.Options{})
	require.NoError(t, err)
	defer p.Close()
	assert.Equal(t, report.Warnings[0], p.State().Alerts[0].Detail)
}
