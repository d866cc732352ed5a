package handlers

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"atelier/handlers/internal/refusal"
	"atelier/web"
)

const sessionLife = 30 * 24 * time.Hour

// sessionName tells servers on one machine apart, since a cookie goes to every port.
func sessionName(c echo.Context) string {
	return fmt.Sprintf("atelier_session_%08x", crc32.ChecksumIEEE([]byte(c.Request().Host)))
}

func setSession(c echo.Context, value string, life time.Duration) {
	c.SetCookie(&http.Cookie{
		Name: sessionName(c), Value: value, Path: web.HomePath, MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.Scheme() == "https",
	})
}

func (a *access) mount(router *echo.Echo) {
	router.GET(web.SignInPath, a.showSignIn)
	router.POST(web.SignInPath, a.signIn)
	router.POST(web.SignOutPath, func(c echo.Context) error {
		setSession(c, "", signedOut)
		return c.Redirect(http.StatusSeeOther, web.SignInPath)
	})
}

// signedOut is the life that deletes a cookie.
const signedOut = -time.Second

func fromHTMX(c echo.Context) bool { return c.Request().Header.Get("HX-Request") != "" }

// askToSignIn leaves a page that has sent a form as it is, with what was typed.
func askToSignIn(c echo.Context, cause error) error {
	r := c.Request()
	status, _ := refusal.Of(cause)
	if r.Method != http.MethodGet || strings.HasPrefix(r.URL.Path, web.LivePath) || r.URL.Path == web.CountPath {
		return show(c, status, web.Reason("You are not signed in. Sign in from another tab, and try again."))
	}
	to := web.SignInPath + "?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()
	if fromHTMX(c) {
		c.Response().Header().Set("HX-Redirect", to)
		return c.NoContent(status)
	}
	return c.Redirect(http.StatusFound, to)
}

// nextPage is where to go once signed in, which is always a page of the Studio.
func nextPage(c echo.Context) string {
	next, err := url.Parse(c.QueryParam("next"))
	if err != nil || !strings.HasPrefix(path.Clean(next.Path), web.HomePath) || next.Path == web.SignInPath {
		return web.HomePath
	}
	return (&url.URL{Path: path.Clean(next.Path), RawQuery: next.Query().Encode()}).RequestURI()
}

// showSignIn answers the page's own second request too. A link from another
// site brings no strict cookie, and that request finds out whether the browser has one.
func (a *access) showSignIn(c echo.Context) error {
	_, err := a.identify(c)
	switch in := err == nil || len(a.tokens) == 0; {
	case fromHTMX(c) && in:
		c.Response().Header().Set("HX-Redirect", nextPage(c))
		return c.NoContent(http.StatusOK)
	case fromHTMX(c):
		return c.NoContent(http.StatusNoContent)
	case in:
		return c.Redirect(http.StatusFound, nextPage(c))
	}
	return show(c, http.StatusOK, web.SignIn(nextPage(c), ""))
}

func (a *access) signIn(c echo.Context) error {
	found := match(a.tokens, strings.TrimSpace(c.Request().PostFormValue("token")), secretOf)
	err := a.tries.judge(c, found)
	if err == nil && found.ChatOnly {
		err = echo.NewHTTPError(http.StatusForbidden, "That token is limited to chatting through the APIs. The Studio needs one with full rights.")
	}
	if err != nil {
		status, reason := refusal.Of(err)
		return show(c, status, web.SignIn(nextPage(c), reason))
	}
	setSession(c, found.session(time.Now().Add(sessionLife).Unix()), sessionLife)
	return c.Redirect(http.StatusSeeOther, nextPage(c))
}

func show(c echo.Context, status int, page templ.Component) error {
	c.Response().Header().Set("Cache-Control", "no-store")
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(c.Response(), c.Request())
	return nil
}
