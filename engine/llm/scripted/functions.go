package scripted

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// functions are what a rules file has beside expr's own.
var functions = []expr.Option{
	withPattern("capture", capture, new(func(text, pattern string) any)),
	withPattern("captures", captures, new(func(text, pattern string) []any)),
	withPattern("rewrite", rewrite, new(func(text, pattern, replacement string) string)),
	expr.Function("number", parseNumber, new(func(any) any)),
	expr.Function("commas", commas, new(func(any) string)),
}

// patternFunctions take a regular expression as their second argument.
var patternFunctions = []string{"capture", "captures", "rewrite"}

// withPattern declares a function of a text, a pattern and further strings. It
// takes nil for an empty text, so that one capture can feed another.
func withPattern(name string, fn func(re *regexp.Regexp, text string, rest []string) any, signature any) expr.Option {
	return expr.Function(name, func(params ...any) (any, error) {
		args := make([]string, len(params))
		for i, p := range params {
			s, ok := p.(string)
			if !ok && (p != nil || i > 0) {
				return nil, fmt.Errorf("%s needs text, and got %v: wrap it in string()", name, p)
			}
			args[i] = s
		}
		re, err := regexp.Compile(args[1])
		if err != nil {
			return nil, err
		}
		return fn(re, args[0], args[2:]), nil
	}, signature)
}

func capture(re *regexp.Regexp, text string, _ []string) any {
	match := re.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	return captured(re, match)
}

func captures(re *regexp.Regexp, text string, _ []string) any {
	all := []any{}
	for _, match := range re.FindAllStringSubmatch(text, -1) {
		all = append(all, captured(re, match))
	}
	return all
}

// captured is a match's named groups as a map, or else its first group, or
// else the whole of it.
func captured(re *regexp.Regexp, match []string) any {
	named := map[string]any{}
	for i, name := range re.SubexpNames() {
		if name != "" {
			named[name] = match[i]
		}
	}
	if len(named) > 0 {
		return named
	}
	return match[min(1, len(match)-1)]
}

func rewrite(re *regexp.Regexp, text string, rest []string) any {
	return re.ReplaceAllString(text, rest[0])
}

// numeral has commas only between thousands, so that 1,5 is not read as 15.
var numeral = regexp.MustCompile(`^[+-]?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$`)

// parseNumber gives nil for whatever is not a number, as a capture that misses does.
func parseNumber(params ...any) (any, error) {
	var parsed any
	if text := strings.TrimSpace(display(params[0])); numeral.MatchString(text) {
		if n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64); err == nil {
			parsed = n
		}
	}
	return parsed, nil
}

func commas(params ...any) (any, error) {
	switch n := params[0].(type) {
	case int, float64:
		return message.NewPrinter(language.English).Sprint(number.Decimal(n, number.MaxFractionDigits(6))), nil
	default:
		return nil, fmt.Errorf("commas needs a number, and got %v: wrap it in number()", n)
	}
}
