package remote_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/remote"
	"atelier/models/dbtest"
)

// survives takes a task through a request while every first attempt fails.
func survives(f fault) func(*testing.T, string) {
	return func(t *testing.T, server string) {
		r := newRig(t, server)
		r.proxy.set(firstAttempts(f))
		r.start("pay")
		r.approveBoth()
		r.paidOnce()
	}
}

func (r *rig) approveBoth() {
	r.t.Helper()
	requests := r.pending(2)
	must(r.Answer(r.ctx, r.thread, engine.Answer{RequestID: requests[0].ID, Value: []byte(approve)}, engine.Answer{RequestID: requests[1].ID, Value: []byte(approve)}))
}

// paidOnce checks that the server got one run for the job and one for the answer.
func (r *rig) paidOnce() {
	r.t.Helper()
	assert.Equal(r.t, "paid 1; paid 2", r.result())
	assert.Equal(r.t, []string{"success", "success"}, r.twin().statuses())
	assert.Equal(r.t, []string{"waiting", "success"}, r.notices())
	assert.Equal(r.t, engine.Approved, r.task().Decision)
}

// restartUnanswered restarts the engine once the server has taken the run that act causes, and before the engine has heard so.
func (r *rig) restartUnanswered(act func()) {
	r.t.Helper()
	taken := make(chan struct{})
	r.proxy.onRun(func(_ http.ResponseWriter, request *http.Request, forward http.Handler) {
		forward.ServeHTTP(httptest.NewRecorder(), request)
		close(taken)
		<-request.Context().Done()
	})
	act()
	receive(r.t, taken)
	r.restart()
}

