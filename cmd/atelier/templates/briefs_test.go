package templates_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
)

const (
	approve  = `{"approved":true}`
	compare  = "Compare two briefs"
	toTable  = "Correct to a table"
	finished = "The researcher has finished"

	cedarTable = `**task:research-01**

| Project | Cost | Delivery | Eligible | Decision |
| --- | --- | --- | --- | --- |
| Cedar | $18,000 | 6 weeks | Yes | **Selected** |
| Harbor | $12,000 | 9 weeks | No | Not selected |

Cedar is selected: at $18,000 and 6 weeks, it is the only project that meets the 8-week limit. Harbor is a week late, though $6,000 cheaper.`
)

func openBriefs(t *testing.T) *session {
	t.Helper()
	return open(t, write(t, "briefs"), "supervisor", 0)
}

func openEnqueuing(t *testing.T) *session {
	t.Helper()
	dir := write(t, "briefs")
	set(t, dir, "supervisor", "update_strategy", "enqueue")
	return open(t, dir, "supervisor", 0)
}

func (s *session) tasks() []engine.Task {
	s.t.Helper()
	tasks, err := s.eng.Tasks(s.t.Context(), s.thread)
	require.NoError(s.t, err)
	return tasks
}

// task returns the thread's only task.
func (s *session) task() engine.Task {
	s.t.Helper()
	tasks := s.tasks()
	require.Len(s.t, tasks, 1)
	return tasks[0]
}

func (s *session) taskRuns() []engine.RunStatus {
	s.t.Helper()
	var statuses []engine.RunStatus
	for _, run := range s.runs(s.task().ID) {
		statuses = append(statuses, run.Status)
	}
	return statuses
}

// startWorking starts the comparison, and keeps the researcher at work until it is released.
func (s *session) startWorking() string {
	s.t.Helper()
	s.models["researcher"].hold()
	reply := s.click(compare)
	s.awaitHeld("researcher")
	return reply
}

// startWaiting starts the comparison, and returns its request once the supervisor has reported it.
func (s *session) startWaiting() engine.Request {
	s.t.Helper()
	s.click(compare)
	s.hear("needs your decision")
	return s.pending()
}

func TestSupervisorStaysReachableFromStartToApproval(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)

	reply := s.startWorking()
	id := s.task().ID
	assert.Contains(t, reply, id)
	history := s.messages()
	require.Len(t, history, 4, "one call, and no polling")
	assert.Regexp(t, `task:research-01.*Cedar: \$18,000, 6 weeks, two engineers.*Harbor: \$12,000, 9 weeks, one engineer.*at most 8 weeks`,
		string(history[1].ToolCalls[0].Args))

	assert.Equal(t, "17 plus 25 is **42**.", s.click("Ask 17 plus 25"))
	assert.Equal(t, engine.TaskRunning, s.task().Status)

	assert.Contains(t, s.click(toTable), id)
	s.awaitHeld("researcher")
	assert.Equal(t, []engine.RunStatus{engine.RunStopped, engine.RunRunning}, s.taskRuns())

	s.models["researcher"].release()
	assert.Contains(t, s.hear("needs your decision"), "> task:research-01: select Cedar")
	request := s.pending()
	assert.Contains(t, string(request.Value), "task:research-01: select Cedar")

	assert.Contains(t, s.click(`Type "approved"`), "approves nothing")
	assert.Equal(t, request.ID, s.pending().ID)
	assert.Equal(t, engine.TaskWaiting, s.task().Status)

	s.answer(request, approve)
	assert.Equal(t, finished+", with your approval.\n\n"+cedarTable, s.hear(finished))
	assert.Equal(t, engine.TaskSuccess, s.task().Status)
	assert.Equal(t, engine.Approved, s.task().Decision)
	assert.Contains(t, s.click("Check the task"), cedarTable)
}

