package handlers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/web"
)

// crew is a boss whose background worker does as its task's description says.
// The worker's tool post returns at once, and dig only when it is stopped.
func crew(t testing.TB, model llm.Model) *agent.Agent {
	t.Helper()
	type parcel struct {
		To string `json:"to"`
	}
	post := tool.New("post", "Posts a parcel.", func(context.Context, parcel) (string, error) { return "Posted.", nil })
	dig := tool.New("dig", "Digs.", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	worker, err := agent.New(agent.Config{Name: "worker", Description: "Works.", Model: obedient, Tools: []tool.Tool{post, dig, agent.RequestApproval()}})
	require.NoError(t, err)
	boss, err := agent.New(agent.Config{Name: "boss", Model: model, Tools: []tool.Tool{agent.RequestApproval()}, Subagents: []agent.Subagent{{Agent: worker, Async: true}}})
	require.NoError(t, err)
	return boss
}

// delegate is a message that has the boss start a task for each description.
func delegate(descriptions ...string) string {
	var lines []string
	for _, description := range descriptions {
		text, _ := json.Marshal(description) // a string cannot fail
		lines = append(lines, fmt.Sprintf(`start_async_task {"subagent_type":"worker","description":%s}`, text))
	}
	return strings.Join(lines, "\n")
}

const (
	postParcel = `post {"to":"York"}`
	digForEver = `dig {}`
	askFirst   = `request_approval {"action_description":"Dig here"}`
)

func TestTheBoardFollowsEveryTask(t *testing.T) {
	t.Parallel()
	s := newSite(t, engine.Config{Agents: []*agent.Agent{crew(t, obedient)}, Workers: 3})
	b := s.visit(web.TasksPath)
	b.see(".empty", "No tasks yet")
	b.see("#slots", "0 of 3 worker slots in use")
	b.inspect("board-empty")

	first := s.converse("boss", delegate(postParcel, askFirst))
	require.NoError(t, s.engine.RenameThread(t.Context(), first, "Parcels for the north"))
	b.taskIs("success", "worker", "boss", "Parcels for the north", "1 run", "just now", "2 calls")
	b.see(`.task[data-status="waiting"] .task-step`, "request_approval")
	b.see("#slots", "0 of 3")
	s.converse("boss", delegate(digForEver, digForEver, digForEver))
	b.count(2, `.task[data-status="running"] .task-step`, "dig")
	b.taskIs("pending", "queued")
	b.see("#slots", "2 of 3")
	b.see("#task-count", "4")
	b.see(".switch", "All 5 Running 2 Waiting 1 Queued 1 Succeeded 1 Failed 0 Timed out 0 Cancelled 0")
	b.inspect("board")

	b.click(".switch a", "Waiting")
	b.count(1, ".task")
	b.reload()
	b.count(1, ".task")
	waiting, err := s.engine.FindTasks(t.Context(), engine.TaskQuery{Statuses: []engine.TaskStatus{engine.TaskWaiting}})
	require.NoError(t, err)
	assert.Equal(t, waiting[0].ID, b.text(".task .id"))
	assert.Equal(t, waiting[0].ID, b.await(`all(".task .copy")[0].dataset.copy`))
	b.click(".task a", "Answer it")
	b.see(pending, "boss worker", "Dig here")
	b.click(pending+" a", "Open task")
	assert.Equal(t, waiting[0].ID, b.threadID())

	b.goTo(web.TasksPath + "?parent=" + first)
	b.count(2, ".task")
	b.click(".task-name")
	b.see("a.parent", "boss")
}

func TestAPersonCorrectsAndCancelsATaskWithoutItsSupervisorsModel(t *testing.T) {
	t.Parallel()
	// The boss starts the task, and then its model hangs until it is released.
	released := make(chan struct{})
	s := siteOf(t, crew(t, scripted.Func(func(ctx context.Context, req llm.Request) (llm.Message, error) {
		if len(req.Messages) == 1 {
			return obedient(ctx, req)
		}
		return held{obedient, released}.Generate(ctx, req, func(llm.Chunk) {})
	})))
	run, err := s.engine.Start(t.Context(), engine.Input{Agent: "boss", Text: delegate(askFirst)})
	require.NoError(t, err)
	b := s.visit(web.TasksPath)
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.taskIs("waiting")
	b.click(".task a", "Correct")
	b.see(".correction textarea:focus")
	b.see(".correction", "supersedes", "boss is told")
	b.click(".correction button", "Correct now")
	b.see(".correction .form-error", "empty")
	b.fill(".correction textarea", postParcel+"\n"+digForEver)
	b.inspect("board-correct")
	b.click(".correction button", "Correct now")
	b.taskIs("running", "2 runs")
	b.count(0, ".correction")

	b.click(".switch a", "Running")
	b.see(`.switch [aria-current="true"]`, "Running")
	b.click(".task a", "Cancel")
	b.see(".task-controls", "will not undo")
	b.see(`.effect[data-outcome="done"]`, "post", "York")
	b.see(`.effect[data-outcome="running"]`, "dig")
	b.inspect("board-cancel")
	b.click(".task button", "Cancel the task")
	b.taskIs("cancelled", "That undid nothing") // It stays, though the filter no longer has it.
	b.see(`.effect[data-outcome="done"]`, "post", "York")
	b.see(`.effect[data-outcome="unknown"]`, "dig")
	b.click(".task a", "Close")
	b.see(".empty", "No task has this status")

	close(released)
	b.goTo(web.ThreadPath(run.ThreadID))
	b.see(`.notification[data-status="corrected"]`)
	b.see(`.notification[data-status="cancelled"]`)
	for _, act := range []string{"correct", "cancel"} {
		got := s.fetch(web.TasksPath+"/"+run.ThreadID+"/"+act, url.Values{"message": {"Hello"}})
		assert.Equal(t, http.StatusNotFound, got.status, "a root thread is no task")
	}
}

func TestAThreadsPanelListsEffectsBeforeAndAfterCancelling(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient))
	b := s.visit(web.ThreadPath(s.converse("boss", delegate(postParcel+"\n"+askFirst))))
	b.see(pending, "Dig here")
	b.fill("#message", "half a thought")
	b.click(".task a", "Cancel")
	b.see("#tasks .effect", "post", "York")
	b.inspect("panel-cancel")
	b.click(".task button", "Cancel the task")
	b.taskIs("cancelled", "That undid nothing", "post", "York")
	b.see(cancelled)
	b.holds("#message", "half a thought")
}

