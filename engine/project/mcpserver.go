package project

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"atelier/engine/internal/secret"
	"atelier/engine/toolkit"
)

var (
	mcpKeys = vocabulary{noun: "key", known: []string{
		"type", "command", "args", "env", "cwd", "url", "headers", "timeout", "startupTimeout", "disabled",
	}}
	// otherSpellings are other clients' names for those keys.
	otherSpellings = map[string]string{"transport": "type", "transportType": "type", "serverUrl": "url", "httpUrl": "url"}
	// harmlessKeys are other clients' labels, and their leave to skip asking, which only interrupt_on governs here.
	harmlessKeys = []string{
		"description", "name", "title", "icon", "version", "source", "gallery", "dev", "note", "comment", "_comment", "//",
		"autoApprove", "alwaysAllow", "trust",
	}
	// refusedKeys would mislead if they were ignored. Each has its fix.
	refusedKeys = map[string]string{
		"tools": chooseTools, "includeTools": chooseTools, "excludeTools": chooseTools, "disabledTools": chooseTools,
		"envFile": `put the variables in .env, and name each under env, as in "KEY": "${KEY}"`,
		"oauth":   giveToken, "auth": giveToken, "headersHelper": giveToken,
	}
	transports = vocabulary{noun: "type", known: []string{"stdio", "http", "streamable-http", "streamableHttp", "streamable_http"}}
)

const (
	chooseTools = "list the tools in an agent's file, as in shop/orders"
	giveToken   = `give a token under headers, as in "Authorization": "Bearer ${TOKEN}"`
)

// serverReader reads one entry. Its faults quote no value that could be a key.
type serverReader struct {
	*project
	secrets map[string]string
	missing error
}

func (r *serverReader) read(written *value) toolkit.MCPServer {
	if !written.is(kindMap) {
		written.failf(`%s must be a map, as in {"command": "shop-server"}`, written.name)
		return toolkit.MCPServer{Unavailable: errFaulty}
	}
	if enabled := written.get("enabled"); written.get("disabled").boolean() || enabled != nil && !enabled.boolean() {
		return toolkit.MCPServer{Unavailable: errDisabled}
	}
	faults := len(written.file.faults)
	v := ownKeys(written)
	server := toolkit.MCPServer{Timeout: readServerTimeout(v.get("timeout")), StartTimeout: readServerTimeout(v.get("startupTimeout"))}
	switch kind := v.get("type"); {
	case kind.is(kindText) && kind.scalar == "sse":
		kind.failf(`the type "sse", which MCP has retired, is %s; use "http" and the server's streamable HTTP address, which often ends in /mcp`, unsupported)
	case kind.oneOf(transports) == "stdio", kind == nil && v.get("url") == nil:
		r.readProgram(v, &server)
	case len(v.file.faults) == faults:
		r.readEndpoint(v, &server)
	}
	server.Secrets, server.Unavailable = r.secrets, r.missing
	if len(v.file.faults) > faults {
		server.Unavailable = errFaulty
	}
	return server
}

// ownKeys returns an entry without what only other clients use, and in Atelier's spelling.
func ownKeys(written *value) *value {
	v := *written
	v.items = nil
	for _, field := range written.items {
		fix, refused := refusedKeys[field.name]
		listed := string(field.toJSON())
		switch {
		case field.is(kindEmpty), field.name == "enabled", slices.Contains(harmlessKeys, field.name):
		case field.name == "tools" && listed == `["*"]`, refused && field.name != "tools" && field.name != "includeTools" && listed == "[]":
		case refused:
			field.failf("the key %q is %s; remove it, and %s", field.name, unsupported, fix)
		default:
			own := *field
			own.name = cmp.Or(otherSpellings[field.name], field.name)
			v.addField(&own)
		}
	}
	v.checkKeys(mcpKeys)
	return &v
}

// refuseKeys rejects the settings of the other transport, unless they are empty.
func refuseKeys(v *value, fix string, keys ...string) {
	for _, key := range keys {
		if field := v.get(key); field != nil && (len(field.items) > 0 || field.scalar != "") {
			field.failf("%s has no effect on %s", key, fix)
		}
	}
}

func (r *serverReader) readProgram(v *value, server *toolkit.MCPServer) {
	refuseKeys(v, "a server that runs a command; remove it, or remove command and give url with the type http", "url", "headers")
	command := v.get("command")
	if command == nil || command.is(kindText) && strings.TrimSpace(command.scalar) == "" {
		v.failf(`%s lacks command or url; add one, as in "command": "shop-server"`, v.name)
		return
	}
	server.Run = []string{r.expand(command)}
	if args := v.get("args"); args.is(kindList) {
		for _, arg := range args.items {
			server.Run = append(server.Run, r.expand(arg))
		}
	} else if args != nil {
		args.failf(`args must be a list, as in ["--port", "80"]`)
	}
	r.hideArguments(server.Run)
	server.Env = r.readPairs(v.get("env"), `{"KEY": "${KEY}"}`, func(name string) bool { return name != "" && !strings.ContainsAny(name, "=\x00") })
	if server.Dir = r.expand(v.get("cwd")); !filepath.IsAbs(server.Dir) {
		server.Dir = filepath.Join(r.root, server.Dir)
	}
}

