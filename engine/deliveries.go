package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"atelier/models"
)

// A delivery is tried again after a second, and then after twice as long each time up to an hour: some nine hours in all.
const (
	deliveryAttempts = 21
	deliveryTimeout  = 10 * time.Second
	deliveriesAtOnce = 64
)

// The kinds of delivery.
const (
	kindWebhook = "webhook"
	kindRequest = "request"
	kindEnd     = "end" // of a scheduled run
)

// parcel is a POST of JSON.
type parcel struct {
	address string
	body    []byte
	// check, if set, may refuse the address that is dialled.
	check func(netip.Addr) error
}

// packers returns, for each kind that this engine can send, what makes its
// parcel. ErrNotFound from one says that there is nothing to send any more.
func (e *Engine) packers() map[string]func(models.Delivery) (parcel, error) {
	packers := map[string]func(models.Delivery) (parcel, error){}
	if e.webhooks.Load() != nil {
		packers[kindWebhook] = e.webhookOf
	}
	if e.notify.URL != "" {
		packers[kindRequest], packers[kindEnd] = e.requestNotice, e.endNotice
	}
	return packers
}

func (c *change) queueDelivery(d models.Delivery) error {
	d.Due = models.Now()
	c.signal(topic{about: aboutDeliveries})
	return c.CreateDelivery(d)
}

// sendDeliveries runs until the engine closes. An address that hangs holds up no other.
func (e *Engine) sendDeliveries() {
	signal, stop := e.signals.watch(topic{about: aboutDeliveries})
	defer stop()
	var senders sync.WaitGroup
	defer senders.Wait()
	sending, done := map[int64]bool{}, make(chan int64, deliveriesAtOnce)
	for {
		var next <-chan time.Time
		packers := e.packers()
		deliveries, err := e.db.Read(e.ctx).Deliveries(slices.Collect(maps.Keys(packers)), deliveriesAtOnce)
		if err != nil {
			next = time.After(retryWrite)
		}
		for _, d := range deliveries {
			if wait := time.Until(d.Due.Time()); wait > 0 {
				next = time.After(wait)
				break
			}
			if !sending[d.ID] && len(sending) < deliveriesAtOnce {
				sending[d.ID] = true
				senders.Go(func() {
					e.deliver(d, packers[d.Kind])
					done <- d.ID
				})
			}
		}
		select {
		case key := <-done:
			delete(sending, key)
		case <-signal:
		case <-next:
		case <-e.ctx.Done():
			return
		}
	}
}

func (e *Engine) deliver(d models.Delivery, pack func(models.Delivery) (parcel, error)) {
	if !e.reserve(d) {
		return
	}
	p, err := pack(d)
	again := !errors.Is(err, ErrNotFound)
	if err == nil {
		again, err = p.post(e.ctx)
	}
	if e.ctx.Err() != nil && err != nil {
		return
	}
	d.Attempts++
	again = again && d.Attempts < deliveryAttempts
	if err != nil && !errors.Is(err, ErrNotFound) {
		e.log.Warn("a delivery failed", "thread", e.publicID(d.ThreadID), "kind", d.Kind, "about", d.Subject, "attempt", d.Attempts, "again", again, "error", err)
	}
	d.Due = models.At(time.Now().Add(min(time.Hour, time.Second<<(d.Attempts-1))))
	e.persist(context.Background(), d.ThreadID, 0, func(c *change) error {
		if again {
			return c.PostponeDelivery(d)
		}
		return c.DeleteDelivery(d.ID)
	})
}

// reserve keeps other copies from a delivery for longer than an attempt can take, and reports whether this one has it.
func (e *Engine) reserve(d models.Delivery) (reserved bool) {
	return e.cluster == nil || (e.persist(e.ctx, d.ThreadID, 0, func(c *change) (err error) {
		reserved, err = c.ReserveDelivery(d, models.At(time.Now().Add(2*deliveryTimeout)))
		return err
	}) && reserved)
}

var errRefusedAddress = errors.New("the address is refused")

// client follows no redirect, which would turn the POST into a GET. With a check it uses no proxy, which would dial in its place.
func (p parcel) client() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if p.check != nil {
		transport.Proxy, transport.DialContext = nil, (&net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err := cmp.Or(err, p.check(target.Addr())); err != nil {
				return fmt.Errorf("%w: %w", errRefusedAddress, err)
			}
			return nil
		}}).DialContext
	}
	return &http.Client{
		Timeout: deliveryTimeout, Transport: transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post reports whether a failure may pass. Its error leaves out the address's path and query, which may hold a secret.
func (p parcel) post(ctx context.Context) (again bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.address, bytes.NewReader(p.body))
	if err != nil {
		return false, errors.New("its address cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := p.client().Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return !errors.Is(err, errRefusedAddress), fmt.Errorf("%s: %w", request.URL.Host, failure.Err)
	}
	_ = reply.Body.Close() // only the status matters
	if status := reply.StatusCode; status/100 != 2 {
		again = status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
		return again, fmt.Errorf("%s answered %s", request.URL.Host, reply.Status)
	}
	return false, nil
}

func isHTTPAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
