package toolkit

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"atelier/engine/agent"
)

// The keys of _meta under which markForm passes on what the SDK would lose.
const (
	formCallKey   = "atelier/call"
	formFieldsKey = "atelier/fields"
)

// markForm takes a line and the message on it. If that is a form, it notes in it
// the call on whose stream it came, and its fields in the server's order.
func markForm(line []byte, message jsonrpc.Message, token string) []byte {
	request, ok := message.(*jsonrpc.Request)
	var params map[string]json.RawMessage
	if !ok || request.Method != "elicitation/create" || json.Unmarshal(request.Params, &params) != nil || params == nil {
		return line
	}
	// Text, and what came from JSON, always marshal.
	params["_meta"], _ = json.Marshal(map[string]string{formCallKey: token, formFieldsKey: string(params["requestedSchema"])})
	if fields := params["requestedSchema"]; fields != nil {
		params["requestedSchema"] = checkable(fields) // the SDK checks the answer against it too
	}
	request.Params, _ = json.Marshal(params)
	marked, _ := jsonrpc.EncodeMessage(request)
	return append(marked, '\n')
}

var patternMember = regexp.MustCompile(`"pattern"\s*:\s*("(?:[^"\\]|\\.)*")`)

// checkable empties the patterns that Go cannot compile, such as a look-ahead,
// and keeps the order of the fields. The server still checks them.
func checkable(fields []byte) []byte {
	return patternMember.ReplaceAllFunc(fields, func(member []byte) []byte {
		var pattern string
		_ = json.Unmarshal(patternMember.FindSubmatch(member)[1], &pattern) // it matched a JSON string
		if _, err := regexp.Compile(pattern); err != nil {
			return []byte(`"pattern":""`)
		}
		return member
	})
}

// elicit puts a server's form to a person. Its ctx ends if the server withdraws the form.
func (s *mcpSession) elicit(ctx context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	form := req.Params
	if form.URL != "" {
		return nil, errors.New("this client shows forms, and does not open URLs")
	}
	token, _ := form.Meta[formCallKey].(string)
	fields, _ := form.Meta[formFieldsKey].(string)
	if call := mcpCallOf(ctx); call != nil { // the form came as the call's reply, and is not marked
		token, fields = call.token, ""
	}
	if fields == "" {
		encoded, _ := json.Marshal(form.RequestedSchema) // it came from JSON
		fields = string(encoded)
	}
	if fields == "null" {
		fields = `{"type":"object","properties":{}}`
	}

	checked := checkable([]byte(fields))

	call, err := s.calls.openForm(ctx, token)
	if err != nil {
		return nil, err
	}
	defer s.calls.closeForm(call)
	open, withdraw := context.WithCancel(call.ctx)
	defer withdraw()
	defer context.AfterFunc(ctx, withdraw)()
	answer, err := agent.Elicit(open, agent.Elicitation{Tool: call.tool, Message: s.secrets.maskError(form.Message), Fields: s.secrets.maskJSON(checked)})
	switch {
	case open.Err() != nil:
		return &mcp.ElicitResult{Action: string(agent.Cancel)}, nil
	case err != nil:
		return nil, err
	}
	result := &mcp.ElicitResult{Action: string(answer.Action)}
	if answer.Content != nil {
		err = json.Unmarshal(answer.Content, &result.Content)
	}
	return result, err
}
