package handlers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/tool"
	"atelier/web"
)

func TestAnEditKeepsEveryJSONType(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 1)
	s := siteOf(t, newAgent(t, cashier(`{"type":"object","required":["invoice"],"properties":{
		"invoice":{"type":"string","description":"As printed on the invoice."},"account":{"type":"integer"},"amount":{"type":"number","maximum":500},
		"urgent":{"type":"boolean"},"reference":{"type":["string","null"]},"lines":{"type":"array"},
		"address":{"type":"string"},"letter":{"type":"string"},"note":{"type":"string"},"unused":{"type":"string"}}}`, paid)))
	s.converse("cashier", `pay {"invoice":"16","account":12345678901234567890,"amount":1.50,"urgent":false,"reference":null,"lines":[{"n":"1"}],`+
		`"address":"\n1 High St\r\nYork\n","letter":"\r\nDear all,\r\n","note":"old","extra":"007","flag":null}`)
	b := s.visit(web.InboxPath)
	b.expectRefusal(http.StatusUnprocessableEntity)
	field := func(name string) string { return fmt.Sprintf(`[data-field=%q] > :is(input, textarea)`, name) }
	b.click("summary", "Edit the arguments")
	b.fill(field("invoice"), "17")
	b.fill(field("letter"), "\nDear all,\nThanks.")
	b.fill(field("lines"), `[{"n":"1"},`)
	b.fill(field("amount"), "900")
	b.fill(field("note"), "")
	b.await(`all('[data-field="note"] select').some((e) => e.selectedIndex = 1)`)
	b.decide("Run with these arguments")
	b.see(`[data-field="lines"] .form-error`, "not valid JSON")
	b.holds(field("lines"), `[{"n":"1"},`)
	b.fill(field("lines"), `[{"n":"1"},9007199254740993]`)
	b.decide("Run with these arguments")
	b.see(`[data-field="amount"] .form-error`, "got 900, want at most 500")
	b.count(1, ".form-error")

	s.converse("cashier", `request_approval {"action_description":"Another"}`)
	b.count(2, pending)
	b.holds(field("invoice"), "17")
	b.inspect("inbox-edit")
	b.fill(field("amount"), "2.50")
	b.decide("Run with these arguments")
	assert.Equal(t, `{"invoice":"17","account":12345678901234567890,"amount":2.50,"urgent":false,"reference":null,"lines":[{"n":"1"},9007199254740993],`+
		`"address":"\n1 High St\r\nYork\n","letter":"\r\nDear all,\r\nThanks.","extra":"007","flag":null}`, <-paid)
	b.see(answered, "edited")
}

func TestAFileChangeShowsAsADiffAgainstTheFile(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for name, text := range map[string]string{"plan.md": "# Plan\r\nBudget: 100\r\nOwner: sales\r\n", "old.txt": "kept\nlost\n", "blob": "\x00"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	// The files are an inline subagent's, not those of the thread's own agent.
	writer := newAgent(t, agent.Config{
		Name: "writer", Description: "Writes.", Model: obedient, DefaultTools: true, Workspace: folder,
		Permissions: []files.Rule{{Paths: []string{"/"}, Operations: []files.Operation{files.Write}, Mode: files.Ask}},
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "editor", Model: obedient, Subagents: []agent.Subagent{{Agent: writer, AsTool: true}}}))
	ask := func(call string) {
		query, err := json.Marshal(map[string]string{"query": call})
		require.NoError(t, err)
		s.converse("editor", "writer "+string(query))
	}
	ask(`edit_file {"file_path":"/plan.md","old_string":"100","new_string":"250"}`)
	ask(`write_file {"file_path":"/old.txt","content":"kept\nad\u202emin\n"}`)
	ask(`edit_file {"file_path":"/plan.md","old_string":"absent","new_string":"x","replace_all":true}`)
	ask(`write_file {"file_path":"/blob","content":"text"}`)
	b := s.visit(web.InboxPath)
	b.see(pending+":nth-child(1)", "writer wants to run edit_file", "editor writer", "/plan.md", "Owner: sales")
	b.see(pending+":nth-child(1) del", "Budget: 100")
	assert.Equal(t, "Budget: 250", b.text(pending+":nth-child(1) ins"))
	b.see(pending+":nth-child(2) del", "lost")
	b.see(pending+":nth-child(2) ins", "ad‹U+202E›min")
	b.see(pending+":nth-child(3)", "would fail: old_string is not in it", "replace_all true")
	b.see(pending+":nth-child(4)", "cannot be read here")
	b.inspect("inbox-diffs")

	ask(`write_file {"file_path":"/long.txt","content":"` + strings.Repeat(`line\n`, 2500) + `the end"}`)
	b.see(pending+":nth-child(5)", "new file", "the end")
	b.await(`all(".request .diff").every((e) => e.scrollHeight <= e.clientHeight)`)
	b.decide("Approve")
	b.see(answered, "approved", "plan.md")
}

