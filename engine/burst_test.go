package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/llm"
)

func TestRunsThatCannotStartKeepNoOtherFromStarting(t *testing.T) {
	t.Parallel()
	r := newFileRig(t, solo(parrot()))
	db := must(sql.Open("sqlite3", r.config.DB))
	_, err := db.ExecContext(r.ctx, `CREATE TRIGGER damage AFTER INSERT ON runs WHEN new.id <= 40
		BEGIN UPDATE runs SET context = '{' WHERE id = new.id; END`)
	require.NoError(t, errors.Join(err, db.Close()))
	for range 40 {
		r.start("damaged")
	}
	r.rests(r.start("sound"), engine.ThreadIdle)
}

// dripper is a model that writes a chunk whenever its request's channel gives one, and never ends.
type dripper map[string]chan string

func (dripper) Name() string { return "test:dripper" }

func (d dripper) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	for {
		select {
		case text := <-d[req.Messages[0].Text]:
			emit(llm.Chunk{Text: text})
		case <-ctx.Done():
			return llm.Message{}, ctx.Err()
		}
	}
}

func TestTheTokensOfManyRepliesAreSavedWhileNoneEnds(t *testing.T) {
	t.Parallel()
	const replies = 150
	model, threads := dripper{}, map[string]string{}
	for i := range replies {
		model[strconv.Itoa(i)] = make(chan string, 1)
	}
	r := newRig(t, solo(model))
	for name := range model {
		threads[name] = r.start(name)
	}
	saved := func(thread string) string {
		var text strings.Builder
		for _, event := range must(r.Events(r.ctx, thread, 0, 0)) {
			for _, chunk := range event.Chunks {
				text.WriteString(chunk.Text)
			}
		}
		return text.String()
	}
	want := ""
	for round, word := range []string{"one ", "two ", "three "} {
		for _, chunks := range model {
			chunks <- word
		}
		if want += word; round == 2 { // with its tokens waiting among the others'
			require.NoError(t, r.DeleteThread(r.ctx, threads["0"]))
			delete(threads, "0")
		}
		for _, thread := range threads {
			r.until(thread, func() bool { return len(saved(thread)) >= len(want) })
			assert.Equal(t, want, saved(thread))
		}
	}
}
