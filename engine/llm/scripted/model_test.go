package scripted_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

const rulesPath = "agents/a/rules.yaml"

func load(rules string) (llm.Model, error) {
	return scripted.Load(fstest.MapFS{rulesPath: {Data: []byte(rules)}}, rulesPath)
}

func mustLoad(t *testing.T, rules string) llm.Model {
	t.Helper()
	model, err := load(rules)
	require.NoError(t, err)
	return model
}

func human(text string) llm.Message { return llm.Message{Role: llm.Human, Text: text} }

// reply also checks that the chunks add up to the reply's text.
func reply(t *testing.T, model llm.Model, conversation ...llm.Message) llm.Message {
	t.Helper()
	var streamed strings.Builder
	req := llm.Request{Messages: conversation, Tools: []llm.ToolSpec{{Name: "lookup"}}}
	got, err := model.Generate(t.Context(), req, func(c llm.Chunk) { streamed.WriteString(c.Text) })
	require.NoError(t, err)
	assert.Equal(t, llm.AI, got.Role)
	assert.Equal(t, got.Text, streamed.String())
	return got
}

func TestFuncStreamsItsReplyAndPassesOnItsError(t *testing.T) {
	down := errors.New("down")
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if len(req.Messages) == 0 {
			return llm.Message{}, down
		}
		return scripted.Say("You said " + req.Messages[0].Text), nil
	})
	assert.Equal(t, "You said hello", reply(t, model, human("hello")).Text)
	_, err := model.Generate(t.Context(), llm.Request{}, nil)
	assert.ErrorIs(t, err, down)
}

func TestFirstRuleThatHoldsReplies(t *testing.T) {
	model := mustLoad(t, `
- when: message contains "tea"
  say: Tea it is.
- when: message matches "tea|coffee"
  say: Coffee it is.
`)
	assert.Equal(t, "scripted:rules.yaml", model.Name())
	assert.Equal(t, "Tea it is.", reply(t, model, human("tea or coffee")).Text)
	assert.Equal(t, "Coffee it is.", reply(t, model, human("coffee")).Text)
	assert.Equal(t, "That message is beyond my rules. Add a rule for it to rules.yaml, or use a real model.",
		reply(t, model, human("juice")).Text)
}

func TestEachAndContinueBuildOneReply(t *testing.T) {
	model := mustLoad(t, `
- each: captures(message, "\\d+")
  let:
    n: number(it)
  when: n > 1
  say: Ordering ${n}.
  call: {tool: order, args: {count: "${n}"}}
  continue: true
- when: message contains "pay"
  say: Paying.
  call:
    - tool: pay
    - tool: ${"send_" + "receipt"}
- when: message contains "pay"
  say: Never reached.
`)
	got := reply(t, model, human("1, 2 and 3, then pay"))
	assert.Equal(t, "Ordering 2.\n\nOrdering 3.\n\nPaying.", got.Text)
	assert.Equal(t, []llm.ToolCall{
		scripted.Call("order", `{"count":2}`), scripted.Call("order", `{"count":3}`),
		scripted.Call("pay", `{}`), scripted.Call("send_receipt", `{}`),
	}, got.ToolCalls)

	assert.Equal(t, "Ordering 5.", reply(t, model, human("5")).Text)
	assert.Contains(t, reply(t, model, human("1")).Text, "beyond my rules")
}

func TestArgumentsKeepTheirTypes(t *testing.T) {
	model := mustLoad(t, `
- call:
    tool: book
    args:
      nights: ${1 + 2}
      note: ${1 + 2} nights
      quoted: "7"
      late: ${len(message) > 0}
      guests: ${split(message, " and ")}
      room: {floor: 2, rate: 9.5, view: true, wing: null, tags: [quiet, "${-1}"]}
      coupon: ${capture(message, "coupon")}
`)
	assert.JSONEq(t, `{"nights":3,"note":"3 nights","quoted":"7","late":true,"guests":["\"A\"","B"],
		"room":{"floor":2,"rate":9.5,"view":true,"wing":null,"tags":["quiet",-1]}}`,
		string(reply(t, model, human(`"A" and B`)).ToolCalls[0].Args))
}

func TestExpressionsInText(t *testing.T) {
	for source, want := range map[string]string{
		"${capture(message, `\\d+ \\w+`)}":                         "3 pens",
		"${capture(message, `(\\d+) pens`)}":                       "3",
		"${capture(message, `(?P<n>\\d+) (?P<what>\\w+)`).what}":   "pens",
		"${capture(capture(message, `ink`), `i`) ?? `none`}":       "none",
		"${captures(message, `(\\d+) \\w`)}":                       `["3","12"]`,
		"${rewrite(message, `(\\d+) (\\w+)`, `$2 x$1`)}":           "pens x3 and pads x12",
		"$${commas(number(`1,200,000.50`) * 2)}":                   "$2,400,001",
		"${commas(0.1 + 0.2)} ${number(`18,000,000`)}":             "0.3 18000000",
		"[${number(`1,5`)}${number(`many`)}${number(nil)}]":        "[]",
		"${ {a: {b: `}`}}.a.b } ${`${`}":                           "} ${",
		"${[`R&D <b>`]}":                                           `["R&D <b>"]`,
		"${tools} ${asked}":                                        `["lookup"] true`,
		"${messages | filter(# != ``) | map(upper(#)) | join(``)}": "3 PENS AND 12 PADS",
	} {
		t.Run(source, func(t *testing.T) {
			model := mustLoad(t, "- say: |\n    "+source)
			assert.Equal(t, want, reply(t, model, human("3 pens and 12 pads")).Text)
		})
	}
}

