

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.outhook_id(id bytea) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN length(id) <> 17 OR id < decode('fe', 'hex') THEN convert_from(id, 'UTF8')
        ELSE CASE get_byte(id, 0) WHEN 254 THEN 'evt_' ELSE 'whd_' END || encode(substr(id, 2), 'hex') END
$$;

CREATE FUNCTION public.outhook_leases(packed bytea) RETURNS TABLE(seq bigint, token bigint, ends_at bigint, claimed_at bigint, attempts bigint)
    LANGUAGE plpgsql IMMUTABLE STRICT ROWS 16
    AS $$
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
$$;

CREATE FUNCTION public.outhook_reserve(n bigint, beyond bigint DEFAULT 0) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
DECLARE
    lowest bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(1869114222, 0);
        SELECT setval(tableoid::regclass,
            greatest(last_value, beyond, (date_part('epoch', clock_timestamp()) * 1e6)::bigint) + n) - n + 1
        INTO lowest FROM "public".outhook_counter;
        RAISE SQLSTATE 'OH001';
    EXCEPTION WHEN SQLSTATE 'OH001' THEN
        RETURN lowest;
    END;
END
$$;

CREATE FUNCTION public.outhook_time(micros bigint) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    SELECT to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond'
$$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.outhook_attempt (
    seq bigint NOT NULL,
    attempt_seq bigint NOT NULL,
    endpoint bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    attempt bytea
);
ALTER TABLE ONLY public.outhook_attempt ALTER COLUMN attempt SET COMPRESSION lz4;

