package toolkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"atelier/engine/llm"
	"atelier/engine/tool"
)

// MCPTool is one of a server's tools.
type MCPTool struct {
	tool.Tool
	// Remote is the server's own name for it.
	Remote string
}

const (
	maxNameLength   = 64
	maxPrefixLength = 32
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// MCPToolPrefix returns how the names of a server's tools start.
func MCPToolPrefix(server string) string {
	prefix := notInName.ReplaceAllString(server, "_")
	if prefix == "" || prefix[0] <= '9' { // Gemini takes no digit or hyphen first
		prefix = "_" + prefix
	}
	return prefix[:min(len(prefix), maxPrefixLength)] + "_"
}

// MCPToolName returns the name that a model sees: server_tool. If that has to be
// changed to suit every provider, a hash keeps it apart from others. It depends
// on nothing else in the server's list, so a gate stays with its tool.
func MCPToolName(server, remote string) string {
	prefix := MCPToolPrefix(server)
	name := prefix + notInName.ReplaceAllString(remote, "_")
	if name == prefix+remote && len(name) <= maxNameLength {
		return name
	}
	sum := sha256.Sum256([]byte(remote))
	suffix := fmt.Sprintf("_%x", sum[:3])
	return name[:min(len(name), maxNameLength-len(suffix))] + suffix
}

// listedTool is what is kept of a server's entry, with no secret in it.
type listedTool struct {
	llm.ToolSpec
	ReadOnly   bool `json:"read_only"`
	Idempotent bool `json:"idempotent"`
}

func newListedTool(t *mcp.Tool, secrets masker) listedTool {
	hints := cmp.Or(t.Annotations, &mcp.ToolAnnotations{})
	if t.InputSchema == nil {
		t.InputSchema = map[string]any{}
	}
	if schema, ok := t.InputSchema.(map[string]any); ok {
		if schema["type"] == nil {
			schema["type"] = "object"
		}
		if schema["properties"] == nil {
			schema["properties"] = map[string]any{}
		}
		dropForeignPatterns(schema)
	}
	parameters, _ := json.Marshal(t.InputSchema) // it came from JSON
	description := cmp.Or(t.Description, t.Title, hints.Title, t.Name)
	return listedTool{
		ToolSpec:   llm.ToolSpec{Name: t.Name, Description: secrets.Mask(description), Parameters: secrets.maskJSON(parameters)},
		ReadOnly:   hints.ReadOnlyHint,
		Idempotent: hints.IdempotentHint,
	}
}

// dropForeignPatterns leaves to the server the patterns that Go cannot run, such
// as the look-ahead in Zod's for an email address.
func dropForeignPatterns(schema any) {
	switch node := schema.(type) {
	case []any:
		for _, item := range node {
			dropForeignPatterns(item)
		}
	case map[string]any:
		if pattern, ok := node["pattern"].(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				delete(node, "pattern")
			}
		}
		for _, member := range node {
			dropForeignPatterns(member)
		}
	}
}

// bind makes tools of a server's list.
func (c *MCPClient) bind(server MCPServer, listed []listedTool) (tools []MCPTool, skipped []string) {
	identity := server.identity()
	taken := map[string]bool{}
	for _, entry := range listed {
		t := MCPTool{Remote: entry.Name, Tool: tool.Tool{
			ToolSpec:   entry.ToolSpec,
			Idempotent: entry.ReadOnly || entry.Idempotent,
			Version:    fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %t %t", identity, entry.ToolSpec, entry.ReadOnly, entry.Idempotent))),
		}}
		t.Name = MCPToolName(c.name, entry.Name)
		t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			return c.call(ctx, t, entry.ReadOnly, call.Args)
		}
		if err := t.Validate(); err != nil {
			skipped = append(skipped, err.Error())
		} else if taken[t.Name] {
			skipped = append(skipped, fmt.Sprintf("tool %s: the server lists a second tool of this name", t.Name))
		} else {
			taken[t.Name] = true
			tools = append(tools, t)
		}
	}
	slices.SortFunc(tools, func(a, b MCPTool) int { return cmp.Compare(a.Name, b.Name) })
	return tools, skipped
}

// identity is the part of a tool's Version that says where it runs. As for a
// Command, a new key or a moved project leaves it as it was.
func (s MCPServer) identity() string {
	secrets := newMasker(s.Secrets)
	words := []string{secrets.Mask(s.URL)}
	for _, word := range s.Run {
		words = append(words, secrets.Mask(word))
	}
	return fmt.Sprintf("%q %q %q", words, slices.Sorted(maps.Keys(s.Env)), slices.Sorted(maps.Keys(s.Headers)))
}

func (t MCPTool) same(other MCPTool) bool { return t.Name == other.Name && t.Version == other.Version }

func (s MCPStatus) equal(other MCPStatus) bool {
	return s.Listed == other.Listed && fmt.Sprint(s.Err) == fmt.Sprint(other.Err) &&
		slices.Equal(s.Skipped, other.Skipped) && slices.EqualFunc(s.Tools, other.Tools, MCPTool.same)
}

// readMCPCache and writeMCPCache ignore failure: without the cache, the tools
// only come a little later.
func readMCPCache(path string) (listed []listedTool) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &listed) != nil {
		return nil
	}
	return listed
}

func writeMCPCache(path string, listed []listedTool) {
	data, err := json.Marshal(listed)
	if path == "" || err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	if draft := path + ".new"; os.WriteFile(draft, data, 0o600) == nil {
		_ = os.Rename(draft, path)
	}
}
