package engine

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/models"
)

// FuzzStoredWrites reads what damage may have made of a stored list. It must be called damage, or give a state that can be read.
func FuzzStoredWrites(f *testing.F) {
	db, err := models.Open(f.Context(), filepath.Join(f.TempDir(), "a.db"), models.Options{})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, db.Close()) })
	f.Add(`[{"k":"messages","o":"append","i":"a","v":{"role":"human"}},{"k":"messages","o":"delete","i":"a"},{"k":"n","o":"set","v":1},{"k":"n","o":"clear"}]`)
	f.Add(`[{"k":"files","o":"put","i":"/a","p":7},{"k":"files","o":"put","i":"/a","v":{}},{"k":"n","o":"merge","v":null},{"k":"","o":"goto","v":[]}]`)
	f.Add(`[{"k":"n","o":"set","v":1},{"k":"n","o":"add","i":"b","v":2}]`)
	f.Add(`[{}]`)
	f.Add(`[{"k":"n","o":"set"}]`)
	f.Add(`[{"k":"n","o":"set","v":1},{"k":"n","o":"delete"}]`)
	f.Fuzz(func(t *testing.T, list string) {
		update, err := decodeWrites(db.Read(t.Context()), models.Thread{}, list)
		if err != nil {
			require.ErrorIs(t, err, models.ErrDamaged)
			return
		}
		for _, state := range []graph.State{graph.State{}.With(update), update.Values()} {
			_, err = json.Marshal(state)
			require.NoError(t, err)
			_, _ = agent.Messages.Get(state) // the key may hold something else
			_, _ = agent.FinalAnswer(state)
		}
	})
}
