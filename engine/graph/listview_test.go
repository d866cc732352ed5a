package graph_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/graph"
)

func TestAViewIsItsStatesItemsWhateverOtherStatesDo(t *testing.T) {
	type item struct{ ID, Version int }
	list := graph.NewList("list", func(i item) string { return strconv.Itoa(i.ID) })
	random := rand.New(rand.NewPCG(1, 2))
	states := []graph.State{{}}
	var views, copies [][]item
	for n := range 600 {
		// Mostly the newest state grows. Some steps fork, replace or delete.
		state, write := states[len(states)-1], list.Add(item{n, n})
		switch random.IntN(12) {
		case 0:
			state = states[max(0, len(states)-1-random.IntN(8))]
		case 1:
			write = list.Add(item{random.IntN(n + 1), n})
		case 2:
			write = list.Delete(strconv.Itoa(random.IntN(n + 1)))
		}
		states = append(states, state.With(graph.Update{write}))

		state = states[max(0, len(states)-1-random.IntN(3))]
		from := random.IntN(5) / 4 * random.IntN(list.Len(state)+1)
		want, err := list.Get(state)
		require.NoError(t, err)
		view, err := list.View(state, from)
		require.NoError(t, err)
		require.True(t, slices.Equal(want[from:], view), "step %d", n)
		views, copies = append(views, view), append(copies, slices.Clone(view))
		_ = append(view, item{-1, -1}) // which must reach no other view
	}
	require.Equal(t, copies, views, "no view changes afterwards")
}
