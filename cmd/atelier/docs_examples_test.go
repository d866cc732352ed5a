package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// otherLanguages are those of the blocks that are no file of a project.
var otherLanguages = []string{"go", "sh", "console", "text", "python", "js", "nginx"}

var (
	// namedFile is a first line that says where a YAML block is saved.
	namedFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	skillName = regexp.MustCompile(`^---\nname: (\S+)\n`)
	modelKey  = regexp.MustCompile(`(?m)^model:`)
)

const exampleAgent = "agents/example/AGENTS.md"

// exampleNeighbours are the tools, subagents and servers that examples name without showing them.
var exampleNeighbours = map[string]string{
	".mcp.json":                   `{"mcpServers": {"files": {"command": "files"}, "shop": {"command": "shop"}}}`,
	"tools/refund.yaml":           "{description: Refunds., run: [echo], parameters: {type: object, properties: {amount: {type: number}}}}",
	"tools/send_email.yaml":       "{description: Sends., run: [echo], parameters: {type: object, properties: {to: {type: array}, attachment: {type: string}}}}",
	"agents/scout/AGENTS.md":      "---\ndescription: Scouts.\n---\n",
	"agents/billing/AGENTS.md":    "---\ndescription: Bills.\n---\n",
	"agents/researcher/AGENTS.md": "---\ndescription: Researches.\n---\n",
}

// agentWith returns an agent's file with that front matter, and a model if it has none.
func agentWith(frontMatter string) string {
	if !modelKey.MatchString(frontMatter) {
		frontMatter += "model: compatible:example\n"
	}
	return "---\n" + frontMatter + "---\nHelp.\n"
}

// exampleFiles returns the files that put a block into a project, or nil if it is of no known kind.
func exampleFiles(block codeBlock) map[string]string {
	code := block.code
	switch named, skill := namedFile.FindStringSubmatch(code), skillName.FindStringSubmatch(code); {
	case block.language == "markdown" && skill != nil:
		return map[string]string{exampleAgent: agentWith(""), "agents/example/skills/" + skill[1] + "/SKILL.md": code}
	case block.language == "markdown" && strings.HasPrefix(code, "---\n"):
		return map[string]string{exampleAgent: code}
	case block.language == "json":
		var file struct{ MCPServers map[string]any }
		if json.Unmarshal([]byte(code), &file) != nil || file.MCPServers == nil {
			return nil
		}
		tools := "tools:\n" // only the entries that an agent names are checked
		for name := range file.MCPServers {
			tools += "  - " + name + "/*\n"
		}
		return map[string]string{exampleAgent: agentWith(tools), ".mcp.json": code}
	case block.language != "yaml":
		return nil
	case named != nil && (path.Dir(named[1]) == "tools" || path.Base(path.Dir(named[1])) == "tests"):
		return map[string]string{exampleAgent: agentWith(""), named[1]: code}
	case strings.HasPrefix(code, "- "):
		return map[string]string{exampleAgent: agentWith("model: scripted:rules.yaml\n"), "agents/example/rules.yaml": code}
	}
	return map[string]string{exampleAgent: agentWith(code)}
}

// isPayload reports whether a block is the JSON of a request or a notice.
func isPayload(block codeBlock) bool {
	var payload struct{ Type, Event string }
	return block.language == "json" && json.Unmarshal([]byte(block.code), &payload) == nil && payload.Type+payload.Event != ""
}

func TestDocsProjectFilesLoad(t *testing.T) {
	t.Parallel()
	// A test case is for an agent of a built-in project.
	templateOf := map[string]string{"# agents/helpdesk/": "helpdesk", "# agents/supervisor/": "briefs"}
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if slices.Contains(otherLanguages, block.language) || isPayload(block) {
				continue
			}
			t.Run(fmt.Sprint(path.Base(block.page), ":", block.line), func(t *testing.T) {
				files, dir := exampleFiles(block), t.TempDir()
				require.NotNil(t, files, "no rule checks this block of the language %q:\n%s", block.language, block.code)
				for name, content := range exampleNeighbours {
					if strings.Contains(block.code, neighbourName(name)) {
						put(t, dir, name, content)
					}
				}
				for start, template := range templateOf {
					if strings.HasPrefix(block.code, start) {
						dir = t.TempDir()
						succeed(t, "init", dir, "--template", template)
					}
				}
				for name, content := range files {
					put(t, dir, name, content)
				}
				succeed(t, "check", "--offline", dir)
			})
		}
	}
}

// neighbourName returns the word by which an example names one of exampleNeighbours.
func neighbourName(file string) string {
	if file == ".mcp.json" {
		return "shop/"
	}
	return strings.TrimSuffix(strings.Split(file, "/")[1], ".yaml")
}

// fragmentScope declares what a fragment of Go may use without declaring it.
const fragmentScope = `
var (
	ctx                                    context.Context
	eng                                    *engine.Engine
	config                                 engine.Config
	mux                                    *http.ServeMux
	model, other                           llm.Model
	g                                      *graph.Graph
	key, threadID, checkpointID, messageID string
)
`

var fragmentImports = []string{
	"context", "net/http", "atelier/engine", "atelier/engine/agent", "atelier/engine/files", "atelier/engine/graph", "atelier/engine/llm",
	"atelier/engine/llm/anthropic", "atelier/engine/tool", "atelier/engine/toolkit", "atelier/handlers",
}

// goFile returns a block as a file whose errors name the page and line. A
// fragment becomes the body of a function that returns an error.
func goFile(t *testing.T, block codeBlock) string {
	t.Helper()
	code := fmt.Sprintf("//line /%s:%d\n%s", block.page, block.line, block.code)
	if strings.HasPrefix(block.code, "package ") {
		return code
	}
	function := "func _() error {\n" + code
	parsed, err := parser.ParseFile(token.NewFileSet(), "", "package example\n"+function+"}"+fragmentScope, 0)
	require.NoError(t, err)
	for _, statement := range parsed.Decls[0].(*ast.FuncDecl).Body.List {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			for _, variable := range assignment.Lhs { // a fragment may leave its results unused
				if name := variable.(*ast.Ident).Name; name != "_" {
					function += "_ = " + name + "\n"
				}
			}
		}
	}
	used := map[string]bool{}
	for node := range ast.Preorder(parsed) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[types.ExprString(selector.X)] = true
		}
	}
	file := "package example\n"
	for _, imported := range fragmentImports {
		if used[path.Base(imported)] {
			file += fmt.Sprintf("import %q\n", imported)
		}
	}
	return file + fragmentScope + function + "return nil\n}\n"
}

// The blocks are compiled in a module of their own, so they can use only what a user can.
func TestDocsGoCompiles(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs(repositoryRoot)
	require.NoError(t, err)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		return string(content)
	}
	dir := t.TempDir()
	put(t, dir, "go.sum", read("go.sum"))
	put(t, dir, "go.mod", strings.Replace(read("go.mod"), "module atelier", "module examples", 1)+
		fmt.Sprintf("require atelier v0.0.0\nreplace atelier => %q\n", root))
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if block.language == "go" {
				put(t, dir, fmt.Sprintf("%s-%d/example.go", path.Base(block.page), block.line), goFile(t, block))
			}
		}
	}
	// With the same setting as this test, the module's packages are already in the build cache.
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	// Unlike go build, this compiles a program without the slow work of linking it.
	build := exec.CommandContext(t.Context(), "go", "list", "-export", "-buildvcs=false", fmt.Sprint("-race=", race), "./...")
	build.Dir = dir
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "examples/go.md-")
}
