package agent

import (
	"encoding/json"
	"time"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// Config describes an agent.
type Config struct {
	// Name has 1 to 64 letters, digits, hyphens and underscores.
	Name string
	// Description is what a supervisor reads when it chooses. A subagent must have one.
	Description string
	// Prompt is the system prompt.
	Prompt string
	// Model may be nil in a subagent, which then uses the delegating agent's.
	Model llm.Model
	Tools []tool.Tool
	// DefaultTools adds the file tools, and task with the general-purpose subagent.
	DefaultTools bool
	// Workspace is the folder on disk that holds the agent's files. Without one
	// they are its inline caller's, or else in the thread's state.
	Workspace string
	// Mounts shows folders on disk among the files, read-only, each at a path
	// such as /skills. Inline subagents see them too, unless they use the same path.
	Mounts map[string]string
	// Permissions bind the file tools, its subagents' too. The first rule that
	// covers a path decides, and a path that none covers is allowed.
	Permissions []files.Rule
	// Skills is a folder on disk that has <skill>/SKILL.md for each skill. The
	// prompt lists them, and read_file finds them under /skills. See CheckSkills.
	Skills string
	// Memory names files, such as /memories/notes.md, whose text joins the prompt.
	// They and the skills are read once for each run.
	Memory []string
	// Gates names the tools whose calls a person reviews first. A subagent's
	// tool of the same name is gated too.
	Gates      map[string]Gate
	Subagents  []Subagent
	Middleware []Middleware
	// Keys are state keys beside Messages, for middleware to use.
	Keys []graph.Key
	// Summarize changes when a long conversation is summarised.
	Summarize Summarize
	// ResponseFormat is a JSON Schema that the agent's final answer must fit. The
	// answer is kept under StructuredResponse. See SchemaOf and ResponseOf.
	ResponseFormat json.RawMessage
	// Secrets are values, by name, that are replaced by ${NAME} wherever a tool's
	// result or a model's error repeats them. They hold for its subagents too.
	Secrets map[string]string
	// Limits bound this agent's own work, and Budget all that a person's message to it sets off.
	Limits Limits
	Budget Allowance
	// Timeout stops a run of this agent, on a thread or as a task, that has worked
	// for so long. Waiting for a person or a slot does not count. 0 is no bound.
	Timeout time.Duration
	// Starters are messages that the Studio offers with one click.
	Starters []Starter
	// Schedules start threads of this agent at set times.
	Schedules []Schedule
	// Profile is shown on the agent's page in the Studio.
	Profile Profile
}

// Starter is a prepared message.
type Starter struct {
	Label   string
	Message string
}

// Subagent is an agent that another one delegates to. By default it runs
// inline, through the tool named task.
type Subagent struct {
	Agent *Agent
	// AsTool offers an inline subagent as a tool of its own name, taking query.
	AsTool bool
	// Output is what an inline subagent hands back. The default is LastMessage.
	Output Output
	// Async runs the subagent as a task, in the background on its own thread.
	Async bool
	// Mode is what the subagent is told. The default is Isolated.
	Mode Mode
	// UpdateStrategy is what a correction does to a busy task. The default is UpdateInterrupt.
	UpdateStrategy UpdateStrategy
}

// Mode chooses what a subagent starts with.
type Mode string

// The modes of a subagent.
const (
	Isolated Mode = "isolated" // its job alone
	// Fork adds a copy of the conversation so far and, inline, the supervisor's prompt.
	Fork Mode = "fork"
)

// Output chooses an inline subagent's report.
type Output string

// The reports of an inline subagent.
const (
	LastMessage Output = "last_message" // its final answer
	FullHistory Output = "full_history" // a digest of all its messages
)

// UpdateStrategy chooses what a correction does to a busy task.
type UpdateStrategy string

// The update strategies.
const (
	UpdateInterrupt UpdateStrategy = "interrupt" // stop the current run
	UpdateEnqueue   UpdateStrategy = "enqueue"   // wait behind it
)
