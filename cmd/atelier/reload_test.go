package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/toolkit/mcptest"
)

const clerkFile = "agents/clerk/AGENTS.md"

// clerkRules answer "TOOL WHAT" by calling that tool.
const clerkRules = `
- each: results
  say: Result ${it.text}
- let:
    words: split(message, " ")
  call: {tool: "${words[0]}", args: {what: "${words[1]}"}}
`

func clerk(settings string) string { return "---\nmodel: scripted:rules.yaml\n" + settings + "\n---\n" }

// shopProject writes a project whose .mcp.json has the shop on line 2, and any other entries on line 3.
func shopProject(t *testing.T, shop mcptest.Shop, settings, others string) string {
	t.Helper()
	dir := t.TempDir()
	args, err := json.Marshal(shop.Command()[1:])
	require.NoError(t, err)
	put(t, dir, ".mcp.json", fmt.Sprintf(`{"mcpServers": {
		"shop": {"command": %q, "args": %s, "env": {"SHOP_TOKEN": "${TILL_TOKEN}"}}
		%s}}`, shop.Command()[0], args, others))
	put(t, dir, ".env", "TILL_TOKEN="+tillToken)
	put(t, dir, clerkFile, clerk(settings))
	put(t, dir, "agents/clerk/rules.yaml", clerkRules)
	return dir
}

const tillToken = "tok-5be0c41d77"

// alertClears waits until the Studio no longer shows a text.
func (s *server) alertClears(text string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		_, page := s.request(c, http.MethodGet, "inbox", nil)
		require.NotContains(c, visibleText(page), text)
	}, patience, glance)
}

func TestSavedFileIsServedAndABrokenOneIsShown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir, clerkFile, clerk(""))
	put(t, dir, "agents/clerk/rules.yaml", "- say: First words")
	s := start(t, dir, "serve")
	s.logs = true
	thread := s.open("clerk", "Hello")
	s.see(thread, "First words")

	put(t, dir, clerkFile, clerk("interupt_on: {}"))
	put(t, dir, "agents/clerk/rules.yaml", "- say: Second words")
	s.see("inbox", "The last edit did not load", clerkFile+`:3: unknown key "interupt_on"`)
	s.see(s.open("clerk", "Hello"), "First words")

	put(t, dir, clerkFile, clerk(""))
	s.alertClears("The last edit did not load")
	s.send(thread, "Hello again")
	s.see(thread, "Second words")
	require.Zero(t, s.end(syscall.SIGTERM))
	assert.Regexp(t, `(?s)WARN msg=alert .*AGENTS.md:3.*msg=reloaded agents=clerk.*msg="alert cleared"`, s.stderr.String())
}

func TestDeadMCPServerIsShownAndBlocksNothingElse(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	shop.Put(t, "broken", "")
	dir := shopProject(t, shop, "tools: [shop/*, files/*]", fmt.Sprintf(`, "files": {"command": %q, "args": ["."]}`, mcptest.Reference(t, "filesystem")))
	s := start(t, dir, "serve")
	s.logs = true
	s.alertClears("is starting")
	s.see(s.open("clerk", "files_list_allowed_directories now"), "Result Allowed directories", "The MCP server shop is down", "The till rejects the token ${TILL_TOKEN}")

	shop.Remove(t, "broken")
	s.alertClears("is down")
	s.see(s.open("clerk", "shop_variable SHOP_TOKEN"), "Result SHOP_TOKEN=${TILL_TOKEN}")
	require.Zero(t, s.end(syscall.SIGTERM))
	assert.NotContains(t, s.stderr.String(), tillToken)
	for name, content := range filesIn(t, dir+"/.atelier") {
		assert.NotContains(t, content, tillToken, name)
	}
}

func TestApprovalAfterACrashWaitsForItsSlowServer(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	dir := shopProject(t, shop, "tools: [shop/*]\ninterrupt_on: {shop_refund: true}", "")
	s := start(t, dir, "serve")
	s.logs = true
	s.alertClears("is starting")
	refund, asking := s.open("clerk", "shop_refund A-17"), s.open("clerk", "shop_ask tea")
	approval := s.pending(refund)
	s.see(asking, "Who wants tea?")
	s.end(syscall.SIGKILL)

	shop.Put(t, "hold", "")
	s = start(t, dir, "serve")
	s.answer(approval, "approve", "")
	s.see(refund, "Waiting for the MCP server shop")
	shop.Remove(t, "hold")
	s.see(refund, "Result Refunded A-17")
	s.see(asking, "may have taken effect")
	assert.Equal(t, []string{"ask tea", "refund A-17"}, shop.Lines("calls"))
}

