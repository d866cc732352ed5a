package project

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"

	"atelier/engine/graph"
)

// condition is a gate's when. Expr alone would call `args.amount == 5` false for
// a missing amount or for "5", and let the call through. So each operand is
// checked as it is used, and a doubtful one is an error, which gates the call.
type condition struct {
	program *vm.Program
}

type conditionEnv struct {
	Args    map[string]any `expr:"args"`
	Context map[string]any `expr:"context"`
}

// No condition can name these functions, since it is first compiled without them.
const (
	knownFunction   = "$known"
	compareFunction = "$compare"
)

var comparisons = map[string]func(a, b any) bool{
	"==": runtime.Equal, "!=": func(a, b any) bool { return !runtime.Equal(a, b) },
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
	"in": runtime.In,
}

// readCondition returns nil after a fault.
func readCondition(v *value) *condition {
	if !v.expect(kindText, "a condition, as in args.amount > 100") || v.text() == "" {
		return nil
	}
	source := v.text()
	// The run itself does without AsBool, which turns nil into false.
	_, err := expr.Compile(source, expr.Env(conditionEnv{}), expr.AsBool())
	var program *vm.Program
	if err == nil {
		program, err = expr.Compile(source, expr.Env(conditionEnv{}), expr.Optimize(false), expr.Patch(operandGuard{}),
			expr.Function(knownFunction, func(p ...any) (any, error) { return p[1], checkKnown(p[0].(string), p[1]) }),
			expr.Function(compareFunction, func(p ...any) (any, error) { return p[0].(comparison).apply(p[1], p[2]) }))
	}
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		place := fmt.Sprintf("column %d", located.Column+1)
		if strings.Contains(source, "\n") {
			place = fmt.Sprintf("line %d, %s", located.Line, place)
		}
		v.failf("when: %s, at %s of the condition; write it over args and context, as in args.amount > 100", located.Message, place)
	} else if err != nil {
		v.failf("when: %v; write a condition that is true or false, as in args.amount > 100", err)
	}
	if err != nil {
		return nil
	}
	return &condition{program}
}

func (c *condition) holds(ctx context.Context, args json.RawMessage) (bool, error) {
	values, err := json.Marshal(graph.RunContextOf(ctx))
	if err != nil {
		return false, err
	}
	var env conditionEnv
	if env.Args, err = operands(args); err != nil {
		return false, fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	if env.Context, err = operands(values); err != nil {
		return false, err
	}
	result, err := expr.Run(c.program, env)
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		err = errors.New(located.Message)
	}
	if err != nil {
		return false, err
	}
	verdict, ok := result.(bool)
	if !ok {
		return false, fmt.Errorf("the condition gave %s, and not true or false", kindOf(result))
	}
	return verdict, nil
}

func operands(object json.RawMessage) (values map[string]any, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	err := decoder.Decode(&values)
	convertNumbers(values)
	return values, err
}

// inexact stands for a number that a float64 would round, perhaps across a limit.
type inexact struct{}

// convertNumbers makes every number a float64, which cannot wrap around as an int can.
func convertNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, entry := range v {
			v[key] = convertNumbers(entry)
		}
	case []any:
		for i, entry := range v {
			v[i] = convertNumbers(entry)
		}
	case json.Number:
		number, err := v.Float64()
		if err != nil || math.Abs(number) > 1<<53 {
			return inexact{}
		}
		written, ok := new(big.Rat).SetString(v.String())
		kept, _ := new(big.Rat).SetString(strconv.FormatFloat(number, 'g', -1, 64))
		if !ok || written.Cmp(kept) != 0 {
			return inexact{}
		}
		return number
	}
	return v
}

// operandGuard rewrites a condition so that it checks its operands. A test for
// nil, and the left of ??, are how a condition allows for a missing value.
type operandGuard struct{}

func (operandGuard) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		_, leftIsNil := n.Left.(*ast.NilNode)
		_, rightIsNil := n.Right.(*ast.NilNode)
		switch {
		case n.Operator == "??" || leftIsNil || rightIsNil:
		case comparisons[n.Operator] != nil:
			_, listed := n.Right.(*ast.ArrayNode)
			c := comparison{n.Operator, describe(n.Left), describe(n.Right), listed}
			ast.Patch(node, callOf(compareFunction, &ast.ConstantNode{Value: c}, n.Left, n.Right))
		default:
			guard(&n.Left)
			guard(&n.Right)
		}
	case *ast.UnaryNode:
		guard(&n.Node)
	case *ast.PredicateNode:
		guard(&n.Node)
	case *ast.ConditionalNode:
		guard(&n.Cond)
	case *ast.BuiltinNode:
		for i := range n.Arguments {
			guard(&n.Arguments[i])
		}
	}
}

// guard wraps a node that can give a value from the arguments as it is.
func guard(node *ast.Node) {
	switch (*node).(type) {
	case *ast.MemberNode, *ast.ChainNode, *ast.PointerNode, *ast.IdentifierNode, *ast.BuiltinNode, *ast.ConditionalNode:
		ast.Patch(node, callOf(knownFunction, &ast.StringNode{Value: describe(*node)}, *node))
	}
}

func callOf(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

// describe quotes a node for a person, unless guards are already woven into it.
func describe(node ast.Node) string {
	text := node.String()
	if strings.Contains(text, knownFunction) || strings.Contains(text, compareFunction) || text == "#" {
		return "a value in the condition"
	}
	return text
}

func checkKnown(name string, v any) error {
	switch v := v.(type) {
	case nil:
		return fmt.Errorf("%s is missing or null", name)
	case inexact:
		return fmt.Errorf("%s has too many digits to compare exactly", name)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Errorf("%s is not a finite number", name)
		}
	}
	return nil
}

// comparison is an operator that takes only values of one kind.
type comparison struct {
	operator, left, right string
	// listed marks a list that the condition spells out, which may mix kinds.
	listed bool
}

func (c comparison) apply(left, right any) (bool, error) {
	if err := errors.Join(checkKnown(c.left, left), checkKnown(c.right, right)); err != nil {
		return false, err
	}
	others := []any{right}
	if c.operator == "in" {
		others, _ = right.([]any)
		if span, ok := right.([]int); ok && len(span) > 0 {
			if number, ok := left.(float64); ok && number != math.Trunc(number) {
				return false, fmt.Errorf("%s is not a whole number, and a range holds only those", c.left)
			}
			others = []any{span[0]}
		}
	}
	alike := func(other any) bool { return kindOf(other) == kindOf(left) }
	if !c.listed || !slices.ContainsFunc(others, alike) {
		for _, other := range others {
			if !alike(other) {
				return false, fmt.Errorf("%s is %s, and cannot be compared with %s (%s)", c.left, kindOf(left), kindOf(other), c.right)
			}
		}
	}
	return comparisons[c.operator](left, right), nil
}

func kindOf(v any) kind {
	switch value := reflect.ValueOf(v); {
	case v == nil:
		return "nothing"
	case v == inexact{}:
		return "a number with too many digits"
	case value.CanInt() || value.CanFloat():
		return kindNumber
	case value.Kind() == reflect.String:
		return kindText
	case value.Kind() == reflect.Bool:
		return kindBool
	case value.Kind() == reflect.Slice:
		return kindList
	case value.Kind() == reflect.Map:
		return kindMap
	}
	return kind(fmt.Sprintf("a %T", v))
}
