package models

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"atelier/models/dbtest"
)

func openUntilEnd(t *testing.T, address string) *DB {
	t.Helper()
	db := open(t, address)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func createThread(t *testing.T, db *DB, thread Thread) Thread {
	t.Helper()
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.CreateThread(&thread) }))
	return thread
}

func TestBothDialectsHaveTheSameTables(t *testing.T) {
	server, file := openUntilEnd(t, dbtest.Postgres(t)), openUntilEnd(t, dbtest.File(t))
	list := func(db *DB, query string, args ...any) (names []string) {
		require.NoError(t, db.readers.Raw(query, args...).Scan(&names).Error)
		return names
	}
	assert.ElementsMatch(t, tables, list(file, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('sqlite_sequence', ?)", versionTable), "a transfer would leave one out")
	for _, table := range tables {
		assert.Equal(t, list(file, "SELECT name || ' ' || replace(lower(type), 'integer', 'bigint') FROM pragma_table_info(?) ORDER BY cid", table),
			list(server, `SELECT column_name || ' ' || data_type FROM information_schema.columns
				WHERE table_schema = current_schema() AND table_name = ? ORDER BY ordinal_position`, table))
		assert.ElementsMatch(t, list(file, "SELECT name FROM pragma_index_list(?) WHERE origin = 'c'", table),
			list(server, "SELECT indexname FROM pg_indexes WHERE schemaname = current_schema() AND tablename = ? AND indexname !~ '_p{0,1}key$'", table))
	}
}

func TestCopiesThatStartAtOnceMigrateOnce(t *testing.T) {
	url := dbtest.Postgres(t)
	var copies errgroup.Group
	for range 6 {
		copies.Go(func() error {
			db, err := Open(t.Context(), url, Options{})
			if err != nil {
				return err
			}
			return db.Close()
		})
	}
	require.NoError(t, copies.Wait())
	assert.Equal(t, 1, dbtest.Value[int](t, url, "SELECT count(*) FROM schema_versions WHERE version_id = 1"))

	dbtest.Exec(t, url, "INSERT INTO schema_versions (version_id, is_applied) VALUES (2000, TRUE)")
	_, err := Open(t.Context(), url, Options{})
	require.ErrorContains(t, err, "upgrade Atelier")
}

var awkwardTexts = []string{"", "a\x00b", "\x00", "\xff\xfe", "caf\xc3", "\uffff", "\uffff00", "\uffff\x00\uffffef", "\ufffd", `\u0000 $1 ? '`, "é😀"}

func TestAnyTextComesBackTheSame(t *testing.T) {
	db := openUntilEnd(t, dbtest.New(t))
	for i, text := range awkwardTexts {
		made := createThread(t, db, Thread{UUID: fmt.Sprint(i), Title: text})
		var key int64
		require.NoError(t, db.Write(t.Context(), func(tx *Tx) (err error) {
			key, err = tx.AddPayload(made.ID, []byte(text))
			return errors.Join(err, tx.PutItem("n"+text, text, []byte(text)))
		}))
		r := db.Read(t.Context())
		thread, threadErr := r.Thread(made.ID)
		item, itemErr := r.Item("n"+text, text)
		payloads, err := r.Payloads([]int64{key})
		require.NoError(t, errors.Join(threadErr, itemErr, err))
		assert.Equal(t, []string{text, text, text, text}, []string{thread.Title, item.Key, item.Value, string(payloads[0].Body)})
	}
}

func FuzzEscapedText(f *testing.F) {
	for _, text := range awkwardTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := escaped(text)
		assert.Equal(t, stored, strings.ToValidUTF8(strings.ReplaceAll(stored, "\x00", ""), ""))
		assert.Equal(t, text, unescaped(stored))
	})
}

func TestASearchReadsEveryMessageAndTakesWordsLiterally(t *testing.T) {
	db := openUntilEnd(t, dbtest.New(t))
	for uuid, content := range map[string]string{"nul": `cede \u0000 \ud800`, "path": `cede C:\\udev\\lib \\udf`, "tag": `\u003cb\u003e \"hi\"`, "cedar": `Émile's CEDAR (a+b) [x] c:\\dir`} {
		made := createThread(t, db, Thread{UUID: uuid})
		require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
			return failure(tx.AddPayload(made.ID, []byte(`{"type":"human","content":"`+content+`"}`)))
		}))
	}
	for word, want := range map[string]int{"cedar": 1, "éMILE": 1, "(a+b)": 1, "[x]": 1, `c:\dir`: 1, "c.dar": 0, "***": 0, "^": 0, "cede": 2, `\udev\lib`: 1, "<B>": 1, `"hi"`: 1, "content": 0} {
		found, err := db.Read(t.Context()).RootThreads(ThreadFilter{Words: []string{word}}, 0)
		require.NoError(t, err, word)
		assert.Len(t, found, want, word)
	}
}

