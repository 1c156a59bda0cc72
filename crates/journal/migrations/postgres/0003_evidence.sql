-- A hash of the task's event and payload, by which a death under another id may be the same task.
ALTER TABLE plan_tasks ADD COLUMN fingerprint BIGINT;
-- Whether a worker took it and failed, so that it may have done part of the work.
ALTER TABLE plan_tasks ADD COLUMN errored BIGINT NOT NULL DEFAULT 0;
-- Whether it was in flight when its runner stopped.
ALTER TABLE plan_tasks ADD COLUMN cut_off BIGINT NOT NULL DEFAULT 0;

-- Of the death that followed the send, whose id may be new.
ALTER TABLE returns ADD COLUMN task_key BIGINT;
ALTER TABLE returns ADD COLUMN has_error BIGINT NOT NULL DEFAULT 1;
UPDATE returns SET task_key = (
    SELECT plan_tasks.task_key FROM plan_tasks JOIN replays USING (plan)
    WHERE replays.number = returns.replay AND plan_tasks.seq = returns.seq
);

ALTER TABLE replays ADD COLUMN died_again_unexplained BIGINT NOT NULL DEFAULT 0;
-- Whether the last look for returns could not see all that there is.
ALTER TABLE replays ADD COLUMN is_check_behind BIGINT NOT NULL DEFAULT 0;
