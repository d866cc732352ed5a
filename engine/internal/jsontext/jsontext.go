// Package jsontext turns JSON into text for a model, a tool or a person to read.
package jsontext

import "strings"

// An escaped backslash is matched so that it starts no escape.
var htmlEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// Plain returns the same JSON with <, > and & as they are. encoding/json escapes
// them in all that it writes, and a model would read, pay for and copy the escapes.
func Plain(document []byte) string { return htmlEscapes.Replace(string(document)) }
