package web

import (
	"encoding/json"
	"errors"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSchemaForm has a schema from a tool or an MCP server, values from a model, and a post from a browser.
func FuzzSchemaForm(f *testing.F) {
	f.Add(`{"properties":{"a":{"type":["null","number"],"minimum":1},"b":{"type":"string","default":"x"}},"required":["a"]}`, `{"a":1,"c":[]}`, "field:a=+.5&field:b=&empty:b=1&field:c=[1]")
	f.Add(`{"properties":{"a":{"type":"array","items":{"enum":[1,"1"],"enumNames":["one"]}},"b":{"$ref":"#/$defs/b"}},"$defs":{"b":{"anyOf":[{"const":1,"title":"t"},{"type":"null"}]}}}`, "", "field:a=0&field:a=1&field:b=1")
	f.Add(`{"type":"boolean"}`, "true", "field:=2")
	f.Add("", `"a\r\nb"`, "field:=a%0D%0Ac")
	f.Fuzz(func(t *testing.T, schema, values, post string) {
		stored := func(text string) json.RawMessage { // only JSON is ever stored
			var value json.RawMessage
			_ = json.Unmarshal([]byte(text), &value)
			return value
		}
		form := SchemaForm{ID: "f", Schema: stored(schema), Values: stored(values)}
		posted, _ := url.ParseQuery(post)
		for _, field := range form.fields() {
			require.NotEmpty(t, field.label(), field.caption(), field.text(), field.options(), field.blanks(), field.ticked())
		}
		value, err := form.Read(posted)
		if _, refused := errors.AsType[*FieldError](err); !refused {
			require.NoError(t, err)
			require.True(t, json.Valid(value), "%s", value)
		}
	})
}
