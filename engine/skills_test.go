package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

func saveSkill(t *testing.T, dir, name, description string) {
	t.Helper()
	saveUnder(t, dir, name+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: %s\n---\nThe steps of %[1]s.\n", name, description))
}

func openSkill(name string) llm.ToolCall {
	return scripted.Call("read_file", fmt.Sprintf(`{"file_path":"/skills/%s"}`, name))
}

func TestSkillsAreListedThenReadOnDemandAndNeverChanged(t *testing.T) {
	t.Parallel()
	skills, shared, model := t.TempDir(), t.TempDir(), newPuppet(t)
	saveSkill(t, skills, "invoices", "Writes an invoice.")
	saveUnder(t, skills, "invoices/references/vat.md", "VAT is 20%.")
	saveUnder(t, skills, "broken/SKILL.md", "No front matter.")
	saveSkill(t, shared, "letters", "Writes a letter.")
	require.NoError(t, os.Symlink(filepath.Join(shared, "letters"), filepath.Join(skills, "letters")))
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true, Skills: skills}))
	r.start("go")

	turn := model.next()
	assert.Contains(t, turn.System, "- invoices: Writes an invoice.\n  File: /skills/invoices/SKILL.md\n- letters: Writes a letter.")
	assert.NotContains(t, turn.System, "The steps")
	assert.NotContains(t, turn.System, "broken")
	for name, want := range map[string]string{
		"invoices/SKILL.md": "The steps of invoices.", "invoices/references/vat.md": "VAT is 20%.", "letters/SKILL.md": "The steps of letters.",
	} {
		turn.call(openSkill(name))
		turn = model.next()
		assert.Contains(t, turn.last().Text, want)
	}
	for _, change := range []llm.ToolCall{
		scripted.Call("write_file", `{"file_path":"/skills/new/SKILL.md","content":"x"}`),
		scripted.Call("delete", `{"file_path":"/skills/letters/SKILL.md"}`),
	} {
		turn.call(change)
		turn = model.next()
		assert.Contains(t, turn.last().Text, "read-only")
	}
}

func TestASecretInASkillsDescriptionIsMasked(t *testing.T) {
	t.Parallel()
	skills, model := t.TempDir(), newPuppet(t)
	saveSkill(t, skills, "invoices", "Signs in with sk-live-AAAABBBB.")
	saveSkill(t, skills, "postgres", strings.Repeat("é", 1012)+"sk-live-AAAABBBB and more")
	secrets := map[string]string{"API_KEY": "sk-live-AAAABBBB", "DB_PASSWORD": "postgres"}
	newRig(t, newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true, Skills: skills, Secrets: secrets})).start("go")
	system := model.next().System
	assert.Contains(t, system, "- invoices: Signs in with ${API_KEY}.")
	assert.Contains(t, system, "é${API_KEY} a\n  File: /skills/postgres/SKILL.md", "it is cut after the mask, and its path still opens")
}

func TestSkillsAreStableInARunAndFreshInTheNext(t *testing.T) {
	t.Parallel()
	skills, model := t.TempDir(), newPuppet(t)
	saveSkill(t, skills, "invoices", "The old way.")
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true, Skills: skills}))
	thread := r.start("go")
	first := model.next()
	saveSkill(t, skills, "invoices", "The new way.")
	saveSkill(t, skills, "letters", "Writes a letter.")
	first.call(call("ls"))
	second := model.next()
	assert.Equal(t, first.System, second.System)
	second.say("done")

	r.send(thread, "again", engine.Enqueue)
	system := model.next().System
	assert.Contains(t, system, "The new way.")
	assert.Contains(t, system, "Writes a letter.")
}

func TestWhichSubagentsGetTheirSupervisorsSkills(t *testing.T) {
	t.Parallel()
	above, below, model := t.TempDir(), t.TempDir(), newPuppet(t)
	saveSkill(t, above, "invoices", "Writes an invoice.")
	saveSkill(t, below, "letters", "Writes a letter.")
	skilled := func(name string, mode agent.Mode) agent.Subagent {
		return agent.Subagent{Agent: newAgent(agent.Config{Name: name, DefaultTools: true, Skills: below}), Mode: mode}
	}
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: model, DefaultTools: true, Skills: above,
		Subagents: []agent.Subagent{skilled("isolated", agent.Isolated), skilled("forked", agent.Fork)},
	}))
	r.start("go")
	for subagent, want := range map[string][]string{
		agent.GeneralPurpose: {"invoices"}, "isolated": {"letters"}, "forked": {"invoices", "letters"},
	} {
		model.next().call(scripted.Call("task", fmt.Sprintf(`{"subagent_type":%q,"description":"go"}`, subagent)))
		turn := model.next()
		var listed []string
		for _, match := range skillLine.FindAllStringSubmatch(turn.System, -1) {
			listed = append(listed, match[1])
			turn.call(openSkill(match[1] + "/SKILL.md"))
			turn = model.next()
			assert.Contains(t, turn.last().Text, "The steps of "+match[1])
		}
		assert.Equal(t, want, listed, subagent)
		turn.say("done")
	}
}

var skillLine = regexp.MustCompile(`File: /skills/(\w+)/`)