CREATE SEQUENCE public.outhook_counter
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.outhook_delivery (
    seq bigint NOT NULL,
    endpoint bigint NOT NULL,
    event_seq bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id bytea NOT NULL,
    ordering_key text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.outhook_endpoint (
    endpoint bigint NOT NULL,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    deleted_at bigint NOT NULL,
    notice_at bigint NOT NULL,
    paused smallint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    endpoint_id text NOT NULL COLLATE pg_catalog."C",
    disabled_cause text NOT NULL,
    disabled_reason text NOT NULL,
    extra bytea,
    notices bytea
);

CREATE TABLE public.outhook_event (
    seq bigint NOT NULL,
    "position" bigint NOT NULL,
    created_at bigint NOT NULL,
    occurred_at bigint NOT NULL,
    size integer NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id bytea NOT NULL,
    type text NOT NULL,
    idempotency_key text NOT NULL COLLATE pg_catalog."C",
    ordering_key text NOT NULL COLLATE pg_catalog."C",
    content_type text NOT NULL,
    labels bytea,
    extra bytea,
    payload bytea
);
ALTER TABLE ONLY public.outhook_event ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE public.outhook_outcome (
    seq bigint NOT NULL,
    endpoint bigint NOT NULL,
    attempt_seq bigint NOT NULL,
    due_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    attempts bigint NOT NULL,
    last_status bigint NOT NULL,
    body_sum bigint NOT NULL,
    status smallint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    last_cause text NOT NULL,
    last_error text NOT NULL,
    extra bytea,
    attempt bytea
);
ALTER TABLE ONLY public.outhook_outcome ALTER COLUMN attempt SET COMPRESSION lz4;

CREATE TABLE public.outhook_pending (
    seq bigint NOT NULL,
    endpoint bigint NOT NULL,
    event_seq bigint NOT NULL,
    due_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    attempts bigint NOT NULL,
    last_status bigint NOT NULL,
    body_sum bigint NOT NULL,
    lane smallint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id bytea NOT NULL,
    ordering_key text NOT NULL COLLATE pg_catalog."C",
    last_cause text NOT NULL,
    last_error text NOT NULL,
    extra bytea
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='1000', vacuum_truncate=off);

CREATE TABLE public.outhook_turn (
    endpoint bigint NOT NULL,
    active smallint NOT NULL,
    disabled smallint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    endpoint_id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    troubled_until bigint NOT NULL,
    day bigint NOT NULL,
    dead bigint NOT NULL,
    failures bigint NOT NULL,
    not_before bigint NOT NULL,
    turn bigint NOT NULL,
    events bigint NOT NULL,
    first_due bigint NOT NULL,
    first_seq bigint NOT NULL,
    attempt_seq bigint NOT NULL,
    succeeded bigint NOT NULL,
    attempts bigint NOT NULL,
    in_flight integer NOT NULL,
    leases bytea,
    pace bytea
)
WITH (fillfactor='50', autovacuum_vacuum_scale_factor='0.05', vacuum_truncate=off);
ALTER TABLE ONLY public.outhook_turn ALTER COLUMN leases SET COMPRESSION lz4;

CREATE VIEW public.outhook_delivery_log AS
 WITH lease AS MATERIALIZED (
         SELECT l_1.seq,
            l_1.token,
            l_1.ends_at,
            l_1.claimed_at,
            l_1.attempts
           FROM public.outhook_turn t,
            LATERAL public.outhook_leases(t.leases) l_1(seq, token, ends_at, claimed_at, attempts)
          WHERE (t.in_flight > 0)
        )
 SELECT d.seq,
    d.event_seq,
    public.outhook_time(e.created_at) AS created_at,
    (public.outhook_id(d.id) COLLATE "C") AS id,
    d.tenant,
    p.endpoint_id,
    (public.outhook_id(e.id) COLLATE "C") AS event_id,
    e.type AS event_type,
    e.ordering_key,
        CASE
            WHEN (l.seq IS NULL) THEN s.status
            ELSE 'in_flight'::text
        END AS status,
    public.outhook_time(COALESCE(l.ends_at, s.due_at)) AS due_at,
    COALESCE(l.token, (0)::bigint) AS lease,
    COALESCE(l.attempts, s.attempts) AS attempts,
    s.last_status,
    s.last_error,
    public.outhook_time(COALESCE(l.claimed_at, s.updated_at)) AS updated_at,
    s.extra,
    s.last_cause
   FROM ((((public.outhook_delivery d
     JOIN ( SELECT outhook_outcome.seq,
            (ARRAY['succeeded'::text, 'dead'::text, 'cancelled'::text])[outhook_outcome.status] AS status,
            outhook_outcome.due_at,
            outhook_outcome.attempts,
            outhook_outcome.last_status,
            outhook_outcome.last_error,
            outhook_outcome.last_cause,
            outhook_outcome.updated_at,
            outhook_outcome.extra
           FROM public.outhook_outcome
        UNION ALL
         SELECT outhook_pending.seq,
            'pending'::text,
            outhook_pending.due_at,
            outhook_pending.attempts,
            outhook_pending.last_status,
            outhook_pending.last_error,
            outhook_pending.last_cause,
            outhook_pending.updated_at,
            outhook_pending.extra
           FROM public.outhook_pending) s ON ((s.seq = d.seq)))
     LEFT JOIN public.outhook_event e ON ((e.seq = d.event_seq)))
     LEFT JOIN public.outhook_endpoint p ON ((p.endpoint = d.endpoint)))
     LEFT JOIN lease l ON ((l.seq = d.seq)));

CREATE TABLE public.outhook_epoch (
    tenant text NOT NULL COLLATE pg_catalog."C",
    unclocked_until bigint NOT NULL
);

CREATE TABLE public.outhook_label (
    event_seq bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.outhook_mark (
    endpoint bigint NOT NULL,
    seq bigint NOT NULL,
    due_at bigint NOT NULL,
    day bigint NOT NULL,
    events integer NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    endpoint_id text NOT NULL COLLATE pg_catalog."C",
    ordering_key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate=off);

CREATE TABLE public.outhook_record (
    expires_at bigint DEFAULT 0 NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    content bytea
);

CREATE TABLE public.outhook_routing (
    version bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.outhook_store (
    only_row boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    oldest_version integer NOT NULL,
    CONSTRAINT outhook_store_only_row_check CHECK (only_row)
);

CREATE TABLE public.outhook_tally (
    tally bigint NOT NULL,
    day bigint NOT NULL,
    events bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead bigint NOT NULL,
    attempts bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_truncate=off);

CREATE TABLE public.outhook_tenant (
    removed_count bigint DEFAULT 0 NOT NULL,
    removed_position bigint DEFAULT 0 NOT NULL,
    listed smallint DEFAULT 0 NOT NULL,
    suspended smallint DEFAULT 0 NOT NULL,
    has_extra smallint DEFAULT 0 NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    extra bytea
);

CREATE TABLE public.outhook_trail (
    seq bigint DEFAULT public.outhook_reserve((1)::bigint) NOT NULL,
    created_at bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    endpoint_id text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    kind text NOT NULL,
    details bytea
);

CREATE TABLE public.outhook_transfer (
    tenant text NOT NULL COLLATE pg_catalog."C",
    state bytea
);

CREATE TABLE public.outhook_unsent (
    seq bigint NOT NULL,
    endpoint bigint NOT NULL,
    status smallint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.outhook_usage (
    day bigint NOT NULL,
    events bigint NOT NULL,
    succeeded bigint NOT NULL,
    dead bigint NOT NULL,
    attempts bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C"
);

INSERT INTO public.outhook_attempt VALUES (1798693429523305, 1798693429549407, 2145659689476774066, 'acme', '\x02c2d5ecaedef9b10648ee07005a74686520726563656976657220616e73776572656420353033205365727669636520556e617661696c61626c650c737461747573001200ff20616e73776572');

INSERT INTO public.outhook_delivery VALUES (1798693429523301, 551450091654006646, 1798693429523300, 'acme', '\xff01a2ca7ba113730b8b5dcd12cd4a82b0', '');
INSERT INTO public.outhook_delivery VALUES (1798693429523303, 8392573905655817563, 1798693429523302, 'acme', '\xff01a2ca7ba113731db3625e533d2c0042', '');
INSERT INTO public.outhook_delivery VALUES (1798693429523305, 2145659689476774066, 1798693429523304, 'acme', '\xff01a2ca7ba11373239be19996709307a2', 'order');
INSERT INTO public.outhook_delivery VALUES (1798693429523307, 2145659689476774066, 1798693429523306, 'acme', '\xff01a2ca7ba1137328a7c6a7277ab9f57e', 'order');
INSERT INTO public.outhook_delivery VALUES (1798693429523309, 551450091654006646, 1798693429523308, 'acme', '\xff01a2ca7ba113732cb7254af36d93202c', '');
INSERT INTO public.outhook_delivery VALUES (1798693429565164, 551450091654006646, 1798693429565163, 'acme', '\xff01a2ca7ba13d7ac49d38cfb97aea8220', '');
INSERT INTO public.outhook_delivery VALUES (1798693429567380, 551450091654006646, 1798693429567379, 'acme', '\xff01a2ca7ba13f79c88f296a97d715c2b8', '');

INSERT INTO public.outhook_endpoint VALUES (551450091654006646, 8730776469057052602, 1798693429516734, -62135596800000000, -62135596800000000, 0, 'acme', 'plain', '', '', '\x7b226c696665223a313739383639333432393531363733342c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a22736b6b384e777a39637a6d43473943306e6d6d3872675a354c5a776f7150356e715a4e726c49696e76754236693050537352346f597738426a4466654537394f565168725a493876394a46665a3258574c32344f4c71716f65386f2b645239757939634a4c34516253704f78514d70505573367178696956525232344965676f35696d424c6455514d52385843693665592f7563734367346d3851784b412f3972584f354b43566f4b6c516332314c64344a682f74697a38342b5239664d324b664d47523478716465544a54484c504f52464b4678394d4930763464674a576758504e4f73337548632b656142746155625342334c34694974374369384b574642504e5a46333838374b355673715932566b4d426e71586b34395261687a7468454672484b5656656a547336557a7a722f513d3d222c227369676e696e675f6964223a227369645f4c5a4d353554514b4b415336424a4344325154584f4f3647454d227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (2145659689476774066, 5580158459126946374, 1798693429518397, -62135596800000000, -62135596800000000, 0, 'acme', 'sealed', '', '', '\x7b226c696665223a313739383639333432393531383339372c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a2234426b3632396631794f4850444166623463585435374b4e6b4c436262454e693376585546636c656f6b496e56746374536878513575522f6373626c474c713436654c49633341494a676f36355a625150367a6946666f65474344486e4954767642526c31617643306f624b4e484b552f726659756c766b676e686776787078746d3051482b3459794848564a2f4b717830657251754e4d5863703550654b79763441565a71472b444a316b723951674e5754364e6638563579315939776c49447373626e785655557758764f6376386530356631654973695269622b74675762362f32467152544d6c456e69314237336d4c352b62765a767644774f7a46727770533773483773727251436a583752756374336974465847775a546d3449656b6954505a2b562b5548797370744c4c7035303d222c227369676e696e675f6964223a227369645f4c4c324c4b374c4b4b4d55565a584534363556354641374e4f41227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (3425988141353427417, 6779508728997758464, 1798693429520581, -62135596800000000, -62135596800000000, 0, 'acme', 'pulling', '', '', '\x7b226c696665223a313739383639333432393532303538312c2270756c6c223a747275652c22637265617465645f6173223a224f33473063493573445834655a64597a62795f55222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a2247537a5665515434723049637650747a783733425a33332f53356c54747a63554d712f6b444c64795a4c50694638347a4b466b4c434348775379686e323856452f676d4c324330756d616e3949772f504a49636c4e3553782b50596a77624d356f4b6f33547746366e746c634367485630436d76586638685a6e6b794c6d4f786d366b4161704e577479376c6477707a692b784f6d3764755a734c416e6a454e623967305777454763546d4d6f66706a38766f4c4e7730335847424936494732326130735646767051507658433833754f313434484c733d222c227369676e696e675f6964223a227369645f414632535636354d5148505a4d375a5534583750425a50455451227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (565830936845006388, 6589393045434698260, 1798693429519958, -62135596800000000, -62135596800000000, 0, 'acme', 'blocked', 'blocked', 'abuse', '\x7b226c696665223a313739383639333432393531393935382c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a22703845384f32703730794e53576e4b547a6c577a754e6c5855437367694251743849575658686870572b746d45365430716f7a573331307a745a4c2b6b61357a737152354637446243386e37466a5648733639716178745a7a744972705865756542504c525257456a415a592b49786834436d52335176455a4c4a694e58417646645a5432394c7633536d62476470566669724e45624e2f3955654c2f696865512f7634583837447869536a713361704c623657516537346f397543562b7633653659424c6242486666516267466b34586b754e562f495751593436623250615a75346953517a69553049714e5a79643261653171326b66714a7759542f356a4a41632f436e622f59353031302f6753666e7851566d7671566a4f574c714f6877664a45586f76306a53783748316b6264352f52222c227369676e696e675f6964223a227369645f51433441374948494f5954374645344f50584d484c4c58435955227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (8392573905655817563, 3430009839750096253, 1798693429519238, -62135596800000000, 1798693430561484, 0, 'acme', 'gone', 'status', 'the receiver answered 410', '\x7b226c696665223a313739383639333432393531393233382c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a22496e4e45586738793141365842464f7a4b2b2b64574b32525154375636686b4f4e39386a385733312b5a425a44476d45586852573931775771514d756c67344443796a65515641767a364143654444674650707a624931716a76374b70626a44774f6c52306c364f4b647264526142557a7579306f4d75526234307779645466507262735761316d6d5861726949584f476f553648742f676e546e4e62556b7834454c66697a37596b34796e76656e78354f5331477233656e52656255382b5251374861713753426f794a4f77445058782f626d577869774f616856525a71495a6350387677565a6d6b47335a494f4c6944476546554536346a51517948344e717a7967594e61396c4c4166524232344c6570547155512b67377a36383162665145654d736237397a52716a2b70484b222c227369676e696e675f6964223a227369645f504534534541325858515751354458583451563744364a523252227d', '\x7b2277616974696e675f6e6f7469636573223a5b7b226e756d626572223a312c226b696e64223a2264697361626c6564222c226174223a22323032362d31322d33315430353a30333a34392e3535373932335a222c22726561736f6e223a2274686520726563656976657220616e73776572656420343130227d5d2c226c617374223a312c22756e77656c6c223a747275652c226661696c75726573223a312c226c656173655f656e64223a22323032362d31322d33315430353a30333a35302e3536313438345a227d');

INSERT INTO public.outhook_epoch VALUES ('', 0);

INSERT INTO public.outhook_event VALUES (1798693429568038, 0, 1798693429568068, 1798693429567882, 4, 'globex', '\xfe01a2ca7ba13f7d70a8bafd1ddb1b442f', 'unsubscribed', '', '', '', NULL, NULL, '\x6e756c6c');
INSERT INTO public.outhook_event VALUES (1798693429523300, 1798693429581247, 1798693429522967, 1798693429522706, 58, 'acme', '\x737563636565646564', 'invoice.paid', 'key-of-succeeded', '', '', '\x0a6576656e7412737563636565646564', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429523302, 1798693429581248, 1798693429522967, 1798693429522716, 52, 'acme', '\x676f6e65', 'invoice.paid', 'key-of-gone', '', '', '\x0a6576656e7408676f6e65', '\x7b22656e64706f696e745f6964223a22676f6e65227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429523304, 1798693429581249, 1798693429522967, 1798693429522717, 57, 'acme', '\x6f726465722d31', 'invoice.paid', 'key-of-order-1', 'order', '', '\x0a6576656e740e6f726465722d31', '\x7b22656e64706f696e745f6964223a227365616c6564227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429523306, 1798693429581250, 1798693429522967, 1798693429522719, 57, 'acme', '\x6f726465722d32', 'invoice.paid', 'key-of-order-2', 'order', '', '\x0a6576656e740e6f726465722d32', '\x7b22656e64706f696e745f6964223a227365616c6564227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429523308, 1798693429581251, 1798693429522967, 1798693429522720, 58, 'acme', '\x63616e63656c6c6564', 'invoice.paid', 'key-of-cancelled', '', '', '\x0a6576656e741263616e63656c6c6564', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429565163, 1798693429581252, 1798693429565319, 1798693429564541, 58, 'acme', '\x696e2d666c69676874', 'invoice.paid', 'key-of-in-flight', '', '', '\x0a6576656e7412696e2d666c69676874', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798693429567379, 1798693429581253, 1798693429567423, 1798693429567185, 56, 'acme', '\x70656e64696e67', 'invoice.paid', 'key-of-pending', '', '', '\x0a6576656e740e70656e64696e67', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');

INSERT INTO public.outhook_label VALUES (1798693429523300, 'acme', 'event', 'succeeded');
INSERT INTO public.outhook_label VALUES (1798693429523302, 'acme', 'event', 'gone');
INSERT INTO public.outhook_label VALUES (1798693429523304, 'acme', 'event', 'order-1');
INSERT INTO public.outhook_label VALUES (1798693429523306, 'acme', 'event', 'order-2');
INSERT INTO public.outhook_label VALUES (1798693429523308, 'acme', 'event', 'cancelled');
INSERT INTO public.outhook_label VALUES (1798693429565163, 'acme', 'event', 'in-flight');
INSERT INTO public.outhook_label VALUES (1798693429567379, 'acme', 'event', 'pending');

INSERT INTO public.outhook_mark VALUES (551450091654006646, 1798693429567380, 1798693429567423, 1798675200000000, 1, 'acme', 'plain', '');

INSERT INTO public.outhook_outcome VALUES (1798693429523309, 551450091654006646, 0, 1798693429522967, 1798693429536383, 0, 0, 0, 3, 'acme', '', '', '\x7b226c696665223a313739383639333432393531363733347d', NULL);
INSERT INTO public.outhook_outcome VALUES (1798693429523301, 551450091654006646, 1798693429557923, 1798693429557923, 1798693429557923, 1, 200, 3583379167, 1, 'acme', '', '', '\x7b226c696665223a313739383639333432393531363733347d', '\x02fcd8ecaedef9b1069c029003000000001200ff20616e73776572');
INSERT INTO public.outhook_outcome VALUES (1798693429523303, 8392573905655817563, 1798693429557923, 1798693429557923, 1798693429557923, 1, 410, 1678545814, 2, 'acme', 'status', 'the receiver answered 410 Gone', '\x7b226c696665223a313739383639333432393531393233382c2266697273745f617474656d7074223a22323032362d31322d33315430353a30333a34392e3534383736323235345a227d', '\x02b6dbecaedef9b10652b406003c74686520726563656976657220616e7377657265642034313020476f6e650c737461747573001200ff20616e73776572');

INSERT INTO public.outhook_pending VALUES (1798693429523307, 2145659689476774066, 1798693429523306, 1798693429522967, 1798693429522967, 0, 0, 0, 2, 'acme', '\xff01a2ca7ba1137328a7c6a7277ab9f57e', 'order', '', '', '\x7b226c696665223a313739383639333432393531383339377d');
INSERT INTO public.outhook_pending VALUES (1798693429523305, 2145659689476774066, 1798693429523304, 1798693439548422, 1798693429549407, 1, 503, 3513223151, 1, 'acme', '\xff01a2ca7ba11373239be19996709307a2', 'order', 'status', 'the receiver answered 503 Service Unavailable', '\x7b226c696665223a313739383639333432393531383339372c2266697273745f617474656d7074223a22323032362d31322d33315430353a30333a34392e3534383338343237355a227d');
INSERT INTO public.outhook_pending VALUES (1798693429565164, 551450091654006646, 1798693429565163, 1798693429565319, 1798693429565319, 0, 0, 0, 1, 'acme', '\xff01a2ca7ba13d7ac49d38cfb97aea8220', '', '', '', '\x7b226c696665223a313739383639333432393531363733347d');
INSERT INTO public.outhook_pending VALUES (1798693429567380, 551450091654006646, 1798693429567379, 1798693429567423, 1798693429567423, 0, 0, 0, 1, 'acme', '\xff01a2ca7ba13f79c88f296a97d715c2b8', '', '', '', '\x7b226c696665223a313739383639333432393531363733347d');

INSERT INTO public.outhook_record VALUES (9223372036854775807, 'keys', '', '\x7b226b65795f696473223a5b2262336539383933366365656136323165225d7d');
INSERT INTO public.outhook_record VALUES (9223372036854775807, 'policy', '', '\x7b2273696e6365223a22323032362d31322d33315430353a30333a34392e3536323133315a222c226e6f746966795f6174223a22323032362d31322d33315430353a30333a34392e3536323133315a222c22726574656e74696f6e223a7b22616765223a393232333337323033363835343737353830372c2268656c645f756e74696c223a22323032362d31322d33315430353a30343a33342e3536323133315a227d2c22706c616e73223a7b22676f6c64223a7b22616765223a393232333337323033363835343737353830372c2268656c645f756e74696c223a22323032362d31322d33315430353a30343a33342e3536323133315a227d7d7d');

INSERT INTO public.outhook_routing VALUES (3212110807484266634, 'acme');

INSERT INTO public.outhook_store VALUES (true, 3, 3);

INSERT INTO public.outhook_tally VALUES (8155459540102504470, 1798675200000000, 1, 0, 0, 0, 'globex');

INSERT INTO public.outhook_tenant VALUES (2, 1798693429501140, 1, 0, 1, 'acme', '\x7b22706c616e223a22676f6c64222c226c656674223a5b7b226174223a22323032362d31322d33315430353a30333a34392e3531303538355a227d5d7d');

INSERT INTO public.outhook_trail VALUES (1798693429511043, 1798693429510585, 'acme', '', 'ana', 'plan_changed', '\x7b226669656c6473223a5b7b226e616d65223a22506c616e222c226e6577223a22676f6c64227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429517313, 1798693429516734, 'acme', 'plain', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429518596, 1798693429518397, 'acme', 'sealed', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429519483, 1798693429519238, 'acme', 'gone', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429520142, 1798693429519958, 'acme', 'blocked', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429520713, 1798693429520581, 'acme', 'pulling', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2250756c6c222c226e6577223a2274727565227d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429522228, 1798693429521436, 'acme', 'blocked', 'ana', 'blocked', '\x7b226669656c6473223a5b7b226e616d65223a22416374697665222c226f6c64223a2274727565222c226e6577223a2266616c7365227d2c7b226e616d65223a2244697361626c6564526561736f6e222c226e6577223a226162757365227d2c7b226e616d65223a22426c6f636b6564222c226f6c64223a2266616c7365222c226e6577223a2274727565227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429538826, 1798693429536383, 'acme', 'plain', 'ana', 'cancelled', '\x7b226669656c6473223a5b7b226e616d65223a2244656c69766572794944222c226e6577223a227768645f3031613263613762613131333733326362373235346166333664393332303263227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798693429558644, 1798693429557923, 'acme', 'gone', 'outhook', 'disabled', '\x7b226669656c6473223a5b7b226e616d65223a22416374697665222c226f6c64223a2274727565222c226e6577223a2266616c7365227d2c7b226e616d65223a2244697361626c6564526561736f6e222c226e6577223a2274686520726563656976657220616e73776572656420343130227d5d7d');

INSERT INTO public.outhook_transfer VALUES ('', NULL);

INSERT INTO public.outhook_turn VALUES (3425988141353427417, 1, 0, 'acme', 'pulling', 6779508728997758464, -62135596800000000, 0, 0, 0, -62135596800000000, 9223372036854775807, 0, 9223372036854775807, 0, 0, 0, 0, 0, NULL, '\x');
INSERT INTO public.outhook_turn VALUES (565830936845006388, 1, 1, 'acme', 'blocked', 6589393045434698260, 221845392000000000, 0, 0, 0, -62135596800000000, 9223372036854775807, 0, 9223372036854775807, 0, 0, 0, 0, 0, NULL, '\x7b2264697361626c65645f6174223a22323032362d31322d33315430353a30333a34392e3532313433365a227d');
INSERT INTO public.outhook_turn VALUES (2145659689476774066, 1, 0, 'acme', 'sealed', 5580158459126946374, -62135596800000000, 1798675200000000, 0, 1, -62135596800000000, 1798693439548422, 2, 1798693439548422, 1798693429523305, 1798693429549407, 0, 1, 0, NULL, '\x7b226661696c696e675f73696e6365223a22323032362d31322d33315430353a30333a34392e3534383432325a222c22726563656e74223a7b22617474656d707473223a312c226661696c75726573223a312c2273696e6365223a22323032362d31322d33315430353a30333a34392e3534393430375a222c2268616c7665645f6174223a22323032362d31322d33315430353a30333a34392e3534393430375a227d7d');
INSERT INTO public.outhook_turn VALUES (8392573905655817563, 1, 1, 'acme', 'gone', 3430009839750096253, 221845392000000000, 1798675200000000, 1, 1, -62135596800000000, 9223372036854775807, 1, 9223372036854775807, 0, 1798693429557923, 0, 1, 0, NULL, '\x7b226661696c696e675f73696e6365223a22323032362d31322d33315430353a30333a34392e3534383830345a222c2264697361626c65645f6174223a22323032362d31322d33315430353a30333a34392e3535373932335a222c226c6173745f737461747573223a3431302c22726563656e74223a7b22617474656d707473223a312c226661696c75726573223a312c2273696e6365223a22323032362d31322d33315430353a30333a34392e3535373932335a222c2268616c7665645f6174223a22323032362d31322d33315430353a30333a34392e3535373932335a227d7d');
INSERT INTO public.outhook_turn VALUES (551450091654006646, 1, 0, 'acme', 'plain', 8730776469057052602, -62135596800000000, 1798675200000000, 0, 0, -62135596800000000, 1798693430566663, 3, 9223372036854775807, 0, 1798693429557923, 1, 1, 1, '\xd8dbeeaedef9b1068edeeeaedef9b1060e8efce8afdef9b1068ef3eeaedef9b1060400', '\x');

INSERT INTO public.outhook_unsent VALUES (1798693429523309, 551450091654006646, 3, 'acme');
INSERT INTO public.outhook_unsent VALUES (1798693429523303, 8392573905655817563, 2, 'acme');

INSERT INTO public.outhook_usage VALUES (1798675200000000, 2, 0, 0, 0, 'acme');

SELECT pg_catalog.setval('public.outhook_counter', 1798693429568057, true);

ALTER TABLE ONLY public.outhook_attempt
    ADD CONSTRAINT outhook_attempt_pkey PRIMARY KEY (seq, attempt_seq);

ALTER TABLE ONLY public.outhook_delivery
    ADD CONSTRAINT outhook_delivery_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_endpoint
    ADD CONSTRAINT outhook_endpoint_pkey PRIMARY KEY (endpoint);

ALTER TABLE ONLY public.outhook_epoch
    ADD CONSTRAINT outhook_epoch_pkey PRIMARY KEY (tenant);

ALTER TABLE ONLY public.outhook_event
    ADD CONSTRAINT outhook_event_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_label
    ADD CONSTRAINT outhook_label_pkey PRIMARY KEY (tenant, name, value, event_seq);

ALTER TABLE ONLY public.outhook_mark
    ADD CONSTRAINT outhook_mark_pkey PRIMARY KEY (endpoint, seq);

ALTER TABLE ONLY public.outhook_outcome
    ADD CONSTRAINT outhook_outcome_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_pending
    ADD CONSTRAINT outhook_pending_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_record
    ADD CONSTRAINT outhook_record_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.outhook_routing
    ADD CONSTRAINT outhook_routing_pkey PRIMARY KEY (tenant);

ALTER TABLE ONLY public.outhook_store
    ADD CONSTRAINT outhook_store_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.outhook_tally
    ADD CONSTRAINT outhook_tally_pkey PRIMARY KEY (tenant, tally);

ALTER TABLE ONLY public.outhook_tenant
    ADD CONSTRAINT outhook_tenant_pkey PRIMARY KEY (tenant);

ALTER TABLE ONLY public.outhook_trail
    ADD CONSTRAINT outhook_trail_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_transfer
    ADD CONSTRAINT outhook_transfer_pkey PRIMARY KEY (tenant);

ALTER TABLE ONLY public.outhook_turn
    ADD CONSTRAINT outhook_turn_pkey PRIMARY KEY (endpoint);

ALTER TABLE ONLY public.outhook_unsent
    ADD CONSTRAINT outhook_unsent_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_usage
    ADD CONSTRAINT outhook_usage_pkey PRIMARY KEY (tenant, day);

CREATE INDEX outhook_attempt_by_endpoint ON public.outhook_attempt USING btree (endpoint, attempt_seq);

CREATE INDEX outhook_delivery_by_endpoint ON public.outhook_delivery USING btree (endpoint, seq);

CREATE INDEX outhook_delivery_by_event ON public.outhook_delivery USING btree (event_seq);

CREATE INDEX outhook_delivery_by_id ON public.outhook_delivery USING btree (id);

CREATE INDEX outhook_delivery_by_tenant ON public.outhook_delivery USING btree (tenant, seq);

CREATE INDEX outhook_endpoint_by_deletion ON public.outhook_endpoint USING btree (deleted_at);

CREATE UNIQUE INDEX outhook_endpoint_by_id ON public.outhook_endpoint USING btree (tenant, endpoint_id);

CREATE INDEX outhook_endpoint_by_notice ON public.outhook_endpoint USING btree (notice_at);

CREATE UNIQUE INDEX outhook_event_by_id ON public.outhook_event USING btree (id, tenant);

CREATE UNIQUE INDEX outhook_event_by_key ON public.outhook_event USING btree (idempotency_key, tenant) WHERE (idempotency_key <> ''::text);

CREATE INDEX outhook_event_by_placed ON public.outhook_event USING btree (tenant, seq) WHERE ("position" > 0);

CREATE INDEX outhook_event_by_position ON public.outhook_event USING btree (tenant, "position") WHERE ("position" > 0);

CREATE INDEX outhook_event_by_unplaced ON public.outhook_event USING btree (tenant, seq) WHERE ("position" = 0);

CREATE INDEX outhook_label_by_value ON public.outhook_label USING btree (name, value, event_seq);

CREATE INDEX outhook_outcome_by_attempt ON public.outhook_outcome USING btree (endpoint, attempt_seq) WHERE (attempt_seq > 0);

CREATE INDEX outhook_pending_by_due ON public.outhook_pending USING btree (endpoint, lane, due_at, seq) WHERE (lane > 0);

CREATE INDEX outhook_pending_by_key ON public.outhook_pending USING btree (endpoint, ordering_key, lane, event_seq) WHERE (ordering_key <> ''::text);

CREATE INDEX outhook_record_by_expiry ON public.outhook_record USING btree (expires_at);

CREATE INDEX outhook_tenant_by_extra ON public.outhook_tenant USING btree (tenant) WHERE (has_extra = 1);

CREATE INDEX outhook_tenant_by_suspension ON public.outhook_tenant USING btree (tenant) WHERE (suspended = 1);

CREATE INDEX outhook_trail_by_endpoint ON public.outhook_trail USING btree (tenant, endpoint_id, seq);

CREATE INDEX outhook_trail_by_tenant ON public.outhook_trail USING btree (tenant, seq);

CREATE INDEX outhook_trail_by_time ON public.outhook_trail USING btree (created_at);

CREATE INDEX outhook_turn_by_day ON public.outhook_turn USING btree (day, tenant);

CREATE INDEX outhook_turn_by_id ON public.outhook_turn USING btree (tenant, endpoint_id);

CREATE INDEX outhook_turn_by_trouble ON public.outhook_turn USING btree (troubled_until);

CREATE INDEX outhook_turn_by_turn ON public.outhook_turn USING btree (turn, endpoint);

CREATE INDEX outhook_unsent_by_endpoint ON public.outhook_unsent USING btree (endpoint, status, seq);

CREATE INDEX outhook_unsent_by_status ON public.outhook_unsent USING btree (status, seq);

CREATE INDEX outhook_unsent_by_tenant ON public.outhook_unsent USING btree (tenant, status, seq);

CREATE INDEX outhook_usage_by_day ON public.outhook_usage USING btree (day, tenant);

