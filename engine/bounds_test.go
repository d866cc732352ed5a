package engine_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func TestAGoToolsResultIsCut(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(onGo{call("flood")}, tool.New("flood", "", func(context.Context, noArgs) (string, error) { return "x" + strings.Repeat("é", 5<<20), nil })))
	run := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "go"}))
	must(r.Wait(r.ctx, run.ID)) // which, unlike the rig, gives a busy machine all the time that megabytes take
	text := r.messages(run.ThreadID)[2].Text
	assert.Equal(t, "é\n[output cut: 2097153 more bytes]", text[8<<20-3:])
}

func TestJSONThatNestsTooDeeplyIsNeverStored(t *testing.T) {
	t.Parallel()
	deep := `{"a":` + strings.Repeat("[", 9990) + strings.Repeat("]", 9990) + "}"
	r := newRig(t, solo(calling(scripted.Call("pay", deep)), newProbe("pay").Tool))
	assert.Contains(t, r.rests(r.start("go"), engine.ThreadFailed).Error, "the limit is 256")

	r, request, _ := asking(t)
	err := r.tryAnswer(request, `{"action":"accept","content":{"n":`+deep+`}}`)
	require.ErrorIs(t, err, engine.ErrInvalid)
	require.ErrorContains(t, err, "the limit is 256")
}
