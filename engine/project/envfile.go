package project

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"

	"atelier/engine/internal/textfile"
)

// parseEnvFile refuses what the parser would silently take for another value. Its
// errors quote nothing, unlike the parser's, since the file holds secrets.
func parseEnvFile(path, text string) (map[string]string, error) {
	text = commentAsValue.ReplaceAllString(text, "$1")
	values, ok := parseEnv(text)
	if !ok {
		line := firstBadLine(text)
		return nil, fmt.Errorf("%s:%d: write each line as NAME=value, and close any quote%s", path, line, textfile.Hint(text, line))
	}
	unset := expandFromProcess(text, values)
	for i, line := range strings.Split(text, "\n") {
		parts := assignment.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		name, written := parts[1], parts[2]
		value, defined := values[name] // or else the line is inside another's quotes
		if _, overridden := os.LookupEnv(name); !defined || overridden {
			continue
		}
		if why := misreading(name, written, value, unset[name]); why != "" {
			return nil, fmt.Errorf("%s:%d: %s", path, i+1, why)
		}
	}
	return values, nil
}

var (
	assignment     = regexp.MustCompile(`^[\s\x{a0}]*(?:export[\s\x{a0}]+)?([^=:#]+?)[\s\x{a0}]*[=:][\s\x{a0}]*(.*)`)
	commentAsValue = regexp.MustCompile(`(?m)^([ \t]*(?:export +)?\w+[ \t]*=)[ \t]+#.*$`)
	// lostBackslash is a Windows path in double quotes, or any other backslash there that starts no escape.
	lostBackslash = regexp.MustCompile(`^"([A-Za-z]:\\[^\\]|([^"\\]|\\[nr"\\$])*\\[^nr"\\$])`)
	envReference  = regexp.MustCompile(`\$\{?([A-Z0-9_]+)`)
)

func misreading(name, written, value string, hasUnset bool) string {
	first, _ := utf8.DecodeRuneInString(written)
	last, _ := utf8.DecodeLastRuneInString(value)
	switch {
	case strings.ContainsAny(name, " \t\u00a0"):
		return "the name holds a space; write the line as NAME=value, with no command such as set before it"
	case textfile.IsCurlyQuote(first) || textfile.IsStray(first):
		return "the value starts with " + textfile.Explain(first)
	case textfile.IsStray(last) && first != '"' && first != '\'':
		return "the value ends with " + textfile.Explain(last)
	case lostBackslash.MatchString(written):
		return "a backslash in double quotes would be lost; put the value in single quotes"
	case hasUnset:
		return "a $ in the value names a variable that is not set; set that above, or put the value in single quotes to keep the $"
	}
	return ""
}

// expandFromProcess fills in the $NAMEs that no earlier line sets, which the parser would
// drop. It reports the variables whose values name one that the process lacks too.
func expandFromProcess(text string, values map[string]string) (unset map[string]bool) {
	// Each name gets a mark as its first value. The file holds no NUL, so a mark shows what was not set.
	var marks strings.Builder
	for _, reference := range envReference.FindAllStringSubmatch(text, -1) {
		fmt.Fprintf(&marks, "%s=\x00%[1]s\x00\n", reference[1])
	}
	marked, _ := parseEnv(marks.String() + text) // the text has parsed
	unset = map[string]bool{}
	for name := range values {
		pieces := strings.Split(marked[name], "\x00")
		for i := 1; i < len(pieces); i += 2 {
			value, set := os.LookupEnv(pieces[i])
			pieces[i], unset[name] = value, unset[name] || !set
		}
		values[name] = strings.Join(pieces, "")
	}
	return unset
}

func parseEnv(text string) (map[string]string, bool) {
	// Without the final newline, a last line that lacks its = would pass.
	values, err := godotenv.Unmarshal(text + "\n")
	return values, err == nil
}

// firstBadLine is the line after the longest start of text that parses.
func firstBadLine(text string) int {
	lines := strings.Split(text, "\n")
	for n := len(lines) - 1; n > 0; n-- {
		if _, ok := parseEnv(strings.Join(lines[:n], "\n")); ok {
			return n + 1
		}
	}
	return 1
}
