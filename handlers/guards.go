package handlers

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/handlers/internal/pages"
	"atelier/web"
)

// contentPolicy lets a page load nothing but the server's own files, and run nothing inline.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard keeps other websites, open in the same browser, from reading or steering the agents.
func guard(cfg Config) echo.MiddlewareFunc {
	origins := http.NewCrossOriginProtection()
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			header, r := c.Response().Header(), c.Request()
			header.Set("Content-Security-Policy", contentPolicy)
			header.Set("X-Content-Type-Options", "nosniff")
			header.Set("Referrer-Policy", "same-origin")

			if len(cfg.Tokens) == 0 && !ownHost(r.Host) { // With tokens, a page under another name has none.
				return refuse(c, fmt.Sprintf("Atelier does not answer to the name %q. Open it as localhost, or by its IP address, or give it ATELIER_TOKEN.", r.Host))
			}
			if origins.Check(r) != nil && !invited(c, cfg.Origins) {
				return refuse(c, "Atelier refuses changes that come from another site. Make this one from the Studio's own page, "+
					"or let that site use the APIs with --allow-origin.")
			}
			return next(c)
		}
	}
}

// isPage tells the Studio's pages from the APIs.
func isPage(c echo.Context) bool {
	path := c.Request().URL.Path
	return slices.Contains(pages.Shortcuts, path) || strings.HasPrefix(path, web.HomePath) || strings.HasPrefix(path, web.LivePath)
}

func refuse(c echo.Context, reason string) error {
	if isPage(c) {
		return c.String(http.StatusForbidden, reason+"\n")
	}
	return echo.NewHTTPError(http.StatusForbidden, reason)
}

// ownHost reports whether a Host header is localhost or an IP address. Any
// other name could be a site that has pointed its own DNS record at this machine.
func ownHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
