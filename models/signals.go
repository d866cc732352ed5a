package models

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// listenCheck is how long a listener hears nothing before it asks whether the server is still there.
const listenCheck = 5 * time.Second

// Notify sends a text of under 8,000 bytes to every copy that listens, this one too.
func (s *Server) Notify(ctx context.Context, text string) error {
	_, err := s.upkeep.ExecContext(ctx, "SELECT pg_notify($1, $2)", s.channel, text)
	return err
}

// Listen calls hear with each text until the connection breaks or ctx ends. It calls begun once it misses none.
func (s *Server) Listen(ctx context.Context, begun func(), hear func(string)) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return serverFault(err)
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }() // it has mostly broken
	if _, err = conn.Exec(ctx, "LISTEN "+s.channel); err == nil {
		begun()
	}
	for err == nil {
		err = within(ctx, listenCheck, func(ctx context.Context) error {
			news, err := conn.WaitForNotification(ctx)
			if news != nil {
				hear(news.Payload)
			}
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = within(ctx, listenCheck, conn.Ping)
		}
	}
	return serverFault(err)
}

func within(ctx context.Context, limit time.Duration, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return fn(ctx)
}
