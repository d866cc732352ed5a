package provider

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// maxComplaint is how many bytes of an error's body are read.
const maxComplaint = 64 << 10

// Client is the HTTP client that every Stream must use. It sees what the SDKs
// each hide in their own way: pings, comments, an error's body and its headers.
// It follows no redirect, which would carry the key to another server.
var Client = &http.Client{Transport: transport{}}

// exchange is what passed on the wire for a Stream's latest request.
type exchange struct {
	alive func()
	// header is nil until a response comes.
	header http.Header
	// refusal is a response that is not 2xx, and broken the network's failure.
	refusal *ServerError
	broken  error
}

type exchangeKey struct{}

func (e *exchange) within(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, e)
}

// complaintIn returns what the server said against a request that ended in err, if anything.
func (e *exchange) complaintIn(err error) *ServerError {
	if e.refusal != nil {
		return e.refusal
	}
	complaint, _ := errors.AsType[*ServerError](err)
	return complaint
}

type transport struct{}

func (transport) RoundTrip(req *http.Request) (*http.Response, error) {
	e, ok := req.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		return nil, errors.New("the request was not made with the context of its Stream")
	}
	*e = exchange{alive: e.alive}
	response, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		e.broken = err
		return nil, err
	}
	e.header = response.Header
	e.alive()
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaint)) // the status says enough without it
		e.refusal = &ServerError{Status: response.StatusCode, Body: body}
		return nil, e.refusal
	}
	response.Body = &watchedBody{response.Body, e}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	exchange *exchange
}

// Read ends a broken stream as if it were merely short, since one SDK would
// write the failure to the process's log. The missing terminal event tells.
func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.exchange.alive()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.exchange.broken, err = err, io.EOF
	}
	return n, err
}
