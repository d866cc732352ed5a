package wire

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/handlers/internal/refusal"
)

// FuzzValues reads a client's messages and files. What is taken must be storable, and be taken again as it is sent back.
func FuzzValues(f *testing.F) {
	a, err := agent.New(agent.Config{Name: "a", DefaultTools: true})
	require.NoError(f, err)
	f.Add(`{"messages":["a",["system","b"],{"type":"remove","id":"c"},{"role":"user","additional_kwargs":{"k":1},"content":[{"type":"text","text":"d"},{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}]}]}`)
	f.Add(`{"messages":[{"type":"ai","content":[{"type":"thinking"}],"tool_calls":[{"id":"a","name":"b","args":{"c":1}},{"function":{"name":"d","arguments":"{}"}}]},{"type":"tool","tool_call_id":"a","status":"error"}]}`)
	f.Add(`{"files":{"/a":"b","c/../d":{"content":["e","f"]},"/g":{"content":"AAE=","encoding":"base64"},"/h":null}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var values Object
		if json.Unmarshal([]byte(body), &values) != nil {
			return
		}
		update, err := Update("input", a.Graph(), values, true)
		if err != nil {
			status, _ := refusal.Of(err)
			require.Equal(t, http.StatusUnprocessableEntity, status, err)
			return
		}
		if err := a.Graph().Check(update); err != nil {
			require.ErrorContains(t, err, "levels deep")
			return
		}
		var back Object
		require.NoError(t, json.Unmarshal(JSON(Values(graph.State{}.With(update))), &back))
		_, err = Update("input", a.Graph(), back, true)
		require.NoError(t, err, "%s", JSON(back))
	})
}
