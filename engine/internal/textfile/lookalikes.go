package textfile

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const curlyQuotes = "“”„‘’"

// isBlank reports whether a character leaves no mark.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// IsStray reports whether a character leaves no mark, and yet is no white space to a parser.
func IsStray(r rune) bool { return r > unicode.MaxASCII && isBlank(r) }

// IsCurlyQuote reports whether a character is what a word processor makes of a quote.
func IsCurlyQuote(r rune) bool { return strings.ContainsRune(curlyQuotes, r) }

// Explain says what a character is and what to type instead, if it is one that web
// pages, word processors and input methods put in place of a plain one.
func Explain(r rune) string {
	var what, fix string
	switch {
	case r == '\u00a0' || r == '\u202f':
		what, fix = "a no-break space", "type a plain space instead"
	case IsStray(r) && unicode.IsSpace(r):
		what, fix = "an unusual space", "type a plain space instead"
	case IsStray(r):
		what, fix = "an invisible character", "remove it"
	case IsCurlyQuote(r):
		what, fix = "a curly quote", "type a straight one to quote a value"
	case strings.ContainsRune("：，＝＂［］｛｝－", r):
		const shift = '：' - ':'
		what, fix = "a full-width sign", fmt.Sprintf("type %c instead, unless it is part of a text", r-shift)
	case r == '–' || r == '—':
		what, fix = "a long dash", "type - instead, unless it is part of a text"
	default:
		return ""
	}
	return fmt.Sprintf("%s (%U): %s", what, r, fix)
}

// Hint is what to add to a fault on a line of text, if a lookalike there may be its cause.
func Hint(text string, line int) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	for _, r := range lines[line-1] {
		if explained := Explain(r); explained != "" {
			return "; the line holds " + explained
		}
	}
	return ""
}

// StrayInYAML finds the first stray character that stands for indentation, or beside a
// key or an entry in brackets. YAML would silently take it as a part of that word.
// In a text it is left alone. The line is 0 if there is none.
func StrayInYAML(source string) (line int, message string) {
	if !strings.ContainsFunc(source, IsStray) {
		return 0, ""
	}
	depth := 0
	for _, t := range lexer.Tokenize(source) {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.StringType:
			word := []rune(t.Value)
			inBlock := t.PreviousType() == token.LiteralType || t.PreviousType() == token.FoldedType
			if len(word) == 0 || inBlock || (depth == 0 && t.NextType() != token.MappingValueType) {
				continue
			}
			for _, r := range []rune{word[0], word[len(word)-1]} {
				if IsStray(r) {
					return t.Position.Line, "YAML would misread this line, which holds " + Explain(r)
				}
			}
		default:
		}
	}
	return 0, ""
}
