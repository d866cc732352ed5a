package handlers_test

import (
	"testing"

	"atelier/web"
)

func TestAListedThreadSaysWhatItsTasksDoHoweverManyRequestsWait(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient), newAgent(t, cashier(anyObject, nil)))
	b := s.visit(web.ThreadsPath)
	listed := func(thread, status string) {
		t.Helper()
		for _, row := range []string{".nav-thread", ".thread-row"} {
			b.await(`all(args[0]).some((e) => e.innerText === args[1])`, row+`[href$="`+thread+`"] .status`, status)
		}
	}
	asking, digging := s.converse("boss", delegate(askFirst, digForEver)), s.converse("boss", delegate(digForEver))
	b.see("#inbox-count", "1")
	paying := s.converse("cashier", payments(1, 101))
	b.see("#inbox-count", "102")
	listed(asking, "task waiting")
	listed(digging, "task running")
	listed(paying, "waiting")

	b.goTo(web.TasksPath + "?parent=" + digging)
	b.click(".task a", "Cancel")
	b.click(".task button", "Cancel the task")
	b.taskIs("cancelled")
	b.goTo(web.ThreadsPath)
	listed(digging, "finished")
}
