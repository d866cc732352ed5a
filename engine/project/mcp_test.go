package project_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/project"
	"atelier/engine/toolkit/mcptest"
)

const mcpFile = ".mcp.json"

// shopEntry is the shop's entry in .mcp.json, with more keys if given.
func shopEntry(shop mcptest.Shop, more string) string {
	args, _ := json.Marshal(shop.Command()[1:])
	return fmt.Sprintf(`{"command": %q, "args": %s%s}`, shop.Command()[0], args, more)
}

func shopFile(shop mcptest.Shop, more string) string {
	return `{"mcpServers": {"shop": ` + shopEntry(shop, more) + `}}`
}

func toolNames(a *agent.Agent) (names []string) {
	for _, t := range a.Config().Tools {
		names = append(names, t.Name)
	}
	return names
}

func gateNames(a *agent.Agent) []string { return slices.Sorted(maps.Keys(a.Config().Gates)) }

func TestWrongServerEntry(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`"npx shop"`:                                          "2: shop must be a map",
		`{}`:                                                  "2: shop lacks command or url",
		`{"type": "http"}`:                                    "2: shop lacks url",
		`{"type": "sse", "url": "http://h/sse"}`:              `2: the type "sse", which MCP has retired, is not supported`,
		`{"type": "htpp", "url": "http://h"}`:                 `2: unknown type "htpp"; did you mean "http"?`,
		`{"url": "h/mcp?key=hunter2"}`:                        "2: url must start with http://",
		`{"url": "http://h", "command": "x"}`:                 "2: command has no effect on a server at a url",
		`{"command": "x", "headers": {"A": "b"}}`:             "2: headers has no effect on a server that runs a command",
		"{\"command\": \"x\",\n\n\"arsg\": []}":               `4: unknown key "arsg"; did you mean "args"?`,
		"{\"command\": \"x\",\n\"command\": \"y\"}":           "3: command is already set on line 2",
		`{"command": "x", "args": "--key hunter2"}`:           "2: args must be a list",
		`{"command": "x", "args": [["a"]]}`:                   "2: an entry of args must be text",
		`{"command": "x", "env": "KEY=hunter2"}`:              "2: env must be a map",
		`{"command": "x", "env": {"KEY=hunter2": ""}}`:        "2: env has a key that is not a name",
		`{"url": "http://h", "headers": {"A": "hunter2\nb"}}`: "2: the header A holds a line break",
		`{"command": "x", "timeout": 0}`:                      "2: timeout must be a length of time above 0",
		`{"command": "x", "timeout": "soon"}`:                 "2: timeout must be a length of time",
		`{"command": "x", "disabled": "yes"}`:                 "2: disabled must be true or false",
		`{"command": "x", "disabledTools": ["wipe"]}`:         `2: the key "disabledTools" is not supported`,
		`{"command": "x", "env": {"K": "${input:key}"}}`:      "2: ${input:…} is not supported",
		"{\"command\": \"x\",\n}":                             "3: not valid JSON",
		"{\n// ours\n\"command\": \"x\"}":                     "3: not valid JSON",
	} {
		t.Run(want, func(t *testing.T) {
			got := faults(t, files{bossFile: front(model + "tools: [shop/*]"), mcpFile: "{\"mcpServers\": {\n\"shop\": " + entry + "}}"})
			require.Len(t, got, 1)
			assert.Contains(t, got[0], mcpFile+":"+want)
			assert.NotContains(t, got[0], "hunter2")
		})
	}
	assertOneFault(t, files{bossFile: front(model + "tools: [shop/*]"), mcpFile: `{"shop": {"command": "x"}}`}, mcpFile+":1: the file lacks mcpServers")
}

