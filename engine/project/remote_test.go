package project_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

// remoteEntry fills the lines up to 6.
const remoteEntry = model + "subagents:\n  - agent: scout\n    async: true\n    description: Scouts.\n"

func TestWrongRemoteEntries(t *testing.T) {
	const (
		sub   = model + "subagents:\n  - "
		url   = remoteEntry + "    url: http://127.0.0.1:1\n"
		token = "hunter2-hunter2"
	)
	t.Setenv("PROJECT_TEST_LINES", token+"\nmore")
	for _, tc := range []struct{ front, want string }{
		{remoteEntry + "    url: example.com/?key=" + token, "7: url must be a server's address, with http:// or https://"},
		{remoteEntry + "    url: ftp://me:" + token + "@example.com", "7: url must be a server's address"},
		{remoteEntry + "    url: [a]", "7: url must be text"},
		{remoteEntry + `    url: ""`, "7: url is blank"},
		{remoteEntry + `    url: "http://example.com/${"`, "7: url has a ${ that starts no variable"},
		{remoteEntry + "    ulr: http://127.0.0.1:1", `7: unknown key "ulr"; did you mean "url"?`},
		{remoteEntry, "6: description applies to a subagent on another server; add url, or remove it"},
		{sub + "{agent: scout, async: true,\n     headers: {a: b}}", "5: headers applies to a subagent on another server"},
		{url + "    headers: Bearer " + token, `8: headers must be a map, as in {x-api-key: "${MY_KEY}"}`},
		{url + "    headers: [" + token + "]", "8: headers must be a map"},
		{url + "    headers:\n      my key: " + token, `9: "my key" cannot name a header`},
		{url + "    headers:\n      x-api-key: ${PROJECT_TEST_LINES}", "9: the header x-api-key holds a line break"},
		{url + "    headers:\n      x-api-key: [" + token + "]", "9: x-api-key must be text"},
		{url + "    graph_id: [a]", "8: graph_id must be text"},
		{url + "    as_tool: true", "4: a subagent runs either inline (as_tool) or in the background"},
		{sub + "agent: scout\n    url: http://127.0.0.1:1", "5: a subagent on another server runs in the background; add async: true"},
		{sub + `{agent: scout, async: true, url: "http://127.0.0.1:1"}`, "4: the subagent scout has no description for its supervisor to read; add description to this entry"},
		{sub + `{agent: my scout, async: true, url: "http://127.0.0.1:1"}`, `4: "my scout" cannot name an agent`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			got := faults(t, files{bossFile: front(tc.front)})
			require.Len(t, got, 1)
			assert.Contains(t, got[0], filepath.FromSlash(bossFile)+":"+tc.want)
			assert.NotContains(t, got[0], token)
		})
	}
}

func TestAFolderLendsARemoteSubagentOnlyItsDescription(t *testing.T) {
	t.Parallel()
	const boss = model + `subagents: [{agent: worker, async: true, url: "http://127.0.0.1:1/"}]`
	worker := front("description: Works.\ntools: [request_approval]")
	agents := load(t, files{bossFile: front(boss), workerFile: worker}, project.Options{})
	sub := agents[0].Config().Subagents[0].Agent
	assert.Equal(t, "Works.", sub.Description())
	assert.Equal(t, "worker at http://127.0.0.1:1", sub.Remote().Address())
	assert.Nil(t, agents[1].Remote())

	// Such a gate would hold nothing back.
	assertOneFault(t, files{bossFile: front(boss + "\ninterrupt_on: {request_approval: true}"), workerFile: worker}, `4: interrupt_on: unknown tool "request_approval"`)
}

func TestCheckAsksARemoteSubagentsServer(t *testing.T) {
	t.Parallel()
	const key = "tenant-51f0c3"
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		switch got := r.Header.Get("X-Tenant"); {
		case r.URL.Path != "/assistants/search":
			_, _ = io.WriteString(w, "<html>Welcome</html>")
		case got != key:
			http.Error(w, fmt.Sprintf(`{"detail":"who is %s?"}`, got), http.StatusUnauthorized)
		default:
			_, _ = io.WriteString(w, `[{"assistant_id":"1","graph_id":"scout"},{"assistant_id":"2","graph_id":"miner"}]`)
		}
	}))
	defer server.Close()
	dead := httptest.NewServer(nil)
	dead.Close()
	check := func(url, rest string, offline bool) project.Report {
		return project.Check(t.Context(), write(t, files{
			bossFile: front(remoteEntry + "    url: ${SCOUT_URL}\n    " + rest), ".env": "SCOUT_URL=" + url + "\nTENANT=" + key + "\nOTHER=not-" + key,
		}), project.Options{}, offline)
	}

	const headers = `headers: {x-tenant: "${TENANT}"}`
	assert.Empty(t, check(server.URL, `headers: {x-tenant: "${PROJECT_TEST_UNSET}"}`, true).Problems)
	for _, offline := range []bool{true, false} {
		assert.Zero(t, asked.Load())
		report := check(server.URL, headers, offline)
		assert.Empty(t, report.Problems)
		assert.Equal(t, []project.RemoteReport{{Name: "scout", Address: "scout at " + server.URL}}, report.Remotes)
	}
	const cannot = "7: the subagent scout cannot run: the server at "
	for _, tc := range []struct{ url, rest, want string }{
		{strings.Replace(dead.URL, "//", "//me:"+key+"@", 1), "", cannot + dead.URL + " cannot be reached"},
		{server.URL, headers + "\n    graph_id: digger", cannot + server.URL + ` has no graph "digger": set the graph_id of scout to one of: miner, scout`},
		{server.URL, `headers: {x-tenant: "${OTHER}"}`, "401 Unauthorized (who is ${OTHER}?); put a key that it accepts in the headers of scout"},
		{server.URL + "/ui", headers, "something that no Agent Server would send; set the url of scout"},
		{server.URL, `headers: {x-tenant: "${PROJECT_TEST_UNSET}"}`, "8: the subagent scout cannot run: PROJECT_TEST_UNSET is not set"},
	} {
		report := check(tc.url, tc.rest, false)
		require.Len(t, report.Problems, 1)
		assert.Contains(t, report.Problems[0], tc.want)
		assert.NotContains(t, report.Problems[0], key)
		assert.Empty(t, report.Remotes)
	}
}
