package project_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
	"atelier/engine/toolkit/mcptest"
)

const caseFile = "agents/boss/tests/a.yaml"

// obedient rules take each part of "TOOL WORDS & TOOL WORDS" as a call, and repeat what comes of it.
const obedient = `
- each: results
  say: Got ${it.text}
- each: notifications
  say: News of ${it.status} ${it.result}
- when: message == "fail"
  fail: The model is down.
- when: message == "dawdle"
  delay: 1h
  say: Late.
- when: message == "hello"
  say: "Hello,\n  WORLD \e[31m"
- let:
    orders: 'message startsWith "worker" || message startsWith "scout" ? [message] : split(message, " & ")'
- each: orders
  let:
    verb: split(it, " ")[0]
    rest: trim(trimPrefix(it, verb))
  call:
    tool: '${verb == "scout" ? "start_async_task" : verb}'
    args:
      what: '${verb in ["pay", "look"] || verb startsWith "shop_" ? rest : nil}'
      amount: '${verb == "pay" ? (rest == "bad" ? "x" : 20) : nil}'
      query: '${verb in ["worker", "web_search"] ? rest : nil}'
      subagent_type: '${verb == "scout" ? "scout" : verb == "task" ? "general-purpose" : nil}'
      description: '${verb in ["scout", "task"] ? rest : nil}'
      action_description: '${verb == "request_approval" ? rest : nil}'
      command: '${verb == "execute" ? rest : nil}'
      url: '${verb == "fetch_url" ? rest : nil}'
      file_path: '${verb in ["read_file", "write_file", "delete"] ? rest : nil}'
      content: '${verb == "write_file" ? "new" : nil}'
`

// team is a boss with an inline worker and a background scout. Each can run pay, which
// is gated, and look. Both scripts add a line to tools/ran.
func team(more files) files {
	const script = `description: Does it.
parameters: {type: object, properties: {what: {type: string}, amount: {type: number}}}
run: [sh, -c, 'echo "$ATELIER_ARG_WHAT" >>ran; echo "really $ATELIER_ARG_WHAT"']`
	all := files{
		"tools/pay.yaml": script, "tools/look.yaml": script, "agents/boss/rules.yaml": obedient,
		bossFile: front(model + "tools: [pay, look, request_approval]\ninterrupt_on: {pay: [approve, edit, reject]}\n" +
			"subagents: [{agent: worker, as_tool: true}, {agent: scout, async: true}]"),
		workerFile:               front("description: Works.\ntools: [pay, look]"),
		"agents/scout/AGENTS.md": front("description: Scouts.\ntools: [pay, look, request_approval]"),
	}
	maps.Copy(all, more)
	return all
}

// play runs a project's only case, and returns its misses without the file's name.
func play(t *testing.T, dir string) (misses []string, story string) {
	t.Helper()
	suite, err := project.OpenSuite(t.Context(), dir, project.Options{})
	require.NoError(t, err)
	defer suite.Close()
	require.Len(t, suite.Cases, 1)
	outcome, err := suite.Cases[0].Run(t.Context())
	require.NoError(t, err)
	for _, miss := range outcome.Misses {
		misses = append(misses, strings.TrimPrefix(miss, suite.Cases[0].File+":"))
	}
	return misses, strings.Join(outcome.Story, "\n")
}

func assertMisses(t *testing.T, dir string, want ...string) {
	t.Helper()
	misses, story := play(t, dir)
	if assert.Len(t, misses, len(want), story) {
		for i := range want {
			assert.Contains(t, misses[i], want[i], story)
		}
	}
}

