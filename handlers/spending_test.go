package handlers_test

import "testing"

func TestAnEmptyBudgetAsksAndTheTotalsShow(t *testing.T) {
	t.Parallel()
	s := projectSite(t, t.TempDir(),
		"agents/front/AGENTS.md", "---\nmodel: {id: 'scripted:rules.yaml'}\nbudget: {model_calls: 4}\n"+
			"subagents: [{agent: spinner, as_tool: true}, {agent: spinner, async: true}]\n---\nPass it on.",
		"agents/front/rules.yaml", "- {when: len(results) > 0, say: Done.}\n"+
			"- {when: message == 'Rest.', call: {tool: spinner, args: {query: Rest.}}}\n"+
			"- call: {tool: start_async_task, args: {description: Spin., subagent_type: spinner}}",
		"agents/spinner/AGENTS.md", "---\ndescription: Spins.\nmodel: scripted:rules.yaml\n---\nSpin.",
		"agents/spinner/rules.yaml", "- {when: message == 'Rest.', say: Rested.}\n- call: {tool: ls, args: {path: /}}")
	b := s.visit("/studio/ui/agents/front")
	b.send("Rest.")
	b.replied("Done.")
	b.see(`.call[data-tool="spinner"] > summary .usage`, "1 call · free")
	b.send("Spin for ever.")
	b.see(pending, "front", "has reached its budget", "Spent 4 model calls of a budget of 4 model calls")
	b.statusIs("waiting")
	b.see(`.task[data-status="waiting"] .usage`, "call")
	b.see("#thread-bar .usage", "7 calls · free")
	b.inspect("budget")

	b.decide("Go on")
	b.see(pending, "renewed 1 time")
	b.see("#thread-bar .usage", "11 calls")
	b.statusIs("waiting")
	b.decide("End the work")
	b.see("#transcript > .limit", "Atelier ended front before it had finished")
	b.see(`.task[data-status="error"]`, "a person chose not to go on")
	b.statusIs("idle")
	b.see("#thread-bar .usage", "11 calls")
	b.shot("budget-ended")
}
