package provider

import (
	"net/http"
	"regexp"
	"slices"
)

// terms are the ways in which a request gives in to a server.
type terms struct {
	// blind leaves out the images, and afresh the signatures and reasoning.
	blind, afresh bool
	// reasoning and signature ask for a stand-in on tool calls that have none.
	reasoning, signature bool
}

var (
	missingReasoning = regexp.MustCompile("(?i)reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content")
	missingSignature = regexp.MustCompile(`(?i)missing a thought.?signature`)
	// A signature may be tied to the account, the model, or the prompt and tools that preceded it.
	staleSignature = regexp.MustCompile(`(?i)(invalid|corrupt).{0,20}signature|signature.{0,20}(invalid|not valid)|` +
		`invalid.{0,20}redacted_thinking|thinking. blocks[^"]*cannot be modified|` +
		`invalid_encrypted_content|encrypted content[^"]*could not be|of type 'reasoning' was provided without`)
	unwantedImage = regexp.MustCompile(`(?i)image|\bvision\b|multi-?modal|mime type|content must be a string`)
)

// meet changes the terms to answer a complaint about the request, if it can.
func (t *terms) meet(c *ServerError, req Request) bool {
	// Servers that cannot see say so with a 400, a 404 or a 500.
	if c.Status == http.StatusUnauthorized || c.Status == http.StatusForbidden || c.overflow() {
		return false
	}
	switch {
	case !t.reasoning && missingReasoning.Match(c.Body):
		t.reasoning = true
	case !t.signature && missingSignature.Match(c.Body):
		t.signature = true
	case !t.afresh && staleSignature.Match(c.Body) && slices.ContainsFunc(req.Turns, Turn.signed):
		t.afresh = true
	case !t.blind && c.Status != http.StatusTooManyRequests && c.Status <= http.StatusInternalServerError &&
		(unwantedImage.Match(c.Body) || c.Status == http.StatusRequestEntityTooLarge) && req.HasImages():
		t.blind = true
	default:
		return false
	}
	return true
}
