-- +goose Up
-- The columns are described on the row types of this package. Times are Unix
-- microseconds, and 0 or '' stands for "none". AUTOINCREMENT keeps the key of a
-- deleted row from being given to another.

CREATE TABLE threads (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid            TEXT    NOT NULL UNIQUE,
    agent           TEXT    NOT NULL,
    title           TEXT    NOT NULL,
    metadata        TEXT    NOT NULL,
    context         TEXT    NOT NULL,
    breakpoints     TEXT    NOT NULL,
    status          TEXT    NOT NULL,
    outcome         TEXT    NOT NULL,
    error           TEXT    NOT NULL,
    unseen          BOOLEAN NOT NULL,
    schedule        TEXT    NOT NULL DEFAULT '',
    temporary       BOOLEAN NOT NULL,
    owner           TEXT    NOT NULL,
    head            INTEGER NOT NULL,
    last_checkpoint INTEGER NOT NULL,
    last_event      INTEGER NOT NULL,
    active_run_id   INTEGER NOT NULL,
    lease           INTEGER NOT NULL,
    holder          TEXT    NOT NULL,
    parent_id       INTEGER NOT NULL,
    root_id         INTEGER NOT NULL,
    parent_run_id   INTEGER NOT NULL,
    delegators      TEXT,
    task_status     TEXT    NOT NULL,
    cancelled_by    TEXT    NOT NULL,
    decision        TEXT    NOT NULL,
    remote          TEXT    NOT NULL,
    trouble         TEXT    NOT NULL,
    created         INTEGER NOT NULL,
    updated         INTEGER NOT NULL
);
CREATE INDEX threads_by_parent ON threads (parent_id, id);
CREATE INDEX threads_by_task_status ON threads (task_status, id);
CREATE INDEX threads_tasks ON threads (id) WHERE task_status > '';
CREATE INDEX threads_unseen ON threads (id) WHERE unseen;
CREATE INDEX threads_temporary ON threads (id) WHERE temporary;
CREATE INDEX threads_busy ON threads (id) WHERE status = 'busy';

CREATE TABLE schedules (
    agent TEXT    NOT NULL,
    name  TEXT    NOT NULL,
    times TEXT    NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (agent, name)
);

CREATE TABLE firings (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    agent     TEXT    NOT NULL,
    schedule  TEXT    NOT NULL,
    due       INTEGER NOT NULL,
    missed    INTEGER NOT NULL,
    thread_id INTEGER NOT NULL,
    skipped   TEXT    NOT NULL,
    ended     BOOLEAN NOT NULL,
    created   INTEGER NOT NULL
);
CREATE UNIQUE INDEX firings_once ON firings (agent, schedule, due) WHERE due > 0;
CREATE INDEX firings_by_thread ON firings (thread_id);
CREATE INDEX firings_by_schedule ON firings (agent, schedule, id);

CREATE TABLE remote_stops (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    task_uuid  TEXT    NOT NULL UNIQUE,
    agent      TEXT    NOT NULL,
    supervisor TEXT    NOT NULL,
    created    INTEGER NOT NULL
);

CREATE TABLE budgets (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id        INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    agent            TEXT    NOT NULL,
    max_model_calls  INTEGER NOT NULL,
    max_tokens       INTEGER NOT NULL,
    max_nanodollars  INTEGER NOT NULL,
    grants           INTEGER NOT NULL,
    model_calls      INTEGER NOT NULL,
    tokens           INTEGER NOT NULL,
    nanodollars      INTEGER NOT NULL,
    unpriced         BOOLEAN NOT NULL,
    unpriced_allowed BOOLEAN NOT NULL,
    declined         BOOLEAN NOT NULL
);
CREATE INDEX budgets_by_thread ON budgets (thread_id);

CREATE TABLE usages (
    thread_id   INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    call_id     TEXT    NOT NULL,
    model_calls INTEGER NOT NULL,
    unpriced    INTEGER NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    reasoning   INTEGER NOT NULL,
    nanodollars INTEGER NOT NULL,
    PRIMARY KEY (thread_id, call_id)
) WITHOUT ROWID;

CREATE TABLE runs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid      TEXT    NOT NULL UNIQUE,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    budget_id INTEGER NOT NULL,
    agent     TEXT    NOT NULL,
    cause     TEXT    NOT NULL,
    origin    TEXT    NOT NULL,
    context   TEXT    NOT NULL,
    status    TEXT    NOT NULL,
    priority  INTEGER NOT NULL,
    input     TEXT    NOT NULL,
    joined    BOOLEAN NOT NULL,
    base      INTEGER,
    stop      TEXT    NOT NULL,
    attempts  INTEGER NOT NULL,
    fruitless INTEGER NOT NULL DEFAULT 0,
    worked    INTEGER NOT NULL DEFAULT 0,
    breakpoints TEXT  NOT NULL,
    step_limit INTEGER NOT NULL,
    metadata  TEXT    NOT NULL,
    options   TEXT    NOT NULL,
    webhook   TEXT    NOT NULL,
    head      INTEGER NOT NULL,
    forgotten BOOLEAN NOT NULL,
    pruned    BOOLEAN NOT NULL,
    error     TEXT    NOT NULL,
    created   INTEGER NOT NULL,
    started   INTEGER NOT NULL,
    ended     INTEGER NOT NULL
);
CREATE INDEX runs_by_thread ON runs (thread_id, id);
CREATE INDEX runs_queued ON runs (thread_id, priority DESC, id) WHERE status = 'pending';
CREATE UNIQUE INDEX runs_by_origin ON runs (origin) WHERE origin <> '';

