package toolkit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/toolkit"
	"atelier/engine/toolkit/mcptest"
)

func TestServerEverything(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]func(*testing.T) toolkit.MCPServer{
		"stdio": func(t *testing.T) toolkit.MCPServer {
			return toolkit.MCPServer{Run: []string{mcptest.Reference(t, "everything")}}
		},
		"http": func(t *testing.T) toolkit.MCPServer { return toolkit.MCPServer{URL: mcptest.EverythingOverHTTP(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := connect(t, server(t))
			assert.Empty(t, client.Status().Skipped)

			t.Run("results", func(t *testing.T) {
				assert.Equal(t, "Echo: Grüß <dich>", textOf(t, client, "echo", `{"message":"Grüß <dich>"}`))
				assert.JSONEq(t, `{"temperature":36,"conditions":"Light rain / drizzle","humidity":82}`, textOf(t, client, "get-structured-content", `{"location":"Chicago"}`))
				assert.Contains(t, textOf(t, client, "get-resource-links", `{"count":2}`), "[link to demo://resource/dynamic/text/2: ")
				assert.Contains(t, textOf(t, client, "get-resource-reference", `{"resourceId":1}`), "[resource demo://resource/dynamic/text/1]\nResource 1: ")
				result, err := use(t, client, "get-tiny-image", `{}`)
				require.NoError(t, err)
				require.Len(t, result.Images, 1)
				assert.Equal(t, "image/png", result.Images[0].MediaType)
				_, err = use(t, client, "get-sum", `{"a":"one"}`)
				require.ErrorContains(t, err, "s_get-sum failed: MCP error -32602")
			})

			t.Run("progress", func(t *testing.T) {
				d := newDesk(t, client)
				thread := d.start(`trigger-long-running-operation {"duration":1,"steps":4}`)
				assert.Contains(t, d.results(thread)[0], "operation completed")
				assert.Contains(t, d.progress(thread), "1 of 4")
			})

			t.Run("each of several forms is its own call's", func(t *testing.T) {
				d := newDesk(t, client)
				const ask = `trigger-elicitation-request {}`
				threads := []string{d.start(ask), d.start(ask), d.start(ask)}
				for range threads {
					request := d.pending("")
					assert.Regexp(t, `"tool":"s_trigger-elicitation-request".*"name".*"check".*"firstLine"`, string(request.Value), "fields keep their order")
					require.Error(t, d.tryAnswer(request, `{"action":"accept","content":{"name":7}}`))
					d.answer(request, named(request.RootID))
				}
				for _, thread := range threads {
					assert.Contains(t, d.results(thread)[0], "Name: "+thread)
				}
				thread := d.start(ask)
				d.answer(d.pending(thread), `{"action":"decline"}`)
				assert.Contains(t, d.results(thread)[0], "declined")
			})

			t.Run("a gate checks an edit against a draft-07 schema", func(t *testing.T) {
				require.Contains(t, string(toolOf(t, client, "get-sum").Parameters), "draft-07")
				d := newDesk(t, client, "get-sum")
				thread := d.start(`get-sum {"a":1,"b":2}`)
				request := d.pending(thread)
				require.ErrorContains(t, d.tryAnswer(request, `{"type":"edit","edited_action":{"args":{"a":"forty","b":2}}}`), "want number")
				require.Len(t, d.requests(thread, engine.RequestPending), 1)
				d.answer(request, `{"type":"edit","edited_action":{"args":{"a":40,"b":2}}}`)
				assert.Contains(t, d.results(thread)[0], "The sum of 40 and 2 is 42.")
			})
		})
	}
}

func TestServerFilesystem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := connect(t, toolkit.MCPServer{Run: []string{mcptest.Reference(t, "filesystem"), "."}, Dir: dir})
	assert.Empty(t, client.Status().Skipped)
	path := func(name string) string { return fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, name)) }

	textOf(t, client, "write_file", `{"path":"note.txt","content":"Crème\nbrûlée"}`)
	assert.Equal(t, "Crème\nbrûlée", textOf(t, client, "read_text_file", path("note.txt")), "the structured copy is not repeated")
	_, err := use(t, client, "read_text_file", path("gone.txt"))
	require.ErrorContains(t, err, "ENOENT")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "dot.gif"), []byte("GIF89a\x01\x00\x01\x00"), 0o600))
	result, err := use(t, client, "read_media_file", path("dot.gif"))
	require.NoError(t, err)
	assert.Len(t, result.Images, 1)
	assert.Empty(t, result.Text)

	for remote, want := range map[string]bool{"read_text_file": true, "write_file": true, "edit_file": false, "move_file": false} {
		assert.Equal(t, want, toolOf(t, client, remote).Idempotent, remote)
	}
}
