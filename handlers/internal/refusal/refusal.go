// Package refusal gives an error its HTTP status, the same on every surface.
package refusal

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/stream"
)

// Of returns an error's status and what a client may be told. With 500, the
// error is the server's own failure, for its log.
func Of(err error) (status int, reason string) {
	if refused, ok := errors.AsType[*echo.HTTPError](err); ok {
		reason, _ = refused.Message.(string)
		return refused.Code, reason
	}
	switch {
	case errors.Is(err, engine.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, engine.ErrInvalid):
		status = http.StatusUnprocessableEntity
	case errors.Is(err, engine.ErrForbidden):
		status = http.StatusForbidden
	case errors.Is(err, engine.ErrConflict):
		status = http.StatusConflict
	case errors.Is(err, engine.ErrOverloaded):
		status = http.StatusTooManyRequests
	case errors.Is(err, stream.ErrCursor):
		status = http.StatusBadRequest
	case engine.StorageFault(err) != nil:
		return http.StatusServiceUnavailable, engine.StorageFault(err).Error()
	default:
		return http.StatusInternalServerError, "Something went wrong in Atelier. Its log has the cause."
	}
	return status, err.Error()
}
