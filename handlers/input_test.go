package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/web"
)

func TestAGraphThatTakesNoMessagesGetsAForm(t *testing.T) {
	t.Parallel()
	city, nights, rooms := graph.NewValue[string]("city"), graph.NewValue[uint8]("nights"), graph.NewList[int]("rooms", nil)
	quote := graph.NewValue[string]("quote")
	price := func(_ context.Context, call *graph.Call) (graph.Update, error) {
		where, cityErr := city.Get(call.State)
		stay, nightsErr := nights.Get(call.State)
		return graph.Update{quote.Write(fmt.Sprintf("%s: %d", where, 100*int(stay)*rooms.Len(call.State)))}, errors.Join(cityErr, nightsErr)
	}
	g, err := graph.New(graph.Config{
		Name: "pricer", Keys: []graph.Key{city, nights, rooms, quote}, Input: []graph.Key{city, nights, rooms},
		Nodes: []graph.Node{{Name: "price", Run: price}}, Edges: []graph.Edge{{From: graph.Start, To: "price"}},
	})
	require.NoError(t, err)
	b := siteOf(t, agent.FromGraph(g, "Prices a stay.")).visit(web.HomePath + "agents/pricer")
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.count(3, "#input .form-field")
	b.count(0, "#message")
	b.click("#send", "Run")
	b.see("#composer-error", "Fill in at least one field")

	b.fill(`[data-field="city"] textarea`, "17")
	b.fill(`[data-field="nights"] input`, "300")
	b.fill(`[data-field="rooms"] textarea`, "[101, 102]")
	b.click("#send")
	b.see(`[data-field="nights"] .form-error`, "255")
	b.holds(`[data-field="city"] textarea`, "17")
	b.inspect("input-form")

	b.fill(`[data-field="nights"] input`, "3")
	b.pressEnter()
	b.see("#plain-state", "quote 17: 600")
	b.see("h1", "city: 17")
	b.fill(`[data-field="nights"] input`, "4")
	b.click("#send")
	b.see("#plain-state", "quote 17: 800")
	b.inspect("input-result")
}