func TestAQuestionWithASchemaGetsAForm(t *testing.T) {
	t.Parallel()
	type seat struct {
		Row    int    `json:"row"`
		Letter string `json:"letter"`
	}
	chosen := make(chan seat, 1)
	s := siteOf(t, using(t, nil, "book", func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		answer, err := graph.Pause[seat](ctx, "Which seat?")
		if err == nil {
			chosen <- answer
		}
		return tool.Result{}, err
	}))
	s.converse("user", "Book")
	b := s.visit(web.InboxPath + "?type=other")
	b.see(pending, "user needs an answer", "Which seat?", "Answer without the form")
	b.fill(`[data-field="row"] input`, "12")
	b.fill(`[data-field="letter"] textarea`, "1")
	b.decide("Answer")
	assert.Equal(t, seat{12, "1"}, <-chosen)
}

func TestABreakpointsCardStepsOrContinues(t *testing.T) {
	t.Parallel()
	cfg := graph.Config{Name: "line", Keys: []graph.Key{agent.Messages}}
	from := graph.Start
	for _, name := range []string{"cut", "sew", "dye", "fold", "pack"} {
		cfg.Nodes = append(cfg.Nodes, graph.Node{Name: name, Run: func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }})
		cfg.Edges, from = append(cfg.Edges, graph.Edge{From: from, To: name}), name
	}
	g, err := graph.New(cfg)
	require.NoError(t, err)
	s := siteOf(t, agent.FromGraph(g, "Makes shirts."))
	_, err = s.engine.Start(t.Context(), engine.Input{Agent: "line", Text: "Go", Breakpoints: graph.Breakpoints{Before: []string{"cut", "pack"}}})
	require.NoError(t, err)
	b := s.visit(web.InboxPath)
	for _, at := range [][2]string{{"cut", "Step"}, {"sew", "Step"}, {"dye", "Continue"}, {"pack", "Continue"}} {
		b.see(pending, "Paused before "+at[0])
		b.decide(at[1])
	}
	b.count(4, answered)
	b.count(0, pending)
}

func TestADiffMasksSecretsAndReadsATasksOwnFiles(t *testing.T) {
	t.Parallel()
	keeper := newAgent(t, agent.Config{
		Name: "worker", Description: "Works.", Model: obedient, DefaultTools: true,
		Secrets: map[string]string{"KEY": "correct-horse-battery"}, Gates: map[string]agent.Gate{"edit_file": {}},
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "boss", Model: obedient, Subagents: []agent.Subagent{{Agent: keeper, Async: true}}}))
	b := s.visit(web.ThreadPath(s.converse("boss", delegate(`write_file {"file_path":"/env","content":"key=correct-horse-battery\nport=1\n"}`))))
	b.taskIs("success")
	s.say(b.text(".task .id"), `edit_file {"file_path":"/env","old_string":"port=1","new_string":"port=2"}`)
	b.see(pending+" .diff", "key=${KEY} port=1 port=2")
}
