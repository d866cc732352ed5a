package scripted

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

// position is a line of a rules file.
type position struct {
	file string
	line int
}

func (p position) errorf(format string, args ...any) error {
	return ruleError{p, fmt.Sprintf(format, args...)}
}

// ruleError is a fault at a line of a rules file.
type ruleError struct {
	position
	message string
}

func (e ruleError) Error() string { return fmt.Sprintf("%s:%d: %s", e.file, e.line, e.message) }

// down returns the position n lines further on.
func (p position) down(n int) position { return position{p.file, p.line + n} }

// expression is a compiled expr program.
type expression struct {
	at      position
	program *vm.Program
	// needs lists the lets that it names. No other is worked out for it.
	needs []*binding
}

// binding is a value named by let.
type binding struct {
	name  string
	value *expression
	// shared marks a let that stands outside any rule.
	shared bool
}

// scope holds the names that an expression may use.
type scope struct {
	types types.Map
	lets  map[string]*binding
}

func (s scope) clone() scope { return scope{maps.Clone(s.types), maps.Clone(s.lets)} }

func (s scope) define(b *binding) {
	s.types[b.name] = b.value.resultType()
	s.lets[b.name] = b
}

func (s scope) compile(source string, at position) (*expression, error) {
	// The optimiser moves some nodes to where ast.Walk does not look.
	options := append([]expr.Option{expr.Env(s.types), expr.Optimize(false)}, functions...)
	program, err := expr.Compile(source, options...)
	if err != nil {
		if strings.HasPrefix(err.Error(), "unknown name") {
			names := strings.Join(slices.Sorted(maps.Keys(s.types)), ", ")
			return nil, fmt.Errorf("%w; define it above with let, or use one of: %s", located(err, at), names)
		}
		return nil, located(err, at)
	}
	found := inspector{lets: s.lets}
	root := program.Node()
	ast.Walk(&root, &found)
	if found.badPattern != nil {
		return nil, at.errorf("%v", found.badPattern)
	}
	return &expression{at: at, program: program, needs: found.needs}, nil
}

func (e *expression) eval(f *frame) (any, error) {
	for _, b := range e.needs {
		v, err := f.resolve(b)
		if err != nil {
			return nil, err
		}
		f.env[b.name] = v
	}
	v, err := expr.Run(e.program, f.env)
	if err != nil {
		return nil, located(err, e.at)
	}
	return v, nil
}

// resultType lets the expressions that use this one's value be checked too.
func (e *expression) resultType() inferred { return inferred{*e.program.Node().Nature()} }

// inferred is a type that expr's checker worked out.
type inferred struct{ nature nature.Nature }

func (t inferred) Nature() nature.Nature       { return t.nature }
func (t inferred) Equal(other types.Type) bool { return t.String() == other.String() }
func (t inferred) String() string              { return t.nature.String() }

// located restates an error of expr with its line in the rules file.
func located(err error, at position) error {
	if inner, ok := errors.AsType[*file.Error](err); ok {
		return at.down(max(inner.Line-1, 0)).errorf("%s", inner.Message)
	}
	return at.errorf("%v", err)
}

// inspector finds the lets that an expression names, and checks the patterns
// that are written out in it.
type inspector struct {
	lets       map[string]*binding
	needs      []*binding
	badPattern error
}

func (v *inspector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if b := v.lets[n.Value]; b != nil {
			v.needs = append(v.needs, b)
		}
	case *ast.CallNode:
		if !slices.Contains(patternFunctions, n.Callee.String()) || len(n.Arguments) < 2 {
			return
		}
		if pattern, ok := n.Arguments[1].(*ast.StringNode); ok {
			_, err := regexp.Compile(pattern.Value)
			v.badPattern = errors.Join(v.badPattern, err)
		}
	}
}
