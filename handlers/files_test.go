package handlers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/web"
)

const pageWithScript = `<!doctype html><h1 id="written">Plan</h1><script>document.title = "ran"</script>`

// scribe writes a page to the path that it is told, or deletes it when told "delete".
func scribe(t *testing.T, cfg agent.Config) *agent.Agent {
	cfg.Name, cfg.DefaultTools = "scribe", true
	cfg.Model = scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		last := lastMessage(req)
		switch {
		case last.Role == llm.Tool:
			return scripted.Say(last.Text), nil
		case last.Text == "delete":
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("delete", `{"file_path":"/site"}`)}}, nil
		}
		args, err := json.Marshal(map[string]string{"file_path": last.Text, "content": pageWithScript})
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("write_file", string(args))}}, err
	})
	return newAgent(t, cfg)
}

func TestTheFilesTabFollowsTheThreadAndShowsAPageAsText(t *testing.T) {
	t.Parallel()
	s := siteOf(t, scribe(t, agent.Config{}))
	thread := s.converse("scribe", "delete")
	b := s.visit(web.ThreadPath(thread))
	b.click(".tabs a", "Files")
	b.see("#files", "No files yet")
	b.inspect("files-empty")

	s.say(thread, "/site/plan & more.html", "/memories/notes.md")
	b.count(2, ".file")
	b.click(".file", "/site/plan & more.html")
	b.see(".open-file .code", pageWithScript)
	b.count(0, "#written")
	b.reload()
	b.see(".open-file header", "/site/plan & more.html", "Download")
	b.see(".open-file .hl-nt", "script")
	b.inspect("file")

	s.say(thread, "delete")
	b.see(".open-file", "This thread has nothing at /site/plan & more.html")
}

func TestARuleThatAsksShowsOnTheGraphAndInTheApprovals(t *testing.T) {
	t.Parallel()
	s := siteOf(t, scribe(t, agent.Config{Permissions: []files.Rule{{Paths: []string{"/site"}, Mode: files.Ask}}}))
	b := s.visit(web.HomePath + "agents/scribe")
	b.send("/site/plan.html")
	b.node("file tools", "waiting")
	b.shot("files-review")
	b.decide("Approve")
	b.replied("Created /site/plan.html.")
}

func TestAFileIsDownloadedAndNeverServedAsAPage(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "dot.png"), picture.Bytes(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "keys.txt"), []byte("hush"), 0o600))
	s := siteOf(t, scribe(t, agent.Config{Workspace: folder, Permissions: []files.Rule{{Paths: []string{"/keys.txt"}, Mode: files.Deny}}}))
	page := web.ThreadPath(s.converse("scribe", `/é "x".html`))
	get := func(path string) reply { return s.fetch(page+"/file?path="+url.QueryEscape(path), nil) }

	got := get(`/é "x".html`)
	assert.Equal(t, pageWithScript, got.body)
	assert.Equal(t, "application/octet-stream", got.header.Get("Content-Type"))
	assert.Equal(t, `attachment; filename*=utf-8''%C3%A9%20%22x%22.html`, got.header.Get("Content-Disposition"))
	assert.Equal(t, "image/png", get("/dot.png").header.Get("Content-Type"))
	assert.Contains(t, s.fetch(page+"?tab=files&file=/dot.png", nil).body, `<img src="`+page+`/file?path=%2Fdot.png"`)

	assert.Equal(t, http.StatusNotFound, get("/keys.txt").status)
	assert.NotContains(t, s.fetch(page+"?tab=files", nil).body, "keys.txt")
	assert.Equal(t, http.StatusUnprocessableEntity, get("/../"+filepath.Base(folder)+"/keys.txt").status)
	assert.Equal(t, http.StatusUnprocessableEntity, get("/").status)
}

func TestMarkdownFilesAreRenderedAndTasksFilesAreListed(t *testing.T) {
	t.Parallel()
	write := func(path, content string) llm.Message {
		args, _ := json.Marshal(map[string]string{"file_path": path, "content": content})
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("write_file", string(args))}}
	}
	reporter := newAgent(t, agent.Config{Name: "reporter", Description: "Reports.", DefaultTools: true,
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if lastMessage(req).Role == llm.Tool {
				return scripted.Say("Written."), nil
			}
			return write("/report.md", "\uFEFF# Report\r\n\r\nSales **rose**. <b>x</b>\r\n"), nil
		})})
	s := siteOf(t, newAgent(t, agent.Config{Name: "lead", DefaultTools: true, Subagents: []agent.Subagent{{Agent: reporter, Async: true}},
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			switch last := lastMessage(req); {
			case !last.Spoken():
				return scripted.Say("Noted."), nil
			case last.Text == "delegate":
				return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("start_async_task", `{"subagent_type":"reporter","description":"The weekly report"}`)}}, nil
			default:
				return write("/plan.txt", last.Text), nil
			}
		})}))
	thread := s.converse("lead", "first draft")
	first, err := s.engine.Snapshot(t.Context(), thread, "")
	require.NoError(t, err)
	s.say(thread, "second draft")
	b := s.visit(web.ThreadPath(thread) + "?tab=files")
	b.send("delegate")
	b.see(".file-owner", "reporter", "The weekly report")
	b.inspect("files")

	b.click(".file", "/report.md")
	b.see(".open-file h1", "Report")
	b.see(".open-file .prose", "Sales rose. <b>x</b>")
	assert.Contains(t, s.fetch(b.await(`all("a[download]", "Download")[0].getAttribute("href")`), nil).body, "Sales **rose**")
	b.click(".open-file a", "Source")
	b.see(".open-file .code", "# Report")

	b.goTo(web.ThreadPath(thread) + "?tab=files&checkpoint=" + first.ID)
	b.count(1, ".file")
	b.click(".file", "/plan.txt")
	b.see(".open-file .code", "first draft")
	assert.Equal(t, "first draft", s.fetch(b.await(`all("a[download]", "Download")[0].getAttribute("href")`), nil).body)
}
