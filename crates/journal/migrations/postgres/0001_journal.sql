-- The tables of ../sqlite/0001_journal.sql, which explains them.

CREATE TABLE plans (
    number           BIGINT  PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id               TEXT    NOT NULL UNIQUE,
    environment      TEXT    NOT NULL,
    frozen_at        BIGINT  NOT NULL,
    include_replayed BIGINT  NOT NULL,
    preview          TEXT,
    edited_body      BYTEA,
    edit_summary     TEXT
);

CREATE TABLE plan_kinds (
    plan    BIGINT  NOT NULL REFERENCES plans ON DELETE CASCADE,
    cell    TEXT    NOT NULL,
    event   TEXT    NOT NULL,
    pattern TEXT    NOT NULL
);

-- Not on the event, which may be longer than an index entry can be.
CREATE INDEX kinds_of_plans ON plan_kinds (plan);

CREATE TABLE plan_tasks (
    plan         BIGINT  NOT NULL REFERENCES plans ON DELETE CASCADE,
    seq          BIGINT  NOT NULL,
    task_key     BIGINT  NOT NULL,
    task_id      TEXT    NOT NULL,
    dead_at      BIGINT  NOT NULL,
    death_key    TEXT    NOT NULL,
    locator      TEXT    NOT NULL,
    pattern      TEXT    NOT NULL,
    route        BIGINT  NOT NULL,
    order_key    BIGINT,
    confirmed    BIGINT  NOT NULL DEFAULT 0,
    state        TEXT    NOT NULL DEFAULT 'planned',
    doubted      BIGINT  NOT NULL DEFAULT 0,
    temporary    BIGINT  NOT NULL DEFAULT 0,
    attempted_at BIGINT,
    detail       TEXT,
    PRIMARY KEY (plan, seq)
);

CREATE INDEX tasks_by_key ON plan_tasks (task_key) WHERE confirmed = 1;
CREATE INDEX tasks_in_order ON plan_tasks (plan, order_key) WHERE order_key IS NOT NULL;
CREATE INDEX doubted_tasks ON plan_tasks (plan) WHERE doubted = 1;

CREATE TABLE replays (
    number              BIGINT  PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    plan                BIGINT  NOT NULL UNIQUE REFERENCES plans,
    action              TEXT    NOT NULL,
    actor               TEXT    NOT NULL,
    reason              TEXT    NOT NULL,
    accepted            TEXT    NOT NULL,
    override_reason     TEXT,
    started_at          BIGINT  NOT NULL,
    epoch               BIGINT  NOT NULL DEFAULT 1,
    course              TEXT    NOT NULL,
    is_active           BIGINT  NOT NULL,
    last_sent_at        BIGINT,
    checked_at          BIGINT,
    in_flight           BIGINT  NOT NULL DEFAULT 0,
    sent                BIGINT  NOT NULL DEFAULT 0,
    failed              BIGINT  NOT NULL DEFAULT 0,
    in_doubt            BIGINT  NOT NULL DEFAULT 0,
    skipped             BIGINT  NOT NULL DEFAULT 0,
    possibly_duplicated BIGINT  NOT NULL DEFAULT 0,
    died_again_same     BIGINT  NOT NULL DEFAULT 0,
    died_again_other    BIGINT  NOT NULL DEFAULT 0
);

CREATE TABLE returns (
    replay     BIGINT  NOT NULL REFERENCES replays,
    death_key  TEXT    NOT NULL,
    seq        BIGINT,
    sent_at    BIGINT  NOT NULL,
    dead_at    BIGINT  NOT NULL,
    pattern    TEXT    NOT NULL,
    same_error BIGINT  NOT NULL,
    UNIQUE (replay, seq)
);

CREATE UNIQUE INDEX stray_returns ON returns (replay, death_key) WHERE seq IS NULL;

CREATE TABLE audit_events (
    number BIGINT  PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    at     BIGINT  NOT NULL,
    actor  TEXT,
    action TEXT    NOT NULL,
    replay BIGINT  REFERENCES replays,
    detail TEXT
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN RAISE EXCEPTION ''audit events are append-only''; END';
CREATE TRIGGER audit_events_never_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events
EXECUTE FUNCTION refuse_change();

CREATE INDEX events_of_replays ON audit_events (replay) WHERE replay IS NOT NULL;

CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

CREATE TABLE watches (
    environment TEXT NOT NULL,
    cell        TEXT NOT NULL,
    watch       TEXT NOT NULL,
    PRIMARY KEY (environment, cell)
);

CREATE TABLE sightings (
    environment TEXT    NOT NULL,
    pattern     TEXT    NOT NULL,
    cell        TEXT    NOT NULL,
    first_seen  BIGINT  NOT NULL,
    last_seen   BIGINT  NOT NULL,
    PRIMARY KEY (environment, pattern, cell)
);

CREATE TABLE triage_entries (
    number      BIGINT  PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    environment TEXT NOT NULL,
    entry       TEXT NOT NULL
);

CREATE TABLE alerts (
    number BIGINT  PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id     TEXT NOT NULL UNIQUE,
    alert  TEXT NOT NULL
);

CREATE TABLE webhooks (
    name       TEXT    PRIMARY KEY,
    delivered  BIGINT  NOT NULL,
    held_until BIGINT  NOT NULL
);

CREATE TABLE collections (
    environment     TEXT NOT NULL,
    cell            TEXT NOT NULL,
    last            TEXT NOT NULL,
    collected_until BIGINT,
    PRIMARY KEY (environment, cell)
);
