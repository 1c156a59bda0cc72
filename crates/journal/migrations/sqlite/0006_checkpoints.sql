-- What the runner holds for a task, so that it can bound how far it reads ahead.
ALTER TABLE plan_tasks ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;

-- The next three spare a pass the reading of its whole archive, from which they can be made again.
-- `queue` is a hash of environment and cell.
CREATE TABLE checkpoints (
    queue      INTEGER PRIMARY KEY,
    -- As JSON.
    checkpoint TEXT NOT NULL
) STRICT;

-- A hash for every message that the archive may hold.
CREATE TABLE collected_messages (
    queue   INTEGER NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (queue, message)
) STRICT, WITHOUT ROWID;

-- Every day under which the archive may have filed a message.
CREATE TABLE collected_days (
    queue      INTEGER NOT NULL,
    day        INTEGER NOT NULL,
    written_at INTEGER NOT NULL,
    -- Its open tasks, as JSON. NULL since the last write.
    counted    TEXT,
    PRIMARY KEY (queue, day)
) STRICT, WITHOUT ROWID;

-- All that retention leaves of a task that was sent or dismissed: enough for its status.
CREATE TABLE retired_tasks (
    plan         INTEGER NOT NULL REFERENCES plans,
    seq          INTEGER NOT NULL,
    route        INTEGER NOT NULL,
    task_id      TEXT    NOT NULL,
    dead_at      INTEGER NOT NULL,
    attempted_at INTEGER NOT NULL,
    PRIMARY KEY (plan, seq)
) STRICT, WITHOUT ROWID;

-- How many of its tasks are there. NULL until retention has looked at the replay.
ALTER TABLE replays ADD COLUMN retired INTEGER;
