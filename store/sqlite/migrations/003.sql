-- Format 3. Times are microseconds since 1970, and the highest integer means "never".
-- A column named endpoint is a hash of the tenant and the endpoint's id. A column named
-- id is the id's text, or for a generated one the byte 254 (evt_) or 255 (whd_) and the
-- 16 bytes that its digits spell.

-- moved_to says where the data went, once it has been moved. counter is the highest
-- number that a row has had. A row created after unclocked_until has a seq that kept up
-- with the clock, which lets a listing skip to a time.
ALTER TABLE outhook_store ADD COLUMN moved_to TEXT NOT NULL DEFAULT '';
ALTER TABLE outhook_store ADD COLUMN counter INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outhook_store ADD COLUMN unclocked_until INTEGER NOT NULL DEFAULT 0;

-- A commit costs about one page write for each place that it touches, so an index that
-- began with the tenant would cost a page for every event. The indexes of history begin
-- with a span instead: a few thousand rows that were written together. A row's span is
-- the last one that starts at or below its number.
CREATE TABLE outhook_eras (
    start INTEGER PRIMARY KEY,
    span  INTEGER NOT NULL
);
INSERT INTO outhook_eras (start, span) VALUES (0, 0);

-- Named records. Their tenant is empty.
CREATE TABLE outhook_records (
    name       TEXT NOT NULL PRIMARY KEY,
    tenant     TEXT NOT NULL,
    expires_at INTEGER NOT NULL DEFAULT 0,
    content    BLOB
);
CREATE INDEX outhook_records_by_expiry ON outhook_records (expires_at);

-- listed is 1 once the tenant has had settings, an endpoint or usage.
CREATE TABLE outhook_tenants (
    tenant           TEXT PRIMARY KEY,
    listed           INTEGER NOT NULL DEFAULT 0,
    suspended        INTEGER NOT NULL DEFAULT 0,
    has_extra        INTEGER NOT NULL DEFAULT 0,
    removed_count    INTEGER NOT NULL DEFAULT 0,
    removed_position INTEGER NOT NULL DEFAULT 0,
    extra            BLOB
) WITHOUT ROWID;
CREATE INDEX outhook_tenants_by_suspension ON outhook_tenants (tenant) WHERE suspended = 1;
CREATE INDEX outhook_tenants_by_extra ON outhook_tenants (tenant) WHERE has_extra = 1;

-- version is drawn at random whenever the tenant's settings or endpoints change, so
-- that a process can keep those in memory.
CREATE TABLE outhook_routings (
    tenant  TEXT PRIMARY KEY,
    version INTEGER NOT NULL
) WITHOUT ROWID;

-- The part of an endpoint that seldom changes. version is drawn at each change.
CREATE TABLE outhook_endpoints (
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
CREATE UNIQUE INDEX outhook_endpoints_by_id ON outhook_endpoints (tenant, endpoint_id);
CREATE INDEX outhook_endpoints_by_notice ON outhook_endpoints (notice_at);
CREATE INDEX outhook_endpoints_by_deletion ON outhook_endpoints (deleted_at);

-- The part that delivering changes, which is also the endpoint's lock. first_due and
-- first_seq are the front of its queue, leaving aside marks. leases packs what is in
-- flight, so that a claim writes no delivery. The counts are its usage on day, which is
-- 0 if it has none. active is 1 unless it is paused or deleted.
CREATE TABLE outhook_turns (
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
CREATE UNIQUE INDEX outhook_turns_by_id ON outhook_turns (tenant, endpoint_id);
CREATE INDEX outhook_turns_by_turn ON outhook_turns (turn);
CREATE INDEX outhook_turns_by_trouble ON outhook_turns (troubled_until);
CREATE INDEX outhook_turns_by_day ON outhook_turns (day, tenant);

-- An append leaves a mark for each endpoint and ordering key, which the next holder of
-- the endpoint's lock takes. seq and due_at are the lowest among its deliveries. Each
-- event is counted in one mark, or else in a tally.
CREATE TABLE outhook_marks (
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
CREATE TABLE outhook_events (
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
CREATE UNIQUE INDEX outhook_events_by_id ON outhook_events (id, tenant);
CREATE UNIQUE INDEX outhook_events_by_key ON outhook_events (idempotency_key, tenant) WHERE idempotency_key <> '';
CREATE INDEX outhook_events_by_unplaced ON outhook_events (span, tenant) WHERE position = 0;
CREATE INDEX outhook_events_by_placed ON outhook_events (tenant) WHERE position > 0;
CREATE INDEX outhook_events_by_position ON outhook_events (tenant, position) WHERE position > 0;

-- The index of the events' labels.
CREATE TABLE outhook_labels (
    tenant    TEXT NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    event_seq INTEGER NOT NULL,
    PRIMARY KEY (tenant, name, value, event_seq)
) WITHOUT ROWID;
CREATE INDEX outhook_labels_by_value ON outhook_labels (name, value, event_seq);

-- A delivery is a row here, which never changes, and a row with the same seq in either
-- the queue or the outcomes.
CREATE TABLE outhook_deliveries (
    seq          INTEGER PRIMARY KEY,
    span         INTEGER NOT NULL,
    tenant       TEXT NOT NULL,
    endpoint     INTEGER NOT NULL,
    event_seq    INTEGER NOT NULL,
    id           BLOB NOT NULL,
    ordering_key TEXT NOT NULL
);
CREATE INDEX outhook_deliveries_by_id ON outhook_deliveries (id);
CREATE INDEX outhook_deliveries_by_event ON outhook_deliveries (event_seq);
CREATE INDEX outhook_deliveries_by_tenant ON outhook_deliveries (span, tenant);
CREATE INDEX outhook_deliveries_by_endpoint ON outhook_deliveries (span, endpoint);

-- Unfinished deliveries. lane is 1 if eligible, and 2 if behind its ordering key. One
-- that has a lease is in flight, whatever its row says.
CREATE TABLE outhook_queue (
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
CREATE INDEX outhook_queue_by_due ON outhook_queue (endpoint, lane, due_at);
CREATE INDEX outhook_queue_by_key ON outhook_queue (endpoint, ordering_key, lane, event_seq) WHERE ordering_key <> '';

-- Finished deliveries. status is 1 for succeeded, 2 for dead and 3 for cancelled. attempt
-- packs the attempt that finished it, and attempt_seq is 0 if there is none here.
CREATE TABLE outhook_outcomes (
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
CREATE INDEX outhook_outcomes_by_attempt ON outhook_outcomes (span, endpoint, attempt_seq) WHERE attempt_seq > 0;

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
CREATE TABLE outhook_attempts (
    seq         INTEGER NOT NULL,
    attempt_seq INTEGER NOT NULL,
    span        INTEGER NOT NULL,
    tenant      TEXT NOT NULL,
    endpoint    INTEGER NOT NULL,
    attempt     BLOB,
    PRIMARY KEY (seq, attempt_seq)
);
CREATE INDEX outhook_attempts_by_endpoint ON outhook_attempts (span, endpoint, attempt_seq);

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
CREATE TABLE outhook_tallies (
    tenant    TEXT NOT NULL,
    tally     INTEGER NOT NULL,
    day       INTEGER NOT NULL,
    events    INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    dead      INTEGER NOT NULL,
    attempts  INTEGER NOT NULL,
    PRIMARY KEY (tenant, tally)
) WITHOUT ROWID;
