-- When its framework completed the task, where that can be seen.
ALTER TABLE plan_tasks ADD COLUMN succeeded_at INTEGER;
ALTER TABLE replays ADD COLUMN succeeded INTEGER NOT NULL DEFAULT 0;
