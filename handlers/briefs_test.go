package handlers_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
)

// briefs opens a new thread with the supervisor, whose researcher works until release is called.
func briefs(t *testing.T, workers int, replacements ...string) (b *tab, release func()) {
	t.Helper()
	_, agents := loadTemplate(t, "briefs", replacements...)
	agents, release = hold(t, agents, "researcher")
	return newSite(t, engine.Config{Agents: agents, Workers: workers}).visit("/studio/ui/agents/supervisor"), release
}

var enqueued = []string{"update_strategy: interrupt", "update_strategy: enqueue"}

func (b *tab) taskIs(status string, texts ...string) {
	b.t.Helper()
	b.see(fmt.Sprintf(".task[data-status=%q]", status), texts...)
}

// compare starts the exercise's task, and returns its id once the supervisor has reported it.
func (b *tab) compare() (taskID string) {
	b.t.Helper()
	b.starter("Compare two briefs")
	taskID = b.text(".task .id")
	b.replied("task:research-01", taskID)
	b.statusIs("idle")
	return taskID
}

// refusesAnswer checks that a request's id is of no use any more.
func (s *site) refusesAnswer(requestID, because string) {
	s.t.Helper()
	got := s.fetch("/studio/ui/requests/"+requestID+"/answer", url.Values{"decision": {"approve"}})
	assert.Equal(s.t, http.StatusConflict, got.status)
	assert.Contains(s.t, got.body, because)
}

func TestASupervisorStaysReachableWhileItsTaskIsCorrectedAndApproved(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	b.see(".welcome", "supervisor", "scripted")
	b.inspect("briefs-0-new")

	taskID := b.compare()
	b.taskIs("running", "researcher", "1 run", "never asked")
	b.statusIs("task running")
	b.node("researcher", "running")
	b.count(1, ".call") // It started the task, and did not poll it.
	b.unfold(`.call[data-tool="start_async_task"]`)
	b.see(".call .fields", "task:research-01", "$18,000, 6 weeks, two engineers", "$12,000, 9 weeks, one engineer", "at most 8 weeks")
	b.see(".reply > header", "supervisor", "scripted")
	b.shot("briefs-1-started")
	b.click(".call[open] > summary")

	b.starter("Ask 17 plus 25")
	b.replied("42")
	b.count(1, ".task")
	b.taskIs("running", "1 run")

	b.starter("Correct to a table")
	b.taskIs("running", taskID, "2 runs")
	b.replied("I sent your correction", taskID)
	b.click(".task .id")
	b.see(".instruction", "exactly two sentences")
	b.node("model", "running")
	b.inspect("briefs-3-task")
	b.click(".tabs a", "History")
	b.see(".run", "Run 1", "stopped")
	b.see(".run", "Run 2", "running")
	b.click("a.parent", "supervisor")
	b.see("#transcript > .human")

	release()
	b.taskIs("waiting", "undecided")
	b.see(pending, "researcher asks for approval", "supervisor researcher", "task:research-01", "select Cedar")
	b.see(`.notification[data-status="waiting"]`, "researcher", "task "+taskID, "run ")
	b.replied("needs your decision")
	b.count(3, ".human")
	b.node("researcher", "waiting")
	b.node("request_approval", "waiting")
	b.see("#inbox-count", "1")
	b.statusIs("idle")
	b.statusIs("task waiting")
	b.see(".nav-thread", "task waiting")
	b.inspect("briefs-4-waiting")
	for _, size := range [][2]int64{{1024, 768}, {390, 844}, {1440, 900}} {
		b.resize(size[0], size[1])
		b.await(`all("html, #thread, #scroller, #side").every((e) => e.scrollWidth <= e.clientWidth)`)
		b.await(atEnd)
		if size[0] < 1440 {
			b.shot(fmt.Sprint("briefs-4-waiting-", size[0]))
		}
	}

	b.send("approved")
	b.replied("approves nothing")
	b.taskIs("waiting", "undecided")

	b.decide("Approve")
	b.taskIs("success", "approved")
	b.count(0, "#thread-bar .status", "task")
	b.see(answered, "approved", "researcher")
	b.replied("Cedar is selected", "Harbor is a week late, though $6,000 cheaper")
	b.see(".prose thead", "Project Cost Delivery Eligible Decision")
	b.see(".prose tr", "Cedar $18,000 6 weeks Yes Selected")
	assert.Equal(t, 2, strings.Count(b.text(".prose table + p"), "."), "exactly two sentences")
	b.count(1, `.notification[data-status="success"]`)
	b.node("researcher", "")
	b.see("#inbox-count", "0")
	b.statusIs("idle")
	b.shot("briefs-5-approved")

	b.caughtUp()
	live := b.text("#transcript")
	b.reload()
	assert.Equal(t, live, b.text("#transcript"))
	b.click(".notification a")
	assert.Equal(t, taskID, b.await(`all("a.parent").length && location.pathname.split("/").at(-1)`))
}

func TestACorrectionSupersedesTheRequestOfAWaitingTask(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	release()
	b.compare()
	first := b.pendingID()

	b.starter("Harbor in 7 weeks")
	b.see(superseded, "superseded", "select Cedar")
	b.see(pending, "select Harbor")
	b.site.refusesAnswer(first, "superseded")
	b.replied("needs your decision", "select Harbor")
	b.shot("briefs-superseded")

	b.decide("Approve")
	b.replied("Harbor is selected")
}

