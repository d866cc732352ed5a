package agent

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"atelier/engine/internal/secret"
)

// hiddenSecret is a placeholder at a byte of a masked text, and what the file has there.
type hiddenSecret struct {
	at                 int
	placeholder, value string
}

func (h hiddenSecret) end() int { return h.at + len(h.placeholder) }

// hide masks the secrets of the agent and of those above it. It comes before a
// text is searched, cut or numbered, since a piece of a secret is not recognised.
func (c *fileCall) hide(text string) (_ string, hidden []hiddenSecret) {
	var found []secret.Match
	for _, link := range c.runtime.chain(c.agent) {
		found = append(found, link.secrets.Find(text)...)
	}
	if len(found) == 0 {
		return text, nil
	}
	slices.SortStableFunc(found, func(a, b secret.Match) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	var masked strings.Builder
	done := 0
	for _, match := range found {
		if match.Start < done {
			continue
		}
		masked.WriteString(text[done:match.Start])
		hidden = append(hidden, hiddenSecret{masked.Len(), match.Placeholder, text[match.Start:match.End]})
		masked.WriteString(match.Placeholder)
		done = match.End
	}
	return masked.String() + text[done:], hidden
}

// hiddenIn returns the secrets that reach into a part of the text.
func (f textFile) hiddenIn(start, end int) []hiddenSecret {
	rest := f.hidden[sort.Search(len(f.hidden), func(i int) bool { return f.hidden[i].end() > start }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].at >= end })]
}

// restore puts the file's own secrets back into what replaces a part of its text.
// A placeholder means what it meant in that part, or else in the whole file.
func (f textFile) restore(content string, start, end int) (string, error) {
	if !strings.Contains(content, "${") {
		return content, nil
	}
	var pairs []string
	seen := map[string]bool{}
	for _, h := range f.hidden {
		if seen[h.placeholder] {
			continue
		}
		if seen[h.placeholder] = true; !strings.Contains(content, h.placeholder) {
			continue
		}
		values := f.meanings(h.placeholder, start, end)
		if len(values) == 0 {
			values = f.meanings(h.placeholder, 0, len(f.text))
		}
		if len(values) > 1 {
			return "", fmt.Errorf("nothing was changed, because %s hides a secret in this file, and does not stand for the same text everywhere in it. "+
				"Use edit_file, with an old_string that has it once, or with no %[1]s in new_string", h.placeholder)
		}
		pairs = append(pairs, h.placeholder, values[0])
	}
	return strings.NewReplacer(pairs...).Replace(content), nil
}

// meanings lists the different texts that the file has where a part of it shows a placeholder.
func (f textFile) meanings(placeholder string, start, end int) (values []string) {
	literal := strings.Count(f.text[start:end], placeholder)
	for _, h := range f.hiddenIn(start, end) {
		if h.placeholder == placeholder {
			values, literal = append(values, h.value), literal-1
		}
	}
	if literal > 0 {
		values = append(values, placeholder)
	}
	slices.Sort(values)
	return slices.Compact(values)
}
