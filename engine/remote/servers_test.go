package remote_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine/remote/pythontest"
)

func TestOnLangGraphDev(t *testing.T) { runCases(t, langGraphDev(t)) }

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
