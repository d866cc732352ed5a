package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
)

// api is a client of the server at a URL.
type api struct {
	ctx context.Context
	url string
}

// lines passes on each line of a reply as it arrives.
func (a api) lines(method, path, body string, got func(string) error) error {
	req, err := http.NewRequestWithContext(a.ctx, method, a.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }() // it was only read
	if res.StatusCode != http.StatusOK {
		detail, _ := io.ReadAll(res.Body) // the status says enough
		return fmt.Errorf("%s %s: %s: %s", method, path, res.Status, detail)
	}
	scanner := bufio.NewScanner(res.Body)
	scanner.Buffer(nil, math.MaxInt32)
	for scanner.Scan() {
		if err := got(scanner.Text()); err != nil {
			return err
		}
	}
	return scanner.Err()
}

// expect fails unless the reply has the text, and returns what follows that in its line.
func (a api) expect(method, path, body, text string) (rest string, _ error) {
	found := false
	err := a.lines(method, path, body, func(line string) error {
		if _, after, has := strings.Cut(line, text); has {
			rest, found = after, true
		}
		return nil
	})
	if err == nil && !found {
		err = fmt.Errorf("%s %s: the reply lacks %q", method, path, text)
	}
	return rest, err
}
