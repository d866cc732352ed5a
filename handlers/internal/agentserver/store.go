package agentserver

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

func (s *server) mountStore(r *wire.Router) {
	wire.Route(r, "PUT /store/items", "Add an item, or replace its value", func(c echo.Context, in newItem) (wire.None, error) {
		if err := refuseTTL(in.TTL); err != nil {
			return wire.None{}, err
		}
		return wire.None{}, s.engine.PutItem(c.Request().Context(), in.Namespace, in.Key, in.Value)
	})
	wire.Route(r, "DELETE /store/items", "Delete an item", func(c echo.Context, in address) (wire.None, error) {
		return wire.None{}, s.engine.DeleteItem(c.Request().Context(), in.Namespace, in.Key)
	})
	wire.Route(r, "GET /store/items", "Get an item, or null", s.item)
	wire.Route(r, "POST /store/items/search", "Find items, the last changed first", s.searchItems)
	wire.Route(r, "POST /store/namespaces", "List namespaces", s.namespaces)
}

type address struct {
	Namespace []string `json:"namespace"`
	Key       string   `json:"key"`
}

type newItem struct {
	Namespace []string        `json:"namespace"`
	Key       string          `json:"key"`
	Value     json.RawMessage `json:"value"`
	TTL       json.RawMessage `json:"ttl,omitempty"`
}

type item struct {
	Namespace []string        `json:"namespace"`
	Key       string          `json:"key"`
	Value     json.RawMessage `json:"value"`
	CreatedAt time.Time       `json:"created_at"`
	UpdatedAt time.Time       `json:"updated_at"`
}

type itemQuery struct {
	Namespace string `json:"-" query:"namespace"`
	Key       string `json:"-" query:"key"`
}

func (s *server) item(c echo.Context, in itemQuery) (*item, error) {
	found, err := s.engine.Item(c.Request().Context(), strings.Split(in.Namespace, "."), in.Key)
	if errors.Is(err, engine.ErrNotFound) {
		return nil, nil
	}
	return new(item(found)), err
}

type itemSearch struct {
	Prefix []string    `json:"namespace_prefix,omitempty"`
	Filter wire.Object `json:"filter,omitempty"`
	Limit  int         `json:"limit,omitempty"`
	Offset int         `json:"offset,omitempty"`
	// Query is not implemented.
	Query string `json:"query,omitempty"`
}

type items struct {
	Items []item `json:"items"`
}

var operator = regexp.MustCompile(`[{,]"\$\w+":`)

func (s *server) searchItems(c echo.Context, in itemSearch) (items, error) {
	out := items{[]item{}}
	limit, err := wire.Page(in.Limit, in.Offset, 10)
	if err != nil {
		return out, err
	}
	if in.Query != "" {
		return out, wire.Unsupported("a search by query", "use namespace_prefix and filter")
	}
	for _, wanted := range in.Filter {
		if operator.Match(wire.JSON(wanted)) {
			return out, wire.Unsupported("operators in a filter", "give the value that a member must have")
		}
	}
	found, err := s.engine.Items(c.Request().Context(), engine.ItemQuery{Prefix: in.Prefix, Filter: in.Filter, Limit: limit, Offset: in.Offset})
	for _, one := range found {
		out.Items = append(out.Items, item(one))
	}
	return out, err
}

type namespaceSearch struct {
	Prefix   []string `json:"prefix,omitempty"`
	Suffix   []string `json:"suffix,omitempty"`
	MaxDepth int      `json:"max_depth,omitempty"`
	Limit    int      `json:"limit,omitempty"`
	Offset   int      `json:"offset,omitempty"`
}

type namespaces struct {
	Namespaces [][]string `json:"namespaces"`
}

func (s *server) namespaces(c echo.Context, in namespaceSearch) (_ namespaces, err error) {
	if in.Limit, err = wire.Page(in.Limit, in.Offset, 100); err != nil {
		return namespaces{}, err
	}
	found, err := s.engine.Namespaces(c.Request().Context(), engine.NamespaceQuery(in))
	return namespaces{wire.List(found)}, err
}
