-- Times are microseconds since 1970, UTC.

CREATE TABLE plans (
    number           INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT    NOT NULL UNIQUE,
    frozen_at        INTEGER NOT NULL,
    include_replayed INTEGER NOT NULL,
    -- What the operator was shown, as JSON. NULL until every task is written.
    preview          TEXT
) STRICT;

CREATE TABLE plan_tasks (
    plan         INTEGER NOT NULL REFERENCES plans ON DELETE CASCADE,
    seq          INTEGER NOT NULL,
    environment  TEXT    NOT NULL,
    cell         TEXT    NOT NULL,
    task_id      TEXT    NOT NULL,
    dead_at      INTEGER NOT NULL,
    death_key    TEXT    NOT NULL,
    -- Holds the record's digest.
    locator      TEXT    NOT NULL,
    pattern      TEXT    NOT NULL,
    state        TEXT    NOT NULL DEFAULT 'planned',
    -- Whether an attempt ended without an answer.
    doubted      INTEGER NOT NULL DEFAULT 0,
    attempted_at INTEGER,
    detail       TEXT,
    PRIMARY KEY (plan, seq)
) STRICT, WITHOUT ROWID;

-- The claim: only one replay at a time can hold an unsettled task.
CREATE UNIQUE INDEX claims ON plan_tasks (environment, cell, task_id) WHERE state IN ('pending', 'in_flight');
CREATE INDEX attempts ON plan_tasks (environment, cell, task_id) WHERE attempted_at IS NOT NULL;

CREATE TABLE replays (
    number              INTEGER PRIMARY KEY AUTOINCREMENT,
    plan                INTEGER NOT NULL UNIQUE REFERENCES plans,
    actor               TEXT    NOT NULL,
    reason              TEXT    NOT NULL,
    rate                INTEGER NOT NULL,
    state               TEXT    NOT NULL DEFAULT 'running',
    -- Raised whenever a runner takes the replay, and checked by each of its writes.
    epoch               INTEGER NOT NULL DEFAULT 1,
    started_at          INTEGER NOT NULL,
    ended_at            INTEGER,
    cancelled_by        TEXT,
    sent                INTEGER NOT NULL DEFAULT 0,
    failed              INTEGER NOT NULL DEFAULT 0,
    in_doubt            INTEGER NOT NULL DEFAULT 0,
    skipped             INTEGER NOT NULL DEFAULT 0,
    possibly_duplicated INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE audit_events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at     INTEGER NOT NULL,
    -- NULL for what the runner does by itself.
    actor  TEXT,
    action TEXT    NOT NULL,
    replay INTEGER REFERENCES replays,
    detail TEXT
) STRICT;

CREATE TRIGGER audit_events_never_change BEFORE UPDATE ON audit_events
BEGIN SELECT RAISE(ABORT, 'audit events are append-only'); END;
CREATE TRIGGER audit_events_never_go BEFORE DELETE ON audit_events
BEGIN SELECT RAISE(ABORT, 'audit events are append-only'); END;
