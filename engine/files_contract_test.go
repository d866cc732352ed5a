package engine_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

// fileArgs are a file tool's arguments.
type fileArgs map[string]any

func using(name string, args fileArgs) llm.ToolCall {
	return scripted.Call(name, string(must(json.Marshal(args))))
}

func writing(path, content string) llm.ToolCall {
	return using("write_file", fileArgs{"file_path": path, "content": content})
}

func editing(path, old, replacement string) llm.ToolCall {
	return using("edit_file", fileArgs{"file_path": path, "old_string": old, "new_string": replacement})
}

func reading(path string) llm.ToolCall  { return using("read_file", fileArgs{"file_path": path}) }
func deleting(path string) llm.ToolCall { return using("delete", fileArgs{"file_path": path}) }
func listing(path string) llm.ToolCall  { return using("ls", fileArgs{"path": path}) }

// desk is one thread of an agent with the file tools, whose calls the test makes.
type desk struct {
	*rig
	model  *puppet
	thread string
}

func newDesk(t *testing.T, config agent.Config) *desk {
	d := &desk{model: newPuppet(t)}
	if config.Model != nil { // for its settings
		config.Model = llm.With(d.model, llm.SettingsOf(config.Model))
	} else {
		config.Model = d.model
	}
	config.Name, config.DefaultTools = "clerk", true
	d.rig = newRig(t, newAgent(config))
	d.newThread()
	return d
}

func (d *desk) newThread() {
	d.thread = must(d.CreateThread(d.ctx, engine.NewThread{Agent: "clerk"})).ID
}

// begin has the model make some calls in one turn.
func (d *desk) begin(calls ...llm.ToolCall) {
	d.send(d.thread, "please", engine.Enqueue)
	d.model.next().call(calls...)
}

// end lets the run finish, and returns the results of its last calls.
func (d *desk) end() (results []string) {
	d.t.Helper()
	turn := d.model.next()
	for i := len(turn.Messages) - 1; turn.Messages[i].Role == llm.Tool; i-- {
		results = append([]string{turn.Messages[i].Text}, results...)
	}
	turn.say("done")
	d.rests(d.thread, engine.ThreadIdle)
	return results
}

func (d *desk) all(calls ...llm.ToolCall) []string {
	d.t.Helper()
	d.begin(calls...)
	return d.end()
}

func (d *desk) one(c llm.ToolCall) string {
	d.t.Helper()
	return d.all(c)[0]
}

func (d *desk) content(path string) string { return string(must(d.ReadFile(d.ctx, d.thread, path))) }

func (d *desk) paths() (paths []string) {
	for _, f := range must(d.Files(d.ctx, d.thread, engine.FileQuery{})) {
		paths = append(paths, f.Path)
	}
	return paths
}

// onEveryBackend runs a test in a folder of each kind of storage.
func onEveryBackend(t *testing.T, test func(t *testing.T, d *desk, dir string)) {
	for _, backend := range []struct {
		name, dir string
		disk      bool
	}{
		{"state", "/d", false},
		{"disk", "/d", true},
		{"store", "/memories/d", false},
		{"store beside a disk", "/memories/d", true},
		{"state beside a disk", "/large_tool_results/d", true},
	} {
		t.Run(backend.name, func(t *testing.T) {
			var config agent.Config
			if backend.disk {
				config.Workspace = filepath.Join(t.TempDir(), "not yet made")
			}
			test(t, newDesk(t, config), backend.dir)
			if _, err := os.Stat(config.Workspace); backend.disk {
				assert.Equal(t, backend.dir == "/d", err == nil, "only its own files reach the workspace")
			}
		})
	}
}

func TestFilesAreWrittenListedAndDeleted(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		got := d.all(
			writing(dir+"/b.md", "one"), writing(dir+"/b.md", "two\n"), writing(dir+"/a/ü %_.txt", ""), writing(dir+"/ab", "x"),
			listing(dir), reading(dir+"/b.md"), reading(dir+"/a/ü %_.txt"),
			deleting(dir+"/a"), listing(dir+"/"))
		assert.Equal(t, []string{
			"Created @/b.md.", "Replaced @/b.md.", "Created @/a/ü %_.txt.", "Created @/ab.",
			"@/a/\n@/ab\n@/b.md", "1  two", "The file is empty.",
			"Deleted @/a.", "@/ab\n@/b.md",
		}, relativeTo(dir, got))
		d.restart()
		assert.Equal(t, []string{dir + "/ab", dir + "/b.md"}, d.paths())
		assert.Equal(t, "two\n", d.content(dir+"/b.md"))
	})
}

