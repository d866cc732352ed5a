package web

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// shownDiffLines bounds a diff that is only there to be read. One that is to be approved is whole.
const shownDiffLines = 2000

// diffLine is a line of a diff. Its kind is same, added, removed or gap.
type diffLine struct{ kind, text string }

// diffLines compares two texts by line, with a few lines around each change.
func diffLines(before, after string) ([]diffLine, error) {
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	var lines []diffLine
	for i, hunk := range unified.Hunks {
		if i > 0 {
			lines = append(lines, diffLine{kind: "gap"})
		}
		for _, line := range hunk.Lines {
			kind := map[udiff.OpKind]string{udiff.Equal: "same", udiff.Insert: "added", udiff.Delete: "removed"}[line.Kind]
			lines = append(lines, diffLine{kind, strings.TrimSuffix(line.Content, "\n")})
		}
	}
	return lines, err
}
