//go:build cgo

package models

import (
	"errors"

	"github.com/mattn/go-sqlite3"
)

// resultCode returns the first error of SQLite's in err, with its primary code, or 0.
func resultCode(err error) (int, error) {
	if cause, ok := errors.AsType[sqlite3.Error](err); ok {
		return int(cause.Code), cause
	}
	return 0, nil
}