func relativeTo(dir string, texts []string) []string {
	for i := range texts {
		texts[i] = strings.ReplaceAll(texts[i], dir, "@")
	}
	return texts
}

func TestAWrongUseOfAFileSaysWhyAndChangesNothing(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		file := dir + "/f"
		d.all(writing(file, "a a\nb\n"), writing(dir+"/bin", "a\x00b"))
		for _, c := range []struct {
			call llm.ToolCall
			want string
		}{
			{reading(dir + "/gone"), "gone does not exist"},
			{editing(dir+"/gone", "a", "b"), "gone does not exist"},
			{deleting(dir + "/gone"), "gone does not exist"},
			{listing(dir + "/gone"), "gone does not exist"},
			{reading(dir), "it is a folder"},
			{writing(dir, "x"), "it is a folder"},
			{writing(file+"/below", "x"), "uses a file as a folder"},
			{listing(file), "uses a file as a folder"},
			{editing(file, "c", "d"), "old_string is not in it"},
			{editing(file, "a", "d"), "2 times"},
			{editing(file, "", "d"), "old_string is empty"},
			{using("read_file", fileArgs{"file_path": file, "offset": 2}), "it has 2 lines"},
			{reading(dir + "/bin"), "binary file of 3 bytes"},
			{editing(dir+"/bin", "a", "c"), "binary file"},
			{writing(dir+"/../f", "x"), "may lead outside the workspace"},
			{writing(dir+"/a\nb", "x"), "control character"},
			{deleting("/"), "cannot be deleted"},
			{deleting("/memories"), "cannot be deleted"},
			{using("glob", fileArgs{"pattern": "[a"}), "not a valid glob"},
			{using("grep", fileArgs{"pattern": "a", "output_mode": "lines"}), "use files_with_matches, content or count"},
		} {
			got := d.one(c.call)
			assert.True(t, strings.HasPrefix(got, "Error: "), got)
			assert.Contains(t, got, c.want)
			assert.NotContains(t, got, os.TempDir())
		}
		assert.Equal(t, []string{dir + "/bin", file}, d.paths())
		assert.Equal(t, "a a\nb\n", d.content(file))
	})
}

func TestAFileCannotGrowPastTheLimit(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		small := strings.Repeat("a", 1100)
		got := d.all(writing(dir+"/f", small),
			using("edit_file", fileArgs{"file_path": dir + "/f", "old_string": "a", "new_string": strings.Repeat("b", 10_000), "replace_all": true}))
		assert.Contains(t, got[1], "over 10 MiB")
		assert.Equal(t, small, d.content(dir+"/f"))
	})
}

func TestEditsInOneTurnAllApplyInCallOrder(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		calls := []llm.ToolCall{writing(dir+"/f", "top <0> bottom"), editing(dir+"/f", "top", "first"), editing(dir+"/f", "bottom", "last")}
		for i := range 20 {
			calls = append(calls, editing(dir+"/f", fmt.Sprintf("<%d>", i), fmt.Sprintf("<%d>", i+1)))
		}
		got := d.all(append(calls, reading(dir+"/f"))...)
		assert.NotContains(t, strings.Join(got, "\n"), "Error")
		assert.Equal(t, "1  first <20> last", got[len(got)-1])
	})
}

