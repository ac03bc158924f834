-- Format 3. Times are microseconds since 1970, and the highest integer means "never".
-- A column named endpoint is a hash of the tenant and the endpoint's id. A column named
-- id is the id's text, or for a generated one the byte 254 (evt_) or 255 (whd_) and the
-- 16 bytes that its digits spell.

CREATE TABLE IF NOT EXISTS outhook_store (
    version        INTEGER NOT NULL,
    oldest_version INTEGER NOT NULL
);

-- The state of an upgrade or a move. Its one row has the empty tenant.
CREATE TABLE outhook_transfer (
    tenant TEXT PRIMARY KEY,
    state  BLOB
);
INSERT INTO outhook_transfer (tenant) VALUES ('');

-- An event created after unclocked_until, and its deliveries, have seqs that kept up with
-- the clock, which lets a listing skip to a time. The one row has the empty tenant.
CREATE TABLE outhook_epoch (
    tenant          TEXT PRIMARY KEY,
    unclocked_until INTEGER NOT NULL
);
INSERT INTO outhook_epoch (tenant, unclocked_until) VALUES ('', 0);

-- highest is the highest number that an event, a delivery or an attempt has had.
-- span_rows counts the rows of the last span.
CREATE TABLE outhook_counter (
    highest   INTEGER NOT NULL,
    span_rows INTEGER NOT NULL
);
INSERT INTO outhook_counter (highest, span_rows) VALUES (0, 0);

-- A commit costs about one page write for each place that it touches, so an index that
-- began with the tenant would cost a page for every event. The indexes of history begin
-- with a span instead: a few thousand rows that were written together. A row's span is
-- the last one that starts at or below its number.
CREATE TABLE outhook_span (
    start INTEGER PRIMARY KEY,
    span  INTEGER NOT NULL
);
INSERT INTO outhook_span (start, span) VALUES (0, 0);

-- Named records. Their tenant is empty.
CREATE TABLE outhook_record (
    name       TEXT NOT NULL PRIMARY KEY,
    tenant     TEXT NOT NULL,
    expires_at INTEGER NOT NULL DEFAULT 0,
    content    BLOB
);
CREATE INDEX outhook_record_by_expiry ON outhook_record (expires_at);

-- listed is 1 once the tenant has had settings, an endpoint or usage.
CREATE TABLE outhook_tenant (
    tenant           TEXT PRIMARY KEY,
    listed           INTEGER NOT NULL DEFAULT 0,
    suspended        INTEGER NOT NULL DEFAULT 0,
    has_extra        INTEGER NOT NULL DEFAULT 0,
    removed_count    INTEGER NOT NULL DEFAULT 0,
    removed_position INTEGER NOT NULL DEFAULT 0,
    extra            BLOB
) WITHOUT ROWID;
CREATE INDEX outhook_tenant_by_suspension ON outhook_tenant (tenant) WHERE suspended = 1;
CREATE INDEX outhook_tenant_by_extra ON outhook_tenant (tenant) WHERE has_extra = 1;

-- version is drawn at random whenever the tenant's settings or endpoints change, so
-- that a process can keep those in memory.
CREATE TABLE outhook_routing (
    tenant  TEXT PRIMARY KEY,
    version INTEGER NOT NULL
) WITHOUT ROWID;

-- The part of an endpoint that seldom changes. version is drawn at each change.
CREATE TABLE outhook_endpoint (
    endpoint        INTEGER PRIMARY KEY,
    tenant          TEXT NOT NULL,
    endpoint_id     TEXT NOT NULL,
    version         INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    deleted_at      INTEGER NOT NULL,
    notice_at       INTEGER NOT NULL,
    paused          INTEGER NOT NULL,
    disabled_cause  TEXT NOT NULL,
    disabled_reason TEXT NOT NULL,
    extra           BLOB,
    notices         BLOB
);
CREATE UNIQUE INDEX outhook_endpoint_by_id ON outhook_endpoint (tenant, endpoint_id);
CREATE INDEX outhook_endpoint_by_notice ON outhook_endpoint (notice_at);
CREATE INDEX outhook_endpoint_by_deletion ON outhook_endpoint (deleted_at);

