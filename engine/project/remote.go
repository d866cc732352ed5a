package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"atelier/engine/agent"
	"atelier/engine/remote"
)

// remoteKeys are those of a subagents entry that only one with a url may have.
var remoteKeys = []string{"headers", "graph_id", "description"}

// remoteCheckTimeout is how long Check gives a remote agent's server.
const remoteCheckTimeout = 10 * time.Second

// readRemote returns nil for an entry without a url. No fault quotes a header or the url, which may hold keys.
func (p *project) readRemote(v *value, d delegation) *remote.Config {
	address := v.get("url")
	if address == nil {
		for _, key := range remoteKeys {
			if field := v.get(key); field != nil {
				field.failf("%s applies to a subagent on another server; add url, or remove it", key)
			}
		}
		return nil
	}
	if !d.Async {
		address.failf("a subagent on another server runs in the background; add async: true")
	}
	if err := CheckName(d.name); d.name != "" && err != nil {
		v.get("agent").failf("%v, and put its name on the server in graph_id", err)
	}
	config := &remote.Config{
		Name: d.name, Description: v.get("description").text(), GraphID: v.get("graph_id").text(),
		Headers: map[string]string{}, Secrets: map[string]string{},
	}
	// expand also reports whether the text is whole, and so can be checked.
	expand := func(at *value, text string, values map[string]string) (string, bool) {
		vars := references{env: p.env, values: values}
		vars.resolve(at, text)
		for _, lack := range vars.lacks {
			config.Unavailable = fmt.Errorf("the subagent %s cannot run: %w", d.name, lack.err)
			at.lackf("%v", config.Unavailable)
		}
		expanded, _, err := p.env.expand(text)
		return expanded, err == nil
	}
	var whole bool
	if config.URL, whole = expand(address, address.text(), map[string]string{}); whole && config.URL != "" {
		if err := remote.CheckURL(config.URL); err != nil {
			address.failf("%v", err)
		}
	}

	const example = `{x-api-key: "${MY_KEY}"}`
	headers := v.get("headers")
	if headers.is(kindText) {
		headers.failf("headers must be a map, as in %s", example)
		return config
	}
	for _, header := range headers.fields(example) {
		text := header.scalar // a number or boolean as it was written
		if !header.is(kindNumber) && !header.is(kindBool) {
			text = header.text()
		}
		config.Headers[header.name], _ = expand(header, text, config.Secrets)
		if err := remote.CheckHeader(header.name, config.Headers[header.name]); err != nil {
			header.failf("%v", err)
		}
	}
	return config
}

// remoteAgent makes the agent of an entry with a url. A folder of its name lends it a description, and nothing else.
func (l linker) remoteAgent(sub delegation) *agent.Agent {
	config := *sub.remote
	if local := l.definitions[sub.name]; local != nil {
		config.Description = cmp.Or(config.Description, local.config.Description)
	}
	if config.Description == "" {
		sub.at.failf("the subagent %s has no description for its supervisor to read; add description to this entry", sub.name)
		return nil
	}
	config.Secrets = l.env.secrets()
	maps.Copy(config.Secrets, sub.remote.Secrets)
	a, err := remote.New(config)
	if err != nil {
		sub.at.failf("%v", err)
	}
	return a
}

// checkRemotes asks the server of each remote subagent for its graph, unless offline, and adds what it finds to the report.
func (p *project) checkRemotes(ctx context.Context, agents []*agent.Agent, offline bool, report *Report) {
	ctx, cancel := context.WithTimeout(ctx, remoteCheckTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	var problems []string
	for _, supervisor := range agents {
		d := p.definitions[supervisor.Name()]
		for i, sub := range d.subagents {
			if sub.remote == nil || sub.remote.Unavailable != nil { // which is among the lacks
				continue
			}
			server := supervisor.Config().Subagents[i].Agent.Remote()
			asking.Go(func() {
				var err error
				if !offline {
					err = server.Check(ctx)
				}
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					problems = append(problems, d.file.describe([]fault{{sub.at.get("url").line, fmt.Sprintf("the subagent %s cannot run: %v", sub.name, err)}})...)
				} else {
					report.Remotes = append(report.Remotes, RemoteReport{sub.name, server.Address()})
				}
			})
		}
	}
	asking.Wait()
	slices.SortFunc(report.Remotes, func(a, b RemoteReport) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Address, b.Address))
	})
	report.Remotes, report.Problems = slices.Compact(report.Remotes), append(report.Problems, sortedSet(problems)...)
}

// RemoteReport describes a subagent on another server.
type RemoteReport struct {
	// Address names its graph and its server.
	Name, Address string
}
