package scripted

import (
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"atelier/engine/internal/safeyaml"
)

// node is a piece of YAML that knows its file, so that every error can name a line.
type node struct {
	file string
	ast  ast.Node
}

// field is a key of a mapping, with its value.
type field struct {
	key   string
	at    position
	value node
}

// parseYAML returns the entries of a file that holds one list.
func parseYAML(file, source string) ([]node, error) {
	parsed, fault := safeyaml.Parse(source)
	if fault != nil {
		return nil, position{file, fault.Line}.errorf(
			`%s (check the indentation, and put text that holds ": " in a | block)`, fault.Message)
	}
	var entries []node
	for _, doc := range parsed.Docs {
		if doc.Body == nil {
			continue
		}
		list, ok := node{file, doc.Body}.list()
		if !ok {
			return nil, node{file, doc.Body}.at().errorf(`a rules file is a list: start each rule with "- "`)
		}
		entries = append(entries, list...)
	}
	return entries, nil
}

// at is where the node's content starts.
func (n node) at() position {
	at := position{n.file, n.ast.GetToken().Position.Line}
	if n.ast.Type() == ast.LiteralType {
		return at.down(1) // past the | or >
	}
	return at
}

func (n node) list() ([]node, bool) {
	sequence, ok := n.ast.(*ast.SequenceNode)
	if !ok {
		return nil, false
	}
	items := make([]node, len(sequence.Values))
	for i, v := range sequence.Values {
		items[i] = node{n.file, v}
	}
	return items, true
}

// fields returns a mapping's keys in the file's order.
func (n node) fields(what string) ([]field, error) {
	mapping, ok := n.ast.(*ast.MappingNode)
	if !ok {
		return nil, n.at().errorf(`%s must be made of "key: value" lines`, what)
	}
	fields := make([]field, len(mapping.Values))
	for i, pair := range mapping.Values {
		key := node{n.file, pair.Key}
		name, err := key.text()
		if err != nil {
			return nil, err
		}
		fields[i] = field{name, key.at(), node{n.file, pair.Value}}
	}
	return fields, nil
}

// only returns a mapping's values by key, and refuses a key that is not listed.
func (n node) only(what string, keys ...string) (map[string]node, error) {
	fields, err := n.fields(what)
	if err != nil {
		return nil, err
	}
	values := map[string]node{}
	for _, f := range fields {
		if !slices.Contains(keys, f.key) {
			return nil, f.at.errorf("unknown key %q: %s takes %s", f.key, what, strings.Join(keys, ", "))
		}
		values[f.key] = f.value
	}
	return values, nil
}

// text returns a scalar as it was written.
func (n node) text() (string, error) {
	switch v := n.ast.(type) {
	case *ast.StringNode:
		return v.Value, nil
	case *ast.LiteralNode:
		return strings.TrimRight(v.Value.Value, "\n"), nil
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		return v.GetToken().Value, nil
	case *ast.NullNode:
		return "", n.at().errorf("a value is missing: write one, or remove the key")
	default:
		return "", n.at().errorf("expected text: put a value that starts with [, {, !, * or & in quotes or in a | block")
	}
}

func (n node) duration() (time.Duration, error) {
	text, err := n.text()
	if err != nil {
		return 0, err
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, n.at().errorf("%q is not a length of time: write it as 6s or 250ms", text)
	}
	return d, nil
}

func (n node) flag() (bool, error) {
	b, ok := n.ast.(*ast.BoolNode)
	if !ok {
		return false, n.at().errorf("expected true or false")
	}
	return b.Value, nil
}