func TestFilesKeepTheirLineEnds(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		for i, c := range []struct{ before, edited, rewritten string }{
			{"a\r\nb\r\nc\r\nd", "a\r\nB\r\n+\r\nC\r\nd", "x\r\ny\r\n"},
			{"\uFEFFa\r\nb\r\nc\r\nd\r\n", "\uFEFFa\r\nB\r\n+\r\nC\r\nd\r\n", "\uFEFFx\r\ny\r\n"},
			{"a\rb\rc\rd\r", "a\rB\r+\rC\rd\r", "x\ry\r"},
			{"a\nb\r\nc\r\nd\r\n", "a\nB\n+\nC\r\nd\r\n", "x\ny\n"},
		} {
			path := fmt.Sprint(dir, "/", i)
			got := d.all(writing(path, c.before), reading(path), editing(path, "b\nc", "B\n+\nC"))
			assert.Equal(t, "1  a\n2  b\n3  c\n4  d", got[1])
			assert.Equal(t, c.edited, d.content(path))
			d.one(writing(path, "x\ny\n"))
			assert.Equal(t, c.rewritten, d.content(path))
		}
	})
}

func TestARelativePathStartsAtTheRoot(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		got := d.all(writing(dir[1:]+"/rel.txt", "x"), writing("."+dir+"//./here.txt", "x"), listing(dir), using("glob", fileArgs{"pattern": "*.txt"}))
		assert.Equal(t, []string{"Created @/rel.txt.", "Created @/here.txt.", "@/here.txt\n@/rel.txt", "@/here.txt\n@/rel.txt"}, relativeTo(dir, got))
	})
}

func TestGlobAndGrep(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		d.all(writing(dir+"/a.go", "x.y\r\nxzy\r\nx.y again\r\n"), writing(dir+"/sub/b.go", "X.Y\nx.y"), writing(dir+"/sub/c.md", "x.y"),
			writing(dir+"/.git/d.go", "x.y"), writing(dir+"/sub/e.bin", "x.y\x00"))
		const skipped = "\n\n[Skipped 1 file: binary, not UTF-8, too large or unreadable.]"
		for _, c := range []struct {
			tool string
			args fileArgs
			want string
		}{
			{"glob", fileArgs{"pattern": "*.go"}, "@/a.go\n@/sub/b.go"},
			{"glob", fileArgs{"pattern": "/*.go", "path": dir}, "@/a.go"},
			{"glob", fileArgs{"pattern": "sub/*.{go,md}", "path": dir}, "@/sub/b.go\n@/sub/c.md"},
			{"glob", fileArgs{"pattern": dir + "/**/*.md", "path": dir}, "@/sub/c.md"},
			{"glob", fileArgs{"pattern": "*.rs"}, "No file matches."},
			{"grep", fileArgs{"pattern": "x.y"}, "@/a.go\n@/sub/b.go\n@/sub/c.md" + skipped},
			{"grep", fileArgs{"pattern": "x.y", "glob": "*.go", "output_mode": "count"}, "@/a.go: 2\n@/sub/b.go: 1"},
			{"grep", fileArgs{"pattern": "x.y", "path": dir + "/a.go", "output_mode": "content"}, "@/a.go:\n  1: x.y\n  3: x.y again"},
			{"grep", fileArgs{"pattern": "x.y", "output_mode": "content", "max_count": 1},
				"@/a.go:\n  1: x.y\n\n[This is not all: there are more matches than max_count. Narrow the path or the pattern.]"},
			{"grep", fileArgs{"pattern": "x.*", "glob": "*.go"}, "No file has that text."},
		} {
			assert.Equal(t, c.want, relativeTo(dir, d.all(using(c.tool, c.args)))[0], c.args)
		}
	})
}

func TestAFileIsReadInPages(t *testing.T) {
	t.Parallel()
	onEveryBackend(t, func(t *testing.T, d *desk, dir string) {
		d.all(writing(dir+"/f", strings.Repeat("line\n", 150)), writing(dir+"/wide", strings.Repeat("é", 5001)))
		assert.Contains(t, d.one(reading(dir+"/f")), "\n100  line\n\n[Lines 1 to 100 of 150. For more, use offset 100.]")
		page := func(offset, limit int) string {
			return d.one(using("read_file", fileArgs{"file_path": dir + "/f", "offset": offset, "limit": limit}))
		}
		assert.Equal(t, "149  line\n150  line", page(148, 1<<62))
		assert.Equal(t, "1  line\n\n[Lines 1 to 1 of 150. For more, use offset 1.]", page(-3, 1))
		require.Equal(t, "1  "+strings.Repeat("é", 5000)+"\n1.1  é", d.one(reading(dir+"/wide")))
	})
}
