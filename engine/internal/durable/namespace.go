package durable

import (
	"strconv"
	"strings"
)

// Namespace names a call's subgraph. The first has the index 0.
func Namespace(above, node, callID string, index int) string {
	namespace := node + ":" + callID
	if index > 0 {
		namespace += ":" + strconv.Itoa(index)
	}
	if above != "" {
		namespace = above + "|" + namespace
	}
	return namespace
}

// SplitNamespace is the inverse of Namespace.
func SplitNamespace(namespace string) (above, node, callID string, index int) {
	last := strings.LastIndex(namespace, "|")
	node, rest, _ := strings.Cut(namespace[last+1:], ":")
	callID, number, _ := strings.Cut(rest, ":")
	index, _ = strconv.Atoi(number)
	return namespace[:max(0, last)], node, callID, index
}
