package web

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFieldGivesBackItsJSONType(t *testing.T) {
	const absent = ""
	for _, c := range []struct{ name, schema, start, entered, want string }{
		{"text that looks like a number", `{"type":"string"}`, `"16"`, "17", `"17"`},
		{"text that the schema does not describe", `true`, `"16"`, "null", `"null"`},
		{"text that is cleared", `{"type":"string"}`, `"a"`, "", `""`},
		{"text that was never given", `{"type":"string"}`, absent, "", absent},
		{"null in a box of text", `{"type":["null","string"]}`, `null`, "", `null`},
		{"text over null", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, `null`, "17", `"17"`},
		{"LF", `{"type":"string"}`, `"a\nb"`, "a\r\nc\r\n", `"a\nc\n"`},
		{"CRLF", `{"type":"string"}`, `"a\r\nb"`, "a\nc\n", `"a\r\nc\r\n"`},
		{"mixed line ends", `{"type":"string"}`, `"a\r\nb\n"`, `"a\r\nc\n"`, `"a\r\nc\n"`},
		{"a big integer", `{"type":"integer"}`, `1`, "+0012345678901234567890123", `12345678901234567890123`},
		{"a bare fraction", `{"type":"number"}`, absent, " -.50 ", `-0.50`},
		{"an exponent", `{"type":"number"}`, `1`, "1e3", `1e3`},
		{"a reference", `{"$ref":"#/$defs/word"}`, absent, "17", `"17"`},
		{"a loop of references", `{"$ref":"#/$defs/loop"}`, absent, "", absent},
		{"a boolean", `{"type":"boolean"}`, `true`, "2", `false`},
		{"one of mixed types", `{"enum":[1,"1"]}`, `1`, "2", `"1"`},
		{"an array", `{"type":"array"}`, `[]`, `["1", 9007199254740993, null]`, `["1", 9007199254740993, null]`},
		{"either of two types", `{"type":["string","number"]}`, `"1"`, "1", `1`},
	} {
		t.Run(c.name, func(t *testing.T) {
			object := func(value string) string {
				if value == absent {
					return `{}`
				}
				return `{"x":` + value + `}`
			}
			form := SchemaForm{
				Schema: json.RawMessage(`{"properties":{"x":` + c.schema + `},"$defs":{"word":{"type":"string"},"loop":{"$ref":"#/$defs/loop"}}}`),
				Values: json.RawMessage(object(c.start)),
			}
			got, err := form.Read(url.Values{"field:x": {c.entered}})
			require.NoError(t, err)
			assert.Equal(t, object(c.want), string(got))
		})
	}
}

func TestARefusalNamesItsField(t *testing.T) {
	form := SchemaForm{ID: "f", Schema: json.RawMessage(`{"required":["name"],"properties":{
		"name":{"type":"string"},"age":{"type":"integer","minimum":0},"size":{"enum":["S"]},
		"home":{"type":"object","properties":{"zip":{"type":"string"}}}}}`)}
	for _, c := range []struct{ field, entered, reason string }{
		{"name", "", "required"},
		{"age", "ten", `"ten" is not a number`},
		{"age", "-1", "minimum"},
		{"age", "1.5", "want integer"},
		{"size", "7", "no such choice"},
		{"home", `{"zip":`, "not valid JSON"},
		{"home", `{"zip":1}`, "zip: got number, want string"},
	} {
		posted := url.Values{"field:name": {"A"}}
		posted.Set("field:"+c.field, c.entered)
		_, err := form.Read(posted)
		var refusal *FieldError
		require.ErrorAs(t, err, &refusal, c)
		assert.Equal(t, elementID("f", c.field)+"-error", refusal.ErrorID)
		assert.Contains(t, refusal.Reason, c.reason)
	}
}

func TestAFormWithoutMembersAsksForTheWholeValue(t *testing.T) {
	for schema, want := range map[string]string{``: `17`, `{"type":"string"}`: `"17"`, `{"type":"integer"}`: `17`} {
		form := SchemaForm{Schema: json.RawMessage(schema)}
		got, err := form.Read(url.Values{"field:": {"17"}})
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
		_, err = form.Read(url.Values{"field:": {""}})
		assert.ErrorContains(t, err, "empty")
	}
}
