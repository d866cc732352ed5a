package cases

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// Pattern is JSON that a call's arguments must fit. An object's other members do
// not count, null stands for one that is missing too, and {"contains": "…"} fits
// any text that holds those words. The empty Pattern fits everything.
type Pattern json.RawMessage

// Contains is the key that makes an object a pattern for text.
const Contains = "contains"

func (p Pattern) fits(args json.RawMessage) bool {
	return len(p) == 0 || fits(decode(p), decode(args))
}

func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // what is not JSON fits nothing
	return value
}

func fits(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		if text, ok := got.(string); ok {
			part, ok := want[Contains].(string)
			return ok && len(want) == 1 && contains(text, part)
		}
		object, ok := got.(map[string]any)
		for name, member := range want {
			ok = ok && fits(member, object[name])
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(want, list, fits)
	case json.Number:
		number, _ := got.(json.Number)
		a, aOK := new(big.Rat).SetString(string(want))
		b, bOK := new(big.Rat).SetString(string(number))
		return aOK && bOK && a.Cmp(b) == 0
	default:
		return want == got
	}
}

// contains ignores case, how words are spaced, and how accents are encoded. A space at
// either end of part counts, and the text's own ends stand for one.
func contains(text, part string) bool {
	fold := func(s string) string { return strings.ToLower(norm.NFC.String(oneLine(s))) }
	sought := fold(part)
	if strings.HasPrefix(part, " ") {
		sought = " " + sought
	}
	if strings.HasSuffix(part, " ") {
		sought += " "
	}
	return strings.Contains(" "+fold(text)+" ", sought)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// dealer remembers which entries one playing of a case has used.
type dealer[T any] struct {
	mu   sync.Mutex
	used map[*Entry[T]]bool
}

func (d *dealer[T]) dealt(entry *Entry[T]) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used[entry]
}

// deal returns the entry for a call, among those that suit it, or nil.
func (d *dealer[T]) deal(entries []Entry[T], args json.RawMessage, suits func(T) bool) (chosen *Entry[T]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.used == nil {
		d.used = map[*Entry[T]]bool{}
	}
	for _, particular := range []bool{true, false} {
		for i := range entries {
			entry := &entries[i]
			if (len(entry.With) > 0) != particular || !entry.With.fits(args) || (suits != nil && !suits(entry.Value)) {
				continue
			}
			if chosen = entry; !d.used[entry] {
				break
			}
		}
		if chosen != nil {
			d.used[chosen] = true
			break
		}
	}
	return chosen
}
