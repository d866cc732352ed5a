package handlers

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
)

// CheckOrigin refuses what is no origin as a browser sends it. There is no wildcard, which would let any site approve requests.
func CheckOrigin(origin string) error {
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || strings.Contains(origin, "*") || origin != strings.ToLower(u.Scheme+"://"+u.Host) {
		return fmt.Errorf("%q is no origin: write a scheme and a host in lower case, with no path or wildcard, as in http://localhost:3000", origin)
	}
	return nil
}

// invited reports whether a request to an API comes from a page of one of the origins.
func invited(c echo.Context, origins []string) bool {
	origin := c.Request().Header.Get("Origin")
	return slices.Contains(origins, origin) && CheckOrigin(origin) == nil && !isPage(c)
}

func allowOrigins(origins []string) echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		Skipper:         func(c echo.Context) bool { return !invited(c, origins) },
		AllowOriginFunc: func(string) (bool, error) { return true, nil },
		ExposeHeaders:   []string{"Content-Location", "Location", "X-Pagination-Total", "X-Pagination-Next", "X-Studio-Run-Id"},
		MaxAge:          600,
	})
}
