-- Version 2 rewrites no row, and nodes that know only version 1 keep running on
-- it. Its indexes on existing tables are built afterwards, concurrently.

-- Adding a column needs a table to itself for a moment, and every query waits
-- behind that request. So the request gives up soon and is made again, for as
-- long as another transaction is in the way. The weaker lock, which blocks no
-- query, comes first because waiting for it makes autovacuum give way.
DO $outhook$
DECLARE
    usual_timeout text := current_setting('lock_timeout');
BEGIN
    LOCK TABLE {schema}outhook_endpoints, {schema}outhook_events IN SHARE UPDATE EXCLUSIVE MODE;
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', '200ms', true);
            LOCK TABLE {schema}outhook_endpoints, {schema}outhook_events IN ACCESS EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(1);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END
$outhook$;

-- extra_digest identifies a large extra, so that a node need not read it again.
-- It may be NULL. A trigger keeps it true, whichever release writes the row.
--
-- first_expiry is the earliest end of a lease, or NULL if nothing is in flight.
-- Version 1 does not keep it, so it counts only while expiry_xid is the
-- transaction that last wrote the row.
ALTER TABLE {schema}outhook_endpoints
    ADD COLUMN extra_digest bytea,
    ADD COLUMN first_expiry timestamptz,
    ADD COLUMN expiry_xid   xid;

CREATE FUNCTION {schema}outhook_digest_extra() RETURNS trigger LANGUAGE plpgsql AS $outhook$
BEGIN
    NEW.extra_digest := CASE WHEN length(NEW.extra) > 1024 THEN sha256(NEW.extra) END;
    RETURN NEW;
END
$outhook$;
CREATE TRIGGER outhook_digest_extra BEFORE INSERT OR UPDATE OF extra ON {schema}outhook_endpoints
    FOR EACH ROW WHEN (length(NEW.extra) > 1024 OR NEW.extra_digest IS NOT NULL)
    EXECUTE FUNCTION {schema}outhook_digest_extra();

CREATE TABLE {schema}outhook_labels (
    event_seq bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    name      text COLLATE "C" NOT NULL,
    value     text COLLATE "C" NOT NULL,
    PRIMARY KEY (event_seq, name)
);
CREATE INDEX outhook_labels_value ON {schema}outhook_labels (value, name, event_seq);
CREATE INDEX outhook_labels_tenant ON {schema}outhook_labels (tenant, value, name, event_seq);

-- labelled is true for an event that has rows in outhook_labels, and otherwise
-- NULL. The trigger removes those rows with the event, whichever release removes
-- it, and with its owner's rights, since an older role has none on the new table.
ALTER TABLE {schema}outhook_events ADD COLUMN labelled boolean;

CREATE FUNCTION {schema}outhook_remove_labels() RETURNS trigger LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $outhook$
BEGIN
    EXECUTE format('DELETE FROM %I.outhook_labels WHERE event_seq = $1', TG_TABLE_SCHEMA) USING OLD.seq;
    RETURN NULL;
END
$outhook$;
CREATE TRIGGER outhook_remove_labels AFTER DELETE ON {schema}outhook_events
    FOR EACH ROW WHEN (OLD.labelled) EXECUTE FUNCTION {schema}outhook_remove_labels();
REVOKE ALL ON FUNCTION {schema}outhook_remove_labels() FROM PUBLIC;

UPDATE {schema}outhook_store SET version = 2;
