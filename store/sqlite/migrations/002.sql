-- Code that knows only version 1 can go on using the file. The triggers keep
-- the new tables true when such code removes rows.

-- last_attempt is no lower than the seq of any attempt that was removed.
-- Events with a seq up to moved_through came from another kind of database, and
-- their feed positions, which are no higher, are in outhook_positions.
ALTER TABLE outhook_store ADD COLUMN last_attempt INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outhook_store ADD COLUMN moved_through INTEGER NOT NULL DEFAULT 0;

-- When not_before was written. A later time than now shows that the clock has
-- stepped back.
ALTER TABLE outhook_turns ADD COLUMN written_at INTEGER NOT NULL DEFAULT 0;

CREATE TABLE outhook_positions (
    seq      INTEGER PRIMARY KEY,
    tenant   TEXT NOT NULL,
    position INTEGER NOT NULL
);
CREATE INDEX outhook_positions_feed ON outhook_positions (tenant, position);

CREATE TABLE outhook_labels (
    event_seq INTEGER NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    tenant    TEXT NOT NULL,
    PRIMARY KEY (event_seq, name)
) WITHOUT ROWID;
CREATE INDEX outhook_labels_all ON outhook_labels (name, value);
CREATE INDEX outhook_labels_tenant ON outhook_labels (tenant, name, value);

-- The range of created_at in each full span of 2,048 events or deliveries. It
-- lets a listing skip to a time. A span that has no row yet is read instead.
CREATE TABLE outhook_spans (
    of_table TEXT NOT NULL,
    span     INTEGER NOT NULL,
    oldest   INTEGER NOT NULL,
    newest   INTEGER NOT NULL,
    PRIMARY KEY (of_table, span)
) WITHOUT ROWID;

-- The only statement here that reads a large table.
CREATE INDEX outhook_deliveries_sent ON outhook_deliveries (seq >> 11, tenant, endpoint) WHERE status = 'succeeded';

CREATE TRIGGER outhook_events_removed AFTER DELETE ON outhook_events BEGIN
    DELETE FROM outhook_labels WHERE event_seq = old.seq;
    DELETE FROM outhook_positions WHERE seq = old.seq;
END;

CREATE TRIGGER outhook_attempts_removed AFTER DELETE ON outhook_attempts
WHEN NOT EXISTS (SELECT 1 FROM outhook_attempts WHERE seq > old.seq) BEGIN
    UPDATE outhook_store SET last_attempt = max(last_attempt, old.seq);
END;

-- Both counters exist from the start, so that an UPDATE can move them forward.
INSERT INTO sqlite_sequence (name, seq)
SELECT column1, 0 FROM (VALUES ('outhook_events'), ('outhook_deliveries')) WHERE column1 NOT IN (SELECT name FROM sqlite_sequence);

UPDATE outhook_store SET version = 2;
