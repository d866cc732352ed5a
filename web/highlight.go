package web

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/a-h/templ"
	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/formatters/html"
	"github.com/alecthomas/chroma/v2/lexers"
	lru "github.com/hashicorp/golang-lru/v2"
)

// maxHighlighted bounds the code that gets colours, in bytes. Lexing is slow, and a page is rendered for every frame.
const maxHighlighted = 20_000

// highlights holds recent HTML by language and source. lru.New fails only for a size below 1.
var highlights, _ = lru.New[[2]string, string](256)

// The colours are those of code.css, so the formatter's style is empty.
var (
	formatter = html.New(html.WithClasses(true), html.ClassPrefix("hl-"), html.PreventSurroundingPre(true))
	noStyle   = chroma.MustNewStyle("", nil)
)

// highlighted is the inside of a pre or code element. An unknown language stays plain.
func highlighted(language, source string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		if language == "" || len(source) > maxHighlighted {
			_, err := io.WriteString(w, templ.EscapeString(source))
			return err
		}
		key := [2]string{language, source}
		coloured, known := highlights.Get(key)
		if !known {
			var err error
			if coloured, err = colour(language, source); err != nil {
				return err
			}
			highlights.Add(key, coloured)
		}
		_, err := io.WriteString(w, coloured)
		return err
	})
}

func colour(language, source string) (string, error) {
	lexer := lexers.Get(language)
	if lexer == nil {
		return templ.EscapeString(source), nil
	}
	tokens, err := chroma.Coalesce(lexer).Tokenise(nil, source)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = formatter.Format(&out, noStyle, tokens)
	return out.String(), err
}

// languageOf names a file's language for highlighted, which takes extensions and names such as Makefile.
func languageOf(file string) string { return path.Base(file) }
