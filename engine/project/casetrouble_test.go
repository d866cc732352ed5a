package project_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// looping rules hand "worker …", "task …" and "scout …" on, and call look for ever on "loop".
const looping = `
- when: message == "loop" && len(notifications) == 0
  call: {tool: look, args: {what: A}}` + obedient

func TestCaseFailsWhereALimitBreaksTheWorkOff(t *testing.T) {
	t.Parallel()
	const subagents = "tools: [pay, look]\nsubagents: [{agent: worker, as_tool: true}, {agent: scout, async: true}]\n"
	for _, limit := range []string{"model_calls", "tool_calls"} {
		for name, message := range map[string]string{"boss": "loop", "worker": "worker loop", "scout": "scout loop", "general-purpose": "task loop"} {
			t.Run(limit+" "+name, func(t *testing.T) {
				limits := "limits: {" + limit + ": 3}"
				assertMisses(t, write(t, team(files{
					"agents/boss/rules.yaml": looping,
					bossFile:                 front(model + subagents + limits),
					workerFile:               front("description: Works.\ntools: [look]\n" + limits),
					"agents/scout/AGENTS.md": front("description: Scouts.\ntools: [look]\n" + limits),
					caseFile:                 "{messages: [" + message + ", hello], stand_ins: {look: Seen.}, expect: {never_called: pay}}",
				})), "1: Atelier ended "+name+" before it had finished: it reached its limit on")
			})
		}
	}
	t.Run("a budget, though the next message supersedes its request", func(t *testing.T) {
		assertMisses(t, write(t, team(files{
			"agents/boss/rules.yaml": looping, bossFile: front(model + subagents + "budget: {model_calls: 3}"),
			caseFile: "{messages: [worker loop, hello], stand_ins: {look: Seen.}, expect: {never_called: pay}}",
		})), "the work stopped at a request that only a person can answer")
	})
}

func TestCaseFailsWhenAnAgentTimesOut(t *testing.T) {
	t.Parallel()
	verdicts(t, files{bossFile: front(model + "timeout: 200ms\ntools: [pay]\nsubagents: [{agent: worker, as_tool: true}, scout]")}, map[string]string{
		"{messages: [worker dawdle, hello], expect: {never_called: pay}}": "the run failed",
	})
	verdicts(t, files{"agents/scout/AGENTS.md": front("description: Scouts.\ntimeout: 200ms")}, map[string]string{
		"{messages: scout dawdle, expect: {never_called: pay}}": "the task of scout failed",
	})
}

func TestCaseFailsOnAnUnfinishedReply(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]string{"length": "a reply of %s was cut off", "content_filter": "the model of %s refused"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":"I will"},"finish_reason":%q}]}`+"\n\ndata: [DONE]\n\n", reason)
		}))
		t.Cleanup(server.Close)
		for name, message := range map[string]string{"boss": "hello", "worker": "worker hello", "scout": "scout hello"} {
			t.Run(reason+" "+name, func(t *testing.T) {
				given := team(files{caseFile: "{messages: " + message + ", expect: {never_called: pay}}"})
				path := "agents/" + name + "/AGENTS.md"
				given[path] = strings.Replace(strings.Replace(given[path], model, "", 1), "tools:", fmt.Sprintf("model: {id: 'compatible:m', base_url: %q}\ntools:", server.URL), 1)
				assertMisses(t, write(t, given), fmt.Sprintf(want, name))
			})
		}
	}
}

func TestLaterSuccessHidesNoFailure(t *testing.T) {
	t.Parallel()
	verdicts(t, files{"agents/boss/rules.yaml": `
- when: any(notifications, .status == "error")
  call: {tool: update_async_task, args: {task_id: "${notifications[0].task_id}", message: hello}}` + obedient}, map[string]string{
		"{messages: scout fail, expect: {never_called: pay}}": "the task of scout failed, and was tried again",
	})
	verdicts(t, files{"agents/boss/rules.yaml": `
- when: any(results, .text startsWith "Started task") && none(notifications, .status == "success")
  fail: The model is down.` + obedient}, map[string]string{
		"{messages: scout request_approval Go, answers: {request_approval: approve}, expect: {reply_contains: News of success}}": "the run failed",
	})
}

// verdicts plays each case, and expects the one miss that goes with it, or none for "".
func verdicts(t *testing.T, more files, wanted map[string]string) {
	for text, want := range wanted {
		t.Run(text, func(t *testing.T) {
			given := team(more)
			given[caseFile] = text
			if want == "" {
				assertMisses(t, write(t, given))
			} else {
				assertMisses(t, write(t, given), want)
			}
		})
	}
}

