package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// folderWith makes a folder of files. A content that starts with "-> " makes a link.
func folderWith(t *testing.T, contents map[string]string) string {
	dir := t.TempDir()
	for name, content := range contents {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, link := strings.CutPrefix(content, "-> "); link {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	return dir
}

func pathRule(mode files.Mode, path string, ops ...files.Operation) files.Rule {
	return files.Rule{Mode: mode, Paths: []string{path}, Operations: ops}
}

func TestADeniedPathIsRefusedAndLeftOutOfSearches(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{
		Workspace: folderWith(t, map[string]string{
			"a/secrets/key": "word", "a/secrets/readme": "word", "a/open": "word", "link": "-> a/secrets/key", "door": "-> a/secrets", "fixed/f": "word",
		}),
		Permissions: []files.Rule{pathRule(files.Allow, "/a/secrets/readme"), pathRule(files.Deny, "/a/secrets/**"), pathRule(files.Deny, "/fixed", files.Write)},
	})
	for _, c := range []llm.ToolCall{
		reading("/a/secrets/key"), reading("a//secrets/./key"), reading("/A/Secrets/key"), reading("/link"), reading("/door/key"), reading("/a/secrets/gone"),
		writing("/door/new", "x"), editing("/link", "word", "x"), deleting("/a"), deleting("/door/key"), writing("/fixed/f", "x"),
		listing("/a/secrets/gone"), using("grep", fileArgs{"pattern": "word", "path": "/link"}),
	} {
		assert.Contains(t, d.one(c), "a rule denies", string(c.Args))
	}
	assert.Equal(t, []string{"/a/open", "/a/secrets/readme", "/a/open\n/a/secrets/readme\n/fixed/f", "/a/open\n/a/secrets/readme\n/fixed/f"},
		d.all(listing("/a"), listing("/a/secrets"), using("glob", fileArgs{"pattern": "*"}), using("grep", fileArgs{"pattern": "word"})))
}

func TestEditFileTellsNothingOfAFileThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{
		Workspace:   folderWith(t, map[string]string{"pay": "ann: 5200"}),
		Permissions: []files.Rule{pathRule(files.Deny, "/pay", files.Read)},
	})
	for _, guess := range []string{"ann: 4", "ann: 5"} {
		assert.Contains(t, d.one(editing("/pay", guess, guess)), "a rule denies")
	}
}

func TestARuleThatAsksRaisesAReview(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{
		Workspace:   folderWith(t, map[string]string{"a/hr/pay": "word", "open": "word"}),
		Permissions: []files.Rule{pathRule(files.Ask, "/a/hr"), pathRule(files.Deny, "/never")},
	})
	decide := func(c llm.ToolCall, decision string) string {
		d.begin(c)
		request := d.pending(d.thread, 1)[0]
		var review agent.Review
		require.NoError(t, json.Unmarshal(request.Value, &review))
		assert.Equal(t, agent.ReviewType+" "+c.Name, review.Type+" "+review.Name)
		d.answer(request, decision)
		return d.end()[0]
	}
	assert.Equal(t, "/open\n\n[Skipped 1 file that a person must let you read. To ask, give one as the path.]", d.one(using("grep", fileArgs{"pattern": "word"})))
	assert.Equal(t, "/a/hr/pay", decide(using("grep", fileArgs{"pattern": "word", "path": "/a/hr"}), approve))
	assert.Contains(t, decide(deleting("/a"), `{"type":"reject"}`), "rejected")
	assert.Contains(t, decide(writing("a/hr/pay", "x"), `{"type":"edit","edited_action":{"args":{"file_path":"/never","content":"x"}}}`), "a rule denies")
	assert.Equal(t, "1  word", decide(reading("/a/hr/pay"), approve))
}

func TestASubagentKeepsItsSupervisorsRules(t *testing.T) {
	t.Parallel()
	for _, async := range []bool{false, true} {
		model := newPuppet(t)
		worker := newAgent(agent.Config{Name: "worker", Model: model, DefaultTools: true, Permissions: []files.Rule{pathRule(files.Allow, "/**")}})
		d := newDesk(t, agent.Config{
			Subagents:   []agent.Subagent{{Agent: worker, Async: async}},
			Permissions: []files.Rule{pathRule(files.Deny, "/never"), pathRule(files.Ask, "/maybe")},
		})
		d.begin(map[bool]llm.ToolCall{false: handTo("worker"), true: startTask("worker")}[async])
		model.next().call(writing("/never", "x"), writing("/maybe", "x"))
		d.answer(d.pending(d.thread, 1)[0], approve)
		lines := model.next().lines()
		assert.Contains(t, lines[2], "a rule denies")
		assert.Equal(t, "tool: Created /maybe.", lines[3])
	}
}

