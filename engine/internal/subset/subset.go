// Package subset says whether one JSON value is a part of another.
package subset

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
)

// Holds reports whether a JSON object has each of the members. An object holds
// any of its members, a list any of its items, and any other value only its equal.
func Holds(object json.RawMessage, members map[string]json.RawMessage) bool {
	if len(members) == 0 {
		return true
	}
	part := map[string]any{}
	for name, value := range members {
		part[name] = decode(value)
	}
	return holds(decode(object), part)
}

// decode takes what is no JSON for null.
func decode(data json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func holds(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		object, ok := whole.(map[string]any)
		for name, wanted := range part {
			if member, found := object[name]; !found || !holds(member, wanted) {
				return false
			}
		}
		return ok
	case []any:
		list, ok := whole.([]any)
		return ok && !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(list, func(item any) bool { return holds(item, wanted) })
		})
	case json.Number:
		number, _ := whole.(json.Number)
		const precision = 256
		a, _, aErr := big.ParseFloat(number.String(), 10, precision, big.ToNearestEven)
		b, _, bErr := big.ParseFloat(part.String(), 10, precision, big.ToNearestEven)
		return aErr == nil && bErr == nil && a.Cmp(b) == 0
	}
	return whole == part
}
