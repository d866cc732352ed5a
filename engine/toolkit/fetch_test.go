package toolkit_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/toolkit"
)

// local has time for the largest pages on a busy machine.
var local = toolkit.FetchURL{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Timeout: 5 * time.Minute}

func fetch(t *testing.T, f toolkit.FetchURL, address string) (string, error) {
	t.Helper()
	return runTool(t.Context(), f.Tool(), fmt.Sprintf(`{"url":%q}`, address))
}

// siteAt starts a site on a chosen address, or returns nil if the machine lacks it.
func siteAt(t *testing.T, address string) *site {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	if err != nil {
		return nil
	}
	s := unstartedSite(t, respond(200, "text/plain", "inside"))
	require.NoError(t, s.Listener.Close())
	s.Listener = listener
	s.Start()
	return s
}

func TestFetchedPageIsMarkdown(t *testing.T) {
	t.Parallel()
	pages := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/docs/tides", http.StatusFound)
			return
		}
		respond(200, "text/html", `<meta charset=windows-1252><title> Tide
			tables</title><style>p{}</style><script>alert(1)</script><svg><text>icon</text></svg>
			<h1>Caf`+"\xe9"+`</h1><p>See <a href="more">more</a>, <a href="javascript:x()">not this</a>.<img src="data:image/png;base64,AAAA">
			<table><tr><th>Day<th>Height<tr><td>Mon<td>4.2</table>
			<table><tr><td>left<td>right<td><ul><li>item</ul></table>`)(w, r)
	})
	result, err := fetch(t, local, pages.URL+"/old")
	require.NoError(t, err)
	assert.Equal(t, "URL: "+pages.URL+"/docs/tides\nTitle: Tide tables\n\n# Café\n\n"+
		"See [more]("+pages.URL+"/docs/more), not this.\n\n| Day | Height |\n|---|---|\n| Mon | 4.2 |\n\nleft\n\nright\n\n- item", result)
	assert.True(t, local.Tool().Idempotent)
}

func TestFetchByType(t *testing.T) {
	t.Parallel()
	late := `{"a":"` + strings.Repeat("x", 2000) + `é <b>","n":1.10}`
	for _, tc := range []struct{ kind, body, want string }{
		{"application/ld+json", late, late},
		{"text/markdown", "\uFEFF# *Hi* <b>", "\n\n# *Hi* <b>"},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", "日本"},
		{"TEXT/HTML; charset=UTF-8", "<b>é</b>", "**é**"},
		{"", "<html><h1>Hi</h1>", "# Hi"},
		{"text/html", "", "[The page has no text."},
	} {
		result, err := fetch(t, local, newSite(t, respond(200, tc.kind, tc.body)).URL)
		require.NoError(t, err)
		assert.Contains(t, result, tc.want)
	}
}

func TestFetchFailures(t *testing.T) {
	t.Parallel()
	for want, handle := range map[string]http.HandlerFunc{
		"it is application/pdf, and fetch_url reads only": respond(200, "application/pdf", "%PDF"),
		"it is image/png":                   respond(200, "", "\x89PNG\r\n\x1a\n"),
		"the server answered 404 Not Found": http.NotFound,
		"redirects more than 10 times":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
		`compressed as "br"`:                func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Encoding", "br") },
		"the server closed the connection":  func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
		"its HTML cannot be converted":      respond(200, "text/html", strings.Repeat("<div>", 1000)),
	} {
		_, err := fetch(t, local, newSite(t, handle).URL)
		assert.ErrorContains(t, err, want)
	}
	own := newSite(t, http.NotFound).Listener.Addr().String()
	for _, address := range []string{"", own, "ftp://" + own, "file://" + t.TempDir()} {
		_, err := fetch(t, local, address)
		assert.ErrorContains(t, err, "starts with http:// or https://")
	}
}

