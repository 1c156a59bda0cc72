CREATE TABLE collections (
    environment     TEXT NOT NULL,
    cell            TEXT NOT NULL,
    -- As JSON.
    last            TEXT NOT NULL,
    -- The archive holds every message that was in the queue at this time.
    collected_until INTEGER,
    PRIMARY KEY (environment, cell)
) STRICT;
