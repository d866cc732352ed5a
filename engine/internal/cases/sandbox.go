package cases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// errNoStandIn is what the model gets in place of a result.
var errNoStandIn = errors.New("this is not available now. Do not try it again")

// sandbox makes a copy of a team that reaches nothing outside but what its case allows.
type sandbox struct {
	*Case
	misses *missList
	// workspaces has the copy of each workspace.
	workspaces map[string]string
	built      map[string]*agent.Agent
	results    dealer[Result]
}

// standsIn reports whether a stand-in takes a subagent's place. One without a loop
// runs elsewhere, where none of its tools could be held back.
func (c *Case) standsIn(a *agent.Agent) bool {
	return len(c.StandIns[a.Name()]) > 0 || (!a.HasLoop() && !slices.Contains(c.Allowed, a.Name()))
}

// acting lists the agents that can run in the case: not the stand-ins, nor those that only they would call.
func (c *Case) acting(root *agent.Agent) []*agent.Agent {
	team := []*agent.Agent{root}
	for i := 0; i < len(team); i++ {
		for _, sub := range team[i].Config().Subagents {
			if !c.standsIn(sub.Agent) && !slices.Contains(team, sub.Agent) {
				team = append(team, sub.Agent)
			}
		}
	}
	return team
}

func (s *sandbox) enclose(a *agent.Agent, isRoot bool) (_ *agent.Agent, err error) {
	if built := s.built[a.Name()]; built != nil {
		return built, nil
	}
	config := a.Config()
	if !isRoot && s.standsIn(a) {
		// It keeps its tools, since a gate above may name them.
		config.Model = llm.With(understudy{s, a.Name()}, llm.Settings{Price: &llm.Price{}})
		config.ResponseFormat, config.Summarize = nil, agent.Summarize{}
	} else if !a.HasLoop() {
		return a, nil
	}
	config.Schedules = nil
	if !s.RealWorkspace {
		config.Workspace = s.workspaces[config.Workspace]
	}
	config.Tools, config.Subagents = slices.Clone(config.Tools), slices.Clone(config.Subagents)
	for i, t := range config.Tools {
		if Outside(t) {
			config.Tools[i].Run = s.intercept(t)
		}
	}
	for i, sub := range config.Subagents {
		if config.Subagents[i].Agent, err = s.enclose(sub.Agent, false); err != nil {
			return nil, err
		}
	}
	s.built[a.Name()], err = agent.New(config)
	return s.built[a.Name()], err
}

func (s *sandbox) intercept(t tool.Tool) func(context.Context, tool.Call) (tool.Result, error) {
	return func(ctx context.Context, call tool.Call) (tool.Result, error) {
		entry := s.results.deal(s.StandIns[t.Name], call.Args, nil)
		if entry == nil && slices.Contains(s.Allowed, t.Name) {
			return t.Run(ctx, call)
		}
		text, err := s.give(entry, t.Name, call.Args)
		return tool.Result{Text: text}, err
	}
}

// give returns an entry's result. With no entry, it fails the case.
func (s *sandbox) give(entry *Entry[Result], name string, args json.RawMessage) (string, error) {
	switch entries := s.StandIns[name]; {
	case entry != nil && entry.Value.Failed:
		return "", errors.New(entry.Value.Text)
	case entry != nil:
		return entry.Value.Text, nil
	case len(entries) > 0:
		s.misses.add(entries[0].Place, "%s was called with %s, which none of its stand-ins fits; it did not run", name, showJSON(args))
	default:
		s.misses.add(s.Place, "%s was called with %s, and did not run; if the call is right, give it a result under stand_ins, or list it under allow", name, showJSON(args))
	}
	return "", fmt.Errorf("%s: %w", name, errNoStandIn)
}

// understudy is the model of a subagent's stand-in, which reports at once.
type understudy struct {
	*sandbox
	agent string
}

func (understudy) Name() string { return "test:stand-in" }

func (u understudy) Generate(_ context.Context, req llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	var job string
	for _, m := range req.Messages {
		if m.Spoken() {
			job = m.Text
		}
	}
	args := object(JobArgument, job)
	text, err := u.give(u.results.deal(u.StandIns[u.agent], args, nil), u.agent, args)
	return llm.Message{Role: llm.AI, Text: text}, err
}
