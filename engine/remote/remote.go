// Package remote makes agents whose work is done by another Atelier or any Agent Server.
//
// Such an agent is a small graph on an ordinary local thread. It sends that
// thread's messages to a thread on the server, copies back what is said there, and
// raises the server's requests as its own. So a remote task is listed, corrected
// and reported as any other is.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"atelier/engine/agent"
	"atelier/engine/internal/secret"
)

// The defaults of a Config.
const (
	DefaultPoll     = 2 * time.Second
	DefaultPatience = 30 * time.Second
)

// Config describes an agent on a server.
type Config struct {
	// Name is the agent's name here, and Description is what a supervisor reads when it chooses.
	Name, Description string
	// URL is where the server's /threads and /assistants are.
	URL string
	// GraphID is the agent's name on the server, or an assistant's id. The default is Name.
	GraphID string
	// Headers go with every request. The value of one whose name suggests a key is masked as Secrets are.
	Headers map[string]string
	// Secrets are values, by name, that are replaced by ${NAME} in all that is kept of the server's words.
	Secrets map[string]string
	// Poll is the longest wait between two looks at a running task.
	Poll time.Duration
	// Patience is how long a new task tries to reach the server before it fails.
	// One that has reached it waits out any outage.
	Patience time.Duration
	// Unavailable, if set, is the error with which all its work fails. URL may then be empty.
	Unavailable error
}

// server is a Config that has been checked. It implements host.Remote.
type server struct {
	Config
	base    *url.URL
	header  http.Header
	secrets secret.Masker
}

// New makes an agent to list among a supervisor's Subagents, with Async set. It contacts no server.
func New(config Config) (*agent.Agent, error) {
	s, err := newServer(config)
	if err != nil {
		return nil, fmt.Errorf("remote agent %s: %w", config.Name, err)
	}
	g, err := s.graph()
	if err != nil {
		return nil, err
	}
	return agent.FromRemote(g, config.Description, s), nil
}

func newServer(config Config) (*server, error) {
	if min(config.Poll, config.Patience) < 0 {
		return nil, errors.New("its Poll or Patience is negative: leave it out for the default")
	}
	config.GraphID = cmp.Or(config.GraphID, config.Name)
	config.Poll, config.Patience = cmp.Or(config.Poll, DefaultPoll), cmp.Or(config.Patience, DefaultPatience)
	s := &server{Config: config, base: &url.URL{}, header: http.Header{"User-Agent": {"Atelier"}, "Accept": {"application/json"}}}
	s.header.Set("X-Auth-Scheme", "langsmith") // without which LangSmith's servers may not take an x-api-key
	if config.Unavailable != nil {
		return s, nil
	}
	if err := CheckURL(config.URL); err != nil {
		return nil, err
	}
	s.base, _ = url.Parse(strings.TrimSpace(config.URL)) // CheckURL has parsed it
	secrets := map[string]string{}
	if s.base.User != nil || s.base.RawQuery != "" {
		secrets["url"] = (&url.URL{Scheme: s.base.Scheme, User: s.base.User, Host: s.base.Host, RawQuery: s.base.RawQuery}).String()
	}
	for _, name := range slices.Sorted(maps.Keys(config.Headers)) {
		value := strings.TrimSpace(config.Headers[name])
		if err := CheckHeader(name, value); err != nil {
			return nil, err
		}
		s.header.Set(name, value)
		// One that holds a named secret is masked under that name.
		if secret.Likely(name, value) && secret.New(config.Secrets).Mask(value) == value {
			secrets[name] = value
		}
	}
	maps.Copy(secrets, config.Secrets)
	s.secrets = secret.New(secrets)
	return s, nil
}

// CheckURL reports why a text cannot be Config.URL. The error does not quote it.
func CheckURL(text string) error {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" {
		return errors.New("url must be a server's address, with http:// or https://, as in http://127.0.0.1:2024")
	}
	return nil
}

// CheckHeader reports why a header cannot be sent. The error does not quote its value.
func CheckHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q cannot name a header: use letters, digits and hyphens", name)
	case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)):
		return fmt.Errorf("the header %s holds a line break or a control character: remove it", name)
	}
	return nil
}

// place is the URL without its password and query.
func (s *server) place() string {
	if s.Unavailable != nil {
		return "an unknown address"
	}
	return s.secrets.Mask(s.base.Scheme + "://" + s.base.Host + strings.TrimSuffix(s.base.EscapedPath(), "/"))
}

// Address implements host.Remote.
func (s *server) Address() string { return s.GraphID + " at " + s.place() }

// Check implements host.Remote.
func (s *server) Check(ctx context.Context) error {
	const limit = 100
	var assistants []struct {
		ID    string `json:"assistant_id"`
		Graph string `json:"graph_id"`
	}
	if err := s.call(ctx, http.MethodPost, "/assistants/search", nil, object{"limit": limit}, &assistants); err != nil {
		return err
	}
	var graphs []string
	for _, a := range assistants {
		if a.Graph == s.GraphID || a.ID == s.GraphID {
			return nil
		}
		graphs = append(graphs, a.Graph)
	}
	// The list may be hidden from this key, or go on. The first run will tell.
	if len(graphs) == 0 || len(graphs) >= limit {
		return nil
	}
	slices.Sort(graphs)
	return fmt.Errorf("the server at %s has no graph %q: set the graph_id of %s to one of: %s",
		s.place(), s.GraphID, s.Name, s.quote(strings.Join(slices.Compact(graphs), ", ")))
}
