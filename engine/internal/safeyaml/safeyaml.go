// Package safeyaml parses YAML that may be anything, and says on which line it is wrong.
package safeyaml

import (
	"errors"
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	// MaxDepth bounds a file's nesting, whose square is the memory that the parser takes.
	MaxDepth = 100
	// maxAliased bounds what a file's aliases stand for, in bytes.
	maxAliased = 4 << 20
)

// Fault is what is wrong with a text. Line is 1 if no other is known.
type Fault struct {
	Line    int
	Message string
}

// Parse returns a tree that is safe to walk with its aliases expanded.
func Parse(text string, options ...parser.Option) (file *ast.File, fault *Fault) {
	defer contain(&fault)
	if fault := checkDepth(lexer.Tokenize(text)); fault != nil {
		return nil, fault
	}
	file, err := parser.ParseBytes([]byte(text), 0, options...)
	if err != nil {
		return nil, faultOf(err)
	}
	scale := &scale{anchors: map[string]int{}}
	for _, doc := range file.Docs {
		ast.Walk(scale, doc.Body)
	}
	return file, scale.fault
}

// Unmarshal is yaml.Unmarshal of a text that Parse takes.
func Unmarshal[T any](text string, into *T) (fault *Fault) {
	defer contain(&fault)
	if _, fault := Parse(text); fault != nil {
		return fault
	}
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		return faultOf(err)
	}
	return nil
}

// contain, when deferred, makes a fault of the library's panic on a text that it did not foresee.
func contain(fault **Fault) {
	if recover() != nil {
		*fault = &Fault{1, "the parser cannot read it, perhaps for a tag or an anchor without a value"}
	}
}

func faultOf(err error) *Fault {
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		return &Fault{located.GetToken().Position.Line, located.GetMessage()}
	}
	return &Fault{1, err.Error()}
}

// checkDepth counts the open brackets, and the columns at which the open blocks start.
func checkDepth(tokens token.Tokens) *Fault {
	var columns []int
	brackets := 0
	for _, t := range tokens {
		switch start := t; t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if t.Type == token.MappingValueType && t.Prev != nil {
				start = t.Prev
			}
			for len(columns) > 0 && columns[len(columns)-1] >= start.Position.Column {
				columns = columns[:len(columns)-1]
			}
			if brackets == 0 {
				columns = append(columns, start.Position.Column)
			}
		default:
		}
		if brackets+len(columns) > MaxDepth {
			return &Fault{t.Position.Line, fmt.Sprintf("it nests more than %d levels deep", MaxDepth)}
		}
	}
	return nil
}

// scale weighs a tree as it would be with its aliases expanded.
type scale struct {
	// anchors has each one's weight, or -1 while it is being weighed.
	anchors        map[string]int
	total, aliased int
	fault          *Fault
}

// Visit implements ast.Visitor.
func (s *scale) Visit(node ast.Node) ast.Visitor {
	if node == nil || s.fault != nil {
		return nil
	}
	switch n := node.(type) {
	case *ast.AnchorNode:
		name, before := n.Name.GetToken().Value, s.total
		s.anchors[name] = -1
		ast.Walk(s, n.Value)
		s.anchors[name] = s.total - before
		return nil
	case *ast.AliasNode:
		weight := s.anchors[n.Value.GetToken().Value]
		s.total, s.aliased = s.total+weight, s.aliased+weight
		if weight < 0 {
			s.fault = &Fault{n.GetToken().Position.Line, "an alias stands inside its own anchor"}
		} else if s.aliased > maxAliased {
			s.fault = &Fault{n.GetToken().Position.Line, fmt.Sprintf("its aliases stand for more than %d MB", maxAliased>>20)}
		}
		return nil
	}
	s.total += 1 + len(node.GetToken().Value)
	return s
}
