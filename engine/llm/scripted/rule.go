package scripted

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"atelier/engine/llm"
)

// rule is one entry of a rules file. Any of its pointers may be nil.
type rule struct {
	each, when  *expression
	say, fail   *template
	calls       []call
	delay, pace time.Duration
	// continues lets later rules add to the same reply.
	continues bool
}

// call is a tool call whose arguments are still to be worked out.
type call struct {
	at   position
	tool *template
	args object
}

// apply reports whether the rule holds, and what it then adds to the reply.
func (r rule) apply(f *frame) (a action, holds bool, err error) {
	items, err := r.items(f)
	if err != nil {
		return action{}, false, err
	}
	a = action{delay: r.delay, pace: r.pace}
	for _, item := range items {
		inner := f.enter(item)
		ok, err := r.holds(inner)
		if err != nil {
			return action{}, false, err
		}
		if !ok {
			continue
		}
		holds = true
		if err := r.addTo(&a, inner); err != nil {
			return action{}, false, err
		}
	}
	return a, holds, nil
}

// items lists what the rule is tried on. Without each, it is tried once.
func (r rule) items(f *frame) ([]any, error) {
	if r.each == nil {
		return []any{nil}, nil
	}
	v, err := r.each.eval(f)
	if err != nil || v == nil {
		return nil, err
	}
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice {
		return nil, r.each.at.errorf("each needs a list, and got %v", v)
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = list.Index(i).Interface()
	}
	return items, nil
}

func (r rule) holds(f *frame) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	v, err := r.when.eval(f)
	if err != nil {
		return false, err
	}
	ok, isBool := v.(bool)
	if !isBool {
		return false, r.when.at.errorf("when needs true or false, and got %v: compare it with something", v)
	}
	return ok, nil
}

func (r rule) addTo(a *action, f *frame) error {
	if r.say != nil {
		text, err := r.say.text(f)
		if err != nil {
			return err
		}
		a.text = paragraphs(a.text, text)
	}
	for _, c := range r.calls {
		made, err := c.toolCall(f)
		if err != nil {
			return err
		}
		a.calls = append(a.calls, made)
	}
	if r.fail != nil {
		cause, err := r.fail.text(f)
		if err != nil {
			return err
		}
		a.failure = errors.Join(a.failure, errors.New(cause))
	}
	return nil
}

func (c call) toolCall(f *frame) (llm.ToolCall, error) {
	name, err := c.tool.text(f)
	if err != nil {
		return llm.ToolCall{}, err
	}
	args, err := c.args.eval(f)
	if err != nil {
		return llm.ToolCall{}, err
	}
	encoded, err := json.Marshal(args)
	if err != nil {
		return llm.ToolCall{}, c.at.errorf("the arguments of %s are not JSON: %v", name, err)
	}
	return llm.ToolCall{Name: name, Args: encoded}, nil
}
