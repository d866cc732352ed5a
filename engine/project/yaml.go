package project

import (
	"cmp"
	"encoding/json"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"atelier/engine/internal/safeyaml"
	"atelier/engine/internal/textfile"
)

// parse reads front matter. After a fault it returns nil, which reads as empty.
func (f *file) parse(front string) *value {
	if line, message := textfile.StrayInYAML(front); line > 0 {
		f.faults = append(f.faults, fault{line, message})
		return nil
	}
	f.text = cmp.Or(f.text, front)
	parsed, wrong := safeyaml.Parse(front, parser.AllowDuplicateMapKey())
	if wrong != nil {
		f.failf(wrong.Line, "not valid YAML (%s); indent with spaces, close each bracket, and quote text that holds a colon or starts with * or @", wrong.Message)
		return nil
	}
	var root *value
	for _, doc := range parsed.Docs {
		switch {
		case doc.Body == nil:
		case root != nil:
			f.failf(doc.Body.GetToken().Position.Line, "a second YAML document starts here; remove the ... or --- above it")
		default:
			root = converter{f, map[string]*value{}}.convert(doc.Body, "the front matter")
		}
	}
	return root
}

// converter turns a syntax tree into values, with its aliases resolved.
type converter struct {
	file    *file
	anchors map[string]*value
}

func (c converter) convert(node ast.Node, name string) *value {
	v := &value{file: c.file, name: name, line: node.GetToken().Position.Line}
	switch n := node.(type) {
	case *ast.NullNode:
		v.kind = kindEmpty
	case *ast.StringNode:
		v.kind, v.scalar = kindText, n.Value
	case *ast.LiteralNode:
		v.kind, v.scalar = kindText, n.Value.Value
	case *ast.BoolNode:
		v.kind, v.scalar = kindBool, n.Token.Value
		v.json, _ = json.Marshal(n.Value) // a bool always marshals
	case *ast.IntegerNode, *ast.FloatNode:
		v.kind, v.scalar = kindNumber, n.GetToken().Value
		v.json, _ = json.Marshal(n.(ast.ScalarNode).GetValue()) // so does a finite number
	case *ast.SequenceNode:
		v.kind = kindList
		for _, item := range n.Values {
			v.items = append(v.items, c.convert(item, "an entry of "+name))
		}
	case *ast.MappingNode:
		v.kind = kindMap
		for _, pair := range n.Values {
			c.addField(v, pair)
		}
	case *ast.AnchorNode:
		v = c.convert(n.Value, name)
		c.anchors[n.Name.GetToken().Value] = v
	case *ast.AliasNode:
		anchor := n.Value.GetToken().Value
		target, ok := c.anchors[anchor]
		if !ok {
			v.failf("no anchor &%s precedes this alias; define it, or quote text that starts with *", anchor)
			break
		}
		alias := *target
		alias.name, alias.line = name, v.line
		v = &alias
	default:
		v.failf("%s cannot be %s; quote it if it is text", name, node.GetToken().Value)
	}
	return v
}

func (c converter) addField(parent *value, pair *ast.MappingValueNode) {
	token := pair.Key.GetToken()
	field := c.convert(pair.Value, token.Value)
	field.line = token.Position.Line
	parent.addField(field)
}
