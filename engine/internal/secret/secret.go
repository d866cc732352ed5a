// Package secret keeps keys and passwords out of what is stored and shown.
package secret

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
)

var (
	// Whole words, so that neither MAX_TOKENS nor SHIPPING_VERSION counts.
	secretName = regexp.MustCompile(`(?i)(KEYS?|TOKEN)($|[^a-z])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE|(^|[^a-z])(PASS|PWD|AUTH|PIN)($|[^a-z])`)
	setting    = regexp.MustCompile(`(?i)^(true|false|none|null|enabled|disabled|required|optional|basic|bearer|oauth2?)$`)
	plainRun   = regexp.MustCompile(`[A-Za-z0-9]+`)
)

// Likely reports whether a value is a secret by its name, or by being a URL with a password.
func Likely(name, value string) bool {
	if address, err := url.Parse(strings.TrimSpace(value)); err == nil {
		if _, has := address.User.Password(); has {
			return true
		}
	}
	return secretName.MatchString(name)
}

// Masker puts ${NAME} where a text repeats a variable's value. The zero Masker masks nothing.
type Masker struct {
	// pattern has one group for each of placeholders.
	pattern      *regexp.Regexp
	placeholders []string
	// cues holds a piece of each secret that no escaping changes. Looking for them first is far quicker.
	cues []string
}

// New returns a Masker of the values, which are given by name.
func New(vars map[string]string) Masker {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		for _, secret := range secretsIn(name, strings.TrimSpace(vars[name])) {
			owners[secret] = name
		}
	}
	if len(owners) == 0 {
		return Masker{}
	}
	var m Masker
	var groups []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(owners), longestFirst) {
		groups = append(groups, "("+spellings(secret)+")")
		m.placeholders = append(m.placeholders, "${"+owners[secret]+"}")
		m.cues = append(m.cues, slices.MaxFunc(append(plainRun.FindAllString(secret, -1), ""), func(a, b string) int { return len(a) - len(b) }))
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
	isShort := func(part string) bool { return len(part) < shortest || setting.MatchString(part) }
	parts := []string{value}
	if address, err := url.Parse(value); err == nil && address.Scheme != "" && address.Host != "" {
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
	var parts []string
	if strings.HasPrefix(address.Scheme, "http") { // elsewhere it names a database or a queue
		parts = append(parts, strings.TrimSuffix(address.Path, "/"))
	}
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
		if r == '\r' { // which a reader of text drops
			pattern.WriteString("?")
		}
	}
	return pattern.String()
}

// Mask masks the whole of text.
func (m Masker) Mask(text string) string { return m.MaskStart(text, len(text)) }

// Match is a secret in a text, from byte Start up to End.
type Match struct {
	Start, End int
	// Placeholder is the ${NAME} that masks it.
	Placeholder string
}

// Find returns the secrets in a text, in order.
func (m Masker) Find(text string) (found []Match) {
	if !slices.ContainsFunc(m.cues, func(cue string) bool { return strings.Contains(text, cue) }) {
		return nil
	}
	for _, match := range m.pattern.FindAllStringSubmatchIndex(text, -1) {
		start, end := match[0], match[1]
		// A value such as PASSWORD is also a part of a placeholder, which a second masking must leave whole.
		masked := slices.ContainsFunc(m.placeholders, func(placeholder string) bool {
			at := strings.Index(placeholder, text[start:end])
			return at >= 0 && at <= start && strings.HasPrefix(text[start-at:], placeholder)
		})
		if group := slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 }) / 2; !masked {
			found = append(found, Match{start, end, m.placeholders[group]})
		}
	}
	return found
}

// MaskStart masks the first limit bytes of text, and drops the rest.
func (m Masker) MaskStart(text string, limit int) string {
	limit = min(limit, len(text))
	var masked strings.Builder
	done := 0
	for _, match := range m.Find(text) {
		if match.Start >= limit {
			break
		}
		masked.WriteString(text[done:match.Start] + match.Placeholder)
		done = match.End
	}
	if done == 0 {
		return text[:limit]
	}
	return masked.String() + text[min(done, limit):limit]
}

// MaskEnd masks the last limit bytes of text, and drops the rest.
func (m Masker) MaskEnd(text string, limit int) string {
	from := max(0, len(text)-limit)
	if m.pattern != nil {
		for _, match := range m.pattern.FindAllStringIndex(text, -1) {
			if match[0] < from && from < match[1] {
				from = match[0]
			}
		}
	}
	return m.Mask(text[from:])
}

// MaskError masks an error's text. errors.Is and errors.As see through the result.
func (m Masker) MaskError(err error) error {
	if err == nil {
		return nil
	}
	if text := m.Mask(err.Error()); text != err.Error() {
		return maskedError{text, err}
	}
	return err
}

type maskedError struct {
	text string
	err  error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.err }
