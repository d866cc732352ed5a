package pages

import (
	"context"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

const closedRequests = 20

func (s *studio) mountInbox() {
	s.page("inbox", s.inbox)
	s.post("requests/:id/answer", s.answer)
}

func (s *studio) inbox(ctx context.Context, _ echo.Context) (web.Page, error) {
	nav, err := s.nav(ctx)
	if err != nil {
		return nil, err
	}
	requests, err := s.requests(ctx, "")
	return web.Inbox{Nav: nav, Requests: requests}, err
}

// requests lists those that wait under a thread, or under all, and then the latest that have closed.
// The oldest comes first, so that a new one never moves the button under a person's pointer.
func (s *studio) requests(ctx context.Context, threadID string) ([]engine.Request, error) {
	requests, err := s.engine.Requests(ctx, engine.RequestQuery{ThreadID: threadID, Status: engine.RequestPending, Limit: pendingRequests})
	if err != nil {
		return nil, err
	}
	slices.Reverse(requests)
	latest, err := s.engine.Requests(ctx, engine.RequestQuery{ThreadID: threadID, Limit: len(requests) + closedRequests})
	for _, r := range latest {
		// One that closed between the two queries is listed already.
		listed := slices.ContainsFunc(requests, func(other engine.Request) bool { return other.ID == r.ID })
		if r.Status != engine.RequestPending && !listed {
			requests = append(requests, r)
		}
	}
	return requests, err
}

func (s *studio) liveTasks(context.Context) (int, error) { return 0, nil }

// readPanels reads the approvals and the tasks of a thread's page.
func (s *studio) readPanels(ctx context.Context, page *web.Thread) (err error) {
	if page.Requests, err = s.requests(ctx, page.Thread.ID); err != nil {
		return err
	}
	page.Tasks, err = s.engine.Tasks(ctx, page.Thread.ID)
	return err
}
