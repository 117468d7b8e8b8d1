-- Every statement is safe to repeat, and the version is recorded last.

-- The "C" collation sorts byte for byte, whatever the database's default.
CREATE TABLE IF NOT EXISTS payonce_operations (
    id      text COLLATE "C" NOT NULL PRIMARY KEY,
    version bigint           NOT NULL,
    label   text COLLATE "C" NOT NULL,
    data    bytea            NOT NULL
);

-- Most records have no label, and are never looked up by it.
CREATE INDEX IF NOT EXISTS payonce_operations_label ON payonce_operations (label, id) WHERE label <> '';

CREATE TABLE IF NOT EXISTS payonce_schema (version integer NOT NULL PRIMARY KEY);

INSERT INTO payonce_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
