package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

const reviewKey = "review"

var allDecisions = []DecisionType{Approve, Edit, Reject, Respond}

// review returns the decision on a tool call: Approve if it has no gate, and
// graph.ErrPaused until a person has decided.
func (a *Agent) review(ctx context.Context, call *graph.Call, t *boundTool, c llm.ToolCall) (Decision, error) {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return Decision{}, err
	}
	allowed, gated, doubt := gatesOn(ctx, runtime.chain(a), c)
	if !gated {
		gated, doubt = a.ruleAsks(ctx, c)
	}
	// A review that was raised counts even if its gate has since been removed.
	version, asked := call.Asked(reviewKey)
	// A call that was cut off is past its review, whatever has changed since: the
	// person must first hear that it may have acted, and then decides on a retry.
	if t.Idempotent || !call.InDoubt() {
		version, asked = t.version, asked || gated
		if a.fileTool(c.Name) != nil { // an approval is for a file in one place, which may be a caller's
			version += fingerprint([]byte(a.workspace(runtime)))
		}
	}
	if !asked {
		return Decision{Type: Approve}, nil
	}
	if _, raised := call.Asked(reviewKey); !raised {
		earlier, rejected, err := runtime.Budget.Rejection(c)
		if err != nil {
			return Decision{}, err
		}
		if rejected {
			return Decision{Type: Reject, Message: earlier, repeated: true}, nil
		}
	}
	answerSchema, err := decisionSchema(t.ToolSpec, allowed)
	if err != nil {
		return Decision{}, err
	}
	review := Review{Type: ReviewType, ToolCallID: c.ID, Name: c.Name, Args: c.Args, Description: t.Description, Allowed: allowed}
	if doubt != nil {
		review.Doubt = doubt.Error()
	}
	answer, err := call.Ask(ctx, graph.Question{Key: reviewKey, Version: version, Value: review, Schema: answerSchema})
	if err != nil {
		return Decision{}, err
	}
	var decision Decision
	err = json.Unmarshal(answer, &decision)
	return decision, err
}

// decisionSchema lets the engine refuse a bad decision without the agent.
func decisionSchema(spec llm.ToolSpec, allowed []DecisionType) (json.RawMessage, error) {
	args, err := embeddable(spec.Parameters)
	if err != nil {
		return nil, err
	}
	types, err := json.Marshal(allowed)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"type":"object","required":["type"],"additionalProperties":false,`+
		`"properties":{"type":{"enum":%s},"message":{"type":"string"},`+
		`"edited_action":{"type":"object","required":["args"],"additionalProperties":false,"properties":{"name":{"const":%q},"args":%s}}},`+
		`"dependentSchemas":{"edited_action":{"properties":{"type":{"const":"edit"}}}},"allOf":[`+
		`{"if":{"required":["type"],"properties":{"type":{"const":"edit"}}},"then":{"required":["edited_action"]}},`+
		`{"if":{"required":["type"],"properties":{"type":{"const":"respond"}}},"then":{"required":["message"],"properties":{"message":{"minLength":1}}}}]}`,
		types, spec.Name, args), nil
}

// embeddable gives a schema an id, which keeps its references pointing into it
// when it stands inside another.
func embeddable(schema json.RawMessage) (json.RawMessage, error) {
	members := map[string]json.RawMessage{}
	if err := json.Unmarshal(schema, &members); err != nil || members == nil {
		return nil, errors.New("the schema must be a JSON object")
	}
	members["$id"] = json.RawMessage(`"atelier:///embedded.json"`)
	return json.Marshal(members)
}

func rejection(reason string) error {
	text := "a person rejected this call, so it did not run."
	if reason != "" {
		text += " Their reason: " + reason
	}
	return errors.New(text + "\nDo not repeat it unless they ask you to.")
}

// RequestApproval returns the tool with which a model asks for a person's yes
// or no. It enforces nothing: only a Gate does.
func RequestApproval() tool.Tool {
	type args struct {
		Action string `json:"action_description" jsonschema:"What you propose, with every fact that the person needs in order to decide."`
	}
	t := tool.New("request_approval",
		"Ask a person to approve what you propose, and wait for the decision. The result starts with approved or rejected, followed by any reason given.",
		func(ctx context.Context, args args) (string, error) {
			approval, err := graph.Pause[Approval](ctx, ApprovalRequest{Type: ApprovalType, Action: args.Action})
			if err != nil {
				return "", err
			}
			verdict := "rejected"
			if approval.Approved {
				verdict = "approved"
			}
			if approval.Reason != "" {
				verdict += ": " + approval.Reason
			}
			return verdict, nil
		})
	t.Idempotent = true
	return t
}
