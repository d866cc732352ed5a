package testcase_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/engine/testcase"
)

// The boss hands "scout …" to a task. Either agent pays for each word after "pay", or
// else looks the message up, and repeats what comes of that.
const rules = `
- each: results
  say: ${it.text}
- each: notifications
  say: ${it.status} ${it.result}
- when: message == "dawdle"
  delay: 1h
  say: Late.
- when: message == "hello"
  say: Hello.
- when: message startsWith "scout "
  call: {tool: start_async_task, args: {subagent_type: scout, description: "${message[6:]}"}}
- each: split(message, " ")[1:]
  when: message startsWith "pay "
  call: {tool: pay, args: {order: "${it}", amount: 20, made_up: true}}
- call: {tool: look, args: {words: "${message}"}}
`

type desk struct {
	*engine.Engine
	t           *testing.T
	dir, thread string
}

// newDesk takes pairs of a path and a text, which replace its own files.
func newDesk(t *testing.T, more ...string) *desk {
	d := &desk{t: t, dir: t.TempDir()}
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"agents/boss/rules.yaml": rules,
		"agents/boss/AGENTS.md":  "---\nmodel: scripted:rules.yaml\ndefault_tools: false\ntools: [pay, look]\ninterrupt_on: {pay: true}\nsubagents: [{agent: scout, async: true}]\n---",
		"agents/scout/AGENTS.md": "---\ndescription: Scouts.\ntools: [pay]\n---",
		"tools/pay.yaml": `{description: Pays., parameters: {type: object, properties: {order: {type: string}, amount: {type: number}}},
  run: [sh, -c, 'echo >>paid; [ $ATELIER_ARG_ORDER != Z ] || { echo No such order >&2; exit 1; }; echo Paid $ATELIER_ARG_AMOUNT for $ATELIER_ARG_ORDER']}`,
		"tools/look.yaml": `{description: Looks., idempotent: true, parameters: {type: object, properties: {words: {type: string}}},
  run: [sh, -c, 'printf "%s" "$ATELIER_ARG_WORDS"']}`,
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	require.NoError(t, os.CopyFS(d.dir, files))
	agents, err := project.Load(d.dir, project.Options{})
	require.NoError(t, err)
	d.Engine, err = engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db"), DeferSync: true, Agents: agents})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	thread, err := d.CreateThread(t.Context(), engine.NewThread{Agent: "boss"})
	require.NoError(t, err)
	d.thread = thread.ID
	return d
}

func (d *desk) rest() {
	changed, stop := d.WatchAll()
	defer stop()
	for {
		overview, err := d.Overview(d.t.Context(), d.thread)
		if require.NoError(d.t, err); overview.Status != engine.ThreadBusy {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Minute):
			require.FailNow(d.t, "the thread never came to rest")
		}
	}
}

func (d *desk) say(text string) { d.sayIn(graph.RunContext{"limit": json.RawMessage(`1e3`)}, text) }

func (d *desk) sayIn(values graph.RunContext, text string) {
	_, err := d.Send(d.t.Context(), d.thread, engine.Input{Text: text, Context: values})
	require.NoError(d.t, err)
	d.rest()
	thread, err := d.Thread(d.t.Context(), d.thread)
	require.NoError(d.t, err)
	require.Empty(d.t, thread.Error)
}

func (d *desk) answer(order, value string) {
	pending, err := d.Requests(d.t.Context(), engine.RequestQuery{Status: engine.RequestPending})
	require.NoError(d.t, err)
	pending = slices.DeleteFunc(pending, func(r engine.Request) bool { return !strings.Contains(string(r.Value), `"order":"`+order+`"`) })
	require.Len(d.t, pending, 1)
	_, err = d.Answer(d.t.Context(), d.thread, engine.Answer{RequestID: pending[0].ID, Value: json.RawMessage(value)})
	require.NoError(d.t, err)
	d.rest()
}

// replay saves the thread, and checks that its case passes with no payment. It returns the file and the story.
func (d *desk) replay() (file, story string) {
	d.t.Helper()
	name, content, err := testcase.FromThread(d.t.Context(), d.Engine, d.thread)
	require.NoError(d.t, err)
	require.NoError(d.t, os.CopyFS(d.dir, fstest.MapFS{"agents/boss/tests/" + name: {Data: content}}))
	paid := filepath.Join(d.dir, "tools", "paid")
	require.NoError(d.t, os.RemoveAll(paid))
	suite, err := project.OpenSuite(d.t.Context(), d.dir, project.Options{})
	require.NoError(d.t, err, "%s", content)
	defer suite.Close()
	outcome, err := suite.Cases[0].Run(d.t.Context())
	require.NoError(d.t, err)
	assert.Empty(d.t, outcome.Misses, "%s", content)
	assert.NoFileExists(d.t, paid)
	return string(content), strings.Join(outcome.Story, "\n")
}