func (r *serverReader) readEndpoint(v *value, server *toolkit.MCPServer) {
	refuseKeys(v, "a server at a url; remove it, and give any token under headers", "command", "args", "env", "cwd")
	address := v.get("url")
	if address == nil {
		v.failf(`%s lacks url; add it, as in "url": "http://127.0.0.1:8080/mcp"`, v.name)
		return
	}
	server.URL = strings.TrimSpace(r.expand(address))
	if r.missing == nil && address.is(kindText) && !strings.HasPrefix(server.URL, "http://") && !strings.HasPrefix(server.URL, "https://") {
		address.failf("url must start with http:// or https://")
	}
	if parsed, err := url.Parse(server.URL); err == nil {
		for name, values := range parsed.Query() {
			r.hideCredential(name, values[0])
		}
	}
	server.Headers = r.readPairs(v.get("headers"), `{"Authorization": "Bearer ${TOKEN}"}`, httpguts.ValidHeaderFieldName)
	for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
		if server.Headers[name] = strings.TrimSpace(server.Headers[name]); !httpguts.ValidHeaderFieldValue(server.Headers[name]) {
			v.get("headers").get(name).failf("the header %s holds a line break or a control character; remove it", name)
		}
	}
}

func (r *serverReader) readPairs(v *value, example string, validName func(string) bool) map[string]string {
	if v != nil && !v.is(kindMap) {
		v.failf("%s must be a map, as in %s", v.name, example)
		return nil
	}
	pairs := map[string]string{}
	for _, field := range v.fields(example) {
		if !validName(field.name) {
			field.failf("%s has a key that is not a name; write it as in %s", v.name, example)
			continue
		}
		pairs[field.name] = r.expand(field)
		if !strings.Contains(field.scalar, "${") {
			r.hideCredential(field.name, pairs[field.name])
		}
	}
	return pairs
}

// expand gives the text of a scalar, with its variables filled in.
func (r *serverReader) expand(v *value) string {
	if v.is(kindList) || v.is(kindMap) || v.is(kindEmpty) {
		v.mismatch("text")
	}
	if v == nil {
		return ""
	}
	if strings.Contains(v.scalar, "${input:") {
		v.failf("${input:…} is %s; write ${NAME}, and set NAME in .env", unsupported)
	}
	text := strings.NewReplacer("${env:", "${", "${workspaceFolder}", r.root).Replace(v.scalar)
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		r.hide(match[1], r.env.Get(match[1]))
		if _, _, err := r.env.expand(match[0]); err != nil {
			v.lackf("%v", err)
			r.missing = cmp.Or(r.missing, err)
		}
	}
	expanded, _, _ := r.env.expand(text)
	return expanded
}

// hide spares a path on this machine, such as ${HOME}, which the model must be able to read back.
func (r *serverReader) hide(name, value string) {
	if value != "" && !isLocalPath(value) {
		r.secrets[name] = value
	}
}

// hideCredential is for a value that is written out in the file.
func (r *serverReader) hideCredential(name, value string) {
	if secret.Likely(name, value) && r.secrets[name] == "" {
		r.hide(name, value)
	}
}

// hideArguments finds the keys in --api-key X, --api-key=X and a URL with a password.
func (r *serverReader) hideArguments(words []string) {
	for i, word := range words[1:] {
		name, value, joined := strings.Cut(word, "=")
		switch {
		case joined && strings.HasPrefix(name, "-"):
			r.hideCredential(name, value)
		case strings.HasPrefix(word, "-"):
		case strings.HasPrefix(words[i], "-") && !strings.Contains(words[i], "="):
			r.hideCredential(words[i], word)
		default:
			r.hideCredential("argument "+strconv.Itoa(i+1), word)
		}
	}
}

// readServerTimeout also takes a bare number, by which some clients mean
// seconds and others milliseconds.
func readServerTimeout(v *value) time.Duration {
	if !v.is(kindNumber) {
		return readDuration(v)
	}
	unit := "s"
	if number, _ := strconv.ParseFloat(v.scalar, 64); number >= 1000 {
		unit = "ms"
	}
	duration, err := time.ParseDuration(v.scalar + unit)
	if err != nil || duration <= 0 {
		v.mismatch(`a length of time above 0, as in "30s"`)
	}
	return duration
}
