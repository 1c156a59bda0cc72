-- Times are microseconds since 1970, UTC.

CREATE TABLE plans (
    number           INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT    NOT NULL UNIQUE,
    environment      TEXT    NOT NULL,
    frozen_at        INTEGER NOT NULL,
    include_replayed INTEGER NOT NULL,
    -- What the operator was shown, as JSON. NULL until every task is written.
    preview          TEXT,
    -- Sent in place of the body of the plan's one task.
    edited_body      BLOB,
    edit_summary     TEXT
) STRICT;

-- Each combination that occurs among a plan's tasks.
CREATE TABLE plan_kinds (
    plan    INTEGER NOT NULL REFERENCES plans ON DELETE CASCADE,
    cell    TEXT    NOT NULL,
    event   TEXT    NOT NULL,
    pattern TEXT    NOT NULL,
    PRIMARY KEY (plan, cell, event, pattern)
) STRICT, WITHOUT ROWID;

CREATE TABLE plan_tasks (
    plan         INTEGER NOT NULL REFERENCES plans ON DELETE CASCADE,
    seq          INTEGER NOT NULL,
    -- A hash of environment, cell and task id.
    task_key     INTEGER NOT NULL,
    task_id      TEXT    NOT NULL,
    dead_at      INTEGER NOT NULL,
    death_key    TEXT    NOT NULL,
    -- Holds the record's digest.
    locator      TEXT    NOT NULL,
    pattern      TEXT    NOT NULL,
    -- An index into the preview's routes.
    route        INTEGER NOT NULL,
    -- Shared by tasks that must keep their order.
    order_key    INTEGER,
    confirmed    INTEGER NOT NULL DEFAULT 0,
    -- 'pending' and 'in_flight' are the claim: no other replay takes the task meanwhile.
    state        TEXT    NOT NULL DEFAULT 'planned',
    -- Whether an attempt ended without an answer.
    doubted      INTEGER NOT NULL DEFAULT 0,
    -- Whether the failure may pass, so that resuming tries again.
    temporary    INTEGER NOT NULL DEFAULT 0,
    attempted_at INTEGER,
    detail       TEXT,
    PRIMARY KEY (plan, seq)
) STRICT, WITHOUT ROWID;

-- No index names the state: a window would then write a page for each task, not a few for all.
CREATE INDEX tasks_by_key ON plan_tasks (task_key) WHERE confirmed = 1;
CREATE INDEX tasks_in_order ON plan_tasks (plan, order_key) WHERE order_key IS NOT NULL;
CREATE INDEX doubted_tasks ON plan_tasks (plan) WHERE doubted = 1;

CREATE TABLE replays (
    number              INTEGER PRIMARY KEY AUTOINCREMENT,
    plan                INTEGER NOT NULL UNIQUE REFERENCES plans,
    action              TEXT    NOT NULL,
    actor               TEXT    NOT NULL,
    reason              TEXT    NOT NULL,
    -- A JSON array of the cautions that were acknowledged.
    accepted            TEXT    NOT NULL,
    override_reason     TEXT,
    started_at          INTEGER NOT NULL,
    -- Raised whenever a runner takes the replay, and checked by each of its writes.
    epoch               INTEGER NOT NULL DEFAULT 1,
    -- As JSON: its stage, its rollout and what it waits for.
    course              TEXT    NOT NULL,
    is_active           INTEGER NOT NULL,
    last_sent_at        INTEGER,
    checked_at          INTEGER,
    in_flight           INTEGER NOT NULL DEFAULT 0,
    sent                INTEGER NOT NULL DEFAULT 0,
    failed              INTEGER NOT NULL DEFAULT 0,
    in_doubt            INTEGER NOT NULL DEFAULT 0,
    skipped             INTEGER NOT NULL DEFAULT 0,
    possibly_duplicated INTEGER NOT NULL DEFAULT 0,
    died_again_same     INTEGER NOT NULL DEFAULT 0,
    died_again_other    INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The first death of each task after a replay sent it.
CREATE TABLE returns (
    replay     INTEGER NOT NULL REFERENCES replays,
    death_key  TEXT    NOT NULL,
    -- NULL for a death that names the replay but none of its tasks.
    seq        INTEGER,
    sent_at    INTEGER NOT NULL,
    dead_at    INTEGER NOT NULL,
    -- Of the death that was replayed.
    pattern    TEXT    NOT NULL,
    same_error INTEGER NOT NULL,
    UNIQUE (replay, seq)
) STRICT;

CREATE UNIQUE INDEX stray_returns ON returns (replay, death_key) WHERE seq IS NULL;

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

CREATE INDEX events_of_replays ON audit_events (replay) WHERE replay IS NOT NULL;

-- Signs sessions and seals locators.
CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) STRICT;

-- How far each cell's patterns are known.
CREATE TABLE watches (
    environment TEXT NOT NULL,
    cell        TEXT NOT NULL,
    -- As JSON.
    watch       TEXT NOT NULL,
    PRIMARY KEY (environment, cell)
) STRICT;

CREATE TABLE sightings (
    environment TEXT    NOT NULL,
    pattern     TEXT    NOT NULL,
    cell        TEXT    NOT NULL,
    first_seen  INTEGER NOT NULL,
    last_seen   INTEGER NOT NULL,
    PRIMARY KEY (environment, pattern, cell)
) STRICT, WITHOUT ROWID;

-- A pattern's state follows from these and from its sightings.
CREATE TABLE triage_entries (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    environment TEXT NOT NULL,
    -- As JSON.
    entry       TEXT NOT NULL
) STRICT;

CREATE TABLE alerts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Names what happened, so that nothing is raised twice.
    id     TEXT NOT NULL UNIQUE,
    -- As JSON.
    alert  TEXT NOT NULL
) STRICT;

CREATE TABLE webhooks (
    -- A hash: the URL is a secret.
    name       TEXT    PRIMARY KEY,
    -- The last alert that it is done with.
    delivered  INTEGER NOT NULL,
    -- Until then, one server is delivering or waiting to try again.
    held_until INTEGER NOT NULL
) STRICT;

CREATE TABLE collections (
    environment     TEXT NOT NULL,
    cell            TEXT NOT NULL,
    -- As JSON.
    last            TEXT NOT NULL,
    -- The archive holds every message that was in the queue at this time.
    collected_until INTEGER,
    PRIMARY KEY (environment, cell)
) STRICT;