func withoutComments(file string) string {
	return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(file, "")
}

func TestEachCallKeepsItsOwnAnswerAndResult(t *testing.T) {
	d := newDesk(t)
	d.say("pay A B C Z")
	d.answer("Z", `{"type":"approve"}`)
	d.answer("C", `{"type":"reject","message":"Too dear"}`)
	d.answer("B", `{"type":"edit","edited_action":{"args":{"order":"B","amount":5}}}`)
	d.answer("A", `{"type":"respond","message":"Paid by hand"}`)
	file, story := d.replay()
	assert.Contains(t, file, "agents/boss/tests/pay-a-b-c-z.yaml")
	assert.Regexp(t, `boss: Paid by hand A person changed the arguments to \S+ before the call ran. Paid 5 for B Error: a person rejected.*Too dear.*No such order`, story)
	assert.Contains(t, file, "  asked_approval: [pay]\n")
	assert.NotContains(t, file, "made_up")
}

func TestTasksRequestIsAnsweredAfterTheSameMessage(t *testing.T) {
	d := newDesk(t)
	d.say("scout pay A")
	d.say("hello")
	d.answer("A", `{"type":"approve"}`)
	d.say("pay B")
	file, story := d.replay()
	assert.Equal(t, `name: scout pay A
context:
  limit: 1000
messages:
  - say: scout pay A
    expect:
      delegated_to: [scout]
  - say: hello
    answers: {pay: approve}
    expect:
      never_delegated_to: [scout]
  - say: pay B
    expect:
      never_delegated_to: [scout]
      asked_approval: [pay]
stand_ins:
  pay: Paid 20 for A
expect:
  called_with:
    pay: [{amount: 20, order: A}, {amount: 20, order: B}]
  asked_approval: [pay]
`, withoutComments(file))
	assert.Regexp(t, `(?s)person: hello.*boss: success Paid 20 for A.*person: pay B`, story)
}

func TestSupersededRequestIsLeftUnanswered(t *testing.T) {
	d := newDesk(t)
	d.say("pay A")
	d.say("hello")
	d.say("pay A")
	d.answer("A", `{"type":"approve"}`)
	_, story := d.replay()
	assert.Regexp(t, `(?s)approval: superseded.*person: pay A.*approval: approved`, story)
}

func TestTasksUnansweredRequestIsExpectedOfTheMessageThatRaisedIt(t *testing.T) {
	d := newDesk(t)
	d.say("scout pay A")
	d.say("hello")
	d.say("scout pay B")
	d.say("hello")
	file, _ := d.replay()
	assert.Equal(t, 2, strings.Count(file, "      delegated_to: [scout]\n      asked_approval: [pay]\n"), file)
}

func TestEachMessageKeepsItsContext(t *testing.T) {
	d := newDesk(t, "agents/boss/AGENTS.md", "---\nmodel: scripted:rules.yaml\ntools: [pay]\ninterrupt_on: {pay: {when: context.role != 'admin'}}\nsubagents: [scout]\n---")
	role := func(name string) graph.RunContext { return graph.RunContext{"role": json.RawMessage(`"` + name + `"`)} }
	d.sayIn(role("guest"), "pay A")
	d.answer("A", `{"type":"reject"}`)
	head, err := d.Snapshot(t.Context(), d.thread, "")
	require.NoError(t, err)
	d.sayIn(role("forgotten"), "hello")
	_, err = d.Fork(t.Context(), d.thread, engine.Fork{Checkpoint: head.ID, Input: &engine.Input{Text: "pay B", Context: role("admin")}})
	require.NoError(t, err)
	d.rest()
	d.sayIn(nil, "pay C")
	d.sayIn(graph.RunContext{}, "hello")
	file, story := d.replay()
	assert.Contains(t, file, `messages:
  - say: pay A
    context: {role: guest}
    answers: {pay: reject}
`)
	assert.Equal(t, 2, strings.Count(file, "context: {role: admin}"), file)
	assert.Equal(t, 3, strings.Count(file, "context:"), file)
	assert.Equal(t, 1, strings.Count(story, "approval:"), story)
}

