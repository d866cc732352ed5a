package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// A call that finds its budget empty pauses on a request of its own, so that new
// input, a cancel, a fork and a rollback treat it like any other pause. Nobody
// sees that request: it is a member of a shared one on the root thread, which
// stays pending for as long as any member does, and whose answer is theirs.

const nanodollars = 1e9

// newBudget makes the budget of a person's message to an agent. On a task, it
// has the allowance of the supervisor at the top, whose wake-ups it pays for too.
func (c *change) newBudget(t models.Thread, name string) (int64, error) {
	if len(t.Delegators) > 0 {
		name = t.Delegators[0]
	}
	var allowance agent.Allowance
	if a, err := c.engine.Agent(name); err == nil { // the run itself reports a missing agent
		allowance = a.Config().Budget
	}
	budget := models.Budget{
		ThreadID: t.Root(), Agent: name, Grants: 1, MaxModelCalls: cmp.Or(allowance.ModelCalls, agent.DefaultBudget),
		MaxTokens: allowance.Tokens, MaxNanodollars: int64(math.Ceil(allowance.USD*nanodollars - 1e-3)),
	}
	err := c.CreateBudget(&budget)
	return budget.ID, err
}

// purse is a run's host.Budget.
type purse struct{ *worker }

// ID implements host.Budget.
func (p purse) ID() string { return strconv.FormatInt(p.run.BudgetID, 10) }

// Take implements host.Budget.
func (p purse) Take(call *graph.Call, price *llm.Price, model string, sent host.Sent) (*host.Shortage, error) {
	var budget models.Budget
	taken := false
	err := p.write(func(c *change) (err error) {
		if err := cmp.Or(p.permit(c), p.saveCharges(c)); err != nil {
			return err
		}
		if taken, err = c.TakeModelCall(p.run.BudgetID, price != nil); err != nil {
			return err
		}
		if taken {
			return cmp.Or(p.logRequest(c, call, model, sent), c.addUsage(p.thread, call, models.Usage{ModelCalls: 1, Unpriced: inDoubt(price)}))
		}
		budget, err = c.Budget(p.run.BudgetID)
		return err
	})
	switch {
	case err != nil || taken:
		return nil, err
	case budget.Declined:
		return nil, host.ErrDeclined
	}
	request, err := json.Marshal(shortfall(budget))
	return &host.Shortage{Grants: budget.Grants, Request: request}, err
}

func shortfall(b models.Budget) *agent.BudgetRequest {
	reason := agent.UnknownPrice
	switch {
	case b.ModelCalls >= b.MaxModelCalls:
		reason = agent.OutOfCalls
	case b.MaxTokens > 0 && b.Tokens >= b.MaxTokens:
		reason = agent.OutOfTokens
	case b.Nanodollars >= b.MaxNanodollars:
		reason = agent.OutOfDollars
	}
	return &agent.BudgetRequest{
		Type: agent.BudgetType, Reason: reason, Grants: b.Grants,
		Allowance: agent.Allowance{ModelCalls: b.MaxModelCalls, Tokens: b.MaxTokens, USD: float64(b.MaxNanodollars) / nanodollars},
		Spent:     agent.Allowance{ModelCalls: b.ModelCalls, Tokens: b.Tokens, USD: float64(b.Nanodollars) / nanodollars},
	}
}

// Rejection implements host.Budget.
func (p purse) Rejection(c llm.ToolCall) (message string, found bool, _ error) {
	answered, err := p.read().BudgetRequests(p.run.BudgetID, string(RequestAnswered))
	for _, request := range answered {
		var review agent.Review
		var decision agent.Decision
		if json.Unmarshal([]byte(request.Answer), &decision) == nil && decision.Type == agent.Reject &&
			json.Unmarshal([]byte(request.Value), &review) == nil && review.Type == agent.ReviewType &&
			review.Name == c.Name && sameJSON(review.Args, c.Args) {
			return decision.Message, true, nil
		}
	}
	return "", false, err
}

// sameJSON ignores spacing and the order of members.
func sameJSON(a, b json.RawMessage) bool {
	decode := func(data []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()        // long ids must not round to one another
		_ = decoder.Decode(&value) // arguments are always an object
		return value
	}
	return reflect.DeepEqual(decode(a), decode(b))
}