func TestFetchRefusesLoopbackByAddressOrName(t *testing.T) {
	t.Parallel()
	inside := newSite(t, respond(200, "text/plain", "inside"))
	_, port, err := net.SplitHostPort(inside.Listener.Addr().String())
	require.NoError(t, err)
	siteAt(t, "[::1]:"+port) // so that the name leads only to this test's servers
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		_, err := fetch(t, toolkit.FetchURL{}, "http://"+host+":"+port)
		assert.ErrorContains(t, err, "is a loopback address, and fetch_url reads only public ones", host)
	}
	assert.Empty(t, inside.got())

	result, err := fetch(t, local, "http://localhost:"+port)
	require.NoError(t, err)
	assert.Contains(t, result, "inside")
}

func TestFetchRefusesARedirectOutOfWhatIsAllowed(t *testing.T) {
	t.Parallel()
	inside := siteAt(t, "127.0.0.2:0")
	if inside == nil {
		t.Skip("this machine has no second loopback address")
	}
	_, err := fetch(t, local, newSite(t, http.RedirectHandler(inside.URL, http.StatusFound).ServeHTTP).URL)
	require.ErrorContains(t, err, "127.0.0.2 is a loopback address")
	assert.Empty(t, inside.got())
}

func TestFetchReadsOnThroughALongPage(t *testing.T) {
	t.Parallel()
	whole := strings.Repeat("日本語 text. ", 25)
	pages, f := newSite(t, respond(200, "text/plain", whole)), local
	f.MaxChars = 100
	part := regexp.MustCompile(`(?s)^URL: \S+\n\n(.*?)(?:\n\n\[Characters .* offset (\d+)\.\])?$`)
	var read string
	for offset := "0.0"; offset != ""; {
		result, err := runTool(t.Context(), f.Tool(), fmt.Sprintf(`{"url":%q,"offset":%s}`, pages.URL, offset))
		require.NoError(t, err)
		match := part.FindStringSubmatch(result)
		read, offset = read+match[1], match[2]
	}
	assert.Equal(t, whole, read)
	assert.Len(t, pages.got(), 3)

	_, err := runTool(t.Context(), f.Tool(), fmt.Sprintf(`{"url":%q,"offset":1e30}`, pages.URL))
	assert.ErrorContains(t, err, "past the end of the page, which has 250 characters")
}

func TestFetchStopsAnEndlessCompressedPage(t *testing.T) {
	t.Parallel()
	endless := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		for packed := gzip.NewWriter(w); ; {
			if _, err := io.WriteString(packed, strings.Repeat("a", 1<<16)); err != nil || packed.Flush() != nil {
				return
			}
		}
	})
	f := local
	f.MaxBytes = 1000
	result, err := fetch(t, f, endless.URL)
	require.NoError(t, err)
	assert.Contains(t, result, "\n"+strings.Repeat("a", 1000)+"\n\n[The page goes on, but only its first 1000 bytes can be read.]")
}

func TestFetchGivesUpOnAStalledPage(t *testing.T) {
	t.Parallel()
	stalled := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "<p>")
		_ = http.NewResponseController(w).Flush()
		hang(w, r)
	})
	f := local
	f.Timeout = 100 * time.Millisecond
	_, err := fetch(t, f, stalled.URL)
	assert.ErrorContains(t, err, "its timeout of 100ms passed")
}

func TestSmallPageCannotBecomeAHugeOne(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"spans":  `<table><tr><td colspan=2000000000 rowspan=2000000000>kept</table>`,
		"ragged": "<table><tr><td>kept" + strings.Repeat("<td>", 2000) + strings.Repeat("<tr><td>x", 2000),
		"quotes": strings.Repeat("<blockquote>", 400) + strings.Repeat("kept<br>", 2000),
		"links":  `<base href="/` + strings.Repeat("a", 1<<20) + `/">kept` + strings.Repeat("<a href=a>x</a>", 100),
	} {
		f := local
		f.MaxChars = 1 << 30
		result, err := fetch(t, f, newSite(t, respond(200, "text/html", body)).URL)
		require.NoError(t, err, name)
		assert.True(t, strings.Contains(result, "kept"), name)
		assert.Less(t, len(result), 10*len(body), name)
	}
}