CREATE TABLE payloads (
    id        INTEGER PRIMARY KEY,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    body      TEXT    NOT NULL
);
CREATE INDEX payloads_by_thread ON payloads (thread_id);

CREATE TABLE prompts (
    hash TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE checkpoints (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    number    INTEGER NOT NULL,
    uuid      TEXT    NOT NULL,
    parent    INTEGER NOT NULL,
    branch    INTEGER NOT NULL DEFAULT 0,
    run_id    INTEGER NOT NULL,
    namespace TEXT    NOT NULL,
    caller    TEXT    NOT NULL,
    agent     TEXT    NOT NULL,
    step      INTEGER NOT NULL,
    source    TEXT    NOT NULL,
    effect    TEXT    NOT NULL,
    next      TEXT    NOT NULL,
    flow      TEXT    NOT NULL,
    event     INTEGER NOT NULL,
    created   INTEGER NOT NULL,
    PRIMARY KEY (thread_id, number)
) WITHOUT ROWID;
CREATE INDEX checkpoints_by_caller ON checkpoints (thread_id, caller, number) WHERE caller <> '';
CREATE INDEX checkpoints_forks ON checkpoints (thread_id, number) WHERE source = 'fork';

CREATE TABLE calls (
    thread_id  INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    checkpoint INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    run_id     INTEGER NOT NULL,
    status     TEXT    NOT NULL,
    result     TEXT    NOT NULL,
    kept       TEXT    NOT NULL,
    progress   TEXT    NOT NULL,
    acted      BOOLEAN NOT NULL,
    error      TEXT    NOT NULL,
    started    INTEGER NOT NULL,
    ended      INTEGER NOT NULL,
    PRIMARY KEY (thread_id, checkpoint, position)
) WITHOUT ROWID;

CREATE TABLE file_changes (
    id         INTEGER PRIMARY KEY,
    thread_id  INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    checkpoint INTEGER NOT NULL,
    run_id     INTEGER NOT NULL,
    calls      TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    writes     TEXT    NOT NULL,
    result     TEXT    NOT NULL
);
CREATE INDEX file_changes_by_step ON file_changes (thread_id, checkpoint, id);

CREATE TABLE items (
    namespace TEXT    NOT NULL,
    key       TEXT    NOT NULL,
    value     TEXT    NOT NULL,
    created   INTEGER NOT NULL,
    updated   INTEGER NOT NULL,
    PRIMARY KEY (namespace, key)
);

CREATE TABLE requests (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid          TEXT    NOT NULL UNIQUE,
    thread_id     INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    root_id       INTEGER NOT NULL,
    run_id        INTEGER NOT NULL,
    budget_id     INTEGER NOT NULL,
    call_id       TEXT    NOT NULL,
    agents        TEXT    NOT NULL,
    kind          TEXT    NOT NULL DEFAULT '',
    value         TEXT    NOT NULL,
    answer_schema TEXT    NOT NULL,
    live          BOOLEAN NOT NULL,
    shared        BOOLEAN NOT NULL,
    member_of     TEXT    NOT NULL,
    status        TEXT    NOT NULL,
    answer        TEXT    NOT NULL,
    answered_by   TEXT    NOT NULL,
    created       INTEGER NOT NULL,
    closed        INTEGER NOT NULL
);
CREATE INDEX requests_by_thread ON requests (thread_id, status);
CREATE INDEX requests_by_root ON requests (root_id, id);
CREATE INDEX requests_by_budget ON requests (budget_id, id);
CREATE INDEX requests_by_status ON requests (status, member_of, id);
CREATE INDEX requests_by_kind ON requests (status, member_of, kind, id);
CREATE INDEX requests_by_closing ON requests (closed, id) WHERE closed > 0;

CREATE TABLE notifications (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id    INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    task_id      INTEGER NOT NULL,
    message      TEXT    NOT NULL,
    delivered_by INTEGER NOT NULL,
    created      INTEGER NOT NULL
);
CREATE INDEX notifications_by_thread ON notifications (thread_id, delivered_by);

CREATE TABLE deliveries (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    kind      TEXT    NOT NULL,
    subject   TEXT    NOT NULL,
    body      TEXT    NOT NULL,
    attempts  INTEGER NOT NULL,
    due       INTEGER NOT NULL
);
CREATE INDEX deliveries_by_thread ON deliveries (thread_id);
CREATE INDEX deliveries_by_due ON deliveries (due, id);

CREATE TABLE events (
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    number    INTEGER NOT NULL,
    run_id    INTEGER NOT NULL,
    type      TEXT    NOT NULL,
    data      TEXT    NOT NULL,
    created   INTEGER NOT NULL,
    PRIMARY KEY (thread_id, number)
) WITHOUT ROWID;
CREATE INDEX events_of_runs ON events (thread_id, run_id, number) WHERE type = 'run';
