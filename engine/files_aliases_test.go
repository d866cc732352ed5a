package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/llm"
)

func TestARuleOnALinkCoversWhatItLeadsTo(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"vault/key": "word", "vault/readme": "word", "secrets": "-> vault", "later": "-> unmade", "prod.env": "word", "open": "word",
	})
	require.NoError(t, os.Symlink(filepath.Join(dir, "prod.env"), filepath.Join(dir, "settings")))
	d := newDesk(t, agent.Config{Workspace: dir, Permissions: []files.Rule{
		pathRule(files.Allow, "/secrets/readme"), pathRule(files.Deny, "/secrets/**"), pathRule(files.Deny, "/later"), pathRule(files.Deny, "/settings"),
	}})
	for _, c := range []llm.ToolCall{reading("/secrets/key"), reading("/vault/key"), deleting("/vault"), writing("/unmade/f", "x"), reading("/prod.env")} {
		assert.Contains(t, d.one(c), "a rule denies", string(c.Args))
	}
	assert.Equal(t, "/open\n/vault/readme", d.one(using("grep", fileArgs{"pattern": "word"})))
}

func TestASupervisorsRuleHoldsInAWorkspaceThatOverlapsItsOwn(t *testing.T) {
	t.Parallel()
	for _, async := range []bool{false, true} {
		for workspace, docs := range map[string]string{"team/docs": "", ".": "/team/docs", "shortcut": ""} {
			dir := folderWith(t, map[string]string{"team/docs/hr/pay": "5200", "team/docs/plan": "open", "shortcut": "-> team/docs"})
			model := newPuppet(t)
			writer := newAgent(agent.Config{Name: "writer", Model: model, DefaultTools: true, Workspace: filepath.Join(dir, workspace)})
			d := newDesk(t, agent.Config{
				Workspace:   filepath.Join(dir, "team"),
				Permissions: []files.Rule{pathRule(files.Deny, "/docs/hr")}, Subagents: []agent.Subagent{{Agent: writer, Async: async}},
			})
			d.begin(map[bool]llm.ToolCall{false: handTo("writer"), true: startTask("writer")}[async])
			model.next().call(reading(docs+"/hr/pay"), reading(docs+"/plan"))
			lines := model.next().lines()
			assert.Contains(t, lines[2], "a rule denies", workspace)
			assert.Equal(t, "tool: 1  open", lines[3], workspace)
		}
	}
}

func TestASupervisorCannotReadADeniedFileAmongItsTasksFiles(t *testing.T) {
	t.Parallel()
	dir, model := folderWith(t, map[string]string{"docs/hr/pay": "5200"}), newPuppet(t)
	writer := newAgent(agent.Config{Name: "writer", Model: model, DefaultTools: true, Workspace: filepath.Join(dir, "docs")})
	d := newDesk(t, agent.Config{Workspace: dir, Permissions: []files.Rule{pathRule(files.Deny, "/docs/hr")}, Subagents: []agent.Subagent{{Agent: writer, Async: true}}})
	d.one(startTask("writer"))
	got := d.one(using("grep", fileArgs{"pattern": "5200", "output_mode": "content"}))
	assert.Equal(t, "No file has that text.", got)
}

func TestASubagentsMemoryIsUnderItsSupervisorsRules(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	worker := newAgent(agent.Config{Name: "worker", Model: model, DefaultTools: true, Memory: []string{"/notes.md"}})
	d := newDesk(t, agent.Config{
		Workspace:   folderWith(t, map[string]string{"secrets/key": "hush", "notes.md": "-> secrets/key"}),
		Permissions: []files.Rule{pathRule(files.Deny, "/secrets")}, Subagents: []agent.Subagent{{Agent: worker}},
	})
	d.begin(handTo("worker"))
	assert.Contains(t, model.next().System, ">\n[A rule denies you this file.]\n<")
}
