package project

import (
	"net/http"
	"strings"

	"atelier/engine/llm"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

const httpExample = `{method: POST, url: "https://example.com/orders/{id}"}`

var (
	httpKeys = vocabulary{noun: "key", known: []string{"method", "url", "headers"}}
	methods  = vocabulary{noun: "method", known: []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}}
)

// readHTTP returns a function that makes the tool, for when reading found no fault.
func (p *project) readHTTP(v *value, spec llm.ToolSpec) func() (tool.Tool, error) {
	request := v.get("http")
	if !request.expect(kindMap, "a map, as in "+httpExample) || !request.checkKeys(httpKeys) {
		return nil
	}
	if env := v.get("env"); env != nil {
		env.failf("env is for a command; remove it, and write ${NAME} in the url or a header")
	}
	vars := references{env: p.env, values: map[string]string{}}
	address, headers, idempotent := request.require("url", `"https://example.com/orders/{id}"`), request.get("headers"), v.get("idempotent")
	h := toolkit.HTTP{
		ToolSpec: spec,
		// It has no default, since a GET would be repeated without asking.
		Method:     readMethod(request.require("method", "POST")),
		URL:        vars.resolve(address, address.text()),
		Headers:    map[string]string{},
		Vars:       vars.values,
		Timeout:    readDuration(v.get("timeout")),
		Idempotent: idempotent.boolean(),
	}
	for _, header := range headers.fields(`{Authorization: "Bearer ${MY_TOKEN}"}`) {
		text := header.scalar // a number or boolean as it was written
		if !header.is(kindNumber) && !header.is(kindBool) {
			text = header.text()
		}
		h.Headers[header.name] = vars.resolve(header, text)
	}
	return func() (tool.Tool, error) {
		t, err := h.Tool()
		if err != nil {
			blame(h, v).failf("%v", err)
			return tool.Tool{}, nil
		}
		if idempotent != nil {
			t.Idempotent = h.Idempotent // a file may say that its GET is not
		}
		return withLacks(t, vars.lacks), nil
	}
}

// blame finds the setting that keeps h from being a tool, by taking settings away.
func blame(h toolkit.HTTP, v *value) *value {
	h.Headers = nil
	if _, err := h.Tool(); err == nil {
		return v.get("http").get("headers")
	}
	h.URL = "https://example.com"
	if _, err := h.Tool(); err == nil {
		return v.get("http").get("url")
	}
	return v
}

func readMethod(v *value) string {
	method := strings.ToUpper(v.text())
	if err := methods.check(method); method != "" && err != nil {
		v.failf("%v", err)
	}
	return method
}

// references collects the variables that a tool's settings name.
type references struct {
	env    Env
	values map[string]string
	lacks  []toolLack
}

// resolve puts in the defaults that apply, and leaves every other reference as
// ${NAME}, so that the tool can tell a variable's text from the file's.
func (r *references) resolve(at *value, text string) string {
	if strings.Contains(reference.ReplaceAllString(text, ""), "${") {
		at.failf("%s has a ${ that starts no variable; write ${NAME} or ${NAME:-default}", at.name)
	}
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		name := reference.FindStringSubmatch(match)[1]
		expanded, values, err := r.env.expand(match)
		switch {
		case err != nil:
			r.lacks = append(r.lacks, toolLack{at, err})
		case len(values) == 0:
			return expanded
		}
		r.values[name] = expanded
		return "${" + name + "}"
	})
}
