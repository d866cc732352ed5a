package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestImportsRunOneWay takes the order of packages from the table in the docs.
func TestImportsRunOneWay(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(page), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	var rows []string
	for _, match := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(table, -1) {
		rows = append(rows, match[1])
	}
	// A package belongs to the row that names most of its path.
	rowOf := func(path string) int {
		best := -1
		for i, row := range rows {
			if strings.HasPrefix(path+"/", row+"/") && (best < 0 || len(row) > len(rows[best])) {
				best = i
			}
		}
		require.GreaterOrEqual(t, best, 0, "the table has no row for %s", path)
		return best
	}
	only := map[*regexp.Regexp]*regexp.Regexp{ // what may be imported by few, and by which
		regexp.MustCompile(`^models$`):                                                 regexp.MustCompile(`^engine(/internal/cluster)?$`),
		regexp.MustCompile(`^gorm.io/`):                                                regexp.MustCompile(`^models$`),
		regexp.MustCompile(`^github.com/riverqueue/`):                                  regexp.MustCompile(`^engine/internal/cluster$`),
		regexp.MustCompile(`^github.com/labstack/echo`):                                regexp.MustCompile(`^handlers`),
		regexp.MustCompile(`^engine/llm/(anthropic|compatible|gemini|ollama|openai)$`): regexp.MustCompile(`^(cmd/|engine/project$|engine/llm/)`),
		regexp.MustCompile(`^(models|engine)/.*test$`):                                 regexp.MustCompile(`test$|/contract$`),
	}

	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "atelier/...").Output()
	require.NoError(t, err)
	require.Greater(t, strings.Count(string(listed), "\n"), len(rows))
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], "atelier/")
		for _, path := range paths[1:] {
			to, own := strings.CutPrefix(path, "atelier/")
			if own {
				assert.LessOrEqual(t, rowOf(from), rowOf(to), "%s imports %s, which is above it", from, to)
			}
			for imported, importer := range only {
				assert.False(t, imported.MatchString(to) && !importer.MatchString(from), "%s imports %s, which is not for it", from, to)
			}
		}
	}
}
