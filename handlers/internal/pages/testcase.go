package pages

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine/testcase"
)

func (s *studio) saveAsTest(c echo.Context) error {
	name, content, err := testcase.FromThread(c.Request().Context(), s.engine, c.Param("id"))
	if err != nil {
		return err
	}
	offerAs(c, name)
	return c.Blob(http.StatusOK, "application/yaml", content)
}
