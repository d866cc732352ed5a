package handlers_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/remote"
	"atelier/web"
)

// outpost is a boss on one site whose subagent worker is a cashier on another.
func outpost(t *testing.T, paid chan<- string) (near, far *site) {
	t.Helper()
	far = siteOf(t, newAgent(t, cashier(anyObject, paid)))
	worker, err := remote.New(remote.Config{Name: "worker", Description: "Pays.", URL: far.url(""), GraphID: "cashier", Poll: 100 * time.Millisecond})
	require.NoError(t, err)
	return siteOf(t, newAgent(t, agent.Config{Name: "boss", Model: obedient, Subagents: []agent.Subagent{{Agent: worker, Async: true}}})), far
}

func TestARemoteTasksRequestIsAnsweredFromTheInbox(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 2)
	near, far := outpost(t, paid)
	b := near.visit(web.InboxPath)
	thread := near.converse("boss", delegate(payments(7, 7)))
	b.see(pending, "worker", "pay", "INV-007")

	far.stop()
	b.decide("Approve")
	b.count(0, pending)
	b.goTo(web.ThreadPath(thread))
	b.see(`.task[data-status="running"]`, "remote", "Trying again, since the server at "+far.url("")+" cannot be reached")
	b.inspect("remote-outage")

	far.serve()
	b.taskIs("success", "worker", "approved")
	b.count(0, ".task-trouble")
	require.Len(t, paid, 1)
	assert.JSONEq(t, `{"invoice":"INV-007","amount":280}`, <-paid)

	b.click(".task-actions a", "Effects")
	b.see(".task-controls", "cashier at "+far.url(""), "only that server knows")
	b.click(".task-name")
	b.replied("Noted.")
	b.node("follow", "")
	b.see("#graph-bar", "cashier at "+far.url(""))
	b.inspect("remote-task")
	b.fill("#message", payments(8, 8))
	b.pressEnter()
	b.see(pending, "INV-008")
}

func TestAClientAnswersARemoteTaskAsItWouldALocalOne(t *testing.T) {
	t.Parallel()
	paid := make(chan string, 2)
	near, _ := outpost(t, paid)
	changed, stop := near.engine.WatchAll()
	defer stop()
	thread := near.converse("boss", delegate(payments(7, 7)))
	reaches := func(status engine.TaskStatus) string {
		for deadline := time.After(time.Minute); ; {
			tasks, err := near.engine.Tasks(t.Context(), thread)
			require.NoError(t, err)
			if tasks[0].Status == status {
				return tasks[0].ID
			}
			select {
			case <-changed:
			case <-deadline:
				require.FailNow(t, "the task is stuck", "%+v", tasks[0])
			}
		}
	}
	task := "/threads/" + reaches(engine.TaskWaiting)
	assert.Contains(t, near.fetch(task, nil).body, `"action_requests":[{"name":"pay"`)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, near.url(task+"/runs"),
		strings.NewReader(`{"assistant_id":"worker","command":{"resume":{"decisions":[{"type":"approve"}]}}}`))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	reaches(engine.TaskSuccess)
	assert.Len(t, paid, 1)
}
