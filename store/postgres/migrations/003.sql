-- Format 3. It needs none of the earlier migrations, and leaves their tables for
-- the store to copy when it is opened.
--
-- Times are microseconds since 1970, and the highest bigint means "never". A column
-- named endpoint is a hash of the tenant and the endpoint's id. A column named id is
-- the id's text, or for a generated one the byte 254 (evt_) or 255 (whd_) and the 16
-- bytes that its digits spell. Text uses the "C" collation, so that it compares as
-- bytes. There are no foreign keys: their checks would let an application's open
-- transaction block claims.
--
-- On a table that was empty at its last vacuum, the planner finds every index equally
-- cheap, even for a column that is not its first. So some indexes have a condition that
-- holds for all the rows they need, and that only the queries meant for them state.

CREATE TABLE IF NOT EXISTS {schema}outhook_store (
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version        integer NOT NULL,
    oldest_version integer NOT NULL
);

-- The state of an upgrade or a move. Its one row has the empty tenant.
CREATE TABLE {schema}outhook_transfer (
    tenant text COLLATE "C" PRIMARY KEY,
    state  bytea
);
INSERT INTO {schema}outhook_transfer (tenant) VALUES ('');

-- An event created after unclocked_until, and its deliveries, have seqs that kept up
-- with the clock, which lets a listing skip to a time.
CREATE TABLE {schema}outhook_epoch (
    tenant          text COLLATE "C" PRIMARY KEY,
    unclocked_until bigint NOT NULL
);
INSERT INTO {schema}outhook_epoch (tenant, unclocked_until) VALUES ('', 0);

-- outhook_reserve gives out n numbers in a row, and returns the first. That is above
-- beyond, and never below the clock, so a restored backup repeats no number. The
-- caller's transaction may be long, so the block undoes itself to release its lock.
-- Neither a sequence nor a variable is undone.
CREATE SEQUENCE {schema}outhook_counter;
CREATE FUNCTION {schema}outhook_reserve(n bigint, beyond bigint DEFAULT 0) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $outhook$
DECLARE
    lowest bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(1869114222, 0);
        SELECT setval(tableoid::regclass,
            greatest(last_value, beyond, (date_part('epoch', clock_timestamp()) * 1e6)::bigint) + n) - n + 1
        INTO lowest FROM {schema}outhook_counter;
        RAISE SQLSTATE 'OH001';
    EXCEPTION WHEN SQLSTATE 'OH001' THEN
        RETURN lowest;
    END;
END
$outhook$;

-- Named records. Their tenant is empty.
CREATE TABLE {schema}outhook_record (
    expires_at bigint NOT NULL DEFAULT 0,
    name       text COLLATE "C" PRIMARY KEY,
    tenant     text COLLATE "C" NOT NULL,
    content    bytea
);
CREATE INDEX outhook_record_by_expiry ON {schema}outhook_record (expires_at);

-- listed is 1 once the tenant has had settings, an endpoint or usage.
CREATE TABLE {schema}outhook_tenant (
    removed_count    bigint NOT NULL DEFAULT 0,
    removed_position bigint NOT NULL DEFAULT 0,
    listed           smallint NOT NULL DEFAULT 0,
    suspended        smallint NOT NULL DEFAULT 0,
    has_extra        smallint NOT NULL DEFAULT 0,
    tenant           text COLLATE "C" PRIMARY KEY,
    extra            bytea
);
CREATE INDEX outhook_tenant_by_suspension ON {schema}outhook_tenant (tenant) WHERE suspended = 1;
CREATE INDEX outhook_tenant_by_extra ON {schema}outhook_tenant (tenant) WHERE has_extra = 1;

-- version is drawn at random whenever the tenant's settings or endpoints change, so
-- that a process can keep those in memory.
CREATE TABLE {schema}outhook_routing (
    version bigint NOT NULL,
    tenant  text COLLATE "C" PRIMARY KEY
);

