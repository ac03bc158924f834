-- Format 3. MySQL cannot roll a schema change back, so each statement is safe to
-- run twice, and the last one records the version.
--
-- Times are microseconds since 1970, and the highest BIGINT means "never". All text
-- is binary, so that it compares as bytes. A column named endpoint is a hash of the
-- tenant and the endpoint's id. A column named id is the id's text, or for a
-- generated one the byte 254 (evt_) or 255 (whd_) and the 16 bytes that its digits spell.
--
-- Every table has a tenant, by which Vitess shards it. There are no foreign keys and
-- no secondary unique indexes: their checks would let an open transaction block its
-- neighbours. Columns have defaults because many rows are updated with one INSERT.

-- These three tables have one row each, with the empty tenant.
CREATE TABLE IF NOT EXISTS {db}outhook_store (
    tenant         VARBINARY(256) NOT NULL PRIMARY KEY,
    version        INT NOT NULL,
    oldest_version INT NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The state of an upgrade or a move.
CREATE TABLE IF NOT EXISTS {db}outhook_transfer (
    tenant VARBINARY(256) NOT NULL PRIMARY KEY,
    state  LONGBLOB
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An event created after unclocked_until, and its deliveries, have seqs that kept up
-- with the clock, which lets a listing skip to a time.
CREATE TABLE IF NOT EXISTS {db}outhook_epoch (
    tenant          VARBINARY(256) NOT NULL PRIMARY KEY,
    unclocked_until BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The counter of events and deliveries, except on Vitess. A ticket stands for 16
-- numbers, and its row is deleted at once. taker is random.
CREATE TABLE IF NOT EXISTS {db}outhook_ticket (
    ticket BIGINT NOT NULL AUTO_INCREMENT,
    taker  BIGINT NOT NULL,
    tenant VARBINARY(256) NOT NULL DEFAULT '',
    PRIMARY KEY (ticket, taker)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Named records. Their tenant is empty.
CREATE TABLE IF NOT EXISTS {db}outhook_record (
    name       VARBINARY(256) NOT NULL PRIMARY KEY,
    tenant     VARBINARY(256) NOT NULL,
    expires_at BIGINT NOT NULL DEFAULT 0,
    content    LONGBLOB,
    KEY by_expiry (expires_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A tenant's row is also its lock. listed is 1 once the tenant has had settings, an
-- endpoint or usage.
CREATE TABLE IF NOT EXISTS {db}outhook_tenant (
    tenant           VARBINARY(256) NOT NULL PRIMARY KEY,
    listed           TINYINT NOT NULL DEFAULT 0,
    suspended        TINYINT NOT NULL DEFAULT 0,
    has_extra        TINYINT NOT NULL DEFAULT 0,
    removed_count    BIGINT NOT NULL DEFAULT 0,
    removed_position BIGINT NOT NULL DEFAULT 0,
    extra            LONGBLOB,
    KEY by_suspension (suspended, tenant),
    KEY by_extra (has_extra, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- version is drawn at random whenever the tenant's settings or endpoints change, so
-- that a process can keep those in memory.
CREATE TABLE IF NOT EXISTS {db}outhook_routing (
    tenant  VARBINARY(256) NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The part of an endpoint that seldom changes. version is drawn at each change.
CREATE TABLE IF NOT EXISTS {db}outhook_endpoint (
    endpoint        BIGINT NOT NULL PRIMARY KEY,
    tenant          VARBINARY(256) NOT NULL,
    endpoint_id     VARBINARY(256) NOT NULL DEFAULT '',
    version         BIGINT NOT NULL DEFAULT 0,
    created_at      BIGINT NOT NULL DEFAULT 0,
    deleted_at      BIGINT NOT NULL DEFAULT 0,
    notice_at       BIGINT NOT NULL DEFAULT 0,
    paused          TINYINT NOT NULL DEFAULT 0,
    disabled_cause  VARBINARY(32) NOT NULL DEFAULT '',
    disabled_reason LONGBLOB,
    extra           LONGBLOB,
    notices         LONGBLOB,
    KEY by_id (tenant, endpoint_id),
    KEY by_notice (notice_at),
    KEY by_deletion (deleted_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The part that delivering changes, which is also the endpoint's lock. first_due and
-- first_seq are the front of its queue, leaving aside marks. leases packs what is in
-- flight, so that a claim writes no delivery. The counts are its usage on day, which is
-- 0 if it has none. active is 1 unless it is paused or deleted.
CREATE TABLE IF NOT EXISTS {db}outhook_turn (
    endpoint       BIGINT NOT NULL PRIMARY KEY,
    tenant         VARBINARY(256) NOT NULL,
    endpoint_id    VARBINARY(256) NOT NULL DEFAULT '',
    version        BIGINT NOT NULL DEFAULT 0,
    active         TINYINT NOT NULL DEFAULT 0,
    disabled       TINYINT NOT NULL DEFAULT 0,
    troubled_until BIGINT NOT NULL DEFAULT 0,
    day            BIGINT NOT NULL DEFAULT 0,
    turn           BIGINT NOT NULL DEFAULT 0,
    failures       BIGINT NOT NULL DEFAULT 0,
    not_before     BIGINT NOT NULL DEFAULT 0,
    first_due      BIGINT NOT NULL DEFAULT 0,
    first_seq      BIGINT NOT NULL DEFAULT 0,
    attempt_seq    BIGINT NOT NULL DEFAULT 0,
    in_flight      BIGINT NOT NULL DEFAULT 0,
    events         BIGINT NOT NULL DEFAULT 0,
    succeeded      BIGINT NOT NULL DEFAULT 0,
    dead           BIGINT NOT NULL DEFAULT 0,
    attempts       BIGINT NOT NULL DEFAULT 0,
    pace           LONGBLOB,
    leases         LONGBLOB,
    KEY by_id (tenant, endpoint_id),
    KEY by_turn (turn),
    KEY by_trouble (troubled_until),
    KEY by_day (day, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An append leaves a mark for each endpoint and ordering key, which the next holder of
-- the endpoint's lock takes. seq and due_at are the lowest among its deliveries. Each
-- event is counted in one mark, or else in a tally.
CREATE TABLE IF NOT EXISTS {db}outhook_mark (
    endpoint     BIGINT NOT NULL,
    seq          BIGINT NOT NULL,
    tenant       VARBINARY(256) NOT NULL,
    endpoint_id  VARBINARY(256) NOT NULL DEFAULT '',
    ordering_key VARBINARY(300) NOT NULL DEFAULT '',
    due_at       BIGINT NOT NULL DEFAULT 0,
    day          BIGINT NOT NULL DEFAULT 0,
    events       BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, endpoint, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- position is the place in the feed, and 0 until the feed is first read. size counts
-- the bytes of the last three columns.
CREATE TABLE IF NOT EXISTS {db}outhook_event (
    seq             BIGINT NOT NULL PRIMARY KEY,
    tenant          VARBINARY(256) NOT NULL,
    position        BIGINT NOT NULL DEFAULT 0,
    created_at      BIGINT NOT NULL DEFAULT 0,
    occurred_at     BIGINT NOT NULL DEFAULT 0,
    size            INT NOT NULL DEFAULT 0,
    id              VARBINARY(257) NOT NULL DEFAULT '',
    type            VARBINARY(256) NOT NULL DEFAULT '',
    idempotency_key VARBINARY(256) NOT NULL DEFAULT '',
    ordering_key    VARBINARY(300) NOT NULL DEFAULT '',
    content_type    LONGBLOB,
    labels          LONGBLOB,
    extra           LONGBLOB,
    payload         LONGBLOB,
    KEY by_placed (tenant, seq),
    KEY by_position (tenant, position, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The names by which an event is repeated: "i" and its id, and "k" and its
-- idempotency key.
CREATE TABLE IF NOT EXISTS {db}outhook_name (
    name   VARBINARY(258) NOT NULL,
    tenant VARBINARY(256) NOT NULL,
    seq    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (name, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A row here is the lock on taking a name in an application's transaction. It is
-- never committed.
CREATE TABLE IF NOT EXISTS {db}outhook_gate (
    name   VARBINARY(258) NOT NULL,
    tenant VARBINARY(256) NOT NULL,
    PRIMARY KEY (name, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The index of the events' labels. Without a column outside its key, a server might
-- scan the table to delete from it.
CREATE TABLE IF NOT EXISTS {db}outhook_label (
    tenant    VARBINARY(256) NOT NULL,
    name      VARBINARY(256) NOT NULL,
    value     VARBINARY(256) NOT NULL,
    event_seq BIGINT NOT NULL,
    filler    TINYINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, name, value, event_seq),
    KEY by_value (name, value, event_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A delivery is a row here, which never changes, and a row with the same seq in either
-- outhook_pending or outhook_outcome.
CREATE TABLE IF NOT EXISTS {db}outhook_delivery (
    seq          BIGINT NOT NULL PRIMARY KEY,
    tenant       VARBINARY(256) NOT NULL,
    endpoint     BIGINT NOT NULL DEFAULT 0,
    event_seq    BIGINT NOT NULL DEFAULT 0,
    id           VARBINARY(257) NOT NULL DEFAULT '',
    ordering_key VARBINARY(300) NOT NULL DEFAULT '',
    KEY by_id (id),
    KEY by_event (event_seq),
    KEY by_tenant (tenant, seq),
    KEY by_endpoint (endpoint, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Unfinished deliveries. lane is 1 if eligible, and 2 if behind its ordering key. One
-- that has a lease is in flight, whatever its row says.
CREATE TABLE IF NOT EXISTS {db}outhook_pending (
    seq          BIGINT NOT NULL PRIMARY KEY,
    tenant       VARBINARY(256) NOT NULL,
    endpoint     BIGINT NOT NULL DEFAULT 0,
    event_seq    BIGINT NOT NULL DEFAULT 0,
    id           VARBINARY(257) NOT NULL DEFAULT '',
    ordering_key VARBINARY(300) NOT NULL DEFAULT '',
    lane         TINYINT NOT NULL DEFAULT 0,
    due_at       BIGINT NOT NULL DEFAULT 0,
    updated_at   BIGINT NOT NULL DEFAULT 0,
    attempts     BIGINT NOT NULL DEFAULT 0,
    last_status  BIGINT NOT NULL DEFAULT 0,
    body_sum     INT UNSIGNED NOT NULL DEFAULT 0,
    last_cause   VARBINARY(32) NOT NULL DEFAULT '',
    last_error   LONGBLOB,
    extra        LONGBLOB,
    KEY by_due (endpoint, lane, due_at, seq),
    KEY by_key (ordering_key, endpoint, lane, event_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Finished deliveries. status is 1 for succeeded, 2 for dead and 3 for cancelled. attempt
-- packs the attempt that finished it, and attempt_seq is 0 if there is none here.
CREATE TABLE IF NOT EXISTS {db}outhook_outcome (
    seq         BIGINT NOT NULL PRIMARY KEY,
    tenant      VARBINARY(256) NOT NULL,
    endpoint    BIGINT NOT NULL DEFAULT 0,
    status      TINYINT NOT NULL DEFAULT 0,
    due_at      BIGINT NOT NULL DEFAULT 0,
    updated_at  BIGINT NOT NULL DEFAULT 0,
    attempts    BIGINT NOT NULL DEFAULT 0,
    last_status BIGINT NOT NULL DEFAULT 0,
    body_sum    INT UNSIGNED NOT NULL DEFAULT 0,
    last_cause  VARBINARY(32) NOT NULL DEFAULT '',
    last_error  LONGBLOB,
    extra       LONGBLOB,
    attempt_seq BIGINT NOT NULL DEFAULT 0,
    attempt     LONGBLOB,
    KEY by_attempt (endpoint, attempt_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The index of the outcomes that are dead or cancelled, which a success does not pay for.
CREATE TABLE IF NOT EXISTS {db}outhook_unsent (
    seq      BIGINT NOT NULL PRIMARY KEY,
    tenant   VARBINARY(256) NOT NULL,
    endpoint BIGINT NOT NULL DEFAULT 0,
    status   TINYINT NOT NULL DEFAULT 0,
    KEY by_status (status, seq),
    KEY by_tenant (tenant, status, seq),
    KEY by_endpoint (endpoint, status, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The other attempts. seq is the delivery's, and attempt_seq rises within the endpoint.
CREATE TABLE IF NOT EXISTS {db}outhook_attempt (
    seq         BIGINT NOT NULL,
    attempt_seq BIGINT NOT NULL,
    tenant      VARBINARY(256) NOT NULL,
    endpoint    BIGINT NOT NULL DEFAULT 0,
    attempt     LONGBLOB,
    PRIMARY KEY (seq, attempt_seq),
    KEY by_endpoint (endpoint, attempt_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {db}outhook_trail (
    seq         BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    tenant      VARBINARY(256) NOT NULL,
    created_at  BIGINT NOT NULL DEFAULT 0,
    endpoint_id VARBINARY(256) NOT NULL DEFAULT '',
    actor       VARBINARY(256) NOT NULL DEFAULT '',
    kind        VARBINARY(256) NOT NULL DEFAULT '',
    details     LONGBLOB,
    KEY by_tenant (tenant, seq),
    KEY by_endpoint (tenant, endpoint_id, seq),
    KEY by_time (created_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A tenant's usage is the sum of these rows, its tallies, and the counts in its turns
-- and marks. day is the time of midnight, UTC.
CREATE TABLE IF NOT EXISTS {db}outhook_usage (
    tenant    VARBINARY(256) NOT NULL,
    day       BIGINT NOT NULL,
    events    BIGINT NOT NULL DEFAULT 0,
    succeeded BIGINT NOT NULL DEFAULT 0,
    dead      BIGINT NOT NULL DEFAULT 0,
    attempts  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, day),
    KEY by_day (day, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Counts that a sweep has yet to add to the usage. tally is random.
CREATE TABLE IF NOT EXISTS {db}outhook_tally (
    tenant    VARBINARY(256) NOT NULL,
    tally     BIGINT NOT NULL,
    day       BIGINT NOT NULL DEFAULT 0,
    events    BIGINT NOT NULL DEFAULT 0,
    succeeded BIGINT NOT NULL DEFAULT 0,
    dead      BIGINT NOT NULL DEFAULT 0,
    attempts  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, tally)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT IGNORE INTO {db}outhook_transfer (tenant) VALUES ('');

INSERT IGNORE INTO {db}outhook_epoch (tenant) VALUES ('');

INSERT INTO {db}outhook_store (tenant, version, oldest_version) VALUES ('', 2, 2)
    ON DUPLICATE KEY UPDATE version = GREATEST(version, 2), oldest_version = GREATEST(oldest_version, 2);