func TestWrongMCPNameThatNeedsNoServerToTell(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"tools: [shpo/*]":     `3: unknown MCP server "shpo"; did you mean "shop"?`,
		"tools: [shop/get_*]": "3: write shop/* for all",
		"tools: [shop/*]\ninterrupt_on: {shpo_refund: true}":                     `4: interrupt_on: unknown tool "shpo_refund"`,
		"tools: [shop/*]\ninterrupt_on: {shpo/refund: true}":                     `4: interrupt_on: unknown MCP server "shpo"; did you mean "shop"?`,
		"interrupt_on: {shop/refund: true}":                                      `3: interrupt_on: unknown MCP server "shop"; list its tools under tools`,
		"tools: [shop/refund]\ninterrupt_on: {shop_refnud: true}":                `4: interrupt_on: unknown tool "shop_refnud"; did you mean "shop_refund"?`,
		"tools: [shop/*]\ninterrupt_on: {shop_refund: true, shop/refund: false}": "4: interrupt_on: line 4 names the same tool",
	} {
		t.Run(want, func(t *testing.T) {
			assertOneFault(t, files{bossFile: front(model + settings), mcpFile: `{"mcpServers": {"shop": {"command": "x"}}}`}, bossFile+":"+want)
		})
	}
}

func TestNameThatTheServerLacksFailsTheLoad(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"tools: [shop/refnud]":                                                   `3: unknown tool "shop/refnud"; did you mean "shop/refund"?`,
		"tools: [shop/*]\ninterrupt_on: {shop_refnud: true}":                     `4: interrupt_on: unknown tool "shop_refnud"; did you mean "shop_refund"?`,
		"tools: [shop/*]\ninterrupt_on: {shop/refnud: true}":                     `4: interrupt_on: unknown tool "shop/refnud"; did you mean "shop/refund"?`,
		"tools: [shop/*]\ninterrupt_on: {shop/refund: {when: args.whet == 'A'}}": `4: when: unknown argument "whet"; did you mean "what"?`,
		"tools: [shop/*, {name: shop_refund, description: Ours., run: [cat]}]":   "3: shop/refund would be called shop_refund, as another",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := project.Open(t.Context(), write(t, files{bossFile: front(model + settings), mcpFile: shopFile(mcptest.NewShop(t), "")}), project.Options{})
			require.ErrorContains(t, err, bossFile+":"+want)
		})
	}
}

func TestGatesNameMCPToolsInThreeWaysAndReachSubagents(t *testing.T) {
	t.Parallel()
	p := watch(t, files{
		bossFile:   front(model + "subagents: [worker]\ninterrupt_on: {shop/*: true, shop/variable: false, shop_refund: [approve]}"),
		workerFile: front("description: Works.\ntools: [shop/refund, shop/variable, shop/wait, shop/wait]"),
		mcpFile:    shopFile(mcptest.NewShop(t), ""),
	})
	state := p.settled()
	assert.Equal(t, []string{"shop_refund", "shop_variable", "shop_wait"}, toolNames(state.Agents[1]))
	assert.Equal(t, map[string]agent.Gate{"shop_refund": {Decisions: []agent.DecisionType{agent.Approve}}, "shop_wait": {}}, state.Agents[0].Config().Gates)
}

func TestGateThatAwaitsItsServerHoldsAllOfItsTools(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	p := watch(t, files{bossFile: front(model + "tools: [shop/*]"), mcpFile: shopFile(shop, "")})
	all := toolNames(p.settled().Agents[0])

	shop.Put(t, "hold", "")
	p.save(mcpFile, shopFile(shop, `, "timeout": 90`))
	p.until(func(state project.State) bool { return state.Reloaded })
	p.save(bossFile, front(model+"tools: [shop/*]\ninterrupt_on: {shop_refnud: true, shop_wait: false}"))
	state := p.until(func(state project.State) bool { return len(gateNames(state.Agents[0])) > 0 })
	assert.Equal(t, all, gateNames(state.Agents[0]))

	shop.Remove(t, "hold")
	state = p.alerted(bossFile + `:4: interrupt_on: unknown tool "shop_refnud"; did you mean "shop_refund"?`)
	assert.Equal(t, all, gateNames(state.Agents[0]))

	p.save(bossFile, front(model+"tools: [shop/*]\ninterrupt_on: {shop_refund: true}"))
	assert.Equal(t, []string{"shop_refund"}, gateNames(p.settled().Agents[0]))
}

