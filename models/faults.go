package models

import (
	"errors"
	"fmt"
)

// The faults of the database itself, for errors.Is on what Fault returns.
var (
	// ErrUnwritable is a fault that may pass, after which the same write can succeed.
	ErrUnwritable = errors.New("the database cannot be written")
	ErrDamaged    = errors.New("the database is damaged")
)

// SQLite's primary result codes.
const (
	codeBusy     = 5
	codeReadOnly = 8
	codeIO       = 10
	codeCorrupt  = 11
	codeFull     = 13
	codeNotADB   = 26
)

type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// Fault returns what is wrong with the database, its disk or its server, and the fix, if that is the cause of err. Otherwise it returns nil.
func Fault(err error) error {
	if known, ok := errors.AsType[fault](err); ok {
		return known
	}
	explain := func(kind, cause error, fix string) error { return fault{fmt.Errorf("%w (%w): %s", kind, cause, fix)} }
	switch code, cause := resultCode(err); code {
	case codeFull, codeIO:
		return explain(ErrUnwritable, cause, "make room on its disk")
	case codeBusy:
		return explain(ErrUnwritable, cause, "end the transaction of the program that has it open, such as a sqlite3 shell")
	case codeReadOnly:
		return explain(ErrUnwritable, cause, "let this user write to the file and its folder")
	case codeCorrupt:
		return explain(ErrDamaged, cause, restoreAdvice)
	case codeNotADB:
		return explain(ErrDamaged, cause, "choose a file that Atelier made, or a new one")
	}
	return nil
}

const restoreAdvice = "keep a copy, then restore a backup or try sqlite3's .recover"

// Damaged is the fault of rows that SQLite can read, but that cannot be what was written.
func Damaged(what string) error {
	return fault{fmt.Errorf("%w (%s): %s", ErrDamaged, what, restoreAdvice)}
}

// explained is err, or its Fault if it has one.
func explained(err error) error {
	if fault := Fault(err); fault != nil {
		return fault
	}
	return err
}
