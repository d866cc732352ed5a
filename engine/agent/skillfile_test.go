package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"atelier/engine/agent"
)

// skillFaults checks a folder that holds one file.
func skillFaults(t *testing.T, name, content string) (lines []string) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	for _, fault := range agent.CheckSkills(dir) {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", fault.Path, fault.Line, fault.Message))
	}
	return lines
}

func TestASkillReadsHoweverItIsSaved(t *testing.T) {
	const clean = "---\nname: pdf\ndescription: >\n  Fills in\n  a form.\nlicense: MIT\nmetadata: {version: 2}\nallowed-tools: [ls, grep]\nargument-hint: file\n---\n# Steps\n---\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\uFEFF" + clean, "\n\n" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "---\n", "--- \n")} {
		assert.Empty(t, skillFaults(t, "pdf/SKILL.md", text), "%q", text)
	}
	for _, other := range []string{"README.md", ".git/config", "LICENSE"} {
		assert.Empty(t, skillFaults(t, other, "Not a skill."))
	}
}

func TestAWrongSkillGivesItsFileLineAndFix(t *testing.T) {
	const file, out = "pdf/SKILL.md", ": the skill is left out, because "
	for _, c := range []struct{ name, content, want string }{
		{file, "", ":1" + out + "it has no front matter"},
		{file, "# Steps\n", ":1" + out + "it has no front matter"},
		{file, "\n---\nname: pdf\n", ":2" + out + "its front matter never ends"},
		{file, "---\nname: pdf\ndescription: Use when: a form\n---\n", ":3" + out + "its front matter is not a YAML map"},
		{file, "---\nname: pdf\ndescription: a\nname: pdf\n---\n", ":4" + out + "its front matter is not a YAML map"},
		{file, "---\nname: pdf\ndescription:\u00a0Forms.\n---\n", "no-break space (U+00A0): type a plain space instead"},
		{file, "---\n- name\n---\n", ":2" + out + "its front matter is not a YAML map"},
		{file, "---\nname: pdf\n---\n", ":1" + out + "it has no description"},
		{file, "---\nname: pdf\ndescription:\n---\n", ":3" + out + "it has no description"},
		{file, "---\ndescription: Forms.\n---\n", ":1" + out + "it has no name; add one, as in name: pdf"},
		{file, "---\nname: pdf\ndescription: [forms]\n---\n", ":3" + out + "its description is not text"},
		{file, "---\nname: pdf\ndescription: caf\xe9\n---\n", ":3" + out + "this line is not UTF-8"},
		{file, strings.Repeat("x", 10<<20+1), ":0" + out + "this file cannot be read (it is over 10 MiB"},
		{file, "---\nname: forms\ndescription: Forms.\n---\n", `:2: the name "forms" is not the folder's, "pdf"`},
		{file, "---\nname: pdf\ndescription: " + strings.Repeat("é", 1025) + "\n---\n", ":3: the model sees only the first 1024 characters"},
		{"My_PDF/SKILL.md", "---\nname: My_PDF\ndescription: Forms.\n---\n", `:2: "My_PDF" should have at most 64 lowercase`},
		{"pdf/notes.md", "", "pdf/SKILL.md:0" + out + "this file is missing"},
		{"pdf.md", "", "pdf.md:0" + out + "a skill is a folder"},
	} {
		if faults := skillFaults(t, c.name, c.content); assert.Len(t, faults, 1, c.want) {
			assert.Contains(t, faults[0], c.want)
		}
	}
}
