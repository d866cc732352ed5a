package toolkit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"atelier/engine/graph"
	"atelier/engine/tool"
)

var errMCPTimeout = errors.New("the call's time-out has passed")

func (c *MCPClient) call(ctx context.Context, t MCPTool, readOnly bool, args json.RawMessage) (tool.Result, error) {
	if !c.Status().Listed {
		graph.ShowProgress(ctx, "Waiting for the MCP server "+c.name)
	}
	s, err := c.acquire(ctx)
	if err != nil {
		return tool.Result{}, c.unsent(ctx, t, err)
	}
	var unanswered bool
	defer func() { c.release(s, unanswered) }()

	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })()
	call := s.calls.admit(limited, t, readOnly, func() { cancel(errMCPTimeout) })
	if call == nil {
		return tool.Result{}, c.unsent(ctx, t, context.Cause(limited))
	}
	ending := failed
	defer func() { s.calls.finish(call, ending) }()
	// What the model saw, and a person may have approved, can be older than the server's list.
	if !slices.ContainsFunc(c.Status().Tools, t.same) {
		return tool.Result{}, fmt.Errorf("%s did not run, because the MCP server %s has changed or removed it since this run started. Tell the person: their next message brings the present tools", t.Name, c.name)
	}

	params := &mcp.CallToolParams{Name: t.Remote, Arguments: args}
	params.SetProgressToken(call.token)
	reply, err := s.sdk.CallTool(context.WithValue(limited, mcpCallKey{}, call), params)
	if err == nil {
		result, err := s.result(reply)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s failed: %w", t.Name, err)
		}
		ending = succeeded
		return result, nil
	}

	unanswered = true
	switch status := int(call.status.Load()); {
	case !call.sent.Load():
		return tool.Result{}, c.unsent(ctx, t, s.explain(err))
	case status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && !call.asked.Load():
		return tool.Result{}, fmt.Errorf("%s did not run, because the MCP server %s turned it away: %s", t.Name, c.name, s.secrets.maskError(statusError(status, err).Error()))
	case serverError(err) != nil && status < http.StatusMultipleChoices && !errors.Is(err, errRejected):
		unanswered = false
		return tool.Result{}, fmt.Errorf("%s failed: %s", t.Name, s.secrets.maskError(serverError(err).Message))
	}

	ending = abandoned
	switch cause := context.Cause(limited); {
	case ctx.Err() != nil:
		return tool.Result{}, fmt.Errorf("%s was stopped (%w), so %w", t.Name, ctx.Err(), tool.ErrCutOff)
	case errors.Is(cause, errMCPTimeout):
		return tool.Result{}, fmt.Errorf("%s did not finish within its timeout of %s, so %w", t.Name, s.server.timeout(), tool.ErrCutOff)
	case cause != nil:
		err = cause
	default:
		err = s.explain(err)
	}
	return tool.Result{}, fmt.Errorf("the MCP server %s gave %s no result, so %w: %w", c.name, t.Name, tool.ErrCutOff, err)
}

func (c *MCPClient) unsent(ctx context.Context, t MCPTool, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%s did not run, because the MCP server %s is not available: %w", t.Name, c.name, cause)
}

type mcpCallKey struct{}

// mcpCallOf returns the call for which the SDK uses ctx, or nil.
func mcpCallOf(ctx context.Context) *mcpCall {
	call, _ := ctx.Value(mcpCallKey{}).(*mcpCall)
	return call
}

func (s *mcpSession) showProgress(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
	notice := req.Params
	said := strconv.FormatFloat(notice.Progress, 'f', -1, 64)
	if notice.Total > 0 {
		said += " of " + strconv.FormatFloat(notice.Total, 'f', -1, 64)
	}
	if notice.Message != "" {
		said = fmt.Sprintf("%s (%s)", s.secrets.Mask(notice.Message), said)
	}
	token, _ := notice.ProgressToken.(string)
	s.calls.showProgress(token, said)
}
