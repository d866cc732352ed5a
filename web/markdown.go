package web

import (
	"context"
	"io"
	"reflect"
	"slices"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extended "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// markdown renders what a model wrote. HTML in it stays text, and it loads nothing.
func markdown(source string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		return converter.Convert([]byte(source), w)
	})
}

var converter = goldmark.New(
	// Without the HTML parsers, tags are shown as written rather than dropped. So is
	// a line such as "[Status]: failed", without the transformer for link references.
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithASTTransformers(util.Prioritized(outwardLinks{}, 100)),
	)),
	goldmark.WithExtensions(
		// The default aligns with inline styles, which the content policy forbids.
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
		extension.Strikethrough, extension.Linkify, extension.TaskList,
	),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(blocks{}, 100))),
)

func without[P any](parsers []util.PrioritizedValue, unwanted P) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool {
		return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted)
	})
}

// blocks colours code, lets the keyboard reach what may scroll, and names the boxes of a task list.
type blocks struct{}

func (blocks) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindFencedCodeBlock, codeBlock)
	r.Register(ast.KindCodeBlock, codeBlock)
	r.Register(extended.KindTable, func(w util.BufWriter, _ []byte, _ ast.Node, entering bool) (ast.WalkStatus, error) {
		tag := "</table>\n"
		if entering {
			tag = `<table tabindex="0">`
		}
		_, err := w.WriteString(tag)
		return ast.WalkContinue, err
	})
	r.Register(extended.KindTaskCheckBox, func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
		if box, _ := node.(*extended.TaskCheckBox); entering && box.IsChecked {
			_, err = w.WriteString(`<input type="checkbox" aria-label="Done" disabled checked> `)
		} else if entering {
			_, err = w.WriteString(`<input type="checkbox" aria-label="Done" disabled> `)
		}
		return ast.WalkContinue, err
	})
}

func codeBlock(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	var language []byte
	if fenced, ok := node.(*ast.FencedCodeBlock); ok {
		language = fenced.Language(source)
	}
	return ast.WalkContinue, codeListing(string(language), string(node.Lines().Value(source))).Render(context.Background(), w)
}

// outwardLinks opens links in a new tab, and turns each image into a link:
// fetching it would tell its host whatever the model put in the address.
type outwardLinks struct{}

func (outwardLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	var links []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The walker never fails.
		if kind := node.Kind(); entering && (kind == ast.KindLink || kind == ast.KindAutoLink || kind == ast.KindImage) {
			links = append(links, node)
		}
		return ast.WalkContinue, nil
	})
	for _, link := range links {
		if image, ok := link.(*ast.Image); ok {
			link = linkTo(image)
		}
		link.SetAttributeString("target", "_blank")
		link.SetAttributeString("rel", "noopener noreferrer")
	}
}

// linkTo puts a link in an image's place.
func linkTo(image *ast.Image) *ast.Link {
	link := ast.NewLink()
	link.Destination = image.Destination
	for image.HasChildren() {
		link.AppendChild(link, image.FirstChild())
	}
	if !link.HasChildren() {
		link.AppendChild(link, ast.NewString([]byte("image")))
	}
	image.Parent().ReplaceChild(image.Parent(), image, link)
	return link
}
