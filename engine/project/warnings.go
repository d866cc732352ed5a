package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// warnings lists what loads and runs, but is probably not what was meant.
func (p *project) warnings() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(p.definitions)) {
		d := p.definitions[name]
		lines = append(lines, p.looseRules(d)...)
		described := map[string]string{}
		for _, sub := range d.subagents {
			below := p.definitions[sub.name]
			if below == nil || below.config.Description == "" {
				continue
			}
			description := strings.ToLower(strings.Join(strings.Fields(below.config.Description), " "))
			if other := described[description]; other != "" && other != sub.name {
				lines = append(lines, d.file.describe([]fault{{sub.at.line, fmt.Sprintf(
					"%s has the same description as %s, and that is all that %s chooses by; say in each what sets it apart", sub.name, other, name)}})...)
			}
			described[description] = sub.name
		}
	}
	return lines
}