func TestRejectionClaimsNoApproval(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		`{"approved":false,"reason":"Cedar's <cost> is too high."}`: "> Cedar's <cost> is too high.",
		`{"approved":false}`: "No reason was given.",
	} {
		s := openBriefs(t)
		s.answer(s.startWaiting(), answer)
		reply := s.hear(finished)
		assert.Contains(t, reply, "rejected, so nothing is selected")
		assert.Contains(t, reply, want)
		assert.NotContains(t, strings.ToLower(reply), "approv")
		assert.Equal(t, engine.Rejected, s.task().Decision)
	}
}

func TestCorrectionSupersedesAWaitingRequest(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	first := s.startWaiting()
	assert.Contains(t, s.click("Harbor in 7 weeks"), "superseded")
	s.hear("select Harbor ($12,000, 7 weeks)")

	assert.Equal(t, first.ID, s.requests(engine.RequestSuperseded)[0].ID)
	_, err := s.tryAnswer(first, approve)
	require.ErrorIs(t, err, engine.ErrConflict)

	s.answer(s.pending(), approve)
	assert.Regexp(t, `Harbor is selected.* Cedar is on time but \$6,000 more expensive\.$`, s.hear(finished))
}

func TestEnqueuedCorrectionWaitsAndThenSupersedes(t *testing.T) {
	t.Parallel()
	s := openEnqueuing(t)
	s.startWorking()
	assert.Contains(t, s.click(toTable), "queued behind")
	assert.Equal(t, []engine.RunStatus{engine.RunRunning, engine.RunPending}, s.taskRuns())

	s.models["researcher"].release()
	s.hear("needs your decision")
	assert.Equal(t, []engine.RunStatus{engine.RunPaused, engine.RunPaused}, s.taskRuns())
	superseded := s.requests(engine.RequestSuperseded)
	require.Len(t, superseded, 1)
	_, err := s.tryAnswer(superseded[0], approve)
	require.ErrorIs(t, err, engine.ErrConflict)

	s.answer(s.pending(), approve)
	assert.Contains(t, s.hear(finished), cedarTable)
}

func TestCorrectionAfterApprovalAsksAgain(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.answer(s.startWaiting(), approve)
	s.hear(finished)
	s.click("Harbor in 7 weeks")
	assert.Contains(t, string(s.pending().Value), "select Harbor")
}

func TestCancelStopsARunningTaskWithItsQueuedRuns(t *testing.T) {
	t.Parallel()
	s := openEnqueuing(t)
	s.startWorking()
	s.click(toTable)
	assert.Contains(t, s.click("Cancel the task"), "undoes nothing")
	assert.Equal(t, engine.TaskCancelled, s.task().Status)
	assert.Equal(t, []engine.RunStatus{engine.RunStopped, engine.RunStopped}, s.taskRuns())
}

func TestCancelClosesAWaitingTasksRequest(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	request := s.startWaiting()
	assert.Regexp(t, `(?s)\*\*waiting\*\*.*Approvals panel`, s.click("Check the task"))
	assert.Contains(t, s.say("Cancel "+s.task().ID), "undoes nothing")
	assert.Equal(t, engine.TaskCancelled, s.task().Status)
	assert.Equal(t, request.ID, s.requests(engine.RequestCancelled)[0].ID)
}

func TestOnlyAFullIDNamesATask(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.startWorking()
	task := s.task()
	for _, wrong := range []string{"task:research-01", "research-01", task.ID[:8], task.RunID} {
		for _, message := range []string{"Check " + wrong, "Cancel " + wrong + ".", "Update " + wrong + ": use a table"} {
			assert.Regexp(t, `(?s)^That did not work.*"`+wrong+`".*`+task.ID, s.say(message))
		}
	}
	assert.Contains(t, s.say("What is the status of "+task.ID+"?"), "**running**")
	assert.Equal(t, []engine.RunStatus{engine.RunRunning}, s.taskRuns())
}