-- The part that delivering changes, which is also the endpoint's lock. first_due and
-- first_seq are the front of its queue, leaving aside marks. leases packs what is in
-- flight, so that a claim writes no delivery. The counts are its usage on day, which is
-- 0 if it has none. active is 1 unless it is paused or deleted.
CREATE TABLE outhook_turn (
    endpoint       INTEGER PRIMARY KEY,
    tenant         TEXT NOT NULL,
    endpoint_id    TEXT NOT NULL,
    version        INTEGER NOT NULL,
    active         INTEGER NOT NULL,
    disabled       INTEGER NOT NULL,
    troubled_until INTEGER NOT NULL,
    day            INTEGER NOT NULL,
    turn           INTEGER NOT NULL,
    failures       INTEGER NOT NULL,
    not_before     INTEGER NOT NULL,
    first_due      INTEGER NOT NULL,
    first_seq      INTEGER NOT NULL,
    attempt_seq    INTEGER NOT NULL,
    in_flight      INTEGER NOT NULL,
    events         INTEGER NOT NULL,
    succeeded      INTEGER NOT NULL,
    dead           INTEGER NOT NULL,
    attempts       INTEGER NOT NULL,
    pace           BLOB,
    leases         BLOB
);
CREATE UNIQUE INDEX outhook_turn_by_id ON outhook_turn (tenant, endpoint_id);
CREATE INDEX outhook_turn_by_turn ON outhook_turn (turn);
CREATE INDEX outhook_turn_by_trouble ON outhook_turn (troubled_until);
CREATE INDEX outhook_turn_by_day ON outhook_turn (day, tenant);

-- An append leaves a mark for each endpoint and ordering key, which the next holder of
-- the endpoint's lock takes. seq and due_at are the lowest among its deliveries. Each
-- event is counted in one mark, or else in a tally.
CREATE TABLE outhook_mark (
    endpoint     INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    tenant       TEXT NOT NULL,
    endpoint_id  TEXT NOT NULL,
    ordering_key TEXT NOT NULL,
    due_at       INTEGER NOT NULL,
    day          INTEGER NOT NULL,
    events       INTEGER NOT NULL,
    PRIMARY KEY (endpoint, seq)
) WITHOUT ROWID;

-- position is the place in the feed. Here it is 0, which stands for the seq, unless the
-- event came from another database. size counts the bytes of the last three columns.
CREATE TABLE outhook_event (
    seq             INTEGER PRIMARY KEY,
    span            INTEGER NOT NULL,
    tenant          TEXT NOT NULL,
    position        INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    occurred_at     INTEGER NOT NULL,
    size            INTEGER NOT NULL,
    id              BLOB NOT NULL,
    type            TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    ordering_key    TEXT NOT NULL,
    content_type    TEXT NOT NULL,
    labels          BLOB,
    extra           BLOB,
    payload         BLOB
);
CREATE UNIQUE INDEX outhook_event_by_id ON outhook_event (id, tenant);
CREATE UNIQUE INDEX outhook_event_by_key ON outhook_event (idempotency_key, tenant) WHERE idempotency_key <> '';
CREATE INDEX outhook_event_by_unplaced ON outhook_event (span, tenant) WHERE position = 0;
CREATE INDEX outhook_event_by_placed ON outhook_event (tenant) WHERE position > 0;
CREATE INDEX outhook_event_by_position ON outhook_event (tenant, position) WHERE position > 0;

-- The index of the events' labels.
CREATE TABLE outhook_label (
    tenant    TEXT NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    event_seq INTEGER NOT NULL,
    PRIMARY KEY (tenant, name, value, event_seq)
) WITHOUT ROWID;
CREATE INDEX outhook_label_by_value ON outhook_label (name, value, event_seq);

-- A delivery is a row here, which never changes, and a row with the same seq in either
-- the queue or the outcomes.
CREATE TABLE outhook_delivery (
    seq          INTEGER PRIMARY KEY,
    span         INTEGER NOT NULL,
    tenant       TEXT NOT NULL,
    endpoint     INTEGER NOT NULL,
    event_seq    INTEGER NOT NULL,
    id           BLOB NOT NULL,
    ordering_key TEXT NOT NULL
);
CREATE INDEX outhook_delivery_by_id ON outhook_delivery (id);
CREATE INDEX outhook_delivery_by_event ON outhook_delivery (event_seq);
CREATE INDEX outhook_delivery_by_tenant ON outhook_delivery (span, tenant);
CREATE INDEX outhook_delivery_by_endpoint ON outhook_delivery (span, endpoint);

