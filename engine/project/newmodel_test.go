package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

func TestNewModelTakesTheProjectsKeysAndNoFile(t *testing.T) {
	t.Setenv("GROQ_API_KEY", "")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("OPENROUTER_API_KEY=test\n"), 0o600))
	model, err := project.NewModel(dir, "openrouter:some/model")
	require.NoError(t, err)
	assert.Equal(t, "openrouter:some/model", model.Name())

	for name, want := range map[string]string{
		"groq:llama": "GROQ_API_KEY is not set", "sonnet": "provider:name", "antropic:x": "anthropic", "scripted:rules.yaml": "an agent already has",
	} {
		_, err := project.NewModel(dir, name)
		assert.ErrorContains(t, err, want)
	}
}
