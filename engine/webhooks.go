package engine

import (
	"context"
	"encoding/json"

	"atelier/models"
)

// WebhookBody makes what a run's webhook is sent.
type WebhookBody func(ctx context.Context, run Run) (json.RawMessage, error)

// SetWebhookBody lets webhooks be sent; the HTTP server calls it. A webhook is
// saved with its run's end, and posted at least once unless its address keeps
// failing. A run that is rolled back or deleted with its thread has none.
func (e *Engine) SetWebhookBody(body WebhookBody) {
	e.webhookBody.Store(&body)
	e.signals.send(topic{deliveries: true})
}

func (c *change) queueWebhook(run models.Run) error {
	if run.Webhook == "" {
		return nil
	}
	return c.queueDelivery(run.ThreadID, kindWebhook, run.UUID)
}

func (e *Engine) webhookOf(runID string) (parcel, error) {
	t, run, err := findRun(e.db.Read(e.ctx), runID)
	if err != nil {
		return parcel{}, err
	}
	body, err := (*e.webhookBody.Load())(e.ctx, runOf(t.UUID, run))
	return parcel{run.Webhook, body}, err
}
