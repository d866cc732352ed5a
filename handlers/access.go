package handlers

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/static"
	"atelier/web"
)

// openRoutes need no token. Any other route, present or future, does.
var openRoutes = []string{"GET /", "GET /ok", "GET " + static.Prefix + "*", "GET " + web.SignInPath, "POST " + web.SignInPath, "POST " + web.SignOutPath}

// chatRoutes are all that a token which is limited to chatting may use. The engine bounds what they do for it.
var chatRoutes = []string{
	"GET /info", "GET /openapi.json", "POST /assistants/search", "POST /assistants/count",
	"GET /assistants/:assistant_id", "GET /assistants/:assistant_id/graph", "GET /assistants/:assistant_id/schemas",

	"POST /threads", "POST /threads/search", "POST /threads/count", "GET /threads/:thread_id", "PATCH /threads/:thread_id",
	"GET /threads/:thread_id/state", "GET /threads/:thread_id/state/:checkpoint_id", "POST /threads/:thread_id/state/checkpoint",
	"GET /threads/:thread_id/history", "POST /threads/:thread_id/history",

	"POST /runs", "POST /runs/wait", "POST /runs/stream",
	"POST /threads/:thread_id/runs", "POST /threads/:thread_id/runs/wait", "POST /threads/:thread_id/runs/stream",
	"GET /threads/:thread_id/runs", "GET /threads/:thread_id/runs/:run_id", "GET /threads/:thread_id/runs/:run_id/join",
	"GET /threads/:thread_id/runs/:run_id/stream", "POST /threads/:thread_id/runs/:run_id/cancel",

	"POST /studio/agents/:name/runs", "POST /studio/agents/:name/runs/stream",
	"GET /studio/agents/:name/threads/:thread_id/state", "GET /studio/agents/:name/threads/:thread_id/history",
}

// access lets in those who have a token. With no tokens it lets in everyone.
type access struct {
	engine *engine.Engine
	tokens []Token
	tries  *tries
}

func (a *access) admit(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		route := c.Request().Method + " " + c.Path()
		if len(a.tokens) == 0 || slices.Contains(openRoutes, route) {
			return next(c)
		}
		token, err := a.identify(c)
		if err != nil && isPage(c) {
			return askToSignIn(c, err)
		} else if err != nil {
			c.Response().Header().Set("WWW-Authenticate", "Bearer")
			return err
		}
		ctx := engine.WithCaller(c.Request().Context(), token.Caller)
		c.SetRequest(c.Request().WithContext(ctx))
		if !token.ChatOnly {
			return next(c)
		}
		if !slices.Contains(chatRoutes, route) {
			return refuse(c, "A token that is limited to chatting cannot use this route. Use one with full rights.")
		}
		if err := a.engine.Permit(ctx, c.Param("thread_id")); err != nil {
			return err
		}
		return next(c)
	}
}

// identify takes a header on any route, and the cookie only on a page.
func (a *access) identify(c echo.Context) (*Token, error) {
	var shown []string
	if key := c.Request().Header.Get("X-Api-Key"); key != "" {
		shown = append(shown, key)
	}
	if scheme, key, _ := strings.Cut(c.Request().Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		shown = append(shown, strings.TrimSpace(key))
	}
	var found *Token
	for _, secret := range shown { // An SDK may add a key of its own from the environment.
		found = cmp.Or(found, match(a.tokens, secret, secretOf))
	}
	if len(shown) > 0 {
		return found, a.tries.judge(c, found)
	}
	cookie, err := c.Cookie(sessionName(c))
	if err != nil || !isPage(c) {
		return nil, echo.NewHTTPError(http.StatusUnauthorized, "This server needs a token. Send it as x-api-key or as a bearer token, or set ATELIER_TOKEN for a command.")
	}
	found = matchSession(a.tokens, cookie.Value)
	if err = a.tries.judge(c, found); err != nil { // Open tabs would otherwise use up the address's tries.
		setSession(c, "", signedOut)
	}
	return found, err
}