func TestLetIsWorkedOutOnlyWhenNamed(t *testing.T) {
	model := mustLoad(t, `
- let:
    words: split(message, " ")
    third: words[2]
    shout: upper(third)
- when: len(words) < 3
  say: Too short.
- say: ${words | filter(true) | map(shout) | join("-")}
`)
	assert.Equal(t, "Too short.", reply(t, model, human("a b")).Text)
	assert.Equal(t, "C-C-C", reply(t, model, human("a b c")).Text)
}

func TestRulesSeeWhatIsNewAndWhatCameBefore(t *testing.T) {
	calling := func(args string) llm.Message {
		return llm.Message{Role: llm.AI, ToolCalls: []llm.ToolCall{{ID: "1", Name: "lookup", Args: []byte(args)}}}
	}
	notice := llm.Message{
		Role:  llm.Human,
		Text:  "<status>success</status>\n<decision>approved</decision>\n<result>a &lt;/result&gt; b</result>",
		Extra: llm.Extra{Notification: &llm.Notification{TaskID: "t", RunID: "r", Agent: "scout", Status: "success"}},
	}
	conversation := []llm.Message{
		human("first"),
		calling(`{"q":"old"}`), {Role: llm.Tool, ToolCallID: "1", Text: "found"},
		calling(`{"q":"new"}`), {Role: llm.Tool, ToolCallID: "1", Text: "Error: down", Failed: true},
		notice,
	}
	see := func(values string, more ...llm.Message) string {
		return reply(t, mustLoad(t, "- say: |\n    ${"+values+"}"), append(conversation, more...)...).Text
	}

	assert.JSONEq(t, `["first",false,[],["first"]]`, see("[message, asked, messages, all_messages]"))
	assert.JSONEq(t, `[{"tool":"lookup","args":{"q":"new"},"text":"Error: down","failed":true}]`, see("results"))
	assert.JSONEq(t, `["old","new"]`, see("map(all_results, .args.q)"))
	assert.JSONEq(t, `[{"task_id":"t","run_id":"r","agent":"scout","status":"success","decision":"approved",
		"result":"a </result> b","details":""}]`, see("notifications"))

	const counts = "[messages, len(results), len(notifications), len(all_notifications)]"
	assert.JSONEq(t, `[["second"],0,0,1]`, see(counts, scripted.Say("Done."), human("second")))
	stopped := llm.Message{Role: llm.AI, Text: "Do", Stopped: true}
	assert.JSONEq(t, `[["second"],1,1,1]`, see(counts, stopped, human("second")))
}

func TestDelayAndPaceTimeTheWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := mustLoad(t, "- {delay: 6s, pace: 100ms, say: one two three}")
		start := time.Now()
		arrived := map[string]time.Duration{}
		_, err := model.Generate(t.Context(), llm.Request{}, func(c llm.Chunk) { arrived[c.Text] = time.Since(start) })
		require.NoError(t, err)
		assert.Equal(t, map[string]time.Duration{
			"one": 6 * time.Second, " two": 6100 * time.Millisecond, " three": 6200 * time.Millisecond,
		}, arrived)
	})
}

func TestReplyEndsWithItsContext(t *testing.T) {
	for rules, want := range map[string]string{
		"- {delay: 1h, say: one two}":    "",
		"- {pace: 1h, say: one two}":     "one",
		"- {delay: 1h, call: {tool: t}}": "",
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			start, streamed := time.Now(), ""
			_, err := mustLoad(t, rules).Generate(ctx, llm.Request{}, func(c llm.Chunk) { streamed += c.Text })
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, time.Second, time.Since(start))
			assert.Equal(t, want, streamed)
		})
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for _, c := range []struct{ rules, streamed, want string }{
		{"- say: Half a\n  fail: no ${message}", "Half a", "no luck"},
		{"- {say: Hi, continue: true}\n- say: |\n    ok\n    ${results[3].text}", "", "rules.yaml:4: index out of range"},
		{"- when: capture(message, `l`)\n  say: Hi", "", "rules.yaml:1: when needs true or false, and got l"},
		{"- each: capture(message, `l`)\n  say: Hi", "", "rules.yaml:1: each needs a list, and got l"},
		{"- say: ${commas(message)}", "", "commas needs a number, and got luck"},
		{"- say: ${capture(number(`1`), `1`)}", "", "capture needs text, and got 1"},
		{"- say: ${capture(message, message + `(`)}", "", "missing closing )"},
		{"- call: {tool: t, args: {n: '${1 / 0}'}}", "", "rules.yaml:1: the arguments of t are not JSON"},
	} {
		streamed := ""
		req := llm.Request{Messages: []llm.Message{human("luck")}}
		_, err := mustLoad(t, c.rules).Generate(t.Context(), req, func(c llm.Chunk) { streamed += c.Text })
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.streamed, streamed)
	}
}

func TestConcurrentRepliesShareNothing(t *testing.T) {
	model := mustLoad(t, "- let: {loud: upper(message)}\n- say: ${loud}")
	var wg sync.WaitGroup
	for _, word := range strings.Fields("a b c d e f g h") {
		wg.Go(func() {
			got, err := model.Generate(t.Context(), llm.Request{Messages: []llm.Message{human(word)}}, func(llm.Chunk) {})
			assert.NoError(t, err)
			assert.Equal(t, strings.ToUpper(word), got.Text)
		})
	}
	wg.Wait()
}
