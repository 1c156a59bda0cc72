-- When its framework completed the task, where that can be seen.
ALTER TABLE plan_tasks ADD COLUMN succeeded_at BIGINT;
ALTER TABLE replays ADD COLUMN succeeded BIGINT NOT NULL DEFAULT 0;
