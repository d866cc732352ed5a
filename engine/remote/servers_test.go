package remote_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/remote/pythontest"
	"atelier/engine/tool"
	"atelier/handlers"
)

func TestOnLangGraphDev(t *testing.T) {
	t.Parallel()
	runCases(t, langGraphDev(t))
}

func TestOnAnotherAtelier(t *testing.T) {
	t.Parallel()
	runCases(t, anotherAtelier(t))
}

func runCases(t *testing.T, server string) {
	for _, cases := range []map[string]func(*testing.T, string){taskCases, outageCases} {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, server)
			})
		}
	}
}

// langGraphDev serves testdata/langgraph, with nothing in its environment that would have it call out.
func langGraphDev(t *testing.T) string {
	t.Helper()
	python, dir := pythontest.Python(t), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/langgraph")))
	free := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	require.NoError(t, free.Close())
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))

	cmd := exec.CommandContext(t.Context(), python, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload", "--n-jobs-per-worker", "50",
		"--host", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "LANGGRAPH_CLI_NO_ANALYTICS=1", "LANGGRAPH_NO_VERSION_CHECK=true", "LANGSMITH_TRACING=false"}
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the test's end kills it
		close(ended)
	}()
	t.Cleanup(func() {
		<-ended
		require.NoError(t, log.Close())
	})

	address := "http://" + free.Addr().String()
	for deadline := time.After(3 * patience); ; {
		if response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/ok", nil))); err == nil {
			require.NoError(t, response.Body.Close())
			return address
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		require.FailNow(t, "langgraph dev did not start", "%s", must(os.ReadFile(log.Name())))
	}
}

func anotherAtelier(t *testing.T) string {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(failOnWrite{t}, nil))
	eng := must(engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db"), DeferSync: true, Agents: []*agent.Agent{worker()}, Logger: logger}))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	served := make(chan error)
	go func() { served <- handlers.New(eng, handlers.Config{Logger: logger}).Serve(t.Context(), listener) }()
	t.Cleanup(func() { require.NoError(t, errors.Join(<-served, eng.Close())) })
	return "http://" + listener.Addr().String()
}

// worker is testdata/langgraph/worker.py in Go.
func worker() *agent.Agent {
	dig := tool.New("dig", "Digs until it is stopped.", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	pay := tool.New("pay", "Pays an amount.", func(_ context.Context, args struct {
		Amount int `json:"amount"`
	}) (string, error) {
		return fmt.Sprint("paid ", args.Amount), nil
	})
	propose := tool.New("propose", "Asks for a yes or no, and then for a colour.", func(ctx context.Context, _ struct{}) (string, error) {
		answer, err := graph.Pause[agent.Approval](ctx, agent.ApprovalRequest{Type: agent.ApprovalType, Action: "Paint the shed"})
		if err != nil {
			return "", err
		}
		colour, err := graph.Pause[string](ctx, map[string]string{"question": "Which colour?"})
		return fmt.Sprintf("approved=%t colour=%s", answer.Approved, colour), err
	})
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		var told, results []string
		for _, m := range req.Messages {
			switch m.Role {
			case llm.Human:
				told, results = append(told, m.Text), nil
			case llm.Tool:
				results = append(results, m.Text)
			default:
			}
		}
		switch job := told[len(told)-1]; {
		case job == "fail":
			return llm.Message{}, errors.New("the shed is on fire")
		case len(results) > 0:
			return scripted.Say(strings.Join(results, "; ")), nil
		case job == "pay":
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(job, `{"amount":1}`), scripted.Call(job, `{"amount":2}`)}}, nil
		case job == "dig", job == "propose":
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(job, `{}`)}}, nil
		}
		return scripted.Say("heard " + strings.Join(told, ", ")), nil
	})
	return must(agent.New(agent.Config{Name: "worker", Model: model, Tools: []tool.Tool{dig, pay, propose}, Gates: map[string]agent.Gate{"pay": {}}}))
}