func TestKeysPassThirtyTwoBits(t *testing.T) {
	url := dbtest.Postgres(t)
	db := openUntilEnd(t, url)
	dbtest.Exec(t, url, "ALTER TABLE threads ALTER id RESTART 5000000000")
	made := createThread(t, db, Thread{UUID: "a"})
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.AddEvents(made.ID, make([]Event, 1)) }))
	events, err := db.Read(t.Context()).Events(5_000_000_000, 0, 0)
	require.NoError(t, err)
	assert.Len(t, events, 1)
}

func TestWritesToOneTreeTakeTurnsAcrossCopies(t *testing.T) {
	url := dbtest.Postgres(t)
	copies := []*DB{openUntilEnd(t, url), openUntilEnd(t, url)}
	root := createThread(t, copies[0], Thread{UUID: "root"})
	task := createThread(t, copies[0], Thread{UUID: "task", ParentID: root.ID, RootID: root.ID})
	var writes errgroup.Group
	for i := range 60 {
		order := []int64{root.ID, task.ID}
		if i%3 == 0 {
			slices.Reverse(order)
		}
		writes.Go(func() error {
			return copies[i%2].Write(t.Context(), func(tx *Tx) error {
				return errors.Join(tx.AddEvents(order[0], make([]Event, 1)), tx.AddEvents(order[1], make([]Event, 1)))
			})
		})
	}
	require.NoError(t, writes.Wait())
	assert.Equal(t, "60 60", dbtest.Value[string](t, url, "SELECT string_agg(last_event::text, ' ') FROM threads"))
}

func TestAPausedWriteHoldsUpOnlyItsTreeAndNotForLong(t *testing.T) {
	url := dbtest.Postgres(t)
	paused, err := Open(t.Context(), url, Options{MaxPause: time.Second})
	require.NoError(t, err)
	defer func() { require.NoError(t, paused.Close()) }()
	other := openUntilEnd(t, url)
	held, free := createThread(t, other, Thread{UUID: "held"}), createThread(t, other, Thread{UUID: "free"})
	log := func(id int64) func(*Tx) error {
		return func(tx *Tx) error { return tx.AddEvents(id, make([]Event, 1)) }
	}
	err = paused.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(log(held.ID)(tx), other.Write(t.Context(), log(free.ID)), other.Write(t.Context(), log(held.ID)))
	})
	require.ErrorIs(t, err, ErrUnwritable)
	assert.Equal(t, 2, dbtest.Value[int](t, url, "SELECT count(*) FROM events"))
}

func TestWritesThatWaitForALockLeaveConnectionsToOthers(t *testing.T) {
	url := dbtest.Postgres(t)
	db, holder := openUntilEnd(t, url), openUntilEnd(t, url)
	held := createThread(t, db, Thread{UUID: "held"})
	var waiting errgroup.Group
	require.NoError(t, holder.Write(t.Context(), func(tx *Tx) error {
		require.NoError(t, failure(tx.Thread(held.ID)))
		var begun sync.WaitGroup
		for range writeConnections {
			begun.Add(1)
			done := sync.OnceFunc(begun.Done)
			waiting.Go(func() error {
				return db.Write(t.Context(), func(tx *Tx) error {
					done()
					return tx.AddEvents(held.ID, make([]Event, 1))
				})
			})
		}
		begun.Wait()
		createThread(t, db, Thread{UUID: "unrelated"})
		impatient, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, db.Write(impatient, func(tx *Tx) error {
			cancel()
			return failure(tx.Thread(held.ID))
		}), context.Canceled)
		return nil
	}))
	require.NoError(t, waiting.Wait())
	assert.Equal(t, writeConnections, dbtest.Value[int](t, url, "SELECT count(*) FROM events"))
}

func TestAWriteThatIsGivenUpDoesNotWaitBehindOtherBlockedOnes(t *testing.T) {
	url := dbtest.Postgres(t)
	db, holder := openUntilEnd(t, url), openUntilEnd(t, url)
	held := createThread(t, db, Thread{UUID: "held"})
	release, err := db.server.trees.take(t.Context(), blockedWrites)
	require.NoError(t, err)
	require.NoError(t, holder.Write(t.Context(), func(tx *Tx) error {
		require.NoError(t, failure(tx.Thread(held.ID)))
		impatient, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.ErrorIs(t, db.Write(impatient, func(tx *Tx) error {
			defer cancel() // once the lock has kept it out
			return failure(tx.Thread(held.ID))
		}), context.Canceled)
		return nil
	}))
	release()
	assert.Empty(t, db.server.trees.byKey)
}

