package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/llm"
)

// fact is a row of an agent's profile.
type fact struct{ name, value string }

type facts []fact

// add leaves out a fact that does not hold.
func (f *facts) add(holds bool, name, format string, args ...any) {
	if holds {
		*f = append(*f, fact{name, fmt.Sprintf(format, args...)})
	}
}

func modelFacts(cfg agent.Config) (f facts) {
	if cfg.Model == nil {
		return facts{{"Model", "That of the agent that delegates to it"}}
	}
	s := llm.SettingsOf(cfg.Model)
	f.add(true, "Model", "%s", cfg.Model.Name())
	for _, name := range slices.Sorted(maps.Keys(cfg.Profile.ModelOptions)) {
		f.add(true, strings.ToUpper(name[:min(len(name), 1)])+name[min(len(name), 1):], "%s", cfg.Profile.ModelOptions[name])
	}
	f.add(s.ContextWindow > 0, "Context window", "%d tokens", s.ContextWindow)
	f.add(s.MaxTokens > 0, "Longest reply", "%d tokens", s.MaxTokens)
	if s.Price != nil && *s.Price != (llm.Price{}) {
		f.add(true, "Price", "$%g in and $%g out, per million tokens", s.Price.Input, s.Price.Output)
	}
	f.add(true, "Retries", "%d", s.MaxRetries)
	for _, fallback := range s.Fallbacks {
		f.add(true, "Fallback", "%s", fallback.Name())
	}
	return f
}

func limitFacts(cfg agent.Config) (f facts) {
	f.add(cfg.Limits.ModelCalls > 0, "Model calls", "%d for each run or delegation", cfg.Limits.ModelCalls)
	f.add(cfg.Limits.ToolCalls > 0, "Tool calls", "%d for each run or delegation", cfg.Limits.ToolCalls)
	budget := []string{count(cmp.Or(cfg.Budget.ModelCalls, agent.DefaultBudget), "model call")}
	if cfg.Budget.Tokens > 0 {
		budget = append(budget, fmt.Sprint(cfg.Budget.Tokens, " tokens"))
	}
	if cfg.Budget.USD > 0 {
		budget = append(budget, fmt.Sprintf("$%g", cfg.Budget.USD))
	}
	f.add(true, "Budget", "%s for each message", strings.Join(budget, ", "))
	f.add(cfg.Summarize.MaxTokens > 0, "Summary", "at %d tokens", cfg.Summarize.MaxTokens)
	f.add(cfg.Summarize.MaxMessages > 0, "Summary", "at %d messages", cfg.Summarize.MaxMessages)
	return f
}

func setupFacts(cfg agent.Config) (f facts) {
	f.add(cfg.Profile.File != "", "Defined in", "%s", cfg.Profile.File)
	f.add(cfg.Workspace != "", "Workspace", "%s", cfg.Workspace)
	f.add(cfg.Skills != "", "Skills", "%s", cfg.Skills)
	f.add(len(cfg.Memory) > 0, "Memory", "%s", strings.Join(cfg.Memory, ", "))
	for _, m := range cfg.Middleware {
		f.add(true, "Middleware", "%s", m.Name)
	}
	return f
}

// gateRule is a gate that holds an agent's calls.
type gateRule struct {
	tool, decisions, condition string
	// setBy is the supervisor that sets it, whenever that one delegates to the agent. It is empty for the agent's own.
	setBy string
}

func gateRules(a *agent.Agent, all []*agent.Agent) (rules []gateRule) {
	for _, owner := range all {
		if !leads(owner, a) {
			continue
		}
		gates := owner.Config().Gates
		for _, tool := range slices.Sorted(maps.Keys(gates)) {
			gate := gates[tool]
			rule := gateRule{tool: tool, decisions: "approve, edit, reject, respond", condition: gate.Condition}
			if len(gate.Decisions) > 0 {
				rule.decisions = strings.ReplaceAll(strings.Trim(fmt.Sprint(gate.Decisions), "[]"), " ", ", ")
			}
			if gate.When != nil {
				rule.condition = cmp.Or(rule.condition, "a function in Go says so")
			}
			if owner != a {
				rule.setBy = owner.Name()
			}
			if owner == a || a.HasTool(tool) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// leads reports whether an agent is the other, or above it.
func leads(above, below *agent.Agent) bool {
	return above == below || slices.ContainsFunc(above.Config().Subagents, func(s agent.Subagent) bool { return leads(s.Agent, below) })
}

// builtInTools are the sets of tools that an agent has without naming them.
func builtInTools(a *agent.Agent) (sets []member) {
	chain := []agent.Config{a.Config()}
	if a.Config().DefaultTools {
		sets = append(sets, fileTools(chain))
	}
	if a.HasTool(agent.StartTaskTool) {
		sets = append(sets, backgroundTools(chain))
	}
	return sets
}

// manner says how a subagent is used.
func manner(of *agent.Agent, sub agent.Subagent) string {
	how := "inline"
	switch {
	case !of.HasLoop():
		return "a node"
	case sub.Agent.Remote() != nil:
		how = sub.Agent.Remote().Address()
	case sub.Async:
		how = "background"
	case sub.AsTool:
		how = "inline, as a tool"
	}
	if sub.Mode == agent.Fork {
		how += ", with the conversation"
	}
	return how
}

func serverStatus(s agent.ServerStatus) status {
	tones := map[agent.ServerStatus]tone{agent.ServerConnected: good, agent.ServerStarting: running, agent.ServerDown: bad}
	return status{cmp.Or(tones[s], quiet), string(s)}
}
