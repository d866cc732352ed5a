package project_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/project"
)

func TestNoToolOrErrorBringsAProjectsKeyIntoTheDatabase(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GATEWAY_TOKEN", "tok-123456789")
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		".env":                   {Data: []byte("UNUSED_API_KEY=sk-live-987654321\nDB=postgres://app:hunter2hunter2@db/shop\nMAX_TOKENS=4096\nREGION=europe-west1\n")},
		"agents/nosy/AGENTS.md":  {Data: []byte("---\nmodel: scripted:rules.yaml\ntools: [{name: peek, description: Reads., run: [cat, ../../.env]}]\n---")},
		"agents/nosy/rules.yaml": {Data: []byte("- {each: results, say: '${it.text}'}\n- call: {tool: peek}")},
		"agents/lost/AGENTS.md":  {Data: []byte("---\nmodel: {id: 'compatible:m', max_retries: 0, base_url: '" + complainer(t) + "/${GATEWAY_TOKEN}/v1'}\n---")},
	}))
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	db := filepath.Join(t.TempDir(), "atelier.db")
	eng, err := engine.Open(t.Context(), engine.Config{DB: db, Agents: agents})
	require.NoError(t, err)
	for _, name := range []string{"nosy", "lost"} {
		run, err := eng.Start(t.Context(), engine.Input{Agent: name, Text: "go"})
		require.NoError(t, err)
		_, err = eng.Wait(t.Context(), run.ID)
		require.NoError(t, err)
	}
	require.NoError(t, eng.Close())

	stored, err := os.ReadFile(db)
	require.NoError(t, err)
	for text, kept := range map[string]bool{
		"sk-live-987654321": false, "hunter2": false, "tok-123456789": false,
		"UNUSED_API_KEY=${UNUSED_API_KEY}": true, "/${GATEWAY_TOKEN}/v1": true, "MAX_TOKENS=4096": true, "europe-west1": true,
	} {
		assert.Equal(t, kept, bytes.Contains(stored, []byte(text)), text)
	}
}

func TestAKeyPastedInPlaceOfItsNameIsNotRepeated(t *testing.T) {
	t.Parallel()
	key := "gsk_" + strings.Repeat("4fXq", 13)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{"agents/a/AGENTS.md": {Data: []byte("---\nmodel: {id: 'groq:m', api_key_env: " + key + "}\n---")}}))
	_, err := project.Load(dir, project.Options{})
	require.ErrorContains(t, err, "must be the name of an environment variable")
	assert.NotContains(t, err.Error(), key)
}

func TestAFractionIsNeitherInNorOutOfARange(t *testing.T) {
	t.Parallel()
	gate := load(t, gated(payment, `{when: "args.amount in 101..10000"}`), project.Options{})[0].Config().Gates["pay"]
	_, err := gate.When(t.Context(), json.RawMessage(`{"amount":500.5}`))
	assert.ErrorContains(t, err, "not a whole number")
}