func TestARunningCopyOutlastsAMigrationThatAddsAColumn(t *testing.T) {
	url := dbtest.Postgres(t)
	db := openUntilEnd(t, url)
	createThread(t, db, Thread{UUID: "a", Status: "busy"})
	read := func() error { return failure(db.ReadPatiently().BusyThreads()) }
	write := func() error {
		return db.Write(t.Context(), func(tx *Tx) error { return failure(tx.BusyThreads()) })
	}
	require.NoError(t, errors.Join(read(), write()))
	dbtest.Exec(t, url, "ALTER TABLE threads ADD later TEXT NOT NULL DEFAULT ''")
	require.ErrorIs(t, write(), ErrUnwritable, "which a run repeats")
	require.NoError(t, errors.Join(read(), write()))
}

func TestATreeIsFoundByItsIndexAmongManyRoots(t *testing.T) {
	url := dbtest.Postgres(t)
	db := openUntilEnd(t, url)
	root := createThread(t, db, Thread{UUID: "root"})
	dbtest.Exec(t, url, `INSERT INTO threads SELECT (jsonb_populate_record(t, jsonb_build_object('id', n + 1, 'uuid', n))).*
		FROM threads t, generate_series(1, 10000) n; ANALYZE threads`)
	var plan []string
	require.NoError(t, db.readers.Raw("EXPLAIN "+withTree+"SELECT id FROM tree", root.ID).Scan(&plan).Error)
	assert.Contains(t, strings.Join(plan, "\n"), "threads_by_parent")
	assert.NotContains(t, strings.Join(plan, "\n"), "Seq Scan")
}

func TestRequestsAreFoundInAnyCase(t *testing.T) {
	db := openUntilEnd(t, dbtest.New(t))
	made := createThread(t, db, Thread{UUID: "a", Title: "Ärger im Büro"})
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error {
		return tx.CreateRequest(&Request{UUID: "r", ThreadID: made.ID, RootID: made.ID, Agents: []string{"lead"}, Value: `{"to":"Øst 100%"}`})
	}))
	for word, want := range map[string]int{"Ärger": 1, "ärger": 1, "øST": 1, "100%": 1, "1_0": 0, "LEAD": 1, "IM": 1, "l%d": 0, "le!ad": 0} {
		found, err := db.Read(t.Context()).Requests(RequestFilter{Words: []string{word}}, NewestRequest, 0, 0)
		require.NoError(t, err)
		assert.Len(t, found, want, word)
	}
}

func TestAWriteLearnsWhatBecameOfACommitThatWasNotAnswered(t *testing.T) {
	url := dbtest.Postgres(t)
	link := dbtest.NewLink(t, url)
	db := openUntilEnd(t, link.URL)
	for i := range 2*writeConnections + 2 { // each pen with a receipt and without
		kept, hash, heard := i%3 != 0, fmt.Sprint("marked-", i), ""
		link.CutAtCommit(hash, kept)
		err := db.Write(t.Context(), func(tx *Tx) error {
			tx.After(func() { heard += "kept" })
			tx.IfLost(func() { heard += "lost" })
			return tx.AddPrompt(hash, nil)
		})
		require.True(t, link.HasCut())
		assert.Equal(t, kept, slices.Contains(prompts(t, db), hash))
		if kept {
			require.NoError(t, err)
			assert.Equal(t, "kept", heard)
		} else {
			require.ErrorIs(t, err, ErrUnwritable)
			assert.Equal(t, "lost", heard)
		}
	}
}

func TestEveryAcknowledgedWriteOutlastsACrashOfTheServerAndNoOtherDoes(t *testing.T) {
	server := dbtest.NewServer(t)
	db := openUntilEnd(t, server.URL)
	ctx, stop := context.WithCancel(t.Context())
	var mu sync.Mutex
	var acknowledged []string
	var writers sync.WaitGroup
	progress := make(chan struct{})
	for w := range 6 {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				hash := fmt.Sprint(w, "-", i)
				if err := db.Write(t.Context(), func(tx *Tx) error { return tx.AddPrompt(hash, nil) }); err != nil {
					assert.ErrorIs(t, err, ErrUnwritable)
					db.server.pause(ctx)
					continue
				}
				mu.Lock()
				acknowledged = append(acknowledged, hash)
				mu.Unlock()
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		})
	}
	for _, mode := range []string{"immediate", "fast", "immediate"} {
		for range 50 {
			<-progress
		}
		server.Stop(mode)
		require.ErrorIs(t, db.Read(ctx).Ping(), ErrUnwritable)
		server.Start()
	}
	stop()
	writers.Wait()
	var kept []string
	require.NoError(t, db.ReadPatiently().db.Raw("SELECT hash FROM prompts ORDER BY hash").Scan(&kept).Error)
	slices.Sort(acknowledged)
	assert.Equal(t, acknowledged, kept)
}

