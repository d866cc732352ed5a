package toolkit

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Masking a short value, such as a region or a version, would garble results.
const (
	minSecretLength      = 8
	minNamedSecretLength = 4
	// maskSlack is how far to read past a cut, to see the whole of a secret that crosses it.
	maskSlack = 64 << 10
)

var secretName = regexp.MustCompile(`(?i)KEY|TOKEN|SECRET|PASS|PWD|AUTH|PIN`)

// masker puts ${NAME} where a text repeats a variable's value. The zero masker masks nothing.
type masker struct {
	// pattern has one group for each of names.
	pattern *regexp.Regexp
	names   []string
}

func newMasker(vars map[string]string) masker {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		for _, secret := range secretsIn(name, strings.TrimSpace(vars[name])) {
			owners[secret] = name
		}
	}
	if len(owners) == 0 {
		return masker{}
	}
	var m masker
	var groups []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(owners), longestFirst) {
		groups = append(groups, "("+spellings(secret)+")")
		m.names = append(m.names, owners[secret])
	}
	m.pattern = regexp.MustCompile(strings.Join(groups, "|"))
	return m
}

// secretsIn lists a value, and the parts of it that a server sees on their own.
// An address with no room for a secret is none, so that links to it stay whole.
func secretsIn(name, value string) []string {
	named, shortest := secretName.MatchString(name), minSecretLength
	if named {
		shortest = minNamedSecretLength
	}
	isShort := func(part string) bool { return len(part) < shortest }
	parts := []string{value}
	if address, err := parseWebURL(value); err == nil {
		if parts = slices.DeleteFunc(secretParts(address), isShort); len(parts) == 0 && !named {
			return nil
		}
		parts = append(parts, strings.TrimSuffix(value, "/"))
	} else if words := strings.Fields(value); len(words) == 2 { // as in "Bearer abc"
		parts = append(parts, words[1])
	}
	return slices.DeleteFunc(parts, isShort)
}

func secretParts(address *url.URL) []string {
	parts := []string{strings.TrimSuffix(address.Path, "/")}
	if user := address.User; user != nil {
		password, _ := user.Password()
		parts = append(parts, cmp.Or(password, user.Username()), base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	return parts
}

// spellings matches a secret as it is, and as JSON, a URL or HTML escapes it.
func spellings(secret string) string {
	var pattern strings.Builder
	for _, r := range secret {
		plain := regexp.QuoteMeta(string(r))
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			pattern.WriteString(plain)
			continue
		}
		percent := strings.ReplaceAll(fmt.Sprintf(" % x", string(r)), " ", "%")
		if r == ' ' {
			percent += `|\+`
		}
		fmt.Fprintf(&pattern, `(?:(?i:%s|\\u%04x|&#0*%[2]d;|&#x0*%[2]x;|&(?:amp|lt|gt|quot|apos);)|\\*%s)`, percent, r, plain)
	}
	return pattern.String()
}

func (m masker) mask(text string) string { return m.maskStart(text, len(text)) }

// maskStart masks the first limit bytes of text, and drops the rest.
func (m masker) maskStart(text string, limit int) string {
	limit = min(limit, len(text))
	if m.pattern == nil {
		return text[:limit]
	}
	var masked strings.Builder
	done := 0
	for _, match := range m.pattern.FindAllStringSubmatchIndex(text, -1) {
		if match[0] >= limit {
			break
		}
		group := slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 }) / 2
		masked.WriteString(text[done:match[0]] + "${" + m.names[group] + "}")
		done = match[1]
	}
	return masked.String() + text[min(done, limit):limit]
}
