package project

import (
	"encoding/json"
	"path/filepath"
	"regexp"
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
		known: []string{agent.RequestApproval().Name},
		reserved: []string{
			"write_todos", "execute", "web_search", "fetch_url",
			"ls", "read_file", "write_file", "edit_file", "glob", "grep",
		},
	}
	toolKeys = vocabulary{
		noun:     "key",
		known:    []string{"name", "description", "parameters", "run", "env", "timeout", "idempotent"},
		reserved: []string{"http"},
	}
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
	case v.is(kindText) && strings.Contains(v.scalar, "/"):
		v.failf("%s names an MCP server's tools, which are %s; remove it", v.scalar, unsupported)
	case v.is(kindText):
		return agent.RequestApproval(), v.oneOf(builtInTools) != ""
	case v.expect(kindMap, "a built-in tool's name, or a map with name, description and run") && v.checkKeys(toolKeys):
		return p.readCommand(v, folder)
	}
	return tool.Tool{}, false
}

func (p *project) readCommand(v *value, folder string) (tool.Tool, bool) {
	faults := len(v.file.faults)
	command := toolkit.Command{
		ToolSpec: llm.ToolSpec{
			Name:        v.require("name", "send_email").text(),
			Description: v.require("description", "Sends one email.").text(),
			Parameters:  json.RawMessage(`{"type":"object","properties":{}}`),
		},
		Run:        readCommandLine(v.require("run", "[python3, send_email.py]")),
		Env:        p.readVariables(v.get("env")),
		Timeout:    readDuration(v.get("timeout")),
		Idempotent: v.get("idempotent").boolean(),
	}
	if parameters := v.get("parameters"); parameters.expect(kindMap, "a JSON Schema, as in {type: object, properties: {to: {type: string}}}") {
		command.Parameters = parameters.toJSON()
	}
	if len(v.file.faults) > faults {
		return tool.Tool{}, false
	}
	var t tool.Tool
	var err error
	if command.Dir, err = filepath.Abs(folder); err == nil {
		t, err = command.Tool()
	}
	if err != nil {
		v.failf("%v", err)
	}
	return t, err == nil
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
	if !v.is(kindText) || !variableName.MatchString(v.scalar) {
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
