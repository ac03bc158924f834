-- MySQL cannot roll a schema change back, so each statement is safe to run
-- twice, and the last one records the version.
--
-- Times are microseconds since 1970, and the highest BIGINT means "never". All
-- text is binary, so that it compares as bytes. Every table has a tenant, by
-- which Vitess shards it. There are no foreign keys and no secondary unique
-- indexes: their checks would let an open transaction block its neighbours.

-- Its one row has the empty tenant.
CREATE TABLE IF NOT EXISTS {db}outhook_store (
    tenant         VARBINARY(256) NOT NULL PRIMARY KEY,
    version        INT NOT NULL,
    oldest_version INT NOT NULL,
    suspended      TINYINT NOT NULL DEFAULT 0,
    extra          LONGBLOB
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A tenant's row is also the lock on its settings, its number of endpoints and
-- its feed positions.
CREATE TABLE IF NOT EXISTS {db}outhook_tenants (
    tenant           VARBINARY(256) NOT NULL PRIMARY KEY,
    suspended        TINYINT NOT NULL DEFAULT 0,
    removed_count    BIGINT NOT NULL DEFAULT 0,
    removed_position BIGINT NOT NULL DEFAULT 0,
    extra            LONGBLOB
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- first_due is the earliest due time of the eligible deliveries that have no
-- marker left, and first_expiry that of those in flight. Claims start there,
-- past the index entries that InnoDB has yet to purge.
CREATE TABLE IF NOT EXISTS {db}outhook_endpoints (
    tenant          VARBINARY(256) NOT NULL,
    id              VARBINARY(256) NOT NULL,
    paused          TINYINT NOT NULL,
    failures        BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    deleted_at      BIGINT,
    not_before      BIGINT NOT NULL,
    first_due       BIGINT NOT NULL,
    first_expiry    BIGINT NOT NULL,
    turn            BIGINT NOT NULL,
    disabled_reason LONGBLOB NOT NULL,
    extra           LONGBLOB,
    PRIMARY KEY (tenant, id),
    KEY by_turn (turn),
    KEY by_deletion (deleted_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An append never writes an endpoint's row. It leaves a marker, which the next
-- holder of that endpoint's lock folds into its turn. The id is random.
CREATE TABLE IF NOT EXISTS {db}outhook_markers (
    id           BIGINT NOT NULL PRIMARY KEY,
    tenant       VARBINARY(256) NOT NULL,
    endpoint_id  VARBINARY(256) NOT NULL,
    ordering_key VARBINARY(256) NOT NULL,
    due_at       BIGINT NOT NULL,
    KEY by_endpoint (tenant, endpoint_id, due_at),
    KEY by_due (due_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- position is "never" until the tenant's feed is first read. period is
-- created_at in steps of about 17 seconds, and size is that of the payload.
CREATE TABLE IF NOT EXISTS {db}outhook_events (
    seq             BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    position        BIGINT NOT NULL,
    period          BIGINT NOT NULL,
    size            BIGINT NOT NULL,
    occurred_at     BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    tenant          VARBINARY(256) NOT NULL,
    id              VARBINARY(256) NOT NULL,
    type            VARBINARY(256) NOT NULL,
    idempotency_key VARBINARY(256) NOT NULL,
    ordering_key    VARBINARY(256) NOT NULL,
    content_type    LONGBLOB NOT NULL,
    extra           LONGBLOB,
    payload         LONGBLOB,
    KEY by_tenant (tenant, seq),
    KEY by_position (tenant, position, seq),
    KEY by_period (tenant, period, position)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The names by which an event is repeated: "i" and its id, and "k" and its
-- idempotency key. digest stands for its type, content type and payload.
CREATE TABLE IF NOT EXISTS {db}outhook_keys (
    name      VARBINARY(257) NOT NULL,
    tenant    VARBINARY(256) NOT NULL,
    event_seq BIGINT NOT NULL,
    event_id  VARBINARY(256) NOT NULL,
    digest    VARBINARY(32) NOT NULL,
    PRIMARY KEY (name, tenant)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {db}outhook_labels (
    event_seq BIGINT NOT NULL,
    name      VARBINARY(256) NOT NULL,
    value     VARBINARY(256) NOT NULL,
    tenant    VARBINARY(256) NOT NULL,
    PRIMARY KEY (event_seq, name),
    KEY by_label (name, value, event_seq),
    KEY by_tenant (tenant, name, value, event_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- This is the counter of feed positions. A row is deleted as soon as it has
-- been given its number.
CREATE TABLE IF NOT EXISTS {db}outhook_positions (
    position BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    tenant   VARBINARY(256) NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- lane: -1 finished, 0 in flight, 1 eligible, 2 behind its ordering key.
-- outcome: 0 unfinished, 1 succeeded, 2 dead, 3 cancelled. History is indexed by
-- outcome and not by status, so that a claim leaves those indexes alone.
CREATE TABLE IF NOT EXISTS {db}outhook_deliveries (
    seq          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    event_seq    BIGINT NOT NULL,
    period       BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    id           VARBINARY(256) NOT NULL,
    tenant       VARBINARY(256) NOT NULL,
    endpoint_id  VARBINARY(256) NOT NULL,
    event_id     VARBINARY(256) NOT NULL,
    event_type   VARBINARY(256) NOT NULL,
    ordering_key VARBINARY(256) NOT NULL,
    lane         TINYINT NOT NULL,
    outcome      TINYINT NOT NULL,
    status       VARBINARY(16) NOT NULL,
    due_at       BIGINT NOT NULL,
    lease        BIGINT NOT NULL,
    attempts     BIGINT NOT NULL,
    last_status  BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    last_error   LONGBLOB NOT NULL,
    extra        LONGBLOB,
    KEY by_id (id),
    KEY by_event (event_seq),
    KEY by_period (period, seq),
    KEY by_due (lane, tenant, endpoint_id, due_at, seq),
    KEY by_order (ordering_key, tenant, endpoint_id, lane, event_seq),
    KEY by_outcome (outcome, seq),
    KEY by_tenant (tenant, outcome, seq),
    KEY by_endpoint (tenant, endpoint_id, outcome, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- duration is in microseconds.
CREATE TABLE IF NOT EXISTS {db}outhook_attempts (
    seq          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    delivery_seq BIGINT NOT NULL,
    number       BIGINT NOT NULL,
    started_at   BIGINT NOT NULL,
    duration     BIGINT NOT NULL,
    status       BIGINT NOT NULL,
    tenant       VARBINARY(256) NOT NULL,
    endpoint_id  VARBINARY(256) NOT NULL,
    delivery_id  VARBINARY(256) NOT NULL,
    error        LONGBLOB NOT NULL,
    extra        LONGBLOB,
    response     LONGBLOB,
    KEY by_endpoint (tenant, endpoint_id, seq),
    KEY by_delivery (delivery_seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT IGNORE INTO {db}outhook_store (tenant, version, oldest_version) VALUES ('', 1, 1);
