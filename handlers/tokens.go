package handlers

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"atelier/engine"
)

// Token lets whoever has its Secret in, as its Caller.
type Token struct {
	engine.Caller
	Secret string
}

// minSecret is the fewest characters of a secret.
const minSecret = 16

var (
	tokenName   = regexp.MustCompile(`^[\pL\pN._@-]+$`)
	tokenSecret = regexp.MustCompile(`^[!-~]+$`)
)

// ParseTokens reads a list, with commas or spaces between its entries. Each is
// SECRET, NAME:SECRET or NAME:SECRET:chat. No error repeats any part of it.
func ParseTokens(list string) (tokens []Token, _ error) {
	for i, entry := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		parts := strings.Split(entry, ":")
		if len(parts) == 1 {
			parts = []string{"owner", entry}
		}
		t := Token{engine.Caller{Name: parts[0], ChatOnly: len(parts) == 3}, parts[1]}
		var fault string
		switch {
		case len(parts) > 3 || (t.ChatOnly && parts[2] != "chat") || !tokenName.MatchString(t.Name) || utf8.RuneCountInString(t.Name) > 64:
			fault = "write SECRET, NAME:SECRET or NAME:SECRET:chat, with no other colon"
		case len(t.Secret) < minSecret || !tokenSecret.MatchString(t.Secret):
			fault = fmt.Sprintf("its secret needs %d or more ASCII characters: make one with `openssl rand -hex 24`", minSecret)
		case slices.ContainsFunc(tokens, func(other Token) bool { return other.Secret == t.Secret }):
			fault = "an earlier one has the same secret: give each its own"
		}
		if fault != "" {
			return nil, fmt.Errorf("token %d: %s", i+1, fault)
		}
		tokens = append(tokens, t)
	}
	if list != "" && len(tokens) == 0 {
		return nil, errors.New("it holds no token: give a secret, or unset it")
	}
	return tokens, nil
}

// match finds the token whose proof a client has shown. Its time depends neither on which that is nor on how near a guess came.
func match(tokens []Token, shown string, proof func(Token) string) (found *Token) {
	given := sha256.Sum256([]byte(shown))
	for i, t := range tokens {
		if wanted := sha256.Sum256([]byte(proof(t))); subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && t.Secret != "" {
			found = &tokens[i]
		}
	}
	return found
}

func secretOf(t Token) string { return t.Secret }

// session is a cookie's value. It needs nothing stored, so it holds across restarts and on every copy of a server, and ends with its token.
func (t Token) session(expires int64) string {
	stamp := strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, []byte(t.Secret))
	mac.Write([]byte("atelier session " + stamp))
	return stamp + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func matchSession(tokens []Token, cookie string) *Token {
	stamp, _, _ := strings.Cut(cookie, ".")
	expires, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || expires < time.Now().Unix() {
		return nil
	}
	return match(tokens, cookie, func(t Token) string { return t.session(expires) })
}
