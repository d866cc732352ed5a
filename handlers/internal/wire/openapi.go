package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

type operation struct {
	method, path, summary string
	in, out               reflect.Type
}

// The parts of OpenAPI 3.1 that the description uses.
type (
	described struct {
		Summary    string          `json:"summary"`
		Parameters []parameter     `json:"parameters,omitempty"`
		Body       *body           `json:"requestBody,omitempty"`
		Responses  map[string]body `json:"responses"`
	}
	parameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required,omitempty"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	body struct {
		Description string           `json:"description"`
		Content     map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

// describe derives the description from the routes' own types.
func (r *Router) describe() (json.RawMessage, error) {
	paths := map[string]map[string]described{}
	for _, op := range r.operations {
		path, d, err := op.describe()
		if err != nil {
			return nil, fmt.Errorf("describe %s %s: %w", op.method, op.path, err)
		}
		if paths[path] == nil {
			paths[path] = map[string]described{}
		}
		paths[path][strings.ToLower(op.method)] = d
	}
	data, err := json.Marshal(paths)
	return fmt.Appendf(nil, `{"openapi":"3.1.0","info":{"title":"Atelier","version":"1"},"paths":%s}`, data), err
}

func (op operation) describe() (path string, d described, err error) {
	d = described{Summary: op.summary, Responses: map[string]body{}}
	schema := func(t reflect.Type) *jsonschema.Schema {
		s, failure := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}}})
		if failure != nil {
			err = failure
			return &jsonschema.Schema{}
		}
		return open(s)
	}
	asJSON := func(about string, t reflect.Type) body {
		return body{about, map[string]media{"application/json": {schema(t)}}}
	}
	segments := strings.Split(op.path, "/")
	for i, segment := range segments {
		if name, variable := strings.CutPrefix(segment, ":"); variable {
			segments[i] = "{" + name + "}"
			d.Parameters = append(d.Parameters, parameter{name, "path", true, &jsonschema.Schema{Type: "string"}})
		}
	}
	for field := range op.in.Fields() {
		if name := field.Tag.Get("query"); name != "" {
			d.Parameters = append(d.Parameters, parameter{name, "query", false, schema(field.Type)})
		} else if op.method != http.MethodGet {
			d.Body = new(asJSON("Members that are not listed are ignored", op.in))
		}
	}
	d.Responses["default"] = asJSON("A refusal, which changed nothing", reflect.TypeFor[Problem]())
	switch op.out {
	case reflect.TypeFor[missing]():
		d.Responses = map[string]body{"501": d.Responses["default"]}
	case reflect.TypeFor[None]():
		d.Responses["2XX"] = body{Description: "Done"}
	case reflect.TypeFor[Events]():
		d.Responses["200"] = body{"Server-sent events", map[string]media{"text/event-stream": {&jsonschema.Schema{Type: "string"}}}}
	default:
		d.Responses["200"] = asJSON("Done", op.out)
	}
	return strings.Join(segments, "/"), d, err
}

// open lets every struct have other members: a request's are ignored, and a later release may add some to a reply.
func open(s *jsonschema.Schema) *jsonschema.Schema {
	if s == nil {
		return nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
	}
	for _, property := range s.Properties {
		open(property)
	}
	open(s.Items)
	open(s.AdditionalProperties)
	return s
}
