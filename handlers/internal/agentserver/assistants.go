package agentserver

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers/internal/wire"
)

func (s *server) mountAssistants(r *wire.Router) {
	wire.Route(r, "POST /assistants/search", "List the agents", s.searchAssistants)
	wire.Route(r, "POST /assistants/count", "Count the agents", func(_ echo.Context, in assistantSearch) (int, error) { return len(s.matching(in)), nil })
	wire.Route(r, "GET /assistants/:assistant_id", "Get an agent, by its assistant id or its name", aboutAgent(s, assistantOf))
	wire.Route(r, "GET /assistants/:assistant_id/graph", "Get an agent's own nodes and edges", aboutAgent(s, drawingOf))
	wire.Route(r, "GET /assistants/:assistant_id/schemas", "Get the schemas of an agent's input and state", aboutAgent(s, schemasOf))
}

func aboutAgent[Out any](s *server, describe func(*agent.Agent) Out) func(echo.Context, wire.None) (Out, error) {
	return func(c echo.Context, _ wire.None) (out Out, _ error) {
		a, err := s.agent(c.Param("assistant_id"))
		if err != nil {
			return out, err
		}
		return describe(a), nil
	}
}

type assistant struct {
	ID          string      `json:"assistant_id"`
	GraphID     string      `json:"graph_id"`
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Version     int         `json:"version"`
	Config      wire.Object `json:"config"`
	Context     wire.Object `json:"context"`
	Metadata    wire.Object `json:"metadata"`
	CreatedAt   time.Time   `json:"created_at"`
	UpdatedAt   time.Time   `json:"updated_at"`
}

// assistantID never changes for a name, since clients keep it.
func assistantID(name string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("atelier:agent:"+name)).String()
}

// loaded stands in for an assistant's times, which an agent does not have.
var loaded = time.Now().UTC()

func assistantOf(a *agent.Agent) assistant {
	return assistant{
		ID: assistantID(a.Name()), GraphID: a.Name(), Name: a.Name(), Description: a.Description(), Version: 1,
		Config: wire.Object{}, Context: wire.Object{}, Metadata: wire.Object{"created_by": wire.JSON("system")}, CreatedAt: loaded, UpdatedAt: loaded,
	}
}

// agent finds one by its assistant id or its name.
func (s *server) agent(id string) (*agent.Agent, error) {
	if uuid.Validate(id) == nil {
		for _, a := range s.engine.Agents() {
			if strings.EqualFold(assistantID(a.Name()), id) {
				return a, nil
			}
		}
	}
	return s.engine.Agent(id)
}

type assistantSearch struct {
	GraphID   string      `json:"graph_id,omitempty"`
	Name      string      `json:"name,omitempty"`
	Metadata  wire.Object `json:"metadata,omitempty"`
	Limit     int         `json:"limit,omitempty"`
	Offset    int         `json:"offset,omitempty"`
	SortBy    string      `json:"sort_by,omitempty"`
	SortOrder string      `json:"sort_order,omitempty"`
	Select    []string    `json:"select,omitempty"`
}

func (s *server) matching(in assistantSearch) (found []assistant) {
	for _, a := range s.engine.Agents() {
		one := assistantOf(a)
		if cmp.Or(in.GraphID, one.GraphID) == one.GraphID && strings.Contains(strings.ToLower(one.Name), strings.ToLower(in.Name)) && holds(one.Metadata, in.Metadata) {
			found = append(found, one)
		}
	}
	return found
}

// holds matches metadata that Atelier makes, whose values are plain.
func holds(metadata, wanted wire.Object) bool {
	for name, value := range wanted {
		if string(metadata[name]) != string(wire.JSON(value)) {
			return false
		}
	}
	return true
}

func (s *server) searchAssistants(c echo.Context, in assistantSearch) ([]json.RawMessage, error) {
	limit, err := wire.Page(in.Limit, in.Offset, 10)
	err = cmp.Or(err, wire.OneOf("sort_order", in.SortOrder, "asc", "desc"), wire.OneOf("sort_by", in.SortBy, "assistant_id", "graph_id", "name", "created_at", "updated_at"))
	if err != nil {
		return nil, err
	}
	found := s.matching(in)
	if in.SortBy == "assistant_id" {
		slices.SortFunc(found, func(a, b assistant) int { return strings.Compare(a.ID, b.ID) })
	}
	if in.SortOrder == "desc" {
		slices.Reverse(found)
	}
	paged(c, len(found), in.Offset, limit)
	found = found[min(len(found), in.Offset):]
	return selected(found[:min(len(found), limit)], in.Select)
}

func paged(c echo.Context, total, offset, limit int) {
	header := c.Response().Header()
	header.Set("X-Pagination-Total", strconv.Itoa(total))
	if total-offset > limit {
		header.Set("X-Pagination-Next", strconv.Itoa(offset+limit))
	}
}

type drawing struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

type node struct {
	ID   string      `json:"id"`
	Type string      `json:"type"`
	Data wire.Object `json:"data"`
}

type edge struct {
	Source      string `json:"source"`
	Target      string `json:"target"`
	Conditional bool   `json:"conditional"`
}

func drawingOf(a *agent.Agent) (d drawing) {
	links := a.Graph().Links()
	for _, link := range links {
		// Every agent's model may go round again, after a summary.
		if e := (edge{link.From, link.To, link.Conditional}); e != (edge{agent.ModelNode, agent.ModelNode, true}) && !slices.Contains(d.Edges, e) {
			d.Edges = append(d.Edges, e)
		}
	}
	for _, name := range slices.Concat([]string{graph.Start}, a.Graph().Nodes(), []string{graph.End}) {
		d.Nodes = append(d.Nodes, node{name, "runnable", wire.Object{"name": wire.JSON(name)}})
		if name != graph.End && !slices.ContainsFunc(links, func(l graph.Link) bool { return l.From == name }) {
			d.Edges = append(d.Edges, edge{Source: name, Target: graph.End})
		}
	}
	return d
}

type schemas struct {
	GraphID string          `json:"graph_id"`
	Input   json.RawMessage `json:"input_schema"`
	Output  json.RawMessage `json:"output_schema"`
	State   json.RawMessage `json:"state_schema"`
}

func schemasOf(a *agent.Agent) schemas {
	state := wire.Schema(a.Graph().StateSchema())
	return schemas{a.Name(), wire.Schema(a.Graph().InputSchema()), state, state}
}
