-- Every value, current or past. A write appends one row and touches nothing else.
CREATE TABLE log (
    revision INTEGER PRIMARY KEY,
    key      TEXT NOT NULL,
    previous INTEGER,          -- the row that this one replaces; NULL for a creation
    time     INTEGER NOT NULL, -- Unix milliseconds
    expires  INTEGER,          -- Unix milliseconds
    user     TEXT NOT NULL,
    manager  TEXT NOT NULL,
    value    BLOB              -- NULL for a deletion; last, so that the other columns are read without it
) STRICT;

-- The current row of each key as of state.indexed. Later rows of the log override it.
CREATE TABLE keys (
    key      TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    expires  INTEGER
) STRICT, WITHOUT ROWID;

CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires IS NOT NULL;

-- One row.
CREATE TABLE state (
    indexed   INTEGER NOT NULL,
    floor     INTEGER NOT NULL, -- the log holds every change after this revision
    log_bytes INTEGER NOT NULL  -- the weight of the changes after floor, up to indexed
) STRICT;

INSERT INTO state VALUES (1, 1, 0);
