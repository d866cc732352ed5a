package engine

import (
	"encoding/json"

	"atelier/engine/graph"
	"atelier/models"
)

// Notify has an address told when a request starts waiting, unless it is a
// breakpoint, and when all the work of a scheduled run has ended. A notice is
// saved with its cause, and is retried as a webhook is.
type Notify struct {
	URL string
	// Body makes what is posted.
	Body func(Notice) json.RawMessage
}

// Notice is news of a root thread: a Request that waits, or without one the end of a scheduled run.
type Notice struct {
	Overview
	Request *Request
}

func (n Notify) check() error {
	if n.URL != "" && (!isHTTPAddress(n.URL) || n.Body == nil) {
		return invalid("notices need an address that starts with http:// or https://, and a Body")
	}
	return nil
}

func (c *change) noticeRequest(request models.Request) error {
	if c.engine.notify.URL == "" || request.Kind == graph.BreakpointType {
		return nil
	}
	return c.queueDelivery(request.ThreadID, kindRequest, request.UUID)
}

// noticeEnd follows a root thread's coming to rest. What a person goes on to say there is no news.
func (c *change) noticeEnd(t models.Thread) error {
	if t.Schedule == "" {
		return nil
	}
	if status, err := treeStatus(c.Reader, t); err != nil || status == ThreadBusy || status == ThreadWaiting {
		return err
	}
	if first, err := c.EndFiring(t.ID); err != nil || !first || c.engine.notify.URL == "" {
		return err
	}
	return c.queueDelivery(t.ID, kindEnd, t.UUID)
}

func (e *Engine) requestNotice(requestID string) (parcel, error) {
	request, err := e.Request(e.ctx, requestID)
	if err != nil {
		return parcel{}, err
	}
	if request.Status != RequestPending {
		return parcel{}, ErrNotFound
	}
	return e.notice(request.RootID, &request)
}

func (e *Engine) endNotice(threadID string) (parcel, error) { return e.notice(threadID, nil) }

func (e *Engine) notice(threadID string, request *Request) (parcel, error) {
	overview, err := e.Overview(e.ctx, threadID)
	if err != nil {
		return parcel{}, err
	}
	return parcel{address: e.notify.URL, body: e.notify.Body(Notice{overview, request})}, nil
}
