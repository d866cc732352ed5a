package agentserver

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers/internal/wire"
)

// interrupt is a pending request, or all the pending reviews of one step.
type interrupt struct {
	ID    string          `json:"id"`
	Value json.RawMessage `json:"value"`
	// Schema is what an answer must fit. Reviews have their configs instead.
	Schema json.RawMessage `json:"response_schema,omitempty"`

	// task is the call that it shows under, and reviews are the ids of the requests that it stands for.
	task    string
	reviews []string
}

type reviews struct {
	Actions []action       `json:"action_requests"`
	Configs []reviewConfig `json:"review_configs"`
}

type action struct {
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description"`
}

type reviewConfig struct {
	Action  string               `json:"action_name"`
	Allowed []agent.DecisionType `json:"allowed_decisions"`
}

func interruptsOf(now engine.Standing) []interrupt {
	list := []interrupt{}
	places, steps := map[string]int{}, map[string]*reviews{}
	for _, call := range now.Calls {
		for _, request := range call.Requests {
			var review agent.Review
			if json.Unmarshal(request.Value, &review) != nil || review.Type != agent.ReviewType || len(review.Allowed) == 0 {
				if !slices.ContainsFunc(list, func(other interrupt) bool { return other.ID == request.ID }) { // calls share a budget's
					list = append(list, interrupt{ID: request.ID, Value: request.Value, Schema: request.Schema, task: call.ID})
				}
				continue
			}
			step, _ := graph.SplitCallID(request.CallID)
			if steps[step] == nil {
				places[step], steps[step], list = len(list), &reviews{}, append(list, interrupt{task: call.ID})
			}
			all, one := steps[step], &list[places[step]]
			all.Actions = append(all.Actions, action{review.Name, review.Args, review.Description})
			all.Configs = append(all.Configs, reviewConfig{review.Name, review.Allowed})
			one.reviews = append(one.reviews, request.ID)
			// The id follows the members, so that a list of decisions cannot meet other calls than it was written for.
			sum := sha256.Sum256([]byte(strings.Join(one.reviews, " ")))
			one.ID, one.Value = hex.EncodeToString(sum[:16]), wire.JSON(all)
		}
	}
	return list
}

var interruptID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// answersOf reads a resume value: a map by interrupt id, or the answer to the only interrupt.
func answersOf(resume json.RawMessage, waiting []interrupt) (answers []engine.Answer, _ error) {
	var ids []string
	for _, one := range waiting {
		ids = append(ids, one.ID)
	}
	var byID wire.Object
	_ = json.Unmarshal(resume, &byID) // any other JSON is a bare answer
	named := slices.Sorted(maps.Keys(byID))
	if len(named) == 0 || slices.ContainsFunc(named, func(id string) bool { return !interruptID.MatchString(id) }) {
		switch len(waiting) {
		case 0:
			return nil, echo.NewHTTPError(http.StatusConflict, "command.resume: no interrupt waits on this thread: send input, or null input to continue")
		case 1:
			return waiting[0].answers(resume)
		}
		return nil, wire.Invalid("command.resume", "%d interrupts wait, so map each answer from its id: %s", len(ids), strings.Join(ids, ", "))
	}
	for _, id := range named {
		one := interrupt{ID: id} // The engine knows whether it is a task's, stale or unknown.
		if at := slices.Index(ids, id); at >= 0 {
			one = waiting[at]
		}
		more, err := one.answers(byID[id])
		if err != nil {
			return nil, err
		}
		answers = append(answers, more...)
	}
	return answers, nil
}

func (one interrupt) answers(value json.RawMessage) (answers []engine.Answer, _ error) {
	if one.reviews == nil {
		return []engine.Answer{{RequestID: one.ID, Value: value}}, nil
	}
	var in struct {
		Decisions []struct {
			agent.Decision
			EditedAction *agent.EditedAction `json:"editedAction"`
		} `json:"decisions"`
	}
	if err := wire.Decode("command.resume", value, &in); err != nil {
		return nil, err
	}
	if len(in.Decisions) != len(one.reviews) {
		return nil, wire.Invalid("command.resume.decisions", "it has %d, and takes one for each of the %d action_requests, in their order", len(in.Decisions), len(one.reviews))
	}
	for i, d := range in.Decisions {
		if err := wire.OneOf(fmt.Sprintf("command.resume.decisions.%d.type", i), string(d.Type), "approve", "edit", "reject", "respond"); err != nil {
			return nil, err
		}
		d.Edited = cmp.Or(d.Edited, d.EditedAction)
		answers = append(answers, engine.Answer{RequestID: one.reviews[i], Value: wire.JSON(d.Decision)})
	}
	return answers, nil
}

// valuesOf is a state's values, with __interrupt__ if the run that left it paused.
func valuesOf(left engine.Standing, paused bool) wire.Object {
	values := wire.Values(left.State)
	if paused {
		values["__interrupt__"] = wire.JSON(interruptsOf(left))
	}
	return values
}
