package scripted

import (
	"errors"
	"fmt"
	"io/fs"
	pathpkg "path"
	"reflect"
	"regexp"

	"github.com/expr-lang/expr/checker/nature"
	"github.com/goccy/go-yaml/ast"

	"atelier/engine/internal/textfile"
	"atelier/engine/llm"
)

// Load reads a rules file, as docs/testing.md describes it. Every
// expression is checked now, and an error names the path and the line.
func Load(fsys fs.FS, path string) (llm.Model, error) {
	data, err := fs.ReadFile(fsys, path)
	if err != nil {
		return nil, fmt.Errorf("read the rules file: %w", err)
	}
	source, garbled := textfile.Decode(data)
	if garbled > 0 {
		return nil, position{path, garbled}.errorf("this is not UTF-8 text: save the file as UTF-8")
	}
	if line, message := textfile.StrayInYAML(source); line > 0 {
		return nil, position{path, line}.errorf("%s", message)
	}
	m, err := parseRules(path, source)
	if fault, ok := errors.AsType[ruleError](err); ok {
		return nil, fmt.Errorf("%w%s", err, textfile.Hint(source, fault.line))
	}
	return m, err
}

func parseRules(path, source string) (llm.Model, error) {
	entries, err := parseYAML(path, source)
	if err != nil {
		return nil, err
	}
	name := pathpkg.Base(path)
	m := &model{name: "scripted:" + name, fallback: fmt.Sprintf(beyondRules, name)}
	shared := scope{types: givenTypes(), lets: map[string]*binding{}}
	for _, entry := range entries {
		keys, err := entry.only("a rule", "each", "let", "when", "delay", "pace", "say", "call", "fail", "continue")
		if err != nil {
			return nil, err
		}
		if let, ok := keys["let"]; ok && len(keys) == 1 {
			if err := shared.readLet(let, true); err != nil {
				return nil, err
			}
			continue
		}
		r, err := shared.clone().readRule(entry.at(), keys)
		if err != nil {
			return nil, err
		}
		m.rules = append(m.rules, r)
	}
	if len(m.rules) == 0 {
		return nil, position{path, 1}.errorf(`there are no rules: add one, such as "- say: Hello"`)
	}
	free := llm.SettingsOf(m)
	free.Price = &llm.Price{}
	return llm.With(m, free), nil
}

// readRule adds the rule's own names to s.
func (s scope) readRule(at position, keys map[string]node) (rule, error) {
	var r rule
	var err error
	if r.each, err = optional(keys, "each", s.readEach); err != nil {
		return rule{}, err
	}
	if let, ok := keys["let"]; ok {
		if err := s.readLet(let, false); err != nil {
			return rule{}, err
		}
	}
	var errs [7]error
	r.when, errs[0] = optional(keys, "when", s.readWhen)
	r.delay, errs[1] = optional(keys, "delay", node.duration)
	r.pace, errs[2] = optional(keys, "pace", node.duration)
	r.say, errs[3] = optional(keys, "say", s.readTemplate)
	r.calls, errs[4] = optional(keys, "call", s.readCalls)
	r.fail, errs[5] = optional(keys, "fail", s.readTemplate)
	r.continues, errs[6] = optional(keys, "continue", node.flag)
	if err := errors.Join(errs[:]...); err != nil {
		return rule{}, err
	}
	switch {
	case r.say == nil && len(r.calls) == 0 && r.fail == nil:
		return rule{}, at.errorf("this rule does nothing: add say, call or fail")
	case r.fail != nil && (len(r.calls) > 0 || r.continues):
		return rule{}, at.errorf("a rule that fails cannot also call or continue: remove one of them")
	}
	return r, nil
}

// optional reads a key, or gives the zero value if it is absent.
func optional[T any](keys map[string]node, key string, read func(node) (T, error)) (v T, err error) {
	if n, ok := keys[key]; ok {
		return read(n)
	}
	return v, nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// readLet adds the names to s one by one, so that each sees those above it.
func (s scope) readLet(n node, shared bool) error {
	fields, err := n.fields("let")
	if err != nil {
		return err
	}
	for _, f := range fields {
		if !identifier.MatchString(f.key) {
			return f.at.errorf("%q cannot be a name: use letters, digits and underscores", f.key)
		}
		if _, taken := s.types[f.key]; taken || f.key == itemName {
			return f.at.errorf("the name %s is taken: choose another", f.key)
		}
		e, err := s.readExpression(f.value)
		if err != nil {
			return err
		}
		s.define(&binding{name: f.key, value: e, shared: shared})
	}
	return nil
}

// readEach adds the item's name to s.
func (s scope) readEach(n node) (*expression, error) {
	e, err := s.readKind(n, reflect.Slice, "each needs a list")
	if err != nil {
		return nil, err
	}
	items := e.resultType().nature
	s.types[itemName] = inferred{items.Elem(new(nature.Cache))}
	return e, nil
}

func (s scope) readWhen(n node) (*expression, error) {
	return s.readKind(n, reflect.Bool, "when needs true or false")
}

// readKind refuses an expression that is known to give another kind of value.
func (s scope) readKind(n node, want reflect.Kind, need string) (*expression, error) {
	e, err := s.readExpression(n)
	if err != nil {
		return nil, err
	}
	if got := e.program.Node().Type(); got.Kind() != want && got.Kind() != reflect.Interface {
		return nil, e.at.errorf("%s, and this gives %s", need, got.Kind())
	}
	return e, nil
}

func (s scope) readExpression(n node) (*expression, error) {
	source, err := n.text()
	if err != nil {
		return nil, err
	}
	return s.compile(source, n.at())
}

func (s scope) readTemplate(n node) (*template, error) {
	source, err := n.text()
	if err != nil {
		return nil, err
	}
	return s.template(source, n.at())
}

// readCalls reads one call, or a list of them.
func (s scope) readCalls(n node) ([]call, error) {
	items, ok := n.list()
	if !ok {
		items = []node{n}
	}
	calls := make([]call, len(items))
	for i, item := range items {
		keys, err := item.only("a call", "tool", "args")
		if err != nil {
			return nil, err
		}
		c := call{at: item.at()}
		if c.tool, err = optional(keys, "tool", s.readTemplate); err != nil {
			return nil, err
		}
		if c.tool == nil {
			return nil, c.at.errorf(`this call names no tool: add "tool: <name>"`)
		}
		if c.args, err = optional(keys, "args", s.readObject); err != nil {
			return nil, err
		}
		calls[i] = c
	}
	return calls, nil
}

func (s scope) readObject(n node) (object, error) {
	fields, err := n.fields("args")
	if err != nil {
		return nil, err
	}
	o := object{}
	for _, f := range fields {
		if o[f.key], err = s.readValue(f.value); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (s scope) readValue(n node) (value, error) {
	switch v := n.ast.(type) {
	case *ast.MappingNode:
		return s.readObject(n)
	case *ast.SequenceNode:
		l := make(list, len(v.Values))
		for i, item := range v.Values {
			var err error
			if l[i], err = s.readValue(node{n.file, item}); err != nil {
				return nil, err
			}
		}
		return l, nil
	case *ast.IntegerNode:
		return constant{v.Value}, nil
	case *ast.FloatNode:
		return constant{v.Value}, nil
	case *ast.BoolNode:
		return constant{v.Value}, nil
	case *ast.NullNode:
		return constant{}, nil
	default:
		return s.readTemplate(n)
	}
}
