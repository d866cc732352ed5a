package web

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMarkdownKeepsHTMLAsTextAndLoadsNothing(t *testing.T) {
	for source, want := range map[string]string{
		"<script>\nrun()\n</script>":   "<p>&lt;script&gt;<br>\nrun()<br>\n&lt;/script&gt;</p>",
		"a List<T> of <b>x</b>":        "a List&lt;T&gt; of &lt;b&gt;x&lt;/b&gt;",
		"Result\n\n[Status]: failed":   "[Status]: failed",
		"[x](javascript:run())":        `<a href=""`,
		"<javascript:run()>":           `<a href=""`,
		"![a *chart*](/c.png?q=1)":     `<a href="/c.png?q=1" target="_blank" rel="noopener noreferrer">a <em>chart</em></a>`,
		"![](/c.png)":                  ">image</a>",
		"| a |\n| --: |\n| 1 |":        `<td align="right">1</td>`,
		"see https://docs.example.com": `<a href="https://docs.example.com" target="_blank"`,
	} {
		var html strings.Builder
		require.NoError(t, markdown(source).Render(t.Context(), &html))
		assert.Contains(t, html.String(), want, source)
	}
}

func TestJSONIsShownAsItWasWritten(t *testing.T) {
	value := json.RawMessage(`{"z":12345678901234567890,"a":"x \u003c y\n\\u003c","n":null}`)
	assert.Equal(t, `z: 12345678901234567890, a: x < y \u003c, n: null`, glance(value))
	assert.Equal(t, []string{`"50"`, "50", "fifty"}, []string{typed([]byte(`"50"`)), typed([]byte(`50`)), typed([]byte(`"fifty"`))})
	assert.JSONEq(t, string(value), indented(value))
	assert.Contains(t, indented(value), `"x < y`)
	assert.Equal(t, "日本…", clip(strings.Repeat("日本語", 100), 3))
}
