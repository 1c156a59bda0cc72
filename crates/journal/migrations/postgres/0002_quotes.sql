-- What a worker answered is kept apart from our own words, so that masking can leave it out.
ALTER TABLE plan_tasks ADD COLUMN quote TEXT;

UPDATE plan_tasks
SET detail = substr(detail, 1, strpos(detail, ': ') - 1), quote = substr(detail, strpos(detail, ': ') + 2)
WHERE detail LIKE 'HTTP %: %';
