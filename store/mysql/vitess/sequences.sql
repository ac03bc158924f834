-- This belongs in an unsharded keyspace, whose VSchema is in sequences.json.

CREATE TABLE IF NOT EXISTS outhook_event_seq (id INT NOT NULL PRIMARY KEY, next_id BIGINT, cache BIGINT) COMMENT 'vitess_sequence';
INSERT IGNORE INTO outhook_event_seq (id, next_id, cache) VALUES (0, 1, 10000);
