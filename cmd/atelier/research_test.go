package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// researchWeb serves a search API whose one result is a page of its own, and
// returns that page's URL and a --model for the research template.
func researchWeb(t *testing.T) (page, model string) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /search", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), `"query":"When is high tide?"`)
		assert.Equal(t, "Bearer tvly-research", r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(w, `{"results":[{"title":"Tides","url":"http://%s/tides","content":"Tables"}]}`, r.Host)
	})
	mux.HandleFunc("GET /tides", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><title>Harbour tides</title><p>High tide is at <b>noon</b> today.")
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("TAVILY_BASE_URL", server.URL)
	t.Setenv("TAVILY_API_KEY", "tvly-research")
	rules, err := filepath.Abs("testdata/research.yaml")
	require.NoError(t, err)
	return server.URL + "/tides", "scripted:" + rules
}

func TestResearchTemplateSearchesReadsAndReports(t *testing.T) {
	page, model := researchWeb(t)
	dir := t.TempDir()
	succeed(t, "init", dir, "--template", "research")
	put(t, dir, "tools/fetch_url.yaml", "allow: [127.0.0.1]")
	s := start(t, dir, "serve", "--model", model)
	s.see(s.open("research_planner", "When is high tide?"), "The report says URL: "+page+" Title: Harbour tides High tide is at noon today.")
}

func TestDemoHasResearchOnlyWithAModel(t *testing.T) {
	page, model := researchWeb(t)
	assert.NotContains(t, start(t, t.TempDir(), "demo").text("inbox"), "research_planner")

	s := start(t, t.TempDir(), "demo", "--model", model)
	assert.Contains(t, s.text("inbox"), "research_planner")
	s.see(s.open("research_planner", "When is high tide?"), "The report says Error: cannot read "+page, "127.0.0.1 is a loopback address")
}

func TestCheckNamesWhatToolsLack(t *testing.T) {
	for _, name := range []string{"TAVILY_API_KEY", "ANTHROPIC_API_KEY", "SHOP_URL", "SHOP_TOKEN"} {
		t.Setenv(name, "")
	}
	dir := copyProject(t, "support")
	succeed(t, "init", dir, "--template", "research")
	said := check(t, dir, 1)
	for _, want := range []string{
		"web_researcher/AGENTS.md:5: the tool web_search cannot run: TAVILY_API_KEY is not set",
		"tools/refund.yaml:10: the tool refund cannot run: SHOP_URL is not set",
		"tools/refund.yaml:12: the tool refund cannot run: SHOP_TOKEN is not set",
		"ANTHROPIC_API_KEY",
	} {
		assert.Contains(t, said, want)
	}
	check(t, dir, 0, "--offline")
}