func TestARejectedProposalClaimsNoApproval(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	release()
	b.compare()
	b.fill(pending+" input", "The budget is frozen")
	b.pressEnter()

	b.taskIs("success", "rejected")
	b.replied("you rejected its proposal", "The budget is frozen")
	b.count(0, ".prose", "is selected:")
	b.count(0, ".prose", "with your approval")
	b.unfold(answered + " details")
	b.see(answered, "rejected", "The budget is frozen")
	b.shot("briefs-rejected")
}

func TestAnEnqueuedCorrectionWaitsAndThenSupersedes(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0, enqueued...)
	b.compare()
	b.starter("Correct to a table")
	b.taskIs("running", "2 runs")
	b.click(".task .id")
	b.see(".queued", "use a table")
	b.shot("briefs-enqueued")

	release()
	b.see(superseded)
	b.see(pending)
	b.count(0, ".queued")
	b.site.refusesAnswer(strings.TrimPrefix(b.await("all(...args)[0].id", superseded), "request-"), "superseded")
	b.decide("Approve")
	b.statusIs("success")
	b.click("a.parent")
	b.see(".reply .prose tr", "Cedar", "Selected")
	b.count(1, `.notification[data-status="success"]`)
}

func TestCancellingATask(t *testing.T) {
	t.Parallel()
	t.Run("that runs takes its queued runs too", func(t *testing.T) {
		b, _ := briefs(t, 0, enqueued...)
		taskID := b.compare()
		b.starter("Correct to a table")
		b.taskIs("running", "2 runs")
		b.starter("Cancel the task")
		b.taskIs("cancelled", "undid nothing")
		b.replied("Cancelled task", taskID)
		runs, err := b.site.engine.Runs(t.Context(), taskID)
		require.NoError(t, err)
		require.Len(t, runs, 2)
		assert.Equal(t, []engine.RunStatus{engine.RunStopped, engine.RunStopped}, []engine.RunStatus{runs[0].Status, runs[1].Status})
		b.count(0, ".notification") // The supervisor did it, and needs no telling.
	})
	t.Run("that waits cancels its request", func(t *testing.T) {
		b, release := briefs(t, 0)
		release()
		b.compare()
		request := b.pendingID()
		b.click(".task a", "Cancel")
		b.click(".task button", "Cancel the task")
		b.taskIs("cancelled")
		b.see(cancelled, "cancelled")
		b.see(`.notification[data-status="cancelled"]`)
		b.replied("undoes nothing")
		b.site.refusesAnswer(request, "cancelled")
		b.shot("briefs-cancelled")
	})
}

func TestAWrongTaskIDGetsTheRealOnes(t *testing.T) {
	t.Parallel()
	b, _ := briefs(t, 0)
	taskID := b.compare()
	task, err := b.site.engine.Task(t.Context(), taskID)
	require.NoError(t, err)
	for i, wrong := range []string{"task:research-01", taskID[:8], task.RunID} {
		b.send("Check " + wrong)
		b.count(i+1, `.call[data-status="failed"]`)
		b.count(i+1, ".reply:not(.streaming) > .prose", "That did not work", taskID)
	}
	b.unfold(`.call[data-status="failed"]`)
	b.see(".call .result", "Error:", taskID)
	b.shot("briefs-wrong-id")
}

func TestFourSlotsServeTheSupervisorAndThreeTasks(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 4)
	b.send("Compare under the labels task:a, task:b, task:c and task:d.\n" +
		"Cedar: $18,000, 6 weeks.\nHarbor: $12,000, 9 weeks.\nRule: at most 8 weeks, then the lower cost.")
	b.count(3, `.task[data-status="running"]`)
	b.count(1, ".task", "queued: no free slot")
	b.starter("Ask 17 plus 25")
	b.replied("42")
	b.see(".node", "researcher", "3 running")
	b.shot("briefs-four-workers")

	release()
	b.count(4, pending)
	b.statusIs("idle")
	b.shot("briefs-four-waiting")
}

func TestAnAnswerThatWasNeverApprovedSaysSo(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	release()
	b.starter("Skip the approval")
	b.taskIs("success", "never asked")
	b.replied("no one has approved this")
	b.count(0, ".request")
}

func TestWhenNoBriefQualifiesNoneIsProposed(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	release()
	b.send("Compare under the label task:tight. Cedar: $18,000, 6 weeks. Harbor: $12,000, 9 weeks. Rule: at most 4 weeks.")
	b.see(pending, "task:tight", "no project qualifies")
}

// The README's screenshot is this test's: see the Makefile.
func TestOnePageHasTheGraphTheConversationTheApprovalsAndTheTasks(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "briefs")
	b := siteOf(t, agents...).visit("/studio/ui/agents/supervisor")
	b.compare()
	b.replied("needs your decision")
	b.starter("Ask 17 plus 25")
	b.replied("42")
	b.node("researcher", "waiting")
	b.statusIs("idle")
	b.await(`["#graph", "#composer", args[0], ".task"].every((s) => all(s)[0].getBoundingClientRect().bottom <= innerHeight)`, pending)
	b.resize(1440, 972) // for the first message too
	b.shot("studio")
}
