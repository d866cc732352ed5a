package project

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/internal/safeyaml"
)

// FuzzYAML is the syntax alone, which it tries far faster than a whole project can load.
func FuzzYAML(f *testing.F) {
	f.Add("a: &a {b: [1, 0x1F, 2.5e3, .inf, true, ~, 'c', \"d\\n\"]}\ne: *a\nf: |-\n  g\n# h\n? i\n: - j\n  - k: >\n      l\n")
	f.Add("%YAML 1.2\n---\n!!map {<<: &m {a: !!str 1}, b: !!binary aGk=, c: !!set {d}, *m : 1}\n...\n")
	f.Fuzz(func(t *testing.T, text string) {
		source := &file{}
		if root := source.parse(text); root != nil && source.err() == nil {
			require.True(t, json.Valid(root.toJSON()), "%s", root.toJSON())
		}
		if fault := safeyaml.Unmarshal(text, new(map[string]any)); fault != nil {
			require.NotEmpty(t, fault.Message)
		}
	})
}
