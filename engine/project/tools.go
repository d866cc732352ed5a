package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

var (
	builtInTools = vocabulary{
		noun:  "built-in tool",
		known: []string{agent.RequestApproval().Name, agent.WriteTodosName, execute, webSearch, fetchURL},
	}
	toolKeys = vocabulary{
		noun:  "key",
		known: []string{"name", "description", "parameters", "run", "env", "http", "timeout", "idempotent"},
	}
	// pastedKey has a run of letters and digits that is too long for a word.
	pastedKey    = regexp.MustCompile(`[A-Za-z0-9]{28}`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (p *project) readTools(v *value, folder string) []tool.Tool {
	var tools []tool.Tool
	lines := map[string]int{}
	for _, entry := range v.list("[request_approval]") {
		t, ok := p.readTool(entry, folder)
		if !ok {
			continue
		}
		if line, taken := lines[t.Name]; taken {
			entry.failf("the tool %s is already listed on line %d; rename or remove one", t.Name, line)
		}
		lines[t.Name] = entry.line
		tools = append(tools, t)
	}
	return tools
}

func (p *project) readTool(v *value, folder string) (tool.Tool, bool) {
	switch {
	case v.is(kindText):
		return p.namedTool(v)
	case v.get("tool") != nil:
		if name := v.get("tool").oneOf(settableTools); name != "" {
			return p.readWebTool(name, v)
		}
	case v.get("name") != nil && settableTools.check(v.get("name").scalar) == nil && v.get("description") == nil:
		v.failf("to give the built-in %s settings, write tool: %[1]s in place of name", v.get("name").scalar)
	case v.expect(kindMap, "a tool's name, or a map with name, description, and run or http") && v.checkKeys(toolKeys):
		return p.readOwnTool(v, "", folder)
	}
	return tool.Tool{}, false
}

// namedTool finds a shared or built-in tool. A shared tool's faults are its own file's.
func (p *project) namedTool(v *value) (tool.Tool, bool) {
	names := slices.Concat(builtInTools.known, slices.Sorted(maps.Keys(p.shared)))
	if !slices.Contains(names, v.scalar) && slices.Contains(agent.FileToolNames(), v.scalar) {
		v.failf("the file tools come together, unless default_tools is false; remove %s from tools", v.scalar)
		return tool.Tool{}, false
	}
	tools := vocabulary{noun: "tool", known: names, instead: map[string]string{}}
	for _, server := range p.servers.names() {
		if remote, ok := strings.CutPrefix(v.scalar, toolkit.MCPToolPrefix(server)); ok || v.scalar == server {
			if !ok {
				remote = everyTool
			}
			tools.instead[v.scalar] = "an MCP server's tools are written with a slash, as in " + server + "/" + remote
		}
	}
	name := v.oneOf(tools)
	if shared, found := p.shared[name]; found {
		return shared, shared.Run != nil
	}
	if webTools.check(name) == nil {
		return p.readWebTool(name, v)
	}
	if name == agent.WriteTodosName {
		return agent.WriteTodos(), true
	}
	return agent.RequestApproval(), name != ""
}

// readOwnTool reads a command or an HTTP tool. Without a name, v must give one.
func (p *project) readOwnTool(v *value, name, folder string) (tool.Tool, bool) {
	faults := len(v.file.faults)
	if name == "" {
		name = v.require("name", "send_email").text()
	}
	spec := llm.ToolSpec{
		Name:        name,
		Description: v.require("description", "Sends one email.").text(),
		Parameters:  json.RawMessage(`{"type":"object","properties":{}}`),
	}
	if parameters := v.get("parameters"); parameters.expect(kindMap, "a JSON Schema, as in {type: object, properties: {to: {type: string}}}") {
		spec.Parameters = parameters.toJSON()
	}
	var build func() (tool.Tool, error)
	switch run, request := v.get("run"), v.get("http"); {
	case run != nil && request != nil:
		request.failf("a tool has either run or http; remove one")
	case run != nil:
		build = p.readCommand(v, spec, folder)
	case request != nil:
		build = p.readHTTP(v, spec)
	default:
		v.failf("%s lacks run or http; add one, as in run: [python3, send_email.py] or http: %s", v.name, httpExample)
	}
	if len(v.file.faults) > faults {
		return tool.Tool{}, false
	}
	t, err := build()
	if err != nil {
		v.failf("%v", err)
	}
	return t, len(v.file.faults) == faults
}

// readCommand returns a function that makes the tool, for when reading found no fault.
func (p *project) readCommand(v *value, spec llm.ToolSpec, folder string) func() (tool.Tool, error) {
	command := toolkit.Command{
		ToolSpec:   spec,
		Run:        readCommandLine(v.get("run")),
		Env:        p.readVariables(v.get("env")),
		Timeout:    readDuration(v.get("timeout")),
		Idempotent: v.get("idempotent").boolean(),
	}
	return func() (_ tool.Tool, err error) {
		if command.Dir, err = filepath.Abs(folder); err != nil {
			return tool.Tool{}, err
		}
		p.checkProgram(v.get("run"), command)
		return command.Tool()
	}
}

// toolLack is something that the machine is missing, and the setting that needs it.
type toolLack struct {
	at  *value
	err error
}

// withLacks reports the lacks, and makes each call of t fail in the same words.
func withLacks(t tool.Tool, lacks []toolLack) tool.Tool {
	var errs []error
	for _, lack := range lacks {
		err := fmt.Errorf("the tool %s cannot run: %w", t.Name, lack.err)
		if !slices.ContainsFunc(errs, func(other error) bool { return other.Error() == err.Error() }) {
			lack.at.lackf("%v", err)
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		t.Run = func(context.Context, tool.Call) (tool.Result, error) { return tool.Result{}, errors.Join(errs...) }
	}
	return t
}

// readCommandLine takes numbers and booleans as they were written: [sleep, 1.50].
func readCommandLine(v *value) []string {
	var words []string
	for _, word := range v.list("[python3, send_email.py]") {
		if !word.is(kindText) && !word.is(kindNumber) && !word.is(kindBool) {
			word.mismatch("text (in quotes, if need be)")
		}
		words = append(words, word.scalar)
	}
	return words
}

// readVariables leaves out a variable that is not set, as a shell would.
func (p *project) readVariables(v *value) map[string]string {
	values := map[string]string{}
	for _, entry := range v.list("[SMTP_URL]") {
		name := readVariableName(entry)
		if value, ok := p.env.Lookup(name); ok {
			values[name] = value
		}
	}
	return values
}

// readVariableName does not repeat a wrong value, which may be the secret itself.
func readVariableName(v *value) string {
	if v == nil {
		return ""
	}
	if !v.is(kindText) || !variableName.MatchString(v.scalar) || pastedKey.MatchString(v.scalar) && strings.ToUpper(v.scalar) != v.scalar {
		v.failf("%s must be the name of an environment variable, as in MY_KEY; put its value in .env", v.name)
		return ""
	}
	return v.scalar
}

func readDuration(v *value) time.Duration {
	if v == nil {
		return 0
	}
	duration, err := time.ParseDuration(v.scalar)
	if err != nil || duration <= 0 {
		v.mismatch("a length of time with its unit, as in 30s or 5m")
	}
	return duration
}
