package agent

import (
	"slices"

	"atelier/engine/llm"
)

// The tools through which an agent delegates, inline and to the background.
const (
	TaskTool      = taskTool
	StartTaskTool = "start_async_task"
)

// Profile is what a person may want to know of an agent, and its loop does not use.
type Profile struct {
	// File is where the agent is defined.
	File string
	// ModelOptions holds settings that only the model's provider acts on, such as temperature.
	ModelOptions map[string]string
	// Servers are the MCP servers that its tools come from, as they were when it was built.
	Servers []Server
}

// Server is the health of an MCP server.
type Server struct {
	Name   string
	Status ServerStatus
	// Detail says what is wrong, and how to mend it.
	Detail string
	// Tools names those that the agent has from the server.
	Tools []string
}

// ServerStatus says whether a server can be used.
type ServerStatus string

// The statuses of a server.
const (
	ServerStarting  ServerStatus = "starting"
	ServerConnected ServerStatus = "connected"
	ServerDown      ServerStatus = "down"
	ServerDisabled  ServerStatus = "disabled"
)

// Subagents returns those of the Config, and the general-purpose one if the agent has it.
func (a *Agent) Subagents() []Subagent {
	if !a.HasLoop() {
		return slices.Clone(a.config.Subagents)
	}
	return slices.Clone(a.subagents)
}

// HasLoop reports whether the agent is the model and tool loop, and not a graph of one's own.
func (a *Agent) HasLoop() bool { return a.tools != nil }

// Tools returns what the model is told of each tool that it can call, built in or not. The slice must not be changed.
func (a *Agent) Tools() []llm.ToolSpec { return a.specs }

// HasTool reports whether the model can call a tool of this name, built in or not.
func (a *Agent) HasTool(name string) bool { return a.tools[name] != nil }