-- Unfinished deliveries. lane is 1 if eligible, and 2 if behind its ordering key. One
-- that has a lease is in flight, whatever its row says.
CREATE TABLE outhook_pending (
    seq          INTEGER PRIMARY KEY,
    tenant       TEXT NOT NULL,
    endpoint     INTEGER NOT NULL,
    event_seq    INTEGER NOT NULL,
    id           BLOB NOT NULL,
    ordering_key TEXT NOT NULL,
    lane         INTEGER NOT NULL,
    due_at       INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    attempts     INTEGER NOT NULL,
    last_status  INTEGER NOT NULL,
    body_sum     INTEGER NOT NULL,
    last_cause   TEXT NOT NULL,
    last_error   TEXT NOT NULL,
    extra        BLOB
);
CREATE INDEX outhook_pending_by_due ON outhook_pending (endpoint, lane, due_at);
CREATE INDEX outhook_pending_by_key ON outhook_pending (endpoint, ordering_key, lane, event_seq) WHERE ordering_key <> '';

-- Finished deliveries. status is 1 for succeeded, 2 for dead and 3 for cancelled. attempt
-- packs the attempt that finished it, and attempt_seq is 0 if there is none here.
CREATE TABLE outhook_outcome (
    seq         INTEGER PRIMARY KEY,
    span        INTEGER NOT NULL,
    tenant      TEXT NOT NULL,
    endpoint    INTEGER NOT NULL,
    status      INTEGER NOT NULL,
    due_at      INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    last_status INTEGER NOT NULL,
    body_sum    INTEGER NOT NULL,
    last_cause  TEXT NOT NULL,
    last_error  TEXT NOT NULL,
    extra       BLOB,
    attempt_seq INTEGER NOT NULL,
    attempt     BLOB
);
CREATE INDEX outhook_outcome_by_attempt ON outhook_outcome (span, endpoint, attempt_seq) WHERE attempt_seq > 0;

-- The index of the outcomes that are dead or cancelled, which a success does not pay for.
CREATE TABLE outhook_unsent (
    seq      INTEGER PRIMARY KEY,
    tenant   TEXT NOT NULL,
    endpoint INTEGER NOT NULL,
    status   INTEGER NOT NULL
);
CREATE INDEX outhook_unsent_by_status ON outhook_unsent (status);
CREATE INDEX outhook_unsent_by_tenant ON outhook_unsent (tenant, status);
CREATE INDEX outhook_unsent_by_endpoint ON outhook_unsent (endpoint, status);

-- The other attempts. seq is the delivery's, and attempt_seq rises within the endpoint.
CREATE TABLE outhook_attempt (
    seq         INTEGER NOT NULL,
    attempt_seq INTEGER NOT NULL,
    span        INTEGER NOT NULL,
    tenant      TEXT NOT NULL,
    endpoint    INTEGER NOT NULL,
    attempt     BLOB,
    PRIMARY KEY (seq, attempt_seq)
);
CREATE INDEX outhook_attempt_by_endpoint ON outhook_attempt (span, endpoint, attempt_seq);

CREATE TABLE outhook_trail (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    endpoint_id TEXT NOT NULL,
    actor       TEXT NOT NULL,
    kind        TEXT NOT NULL,
    details     BLOB
);
CREATE INDEX outhook_trail_by_tenant ON outhook_trail (tenant);
CREATE INDEX outhook_trail_by_endpoint ON outhook_trail (tenant, endpoint_id);
CREATE INDEX outhook_trail_by_time ON outhook_trail (created_at);

-- A tenant's usage is the sum of these rows, its tallies, and the counts in its turns
-- and marks. day is the time of midnight, UTC.
CREATE TABLE outhook_usage (
    tenant    TEXT NOT NULL,
    day       INTEGER NOT NULL,
    events    INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    dead      INTEGER NOT NULL,
    attempts  INTEGER NOT NULL,
    PRIMARY KEY (tenant, day)
) WITHOUT ROWID;
CREATE INDEX outhook_usage_by_day ON outhook_usage (day, tenant);

-- Counts that a sweep has yet to add to the usage. tally is random.
CREATE TABLE outhook_tally (
    tenant    TEXT NOT NULL,
    tally     INTEGER NOT NULL,
    day       INTEGER NOT NULL,
    events    INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    dead      INTEGER NOT NULL,
    attempts  INTEGER NOT NULL,
    PRIMARY KEY (tenant, tally)
) WITHOUT ROWID;

INSERT INTO outhook_store (version, oldest_version) SELECT 3, 3 WHERE NOT EXISTS (SELECT 1 FROM outhook_store);
UPDATE outhook_store SET version = 3, oldest_version = 3;
