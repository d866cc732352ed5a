package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// poolOf returns connections that run setup first, take any string, and name the server's faults.
func poolOf(config *pgx.ConnConfig, setup string, connections int) *sql.DB {
	return bound(sql.OpenDB(connector{stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, setup)
		return err
	}))}), connections)
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, serverFault(err)
	}
	return serverConn{conn.(*stdlib.Conn)}, nil
}

type serverConn struct{ *stdlib.Conn }

func (serverConn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	if text, ok := arg.Value.(string); ok {
		arg.Value = escaped(text)
	}
	return err
}

func (c serverConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.Conn.ExecContext(ctx, query, args)
	return result, serverFault(err)
}

func (c serverConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.Conn.QueryContext(ctx, query, args)
	return serverRows{rows}, serverFault(err)
}

type serverRows struct{ driver.Rows }

func (r serverRows) Next(columns []driver.Value) error {
	switch err := r.Rows.Next(columns); {
	case err == io.EOF: //nolint:errorlint // database/sql compares it so too
		return err
	case err != nil:
		return serverFault(err)
	}
	for i, column := range columns {
		if text, ok := column.(string); ok && strings.Contains(text, byteMark) {
			columns[i] = unescaped(text)
		}
	}
	return nil
}

// byteMark is a code point that Unicode keeps for a program's own use. PostgreSQL's text holds
// neither a NUL nor a byte that is not UTF-8, so each of those is stored as this mark and two
// hex digits, as are the bytes of the mark itself. This is part of the format.
const byteMark = "\uffff"

func escaped(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") && !strings.Contains(text, byteMark) {
		return text
	}
	var out strings.Builder
	for text != "" {
		letter, size := utf8.DecodeRuneInString(text)
		if letter == 0 || (letter == utf8.RuneError && size == 1) || text[:size] == byteMark {
			size = 1
			out.WriteString(byteMark + hex.EncodeToString([]byte{text[0]}))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func unescaped(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, byteMark)
		if out.WriteString(before); !found {
			return out.String()
		}
		if stored, err := hex.DecodeString(after[:min(2, len(after))]); err == nil && len(stored) == 1 {
			out.Write(stored)
			text = after[2:]
		} else { // another program wrote it
			out.WriteString(byteMark)
			text = after
		}
	}
}
