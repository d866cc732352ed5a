package toolkit

import (
	"encoding/json"
	"regexp"

	"atelier/engine/internal/secret"
)

// maskSlack is how far to read past a cut, to see the whole of a secret that crosses it.
const maskSlack = 64 << 10

// masker masks a tool's own variables in what it gets back.
type masker struct{ secret.Masker }

func newMasker(vars map[string]string) masker { return masker{secret.New(vars)} }

// maskHead masks and keeps the first limit bytes of what a server said.
func (m masker) maskHead(said string, limit int) string {
	kept := m.MaskStart(said[:min(len(said), limit+maskSlack)], limit)
	return (&head{kept: []byte(kept), dropped: len(said) - limit}).String()
}

func (m masker) maskError(said string) string { return m.maskHead(said, maxErrorBytes) }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks the strings of a document, which stays valid and in order.
func (m masker) maskJSON(document []byte) []byte {
	return jsonString.ReplaceAllFunc(document, func(quoted []byte) []byte {
		var said string
		_ = json.Unmarshal(quoted, &said) // the document is valid
		masked, _ := json.Marshal(m.Mask(said))
		return masked
	})
}
