package handlers

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
)

// The bounds on a request's body in bytes: of most, and of one that can carry files.
const (
	maxBody   = 4 << 20
	maxUpload = 16 << 20
)

// contentPolicy lets a page load nothing but the server's own files, and run nothing inline.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard keeps other websites, open in the same browser, from reading or steering the agents.
func guard(next echo.HandlerFunc) echo.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		header, r := c.Response().Header(), c.Request()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")

		if !ownHost(r.Host) {
			return c.String(http.StatusForbidden,
				fmt.Sprintf("Atelier does not answer to the name %q. Open it as localhost, or by its IP address.\n", r.Host))
		}
		if origins.Check(r) != nil {
			return c.String(http.StatusForbidden,
				"Atelier refuses changes that come from another site. Make this one from the Studio's own page.\n")
		}
		limit := int64(maxBody)
		if strings.HasPrefix(r.Header.Get("Content-Type"), echo.MIMEMultipartForm) {
			limit = maxUpload
		}
		r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, limit)
		return next(c)
	}
}

// ownHost reports whether a Host header is localhost or an IP address. Any
// other name could be a site that has pointed its own DNS record at this machine.
func ownHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
