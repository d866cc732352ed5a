package engine

import (
	"errors"
	"fmt"

	"atelier/models"
)

// The kinds of refusal, for errors.Is. A refusal's text is written for a person,
// and nothing was changed. Any other error is a fault of the engine or its disk.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
	// ErrConflict says that the thread or request is in no state for this now.
	ErrConflict = errors.New("conflict")
	// ErrOverloaded says that a limit has been reached, and that the same may succeed later.
	ErrOverloaded = errors.New("overloaded")
	// ErrForbidden says that the Caller may not do this.
	ErrForbidden = errors.New("forbidden")
)

// ErrInUse is Open's error while another process has the database.
var ErrInUse = models.ErrInUse

// Why a run's context ends, or its commit is refused.
var (
	errStopped   = errors.New("the run was stopped")
	errShutdown  = errors.New("the engine is closing")
	errLeaseLost = errors.New("the run has ended")
)

type refusal struct {
	kind error
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

func notFound(format string, args ...any) error {
	return &refusal{ErrNotFound, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return &refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

func conflict(format string, args ...any) error {
	return &refusal{ErrConflict, fmt.Sprintf(format, args...)}
}
