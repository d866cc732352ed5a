// Package schema checks JSON against JSON Schema, and derives schemas from Go types.
package schema

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	infer "github.com/google/jsonschema-go/jsonschema"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Schema is a compiled JSON Schema, safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
}

// recent holds compiled schemas by their source, since every load of a project and every answer needs the same ones again.
var recent, _ = lru.New[[sha256.Size]byte, *Schema](256) // it fails only for a size below 1

// Compile prepares a schema. It loads no file or URL that the schema refers to.
func Compile(source json.RawMessage) (*Schema, error) {
	key := sha256.Sum256(source)
	if known, ok := recent.Get(key); ok {
		return known, nil
	}
	s, err := compile(source)
	if err == nil {
		recent.Add(key, s)
	}
	return s, err
}

func compile(source json.RawMessage) (*Schema, error) {
	const location = "atelier:///schema.json"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = explain(invalid.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid JSON Schema: %w", err)
	}
	return &Schema{compiled}, nil
}

// Check returns an error that lists every way in which value misses the schema.
func (s *Schema) Check(value json.RawMessage) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	return explain(s.compiled.Validate(doc))
}

// CheckCase refuses a name that differs only in case from a declared property.
// Nothing has checked its value, yet many decoders would take it for that property.
func (s *Schema) CheckCase(value json.RawMessage) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	return checkCase(s.compiled, doc)
}

func checkCase(s *jsonschema.Schema, value any) error {
	if s == nil {
		return nil
	}
	if s.Ref != nil && len(s.Properties) == 0 {
		s = s.Ref
	}
	var errs []error
	switch value := value.(type) {
	case []any:
		older, _ := s.Items.(*jsonschema.Schema)
		for _, item := range value {
			errs = append(errs, checkCase(cmp.Or(s.Items2020, older), item))
		}
	case map[string]any:
		for name, member := range value {
			errs = append(errs, checkCase(s.Properties[name], member))
			for declared := range s.Properties {
				if s.Properties[name] == nil && strings.EqualFold(name, declared) {
					return fmt.Errorf("write %q as %q", name, declared)
				}
			}
		}
	}
	return cmp.Or(errs...)
}

var english = message.NewPrinter(language.English)

// explain flattens a tree of validation errors into its leaves, each with its path.
func explain(err error) error {
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var faults []string
	for _, e := range leaves(root) {
		fault := describe(e.ErrorKind)
		if len(e.InstanceLocation) > 0 {
			fault = strings.Join(e.InstanceLocation, ".") + ": " + fault
		}
		faults = append(faults, fault)
	}
	slices.Sort(faults)
	return errors.New(strings.Join(slices.Compact(faults), "; "))
}

// For returns the schema of the JSON that decodes into a T.
func For[T any]() (json.RawMessage, error) {
	s, err := infer.For[T](&infer.ForOptions{TypeSchemas: map[reflect.Type]*infer.Schema{
		reflect.TypeFor[json.RawMessage](): {},
	}})
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}
