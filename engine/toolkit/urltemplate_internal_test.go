package toolkit

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzURLTemplate sends nothing. Whatever the arguments, a URL keeps the shape that harmless ones give it.
func FuzzURLTemplate(f *testing.F) {
	f.Add("${BASE}/orders/{a}/refund?why={b}&key=${KEY}", "https://example.com/v1/", "A-17", "x&y=#z")
	f.Add("https://example.com:8080/{a}.{b}/é%2F;x", "", "..", "/")
	f.Add("http://u:p@example.com/{a}{b}?{a}=1", "?", "%2e", "\n")
	f.Add("https://example.com/a/.{a}", "", "/", "")
	f.Fuzz(func(t *testing.T, source, variable, a, b string) {
		template, err := parseURLTemplate(source, []string{"a", "b"}, func(string) string { return variable })
		if err != nil || template == nil {
			return
		}
		fill := func(a, b string) (*url.URL, error) {
			first, _ := json.Marshal(a)
			second, _ := json.Marshal(b)
			filled, _, err := template.fill(map[string]json.RawMessage{"a": first, "b": second})
			if err != nil {
				return nil, err
			}
			sent, err := url.Parse(filled.String())
			require.NoError(t, err)
			return sent, nil
		}
		plain, plainErr := fill("x", "x")
		got, err := fill(a, b)
		if plainErr != nil || err != nil {
			return
		}
		shape := func(u *url.URL) []any {
			dots := 0
			for segment := range strings.SplitSeq(u.Path, "/") {
				if segment == "." || segment == ".." {
					dots++
				}
			}
			return []any{u.Scheme, u.User, u.Host, u.Fragment, dots, strings.Count(u.EscapedPath(), "/"), strings.Count(u.RawQuery, "&"), strings.Count(u.RawQuery, "=")}
		}
		require.Equal(t, shape(plain), shape(got), "%s", got)
	})
}
