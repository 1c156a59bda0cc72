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