-- The part of an endpoint that seldom changes. version is drawn at each change.
CREATE TABLE {schema}outhook_endpoint (
    endpoint        bigint PRIMARY KEY,
    version         bigint NOT NULL,
    created_at      bigint NOT NULL,
    deleted_at      bigint NOT NULL,
    notice_at       bigint NOT NULL,
    paused          smallint NOT NULL,
    tenant          text COLLATE "C" NOT NULL,
    endpoint_id     text COLLATE "C" NOT NULL,
    disabled_cause  text NOT NULL,
    disabled_reason text NOT NULL,
    extra           bytea,
    notices         bytea
);
CREATE UNIQUE INDEX outhook_endpoint_by_id ON {schema}outhook_endpoint (tenant, endpoint_id);
CREATE INDEX outhook_endpoint_by_notice ON {schema}outhook_endpoint (notice_at);
CREATE INDEX outhook_endpoint_by_deletion ON {schema}outhook_endpoint (deleted_at);

-- The part that delivering changes, which is also the endpoint's lock. first_due and
-- first_seq are the front of its queue, leaving aside marks. leases packs what is in
-- flight, so that a claim writes no delivery. The counts are its usage on day.
--
-- The log leaves out the start that two versions of a row share, so the columns that
-- change most often come last. Half of each page is kept free for those versions.
--
-- An endpoint has one row. stamp rises whenever turn is written, so that neither a search
-- nor the key's check passes over the earlier versions that an old snapshot keeps.
CREATE TABLE {schema}outhook_turn (
    endpoint       bigint NOT NULL,
    active         smallint NOT NULL,
    disabled       smallint NOT NULL,
    tenant         text COLLATE "C" NOT NULL,
    endpoint_id    text COLLATE "C" NOT NULL,
    version        bigint NOT NULL,
    troubled_until bigint NOT NULL,
    day            bigint NOT NULL,
    dead           bigint NOT NULL,
    failures       bigint NOT NULL,
    not_before     bigint NOT NULL,
    turn           bigint NOT NULL,
    stamp          bigint NOT NULL DEFAULT 0,
    events         bigint NOT NULL,
    first_due      bigint NOT NULL,
    first_seq      bigint NOT NULL,
    attempt_seq    bigint NOT NULL,
    succeeded      bigint NOT NULL,
    attempts       bigint NOT NULL,
    in_flight      integer NOT NULL,
    leases         bytea,
    pace           bytea,
    PRIMARY KEY (endpoint, stamp) WITH (deduplicate_items = off)
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);
CREATE INDEX outhook_turn_by_id ON {schema}outhook_turn (tenant, endpoint_id);
CREATE INDEX outhook_turn_by_turn ON {schema}outhook_turn (turn, endpoint) WHERE turn < 9223372036854775807;
CREATE INDEX outhook_turn_by_trouble ON {schema}outhook_turn (troubled_until) WHERE troubled_until > 0;
CREATE INDEX outhook_turn_by_day ON {schema}outhook_turn (day, tenant) WHERE day > 0;

-- An append leaves a mark for each endpoint and ordering key, which the next holder of
-- the endpoint's lock takes. seq and due_at are the lowest among its deliveries. Each
-- event is counted in one mark, or else in a tally.
CREATE TABLE {schema}outhook_mark (
    endpoint     bigint NOT NULL,
    seq          bigint NOT NULL,
    due_at       bigint NOT NULL,
    day          bigint NOT NULL,
    events       integer NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    endpoint_id  text COLLATE "C" NOT NULL,
    ordering_key text COLLATE "C" NOT NULL,
    PRIMARY KEY (endpoint, seq)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);

