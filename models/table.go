package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"gorm.io/gorm/schema"
)

// Building a statement and a row costs GORM several times what running it costs
// SQLite. So the statements of every step are written out, and go straight to GORM's
// connection, whose driver keeps them prepared. They release no held thread, so only
// the code that holds threads may use one for the columns that heldThread.save writes.
// SQLite plans a query anew for each value that could change its plan, as with an
// ORDER BY or a partial index. "? + 0" and "? || ''" keep the value from it.

// exec runs such a statement.
func (tx *Tx) exec(query string, args ...any) (sql.Result, error) {
	return tx.conn.ExecContext(context.Background(), tx.written(query), args...)
}

// do is exec for a caller that needs no result.
func (tx *Tx) do(query string, args ...any) error {
	_, err := tx.exec(query, args...)
	return err
}

// query calls scan for every row of such a statement. On SQLite it is too
// short to be worth interrupting, which would take a goroutine.
func (r Reader) query(scan func(*sql.Rows) error, query string, args ...any) error {
	if err := r.db.Statement.Context.Err(); err != nil {
		return err
	}
	ctx := context.Background()
	if r.postgres { // which may not answer at all
		ctx = r.db.Statement.Context
	}
	rows, err := r.conn.QueryContext(ctx, r.written(query), args...)
	if err != nil {
		return err
	}
	return drain(rows, func() (bool, error) { return true, scan(rows) })
}

// drain calls visit at each row while it asks for more, and closes the rows.
func drain(rows *sql.Rows, visit func() (more bool, _ error)) (err error) {
	defer func() { _ = rows.Close() }() // Err reports what matters
	for more := true; more && err == nil && rows.Next(); {
		more, err = visit()
	}
	return errors.Join(err, rows.Err())
}

// insertKeyed runs an INSERT, and returns the new row's key.
func (tx *Tx) insertKeyed(query string, args ...any) (key int64, _ error) {
	if tx.postgres {
		err := tx.query(func(rows *sql.Rows) error { return rows.Scan(&key) }, query+" RETURNING id", args...)
		return key, err
	}
	result, err := tx.exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// limitOf ends such a statement with a bound on its rows, unless limit is 0.
func limitOf(limit int) string {
	if limit > 0 {
		return " LIMIT " + strconv.Itoa(limit)
	}
	return ""
}

// has reports whether such a statement gives a row.
func (r Reader) has(query string, args ...any) (found bool, _ error) {
	err := r.query(func(*sql.Rows) error { found = true; return nil }, query, args...)
	return found, err
}

// table reads and inserts whole rows with such statements, by GORM's mapping of Row.
type table[Row any] struct {
	// selectAll lacks only its condition. insertRow leaves the key, which is the first field, to the database.
	columns, selectAll, insertRow string
	fields                        []*schema.Field
}

func tableOf[Row any]() func() table[Row] {
	return sync.OnceValue(func() (t table[Row]) {
		mapping, err := schema.Parse(new(Row), &sync.Map{}, schema.NamingStrategy{})
		if err != nil {
			panic(err) // Row is one of this package's
		}
		var columns []string
		for _, field := range mapping.Fields {
			if field.Creatable {
				t.fields, columns = append(t.fields, field), append(columns, field.DBName)
			}
		}
		t.columns = strings.Join(columns, ", ")
		t.selectAll = "SELECT " + t.columns + " FROM " + mapping.Table + " WHERE "
		t.insertRow = "INSERT INTO " + mapping.Table + " (" + strings.Join(columns[1:], ", ") + ") VALUES (?" + strings.Repeat(", ?", len(columns)-2) + ")"
		return t
	})
}

// addresses returns what to scan a row's columns into.
func (t table[Row]) addresses(row *Row) []any {
	value, addresses := reflect.ValueOf(row).Elem(), make([]any, len(t.fields))
	for i, field := range t.fields {
		switch address := value.Field(field.StructField.Index[0]).Addr().Interface().(type) {
		case *[]string:
			addresses[i] = (*jsonList)(address)
		case *Time:
			addresses[i] = (*int64)(address)
		default:
			addresses[i] = address
		}
	}
	return addresses
}

func (t table[Row]) all(r Reader, condition string, args ...any) (found []Row, _ error) {
	err := r.query(func(rows *sql.Rows) error {
		found = append(found, *new(Row))
		return rows.Scan(t.addresses(&found[len(found)-1])...)
	}, t.selectAll+condition, args...)
	return found, err
}

// one returns the only row, or ErrNotFound.
func (t table[Row]) one(r Reader, condition string, args ...any) (row Row, _ error) {
	found, err := t.all(r, condition, args...)
	switch {
	case err != nil:
		return row, err
	case len(found) == 0:
		return row, ErrNotFound
	}
	return found[0], nil
}

// insert returns the new row's key.
func (t table[Row]) insert(tx *Tx, row *Row) (int64, error) {
	return tx.insertKeyed(t.insertRow, t.addresses(row)[1:]...)
}

// jsonList is a column as GORM's JSON serializer keeps it.
type jsonList []string

func (l *jsonList) Scan(column any) error {
	*l = nil
	if text, _ := column.(string); text != "" {
		return json.Unmarshal([]byte(text), l)
	}
	return nil
}

func (l *jsonList) Value() (driver.Value, error) {
	if *l == nil {
		return nil, nil
	}
	data, err := json.Marshal(*l)
	return string(data), err
}
