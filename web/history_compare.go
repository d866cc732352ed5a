package web

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/a-h/templ"

	"atelier/engine"
)

// Comparison is the page with two of a thread's branches side by side.
type Comparison struct {
	Nav        Nav
	Thread     engine.Thread
	Branches   []engine.Branch
	Comparison engine.Comparison
	// Entries is how many of each side's last entries are shown.
	Entries int
}

func comparePath(threadID string, left, right, entries int) string {
	query := url.Values{"left": {strconv.Itoa(left)}, "right": {strconv.Itoa(right)}}
	if entries > entryPage {
		query.Set("entries", strconv.Itoa(entries))
	}
	return withQuery(ThreadPath(threadID)+"/compare", query)
}

// Document implements Page.
func (p Comparison) Document() templ.Component {
	return document("Compare branches", livePath(p.showing(p.Entries), nil), p.Nav.regions(ThreadPath(p.Thread.ID)), comparison(p))
}

// Regions implements Page.
func (p Comparison) Regions() []Region {
	return append(p.Nav.regions(ThreadPath(p.Thread.ID)), Region{"compare", comparison(p)})
}

func (p Comparison) showing(entries int) string {
	return comparePath(p.Thread.ID, p.Comparison.Sides[0].Number, p.Comparison.Sides[1].Number, entries)
}

// with is the address of the page with another branch on one side.
func (p Comparison) with(side, number int) string {
	p.Comparison.Sides[side].Number = number
	return p.showing(p.Entries)
}

func (p Comparison) at(checkpointID string) string {
	return withQuery(ThreadPath(p.Thread.ID), View{Tab: HistoryTab, Checkpoint: checkpointID}.query())
}

func (p Comparison) speaker(index int) speaker {
	side := p.Comparison.Sides[index]
	s := speaker{
		name: side.Conversation.Agent, scope: fmt.Sprint("side", index), delegated: p.Thread.ParentID != "",
		earlier: p.showing(p.Entries + entryPage), thread: ThreadPath(p.Thread.ID), agents: p.Nav.Agents,
	}
	if !side.Tip.Head {
		s.view.Checkpoint = side.Tip.ID
	}
	return s
}

func partingLabel(c engine.Checkpoint) string {
	if c.Namespace != "" {
		return fmt.Sprintf("step %d of %s, %s", c.Step, c.Agent, upcoming(c))
	}
	return fmt.Sprintf("step %d, %s", c.Step, upcoming(c))
}

// sideTotals adds up the replies that a side shows, with its subagents'.
func sideTotals(c engine.Conversation) string {
	var total engine.Usage
	tools := 0
	var add func(engine.Conversation)
	add = func(c engine.Conversation) {
		for _, e := range c.Entries {
			if m := e.Message; m.Model != "" && e.Subagent == nil {
				total.ModelCalls++
				total.Tokens.Input, total.Tokens.Output = total.Tokens.Input+m.Usage.Input, total.Tokens.Output+m.Usage.Output
				if m.Cost == nil {
					total.Unpriced++
				} else {
					total.Cost += *m.Cost
				}
			}
			if tools += len(e.Tools); e.Subagent != nil {
				add(*e.Subagent)
			}
			for _, use := range e.Tools {
				if use.Subagent != nil {
					add(*use.Subagent)
				}
			}
		}
	}
	add(c)
	return fmt.Sprintf("Shown here: %s · %s · %s", usageTokens(total), count(tools, "tool call"), usageCost(total))
}
