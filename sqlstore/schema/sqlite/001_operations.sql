-- Every statement is safe to repeat, and the version is recorded last.

CREATE TABLE IF NOT EXISTS payonce_operations (
    id      TEXT    NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL,
    label   TEXT    NOT NULL,
    data    BLOB    NOT NULL
);

-- Most records have no label, and are never looked up by it.
CREATE INDEX IF NOT EXISTS payonce_operations_label ON payonce_operations (label, id) WHERE label <> '';

CREATE TABLE IF NOT EXISTS payonce_schema (version INTEGER NOT NULL PRIMARY KEY);

INSERT INTO payonce_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
