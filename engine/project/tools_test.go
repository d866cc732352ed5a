package project_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine/project"
	"atelier/engine/tool"
)

// mirror is an API that describes each request in its reply, and hides no key.
func mirror(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := fmt.Sprintf("%s %s [%s] [%s] %s", r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("X-Version"), body)
		if strings.HasSuffix(r.URL.Path, "/search") {
			seen = fmt.Sprintf(`{"results":[{"content":%q}]}`, seen)
		}
		_, _ = io.WriteString(w, seen)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func bossTools(t *testing.T, given files) []tool.Tool {
	t.Helper()
	return load(t, given, project.Options{})[0].Config().Tools
}

// outcome is a tool's result or its error, as a model would read it.
func outcome(t *testing.T, called tool.Tool, args string) string {
	t.Helper()
	result, err := called.Run(t.Context(), tool.Call{ID: "call-1", Args: json.RawMessage(args)})
	if err != nil {
		return "Error: " + err.Error()
	}
	return result.Text
}

const refundFile = `# Shared by two agents.
description: Refunds an order, café or not.
parameters: {type: object, properties: {id: {type: string}, amount: {type: number}}}
http:
  method: post
  url: ${PROJECT_TEST_URL}/${PROJECT_TEST_UNSET:-v1}/orders/{id}
  headers:
    Authorization: Bearer ${PROJECT_TEST_TOKEN:-none}
    X-Version: 1.10
timeout: 5s
`

func TestSharedToolsHoweverTheFileIsSaved(t *testing.T) {
	t.Parallel()
	api := mirror(t)
	for name, text := range map[string]string{
		"refund.yaml": refundFile,
		"refund.yml":  "\uFEFF" + strings.ReplaceAll("---\nname: refund\n"+strings.TrimSpace(refundFile), "\n", "\r\n"),
	} {
		agents := load(t, files{
			bossFile:            front(model + "tools: [refund, where]\nsubagents: [worker]"),
			workerFile:          front("description: Works.\ntools: [refund]"),
			"tools/" + name:     text,
			"tools/where.yaml":  "description: Reads.\nrun: [cat, note.txt]\nidempotent: true",
			"tools/note.txt":    "in tools",
			"tools/.#swap.yaml": "[",
			".env":              "PROJECT_TEST_URL=" + api + "\nPROJECT_TEST_TOKEN=open-sesame",
		}, project.Options{})
		for _, a := range agents {
			refund := a.Config().Tools[0]
			assert.Equal(t, "Refunds an order, café or not.", refund.Description)
			assert.False(t, refund.Idempotent)
			assert.Equal(t, `POST /v1/orders/A%2F1 [Bearer ${PROJECT_TEST_TOKEN}] [1.10] {"amount":5.50}`, outcome(t, refund, `{"id":"A/1","amount":5.50}`))
		}
		assert.Equal(t, "in tools", outcome(t, agents[0].Config().Tools[1], `{}`))
	}
}

func TestGetIsIdempotentUnlessItsFileSaysNot(t *testing.T) {
	t.Parallel()
	const get = `description: Gets., http: {method: GET, url: "https://example.com"}`
	tools := bossTools(t, files{bossFile: front(model + "tools: [{name: a, " + get + "}, {name: b, idempotent: false, " + get + "}]")})
	assert.True(t, tools[0].Idempotent)
	assert.False(t, tools[1].Idempotent)
}

func TestToolsWithoutTheirVariablesLoadAndFailAtUse(t *testing.T) {
	t.Setenv("TAVILY_API_KEY", "")
	t.Setenv("TAVILY_BASE_URL", mirror(t))
	tools := bossTools(t, files{bossFile: front(model + "tools: [refund, web_search]"), "tools/refund.yaml": refundFile})
	assert.Equal(t, "Error: the tool refund cannot run: PROJECT_TEST_URL is not set; set it in the environment or in .env", outcome(t, tools[0], `{"id":"A"}`))
	assert.Contains(t, outcome(t, tools[1], `{"query":"x"}`), "Error: the tool web_search cannot run: TAVILY_API_KEY is not set")
}

func TestWebToolSettings(t *testing.T) {
	api := mirror(t)
	t.Setenv("TAVILY_API_KEY", "default-key")
	t.Setenv("TAVILY_BASE_URL", api+"/a")
	t.Setenv("PROJECT_TEST_URL", api)
	t.Setenv("PROJECT_TEST_KEY", "another-key")
	page, query := fmt.Sprintf(`{"url":%q}`, api), `{"query":"x"}`
	for _, tc := range []struct{ entry, shared, args, want string }{
		{"web_search", "", query, "POST /a/search [Bearer ${TAVILY_API_KEY}]"},
		{`{tool: web_search, base_url: "${PROJECT_TEST_URL}/b", api_key_env: PROJECT_TEST_KEY, timeout: 9s}`, "", query, "POST /b/search [Bearer ${PROJECT_TEST_KEY}]"},
		{"fetch_url", "", page, "127.0.0.1 is a loopback address"},
		{"{tool: fetch_url, allow: [127.0.0.1], max_chars: 3}", "", page, "\n\nGET\n\n[Characters 0 to 3"},
		{"fetch_url", "allow: [127.0.0.0/24, '::1']\nmax_bytes: 5", page, "\n\nGET /\n\n[The page goes on"},
		{"{tool: fetch_url}", "allow: [127.0.0.1]", page, "127.0.0.1 is a loopback address"},
	} {
		given := files{bossFile: front(model + "tools: [" + tc.entry + "]")}
		if tc.shared != "" {
			given["tools/fetch_url.yaml"] = tc.shared
		}
		assert.Contains(t, outcome(t, bossTools(t, given)[0], tc.args), tc.want)
	}
}

func TestWrongSharedToolIsReportedOnceWhoeverNamesIt(t *testing.T) {
	t.Setenv("PROJECT_TEST_URL", "hunter2:80")
	const (
		head = "description: Pays.\nparameters: {type: object, properties: {id: {}}}\n"
		post = head + "http:\n  method: POST\n"
		url  = "  url: https://example.com\n"
	)
	for text, want := range map[string]string{
		"":                                     ": the file is empty",
		"- a":                                  ":1: the file must be a map",
		"a: b: c":                              ":1: not valid YAML",
		"run: [cat]":                           ":1: the file lacks description",
		head:                                   ":1: the file lacks run or http",
		head + "name: refund":                  ":3: the tool takes its name from the file, which is pay",
		head + "htpp: {}":                      `:3: unknown key "htpp"; did you mean "http"?`,
		head + "http: https://example.com":     ":3: http must be a map",
		head + "http:\n" + url:                 ":3: http lacks method",
		head + "http:\n  method: PSOT\n" + url: `:4: unknown method "PSOT"; did you mean "POST"?`,
		post:                                   ":3: http lacks url",
		post + url + "run: [cat]":              ":3: a tool has either run or http",
		post + url + "env: [A]":                ":6: env is for a command",
		post + url + "  header: {}":            `:6: unknown key "header"; did you mean "headers"?`,
		post + url + "  headers: {A B: c}":     `:6: tool pay: "A B" cannot name a header`,
		post + url + "  headers: {A: [c]}":     ":6: A must be text",
		post + "  url: https://{id}/":          ":5: tool pay: {id} would let the model choose",
		post + "  url: ${PROJECT_TEST_UNSET}{id}":                                    ":5: tool pay: {id} would let the model choose",
		post + "  url: https://example.com/{di}":                                     ":5: tool pay: the url holds {di}, which is not among the parameters (id)",
		post + "  url: ${SHOP URL}/pay":                                              ":5: url has a ${ that starts no variable",
		post + "  url: ${PROJECT_TEST_URL}/pay":                                      ":5: tool pay: the url ${PROJECT_TEST_URL}/pay must be a whole address",
		"description: Pays.\nparameters: {id: string}\nhttp:\n  method: GET\n" + url: ":1: tool pay: its parameters must be a JSON Schema",
	} {
		t.Run(want, func(t *testing.T) {
			assertOneFault(t, files{bossFile: front(model), "tools/pay.yaml": text}, "tools/pay.yaml"+want)
			assertOneFault(t, files{
				bossFile:         front(model + "tools: [pay]\ninterrupt_on: {pay: true}\nsubagents: [worker]"),
				workerFile:       front("description: Works.\ntools: [pay]"),
				"tools/pay.yaml": text,
			}, "tools/pay.yaml"+want)
		})
	}
}

func TestWrongToolNamesAndSettings(t *testing.T) {
	t.Setenv("TAVILY_BASE_URL", "")
	const sound = "description: Pays.\nrun: [cat]"
	for entry, want := range map[string]string{
		"refnud":                                  `unknown tool "refnud"; did you mean "refund"?`,
		"refund, refund":                          "the tool refund is already listed",
		"{tool: fetch}":                           `unknown built-in tool with settings "fetch"; did you mean "fetch_url"?`,
		"{name: fetch_url, timeout: 5s}":          "to give the built-in fetch_url settings, write tool: fetch_url",
		"{name: fetch_url, allow: [127.0.0.1]}":   "to give the built-in fetch_url settings, write tool: fetch_url",
		"{tool: fetch_url, alow: []}":             `unknown key "alow"; did you mean "allow"?`,
		"{tool: fetch_url, allow: [localhost]}":   "an entry of allow must be an IP address or range",
		"{tool: fetch_url, max_bytes: 5MB}":       "max_bytes must be a whole number",
		"{tool: web_search, base_url: tavily}":    "the base URL of web_search must be a whole address",
		"{tool: web_search, api_key_env: tvly-1}": "api_key_env must be the name of an environment variable",
	} {
		assertOneFault(t, files{bossFile: front(model + "tools: [" + entry + "]"), "tools/refund.yaml": sound}, bossFile+":3: "+want)
	}
	for name, want := range map[string]string{
		"request_approval.yaml": ": request_approval is the name of a built-in tool",
		"refund.yml":            ": another file in tools/ also defines refund",
		"my tool.yaml":          `:1: tool name "my tool"`,
	} {
		assertOneFault(t, files{bossFile: front(model), "tools/refund.yaml": sound, "tools/" + name: sound}, "tools/"+name+want)
	}
}
