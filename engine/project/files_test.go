package project_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storage "atelier/engine/files"
	"atelier/engine/project"
)

func TestAnAgentHasTheFileToolsUnlessItSaysOtherwise(t *testing.T) {
	const gate = "interrupt_on: {write_file: true}"
	assert.True(t, load(t, files{bossFile: front(model + gate)}, project.Options{})[0].Config().DefaultTools)
	assertOneFault(t, files{bossFile: front(model + "default_tools: false\n" + gate)}, `unknown tool "write_file"`)
	assertOneFault(t, files{bossFile: front(model + "tools: [{name: grep, description: Mine., run: [cat]}]")}, "grep is the name of a file tool")
}

func TestAWorkspaceAroundTheProjectGuardsItsKeysAndAgents(t *testing.T) {
	dir := write(t, files{bossFile: front(model + "workspace: .\npermissions:\n  - {paths: [/.env, /docs/**], mode: allow}\n" +
		"  - {paths: [/**/*.md], mode: deny, operations: [write]}")})
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	config := agents[0].Config()
	assert.Equal(t, filepath.Clean(dir), config.Workspace)
	for path, want := range map[string][2]storage.Mode{
		"/.env":                   {storage.Deny, storage.Deny},
		"/.atelier/atelier.db":    {storage.Deny, storage.Deny},
		"/agents/boss/rules.yaml": {storage.Allow, storage.Ask},
		"/agents/boss/AGENTS.md":  {storage.Allow, storage.Deny},
		"/docs/a.md":              {storage.Allow, storage.Allow},
	} {
		assert.Equal(t, want, [2]storage.Mode{storage.Decide(config.Permissions, storage.Read, path), storage.Decide(config.Permissions, storage.Write, path)}, path)
	}
	assert.Empty(t, load(t, files{bossFile: front(model + "workspace: ./work")}, project.Options{})[0].Config().Permissions)
}

func TestRulesBesideAnUngatedShellGetAWarning(t *testing.T) {
	const rules = model + "workspace: ./work\npermissions: [{paths: [/a], mode: deny}]\ntools: [execute]\n"
	warnings := func(text string) []string {
		return project.Check(t.Context(), write(t, files{bossFile: front(text)}), project.Options{}, true).Warnings
	}
	assert.Empty(t, warnings(rules))
	got := warnings(rules + "interrupt_on: {execute: false}")
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "AGENTS.md:4: permissions bind only the file tools")
}
