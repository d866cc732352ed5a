package toolkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/html/charset"
)

const (
	userAgent    = "Atelier"
	maxRedirects = 10
)

// apiClient calls the servers that a project names.
var apiClient = &http.Client{
	Transport: singleUseTransport(http.ProxyFromEnvironment, &net.Dialer{}),
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		first := via[0]
		if first.Method != http.MethodGet || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// singleUseTransport never sends a request twice. net/http does, unasked, when
// a reused connection breaks under a request with an Idempotency-Key, and when
// an HTTP/2 stream is reset. So each request gets a new HTTP/1 connection.
func singleUseTransport(proxy func(*http.Request) (*url.URL, error), dialer *net.Dialer) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy: proxy, DialContext: dialer.DialContext, Protocols: protocols, DisableKeepAlives: true,
		TLSHandshakeTimeout: 30 * time.Second, MaxResponseHeaderBytes: 256 << 10,
	}
}

// reply is as much of an answer as came.
type reply struct {
	// sent is whether the server may have got the request.
	sent bool
	// status is 0 if no answer came.
	status int
	header http.Header
	// url is where the redirects ended.
	url *url.URL
	// body is decompressed, and cut is whether it had more.
	body []byte
	cut  bool
}

// exchange sends a request, and reads up to limit bytes of the answer. Its error
// is a few words that quote no URL.
func exchange(client *http.Client, req *http.Request, timeout time.Duration, limit int) (reply, error) {
	ctx, cancel := context.WithTimeoutCause(req.Context(), timeout, timedOut(timeout))
	defer cancel()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := client.Do(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	got := reply{sent: connected.Load()}
	if err != nil {
		return got, rootCause(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	got.status, got.header, got.url = response.StatusCode, response.Header, response.Request.URL
	got.body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(got.body) > limit {
		got.body, got.cut = got.body[:limit], true
	} else if err != nil {
		return got, rootCause(ctx, err)
	}
	return got, nil
}

func timedOut(timeout time.Duration) error { return fmt.Errorf("its timeout of %s passed", timeout) }

func rootCause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection")
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("looking up the host: %s", lookup.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		if failed.Op == "proxyconnect" {
			return fmt.Errorf("the proxy: %w", rootCause(ctx, failed.Err))
		}
		return failed.Err
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (r reply) ok() bool { return r.status >= 200 && r.status < 300 }

func (r reply) statusLine() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)))
}

func (r reply) mediaType() string {
	kind, _, _ := strings.Cut(r.header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// decoded returns the body as UTF-8. Only HTML has a default charset of its own.
func (r reply) decoded() []byte {
	declared := r.header.Get("Content-Type")
	if _, params, _ := mime.ParseMediaType(declared); params["charset"] == "" && r.mediaType() != "text/html" {
		declared = "text/plain; charset=utf-8"
	}
	encoding, _, _ := charset.DetermineEncoding(r.body, declared)
	body, _ := encoding.NewDecoder().Bytes(r.body) // a decoder replaces what it cannot read
	return bytes.TrimPrefix(body, []byte("\uFEFF"))
}

// excerpt is the start of the body, fit to show.
func (r reply) excerpt(secrets masker, limit int) string {
	body := r.decoded()
	if bytes.IndexByte(body, 0) >= 0 {
		return fmt.Sprintf("[%s with a body that is not text (%.100s), which is left out]", r.statusLine(), secrets.Mask(r.mediaType()))
	}
	shown := text([]byte(secrets.MaskStart(string(body), limit)))
	if r.cut || len(body) > limit {
		shown += fmt.Sprintf("\n[reply cut at %d KiB]", limit>>10)
	}
	return shown
}

// complaint describes an answer that is not 2xx.
func (r reply) complaint(secrets masker) string {
	said := r.statusLine()
	if location := r.header.Get("Location"); location != "" {
		said += fmt.Sprintf(", and its redirect to %.300q was not followed", secrets.Mask(location))
	}
	if wait := r.header.Get("Retry-After"); wait != "" {
		said += fmt.Sprintf(", with Retry-After %.40q", secrets.Mask(wait))
	}
	if body := r.excerpt(secrets, maxErrorBytes); body != "" {
		said += ": " + body
	}
	return said
}