func TestAWrongAddressIsExplainedWithoutItsPassword(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://ann:s3cret@127.0.0.1/db":                     "a mysql:// URL",
		"postgress://ann:s3cret@127.0.0.1/db":                 "a postgress:// URL",
		"postgres//ann:s3cret@127.0.0.1/db":                   "neither a path nor a URL",
		"ann:s3cret@127.0.0.1/db":                             "neither a path nor a URL",
		"postgres://ann@127.0.0.1/db&password=s3cret":         "?option=value",
		"host=127.0.0.1 password=s3cret":                      "neither a path nor a URL",
		`"postgres://ann:s3cret@127.0.0.1/db"`:                "no quotes",
		"postgres:/ann:s3cret@127.0.0.1/db":                   "cannot be read",
		"postgres://ann:s3cret@127.0.0.1:port/db":             "cannot be read",
		"postgres://ann:s3cret%@127.0.0.1/db":                 "percent-encode",
		"postgres://ann:12/s3cret@127.0.0.1/db":               "percent-encode",
		"postgres://ann:12#s3cret@127.0.0.1/db":               "percent-encode",
		"postgres://ann:12?s3cret@127.0.0.1/db":               "percent-encode",
		"postgres://ann:s3cret@127.0.0.1/db?sslmode=whatever": "check the options",
	} {
		err := CheckAddress(address)
		require.ErrorContains(t, err, want, address)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	for _, path := range []string{"a.db", `C:\data\a.db`, "postgres.db", "/srv/user=ann/a.db", `C:\ann@home\a.db`, "/home/ann@corp/a.db"} {
		require.NoError(t, CheckAddress(path))
	}
	assert.Equal(t, "postgres://ann@db.example:5433/shop", Name("postgresql://ann:s3cret@db.example:5433/shop?password=s3cret"))
}

func TestAServerThatRefusesIsExplainedWithoutThePassword(t *testing.T) {
	server := dbtest.NewServer(t)
	closed, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	for _, statement := range []string{
		"CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0", "CREATE SCHEMA forum; CREATE TABLE forum.threads (id int)",
		"CREATE USER guest PASSWORD '" + dbtest.Password + "'", "REVOKE CREATE ON SCHEMA public FROM public",
	} {
		dbtest.Exec(t, server.URL, statement)
	}
	database := strings.TrimSuffix(server.URL, "postgres")
	for address, want := range map[string]string{
		strings.Replace(server.URL, dbtest.Password, dbtest.Password+"x", 1): "refused the user or the password",
		strings.Replace(server.URL, "atelier:", "guest:", 1):                 "may not make or use tables",
		"postgres://a:" + dbtest.Password + "@" + closed.Addr().String():     "cannot be reached",
		database + "missing":               "no such database",
		database + "latin":                 "its encoding is LATIN1",
		server.URL + "?sslmode=require":    "check the URL's sslmode",
		server.URL + "?keepalives=1":       "does not know an option",
		server.URL + "?search_path=absent": "names no schema",
		server.URL + "?search_path=forum":  "another program's tables",
	} {
		_, err := Open(t.Context(), address, Options{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), dbtest.Password)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestATransferKeepsEveryValueAndGivesNoKeyTwice(t *testing.T) {
	url, path := dbtest.Postgres(t), dbtest.File(t)
	file := open(t, path)
	var made []Thread
	for i, text := range awkwardTexts {
		made = append(made, createThread(t, file, Thread{UUID: fmt.Sprint(i), Title: text, Unseen: i%2 == 0, Delegators: []string{"lead"}[:i%2]}))
	}
	deleted := createThread(t, file, Thread{UUID: "deleted"})
	require.NoError(t, file.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(tx.DeleteTree(deleted.ID), tx.AddEvents(made[0].ID, make([]Event, transferValues)))
	}))
	require.NoError(t, file.Close())
	require.NoError(t, Transfer(t.Context(), path, url))

	server := openUntilEnd(t, url)
	made[0].LastEvent = transferValues
	for _, want := range made {
		got, err := server.Read(t.Context()).Thread(want.ID)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.Equal(t, transferValues, dbtest.Value[int](t, url, "SELECT count(*) FROM events"))
	assert.Equal(t, deleted.ID+1, createThread(t, server, Thread{UUID: "new"}).ID)
}
