package toolkit

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// slot is a ${VARIABLE} or a {placeholder}.
	slot = regexp.MustCompile(`\$?\{[^{}]*\}`)
	// dotSegment is what some servers act on even when its slashes are escaped.
	dotSegment  = regexp.MustCompile(`(^|[/\\])\.\.?($|[/\\;])`)
	credentials = regexp.MustCompile(`//[^/?]*@|\?.*`)
)

func slotName(match string) (name string, isVariable bool) {
	match, isVariable = strings.CutPrefix(match, "$")
	return match[1 : len(match)-1], isVariable
}

// withoutCredentials drops the parts of a URL where people write keys.
func withoutCredentials(address string) string {
	return credentials.ReplaceAllStringFunc(address, func(match string) string {
		if match[0] == '/' {
			return "//"
		}
		return ""
	})
}

// urlTemplate is a URL in which a random mark stands for each placeholder. So
// it is parsed once, before any argument is near it, and no value can pass for
// a placeholder.
type urlTemplate struct {
	url *url.URL
	// marks has each placeholder's mark, by its name.
	marks map[string]string
	// fixed lists the names in the query, as queryName gives them.
	fixed []string
}

// parseURLTemplate checks what it can, and returns nil, if a variable is empty.
func parseURLTemplate(source string, parameters []string, variable func(name string) string) (*urlTemplate, error) {
	t := &urlTemplate{marks: map[string]string{}}
	for _, match := range slot.FindAllString(source, -1) {
		if name, isVariable := slotName(match); !isVariable {
			if !slices.Contains(parameters, name) {
				return nil, fmt.Errorf("the url holds %s, which is not among the parameters (%s); declare it, or write ${%s} for a variable, or %%7B for a brace",
					match, strings.Join(parameters, ", "), name)
			}
			t.marks[name] = rand.Text()
		}
	}
	if strings.ContainsAny(slot.ReplaceAllString(source, ""), "{}") {
		return nil, errors.New("the url has a brace without its pair; close it, or write it as %7B or %7D")
	}
	outline, _ := t.expand(source, func(string) string { return "variable" })
	if err := t.checkPlaces(outline); err != nil {
		return nil, err
	}
	expanded, complete := t.expand(source, variable)
	if !complete {
		return nil, nil
	}
	if err := t.checkPlaces(expanded); err != nil {
		return nil, err
	}
	var err error
	if t.url, err = parseWebURL(expanded); err != nil {
		return nil, fmt.Errorf("the url %s %w", withoutCredentials(source), err)
	}
	t.url.RawQuery = strings.ReplaceAll(t.url.RawQuery, " ", "%20")
	for pair := range strings.SplitSeq(t.url.RawQuery, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name, err := url.QueryUnescape(name); err == nil && name != "" {
			t.fixed = append(t.fixed, queryName(name))
		}
	}
	for _, name := range parameters {
		if t.marks[name] == "" && slices.Contains(t.fixed, queryName(name)) {
			return nil, fmt.Errorf("the url's query already sets %s; remove the parameter, or write %[1]s={%[1]s} there", name)
		}
	}
	return t, nil
}

// parseWebURL does not quote the address, which may hold a key.
func parseWebURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, errors.New("must be a whole address that starts with http:// or https://, as in https://example.com/path")
	}
	return parsed, nil
}

// expand puts marks for placeholders and values for variables.
func (t *urlTemplate) expand(source string, variable func(name string) string) (expanded string, complete bool) {
	complete = true
	put := func(text string, encode func(string) string) string {
		return slot.ReplaceAllStringFunc(text, func(match string) string {
			name, isVariable := slotName(match)
			if !isVariable {
				return t.marks[name]
			}
			value := variable(name)
			complete = complete && value != ""
			return encode(value)
		})
	}
	base, query, hasQuery := strings.Cut(source, "?")
	expanded = put(base, strings.TrimSpace)
	// A base address is as often written with a final slash as without.
	if first := slot.FindString(base); first != "" && strings.HasPrefix(base, first+"/") {
		start := put(first, strings.TrimSpace)
		expanded = strings.TrimSuffix(start, "/") + expanded[len(start):]
	}
	if hasQuery {
		expanded += "?" + put(query, escapeValue)
	}
	return expanded, complete
}

// checkPlaces makes sure that arguments fill only the path and the query's values.
func (t *urlTemplate) checkPlaces(address string) error {
	if strings.Contains(address, "#") {
		return errors.New("the url holds a #, after which nothing is sent; remove it, or write it as %23")
	}
	base, query, _ := strings.Cut(address, "?")
	scheme, rest, found := strings.Cut(base, "://")
	if !found || strings.Contains(scheme, "/") {
		scheme, rest = "", base
	}
	host, _, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
	for _, name := range slices.Sorted(maps.Keys(t.marks)) {
		if strings.Contains(scheme+host, t.marks[name]) {
			return fmt.Errorf("{%s} would let the model choose the url's scheme, host or port; put it after the / that ends the host", name)
		}
		for pair := range strings.SplitSeq(query, "&") {
			if key, _, _ := strings.Cut(pair, "="); strings.Contains(key, t.marks[name]) {
				return fmt.Errorf("{%s} would let the model choose a name in the url's query; write it as a value, as in ?%[1]s={%[1]s}", name)
			}
		}
	}
	return nil
}

// queryName is the same for all the spellings that some server takes as one.
func queryName(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return strings.NewReplacer(".", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(name)))
}

// escapeValue leaves only what has no meaning in any part of a URL.
func escapeValue(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// fill returns the URL for a call, and the arguments that are not in it.
func (t *urlTemplate) fill(args map[string]json.RawMessage) (_ *url.URL, rest map[string]json.RawMessage, err error) {
	rest = map[string]json.RawMessage{}
	for name, arg := range args {
		if t.marks[name] != "" {
			continue
		}
		if slices.Contains(t.fixed, queryName(name)) {
			return nil, nil, fmt.Errorf("%s is set by the tool itself; leave that argument out", name)
		}
		rest[name] = arg
	}
	filled, path := *t.url, t.url.EscapedPath()
	for _, name := range slices.Sorted(maps.Keys(t.marks)) {
		if args[name] == nil {
			return nil, nil, fmt.Errorf("the argument %s is missing", name)
		}
		value, ok := scalar(args[name])
		if !ok {
			return nil, nil, fmt.Errorf("%s is part of the URL, so it must be text, a number or a boolean", name)
		}
		mark := t.marks[name]
		if strings.Contains(path, mark) && (strings.TrimSpace(value) == "" || dotSegment.MatchString(value)) {
			return nil, nil, fmt.Errorf("%s cannot be %q, which would change the URL's path", name, value)
		}
		path = strings.ReplaceAll(path, mark, escapeValue(value))
		filled.RawQuery = strings.ReplaceAll(filled.RawQuery, mark, escapeValue(value))
	}
	if segment := t.dotted(path); segment != "" {
		return nil, nil, fmt.Errorf("the arguments make %q a part of the URL's path, which would change that path", segment)
	}
	filled.RawPath = path
	filled.Path, err = url.PathUnescape(path)
	return &filled, rest, err
}

// dotted returns a segment of a filled path in which arguments make a dot segment together with the template's own text, or "".
func (t *urlTemplate) dotted(filled string) string {
	own := strings.Split(t.url.EscapedPath(), "/")
	for i, segment := range strings.Split(filled, "/") { // no argument adds a slash
		if plain, _ := url.PathUnescape(segment); segment != own[i] && dotSegment.MatchString(plain) {
			return plain
		}
	}
	return ""
}
