package handlers_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var themes = []string{"dark", "light"}

// theme also stills the animations, whose every frame Chromium would draw on the CPU.
func (b *tab) theme(name string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	require.NoError(b.t, err)
}

// shot saves the page in both themes, if ATELIER_SCREENSHOTS names a folder.
func (b *tab) shot(name string) {
	b.t.Helper()
	dir := os.Getenv("ATELIER_SCREENSHOTS")
	if dir == "" {
		return
	}
	require.NoError(b.t, os.MkdirAll(dir, 0o750))
	for _, theme := range themes {
		b.theme(theme)
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), png, 0o600))
	}
}

// phoneScreens is how many screens of a long thread's page get a shot.
const phoneScreens = 3

// scrolledOn moves a thread's page down by a screen, and says whether it could.
const scrolledOn = `String(all("#thread").some((e) => e.scrollTop < (e.scrollBy(0, e.clientHeight), e.scrollTop)))`

// inspect holds the page to axe-core in both themes, and to the width of a
// phone, a tablet and a desktop, with a shot of each.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, size := range [][2]int64{{390, 844}, {1024, 768}, {1440, 900}} {
		b.resize(size[0], size[1])
		assert.Equal(b.t, "fits", b.await(`["html", "main", ".sheet-scroll", ".side", ".scroller", ".tabs"].find((selector) =>
			all(selector).some((e) => e.scrollWidth > e.clientWidth + 1)) ?? "fits"`), "%s scrolls sideways at %d px", name, size[0])
		b.shot(fmt.Sprint(name, "-", size[0]))
		// On a phone the inspector is below the first screen.
		for screen := 2; screen <= phoneScreens && b.await(scrolledOn) == "true"; screen++ {
			b.shot(fmt.Sprint(name, "-", size[0], "-screen", screen))
		}
		b.await(`(all("#thread")[0]?.scrollTo(0, 0), true)`)
	}
	b.audit(name)
}

// mildRulesOff spares axe-core the rules whose findings audit would drop.
const mildRulesOff = `Object.fromEntries(axe._audit.rules.filter((r) => ["minor", "moderate"].includes(r.impact)).map((r) => [r.id, {enabled: false}]))`

// audit fails on what axe-core calls serious or critical. ATELIER_TEST_AXE is the path of axe.min.js.
func (b *tab) audit(name string) {
	b.t.Helper()
	path := os.Getenv("ATELIER_TEST_AXE")
	if path == "" {
		require.Empty(b.t, os.Getenv("CI"), "the browser tests need ATELIER_TEST_AXE")
		b.t.Log("not audited, since ATELIER_TEST_AXE is not set:", name)
		return
	}
	if b.await(`typeof axe`) == "undefined" {
		source, err := os.ReadFile(path)
		require.NoError(b.t, err)
		_, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(source)+";true"))
		require.NoError(b.t, err)
	}
	for _, theme := range themes {
		b.theme(theme)
		b.await(`(window.findings = "", axe.run({preload: false, selectors: false, resultTypes: ["violations"], rules: ` + mildRulesOff + `}).then(({violations}) => violations
			.filter((v) => ["serious", "critical"].includes(v.impact))
			.flatMap((v) => v.nodes.slice(0, 5).map((n) => v.id + ": " + n.html.slice(0, 200) + " " + n.failureSummary)).join("\n") || "none", String)
			.then((text) => { window.findings = text; }), true)`)
		assert.Equal(b.t, "none", b.await("window.findings"), "%s in the %s theme", name, theme)
	}
}
