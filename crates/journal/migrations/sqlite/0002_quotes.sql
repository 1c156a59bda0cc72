-- What a worker answered is kept apart from our own words, so that masking can leave it out.
ALTER TABLE plan_tasks ADD COLUMN quote TEXT;

UPDATE plan_tasks
SET detail = substr(detail, 1, instr(detail, ': ') - 1), quote = substr(detail, instr(detail, ': ') + 2)
WHERE detail GLOB 'HTTP *: *';