var outageCases = map[string]func(*testing.T, string){
	"lost replies":         survives(loseReply),
	"504 after the effect": survives(failAfter),
	"503 before it":        survives(answerWith(http.StatusServiceUnavailable, "<html>Back soon</html>")),
	"a restart at each run's start": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.restartUnanswered(func() { r.start("pay") })
		r.pending(2)
		r.restartUnanswered(r.approveBoth)
		r.paidOnce()
	},
	"an attempt that arrives late is turned away": func(t *testing.T, server string) {
		r := newRig(t, server)
		late := make(chan *http.Request, 1)
		r.proxy.onRun(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			kept := request.Clone(context.WithoutCancel(request.Context()))
			kept.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(request.Body))))
			late <- kept
			w.WriteHeader(http.StatusGatewayTimeout)
		})
		r.digging()
		reply := httptest.NewRecorder()
		r.proxy.forward.ServeHTTP(reply, receive(t, late))
		assert.Contains(t, []int{http.StatusConflict, http.StatusUnprocessableEntity}, reply.Code)
		assert.Equal(t, []string{"running"}, r.twin().statuses())
	},
	"422 for an attempt that has got there first": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.proxy.onRun(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
			forward.ServeHTTP(httptest.NewRecorder(), request)
			w.WriteHeader(http.StatusUnprocessableEntity)
		})
		r.start("hello")
		assert.Equal(t, "heard hello", r.result())
		assert.Equal(t, []string{"success"}, r.twin().statuses())
	},
	"an outage shows, and outlasts the patience of a new task": func(t *testing.T, server string) {
		r := newRig(t, server, func(config *remote.Config, _ *agent.Subagent) { config.Patience = time.Nanosecond })
		r.digging()
		r.proxy.down()
		r.troubled(refused)
		report := r.check()
		assert.Equal(t, "running", report.Status)
		assert.Contains(t, report.Trouble, "the server at "+r.proxy.url()+" cannot be reached")
		r.proxy.set(answerWith(http.StatusInternalServerError, `{"detail":"no database"}`))
		r.proxy.up()
		r.troubled("500 Internal Server Error (no database)")
		r.proxy.mend()
		r.until(func() bool { return r.task().Trouble == "" })
		assert.Equal(t, []string{"running"}, r.twin().statuses())
		assert.Empty(t, r.notices())
	},
	"an answer waits out an outage and a restart": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		r.pending(2)
		r.proxy.down()
		r.troubled("An answer cannot be passed on now")
		r.approveBoth()
		r.troubled("Trying again")
		r.restart()
		r.proxy.up()
		r.paidOnce()
	},
	"an answer that another overtook is not sent": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.start("pay")
		requests := r.pending(2)
		r.proxy.down()
		r.twin().approveBoth()
		r.answer(requests[0], `{"type":"reject"}`)
		r.answer(requests[1], `{"type":"reject"}`)
		r.proxy.up()
		assert.Equal(t, "paid 1; paid 2", r.result())
		assert.Equal(t, engine.Undecided, r.task().Decision)
		assert.Len(t, r.twin().runs(), 2)
	},
	"a cancellation waits out an outage and a restart": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		r.proxy.down()
		assert.Contains(t, r.cancel(), "it may still be running there")
		r.restart()
		r.troubled(refused)
		assert.Equal(t, []string{"running"}, r.twin().statuses())
		r.proxy.up()
		r.until(func() bool { return r.task().Trouble == "" })
		assert.Equal(t, []string{"interrupted"}, r.twin().statuses())
		r.rests(engine.TaskCancelled)
	},
	"new work withdraws a cancellation that is owed": func(t *testing.T, server string) {
		r := newRig(t, server)
		r.digging()
		r.proxy.down()
		r.cancel()
		r.update("pay")
		r.proxy.up()
		r.approveBoth()
		assert.Equal(t, "paid 1; paid 2", r.result())
		assert.Equal(t, []string{"interrupted", "success", "success"}, r.twin().statuses())
	},
	"a new task gives up on a dead server": func(t *testing.T, server string) {
		r := newRig(t, server, func(config *remote.Config, _ *agent.Subagent) { config.Patience = 300 * time.Millisecond })
		r.proxy.down()
		r.start("hello")
		task := r.rests(engine.TaskFailed)
		assert.Contains(t, task.Error, "nothing was started, since the server at "+r.proxy.url()+" cannot be reached")
		assert.Empty(t, task.Trouble)
		r.proxy.up()
		must(r.Continue(r.ctx, task.ID))
		assert.Equal(t, "heard hello", r.result())
	},
	"a key is sent, and is never stored": func(t *testing.T, server string) {
		const key = "sk-remote-51f0c3"
		r := newRig(t, server, func(config *remote.Config, _ *agent.Subagent) { config.Headers = map[string]string{"X-Api-Key": key} })
		// The server repeats the key in an error, a request and a message.
		r.proxy.set(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			http.Error(w, "bad key "+request.Header.Get("X-Api-Key"), http.StatusUnauthorized)
		})
		r.start("propose")
		assert.Contains(t, r.rests(engine.TaskFailed).Error, "401 Unauthorized (bad key ${X-Api-Key})")
		r.proxy.set(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
			reply := httptest.NewRecorder()
			request.Header.Del("Accept-Encoding")
			forward.ServeHTTP(reply, request)
			answerWith(reply.Code, strings.NewReplacer("the shed", key, "colour=", key).Replace(reply.Body.String()))(w, request, nil)
		})
		must(r.Continue(r.ctx, r.task().ID))
		request := r.pending(1)[0]
		assert.Contains(t, string(request.Value), "Paint ${X-Api-Key}")
		r.answer(request, `{"approved":true}`)
		r.answer(r.pending(1)[0], `"red"`)
		assert.Equal(t, "approved=true ${X-Api-Key}red", r.result())
		if dbtest.OnPostgres() {
			assert.False(t, bytes.Contains(dbtest.Contents(t, r.config.DB), []byte(key)))
			return
		}
		files := must(filepath.Glob(r.config.DB + "*"))
		require.Contains(t, files, r.config.DB+"-wal")
		for _, name := range files {
			assert.False(t, bytes.Contains(must(os.ReadFile(name)), []byte(key)), name)
		}
	},
	"a redirect is not followed": func(t *testing.T, server string) {
		var reached atomic.Bool
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		defer other.Close()
		r := newRig(t, server)
		r.proxy.set(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			http.Redirect(w, request, other.URL, http.StatusTemporaryRedirect)
		})
		r.start("hello")
		assert.Contains(t, r.rests(engine.TaskFailed).Error, "a redirect to "+other.URL)
		assert.False(t, reached.Load())
	},
}
