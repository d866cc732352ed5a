package agent

import (
	"context"
	"slices"

	"atelier/engine/llm"
)

// GeneralPurpose names the subagent that Config.DefaultTools adds, unless an
// inline one of that name is listed.
const GeneralPurpose = "general-purpose"

const taskTool = "task"

// generalPurpose returns a subagent with this agent's tools and none of its
// subagents. It has the WrapTool middleware too, so that delegating gets round no guard.
func (a *Agent) generalPurpose() (*Agent, error) {
	config := Config{
		Name: GeneralPurpose,
		Description: "Does any job with the same tools as you. Use it when no other subagent fits, " +
			"and the job would take many steps whose details you do not need.",
		Prompt: "Another agent has handed you one job. Do it with your tools, and finish with a report that stands alone: " +
			"your last message is all that the other agent sees. Say plainly what you could not do.",
		Tools: slices.Clone(a.config.Tools), Skills: a.config.Skills, DefaultTools: true, Keys: a.config.Keys, Summarize: a.config.Summarize,
		Limits: a.config.Limits,
	}
	for i := range config.Tools {
		config.Tools[i].Gated = false // this agent's gates hold below it, conditions and all
	}
	for _, m := range a.config.Middleware {
		if m.WrapTool != nil {
			config.Middleware = append(config.Middleware, Middleware{Name: m.Name, WrapTool: m.WrapTool})
		}
	}
	return build(&Agent{config: config, general: true})
}

// addGeneralPurpose completes the subagents that the agent can delegate to.
func (a *Agent) addGeneralPurpose() error {
	a.subagents = a.config.Subagents
	listed := slices.ContainsFunc(a.subagents, func(s Subagent) bool { return s.Agent.Name() == GeneralPurpose && !s.Async })
	if !a.config.DefaultTools || a.general || listed {
		return nil
	}
	general, err := a.generalPurpose()
	a.subagents = append(slices.Clip(a.subagents), Subagent{Agent: general})
	return err
}

// mayDelegate is false for a subagent that names no subagents of its own. It
// would otherwise hand its job on to the general-purpose one.
func (a *Agent) mayDelegate(ctx context.Context) bool {
	runtime, _ := runtimeOf(ctx)
	return len(runtime.Delegators) == 0 || len(a.config.Subagents) > 0
}

// offered returns the tools that the model is told of.
func (a *Agent) offered(ctx context.Context) []llm.ToolSpec {
	specs := slices.Clone(a.specs)
	if t := a.tools[taskTool]; t != nil && t.delegates && !a.mayDelegate(ctx) {
		return slices.DeleteFunc(specs, func(spec llm.ToolSpec) bool { return spec.Name == taskTool })
	}
	return specs
}