func TestRenamedToolDoesNotSlipItsGate(t *testing.T) {
	t.Parallel()
	p := watch(t, files{bossFile: front(model + "tools: [shop/*]\ninterrupt_on: {shop_refund: true}"), mcpFile: shopFile(mcptest.NewShop(t), "")})
	p.call("shop_rename", "repay")
	boss := p.alerted(`interrupt_on: unknown tool "shop_refund"`).Agents[0]
	assert.Contains(t, toolNames(boss), "shop_repay")
	assert.Contains(t, gateNames(boss), "shop_repay")
}

func TestServerOutlivesReloadsUntilItsEntryChanges(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	entry := shopFile(shop, `, "env": {"COLOUR": "${PROJECT_TEST_COLOUR}", "SHOP_TOKEN": "written-in-the-file", "HERE": "${workspaceFolder}"}`)
	p := watch(t, files{bossFile: front(model + "tools: [shop/variable]"), mcpFile: entry})
	const lack = "PROJECT_TEST_COLOUR is not set; set it in the environment or in .env"
	p.alerted(mcpFile + ":1: " + lack)
	assert.Empty(t, shop.Lines("starts"))

	p.save(".env", "PROJECT_TEST_COLOUR=red")
	assert.Equal(t, "COLOUR=red", p.call("shop_variable", "COLOUR"))
	assert.Equal(t, "SHOP_TOKEN=${SHOP_TOKEN}", p.call("shop_variable", "SHOP_TOKEN"))
	assert.Equal(t, "HERE="+p.dir, p.call("shop_variable", "HERE"))

	p.save(mcpFile, "{")
	p.alerted("not valid JSON")
	assert.Equal(t, "COLOUR=red", p.call("shop_variable", "COLOUR"))
	p.save(mcpFile, "\n"+entry)
	p.save(bossFile, front(model+"tools: [shop/variable, shop/refund]"))
	assert.Equal(t, "Refunded A", p.call("shop_refund", "A"))
	assert.Len(t, shop.Lines("starts"), 1)

	p.save(".env", "PROJECT_TEST_COLOUR=a-secret-shade")
	p.until(func(state project.State) bool { return state.Reloaded && len(state.Alerts) == 0 })
	assert.Equal(t, "COLOUR=${PROJECT_TEST_COLOUR}", p.call("shop_variable", "COLOUR"))

	p.save(".env", "")
	p.alerted(lack)
	assert.Contains(t, p.call("shop_refund", "B"), "did not run, because the MCP server shop is not available: "+lack)
}

func TestEntriesAsOtherClientsWriteThem(t *testing.T) {
	t.Parallel()
	shop, idle := mcptest.NewShop(t), mcptest.NewShop(t)
	server := shop.Server()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer open-sesame", r.Header.Get("Authorization"))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	headers := `"headers": {"Authorization": "Bearer ${env:PROJECT_TEST_WORD}"}`
	text := `{"$schema": "x", "globalShortcut": "", "mcpServers": {
		"github.com/acme/shop": ` + shopEntry(shop, `, "transportType": "stdio", "autoApprove": [], "disabled": false, "timeout": 60, "env": {"PORT": 80}, "disabledTools": []`) + `,
		"a": {"type": "streamable-http", "url": "${PROJECT_TEST_NO_URL:-` + site.URL + `}", "timeout": 600000, "tools": ["*"], ` + headers + `},
		"b": {"serverUrl": "` + site.URL + `?api_key=in-the-query", "timeout": "2m", "args": [], "env": null, ` + headers + `},
		"off": ` + shopEntry(idle, `, "disabled": true`) + `,
		"unnamed": ` + shopEntry(idle, "") + `,
		"legacy": {"type": "sse", "url": "${UNSET}"}}}`
	p := watch(t, files{
		bossFile: front(model + "tools: [github.com/acme/shop/refund, a/refund, b/refund, off/*]\ninterrupt_on: {off_refund: true}"),
		mcpFile:  "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		".env":   "PROJECT_TEST_WORD=open-sesame",
	})
	assert.Equal(t, []string{"github_com_acme_shop_refund", "a_refund", "b_refund"}, toolNames(p.settled().Agents[0]))
	assert.Equal(t, "Refunded ${api_key} ${PROJECT_TEST_WORD}", p.call("b_refund", "in-the-query open-sesame"))
	assert.Empty(t, idle.Lines("starts"))
}

