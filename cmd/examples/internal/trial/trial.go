// Package trial takes an example's agent through a pause, for the examples' tests.
package trial

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
)

// Answer sends a message that must raise one request, restarts the engine, and
// answers. It returns the request and the text of the thread's last message.
func Answer(t *testing.T, a *agent.Agent, message, answer string) (engine.Request, string) {
	t.Helper()
	ctx, config := t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db"), Agents: []*agent.Agent{a}}
	eng, err := engine.Open(ctx, config)
	require.NoError(t, err)
	ends := func(run engine.Run, want engine.RunStatus) {
		run, err := eng.Wait(ctx, run.ID)
		require.NoError(t, err)
		require.Equal(t, want, run.Status, run.Error)
	}
	run, err := eng.Start(ctx, engine.Input{Agent: a.Name(), Text: message})
	require.NoError(t, err)
	ends(run, engine.RunPaused)
	require.NoError(t, eng.Close())

	eng, err = engine.Open(ctx, config)
	require.NoError(t, err)
	defer func() { require.NoError(t, eng.Close()) }()
	requests, err := eng.Requests(ctx, engine.RequestQuery{})
	require.NoError(t, err)
	require.Len(t, requests, 1)
	runs, err := eng.Answer(ctx, run.ThreadID, engine.Answer{RequestID: requests[0].ID, Value: json.RawMessage(answer)})
	require.NoError(t, err)
	ends(runs[0], engine.RunSuccess)

	conversation, err := eng.Conversation(ctx, run.ThreadID, engine.ConversationQuery{Limit: 1})
	require.NoError(t, err)
	return requests[0], conversation.Entries[0].Message.Text
}
