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
	// plain simplifies the tools' schemas, and bridged puts a reply between a result and a message.
	plain, bridged bool
}

var (
	missingReasoning = regexp.MustCompile("(?i)reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content")
	missingSignature = regexp.MustCompile(`(?i)missing a thought.?signature`)
	// A signature may be tied to the account, the model, or the prompt and tools that preceded it.
	staleSignature = regexp.MustCompile(`(?i)(invalid|corrupt).{0,20}signature|signature.{0,20}(invalid|not valid)|` +
		`invalid.{0,20}redacted_thinking|thinking. blocks[^"]*cannot be modified|` +
		`invalid_encrypted_content|encrypted content[^"]*could not be|of type 'reasoning' was provided without`)
	intricateSchema = regexp.MustCompile(`(?i)(oneOf|anyOf|allOf).{0,40}at the top level|array schema missing items`)
	userAfterTool   = regexp.MustCompile(`(?i)unexpected role .{1,7}user.{1,7} after role .{1,7}tool`)
	unsupported     = regexp.MustCompile(`(?i)not support|unsupported|missing data required`)
	unwantedImage   = regexp.MustCompile(`(?i)image|\bvision\b|multi-?modal|mime type|content must be a string`)
)

// meet changes the terms to answer a complaint about the request, if it can.
func (t *terms) meet(c *ServerError, req Request, model string) bool {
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
	case !t.plain && intricateSchema.Match(c.Body):
		t.plain = true
	case !t.bridged && userAfterTool.Match(c.Body):
		t.bridged = true
	case !t.blind && req.HasImages() && refusesImages(c, model):
		t.blind = true
	default:
		return false
	}
	return true
}

// refusesImages must not take a passing failure of a model named "…-vision" for
// a refusal. Servers that cannot see say so with a 400, a 404 or a 500.
func refusesImages(c *ServerError, model string) bool {
	named := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(model) + `($|\W)`)
	said := named.ReplaceAll(c.Body, []byte(" "))
	switch {
	case c.Status == http.StatusRequestEntityTooLarge:
		return true
	case c.Status == http.StatusTooManyRequests || c.Status > http.StatusInternalServerError:
		return false
	}
	return unwantedImage.Match(said) && (c.Status < http.StatusInternalServerError || unsupported.Match(said))
}
