package handlers_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/web"
)

// attach chooses a file in the composer.
func (b *tab) attach(name string, content []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), name)
	require.NoError(b.t, os.WriteFile(path, content, 0o600))
	b.see("#attach")
	field, err := chromedp.Call(b.ctx, runtime.Evaluate, runtime.EvaluateParams{Expression: `document.querySelector("#attachments")`})
	require.NoError(b.t, err)
	_, err = chromedp.Call(b.ctx, dom.SetFileInputFiles, dom.SetFileInputFilesParams{ObjectID: field.Result.ObjectID, Files: []string{path}})
	require.NoError(b.t, err)
	b.see("#chosen button", name)
}

func TestFilesAndImagesGoWithAMessage(t *testing.T) {
	t.Parallel()
	counter := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		last := lastMessage(req)
		return scripted.Say(fmt.Sprintf("Got %d images and: %s", len(last.Images), last.Text)), nil
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "filer", Model: counter, DefaultTools: true}), parrot(t))
	canvas := image.NewRGBA(image.Rect(0, 0, 240, 120))
	draw.Draw(canvas, canvas.Bounds(), image.NewUniform(color.RGBA{90, 140, 200, 255}), image.Point{}, draw.Src)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, canvas))

	b := s.visit(web.HomePath + "agents/filer")
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.attach("chart.png", picture.Bytes())
	b.attach("notes.md", []byte("# Notes\n\nBuy **tea**."))
	b.attach("report.pdf", []byte("%PDF-1.7"))
	b.fill("#message", "Two\nlines")
	b.pressEnter()
	b.see("#composer-error", "report.pdf is neither Unicode text")
	b.holds("#message", "Two\nlines")
	b.count(3, "#chosen button")
	b.inspect("attaching")

	b.click("#chosen button", "report.pdf")
	b.click("#send")
	b.replied("Got 1 images", "/attached_files/notes.md")
	b.count(0, ".bubble", "attached_files")
	b.await(`all(".human img")[0]?.naturalWidth === 240`)

	b.attach("more.txt", []byte("more"))
	b.click(".human .attachment", "notes.md")
	b.see(".open-file .prose strong", "tea")
	b.inspect("attached")
	b.send("A second\nmessage")
	b.see(".human .attachment", "more.txt")
	b.count(0, "#chosen button")

	b.goTo(web.HomePath + "agents/parrot")
	b.await(`(() => {
		const clipboardData = new DataTransfer();
		clipboardData.items.add(new File(["a,<b>"], "pasted.csv"));
		return !all("#message")[0].dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
	})()`)
	b.click("#send")
	b.replied("You said:", "a,<b>")
	b.see("h1", "pasted.csv")
	b.unfold(".attachment")
	b.see(".attachment pre", "a,<b>")
}