func TestNoLinkLeadsOutOfTheWorkspace(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"beside/f": "word", "work/in/real": "word", "work/good": "-> in/real",
		"work/file": "-> ../beside/f", "work/folder": "-> ../beside", "work/dangling": "-> ../beside/new", "work/loop": "-> loop",
	})
	require.NoError(t, os.Symlink(filepath.Join(dir, "beside"), filepath.Join(dir, "work/absolute")))
	d := newDesk(t, agent.Config{Workspace: filepath.Join(dir, "work")})
	for _, c := range []llm.ToolCall{
		reading("/file"), reading("/folder/f"), reading("/absolute/f"), listing("/folder"), writing("/file", "x"), writing("/dangling", "x"),
		writing("/folder/deep/new", "x"), editing("/absolute/f", "word", "x"), deleting("/folder/f"), reading("../beside/f"),
	} {
		assert.Contains(t, d.one(c), "outside the workspace", string(c.Args))
	}
	assert.Contains(t, d.one(reading("/loop")), "too many levels")
	assert.True(t, strings.HasPrefix(d.one(using("grep", fileArgs{"pattern": "word"})), "/good\n/in/real\n\n"))
	assert.ErrorIs(t, second(d.ReadFile(d.ctx, d.thread, "/file")), engine.ErrInvalid)

	d.all(editing("/good", "word", "changed"), deleting("/folder"))
	assert.Equal(t, "changed", d.content("/in/real"), "a link inside is written through")
	assert.Len(t, must(os.ReadDir(filepath.Join(dir, "beside"))), 1)
	assert.Equal(t, "word", string(must(os.ReadFile(filepath.Join(dir, "beside/f")))))
}

func TestFilesThatAreNotPlainText(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	dir := folderWith(t, map[string]string{"latin": "caf\xe9", "wide": "\xff\xfea\x00", "huge": "", "dot.png": picture.String(), "big.png": picture.String()})
	require.NoError(t, os.Truncate(filepath.Join(dir, "huge"), files.MaxSize+1))
	require.NoError(t, os.Truncate(filepath.Join(dir, "big.png"), 4<<20))
	d := newDesk(t, agent.Config{Workspace: dir})
	for path, want := range map[string]string{"/latin": "another encoding", "/wide": "UTF-16", "/huge": "over 10 MiB", "/big.png": "scaled down"} {
		assert.Contains(t, d.one(reading(path)), want)
	}
	assert.Contains(t, d.one(editing("/latin", "caf", "x")), "another encoding")
	assert.Equal(t, "caf\xe9", d.content("/latin"))
	d.begin(reading("/dot.png"))
	assert.Equal(t, []llm.Image{{MediaType: "image/png", Data: picture.Bytes()}}, d.model.next().last().Images)
}

func TestAMountIsReadOnly(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{Mounts: map[string]string{"/docs/api": folderWith(t, map[string]string{"f": "word"})}})
	got := d.all(writing("/docs/own", "x"), listing("/docs"), reading("/docs/api/f"), writing("/docs/api/f", "x"), deleting("/docs"))
	assert.Equal(t, []string{"/docs/api/\n/docs/own", "1  word", "Error: /docs/api/f: it is read-only"}, got[1:4])
	assert.Contains(t, got[4], "cannot be deleted")
}

func TestAChangeOnDiskIsNotRepeatedAfterARestart(t *testing.T) {
	t.Parallel()
	changed := make(chan struct{}, 1)
	d := newDesk(t, agent.Config{Workspace: folderWith(t, map[string]string{"f": "a"}), Middleware: []agent.Middleware{cutAfter(changed)}})
	d.begin(editing("/f", "a", "a+"))
	receive(t, changed)
	d.restart()
	d.end()
	assert.Equal(t, "a+", d.content("/f"))
}

