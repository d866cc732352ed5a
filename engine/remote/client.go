package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	callTimeout = 30 * time.Second
	maxReply    = 64 << 20
	// maxQuoted bounds, in bytes, what an error repeats of the server's words.
	maxQuoted = 500
)

// client follows no redirect, since net/http would pass a key's header on to any host.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type object = map[string]any

// faultError is a request that failed. Its texts hold no secret.
type faultError struct {
	// status is 0 if no whole answer came.
	status int
	// passing says that the same request may work later.
	passing    bool
	cause, fix string
	// detail is what the server said.
	detail string
}

func (f *faultError) Error() string { return f.cause + "; " + f.fix }

// hasStatus reports whether err is a server's answer with one of the statuses.
func hasStatus(err error, statuses ...int) bool {
	fault, ok := errors.AsType[*faultError](err)
	return ok && slices.Contains(statuses, fault.status)
}

// call sends one request, and decodes its answer into result unless that is nil.
func (s *server) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	if s.Unavailable != nil {
		return s.Unavailable
	}
	var content io.Reader
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		content = bytes.NewReader(data)
	}
	address, values := s.base.JoinPath(path), s.base.Query()
	maps.Copy(values, query)
	address.RawQuery = values.Encode()
	timed, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(timed, method, address.String(), content)
	if err != nil {
		return s.unreachable(ctx, err)
	}
	request.Header = s.header.Clone()
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return s.unreachable(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	said := fmt.Sprintf("the server at %s answered %s %s with ", s.place(), method, path)
	switch {
	case err != nil:
		return s.unreachable(ctx, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return s.refusal(said, response, data)
	case len(data) > maxReply:
		return &faultError{cause: fmt.Sprintf("%smore than %d MiB", said, maxReply>>20), fix: "start a new task"}
	case result != nil && json.Unmarshal(data, result) != nil:
		return &faultError{cause: said + "something that no Agent Server would send", fix: s.urlFix()}
	}
	return nil
}

func (s *server) urlFix() string {
	return "set the url of " + s.Name + " to the address of an Agent Server's API, as in http://127.0.0.1:2024"
}

// unreachable words an error of the network without the URL, which may hold a key.
func (s *server) unreachable(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return context.Cause(ctx)
	}
	fault := &faultError{passing: true, fix: "start that server, or correct the url of " + s.Name}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		fault.passing, fault.fix = false, "renew its certificate or name its authority in SSL_CERT_FILE, or correct the url of "+s.Name
	case errors.Is(err, http.ErrSchemeMismatch):
		fault.passing, fault.fix = false, "start the url of "+s.Name+" with http://"
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it did not answer in time")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it closed the connection")
	}
	fault.cause = fmt.Sprintf("the server at %s cannot be reached (%s)", s.place(), s.quote(err.Error()))
	return fault
}

func (s *server) refusal(said string, response *http.Response, body []byte) error {
	status := response.StatusCode
	fault := &faultError{status: status, detail: s.quote(detailOf(body)), cause: said + strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))}
	if fault.detail != "" {
		fault.cause += " (" + fault.detail + ")"
	}
	switch {
	case status < http.StatusBadRequest:
		if target, err := response.Location(); err == nil {
			fault.cause += ", a redirect to " + s.quote(target.Scheme+"://"+target.Host)
		}
		fault.fix = "it was not followed, so that the headers reach no other server: " + s.urlFix()
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		fault.fix = "put a key that it accepts in the headers of " + s.Name + `, as in {x-api-key: "${MY_KEY}"}`
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		fault.fix = s.urlFix()
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		fault.passing, fault.fix = true, "look in that server's log"
	default:
		fault.fix = "check that " + s.GraphID + " is a graph there that takes messages"
	}
	return fault
}

// detailOf finds the message in an error's body. A web page has none.
func detailOf(body []byte) string {
	var said struct{ Detail, Message, Error string }
	_ = json.Unmarshal(body, &said) // any other body is quoted whole
	if text := cmp.Or(said.Detail, said.Message, said.Error); text != "" || bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
		return text
	}
	return string(body)
}

// quote makes a server's words one short line without secrets.
func (s *server) quote(text string) string {
	short := strings.Join(strings.Fields(strings.ToValidUTF8(s.secrets.MaskStart(text, maxQuoted), "")), " ")
	if len(text) > maxQuoted {
		short += "…"
	}
	return short
}

// sleep returns early, with an error, if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
