package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shopToken = "shop-token-0123"

// shop is a refund API. It repeats its token in each reply, and never answers
// the first request for the order SLOW.
type shop struct {
	// env leads a server to it.
	env []string

	mu            sync.Mutex
	refunds, keys []string
}

func (s *shop) refund(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	order, token := r.PathValue("order"), r.Header.Get("Authorization")
	s.mu.Lock()
	s.refunds, s.keys = append(s.refunds, order+" "+string(body)), append(s.keys, r.Header.Get("Idempotency-Key"))
	number := len(s.refunds)
	s.mu.Unlock()
	switch {
	case token != "Bearer "+shopToken:
		http.Error(w, "who are you", http.StatusUnauthorized)
	case order == "GONE":
		http.Error(w, "no such order for "+token, http.StatusNotFound)
	case order == "SLOW" && number == 1:
		<-r.Context().Done()
	default:
		_, _ = fmt.Fprintf(w, "paid as refund %d for %s", number, token)
	}
}

func (s *shop) received() (refunds, keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refunds), slices.Clone(s.keys)
}

func (s *shop) assertRefunds(t assert.TestingT, want ...string) {
	refunds, _ := s.received()
	assert.Equal(t, want, refunds)
}

// supportProject makes the project and its API. Changes are pairs of old and new text for the tool's file.
func supportProject(t *testing.T, changes ...string) (string, *shop) {
	t.Helper()
	api, mux := &shop{}, http.NewServeMux()
	mux.HandleFunc("POST /orders/{order}/refund", api.refund)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	api.env = []string{"SHOP_URL=" + server.URL, "SHOP_TOKEN=" + shopToken}
	dir := copyProject(t, "support")
	const file = "tools/refund.yaml"
	put(t, dir, file, strings.NewReplacer(changes...).Replace(filesIn(t, dir)[file]))
	return dir, api
}

func TestRefundNeedsApprovalOnlyAbove100(t *testing.T) {
	t.Parallel()
	dir, api := supportProject(t)
	s := startWith(t, api.env, dir, "serve")

	s.see(s.open("support", `{"order":"A","amount":100}`), "The shop said paid as refund 1 for Bearer ${SHOP_TOKEN}")

	above := s.open("support", `{"order":"B","amount":100.01}`)
	request := s.pending(above)
	api.assertRefunds(t, `A {"amount":100}`)
	s.answer(request, "approve", "")
	s.see(above, "The shop said paid as refund 2")

	missing := s.open("support", `{"order":"C"}`)
	request = s.pending(missing)
	s.see(missing, "args.amount is missing or null")
	s.answer(request, "reject", "Name an amount")
	s.see(missing, "The shop said Error: a person rejected this call")

	s.see(s.open("support", `{"order":"D","amount":"50"}`), "The shop said Error: invalid arguments for refund: amount: got string, want number")
	s.see(s.open("support", `{"order":"GONE","amount":1}`), "The shop said Error: refund failed: the API answered 404 Not Found: no such order")
	api.assertRefunds(t, `A {"amount":100}`, `B {"amount":100.01}`, `GONE {"amount":1}`)

	_, keys := api.received()
	slices.Sort(keys)
	assert.Len(t, slices.Compact(keys), 3, "each call has its own key")
	require.Zero(t, s.end(syscall.SIGTERM))
	for name, content := range filesIn(t, dir) {
		assert.False(t, strings.Contains(content, shopToken), "%s holds the token", name)
	}
}

func TestStringAmountThatTheSchemaAllowsIsGated(t *testing.T) {
	t.Parallel()
	dir, api := supportProject(t, "{type: number}", "{type: [number, string]}")
	s := startWith(t, api.env, dir, "serve")
	thread := s.open("support", `{"order":"A","amount":"50"}`)
	s.pending(thread)
	s.see(thread, "args.amount is text")
	api.assertRefunds(t)
}

func TestRefundThatTimesOutIsNotSentAgainUnasked(t *testing.T) {
	t.Parallel()
	const slow = `SLOW {"amount":250}`
	for name, goOn := range map[string]func(s *server, thread, request string) (refunds []string){
		"a person retries": func(s *server, thread, request string) []string {
			s.answer(request, "retry", "")
			s.see(thread, "The shop said paid as refund 2")
			return []string{slow, slow}
		},
		"a person gives the result": func(s *server, thread, request string) []string {
			s.answer(request, "result", "it was paid")
			s.see(thread, "The shop said it was paid")
			return []string{slow}
		},
		"a person moves on": func(s *server, thread, _ string) []string {
			s.send(thread, "Never mind")
			s.see(thread, "The shop said Error: this call was interrupted", "It may have taken effect")
			return []string{slow}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, api := supportProject(t, "60s", "2s")
			s := startWith(t, api.env, dir, "serve")
			thread := s.open("support", `{"order":"SLOW","amount":250}`)
			s.answer(s.pending(thread), "approve", "")
			s.see(thread, "its timeout of 2s passed")
			request := s.pending(thread)

			s.end(syscall.SIGKILL)
			s = startWith(t, api.env, dir, "serve")
			require.Equal(t, request, s.pending(thread))
			api.assertRefunds(t, slow)

			api.assertRefunds(t, goOn(s, thread, request)...)
			_, keys := api.received()
			assert.Len(t, slices.Compact(keys), 1, "a retry has the first attempt's key")
		})
	}
}

func TestRefundInFlightAtACrashIsNotSentAgain(t *testing.T) {
	t.Parallel()
	dir, api := supportProject(t)
	s := startWith(t, api.env, dir, "serve")
	thread := s.open("support", `{"order":"SLOW","amount":5}`)
	require.EventuallyWithT(t, func(c *assert.CollectT) { api.assertRefunds(c, `SLOW {"amount":5}`) }, patience, glance)

	s.end(syscall.SIGKILL)
	s = startWith(t, api.env, dir, "serve")
	s.pending(thread)
	s.see(thread, "was cut off in refund")
	api.assertRefunds(t, `SLOW {"amount":5}`)
}
