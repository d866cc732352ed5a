package toolkit

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A few bytes of HTML can ask for gigabytes of Markdown: a table is padded to a
// rectangle, a link repeats the page's address, and each level of a quotation
// or list indents every line again. Past these limits only the text is kept.
const (
	maxTableCells = 2 << 20
	maxLinkBytes  = 8 << 20
	maxIndents    = 8
)

// toMarkdown returns when ctx ends, although the parser cannot be stopped.
func toMarkdown(ctx context.Context, source io.Reader, address *url.URL) (title, markdown string, err error) {
	type outcome struct {
		title, markdown string
		err             error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if p := recover(); p != nil {
				o.err = fmt.Errorf("%v", p)
			}
			done <- o
		}()
		o.title, o.markdown, o.err = convertHTML(ctx, source, address)
	}()
	select {
	case o := <-done:
		if ctx.Err() != nil {
			break
		}
		if o.err != nil {
			return "", "", fmt.Errorf("its HTML cannot be converted: %w", o.err)
		}
		return o.title, o.markdown, nil
	case <-ctx.Done():
	}
	return "", "", context.Cause(ctx)
}

func convertHTML(ctx context.Context, source io.Reader, address *url.URL) (title, markdown string, err error) {
	doc, err := html.Parse(source)
	if err != nil {
		return "", "", err
	}
	tidy := tidier{base: address, cells: maxTableCells, linkBytes: maxLinkBytes}
	tidy.visit(doc, 0)
	conv := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip), commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	))
	for _, tag := range []string{"svg", "template"} {
		conv.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	// The cells of a table that Markdown cannot hold would otherwise run together.
	for _, tag := range []string{"td", "th"} {
		conv.Register.TagType(tag, converter.TagTypeBlock, converter.PriorityEarly)
	}
	conv.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess // which skips the node
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	converted, err := conv.ConvertNode(doc)
	return tidy.title, string(converted), err
}

// tidier finds a page's title, makes its links absolute, and keeps it within the limits.
type tidier struct {
	base  *url.URL
	title string
	// What is left of the limits.
	cells     float64
	linkBytes int
}

func (t *tidier) visit(n *html.Node, indents int) {
	switch n.DataAtom {
	case atom.Title:
		if t.title == "" && n.Namespace == "" && n.FirstChild != nil {
			t.title = strings.Join(strings.Fields(n.FirstChild.Data), " ")
		}
	case atom.Base:
		if address, err := t.base.Parse(attribute(n, "href")); err == nil {
			t.base = address
		}
	case atom.A:
		t.resolve(n, "href")
	case atom.Img:
		t.resolve(n, "src")
	case atom.Blockquote, atom.Ul, atom.Ol:
		if indents++; indents > maxIndents {
			n.DataAtom, n.Data = atom.Div, "div"
		}
	case atom.Table:
		if cells := paddedCells(n); cells <= t.cells {
			t.cells -= cells
		} else {
			n.DataAtom, n.Data = atom.Div, "div"
		}
	default:
	}
	for child := range n.ChildNodes() {
		t.visit(child, indents)
	}
}

// resolve drops an address that leads to no page, such as an image's own data.
func (t *tidier) resolve(n *html.Node, key string) {
	written := strings.TrimSpace(attribute(n, key))
	n.Attr = slices.DeleteFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key })
	if t.linkBytes <= 0 || written == "" || written[0] == '#' {
		return
	}
	if address, err := t.base.Parse(written); err == nil && slices.Contains([]string{"http", "https", "mailto"}, address.Scheme) {
		link := address.Redacted()
		t.linkBytes -= len(link)
		n.Attr = append(n.Attr, html.Attribute{Key: key, Val: link})
	}
}

// paddedCells is the most cells that a table can have once its spans are filled in.
func paddedCells(table *html.Node) float64 {
	var rows, width, widest, tallest float64
	span := func(cell *html.Node, key string) float64 {
		n, _ := strconv.Atoi(attribute(cell, key))
		return float64(max(n, 1))
	}
	for n := range table.Descendants() {
		switch n.DataAtom {
		case atom.Tr:
			rows, width = rows+1, 0
		case atom.Td, atom.Th:
			width += span(n, "colspan")
			widest, tallest = max(widest, width), max(tallest, span(n, "rowspan"))
		default:
		}
	}
	return (rows + tallest) * widest * min(tallest, rows)
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}
