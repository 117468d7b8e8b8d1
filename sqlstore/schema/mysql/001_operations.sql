-- Every statement is safe to repeat, and the version is recorded last.

-- Binary columns compare and sort byte for byte, whatever the database's collation.
CREATE TABLE IF NOT EXISTS payonce_operations (
    id      VARBINARY(255) NOT NULL PRIMARY KEY,
    version BIGINT         NOT NULL,
    label   VARBINARY(32)  NOT NULL,
    data    LONGBLOB       NOT NULL,
    INDEX payonce_operations_label (label, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS payonce_schema (version INT NOT NULL PRIMARY KEY) ENGINE = InnoDB;

INSERT INTO payonce_schema (version) VALUES (1) ON DUPLICATE KEY UPDATE version = 1;
