package models

import (
	"regexp"
	"strconv"
	"sync"
)

// dialect chooses between two spellings of a piece of SQL.
func (r Reader) dialect(sqlite, postgres string) string {
	if r.postgres {
		return postgres
	}
	return sqlite
}

// json makes a column of JSON text fit for -> and ->>.
func (r Reader) json(column string) string { return r.dialect(column, "readable_json("+column+")") }

// placeholder takes in what is only there for SQLite's planner, since PostgreSQL would infer a narrower type from it.
var placeholder = regexp.MustCompile(`\?( \+ 0| \|\| '')?`)

// numbered holds PostgreSQL's form of each written-out statement.
var numbered sync.Map

// written returns a written-out statement as the database takes it.
func (r Reader) written(statement string) string {
	if !r.postgres {
		return statement
	}
	if known, ok := numbered.Load(statement); ok {
		return known.(string)
	}
	count := 0
	form := placeholder.ReplaceAllStringFunc(statement, func(string) string {
		count++
		return "$" + strconv.Itoa(count)
	})
	if !limitAtEnd.MatchString(statement) { // of which there may be any number
		numbered.Store(statement, form)
	}
	return form
}

var limitAtEnd = regexp.MustCompile(`LIMIT \d\d+$`)
