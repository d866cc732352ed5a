package toolkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpEndpoint is a server on the streamable HTTP transport.
type mcpEndpoint struct {
	mcp.StreamableClientTransport
	url       *url.URL
	headers   map[string]string
	transport *http.Transport
	// ctx ends every request.
	ctx    context.Context
	cancel context.CancelFunc
	// status is that of the last POST, which the SDK's errors do not carry.
	status atomic.Int32
}

func newMCPEndpoint(server MCPServer) (*mcpEndpoint, error) {
	address, err := parseWebURL(server.URL)
	if err != nil {
		return nil, errors.New("its url is not an address that starts with http:// or https://; correct it")
	}
	e := &mcpEndpoint{url: address, headers: server.Headers}
	e.transport = singleUseTransport(http.ProxyFromEnvironment, &net.Dialer{})
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.Endpoint, e.MaxEventSize = server.URL, maxMessageBytes
	e.HTTPClient = &http.Client{Transport: e, CheckRedirect: e.checkRedirect}
	return e, nil
}

// checkRedirect follows only what keeps the method and the origin, such as from
// /mcp to /mcp/. Headers, arguments and the session's id go to no one else.
func (e *mcpEndpoint) checkRedirect(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != e.url.Scheme || next.URL.Host != e.url.Host || next.Method != via[0].Method || len(via) > 3 {
		return http.ErrUseLastResponse
	}
	return nil
}

// RoundTrip implements http.RoundTripper.
func (e *mcpEndpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	unlink := context.AfterFunc(e.ctx, cancel)
	done := func() {
		unlink()
		cancel()
	}
	call, posting := mcpCallOf(ctx), req.Method == http.MethodPost
	if call != nil {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { call.sent.Store(true) }})
	}
	req = req.Clone(ctx)
	for name, value := range e.headers {
		if req.Header.Get(name) == "" { // the protocol's own win
			req.Header.Set(name, value)
		}
	}
	response, err := e.transport.RoundTrip(req)
	if err != nil {
		done()
		return nil, err
	}
	if posting {
		e.status.Store(int32(response.StatusCode))
	}
	var token string
	if call != nil {
		token = call.token
		if posting && ctx.Err() == nil && call.ctx.Err() == nil { // not the notice that cancels it
			call.status.Store(int32(response.StatusCode))
		}
	}

	body := response.Body
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		body = editLines(body, func(line []byte) []byte { return markFormEvent(line, token) })
	} else {
		body = http.MaxBytesReader(nil, body, maxMessageBytes)
	}
	response.Body = finishedBody{body, done}
	return response, nil
}

// markFormEvent is markForm for a line of an event stream.
func markFormEvent(line []byte, token string) []byte {
	const field = "data:"
	if data, ok := bytes.CutPrefix(line, []byte(field)); ok && bytes.Contains(data, []byte("elicitation")) {
		if message, err := jsonrpc.DecodeMessage(data); err == nil {
			return slices.Concat([]byte(field), markForm(data, message, token))
		}
	}
	return line
}

type finishedBody struct {
	io.ReadCloser
	done func()
}

func (b finishedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

func (e *mcpEndpoint) cut() { e.cancel() }

// explain never quotes the URL, which may hold a key.
func (e *mcpEndpoint) explain(err error) error {
	if errors.Is(err, errMCPSilent) {
		return fmt.Errorf("%w; check its url, or raise startupTimeout", err)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("it cannot be reached (%w); start it, or correct its url", rootCause(context.Background(), failure))
	}
	if status := int(e.status.Load()); status >= http.StatusMultipleChoices {
		return statusError(status, err)
	}
	// The SDK has flattened some of its errors into text that quotes the URL.
	said := err.Error()
	if start := strings.Index(said, `"`+e.url.Scheme+"://"); start >= 0 {
		_, cause, _ := strings.Cut(said[start+1:], `": `)
		return fmt.Errorf("it cannot be reached (%s); start it, or correct its url", strings.TrimSpace(cause[strings.LastIndex(cause, ":")+1:]))
	}
	if strings.Contains(said, "unsupported content type") {
		return errors.New("its reply is not MCP; check that its url is the endpoint, which often ends in /mcp")
	}
	return err
}

func statusError(status int, err error) error {
	said := fmt.Sprintf("it answered %d %s", status, http.StatusText(status))
	if reply := serverError(err); reply != nil {
		said += " (" + reply.Message + ")"
	}
	switch {
	case status < http.StatusBadRequest:
		said += ", a redirect that Atelier does not follow; set its url to the final address"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		said += "; give a valid token in its headers, since Atelier cannot sign in with OAuth"
	case errors.Is(err, mcp.ErrSessionMissing):
		said += ", as after a restart"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		said += "; check that its url is a streamable HTTP endpoint, which often ends in /mcp"
	}
	return errors.New(said)
}
