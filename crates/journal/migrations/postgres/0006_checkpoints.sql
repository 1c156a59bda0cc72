-- As ../sqlite/0006_checkpoints.sql, which explains it.
ALTER TABLE plan_tasks ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;

CREATE TABLE checkpoints (
    queue      BIGINT PRIMARY KEY,
    checkpoint TEXT   NOT NULL
);

CREATE TABLE collected_messages (
    queue   BIGINT NOT NULL,
    message BIGINT NOT NULL,
    PRIMARY KEY (queue, message)
);

CREATE TABLE collected_days (
    queue      BIGINT NOT NULL,
    day        BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    counted    TEXT,
    PRIMARY KEY (queue, day)
);

CREATE TABLE retired_tasks (
    plan         BIGINT NOT NULL REFERENCES plans,
    seq          BIGINT NOT NULL,
    route        BIGINT NOT NULL,
    task_id      TEXT   NOT NULL,
    dead_at      BIGINT NOT NULL,
    attempted_at BIGINT NOT NULL,
    PRIMARY KEY (plan, seq)
);

ALTER TABLE replays ADD COLUMN retired BIGINT;