func TestMCPServerDiesWithAtelier(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	dir := shopProject(t, shop, "tools: [shop/*]", "")
	require.Zero(t, start(t, dir, "serve").end(syscall.SIGTERM))
	shop.Put(t, "hold", "") // so that it does not notice the end of its input
	s := start(t, dir, "serve")
	require.Eventually(t, func() bool { return len(shop.Lines("starts")) == 2 }, patience, glance)
	s.end(syscall.SIGKILL)
	for _, line := range shop.Lines("starts") {
		pid, err := strconv.Atoi(line)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return syscall.Kill(pid, 0) != nil }, patience, glance)
	}
}

// check runs the binary's check in dir, and returns all that it printed.
func check(t *testing.T, dir string, status int, args ...string) string {
	t.Helper()
	var said bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"check"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &said, &said
	_ = cmd.Run() // the status says it all
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "it printed: %s", &said)
	return said.String()
}

func TestCheckPassesASoundProjectWhileItIsServed(t *testing.T) {
	t.Parallel()
	dir := shopProject(t, mcptest.NewShop(t), "tools: [shop/refund, shop/wait]\ninterrupt_on: {shop/refund: true}", `, "spare": {"command": "nothing"}`)
	const want = "Agent  clerk  scripted:rules.yaml, 2 tools, gates shop_refund\n" +
		"MCP    shop   offers ask, ask_later, crash, refund, rename, variable, wait\n" +
		"MCP    spare  not started, since no agent names it\n" +
		"No problems found.\n"
	assert.Equal(t, want, check(t, dir, 0))
	assert.NoDirExists(t, dir+"/.atelier")
	s := start(t, dir, "serve")
	assert.Equal(t, want, check(t, t.TempDir(), 0, dir))
	s.see(s.open("clerk", "shop_wait starts"), "Result Found starts")
}

func TestCheckNamesEveryProblemWithItsFix(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	dir := shopProject(t, shop,
		"tools: [shop/*, gone/*, keyed/*, {name: mail, description: Mails., run: [no-such-mailer]}]\ninterrupt_on: {shop_refnud: true}",
		`, "gone": {"command": "no-such-server"}, "keyed": {"url": "${CHECK_TEST_URL}"}`)
	assert.Contains(t, check(t, dir, 0, "--offline"), "No problems in the files.")
	assert.Empty(t, shop.Lines("starts"))

	said := check(t, dir, 1)
	for _, want := range []string{
		"found 4 problems",
		clerkFile + `:4: interrupt_on: unknown tool "shop_refnud"; did you mean "shop_refund"?`,
		clerkFile + ":3: the program no-such-mailer was not found; install it",
		".mcp.json:3: gone: the program no-such-server was not found; install it",
		".mcp.json:3: CHECK_TEST_URL is not set; set it in the environment or in .env",
	} {
		assert.Contains(t, said, want)
	}

	put(t, dir, "agents/other/AGENTS.md", "---\ndescripton: x\n---\n")
	put(t, dir, ".env", "ATELIER_WORKERS=1")
	assert.Regexp(t, `(?s)found 2 problems.*other/AGENTS.md:2: unknown key "descripton".*--workers is 1`, check(t, dir, 1, "--offline"))
	assert.Regexp(t, `(?s)unknown key "descripton".*TILL_TOKEN is not set.*no-such-server`, check(t, dir, 1), "a fault hides nothing else")
}

func TestCheckTakesAModel(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, clerkFile, "Be brief.")
	put(t, dir, "other.yaml", "- say: Hi")
	assert.Contains(t, check(t, dir, 1), "clerk has no model")
	assert.Contains(t, check(t, dir, 0, "--model", "scripted:other.yaml"), "scripted:other.yaml")
	t.Setenv("GROQ_API_KEY", "")
	assert.Regexp(t, `--model groq:llama: .*GROQ_API_KEY`, check(t, dir, 1, "--model", "groq:llama"))
	check(t, dir, 0, "--model", "groq:llama", "--offline")
	assert.Contains(t, check(t, dir, 1, "--model", "antropic:claude"), `unknown provider "antropic"`)
}
