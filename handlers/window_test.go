package handlers_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var closeBrowser = func() {}

func TestMain(m *testing.M) {
	code := m.Run()
	closeBrowser()
	os.Exit(code)
}

// browser starts the one Chromium that all tests share. chromedp gives it a fresh profile.
var browser = sync.OnceValues(func() (context.Context, error) {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run",
		"disable-background-networking", "disable-component-update", "disable-sync", "disable-extensions",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	// Each tab emulates its own size, so the screen is only what Chromium draws for nobody. With these, a screenshot hangs.
	if os.Getenv("ATELIER_SCREENSHOTS") == "" {
		options = append(options, chromedp.Flag("screen-info", "{100x100}"), chromedp.Flag("kiosk", true), chromedp.Flag("in-process-gpu", true))
	}
	options = append(options, chromedp.Flag("enable-features", "NetworkServiceInProcess2"))
	options = append(options, chromedp.Flag("disable-features", strings.Join([]string{
		// Pages of Chromium's own, which it would load for each window.
		"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "PreloadTopChromeWebUI",
		// Without these a window keeps its process from one page, and one port, to the next.
		"SpareRendererForSitePerProcess", "OriginKeyedProcessesByDefault", "BackForwardCache", "RenderDocument",
	}, ",")))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	closeBrowser = func() {
		if err := chromedp.Cancel(ctx); err != nil {
			log.Print("close Chromium: ", err)
		}
		release()
	}
	return ctx, chromedp.Do(ctx)
})

// window is a browser window that tests use one after another, since a new one
// starts a process, which then has to compile htmx and axe-core.
type window struct {
	ctx context.Context //nolint:containedctx // chromedp's handle on a tab.
	// visited are the addresses for which it may hold session storage.
	visited []string
}

var spare struct {
	sync.Mutex
	windows []*window
}

// takeWindow lends the test a blank window that has never been at addr.
func takeWindow(t *testing.T, addr string) *window {
	t.Helper()
	w := spareWindow(addr)
	if w == nil {
		w = newWindow(t)
	}
	w.visited = append(w.visited, addr)
	t.Cleanup(func() {
		if t.Failed() {
			_ = chromedp.Cancel(w.ctx) // it may be in any state
			return
		}
		w.clear(t)
		spare.Lock()
		defer spare.Unlock()
		spare.windows = append(spare.windows, w)
	})
	return w
}

func spareWindow(addr string) *window {
	spare.Lock()
	defer spare.Unlock()
	for i, w := range slices.Backward(spare.windows) {
		if !slices.Contains(w.visited, addr) {
			spare.windows = slices.Delete(spare.windows, i, i+1)
			return w
		}
	}
	return nil
}

func newWindow(t *testing.T) *window {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("the browser tests need chromium on the PATH")
		}
		t.Skip("the browser tests need chromium on the PATH")
	}
	shared, err := browser()
	require.NoError(t, err)
	ctx, _ := chromedp.NewContext(shared)
	w := &window{ctx: ctx}
	// chromedp has Chromium report each style sheet, node and request, which no test reads.
	command(t, w, css.Disable, cdp.Empty{})
	command(t, w, dom.Disable, cdp.Empty{})
	command(t, w, network.Disable, cdp.Empty{})
	// Only one window can have the real focus.
	command(t, w, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	command(t, w, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: leaveQuietly})
	return w
}

// leaveQuietly drops the error that htmx logs for a request that leaving the page cuts off.
const leaveQuietly = `addEventListener("beforeunload", () => {
	const log = console.error;
	console.error = (...parts) => String(parts).includes("Failed to fetch") || log(...parts);
})`

// blank serves an empty page. A window that went to about:blank instead would lose its process.
var blank = sync.OnceValue(func() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,">`)
	}))
})

// clear undoes what a test did to the window.
func (w *window) clear(t *testing.T) {
	t.Helper()
	require.NoError(t, chromedp.Do(w.ctx, chromedp.Navigate(blank().URL)))
	command(t, w, page.ResetNavigationHistory, cdp.Empty{})
}

func command[P, R any](t *testing.T, w *window, method cdp.Command[P, R], params P) {
	t.Helper()
	_, err := chromedp.Call(w.ctx, method, params)
	require.NoError(t, err)
}
