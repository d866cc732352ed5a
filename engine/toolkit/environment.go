package toolkit

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/jsontext"
	"atelier/engine/tool"
)

// The system refuses to start a program whose environment is too large.
const (
	maxArgumentBytes  = 64 << 10
	maxArgumentsBytes = 192 << 10
)

var (
	inherited     = regexp.MustCompile(`^(PATH|HOME|LANG|LANGUAGE|LC_\w+)=`)
	notInVariable = regexp.MustCompile(`\W`)
)

// childEnvironment is what every program inherits, and the variables named for this one.
func childEnvironment(named map[string]string) []string {
	// Never nil, which would hand the program the whole environment.
	env := slices.DeleteFunc(append([]string{}, os.Environ()...), func(entry string) bool { return !inherited.MatchString(entry) })
	for name, value := range named {
		env = append(env, name+"="+value)
	}
	return env
}

// callEnvironment adds what a program is told of the call that runs it.
func callEnvironment(ctx context.Context, call tool.Call, named map[string]string) ([]string, error) {
	values, err := json.Marshal(graph.RunContextOf(ctx))
	return append(childEnvironment(named), "ATELIER_CALL_ID="+call.ID, "ATELIER_CONTEXT="+jsontext.Plain(values)), err
}

// environment is all that the program sees. An argument that a variable cannot
// hold, for its size or a NUL, is on the standard input only.
func (c Command) environment(ctx context.Context, call tool.Call) ([]string, error) {
	env, err := callEnvironment(ctx, call, c.Env)
	if err != nil {
		return nil, err
	}

	var args map[string]json.RawMessage
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return nil, fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	taken, err := parameterVariables(c.Parameters)
	if err != nil {
		return nil, err
	}
	room := maxArgumentsBytes
	for _, name := range slices.Sorted(maps.Keys(args)) {
		variable, err := taken.claim(name)
		if err != nil {
			return nil, err
		}
		value, ok := scalar(args[name])
		entry := variable + "=" + value
		if ok && len(entry) <= min(maxArgumentBytes, room) && !strings.ContainsRune(value, 0) {
			env = append(env, entry)
			room -= len(entry)
		}
	}
	return env, nil
}

// variables maps each ATELIER_ARG_ variable to the argument that it carries.
type variables map[string]string

// parameterVariables reserves the variables of a schema's properties, so that
// an undeclared AMOUNT, which nothing checks, cannot stand in for amount.
func parameterVariables(parameters json.RawMessage) (variables, error) {
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if err := json.Unmarshal(parameters, &schema); err != nil {
		return nil, fmt.Errorf("parameters: %w", err)
	}
	taken := variables{}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if _, err := taken.claim(name); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (v variables) claim(argument string) (string, error) {
	variable := "ATELIER_ARG_" + strings.ToUpper(notInVariable.ReplaceAllString(argument, "_"))
	if owner, ok := v[variable]; ok && owner != argument {
		return "", fmt.Errorf("the arguments %q and %q would share the variable %s: use only %[1]q", owner, argument, variable)
	}
	v[variable] = argument
	return variable, nil
}

// scalar returns a string's text, and a number or boolean as it was written.
func scalar(value json.RawMessage) (string, bool) {
	switch value[0] {
	case '{', '[', 'n':
		return "", false
	case '"':
		var text string
		err := json.Unmarshal(value, &text)
		return text, err == nil
	}
	return string(value), true
}
