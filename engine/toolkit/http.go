package toolkit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

const formType = "application/x-www-form-urlencoded"

var (
	httpMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	ownHeaders  = []string{"Idempotency-Key", "Accept-Encoding", "Content-Length", "Transfer-Encoding"}
)

// HTTP describes a tool that sends one request to an API. The call's id is the
// request's Idempotency-Key, and the reply's body is the result.
type HTTP struct {
	llm.ToolSpec
	// Method is GET, POST, PUT, PATCH or DELETE.
	Method string
	// URL may hold {parameter} in its path and its query's values. The other
	// arguments are the JSON body, or the query of a GET.
	URL     string
	Headers map[string]string
	// Vars gives the text of each ${NAME} in URL and Headers. Put secrets here:
	// they are masked in results and errors. Without a value, every call fails.
	Vars map[string]string
	// Timeout bounds the whole exchange. It defaults to DefaultTimeout.
	Timeout time.Duration
	// Idempotent is implied by GET.
	Idempotent bool
}

// httpTool is an HTTP that has been checked.
type httpTool struct {
	HTTP
	// target is nil while a variable is unset.
	target *urlTemplate
	header http.Header
	unset  []string
	masker masker
}

// Tool checks the description and returns it as a tool.
func (h HTTP) Tool() (tool.Tool, error) {
	ready := &httpTool{HTTP: h, header: http.Header{}, masker: newMasker(h.Vars)}
	t := tool.Tool{ToolSpec: h.ToolSpec, Idempotent: h.Idempotent || h.Method == http.MethodGet, Version: h.version(), Run: ready.call}
	if err := t.Validate(); err != nil {
		return tool.Tool{}, err
	}
	if err := ready.prepare(); err != nil {
		return tool.Tool{}, fmt.Errorf("tool %s: %w", h.Name, err)
	}
	return t, nil
}

// version leaves out Vars, so that approvals survive a new key.
func (h HTTP) version() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", h.Method, h.URL, h.Headers))
	return hex.EncodeToString(sum[:16])
}

func (h *httpTool) prepare() error {
	if !slices.Contains(httpMethods, h.Method) {
		return fmt.Errorf("the method must be one of %s, but is %q", strings.Join(httpMethods, ", "), h.Method)
	}
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if err := json.Unmarshal(h.Parameters, &schema); err != nil {
		return fmt.Errorf("parameters: %w", err)
	}
	parameters := slices.Sorted(maps.Keys(schema.Properties))
	for _, name := range slices.Sorted(maps.Keys(h.Headers)) {
		if err := h.addHeader(name, parameters); err != nil {
			return err
		}
	}
	var err error
	h.target, err = parseURLTemplate(h.URL, parameters, h.variable)
	return err
}

func (h *httpTool) variable(name string) string {
	if h.Vars[name] == "" && !slices.Contains(h.unset, name) {
		h.unset = append(h.unset, name)
	}
	return h.Vars[name]
}

func (h *httpTool) addHeader(name string, parameters []string) error {
	switch canonical := http.CanonicalHeaderKey(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q cannot name a header; use letters, digits and hyphens", name)
	case slices.Contains(ownHeaders, canonical):
		return fmt.Errorf("the header %s is set for each request; remove it", canonical)
	case h.header[canonical] != nil:
		return fmt.Errorf("the header %s is given twice; remove one", canonical)
	}
	var err error
	value := slot.ReplaceAllStringFunc(h.Headers[name], func(match string) string {
		inner, isVariable := slotName(match)
		if isVariable {
			return h.variable(inner)
		}
		if slices.Contains(parameters, inner) {
			err = fmt.Errorf("the header %s holds %s, but an argument cannot go in a header; put it in the url, or leave it for the body", name, match)
		}
		return match
	})
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the header %s holds a line break or a control character; remove it there, or from the variable", name)
	}
	h.header.Set(name, value)
	return err
}

func (h *httpTool) call(ctx context.Context, call tool.Call) (tool.Result, error) {
	req, err := h.request(ctx, call)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s sent nothing: %w", h.Name, err)
	}
	got, err := exchange(apiClient, req, cmp.Or(h.Timeout, DefaultTimeout), maxResultBytes+maskSlack)
	// A gateway that gave up does not know what the API behind it did.
	if (got.status == http.StatusBadGateway || got.status == http.StatusGatewayTimeout) && h.Method != http.MethodGet {
		return tool.Result{}, fmt.Errorf("%s may have taken effect, so check before you repeat it: the API answered %s", h.Name, got.complaint(h.masker))
	}
	if got.status != 0 && !got.ok() {
		return tool.Result{}, fmt.Errorf("%s failed: the API answered %s", h.Name, got.complaint(h.masker))
	}
	if err != nil {
		// The URL as it was written tells a person which setting to look at.
		cause, where := h.masker.Mask(err.Error()), h.Method+" "+withoutCredentials(h.URL)
		switch {
		case !got.sent:
			return tool.Result{}, fmt.Errorf("%s sent nothing: %s cannot be reached (%s)", h.Name, where, cause)
		case got.ok():
			return tool.Result{}, fmt.Errorf("%s got %s from %s, but not the rest of the reply (%s), so %w", h.Name, got.statusLine(), where, cause, tool.ErrCutOff)
		}
		return tool.Result{}, fmt.Errorf("%s got no reply from %s (%s), so %w", h.Name, where, cause, tool.ErrCutOff)
	}
	return tool.Result{Text: cmp.Or(got.excerpt(h.masker, maxResultBytes), got.statusLine())}, nil
}

func (h *httpTool) request(ctx context.Context, call tool.Call) (*http.Request, error) {
	if len(h.unset) > 0 {
		return nil, fmt.Errorf("there is no value for %s", strings.Join(h.unset, ", "))
	}
	var args map[string]json.RawMessage
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return nil, fmt.Errorf("the arguments are not a JSON object: %w", err)
	}
	address, rest, err := h.target.fill(args)
	if err != nil {
		return nil, err
	}
	header := http.Header{"User-Agent": {userAgent}, "Accept": {"application/json, */*;q=0.8"}, "Idempotency-Key": {call.ID}}
	var body []byte
	switch kind, _, _ := mime.ParseMediaType(h.header.Get("Content-Type")); {
	case len(rest) == 0 && (h.Method == http.MethodGet || h.Method == http.MethodDelete):
	case h.Method == http.MethodGet:
		address.RawQuery = strings.Trim(address.RawQuery+"&"+formEncode(rest), "&")
	case kind == formType:
		body = []byte(formEncode(rest))
	default:
		header.Set("Content-Type", "application/json")
		if body, err = json.Marshal(rest); err != nil {
			return nil, err
		}
		body = []byte(jsontext.Plain(body))
	}
	req, err := http.NewRequestWithContext(ctx, h.Method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the arguments do not make a valid URL") // err quotes the URL
	}
	maps.Copy(header, h.header.Clone())
	req.Header, req.Host = header, cmp.Or(header.Get("Host"), req.Host)
	return req, nil
}

// formEncode repeats the name for each entry of a list, leaves out a null, and
// writes anything deeper as JSON.
func formEncode(args map[string]json.RawMessage) string {
	values := url.Values{}
	for name, arg := range args {
		var entries []json.RawMessage
		if json.Unmarshal(arg, &entries) != nil {
			entries = []json.RawMessage{arg}
		}
		for _, entry := range entries {
			value, ok := scalar(entry)
			if !ok {
				value = string(entry)
			}
			values.Add(name, value)
		}
	}
	return values.Encode()
}
