package graph_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/graph"
)

func FuzzMeasure(f *testing.F) {
	f.Add(`{"a\\":[1,"]\"[",{},[[null]]],"b":"\u005b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		depth, values := graph.Measure([]byte(text))
		if !json.Valid([]byte(text)) {
			return
		}
		level, deepest, tokens := 0, 0, 0
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch tokens++; token {
			case json.Delim('['), json.Delim('{'):
				level++
			case json.Delim(']'), json.Delim('}'):
				level, tokens = level-1, tokens-1
			}
			deepest = max(deepest, level)
		}
		require.Equal(t, deepest, depth)
		require.GreaterOrEqual(t, 2*values, tokens, "a member's name is a token too")
	})
}