func TestFourTasksOnFourWorkersLeaveTheSupervisorFree(t *testing.T) {
	t.Parallel()
	s := open(t, write(t, "briefs"), "supervisor", 4)
	s.models["researcher"].hold()
	reply := s.say(strings.Replace(s.starters[compare], "task:research-01", "task:a, task:b, task:c and task:d", 1))
	for range 3 {
		s.awaitHeld("researcher")
	}

	var statuses []engine.TaskStatus
	for _, task := range s.tasks() {
		assert.Contains(t, reply, task.ID)
		statuses = append(statuses, task.Status)
	}
	assert.ElementsMatch(t, []engine.TaskStatus{engine.TaskRunning, engine.TaskRunning, engine.TaskRunning, engine.TaskPending}, statuses)
	assert.Contains(t, s.click("Ask 17 plus 25"), "42")
	list := s.click("List tasks")
	assert.Equal(t, 3, strings.Count(list, "| running |"))
	assert.Equal(t, 1, strings.Count(list, "| pending |"))
	assert.NotContains(t, s.say("List the pending tasks"), "running")
	assert.Contains(t, s.say("Check all tasks"), "queued until a worker slot is free")

	s.models["researcher"].release()
	for _, label := range []string{"task:a", "task:b", "task:c", "task:d"} {
		s.hear("> " + label + ": select Cedar")
	}
	assert.Equal(t, 4, strings.Count(s.say("Cancel all tasks"), "Cancelled task"))
	assert.Empty(t, s.requests(engine.RequestPending))
}

func TestAnswerWithoutAskingIsNotMistakenForApproved(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.click("Skip the approval")
	assert.Regexp(t, `(?s)never asked for approval, so \*\*no one has approved this.*Aspen is selected`, s.hear(finished))
	assert.Equal(t, engine.NeverAsked, s.task().Decision)
	assert.Empty(t, s.requests(""))
}

func TestSupervisorReportsWhatOthersDidToATask(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.startWorking()
	_, err := s.eng.Send(t.Context(), s.task().ID, engine.Input{Text: "Harbor takes 7 weeks.", Strategy: engine.Interrupt})
	require.NoError(t, err)
	s.hear("Someone corrected **task:research-01**")

	require.NoError(t, s.eng.Stop(t.Context(), s.task().ID))
	assert.Contains(t, s.hear("**task:research-01** was cancelled"), "undoes nothing")
}

func TestSupervisorReportsAFailedTask(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.models["researcher"].failure.Store(new(errors.New("the model is down")))
	s.click(compare)
	assert.Contains(t, s.hear("**task:research-01** failed"), "the model is down")
}

func TestNotificationsThatReachABusySupervisorAreAllReported(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.startWorking()
	s.click("Skip the approval")

	s.models["supervisor"].hold()
	_, err := s.eng.Send(t.Context(), s.thread, engine.Input{Text: "List the tasks"})
	require.NoError(t, err)
	s.awaitHeld("supervisor")
	s.models["researcher"].release()
	s.await("both tasks to stop working", func() bool {
		tasks := s.tasks()
		return tasks[0].Status == engine.TaskWaiting && tasks[1].Status == engine.TaskSuccess
	})
	s.models["supervisor"].release()

	assert.Regexp(t, `(?s)decision on \*\*task:research-01.*Aspen is selected.*\| waiting \|.*\| success \|`, s.hear(finished))
}

func TestTaskCorrectedWhileQueuedKeepsItsJob(t *testing.T) {
	t.Parallel()
	s := open(t, write(t, "briefs"), "supervisor", 2)
	s.startWorking()
	s.say(strings.Replace(s.starters[compare], "research-01", "queued", 1))
	require.Equal(t, engine.TaskPending, s.tasks()[1].Status)
	s.click("Harbor in 7 weeks")

	s.models["researcher"].release()
	s.hear("task:research-01: select Cedar")
	s.hear("task:queued: select Harbor")
}
