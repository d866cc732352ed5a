package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"atelier/web"
)

// client does a command's work through the APIs of a server, which may be its own.
type client struct {
	place          *place
	as             purpose
	stdout, stderr io.Writer
	at             sign
	answered       bool
	// patient waits for an answer however long the work takes.
	patient bool

	// stay is its share of the guests' lock, and serverEnded is set if it has started a server.
	stay        *flock.Flock
	serverEnded <-chan struct{}
	// leavesWork says that runs go on after the command.
	leavesWork bool
	closeOwn   func() error
}

// with runs fn with a connected client. A reader prints only once it has let go of the database, since a pager may take its time.
func (p *place) with(ctx context.Context, cmd *cobra.Command, as purpose, fn func(*client) error) error {
	if err := p.resolve(cmd); err != nil {
		return err
	}
	c := &client{place: p, as: as, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
	var held bytes.Buffer
	if as == reading {
		c.stdout = &held
	}
	err := c.connect(ctx)
	if err == nil {
		err = fn(c)
	}
	closeErr := c.close()
	_, writeErr := held.WriteTo(cmd.OutOrStdout())
	return cmp.Or(closeErr, err, writeErr)
}

// note writes a line that is no part of the result.
func (c *client) note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.stderr, web.Revealed(fmt.Sprintf(format, args...)))
}

// http follows no redirect, which would take the token along.
func (c *client) http() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if !c.patient {
		transport.ResponseHeaderTimeout = time.Minute
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// open sends a route such as "GET /ok", and returns the body of a success. It outlasts a
// restart of a server that has answered before, but sends again only what cannot count twice.
func (c *client) open(ctx context.Context, route string, body []byte, lastEventID string) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(route, " ")
	for deadline := time.Now().Add(serverWait); ; {
		request, err := http.NewRequestWithContext(ctx, method, c.at.URL+path, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		for name, value := range map[string]string{"Content-Type": "application/json", "X-Api-Key": ownSecret(c.place.tokens), "Last-Event-ID": lastEventID} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		response, err := c.http().Do(request)
		if err == nil && response.StatusCode == http.StatusServiceUnavailable && method == http.MethodGet && time.Now().Before(deadline) {
			if err := errors.Join(response.Body.Close(), c.reconnect(ctx)); err != nil {
				return nil, err
			}
			continue
		}
		if err == nil {
			c.answered = true
			return accepted(response)
		}
		dial, _ := errors.AsType[*net.OpError](err)
		repeatable := method == http.MethodGet || (dial != nil && dial.Op == "dial")
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if !repeatable || time.Now().After(deadline) || (c.place.url != "" && !c.answered) {
			return nil, fmt.Errorf("no answer from %s (%w): check that the server is running", request.URL.Host, errors.Unwrap(err))
		}
		if err := c.reconnect(ctx); err != nil {
			return nil, err
		}
	}
}

// reconnect replaces a background server that has died, but no other, which may be restarting.
func (c *client) reconnect(ctx context.Context) error {
	if err := pause(ctx); err != nil || c.at.Purpose == reading {
		return err
	}
	if c.at.Purpose == serving && c.place.sign().URL == "" {
		return nil
	}
	return c.connect(ctx)
}

func accepted(response *http.Response) (io.ReadCloser, error) {
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	var problem struct{ Detail string }
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Detail == "" {
		return nil, fmt.Errorf("%s answered %s: check that it is an Atelier server", response.Request.URL.Host, response.Status)
	}
	if response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusUnprocessableEntity {
		return nil, usage("%s", problem.Detail)
	}
	return nil, errors.New(problem.Detail)
}

func (c *client) read(ctx context.Context, route string, body []byte) ([]byte, error) {
	reply, err := c.open(ctx, route, body, "")
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reply)
	return data, errors.Join(err, reply.Close())
}

// get returns a reply both decoded and as it came.
func get[T any](ctx context.Context, c *client, path string) (value T, raw json.RawMessage, err error) {
	if raw, err = c.read(ctx, "GET "+path, nil); err == nil && json.Unmarshal(raw, &value) != nil {
		err = fmt.Errorf("%s did not answer as Atelier does: check the address", c.at.URL)
	}
	return value, raw, err
}

func post[T any](ctx context.Context, c *client, path string, body T) error {
	data, err := json.Marshal(body)
	if err == nil {
		_, err = c.read(ctx, "POST "+path, data)
	}
	return err
}

// printJSON writes one line.
func printJSON[T any](c *client, value T) error { return json.NewEncoder(c.stdout).Encode(value) }