// raiseShared saves a call's request as a member of its budget's shared one,
// which it raises unless that is pending.
func (c *change) raiseShared(member models.Request) error {
	var asked agent.BudgetRequest
	budget, err := c.Budget(member.BudgetID)
	if err := cmp.Or(err, json.Unmarshal([]byte(member.Value), &asked)); err != nil {
		return err
	}
	if budget.Declined || budget.Grants != asked.Grants { // answered since the call looked, so it looks again
		member.Status, member.Closed, member.MemberOf = string(RequestAnswered), models.Now(), member.UUID
		member.Answer = `{"approved":` + strconv.FormatBool(!budget.Declined) + `}`
		return c.CreateRequest(&member)
	}
	pending, err := c.BudgetRequests(budget.ID, string(RequestPending))
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(pending, func(r models.Request) bool { return r.Shared }); at >= 0 {
		member.MemberOf = pending[at].UUID
		return c.CreateRequest(&member)
	}
	root, err := c.Thread(member.RootID)
	if err != nil {
		return err
	}
	shared := member
	shared.UUID, shared.Shared, shared.ThreadID = strings.ReplaceAll(uuid.NewString(), "-", ""), true, root.ID
	shared.RunID, shared.CallID, shared.Agents = 0, "", []string{budget.Agent}
	member.MemberOf = shared.UUID
	return errors.Join(c.CreateRequest(&shared), c.CreateRequest(&member), c.emitRequest(root, shared, RequestPending))
}

// members returns the pending members of a budget's shared request.
func (c *change) members(budgetID int64) ([]models.Request, error) {
	pending, err := c.BudgetRequests(budgetID, string(RequestPending))
	return slices.DeleteFunc(pending, func(r models.Request) bool { return r.MemberOf == "" }), err
}

// leaveShared follows the closing of a member. The shared request ends as its last member does.
func (c *change) leaveShared(member models.Request, status RequestStatus) error {
	c.signalAll()
	if status == RequestAnswered {
		return nil
	}
	others, err := c.members(member.BudgetID)
	if err != nil || len(others) > 0 {
		return err
	}
	root, err := c.Thread(member.RootID)
	if err != nil {
		return err
	}
	return c.closeIfPending(root, member.MemberOf, status)
}

// shareOut takes the checked answers to shared requests, and returns the requests with members in their place.
func (c *change) shareOut(requests []models.Request) (own []models.Request, _ error) {
	for _, request := range requests {
		if !request.Shared {
			own = append(own, request)
			continue
		}
		members, err := c.answerShared(request)
		if err != nil {
			return nil, err
		}
		for _, member := range members {
			t, err := c.Thread(member.ThreadID)
			if err != nil {
				return nil, err
			}
			if member.Answer = request.Answer; t.CancelledBy == "" { // else its closing commit cancels the member
				own = append(own, member)
			}
		}
	}
	return own, nil
}

func (c *change) answerShared(shared models.Request) (members []models.Request, _ error) {
	var asked agent.BudgetRequest
	var answer agent.Approval
	root, err := c.Thread(shared.ThreadID)
	if err := cmp.Or(err, json.Unmarshal([]byte(shared.Value), &asked), json.Unmarshal([]byte(shared.Answer), &answer)); err != nil {
		return nil, err
	}
	if err := c.closeRequest(root, shared, RequestAnswered); err != nil {
		return nil, err
	}
	switch {
	case !answer.Approved:
		err = c.Decline(shared.BudgetID)
	case asked.Reason == agent.UnknownPrice:
		err = c.AllowUnpriced(shared.BudgetID)
	default:
		err = c.Grant(shared.BudgetID)
	}
	if err != nil {
		return nil, err
	}
	return c.members(shared.BudgetID)
}

// cutShort returns why a task that has come to its end did not finish, or "".
func (c *change) cutShort(t models.Thread) (string, error) {
	if t.ParentID == 0 {
		return "", nil
	}
	at, err := c.engine.checkpointAt(c.Reader, t, "")
	if err != nil {
		return "", err
	}
	if why := agent.Unfinished(at.State); why != nil {
		return why.Error(), nil
	}
	return "", nil
}
