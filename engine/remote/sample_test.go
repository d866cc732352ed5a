package remote_test

import (
	"flag"
	"maps"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/graph"
	"atelier/handlers"
	"atelier/models/dbtest"
)

var rewriteSample = flag.Bool("rewrite-sample", false, "write "+samplePath+" afresh")

// samplePath is frozen once format 1 is released: add a migration, and leave it as it is.
const samplePath = "testdata/format-1.db"

// ownServer is a rig that is its own server, so one file holds the tasks and their twins. The file starts as stored.
func ownServer(t *testing.T, stored []byte) *rig {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	r := newRig(t, "http://"+listener.Addr().String())
	require.NoError(t, r.Close())
	r.config.DB, r.config.Agents = dbtest.File(t), append(r.config.Agents, worker())
	require.NoError(t, os.WriteFile(r.config.DB, stored, 0o600))
	r.open()
	served := make(chan error)
	go func() {
		served <- handlers.New(r.Engine, handlers.Config{Logger: r.config.Logger}).Serve(t.Context(), listener)
	}()
	t.Cleanup(func() { require.NoError(t, <-served) })
	return r
}

// writeSample leaves a task with one of its two reviews answered, and a cancelled one whose server has not been told.
func writeSample(t *testing.T) {
	r := ownServer(t, nil)
	r.thread = must(r.CreateThread(r.ctx, engine.NewThread{ID: "answering", Agent: "boss"})).ID
	r.start("pay")
	r.answer(r.pending(2)[1], `{"type":"edit","edited_action":{"args":{"amount":7}}}`)
	r.pending(1)

	r.thread = must(r.CreateThread(r.ctx, engine.NewThread{ID: "cancelling", Agent: "boss"})).ID
	r.start("pay")
	r.pending(2)
	r.proxy.down()
	r.cancel()
	r.troubled("yet to be told")

	fresh := dbtest.File(t)
	require.NoError(t, engine.Backup(r.ctx, r.config.DB, fresh))
	require.NoError(t, os.WriteFile(samplePath, must(os.ReadFile(fresh)), 0o644))
}

func TestTheSampleOfFormat1GoesOnWithItsServer(t *testing.T) {
	t.Parallel()
	if *rewriteSample {
		writeSample(t)
	}
	r := ownServer(t, must(os.ReadFile(samplePath)))

	r.thread = "answering"
	link := func() map[string]string {
		return must(graph.NewValue[map[string]string]("remote").Get(must(r.Snapshot(r.ctx, r.task().ID, "")).State))
	}
	stored := link()
	r.answer(r.pending(1)[0], approve)
	assert.Regexp(t, `(?s)^paid 1; .*paid 7$`, r.result())
	assert.Equal(t, []string{"success", "success"}, r.twin().statuses())
	assert.ElementsMatch(t, slices.Collect(maps.Keys(stored)), slices.Collect(maps.Keys(link())), "the link is saved under the names that it had")

	r.thread = "cancelling"
	r.until(func() bool { return r.task().Trouble == "" })
	assert.Equal(t, "idle", r.twin().status(), "its requests were closed on the server")
}
