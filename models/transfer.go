package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// tables are those of both dialects, each after any that it refers to.
var tables = []string{
	"threads", "schedules", "firings", "remote_stops", "budgets", "usages", "runs", "payloads", "prompts",
	"checkpoints", "calls", "file_changes", "items", "requests", "notifications", "deliveries", "events",
}

// A statement of a transfer ends at whichever of these it reaches first.
const (
	transferValues = 8192
	transferBytes  = 8 << 20
)

// Transfer puts all rows of a file, which no process may have, into a PostgreSQL
// database that has none and no copy at work. It is one commit.
func Transfer(ctx context.Context, path, url string) (err error) {
	if err := errors.Join(requireFile(path, "name the file to copy from"), CheckAddress(url)); err != nil {
		return err
	}
	if !IsShared(url) {
		return errors.New("the database to copy to is no PostgreSQL URL: write " + urlForm)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no database at %s: check the path", path)
	}
	from, err := Open(ctx, path, Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	to, err := Open(ctx, url, Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	return to.Write(ctx, func(tx *Tx) error {
		if err := tx.requireEmpty(); err != nil {
			return fmt.Errorf("database %s: %w", Name(url), err)
		}
		if err := from.Snapshot(ctx, tx.transferAll); err != nil {
			return err
		}
		if err := tx.do("ANALYZE " + strings.Join(tables, ", ")); err != nil {
			return err
		}
		// The file's process counts as a copy that has died, so that the others take up its runs.
		return tx.do("INSERT INTO copies (id, slots, expires) VALUES ('', 0, 'epoch') ON CONFLICT DO NOTHING")
	})
}

func (tx *Tx) requireEmpty() error {
	if err := tx.do("LOCK TABLE copies, " + strings.Join(tables, ", ") + " IN EXCLUSIVE MODE"); err != nil {
		return err
	}
	if serving, err := tx.has("SELECT 1 FROM copies WHERE expires >= now()"); err != nil {
		return err
	} else if serving {
		return errors.New("Atelier is running on it: stop every copy first") //nolint:staticcheck // it is a name
	}
	for _, table := range tables {
		if table == "schedules" { // a server that only started has left them
			continue
		}
		if used, err := tx.has("SELECT 1 FROM " + table + " LIMIT 1"); err != nil {
			return err
		} else if used {
			return fmt.Errorf("it already has %s, and two databases cannot be merged: choose an empty one", table)
		}
	}
	return tx.do("DELETE FROM schedules")
}

func (tx *Tx) transferAll(from Reader) error {
	for _, table := range tables {
		if err := tx.transfer(from, table); err != nil {
			return fmt.Errorf("copying the %s failed, so nothing was copied: %w", table, err)
		}
	}
	return nil
}

func (tx *Tx) transfer(from Reader, table string) error {
	var columns []string
	var batch []any
	size := 0
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		rows := make([]any, 0, len(batch)/len(columns))
		for row := range slices.Chunk(batch, len(columns)) {
			rows = append(rows, row)
		}
		statement := "INSERT INTO " + table + " (" + strings.Join(columns, ", ") + ") VALUES ?" + strings.Repeat(", ?", len(rows)-1)
		batch, size = nil, 0
		return tx.db.Exec(statement, rows...).Error
	}
	err := eachRow(from.db.Table(table), func(rows *sql.Rows) (_ bool, err error) {
		if columns, err = rows.Columns(); err != nil {
			return false, err
		}
		values, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		if err := rows.Scan(into...); err != nil {
			return false, err
		}
		for _, value := range values {
			text, _ := value.(string)
			size += len(text)
		}
		if batch = append(batch, values...); len(batch) >= transferValues || size >= transferBytes {
			err = flush()
		}
		return true, err
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return err
	}
	return tx.continueKeys(from, table)
}

// continueKeys keeps a new row from taking a key that the file has given, even to a row that it has since deleted.
func (tx *Tx) continueKeys(from Reader, table string) error {
	if keyed, err := from.exists("SELECT 1 FROM pragma_table_info(?) WHERE name = 'id'", table); err != nil || !keyed {
		return err
	}
	var last int64
	err := from.db.Raw("SELECT max(coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0), coalesce(max(id), 0)) FROM "+table, table).Row().Scan(&last)
	if err != nil {
		return err
	}
	return tx.do("SELECT setval(pg_get_serial_sequence(?, 'id'), ?, false)", table, last+1)
}
