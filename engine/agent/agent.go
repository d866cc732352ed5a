// Package agent builds the model and tool loop as a graph, with gates,
// subagents, tasks and middleware.
package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/internal/secret"
	"atelier/engine/llm"
)

// The two nodes of every agent's loop.
const (
	ModelNode = "model"
	ToolsNode = "tools"
)

// maxDepth bounds a chain of delegation.
const maxDepth = 8

// Messages is the state key that holds the conversation.
var Messages = graph.NewList("messages", func(m llm.Message) string { return m.ID })

// Agent is a named graph that an engine can run. It is safe for concurrent use.
type Agent struct {
	config Config
	graph  *graph.Graph
	tools  map[string]*boundTool
	specs  []llm.ToolSpec
	// prompt is what each model call is sent, unless middleware changes it.
	prompt host.Prompt
	// format is nil without a ResponseFormat.
	format *responseFormat
	// depth counts the levels of subagents below this agent.
	depth   int
	secrets secret.Masker
	// subagents are those of the config, and the general-purpose one.
	subagents []Subagent
	// general marks the general-purpose subagent itself.
	general bool
	// remote is nil for an agent that runs here.
	remote host.Remote
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// New checks an agent's description and builds its loop.
func New(config Config) (*Agent, error) {
	if !validName.MatchString(config.Name) {
		return nil, fmt.Errorf("agent name %q: use 1 to 64 letters, digits, hyphens and underscores", config.Name)
	}
	return build(&Agent{config: config})
}

func build(a *Agent) (*Agent, error) {
	config := a.config
	a.tools, a.secrets = map[string]*boundTool{}, secret.New(config.Secrets)
	for _, step := range []func() error{a.checkSpending, a.checkSchedules, a.checkSubagents, a.checkFiles, a.checkSkillTools, a.checkMemory, a.addGeneralPurpose, a.bindTools, a.bindFormat, a.config.Summarize.check, a.addToolGates, a.checkGates, a.buildLoop} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("agent %s: %w", config.Name, err)
		}
	}
	a.prompt = newPrompt(config.Prompt, a.specs)
	return a, nil
}

// FromGraph makes an agent of a graph of one's own. To take text from a person
// or a supervisor, the graph needs the key Messages.
func FromGraph(g *graph.Graph, description string) *Agent {
	a := &Agent{config: Config{Name: g.Name(), Description: description}, graph: g}
	a.adoptNodes()
	return a
}

// WithTimeout returns a copy of the agent with that Config.Timeout, for one that FromGraph made.
func (a *Agent) WithTimeout(timeout time.Duration) *Agent {
	timed := *a
	timed.config.Timeout = timeout
	return &timed
}

// Name returns the agent's name.
func (a *Agent) Name() string { return a.config.Name }

// Description returns what the agent is for.
func (a *Agent) Description() string { return a.config.Description }

// Config returns what the agent was built from. Its slices and maps must not be changed.
func (a *Agent) Config() Config { return a.config }

// Graph returns the graph that the agent runs.
func (a *Agent) Graph() *graph.Graph { return a.graph }

func (a *Agent) checkSubagents() error {
	type use struct {
		name          string
		asTool, async bool
	}
	seen := map[use]bool{}
	for _, sub := range a.config.Subagents {
		if sub.Agent == nil {
			return errors.New("a subagent has no Agent")
		}
		name := sub.Agent.Name()
		var fault string
		switch {
		case sub.Agent.Description() == "":
			fault = "needs a description, which its supervisor reads when it chooses"
		case sub.Agent.graph.Check(Say("")) != nil:
			fault = "is a graph that cannot be given a job: add agent.Messages to its Keys"
		case seen[use{name, sub.AsTool, sub.Async}]:
			fault = "is listed twice: remove one"
		case !sub.Async && sub.Agent.remote != nil:
			fault = "runs on another server, and so in the background: set async"
		case sub.Async && (sub.AsTool || sub.Output != ""):
			fault = "runs in the background, so as_tool and output do not apply: remove them, or async"
		case !sub.Async && sub.UpdateStrategy != "":
			fault = "runs inline, so update_strategy does not apply: remove it, or set async"
		case !slices.Contains([]Output{"", LastMessage, FullHistory}, sub.Output):
			fault = fmt.Sprintf("has the output %q: use %s or %s", sub.Output, LastMessage, FullHistory)
		case !slices.Contains([]UpdateStrategy{"", UpdateInterrupt, UpdateEnqueue}, sub.UpdateStrategy):
			fault = fmt.Sprintf("has the update strategy %q: use %s or %s", sub.UpdateStrategy, UpdateInterrupt, UpdateEnqueue)
		case !slices.Contains([]Mode{"", Isolated, Fork}, sub.Mode):
			fault = fmt.Sprintf("has the mode %q: use %s or %s", sub.Mode, Isolated, Fork)
		case sub.Agent.depth == maxDepth:
			fault = fmt.Sprintf("already delegates %d levels deep, which is the limit: flatten the team", maxDepth)
		}
		if fault != "" {
			return fmt.Errorf("subagent %s %s", name, fault)
		}
		seen[use{name, sub.AsTool, sub.Async}] = true
		a.depth = max(a.depth, sub.Agent.depth+1)
	}
	return nil
}

func (a *Agent) checkGates() error {
	for _, name := range slices.Sorted(maps.Keys(a.config.Gates)) {
		if !a.reaches(name) {
			return fmt.Errorf("a gate names the tool %q, which neither it nor a subagent has; its tools are: %s", name, a.toolNames())
		}
		for _, decision := range a.config.Gates[name].Decisions {
			if !slices.Contains(allDecisions, decision) {
				return fmt.Errorf("the gate on %s allows %q: use approve, edit, reject or respond", name, decision)
			}
		}
	}
	return nil
}

// reaches reports whether the agent, or one below it, has the tool.
func (a *Agent) reaches(tool string) bool {
	return a.tools[tool] != nil || slices.ContainsFunc(a.config.Subagents, func(s Subagent) bool { return s.Agent.reaches(tool) })
}

func (a *Agent) toolNames() string {
	if len(a.specs) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(a.tools)), ", ")
}

// fingerprint names a text by its content.
func fingerprint(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
