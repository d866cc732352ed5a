package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storage "atelier/engine/files"
	"atelier/engine/project"
)

func TestAnAgentHasTheFileToolsUnlessItSaysOtherwise(t *testing.T) {
	t.Parallel()
	const gate = "interrupt_on: {write_file: true}"
	assert.True(t, load(t, files{bossFile: front(model + gate)}, project.Options{})[0].Config().DefaultTools)
	assertOneFault(t, files{bossFile: front(model + "default_tools: false\n" + gate)}, `unknown tool "write_file"`)
	assertOneFault(t, files{bossFile: front(model + "tools: [{name: grep, description: Mine., run: [cat]}]")}, "grep is the name of a file tool")
}

func TestAWorkspaceAroundTheProjectGuardsItsKeysAndAgents(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
	const rules = model + "workspace: ./work\npermissions: [{paths: [/a], mode: deny}]\ntools: [execute]\n"
	warnings := func(text string) []string {
		return project.Check(t.Context(), write(t, files{bossFile: front(text)}), project.Options{}, true).Warnings
	}
	assert.Empty(t, warnings(rules))
	got := warnings(rules + "interrupt_on: {execute: false}")
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "AGENTS.md:4: permissions bind only the file tools")
}

func TestRulesAboveASubagentsUngatedShellGetAWarning(t *testing.T) {
	t.Parallel()
	warnings := func(gate string) []string {
		return project.Check(t.Context(), write(t, files{
			bossFile:                front(model + "permissions: [{paths: [/a], mode: deny}]\nsubagents: [hand]\n" + gate),
			"agents/hand/AGENTS.md": front("description: Runs.\nworkspace: ./work\ntools: [execute]\ninterrupt_on: {execute: false}"),
		}), project.Options{}, true).Warnings
	}
	assert.Empty(t, warnings("interrupt_on: {execute: true}"))
	got := warnings("")
	require.Len(t, got, 1)
	assert.Contains(t, got[0], "execute runs in the subagent hand without review")
}

func TestTheDatabaseAndItsSideFilesAreDeniedBeforeTheyExist(t *testing.T) {
	t.Parallel()
	dir := write(t, files{bossFile: front(model + "workspace: ./work\npermissions: [{paths: [/**], mode: allow}]")})
	agents, err := project.Load(dir, project.Options{DB: filepath.Join(dir, "work/[data/app.db")})
	require.NoError(t, err)
	rules := agents[0].Config().Permissions
	for _, suffix := range []string{"", "-wal", "-shm", ".lock", ".address"} {
		assert.Equal(t, storage.Deny, storage.Decide(rules, storage.Read, "/[data/app.db"+suffix), suffix)
	}
	assert.Equal(t, storage.Allow, storage.Decide(rules, storage.Write, "/[data/notes.md"))
}

func TestAWorkspaceAmongTheAgentsGuardsTheirFiles(t *testing.T) {
	t.Parallel()
	for workspace, path := range map[string]string{"./agents": "/boss/AGENTS.md", "./agents/boss": "/AGENTS.md"} {
		config := load(t, files{bossFile: front(model + "workspace: " + workspace)}, project.Options{})[0].Config()
		assert.Equal(t, storage.Ask, storage.Decide(config.Permissions, storage.Write, path), workspace)
	}
}

func TestAWorkspaceAroundTheProjectGuardsALinkedSkill(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		bossFile:                   front(model + "workspace: ."),
		"shared/invoices/SKILL.md": "---\nname: invoices\ndescription: Bills.\n---\n",
	})
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "agents/boss/skills"), 0o700))
	require.NoError(t, os.Symlink("../../../shared/invoices", filepath.Join(dir, "agents/boss/skills/invoices")))
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	assert.Equal(t, storage.Ask, storage.Decide(agents[0].Config().Permissions, storage.Write, "/shared/invoices/SKILL.md"))
}
