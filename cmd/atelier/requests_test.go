package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
)

func TestThePrintedAnswerWorksWhenPasted(t *testing.T) {
	t.Parallel()
	dir, elsewhere := desk(t), terminal{t, t.TempDir()}
	for _, args := range [][]string{{"run", "clerk", "pay"}, {"requests"}} {
		cmd := elsewhere.command(append(args, "--dir", dir)...)
		shown, _ := cmd.CombinedOutput() // a run that waits exits with 3
		assert.Contains(t, string(shown), "atelier answer --dir "+shellWord(dir)+" ")
	}
	line := regexp.MustCompile(`atelier (answer .*) approve \|`).FindStringSubmatch(elsewhere.exits(0, "requests", "--dir", dir).out)
	require.NotNil(t, line)
	pasted := exec.CommandContext(t.Context(), "sh", "-c", shellWord(binary)+" "+line[1]+" reject far too much")
	pasted.Dir = elsewhere.dir
	out, err := pasted.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), "far too much")
}

func TestThePrintedWayToGoOnNamesTheProject(t *testing.T) {
	t.Parallel()
	dir := desk(t)
	said := terminal{t, t.TempDir()}.exits(1, "run", "--dir", dir, "clerk", "fail").err
	assert.Contains(t, said, "go on with `atelier run --dir "+shellWord(dir)+" clerk --thread ")
}

func TestThePrintedAnswerIsQuotedAndHasNoPassword(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]place{
		"":                                 {dir: ".", db: defaultDB(".")},
		`--dir 'Jo'\''s $desk' `:           {dir: "Jo's $desk", db: defaultDB("Jo's $desk")},
		"--db 'my data.db' --model a:b ":   {dir: ".", db: "my data.db", model: "a:b"},
		"--url https://atelier.example/a ": {dir: ".", url: "https://jo:secret@atelier.example/a"},
		"--url SERVER_URL ":                {dir: filepath.Join("a", "b"), db: "postgres://jo:secret@db.example/a?password=secret"},
	} {
		assert.Equal(t, want, p.flagsAgain())
	}
}

func TestABooleanIsAnsweredWithApproveOrReject(t *testing.T) {
	t.Parallel()
	p := &place{dir: ".", db: defaultDB(".")}
	r := request{ID: "1", Type: engine.OtherRequest, Schema: json.RawMessage(`{"type":"boolean"}`)}
	assert.Equal(t, "atelier answer 1 approve | reject", r.usage(p))
	for decision, want := range map[string]verdict{"approve": {Action: "approve"}, "reject": {Value: json.RawMessage("false")}} {
		got, err := r.verdict(p, decision, "")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAMistakenAnswerSaysWhatToType(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	waiting := term.json(3, "run", "clerk", "pay")
	id := waiting.Get("requests.0.id").String()
	assert.Contains(t, term.exits(2, "approve", id).err, "\tanswer")
	assert.Contains(t, term.exits(2, "reject", id).err, "\tanswer")
	assert.Contains(t, term.exits(2, "answer", id, "edit", `{"amount": "less"}`).err, "needs all the arguments")
	assert.Contains(t, term.exits(2, "answer", id, "approve", "but", "not", "now").err, "is answered with")
	assert.Contains(t, term.exits(2, "answer", "nothing", "approve").err, "`atelier requests`")
	for _, near := range []string{id[:8], waiting.Get("thread_id").String()} {
		assert.Regexp(t, `(?s)whole id.*atelier answer `+id+` approve`, term.exits(2, "answer", near, "approve").err)
	}
	assert.Equal(t, id, term.json(0, "requests").Get("0.id").String(), "it still waits")
}