-- No mark has a seq below lowest, so searches start there. The sample is the counter as
-- it stood before that transaction began.
CREATE TABLE {schema}outhook_floor (
    lowest     bigint NOT NULL,
    sample_seq bigint NOT NULL,
    sample_xid xid8 NOT NULL,
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
INSERT INTO {schema}outhook_floor (lowest, sample_seq, sample_xid) VALUES (0, 0, '0');

-- position is the place in the feed. It is 0 until the tenant's feed is next read. size
-- counts the bytes of the last three columns.
CREATE TABLE {schema}outhook_event (
    seq             bigint PRIMARY KEY,
    position        bigint NOT NULL,
    created_at      bigint NOT NULL,
    occurred_at     bigint NOT NULL,
    size            integer NOT NULL,
    tenant          text COLLATE "C" NOT NULL,
    id              bytea NOT NULL,
    type            text NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    ordering_key    text COLLATE "C" NOT NULL,
    content_type    text NOT NULL,
    labels          bytea,
    extra           bytea,
    payload         bytea
);
CREATE UNIQUE INDEX outhook_event_by_id ON {schema}outhook_event (id, tenant);
CREATE UNIQUE INDEX outhook_event_by_key ON {schema}outhook_event (idempotency_key, tenant) WHERE idempotency_key <> '';
CREATE INDEX outhook_event_by_unplaced ON {schema}outhook_event (tenant, seq) WHERE position = 0;
CREATE INDEX outhook_event_by_placed ON {schema}outhook_event (tenant, seq) WHERE position > 0;
CREATE INDEX outhook_event_by_position ON {schema}outhook_event (tenant, position) WHERE position > 0;

-- The index of the events' labels.
CREATE TABLE {schema}outhook_label (
    event_seq bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    name      text COLLATE "C" NOT NULL,
    value     text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, name, value, event_seq)
);
CREATE INDEX outhook_label_by_value ON {schema}outhook_label (name, value, event_seq);

-- A delivery is a row here, which never changes, and a row with the same seq in either
-- outhook_pending or outhook_outcome. So only the small queue churns, and its vacuums
-- stay cheap however long the history.
CREATE TABLE {schema}outhook_delivery (
    seq          bigint PRIMARY KEY,
    endpoint     bigint NOT NULL,
    event_seq    bigint NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    id           bytea NOT NULL,
    ordering_key text COLLATE "C" NOT NULL
);
CREATE INDEX outhook_delivery_by_id ON {schema}outhook_delivery (id);
CREATE INDEX outhook_delivery_by_event ON {schema}outhook_delivery (event_seq);
CREATE INDEX outhook_delivery_by_tenant ON {schema}outhook_delivery (tenant, seq) WHERE tenant >= '';
CREATE INDEX outhook_delivery_by_endpoint ON {schema}outhook_delivery (endpoint, seq) WHERE endpoint >= 0;

-- Unfinished deliveries. lane is 1 if eligible, and 2 if behind its ordering key. One
-- that has a lease is in flight, whatever its row says.
CREATE TABLE {schema}outhook_pending (
    seq          bigint PRIMARY KEY,
    endpoint     bigint NOT NULL,
    event_seq    bigint NOT NULL,
    due_at       bigint NOT NULL,
    updated_at   bigint NOT NULL,
    attempts     bigint NOT NULL,
    last_status  bigint NOT NULL,
    body_sum     bigint NOT NULL,
    lane         smallint NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    id           bytea NOT NULL,
    ordering_key text COLLATE "C" NOT NULL,
    last_cause   text NOT NULL,
    last_error   text NOT NULL,
    extra        bytea
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);
CREATE INDEX outhook_pending_by_due ON {schema}outhook_pending (endpoint, lane, due_at, seq) WHERE lane > 0;
CREATE INDEX outhook_pending_by_key ON {schema}outhook_pending (endpoint, ordering_key, lane, event_seq) WHERE ordering_key <> '';

