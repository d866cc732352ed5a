package engine

import (
	"context"
	"encoding/json"
	"net/netip"
	"net/url"
	"strings"

	"atelier/models"
)

// Webhooks says how runs' webhooks are sent.
type Webhooks struct {
	Body func(ctx context.Context, run Run) (json.RawMessage, error)
	// CheckAddress may refuse what a webhook's host turns out to be, since a client names it.
	CheckAddress func(netip.Addr) error
}

// SendWebhooks lets webhooks be sent; the HTTP server calls it. A webhook is
// saved with its run's end, and posted at least once unless its address keeps
// failing. A run that is rolled back or deleted with its thread has none.
func (e *Engine) SendWebhooks(how Webhooks) {
	e.webhooks.Store(&how)
	e.signals.send(topic{about: aboutDeliveries})
}

// checkWebhook refuses at once what is sure to be refused later. It looks no name up.
func (e *Engine) checkWebhook(address string) error {
	if address == "" {
		return nil
	}
	if !isHTTPAddress(address) {
		return invalid("the webhook is no HTTP address: give one such as https://example.com/done")
	}
	parsed, _ := url.Parse(address)
	host := parsed.Hostname()
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil && e.webhooks.Load() != nil {
		if err := e.webhooks.Load().CheckAddress(addr); err != nil {
			return invalid("the webhook cannot be sent, since %v: give a public one, or have the server allow its range with --allow-webhooks", err)
		}
	}
	return nil
}

func (c *change) queueWebhook(run models.Run) error {
	if run.Webhook == "" {
		return nil
	}
	return c.queueDelivery(models.Delivery{ThreadID: run.ThreadID, Kind: kindWebhook, Subject: run.UUID})
}

func (e *Engine) webhookOf(d models.Delivery) (parcel, error) {
	t, run, err := findRun(e.db.Read(e.ctx), d.Subject)
	if err != nil {
		return parcel{}, err
	}
	how := e.webhooks.Load()
	body, err := how.Body(e.ctx, runOf(t.UUID, run))
	return parcel{run.Webhook, body, how.CheckAddress}, err
}
