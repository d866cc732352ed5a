package project_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

const (
	pdfFile  = "agents/boss/skills/pdf/SKILL.md"
	pdfSkill = "---\nname: pdf\ndescription: Fills in forms.\n---\nSteps.\n"
)

func TestAMalformedSkillIsAProblemButTheProjectLoads(t *testing.T) {
	t.Parallel()
	dir := write(t, files{bossFile: front(model), pdfFile: pdfSkill, "agents/boss/skills/tax/SKILL.md": "---\nname: tax\ndescription: Use when: asked\n---\n"})
	report := project.Check(t.Context(), dir, project.Options{}, true)
	require.Len(t, report.Agents, 1)
	require.Len(t, report.Problems, 1)
	assert.Contains(t, report.Problems[0], dir+"/agents/boss/skills/tax/SKILL.md:3: the skill is left out")
}

func TestSkillsNeedTheFileTools(t *testing.T) {
	t.Parallel()
	w := watch(t, files{bossFile: front(model + "default_tools: false"), pdfFile: pdfSkill})
	assert.Empty(t, w.alerted("AGENTS.md:3: every skill is left out").Agents[0].Config().Skills)
}

func TestSkillsAreWatchedFromBeforeTheirFolderExists(t *testing.T) {
	t.Parallel()
	w := watch(t, files{bossFile: front(model)})
	assert.Empty(t, w.state.Agents[0].Config().Skills)

	w.save(pdfFile, "Steps.")
	state := w.alerted("pdf/SKILL.md:1: the skill is left out, because it has no front matter")
	assert.Equal(t, w.path("agents/boss/skills"), state.Agents[0].Config().Skills)
	w.save(pdfFile, pdfSkill)
	w.settled()

	w.save("agents/boss/skills/tax/notes.md", "")
	w.alerted("tax/SKILL.md: the skill is left out, because this file is missing")
	require.NoError(t, os.RemoveAll(w.path("agents/boss/skills")))
	w.until(func(state project.State) bool { return len(state.Alerts) == 0 && state.Agents[0].Config().Skills == "" })
}

func TestMemoryAndTodosReachTheAgent(t *testing.T) {
	t.Parallel()
	boss := load(t, files{bossFile: front(model + "tools: [write_todos]\nmemory: [/memories/notes.md, /AGENTS.md]")}, project.Options{})[0]
	assert.Equal(t, []string{"/memories/notes.md", "/AGENTS.md"}, boss.Config().Memory)
	assert.Equal(t, []string{"write_todos"}, toolNames(boss))
}

func TestWrongMemory(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"memory: /memories/notes.md": "3: memory must be a list",
		"memory: [./notes.md]":       "3: an entry of memory must be a file's whole path",
		"memory: [/memories/]":       "3: an entry of memory must be a file's whole path",
		"memory: [~/notes.md]":       `3: memory: the path "~/notes.md" may lead outside`,
		"memory: [/a.md, /a.md]":     "3: memory already lists /a.md",
	} {
		_, err := project.Load(write(t, files{bossFile: front(model + text)}), project.Options{})
		assert.ErrorContains(t, err, want, text)
	}
}