-- Finished deliveries. status is 1 for succeeded, 2 for dead and 3 for cancelled. attempt
-- packs the attempt that finished it, and attempt_seq is 0 if there is none here.
CREATE TABLE {schema}outhook_outcome (
    seq         bigint PRIMARY KEY,
    endpoint    bigint NOT NULL,
    attempt_seq bigint NOT NULL,
    due_at      bigint NOT NULL,
    updated_at  bigint NOT NULL,
    attempts    bigint NOT NULL,
    last_status bigint NOT NULL,
    body_sum    bigint NOT NULL,
    status      smallint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    last_cause  text NOT NULL,
    last_error  text NOT NULL,
    extra       bytea,
    attempt     bytea
);
CREATE INDEX outhook_outcome_by_attempt ON {schema}outhook_outcome (endpoint, attempt_seq) WHERE attempt_seq > 0;

-- The index of the outcomes that are dead or cancelled, which a success does not pay for.
CREATE TABLE {schema}outhook_unsent (
    seq      bigint PRIMARY KEY,
    endpoint bigint NOT NULL,
    status   smallint NOT NULL,
    tenant   text COLLATE "C" NOT NULL
);
CREATE INDEX outhook_unsent_by_status ON {schema}outhook_unsent (status, seq) WHERE status > 0;
CREATE INDEX outhook_unsent_by_tenant ON {schema}outhook_unsent (tenant, status, seq) WHERE tenant >= '';
CREATE INDEX outhook_unsent_by_endpoint ON {schema}outhook_unsent (endpoint, status, seq) WHERE endpoint >= 0;

-- The other attempts. seq is the delivery's, and attempt_seq rises within the endpoint.
CREATE TABLE {schema}outhook_attempt (
    seq         bigint NOT NULL,
    attempt_seq bigint NOT NULL,
    endpoint    bigint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    attempt     bytea,
    PRIMARY KEY (seq, attempt_seq)
);
CREATE INDEX outhook_attempt_by_endpoint ON {schema}outhook_attempt (endpoint, attempt_seq);

CREATE TABLE {schema}outhook_trail (
    seq         bigint PRIMARY KEY DEFAULT {schema}outhook_reserve(1),
    created_at  bigint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C" NOT NULL,
    actor       text NOT NULL,
    kind        text NOT NULL,
    details     bytea
);
CREATE INDEX outhook_trail_by_tenant ON {schema}outhook_trail (tenant, seq);
CREATE INDEX outhook_trail_by_endpoint ON {schema}outhook_trail (tenant, endpoint_id, seq);
CREATE INDEX outhook_trail_by_time ON {schema}outhook_trail (created_at);

-- A tenant's usage is the sum of these rows, its tallies, and the counts in its turns
-- and marks. day is the time of midnight, UTC.
CREATE TABLE {schema}outhook_usage (
    day       bigint NOT NULL,
    events    bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead      bigint NOT NULL,
    attempts  bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, day)
);
CREATE INDEX outhook_usage_by_day ON {schema}outhook_usage (day, tenant);

-- Counts that a sweep has yet to add to the usage. tally is random.
CREATE TABLE {schema}outhook_tally (
    tally     bigint NOT NULL,
    day       bigint NOT NULL,
    events    bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead      bigint NOT NULL,
    attempts  bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, tally)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off);

-- The rest is for people who query the tables. The store uses none of it.
CREATE FUNCTION {schema}outhook_id(id bytea) RETURNS text LANGUAGE sql STABLE AS $outhook$
    SELECT CASE WHEN length(id) <> 17 OR id < decode('fe', 'hex') THEN convert_from(id, 'UTF8')
        ELSE CASE get_byte(id, 0) WHEN 254 THEN 'evt_' ELSE 'whd_' END || encode(substr(id, 2), 'hex') END
$outhook$;

