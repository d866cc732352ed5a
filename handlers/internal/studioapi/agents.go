package studioapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers/internal/wire"
	"atelier/web"
)

func (s *server) mountAgents() {
	wire.Route(s.router, "GET /studio/info", "Get the server's version and features", func(echo.Context, wire.None) (info, error) {
		return info{engine.Version(), "Atelier", len(s.engine.Agents()), capabilities}, nil
	})
	wire.Route(s.router, "GET /studio/agents", "List the agents", s.listAgents)
	route(s, "GET", "/graph", "Get the nodes and edges that an agent's page draws", showGraph)
	route(s, "GET", "/schemas", "Get the schemas of an agent's input and output", showSchemas)
	route(s, "GET", "/config", "Get an agent's prompt, model, tools and gates", showConfig)
}

type info struct {
	Version      string   `json:"version"`
	Title        string   `json:"platform_title"`
	AgentCount   int      `json:"agent_count"`
	Capabilities []string `json:"capabilities"`
}

type listedAgent struct {
	Name         string   `json:"name"`
	Slug         string   `json:"slug"`
	Description  string   `json:"description"`
	Version      string   `json:"version"`
	Framework    string   `json:"framework"`
	Capabilities []string `json:"capabilities"`
	HasGraph     bool     `json:"has_graph"`
	HasConfig    bool     `json:"has_config"`
	HasPrompts   bool     `json:"has_prompts"`
}

// onlyVersion is the version of every agent and prompt.
const onlyVersion = "v1"

func (s *server) listAgents(echo.Context, wire.None) (list []listedAgent, _ error) {
	for _, a := range s.engine.Agents() {
		list = append(list, listedAgent{a.Name(), a.Name(), a.Description(), onlyVersion, "atelier", capabilities, true, true, a.Config().Prompt != ""})
	}
	return wire.List(list), nil
}

type drawing struct {
	Agent      string      `json:"agent_name"`
	Nodes      []node      `json:"nodes"`
	Edges      []edge      `json:"edges"`
	EntryPoint string      `json:"entry_point"`
	EndPoints  []string    `json:"end_points"`
	Metadata   wire.Object `json:"metadata"`
}

type node struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Metadata about  `json:"metadata"`
}

type about struct {
	Caption    string `json:"caption,omitempty"`
	Parent     string `json:"parent,omitempty"`
	Gated      bool   `json:"gated,omitempty"`
	Background bool   `json:"background,omitempty"`
}

type edge struct {
	ID        string      `json:"id"`
	Source    string      `json:"source"`
	Target    string      `json:"target"`
	Condition *string     `json:"condition"`
	Metadata  wire.Object `json:"metadata"`
}

type clusters struct {
	Open   string `json:"-" query:"open"`
	Closed string `json:"-" query:"closed"`
}

func showGraph(_ echo.Context, a *agent.Agent, in clusters) (drawing, error) {
	diagram, err := web.NewDiagram(a, web.GraphView{Open: in.Open, Closed: in.Closed})
	if err != nil {
		return drawing{}, err
	}
	out := drawing{Agent: a.Name(), EntryPoint: graph.Start, EndPoints: []string{graph.End}, Metadata: wire.Object{}}
	connect := func(from, to, label string, metadata wire.Object) {
		out.Edges = append(out.Edges, edge{"edge_" + strconv.Itoa(len(out.Edges)), from, to, orNull(label), metadata})
	}
	boxes, lines := diagram.Outline()
	for _, line := range lines {
		connect(line.From, line.To, line.Label, wire.Object{})
	}
	for _, b := range boxes {
		kind := cmp.Or(map[string]string{"join": "condition"}[b.Kind], b.Kind)
		out.Nodes = append(out.Nodes, node{b.ID, b.Name, kind, about{b.Caption, b.Parent, b.Gated, b.Background}})
		if b.Parent != "" { // This shape has no clusters.
			connect(b.Parent, b.ID, "", wire.Object{"contains": wire.JSON(true)})
		}
	}
	return out, nil
}

type schemas struct {
	Input  json.RawMessage `json:"input_schema"`
	Output json.RawMessage `json:"output_schema"`
}

func showSchemas(_ echo.Context, a *agent.Agent, _ wire.None) (schemas, error) {
	input := wire.Schema(a.Graph().InputSchema())
	if a.Graph().Takes(agent.Messages) {
		input = json.RawMessage(`{"type":"object","required":["query"],"properties":{"query":{"type":"string"}}}`)
	}
	return schemas{input, wire.Schema(a.Graph().StateSchema())}, nil
}

type configured struct {
	Agent  string `json:"agent"`
	Config config `json:"config"`
}

type config struct {
	Description string   `json:"description"`
	Prompt      string   `json:"prompt"`
	Model       *string  `json:"model"`
	Tools       []string `json:"tools"`
	Subagents   []string `json:"subagents"`
	Gated       []string `json:"interrupt_on"`
}

func showConfig(_ echo.Context, a *agent.Agent, _ wire.None) (configured, error) {
	own := a.Config()
	out := config{Description: own.Description, Prompt: own.Prompt, Tools: []string{}, Subagents: []string{}, Gated: wire.List(slices.Sorted(maps.Keys(own.Gates)))}
	if own.Model != nil {
		out.Model = orNull(own.Model.Name())
	}
	for _, t := range own.Tools {
		out.Tools = append(out.Tools, t.Name)
	}
	for _, sub := range a.Subagents() {
		out.Subagents = append(out.Subagents, sub.Agent.Name())
	}
	return configured{a.Name(), out}, nil
}
