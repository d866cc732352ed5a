package handlers

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/static"
	"atelier/web"
)

func TestTheOpenAPIDescriptionHasEveryRouteButThePages(t *testing.T) {
	eng, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db")})
	require.NoError(t, err)
	defer func() { assert.NoError(t, eng.Close()) }()
	server, reply := New(eng, Config{}), httptest.NewRecorder()
	server.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/openapi.json", nil))
	var description struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &description))

	var described, served []string
	for path, operations := range description.Paths {
		for method, operation := range operations {
			assert.NotEmpty(t, operation.Summary)
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range server.router.Routes() {
		redirects := slices.Contains([]string{"/", "/studio", "/studio/", "/studio/ui"}, route.Path)
		if !redirects && !strings.HasPrefix(route.Path, web.HomePath) && !strings.HasPrefix(route.Path, static.Prefix) {
			served = append(served, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}"))
		}
	}
	assert.ElementsMatch(t, served, described)
	assert.Contains(t, described, "POST /threads/{thread_id}/runs/stream")
}