func TestAChangeOnDiskWhoseOutcomeWasLostIsPutToAPerson(t *testing.T) {
	t.Parallel()
	changed, release := make(chan struct{}, 2), make(chan struct{})
	defer close(release)
	var once sync.Once
	d := newDesk(t, agent.Config{Workspace: folderWith(t, map[string]string{"f": "a"}), Middleware: []agent.Middleware{{
		Name: "hang", WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			result, err := next(ctx, c)
			first := false
			if once.Do(func() { first = true }); first {
				changed <- struct{}{}
				<-release
			}
			return result, err
		},
	}}})
	d.config.StopGrace = time.Millisecond
	d.restart()
	d.begin(editing("/f", "a", "a+"))
	receive(t, changed)
	d.restart()
	request := d.pending(d.thread, 1)[0]
	assert.Contains(t, string(request.Value), `"type":"unknown_outcome","tool":"edit_file"`)
	d.answer(request, `{"result":"It was made."}`)
	assert.Equal(t, []string{"It was made."}, d.end())
	assert.Equal(t, "a+", d.content("/f"))
}

// saying returns a tool, named say, that gives each text in turn, and a call of it under one id.
func saying(texts ...string) ([]tool.Tool, llm.ToolCall) {
	c := call("say")
	c.ID = "call.1/x"
	return []tool.Tool{tool.New("say", "", func(context.Context, noArgs) (text string, _ error) {
		text, texts = texts[0], texts[1:]
		return text, nil
	})}, c
}

func TestALargeResultGoesToAFile(t *testing.T) {
	t.Parallel()
	var long strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&long, "row %05d\n", i+1)
	}
	tools, say := saying(strings.Repeat("é", 80_000), long.String(), strings.Repeat("é", 80_001), strings.Repeat("x", files.MaxSize+1))
	workspace := t.TempDir()
	d := newDesk(t, agent.Config{Tools: tools, Workspace: workspace, Permissions: []files.Rule{pathRule(files.Deny, "/**")}})
	assert.Equal(t, 80_000, utf8.RuneCountInString(d.one(say)))

	got := d.one(say)
	assert.Contains(t, got, "100000 characters, too many to show. It is saved as /large_tool_results/call_1_x.")
	assert.Contains(t, got, "5  row 00005\n[9990 lines left out]\n9996  row 09996")
	assert.Contains(t, d.one(say), "/large_tool_results/call_1_x_2.")
	assert.Equal(t, long.String(), d.content("/large_tool_results/call_1_x"))
	assert.Contains(t, d.one(using("read_file", fileArgs{"file_path": "/large_tool_results/call_1_x", "offset": 5000})), "5001  row 05001")
	assert.Regexp(t, `(?s)saved as /large_tool_results/call_1_x_3\..*\[output cut: 2097153 more bytes]$`, d.one(say), "what is kept fits a file")
	assert.Empty(t, must(os.ReadDir(workspace)))
}

func TestAllOfALongResultCanBeReadThroughANarrowerWindow(t *testing.T) {
	t.Parallel()
	const window = 60_000
	text := "start\n" + strings.Repeat("é", 4000) + strings.Repeat("e", 66_000) + "needle" + strings.Repeat("ü", 7) + "\n" + strings.Repeat(strings.Repeat("z", 900)+"\n", 40) + "end"
	tools, say := saying(text)
	d := newDesk(t, agent.Config{Tools: tools, Model: llm.With(calling(), llm.Settings{ContextWindow: window})})
	const path = "/large_tool_results/call_1_x"
	require.Contains(t, d.one(say), path)
	assert.Contains(t, d.one(using("grep", fileArgs{"pattern": "needle", "output_mode": "content"})), "2: [from column 70000] needleü")

	numbers, advice := regexp.MustCompile(`(?m)\n\d+\.\d+  |^\d+  `), regexp.MustCompile(`use offset (\d+)(?: and column (\d+))?`)
	read, args := "", fileArgs{"file_path": path}
	for {
		got := d.one(using("read_file", args))
		require.LessOrEqual(t, utf8.RuneCountInString(got), window)
		page, note, _ := strings.Cut(got, "\n\n[")
		read += numbers.ReplaceAllString(page, "")
		next := advice.FindStringSubmatch(note)
		if next == nil {
			break
		}
		if args["offset"], args["column"] = must(strconv.Atoi(next[1])), must(strconv.Atoi("0"+next[2])); next[2] == "" {
			read += "\n"
		}
	}
	assert.Equal(t, text, read)
}