CREATE FUNCTION {schema}outhook_time(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE AS $outhook$
    SELECT to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond'
$outhook$;

-- A packed lease is seven zigzag varints and its ordering key. The first five are the
-- differences from the lease before in seq, the row's due time, token, end and time of
-- claim. The sixth is twice the attempts, plus one if erased, and the last the key's length.
CREATE FUNCTION {schema}outhook_leases(packed bytea)
RETURNS TABLE (seq bigint, token bigint, ends_at bigint, claimed_at bigint, attempts bigint)
LANGUAGE plpgsql IMMUTABLE STRICT ROWS 16 AS $outhook$
DECLARE
    wrap CONSTANT numeric := 18446744073709551616;
    field numeric[] := '{0, 0, 0, 0, 0, 0, 0}';
    place integer := 0;
    n numeric;
    weight numeric;
BEGIN
    WHILE place < length(packed) LOOP
        FOR i IN 1..7 LOOP
            n := 0;
            weight := 1;
            LOOP
                n := n + get_byte(packed, place) % 128 * weight;
                weight := weight * 128;
                place := place + 1;
                EXIT WHEN get_byte(packed, place - 1) < 128;
            END LOOP;
            n := CASE n % 2 WHEN 0 THEN div(n, 2) ELSE -div(n + 1, 2) END;
            field[i] := CASE WHEN i <= 5 THEN (field[i] + n + div(3 * wrap, 2)) % wrap - div(wrap, 2) ELSE n END;
        END LOOP;
        place := place + field[7];
        seq := field[1];
        token := field[3];
        ends_at := field[4];
        claimed_at := field[5];
        attempts := div(field[6], 2);
        RETURN NEXT;
    END LOOP;
END
$outhook$;

CREATE OR REPLACE VIEW {schema}outhook_delivery_log AS
WITH lease AS MATERIALIZED (
    SELECT l.* FROM {schema}outhook_turn t, {schema}outhook_leases(t.leases) l WHERE t.in_flight > 0
)
SELECT d.seq, d.event_seq, {schema}outhook_time(e.created_at) AS created_at, {schema}outhook_id(d.id) COLLATE "C" AS id,
    d.tenant, p.endpoint_id, {schema}outhook_id(e.id) COLLATE "C" AS event_id, e.type AS event_type, e.ordering_key,
    CASE WHEN l.seq IS NULL THEN s.status ELSE 'in_flight' END AS status,
    {schema}outhook_time(coalesce(l.ends_at, s.due_at)) AS due_at, coalesce(l.token, 0) AS lease,
    coalesce(l.attempts, s.attempts) AS attempts, s.last_status, s.last_error,
    {schema}outhook_time(coalesce(l.claimed_at, s.updated_at)) AS updated_at, s.extra, s.last_cause
FROM {schema}outhook_delivery d
JOIN (
    SELECT seq, (ARRAY['succeeded', 'dead', 'cancelled'])[status] AS status, due_at, attempts, last_status, last_error, last_cause, updated_at, extra
    FROM {schema}outhook_outcome
    UNION ALL
    SELECT seq, 'pending', due_at, attempts, last_status, last_error, last_cause, updated_at, extra FROM {schema}outhook_pending
) s ON s.seq = d.seq
LEFT JOIN {schema}outhook_event e ON e.seq = d.event_seq
LEFT JOIN {schema}outhook_endpoint p ON p.endpoint = d.endpoint
LEFT JOIN lease l ON l.seq = d.seq;

-- lz4 takes about half the time of the default. It needs version 14, and a build that has it.
DO $outhook$
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        EXECUTE $lz4$
            ALTER TABLE {schema}outhook_event ALTER payload SET COMPRESSION lz4;
            ALTER TABLE {schema}outhook_outcome ALTER attempt SET COMPRESSION lz4;
            ALTER TABLE {schema}outhook_attempt ALTER attempt SET COMPRESSION lz4;
            ALTER TABLE {schema}outhook_turn ALTER leases SET COMPRESSION lz4
        $lz4$;
    END IF;
END
$outhook$;

INSERT INTO {schema}outhook_store (version, oldest_version) VALUES (3, 3)
ON CONFLICT (only_row) DO UPDATE SET version = 3, oldest_version = 3;
