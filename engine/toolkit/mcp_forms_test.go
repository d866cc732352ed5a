package toolkit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/toolkit"
	"atelier/engine/toolkit/mcptest"
)

func TestFormsThatNameTheirCallsAreOpenTogether(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"on the call's stream", "as the reply over HTTP", "as the reply on stdio"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := mcptest.NewShop(t)
			shop.Put(t, "newest", "")
			server := toolkit.MCPServer{Run: shop.Command()}
			if !strings.HasSuffix(name, "stdio") {
				server = toolkit.MCPServer{URL: serveMCP(t, shop.Server(), strings.HasSuffix(name, "HTTP"), nil)}
			}
			d := newDesk(t, connect(t, server))
			tea, jam := d.start(`ask {"what":"tea"}`), d.start(`ask {"what":"jam"}`)
			first, second := d.pending(tea), d.pending(jam)
			assert.Contains(t, string(first.Value), "Who wants tea?")
			assert.Contains(t, string(second.Value), "Who wants jam?")
			d.answer(second, named("Jo"))
			assert.Equal(t, []string{"jam: accept Jo"}, d.results(jam))
			d.answer(first, named("Ty"))
			assert.Equal(t, []string{"tea: accept Ty"}, d.results(tea))
		})
	}
}

func TestOpenFormHoldsUpNeitherOtherToolsNorItsClock(t *testing.T) {
	t.Parallel()
	d := newDesk(t, connect(t, toolkit.MCPServer{Run: mcptest.NewShop(t).Command(), Timeout: 2 * time.Second}))
	asking := d.start(`ask {"what":"tea"}`)
	form := d.pending(asking)
	assert.Equal(t, []string{"Refunded A"}, d.results(d.start(`refund {"what":"A"}`)))

	// A call that began later runs out of time meanwhile.
	assert.Contains(t, string(d.pending(d.start(`wait {"what":"never"}`)).Value), "did not finish within its timeout of 2s")
	d.answer(form, named("Ty"))
	assert.Equal(t, []string{"tea: accept Ty"}, d.results(asking))
}

func TestFormWaitsUntilOnlyItsCallIsLeft(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	d := newDesk(t, connect(t, toolkit.MCPServer{Run: shop.Command()}))
	other := d.start(`wait {"what":"go"}`)
	shop.AwaitCall(t, "wait go")
	asking := d.start(`ask {"what":"tea"}`)
	shop.AwaitCall(t, "ask tea")
	assert.Empty(t, d.requests("", ""))

	shop.Put(t, "go", "")
	d.answer(d.pending(asking), named("Ty"))
	assert.Equal(t, []string{"tea: accept Ty"}, d.results(asking))
	assert.Equal(t, []string{"Found go"}, d.results(other))
}

func TestFormsThatCannotBeToldApartAreRefusedOnce(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	d := newDesk(t, connect(t, toolkit.MCPServer{Run: shop.Command(), Timeout: 8 * time.Second}))
	calls := []string{`ask_later {"what":"tea"}`, `ask_later {"what":"jam"}`}
	thread := d.start(calls...)
	shop.AwaitCall(t, "ask_later tea")
	shop.AwaitCall(t, "ask_later jam")
	shop.Put(t, "tea", "")
	shop.Put(t, "jam", "")
	for _, result := range d.results(thread) {
		assert.Contains(t, result, "the form was not shown")
	}
	assert.Empty(t, d.requests("", ""))

	thread = d.start(calls...)
	for range calls {
		form := d.pending(thread)
		d.answer(form, named(map[bool]string{true: "Ty", false: "Jo"}[strings.Contains(string(form.Value), "tea")]))
	}
	assert.Equal(t, []string{"tea: accept Ty", "jam: accept Jo"}, d.results(thread))
}

func TestFormIsRefusedWhileAStoppedCallMayHaveSentIt(t *testing.T) {
	t.Parallel()
	shop := mcptest.NewShop(t)
	d := newDesk(t, connect(t, toolkit.MCPServer{Run: shop.Command()}))
	stopped := d.start(`wait {"what":"never"}`)
	shop.AwaitCall(t, "wait never")
	require.NoError(t, d.Stop(t.Context(), stopped))
	assert.Contains(t, d.results(d.start(`ask {"what":"tea"}`))[0], "the form was not shown")
	assert.Empty(t, d.requests("", ""))
}

func TestFormClosesWithItsCall(t *testing.T) {
	t.Parallel()
	client := connect(t, toolkit.MCPServer{Run: mcptest.NewShop(t).Command()})
	d := newDesk(t, client)
	thread := d.start(`ask {"what":"tea"}`)
	form := d.pending(thread)
	require.NoError(t, d.Stop(t.Context(), thread))
	eventually(t, func() bool { return len(d.requests(thread, engine.RequestCancelled)) == 1 })
	require.Error(t, d.tryAnswer(form, named("Ty")))

	thread = d.start(`ask {"what":"jam"}`)
	assert.Contains(t, string(d.pending(thread).Value), "Who wants jam?")
	_, err := use(t, client, "crash", `{}`)
	require.Error(t, err)
	eventually(t, func() bool { return len(d.requests(thread, engine.RequestCancelled)) == 1 })
	assert.Contains(t, string(d.pending(thread).Value), `"type":"unknown_outcome"`)
}