func TestAThreadWithManyTasksShowsSomeAndLinksToAll(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient))
	descriptions := []string{digForEver}
	for range 30 {
		descriptions = append(descriptions, postParcel)
	}
	thread := s.converse("boss", delegate(descriptions...))
	b := s.visit(web.ThreadPath(thread))
	b.count(19, `.task[data-status="success"]`)
	b.taskIs("running", "dig")

	s.say(thread, strings.TrimSpace(strings.Repeat(delegate(askFirst)+"\n", 24)))
	b.see("#approvals a", "All 24 in the inbox")
	b.count(20, pending)
	b.count(20, ".task")
	b.inspect("panel-many")
	s.say(thread, askFirst)
	b.see(pending, "boss asks") // It is the newest, and holds up the thread itself.
	b.see("#composer-note", "supersedes 1 pending request")
	b.click("#tasks a", "All 55 on the board")
	b.count(50, ".task")
	b.click(".pager a", "Next")
	b.count(5, ".task")
}

func TestTheBoardShowsAStepInsideASubagentAndAFailure(t *testing.T) {
	t.Parallel()
	clerk := cashier(anyObject, nil)
	clerk.Description = "Pays."
	model := scripted.Func(func(ctx context.Context, req llm.Request) (llm.Message, error) {
		if lastMessage(req).Text == "Fail" {
			return llm.Message{}, errors.New("the key has expired")
		}
		return obedient(ctx, req)
	})
	worker := newAgent(t, agent.Config{Name: "worker", Description: "Works.", Model: model, Subagents: []agent.Subagent{{Agent: newAgent(t, clerk), AsTool: true}}})
	s := siteOf(t, newAgent(t, agent.Config{Name: "boss", Model: obedient, Subagents: []agent.Subagent{{Agent: worker, Async: true}}}))
	s.converse("boss", delegate(`cashier {"query":"pay {}\npay {\"again\":true}"}`, "Fail"))
	b := s.visit(web.TasksPath)
	b.taskIs("error", "the key has expired")
	b.taskIs("waiting")
	assert.Equal(t, "cashier: pay", b.text(".task-step"))
}