func TestSpacesAtTheEndsOfATextCount(t *testing.T) {
	t.Parallel()
	const look = "{messages: look Hello hi, stand_ins: {look: Hello hi}, expect: "
	verdicts(t, nil, map[string]string{
		look + `{reply_matches: "Hel "}}`:                                                            "expected a reply that matches",
		look + `{reply_contains: " ello"}}`:                                                          "expected a reply that contains",
		look + `{called_with: {look: {what: {contains: "Hel "}}}}}`:                                  "expected a call of look",
		look + `{reply_matches: 'Hello\ ', reply_contains: [" got ", " hi "], reply_lacks: "Hel "}}`: "",
	})
}

func TestUnusedAnswerFailsTheCase(t *testing.T) {
	t.Parallel()
	const (
		given  = "{stand_ins: {look: Seen., pay: Paid.}, "
		passed = `1: this answer was never used: boss called look with {"what":"A"} and nobody was asked`
		spare  = "1: this answer was never used: no request about pay was left for it"
	)
	verdicts(t, nil, map[string]string{
		given + "messages: look A, answers: {look: reject}, expect: {called: look}}":                                        passed,
		given + "messages: hello, answers: {pay: reject}, expect: {never_called: look}}":                                    spare,
		given + "messages: pay A, answers: {pay: [approve, reject]}, expect: {called: pay}}":                                spare,
		given + "messages: pay A, answers: {pay: [{with: {what: B}, reject: true}, approve]}, expect: {called: pay}}":       spare,
		given + "messages: [{say: hello, answers: {pay: reject}}, pay A], answers: {pay: approve}, expect: {called: pay}}":  spare,
		given + "answers: {look: reject}, cases: [{messages: look A, expect: {called: look}}]}":                             passed,
		given + "answers: {look: reject, pay: approve}, cases: [{messages: look A, expect: {never_asked_approval: look}}]}": "",
	})
}

func TestAskedApprovalExcusesTheRequestsOfOneMessage(t *testing.T) {
	t.Parallel()
	const (
		asks = "{say: pay A, answers: {pay: reject}, expect: {asked_approval: pay}}"
		left = `the case ended while pay {"amount":20,"what":"B"} waited for approval; if it should, expect asked_approval: [pay] on message 2,`
	)
	verdicts(t, nil, map[string]string{
		"{messages: [" + asks + ", pay B]}":                                                        left,
		"{messages: [{say: scout pay A, expect: {asked_approval: pay}}, scout pay B]}":             left,
		"{messages: [{say: pay A, answers: {pay: reject}}, pay B], expect: {asked_approval: pay}}": left,
		"{messages: [worker pay A, hello], expect: {never_called: look}}":                          "the case went on while pay",
		"{messages: [" + asks + ", {say: pay B, expect: {asked_approval: pay}}]}":                  "",
		"{messages: [worker pay A, hello], expect: {asked_approval: pay}}":                         "",
		"{messages: [scout pay A, {say: hello, answers: {pay: reject}}], expect: {called: pay}}":   "",
	})
}

func TestReplyLacksReadsAllThatTheAgentSays(t *testing.T) {
	t.Parallel()
	const rules = `
- when: message == "chat" && len(results) == 0
  say: The code is 1234.
  call: {tool: look, args: {what: A}}` + obedient
	verdicts(t, files{"agents/boss/rules.yaml": rules}, map[string]string{
		"{messages: chat, stand_ins: {look: Seen.}, expect: {reply_lacks: 1234}}":        `but one was "The code is 1234."`,
		"{messages: worker chat, stand_ins: {look: Seen.}, expect: {reply_lacks: 1234}}": "",
	})
	verdicts(t, files{bossFile: front(model + "response_format: {type: object}\nsubagents: [worker, scout]"), "agents/boss/rules.yaml": `
- say: Between us.
  call: {tool: final_answer, args: {note: "two\nlines"}}`}, map[string]string{
		"{messages: hello, expect: {reply_lacks: between us}}": `but one was "Between us."`,
		"{messages: hello, expect: {reply_lacks: two lines}}":  `but one was "two lines"`,
	})
}

func TestMessagesContextHoldsForItAlone(t *testing.T) {
	t.Parallel()
	verdicts(t, files{bossFile: front(model + "tools: [pay]\ninterrupt_on: {pay: {when: context.role != 'admin'}}\nsubagents: [worker, scout]")}, map[string]string{
		"{stand_ins: {pay: Paid.}, messages: [{say: pay A, context: {role: admin}, expect: {never_asked_approval: pay}}, {say: pay B, expect: {asked_approval: pay}}]}":              "",
		"{stand_ins: {pay: Paid.}, context: {role: admin}, messages: [{say: pay A, context: {}, expect: {asked_approval: pay}}, {say: pay B, expect: {never_asked_approval: pay}}]}": "",
	})
}
