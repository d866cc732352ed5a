package engine

import (
	"encoding/json"
	"errors"

	"atelier/engine/graph"
	"atelier/models"
)

// Notify has an address told when a request starts waiting, unless it is a
// breakpoint, and when all the work of a scheduled run has ended. A notice is
// saved with its cause, and is retried as a webhook is.
type Notify struct {
	URL string
	// Body makes what is posted. It must not call the engine.
	Body func(Notice) json.RawMessage
}

// Notice is news of a root thread: a Request that waits, or without one the end of a scheduled run.
type Notice struct {
	Overview
	Request *Request
	// TaskFailed says that one of the thread's own tasks ended in an error or a time-out.
	TaskFailed bool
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
	return c.queueDelivery(models.Delivery{ThreadID: request.ThreadID, Kind: kindRequest, Subject: request.UUID})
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
	overview, err := c.engine.overview(c.Reader, t)
	failed, failedErr := c.HasTaskIn(t.ID, string(TaskFailed), string(TaskTimedOut))
	if err := errors.Join(err, failedErr); err != nil {
		return err
	}
	body := c.engine.notify.Body(Notice{Overview: overview, TaskFailed: failed})
	return c.queueDelivery(models.Delivery{ThreadID: t.ID, Kind: kindEnd, Subject: t.UUID, Body: string(body)})
}

func (e *Engine) endNotice(d models.Delivery) (parcel, error) {
	return parcel{address: e.notify.URL, body: []byte(d.Body)}, nil
}

func (e *Engine) requestNotice(d models.Delivery) (parcel, error) {
	request, err := e.Request(e.ctx, d.Subject)
	if err != nil {
		return parcel{}, err
	}
	if request.Status != RequestPending {
		return parcel{}, ErrNotFound
	}
	overview, err := e.Overview(e.ctx, request.RootID)
	if err != nil {
		return parcel{}, err
	}
	return parcel{address: e.notify.URL, body: e.notify.Body(Notice{Overview: overview, Request: &request})}, nil
}