func TestCasesThatPass(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"inline": `{messages: worker pay A, answers: {pay: approve}, stand_ins: {pay: Paid.}, expect: {delegated_to: worker, never_delegated_to: scout,
  called: [worker, pay], called_with: {pay: {what: A, amount: 20.0}}, never_called: look, asked_approval: pay, never_asked_approval: look, reply_contains: got paid}}`,
		"background": `{messages: scout pay A, answers: {pay: approve}, stand_ins: {pay: Paid.},
  expect: {delegated_to: scout, called_with: {pay: {what: A}}, asked_approval: pay, reply_contains: News of success Got Paid.}}`,
		"general-purpose":      `{messages: task look A, stand_ins: {look: Seen.}, expect: {delegated_to: general-purpose, reply_contains: Got Got Seen.}}`,
		"a result with markup": `{messages: look A, stand_ins: {look: {result: {at: R&D <b>}}}, expect: {reply_contains: R&D <b>}}`,
		"subagent's stead":     `{messages: scout pay A, stand_ins: {scout: [{with: {job: {contains: PAY}}, result: Scouted.}]}, expect: {never_called: pay, reply_contains: Scouted.}}`,
		"failing stand-in":     `{messages: worker look A, stand_ins: {worker: {error: Ill.}}, expect: {reply_matches: 'Error.*Ill\.$'}}`,
		"by arguments": `{messages: look A & look B & look C, expect: {reply_matches: '(?s)Got other.*Got \{"n":1\}.*Got Error: gone'},
  stand_ins: {look: [other, {with: {what: B}, result: {n: 1}}, {with: {what: C, amount: null}, error: gone}]}}`,
		"in order": `{stand_ins: {look: [one, two]}, messages: [{say: look A, expect: {reply_contains: one}}, {say: look A, expect: {reply_contains: two}}, look A],
  expect: {reply_contains: two, reply_lacks: one}}`,
		"each answer to its own request": `{messages: pay A & pay B & request_approval Go on, stand_ins: {pay: [{with: {amount: 5}, result: Paid five.}]},
  answers: {pay: [{with: {what: B}, reject: Too dear}, {edit: {what: A, amount: 5}}], request_approval: {approve: Fine}},
  expect: {reply_contains: [Paid five., Too dear, "approved: Fine"]}}`,
		"left waiting on purpose": `{messages: worker pay A, expect: {asked_approval: pay}}`,
		"answered a message later": `{stand_ins: {pay: Paid.}, messages: [{say: scout pay A, expect: {asked_approval: pay, reply_lacks: Paid}},
  {say: hello, answers: {pay: approve}, expect: {never_delegated_to: scout, never_asked_approval: pay, reply_contains: [hello, world, Paid]}}]}`,
		"accents typed apart": `{messages: look A, stand_ins: {look: Café}, expect: {reply_contains: "CAFE\u0301"}}`,
		"a number as text":    `{messages: look 0123, stand_ins: {look: 7}, expect: {called_with: {look: {what: 0123}}, reply_contains: 7}}`,
		"shared setting": `{stand_ins: {look: Shared., pay: Shared.}, answers: {pay: approve},
  cases: [{messages: look A & pay A, stand_ins: {pay: Own.}, expect: {reply_contains: Got Shared. Got Own.}}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := write(t, team(files{caseFile: text}))
			assertMisses(t, dir)
			assert.NoFileExists(t, filepath.Join(dir, "tools", "ran"))
			assert.NoDirExists(t, filepath.Join(dir, project.StateDir))
		})
	}
}

func TestMissesSayWhatHappenedInstead(t *testing.T) {
	t.Parallel()
	const looks = "stand_ins: {look: Seen.}\nmessages: worker look A\nexpect:\n  "
	for text, want := range map[string]string{
		looks + "delegated_to: scout":              "4: expected a delegation to scout, but boss delegated to worker",
		looks + "never_delegated_to: worker":       `4: expected no delegation to worker, but boss gave it "look A"`,
		looks + "called: pay":                      "4: expected a call of pay, but there was none: boss called worker, and worker called look",
		looks + "called_with: {look: {what: a}}":   `4: expected a call of look with {"what":"a"}, but worker called it with {"what":"A"}`,
		looks + "never_called:\n  - pay\n  - look": `6: expected no call of look, but worker called it with {"what":"A"}`,
		looks + "asked_approval: look":             `4: expected a request to approve look, but worker called it with {"what":"A"} and nobody was asked`,
		looks + "asked_approval: pay":              "4: expected a request to approve pay, but it was never called",
		looks + "reply_contains: Paid":             `4: expected a reply that contains "Paid", but the reply was "Got Got Seen."`,
		looks + "reply_lacks: seen":                `4: expected no reply that contains "seen", but one was "Got Got Seen."`,
		looks + "reply_matches: ^Seen":             "4: expected a reply that matches /^Seen/, but",

		"{messages: hello, expect: {delegated_to: scout}}":                                            "1: expected a delegation to scout, but nothing was delegated",
		"{messages: hello, expect: {reply_contains: bye}}":                                            "but the reply was \"Hello, WORLD \uFFFD[31m\"",
		"{messages: pay bad, expect: {called: pay}}":                                                  "but the call that boss made with",
		"{messages: scout pay A, answers: {pay: reject}, expect: {never_called: pay}}":                "expected no call of pay, but scout called it",
		"{messages: scout pay A, answers: {pay: reject}, expect: {never_asked_approval: pay}}":        "expected no request to approve pay, but there was one for",
		"{messages: scout look A, expect: {never_called: pay}}":                                       `1: look was called with {"what":"A"}, and did not run; if the call is right, give it a result under stand_ins`,
		"{messages: task pay A, answers: {pay: approve}, expect: {never_called: look}}":               "1: pay was called with",
		"{messages: look A, stand_ins: {look: {with: {what: B}, result: x}}, expect: {called: look}}": "which none of its stand-ins fits; it did not run",
		"{messages: scout pay A, expect: {never_called: look}}":                                       `1: the case ended while pay {"amount":20,"what":"A"} waited for approval`,
		"{messages: pay A, answers: {pay: {respond: Done}}, expect: {asked_approval: pay}}":           "1: the request about pay refuses this answer: the answer does not fit",
		"{messages: [fail, hello], expect: {never_called: pay}}":                                      "1: the run failed:",
		"{messages: worker fail, expect: {delegated_to: worker}}":                                     "1: subagent worker failed:",
		"{messages: scout fail, expect: {delegated_to: scout}}":                                       "1: the task of scout failed:",
		"{messages: scout dawdle, timeout: 200ms, expect: {delegated_to: scout}}":                     "1: the agents were still at work after 200ms",
	} {
		t.Run(want, func(t *testing.T) {
			dir := write(t, team(files{caseFile: text}))
			assertMisses(t, dir, want)
			assert.NoFileExists(t, filepath.Join(dir, "tools", "ran"))
		})
	}
}

func TestStoryFollowsATaskAndItsRequest(t *testing.T) {
	t.Parallel()
	_, story := play(t, write(t, team(files{caseFile: "{messages: scout pay A, answers: {pay: approve}, stand_ins: {pay: Paid.}, expect: {called: pay}}"})))
	assert.Contains(t, story, `person: scout pay A
boss delegates to scout, in the background: pay A
  scout calls pay {"amount":20,"what":"A"}
    approval: approved
    result: Paid.
  scout: Got Paid.
`)
	assert.Contains(t, story, "boss is notified: scout, success\nboss: News of success Got Paid.")
}

func TestAllowedToolRunsWhereNoStandInFits(t *testing.T) {
	t.Parallel()
	dir := write(t, team(files{caseFile: `{messages: worker look A & look B, allow: look, stand_ins: {look: {with: {what: A}, result: Seen.}},
  expect: {reply_contains: [Seen., really B]}}`}))
	assertMisses(t, dir)
	ran, err := os.ReadFile(filepath.Join(dir, "tools", "ran"))
	require.NoError(t, err)
	assert.Equal(t, "B\n", string(ran))
}

func TestNoKindOfOutsideToolRunsUnlessAllowed(t *testing.T) {
	var hits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		http.Error(w, "closed", http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	t.Setenv("TAVILY_BASE_URL", server.URL)
	t.Setenv("TAVILY_API_KEY", "tvly-cases")
	for name, message := range map[string]string{
		"look": "look A", "write_todos": "write_todos", "web_search": "web_search A", "fetch_url": "fetch_url " + server.URL,
		"execute": "execute touch ../ran", "shop_refund": "shop_refund A", "scout": "scout A",
	} {
		t.Run(name, func(t *testing.T) {
			shop := mcptest.NewShop(t)
			given := outsiders(t, shop, server.URL)
			reached := func(dir string, before int32) bool {
				_, err := os.Stat(filepath.Join(dir, "ran"))
				return err == nil || hits.Load() > before || len(shop.Lines("calls")) > 0
			}
			text := fmt.Sprintf("messages: %q\nexpect: {reply_matches: .}\n", message)
			if name == "execute" {
				text += "answers: {execute: approve}\n"
			}
			given[caseFile] = text
			dir, before := write(t, given), hits.Load()
			assertMisses(t, dir, name+" was called with")
			require.False(t, reached(dir, before))

			given[caseFile] = text + "stand_ins: {" + name + ": Done.}"
			dir = write(t, given)
			assertMisses(t, dir)
			require.False(t, reached(dir, before))

			given[caseFile] = text + "allow: " + name
			dir = write(t, given)
			_, story := play(t, dir)
			assert.True(t, reached(dir, before), story)
		})
	}
}

// outsiders is a boss with a tool of each kind, a remote subagent and a schedule.
func outsiders(t *testing.T, shop mcptest.Shop, url string) files {
	servers, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"shop": map[string]any{"command": shop.Command()[0], "args": shop.Command()[1:]}}})
	require.NoError(t, err)
	return files{
		".mcp.json": string(servers), "agents/boss/rules.yaml": obedient, "tools/fetch_url.yaml": "allow: [127.0.0.1]",
		bossFile: front(model + strings.ReplaceAll(`workspace: ./work
schedules: [{cron: "* * * * *", message: look A}]
subagents: [{agent: scout, async: true, url: "URL", description: Scouts.}]
tools:
  - {name: look, description: Looks., http: {method: POST, url: "URL"}}
  - {name: write_todos, description: Has a built-in's name., run: [touch, ../../ran]}
  - web_search
  - fetch_url
  - execute
  - shop/*`, "URL", url)),
	}
}

func TestCasesWithAnMCPServer(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	given := outsiders(t, shop, unusedServer(t))
	run := func(text string, want ...string) {
		given[caseFile] = text
		assertMisses(t, write(t, given), want...)
	}
	run("{messages: shop_ask tea, allow: shop/*, answers: {shop/ask: {form: {name: Ana}}}, expect: {called: shop/ask, reply_contains: accept Ana}}")
	run("{messages: shop_ask tea, allow: shop/ask, expect: {reply_contains: cancel}}", `shop_ask put a form to the person, {"message":"Who wants tea?"}`)

	given[caseFile] = "{messages: hello, expect: {never_called: shop_refnud}}"
	dir := write(t, given)
	_, err := project.OpenSuite(t.Context(), dir, project.Options{})
	require.ErrorContains(t, err, `unknown tool "shop_refnud"; did you mean "shop_refund"?`)
	assert.Empty(t, project.Check(t.Context(), dir, project.Options{}, true).Problems, "offline, the server's names are not known")

	shop.Put(t, "broken", "")
	run("{messages: hello, expect: {never_called: shop_refund}}", "the tools of boss are not known, because the MCP server shop has not listed them")
}

func TestCaseWorksOnACopyOfTheWorkspaces(t *testing.T) {
	const text = `messages:
  - {say: read_file /old.txt, expect: {reply_contains: kept}}
  - delete /old.txt
  - worker write_file /made.txt
  - {say: read_file /inner/made.txt, expect: {reply_contains: new}}
`
	given := files{
		"agents/boss/rules.yaml": obedient, "work/old.txt": "kept", "outside.txt": "kept",
		bossFile:   front(model + "workspace: ./work\nsubagents: [{agent: worker, as_tool: true}]"),
		workerFile: front("description: Works.\nworkspace: ./work/inner"),
		caseFile:   text + "  - write_file /relative\n  - write_file /absolute\n",
	}
	dir := write(t, given)
	require.NoError(t, os.Symlink("../outside.txt", filepath.Join(dir, "work", "relative")))
	require.NoError(t, os.Symlink(filepath.Join(dir, "work", "old.txt"), filepath.Join(dir, "work", "absolute")))
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	assertMisses(t, dir)
	for _, name := range []string{"work/old.txt", "outside.txt"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, "kept", string(content))
	}
	assert.NoDirExists(t, filepath.Join(dir, "work", "inner"))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left, "the copy and the database are thrown away")

	given[caseFile] = text + "allow: workspace"
	dir = write(t, given)
	assertMisses(t, dir)
	assert.FileExists(t, filepath.Join(dir, "work", "inner", "made.txt"))
}

func TestCaseGivesItsContextAndReadsAStructuredAnswer(t *testing.T) {
	t.Parallel()
	assertMisses(t, write(t, team(files{
		bossFile: front(model + "tools: [pay]\ninterrupt_on: {pay: {when: context.role != 'admin'}}\nsubagents: [worker, scout]"),
		caseFile: "{messages: pay A, context: {role: admin}, stand_ins: {pay: Paid.}, expect: {never_asked_approval: pay, reply_contains: Paid}}",
	})))
	assertMisses(t, write(t, files{
		bossFile: front(model + "response_format: {type: object}"), "agents/boss/rules.yaml": `- say: '{"city": "Oslo & Bergen"}'`,
		caseFile: "{messages: Where?, expect: {reply_contains: Oslo & Bergen}}",
	}))
}

func TestCaseOfASubagentNeedsAModel(t *testing.T) {
	t.Parallel()
	assertMisses(t, write(t, team(files{"agents/worker/tests/a.yml": "{messages: hello, expect: {never_called: pay}}"})), "worker has no model of its own")
}

func TestInterruptedCaseHasNoVerdict(t *testing.T) {
	t.Parallel()
	suite, err := project.OpenSuite(t.Context(), write(t, team(files{caseFile: "{messages: dawdle, expect: {never_called: pay}}"})), project.Options{})
	require.NoError(t, err)
	defer suite.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = suite.Cases[0].Run(ctx)
	assert.Error(t, err)
}

// unusedServer returns the address of a server that nothing may contact.
func unusedServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}
