package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm/scripted"
)

const pngStart = "\x89PNG\r\n\x1a\n"

func TestAnAttachedFileIsReadWithTheFileToolsWhateverTheWorkspaceAndRules(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"", t.TempDir()} {
		model := newPuppet(t)
		r := newRig(t, newAgent(agent.Config{Name: "reader", Model: model, DefaultTools: true, Workspace: workspace,
			Permissions: []files.Rule{{Paths: []string{"/**"}, Mode: files.Deny}}}))
		sheet := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte("café\t3\r\n")))
		run := must(r.Start(r.ctx, engine.Input{Agent: "reader", Attachments: []agent.Attachment{
			{Name: `C:\Users\me\prices.txt`, Data: sheet}, {Name: "photo.txt", Data: []byte(pngStart)},
		}}))
		turn := model.next()
		assert.Contains(t, turn.last().Text, "/attached_files/prices.txt")
		assert.Equal(t, "image/png", turn.last().Images[0].MediaType)
		turn.call(scripted.Call("read_file", `{"file_path":"/attached_files/prices.txt"}`))
		assert.Contains(t, model.next().last().Text, "café\t3")
		assert.Equal(t, "café\t3\r\n", string(must(r.ReadFile(r.ctx, run.ThreadID, "/attached_files/prices.txt"))))
	}
}

func TestAnAgentWithoutFileToolsIsSentTheTextAndBadFilesAreRefused(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	attach := func(pairs ...string) error {
		input := engine.Input{Agent: "solo", Text: "Read this"}
		for i := 0; i < len(pairs); i += 2 {
			input.Attachments = append(input.Attachments, agent.Attachment{Name: pairs[i], Data: []byte(pairs[i+1])})
		}
		_, err := r.Start(r.ctx, input)
		return err
	}
	for cause, err := range map[string]error{
		"old.csv is neither Unicode text": attach("old.csv", "caf\xe9"),
		"a.pdf is neither Unicode text":   attach("a.pdf", "%PDF-1.7\n"),
		"a.zip is neither Unicode text":   attach("a.zip", "PK\x03\x04\x00"),
		"a.txt is empty":                  attach("a.txt", "\uFEFF"),
		"two of the files are named a":    attach("a", "1", "b/a", "2"),
		"at most 200 kB":                  attach("a", strings.Repeat("x", 150_000), "b", strings.Repeat("x", 60_000)),
		"scale it down":                   attach("big.png", pngStart+strings.Repeat("x", 4<<20)),
	} {
		assert.ErrorIs(t, err, engine.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
	assert.Empty(t, must(r.Threads(r.ctx, engine.ThreadQuery{})))

	require.NoError(t, attach("notes.md", "\uFEFF# Notes"))
	assert.Equal(t, "Read this\n\nAttached, the file notes.md:\n# Notes", model.next().last().Text)
}

func TestJSONInputGoesThroughEachKindOfKey(t *testing.T) {
	t.Parallel()
	type line struct {
		Item string `json:"item"`
	}
	total := graph.NewReduced("total", func(old, more int64) int64 { return old + more })
	keys := []graph.Key{total, graph.NewList[line]("lines", nil), graph.NewMap[bool]("flags")}
	g := must(graph.New(graph.Config{
		Name: "till", Keys: keys, Input: keys[:1], Edges: []graph.Edge{{From: graph.Start, To: "ring"}},
		Nodes: []graph.Node{{Name: "ring", Run: func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }}},
	}))
	assert.JSONEq(t, `{"type":"object","properties":{"total":{"type":"integer"}}}`, string(g.InputSchema()))

	r := newRig(t, agent.FromGraph(g, "Adds up."))
	thread := must(r.CreateThread(r.ctx, engine.NewThread{Agent: "till"})).ID
	for range 2 {
		update := must(g.DecodeInput([]byte(`{"total":9007199254740993,"lines":[{"item":"tea"}],"flags":{"paid":true}}`)))
		must(r.Wait(r.ctx, must(r.Send(r.ctx, thread, engine.Input{Update: update})).ID))
	}
	assert.Equal(t, `{"flags":{"paid":true},"lines":[{"item":"tea"},{"item":"tea"}],"total":18014398509481986}`,
		string(must(json.Marshal(must(r.Snapshot(r.ctx, thread, "")).State))))

	for input, want := range map[string]string{
		`[]`: "must be a JSON object", `{"sum":1}`: "sum: till has no such state key", `{"total":"1"}`: "total: got string where it takes int64",
		`{"lines":[{"name":"tea"}]}`: `lines: json: unknown field "name"`,
	} {
		_, err := g.DecodeInput([]byte(input))
		assert.ErrorContains(t, err, want)
	}
}