func TestLargeResultIsSavedWhole(t *testing.T) {
	for _, message := range []string{"numbers", "scout numbers"} {
		t.Run(message, func(t *testing.T) {
			d := newDesk(t,
				"agents/boss/AGENTS.md", "---\nmodel: scripted:rules.yaml\ntools: [look]\nsubagents: [{agent: scout, async: true}]\n---",
				"agents/scout/AGENTS.md", "---\ndescription: Scouts.\ntools: [look]\n---",
				"tools/look.yaml", "{description: Looks., parameters: {type: object, properties: {words: {type: string}}}, run: [seq, '100001', '115000']}",
				"agents/boss/rules.yaml", `
- when: len(results) > 0 && results[0].text contains "too many to show"
  call: {tool: read_file, args: {file_path: '${capture(results[0].text, "(/large[^ .]*)")}', offset: 7000, limit: 1}}`+rules)
			d.say(message)
			file, story := d.replay()
			assert.NotContains(t, file, "too many to show")
			assert.Regexp(t, `calls read_file .*\n +result: .*107001`, story)
		})
	}
}

func TestSubagentThatRunsElsewhereIsSavedAsAStandIn(t *testing.T) {
	d := newDesk(t)
	elsewhere, err := graph.New(graph.Config{
		Name: "scout", Keys: []graph.Key{agent.Messages},
		Nodes: []graph.Node{{Name: "there", Run: func(context.Context, *graph.Call) (graph.Update, error) {
			return graph.Update{agent.Messages.Add(llm.Message{ID: "report", Role: llm.AI, Text: "Found it."})}, nil
		}}},
		Edges: []graph.Edge{{From: graph.Start, To: "there"}, {From: "there", To: graph.End}},
	})
	require.NoError(t, err)
	config := d.Agents()[0].Config()
	config.Subagents = []agent.Subagent{{Agent: agent.FromGraph(elsewhere, "Scouts."), Async: true}}
	boss, err := agent.New(config)
	require.NoError(t, err)
	require.NoError(t, d.SetAgents([]*agent.Agent{boss}))
	d.say("scout pay A")
	file, story := d.replay()
	assert.Contains(t, file, "stand_ins:\n  scout: Found it.\n")
	assert.Contains(t, story, "boss: success Found it.")
}

func TestAnyTextSurvivesTheFile(t *testing.T) {
	texts := []string{
		"null", "No", "0123", "1e3", "a: b # c", "- x", "*star", "&anchor", "{a}", "[a", `"quoted" \ back\n`, "it's", "a, b", "Done.", "x - y", "%x", "@x", "|", "Infinity",
		"two\n  lines", "a\n\n\nb: c\n# d\n---\n- e", "spaces \nat the end", "tab\there", "cr\r\nlf", "bell\a \x1b[0m \x7f", "\u2028\u0085\u00a0x", "é 日本 😀 \uFFFD \U000E0001",
		"${x}", "a\n...\nb",
	}
	d := newDesk(t)
	for _, text := range texts {
		d.say(text)
	}
	file, _ := d.replay()

	// Each message must reach the tool as it did the first time, and the stand-in give it back.
	var expect strings.Builder
	expect.WriteString("  called_with:\n    look:\n")
	for _, text := range texts {
		quoted, err := json.Marshal(strings.TrimSpace(text))
		require.NoError(t, err)
		expect.WriteString("      - {words: " + strings.NewReplacer("\uFFFD", `\uFFFD`, "\x7f", `\u007f`).Replace(string(quoted)) + "}\n")
	}
	path := filepath.Join(d.dir, "agents", "boss", "tests", "null.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file+expect.String()), 0o600))
	suite, err := project.OpenSuite(t.Context(), d.dir, project.Options{})
	require.NoError(t, err)
	defer suite.Close()
	outcome, err := suite.Cases[0].Run(t.Context())
	require.NoError(t, err)
	assert.Empty(t, outcome.Misses, file)
}

func TestThreadThatCannotBeSavedSaysWhy(t *testing.T) {
	d := newDesk(t)
	refused := func(thread string, kind error, want string) {
		_, _, err := testcase.FromThread(t.Context(), d.Engine, thread)
		require.ErrorIs(t, err, kind)
		assert.ErrorContains(t, err, want)
	}
	refused(d.thread, engine.ErrConflict, "has no message")
	refused("nothing", engine.ErrNotFound, "there is no thread")
	d.say("scout hello")
	tasks, err := d.Tasks(t.Context(), d.thread)
	require.NoError(t, err)
	refused(tasks[0].ID, engine.ErrInvalid, "save its supervisor's thread")
	_, err = d.Send(t.Context(), tasks[0].ID, engine.Input{Text: "dawdle"})
	require.NoError(t, err)
	refused(d.thread, engine.ErrConflict, "still at work")

	require.NoError(t, d.Stop(t.Context(), tasks[0].ID))
	d.rest()
	file, _ := d.replay()
	assert.Contains(t, file, "# A person corrected or cancelled a task directly")
}
