package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"atelier/engine/tool"
)

// checkArguments finds what a gate's condition misspells: an argument, or one
// of an argument's enum values. A gate may cover several tools, and the
// condition need only fit one.
func checkArguments(when *value, tools []tool.Tool) (misfit error) {
	if when == nil {
		return nil
	}
	tree, err := parser.Parse(when.scalar)
	if err != nil {
		return nil // readCondition has said so
	}
	for _, t := range tools {
		check := spellingCheck{parameters: t.Parameters}
		if ast.Walk(&tree.Node, &check); check.err == nil {
			return nil
		}
		misfit = fmt.Errorf("when: %w", check.err)
	}
	return misfit
}

// schemaFields is a JSON Schema by keyword. It is nil where nothing is known.
type schemaFields map[string]json.RawMessage

func fieldsOf(object json.RawMessage) (fields schemaFields) {
	_ = json.Unmarshal(object, &fields) // a schema may also be true or false
	return fields
}

// closed reports whether the properties are all that a model is told of.
func (s schemaFields) closed() bool {
	opens := func(keyword string) bool { return s[keyword] != nil && string(s[keyword]) != "false" }
	return s["properties"] != nil && !slices.ContainsFunc([]string{
		"additionalProperties", "patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "$ref",
	}, opens)
}

type spellingCheck struct {
	parameters json.RawMessage
	err        error
}

func (c *spellingCheck) Visit(node *ast.Node) {
	c.schemaOf(*node)
	n, ok := (*node).(*ast.BinaryNode)
	if !ok {
		return
	}
	switch n.Operator {
	case "==", "!=":
		c.checkChoice(n.Left, n.Right)
		c.checkChoice(n.Right, n.Left)
	case "in":
		c.schemaOf(&ast.MemberNode{Node: n.Right, Property: n.Left}) // "name" in args
		if list, ok := n.Right.(*ast.ArrayNode); ok {
			for _, entry := range list.Nodes {
				c.checkChoice(n.Left, entry)
			}
		}
	}
}

// schemaOf follows a path such as args.customer.tier through the parameters.
func (c *spellingCheck) schemaOf(node ast.Node) schemaFields {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "args" {
			return fieldsOf(c.parameters)
		}
	case *ast.ChainNode:
		return c.schemaOf(n.Node)
	case *ast.MemberNode:
		parent := c.schemaOf(n.Node)
		name, ok := n.Property.(*ast.StringNode)
		if !ok {
			return fieldsOf(parent["items"])
		}
		properties := fieldsOf(parent["properties"])
		if parent.closed() && c.err == nil {
			c.err = vocabulary{noun: "argument", known: slices.Sorted(maps.Keys(properties))}.check(name.Value)
		}
		return fieldsOf(properties[name.Value])
	}
	return nil
}

func (c *spellingCheck) checkChoice(argument, literal ast.Node) {
	var choices []string
	text, ok := literal.(*ast.StringNode)
	if !ok || json.Unmarshal(c.schemaOf(argument)["enum"], &choices) != nil || c.err != nil {
		return
	}
	if err := (vocabulary{noun: "value", known: choices}).check(text.Value); err != nil {
		c.err = fmt.Errorf("%s: %w", argument, err)
	}
}
