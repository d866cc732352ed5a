package project_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/engine/tool"
)

type files map[string]string

const (
	bossFile   = "agents/boss/AGENTS.md"
	workerFile = "agents/worker/AGENTS.md"
	model      = "model: scripted:rules.yaml\n"
)

func front(text string) string { return "---\n" + text + "\n---\nDo the work.\n" }

// write makes a project of the files and of the boss's rules.
func write(t testing.TB, given files) string {
	t.Helper()
	dir := t.TempDir()
	for _, set := range []files{{"agents/boss/rules.yaml": "- say: Hello\n"}, given} {
		for name, content := range set {
			path := filepath.Join(dir, name)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

func load(t *testing.T, given files, opts project.Options) []*agent.Agent {
	t.Helper()
	agents, err := project.Load(write(t, given), opts)
	require.NoError(t, err)
	return agents
}

const everyKey = `---
description: Runs the café.
model: scripted:rules.yaml
tools:
  - request_approval
  - name: send
    description: >-
      Sends one
      email.
    parameters:
      type: object
      properties: {to: &text {type: string}, body: *text, copies: {type: integer, maximum: 3}}
    run: [sh, send.sh, 1.50]
    env: [PROJECT_TEST_FROM_FILE, PROJECT_TEST_FROM_BOTH, PROJECT_TEST_UNSET]
    timeout: 5s
    idempotent: true
interrupt_on:
  send: &strict [approve, reject]
  wipe: *strict
  worker: {decisions: [edit]}
  start_async_task: true
  task: false
subagents:
  - worker
  - {agent: worker, as_tool: true, output: full_history}
  - {agent: worker, async: true, mode: isolated, update_strategy: enqueue}
starters:
  - {label: Greet, message: Grüß dich}
---

Serve crème brûlée.

---
Be kind.
`

func everyKeyProject(boss string) files {
	return files{
		bossFile:              boss,
		"agents/boss/send.sh": `echo "$1 $ATELIER_ARG_TO $PROJECT_TEST_FROM_FILE $PROJECT_TEST_FROM_BOTH ${PROJECT_TEST_UNSET-unset} ${UNLISTED-hidden}"`,
		workerFile:            front("description: Works.\ntools: [{name: wipe, description: Wipes., run: [true]}]"),
		".env":                "\uFEFFPROJECT_TEST_FROM_FILE=file\r\nPROJECT_TEST_FROM_BOTH=file\r\nUNLISTED=secret\r\n",
		"agents/README.md":    "Notes.",
		"tools/helper.sh":     "",
	}
}

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	t.Setenv("PROJECT_TEST_FROM_BOTH", "real")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":             everyKey,
		"CRLF and BOM":      "\uFEFF" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":            utf16,
		"blank lines first": "\n\n" + strings.Replace(everyKey, "---\n", "--- \n", 2),
	} {
		t.Run(name, func(t *testing.T) {
			agents := load(t, everyKeyProject(text), project.Options{})
			require.Len(t, agents, 2)
			boss, worker := agents[0].Config(), agents[1]

			assert.Equal(t, "Runs the café.", boss.Description)
			assert.Equal(t, "Serve crème brûlée.\n\n---\nBe kind.", boss.Prompt)
			assert.Equal(t, "scripted:rules.yaml", boss.Model.Name())
			assert.Nil(t, worker.Config().Model)
			assert.Equal(t, []agent.Starter{{Label: "Greet", Message: "Grüß dich"}}, boss.Starters)
			strict := agent.Gate{Decisions: []agent.DecisionType{agent.Approve, agent.Reject}}
			assert.Equal(t, map[string]agent.Gate{
				"send": strict, "wipe": strict, "worker": {Decisions: []agent.DecisionType{agent.Edit}}, "start_async_task": {},
			}, boss.Gates)
			assert.Equal(t, []agent.Subagent{
				{Agent: worker},
				{Agent: worker, AsTool: true, Output: agent.FullHistory},
				{Agent: worker, Async: true, Mode: agent.Isolated, UpdateStrategy: agent.UpdateEnqueue},
			}, boss.Subagents)

			require.Len(t, boss.Tools, 2)
			send := boss.Tools[1]
			assert.Equal(t, "Sends one email.", send.Description)
			assert.True(t, send.Idempotent)
			assert.Regexp(t, `"to":{"type":"string"},"body":{"type":"string"},"copies":{"type":"integer","maximum":3}`, string(send.Parameters))
			result, err := send.Run(t.Context(), tool.Call{Args: json.RawMessage(`{"to":"Zoë"}`)})
			require.NoError(t, err)
			assert.Equal(t, "1.50 Zoë file real unset hidden", result.Text)
		})
	}
}

func TestModelOverrideReplacesEveryModel(t *testing.T) {
	given := files{
		bossFile:   front("model: anthropic:claude\nsubagents: [worker]"),
		workerFile: front("description: Works."),
	}
	t.Setenv("COMPATIBLE_BASE_URL", "localhost")
	_, err := project.Load(write(t, given), project.Options{Model: "compatible:qwen3:8b"})
	require.ErrorContains(t, err, "--model compatible:qwen3:8b: COMPATIBLE_BASE_URL: the base URL must start with http://")

	t.Setenv("COMPATIBLE_BASE_URL", "http://127.0.0.1:8080/v1")
	for _, a := range load(t, given, project.Options{Model: "compatible:qwen3:8b"}) {
		assert.Equal(t, "compatible:qwen3:8b", a.Config().Model.Name())
	}

	t.Chdir(write(t, files{"other.yaml": "- say: Hi\n"}))
	assert.Equal(t, "scripted:other.yaml", load(t, given, project.Options{Model: "scripted:other.yaml"})[0].Config().Model.Name())
}

func TestModelSettingsReachTheServer(t *testing.T) {
	// The server's complaint repeats what it was sent, which the error then shows.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			MaxTokens   int `json:"max_tokens"`
			Temperature float64
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		key := strings.ToUpper(r.Header.Get("Authorization"))
		http.Error(w, fmt.Sprintf("%s [%s] %d %v", r.URL.Path, key, body.MaxTokens, body.Temperature), http.StatusBadRequest)
	}))
	defer server.Close()
	t.Setenv("COMPATIBLE_BASE_URL", server.URL+"/default")
	t.Setenv("COMPATIBLE_API_KEY", "shared")
	own := `base_url: "` + server.URL + `/own"`

	for settings, want := range map[string]string{
		`compatible:m`:                    "/default/chat/completions [BEARER SHARED] 0 0",
		`{id: compatible:m, ` + own + `}`: "/own/chat/completions [] 0 0",
		`{id: compatible:m, ` + own + `, api_key_env: PROJECT_TEST_KEY, max_tokens: 9, temperature: 0.5}`: "/own/chat/completions [BEARER MINE] 9 0.5",
	} {
		boss := load(t, files{bossFile: front("model: " + settings), ".env": "PROJECT_TEST_KEY=mine"}, project.Options{})[0]
		_, err := boss.Config().Model.Generate(t.Context(), llm.Request{}, func(llm.Chunk) {})
		require.ErrorContains(t, err, want)
	}
}