func TestServerThatHangsAtFirstStartIsAnAlertUntilItAnswers(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	shop.Put(t, "hold", "")
	p := watch(t, files{bossFile: front(model + "tools: [request_approval, shop/refund]"), mcpFile: shopFile(shop, "")})
	assert.Equal(t, []string{"request_approval"}, toolNames(p.alerted("The MCP server shop is starting").Agents[0]))
	shop.Remove(t, "hold")
	assert.Equal(t, "Refunded A", p.call("shop_refund", "A"))

	cached, err := os.ReadFile(filepath.Join(p.dir, project.StateDir, "mcp", "shop.json"))
	require.NoError(t, err)
	assert.Contains(t, string(cached), "Refunds an order.")
}

func TestGateThatADeadServerCannotExplainHoldsTheToolItResembles(t *testing.T) {
	t.Parallel()
	boss := load(t, files{
		bossFile: front(model + "tools: [shop/*, request_approval, {name: shop-wipe, description: Wipes., run: [cat]}]\ninterrupt_on: {shop_wipe: true}"),
		mcpFile:  `{"mcpServers": {"shop": {"command": "x"}}}`,
	}, project.Options{})[0]
	assert.Equal(t, []string{"shop-wipe"}, gateNames(boss))
}

func TestAGateOnANamesakeDoesNotLeaveTheServersToolOpen(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	with := func(entry, gates string) files {
		return files{mcpFile: shopFile(shop, ""), bossFile: front(model + "tools: [" + entry + ", {name: refund, description: Ours., run: [echo]}]\ninterrupt_on: " + gates)}
	}
	const want = "refund is another tool than shop/refund, which would run without review"
	assert.Contains(t, strings.Join(faults(t, with("shop/refund", "{refund: true}")), "\n"), want)
	for gates, problems := range map[string]int{"{refund: true}": 1, "{refund: true, shop/refund: false}": 0, "{refund: true, shop/*: true}": 0, "{refund: false}": 0} {
		report := project.Check(t.Context(), write(t, with("shop/*", gates)), project.Options{}, false)
		if assert.Len(t, report.Problems, problems, gates) && problems > 0 {
			assert.Contains(t, report.Problems[0], want)
			assert.Equal(t, []string{"refund", "shop_refund"}, report.Agents[0].Gated)
		}
	}
}

func TestANewcomersSlipsNameTheirMend(t *testing.T) {
	t.Parallel()
	const servers = `{"mcpServers": {"shop": {"command": "shop"}}}`
	for want, wrong := range map[string]files{
		"as in shop/refund":            {mcpFile: servers, bossFile: front(model + "tools: [shop_refund]")},
		"as in shop/*":                 {mcpFile: servers, bossFile: front(model + "tools: [shop]")},
		"rename mcp.json to .mcp.json": {"mcp.json": servers, bossFile: front(model + "tools: [shop/*]")},
		"under interrupt_on":           {bossFile: front(model + "gates: {}")},
		"the name of its folder":       {bossFile: front(model + "name: boss")},
		"scripted:rules.yaml":          {bossFile: front("model: scripted")},
	} {
		assert.Contains(t, strings.Join(faults(t, wrong), "\n"), want)
	}
}
