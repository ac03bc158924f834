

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
    SET jit TO 'off'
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
    stamp bigint DEFAULT 0 NOT NULL,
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

CREATE TABLE public.outhook_floor (
    lowest bigint NOT NULL,
    sample_seq bigint NOT NULL,
    sample_xid xid8 NOT NULL,
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT outhook_floor_only_row_check CHECK (only_row)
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

INSERT INTO public.outhook_attempt VALUES (1798694931208663, 1798694931320755, 2145659689476774066, 'acme', '\x028e9c86c7e9f9b10654ee07005a74686520726563656976657220616e73776572656420353033205365727669636520556e617661696c61626c650c737461747573001200ff20616e73776572');

INSERT INTO public.outhook_delivery VALUES (1798694931208659, 551450091654006646, 1798694931208658, 'acme', '\xff01a2ca928b037b4383d20c0081d73211', '');
INSERT INTO public.outhook_delivery VALUES (1798694931208661, 8392573905655817563, 1798694931208660, 'acme', '\xff01a2ca928b037b6782ccb6ccce083699', '');
INSERT INTO public.outhook_delivery VALUES (1798694931208663, 2145659689476774066, 1798694931208662, 'acme', '\xff01a2ca928b037ba3978e69f32ecff1af', 'order');
INSERT INTO public.outhook_delivery VALUES (1798694931208665, 2145659689476774066, 1798694931208664, 'acme', '\xff01a2ca928b037bacbe84d33199ddc8a4', 'order');
INSERT INTO public.outhook_delivery VALUES (1798694931208667, 551450091654006646, 1798694931208666, 'acme', '\xff01a2ca928b037bb3aefb607096a84d7f', '');
INSERT INTO public.outhook_delivery VALUES (1798694931388342, 551450091654006646, 1798694931388341, 'acme', '\xff01a2ca928bbd755a89fa0676bd101276', '');
INSERT INTO public.outhook_delivery VALUES (1798694931399381, 551450091654006646, 1798694931399380, 'acme', '\xff01a2ca928bcb7434af7a2aef00412043', '');

INSERT INTO public.outhook_endpoint VALUES (551450091654006646, 4225796115758659567, 1798694931070300, -62135596800000000, -62135596800000000, 0, 'acme', 'plain', '', '', '\x7b226c696665223a313739383639343933313037303330302c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a22673239336e6e5566706a58447736332f6e656b7379386f454d744870655a5455587757636f4a57673064724c2f3559426e716e45746b594e6f4f626237354250504e4f4e7356746b55595262535a6f4e567058697852336c70416a4a487a57333433397a4e4830596d723139496d514950613656796653454c70486569642f6d627459552b796445475049703347544b5875314236677a652f723231554d32573664775a616363377a3474575667426731582f445831354e754a344a43496d32542b65362b6d3874467665336f537a6d2b6b61726149566b3452714d61397542766f5766342f6e34453044577765307a5039554b586359344f5366345a357371526649333658586b42644c31383144312f6663416b61766c75712b53374c41423543675538703951704c6f674a5031376e773d3d222c227369676e696e675f6964223a227369645f353532494d434f564e4f4d4950533349464e374b45334a524d47227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (2145659689476774066, 6316599214061736857, 1798694931086025, -62135596800000000, -62135596800000000, 0, 'acme', 'sealed', '', '', '\x7b226c696665223a313739383639343933313038363032352c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a22784866446f594b56694f3366346757467350387a573839586a3737336878566969654837705267433377665878344c4565476f7270366b54504f54322f316b647a486f2b62457772696f655979714a4d734e55454e61746b586f4f544d6333656a5976366344622b5558397645456a57696c6a3234622b674566706e52375934794d7a414f4a574c416f66463342502b766b6352706b4547695138774f655a706b6c653234634f2f43376d4e4a547a4b38643731646b4b67486b434b5257527374474e6355486a33464c4f3673572f48554f5779762b574a4b33454c6a574459487a635a54586d6c4f74475a36314f4775466b764c4f6e682f4133476f4353356d344b625a2f3167313145425a6f39417562696b2b4d345a4279572f42303647576a7a4d5a6a35566d48697443416f347133383d222c227369676e696e675f6964223a227369645f4d374d414d5a4c4350505a484932344f41564936515436584152227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (3425988141353427417, 5157251023639137507, 1798694931112177, -62135596800000000, -62135596800000000, 0, 'acme', 'pulling', '', '', '\x7b226c696665223a313739383639343933313131323137372c2270756c6c223a747275652c22637265617465645f6173223a224f33473063493573445834655a64597a62795f55222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a226e686c576a73614369593231784a6239773479592f2b747043736633792f317577664b7247356c36314e333065654777384a5a744d436976764f7071346c7155327735617964714563676b4f65374964594f7948317378334d636d656646374847705672414e6b3276695a55434641705a516d4153596e417163672b6a51774573354b634f68426f596147314d3730574b5956586a73736f6541673030317931596d31334c7075574c65686b5341696352512b7731776f326e57636c4a344569546e456c775866752b46413859464344736c34507943593d222c227369676e696e675f6964223a227369645f444f4732585841444d37574c5646555552594244554e5237595a227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (565830936845006388, 8773159153716871893, 1798694931098977, -62135596800000000, -62135596800000000, 0, 'acme', 'blocked', 'blocked', 'abuse', '\x7b226c696665223a313739383639343933313039383937372c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a225564417361615572554a463663544d4e566d5074543555436e4e704d666e73586d643367547a706174516c43374d334965556f4e6e474372746b5566766e6d4f2f6d456c3979346b77563364773539796e4752595473344b6e692f366d3069523172525864672b774d716c4157383031794e3751373979395567466f4c346945333073397047323043462f526f2f74574a4147343075702b545441756a2b75722f58796271685672453558763238686e525a5a51436e3333324f376741414c5559756c765a564e324f462b323062745a67494a6d632f4737706a5a75675a3453686d794b306b797971616830316f33654658487a51474538446d6869537162564676453246313678395154474a614c71717047345359582f4a6971387739566371747a66345639562f64576e7531434a6a734738222c227369676e696e675f6964223a227369645f48465545524351524143433451464436525a4d435837484e3445227d', NULL);
INSERT INTO public.outhook_endpoint VALUES (8392573905655817563, 1925794108382574976, 1798694931088950, -62135596800000000, 1798694932356576, 0, 'acme', 'gone', 'status', 'the receiver answered 410', '\x7b226c696665223a313739383639343933313038383935302c22637265617465645f6173223a2252495f5a4e725a5632684c41554a664372676c79222c226b65795f6964223a2262336539383933366365656136323165222c227365616c6564223a2231335263667a516f6a662b70364a4a6733622f4a6244614862765377384f73555550514f4d6b6f6135674c78544166425a6d796a427a427374514772614c6b384434692f6758553277626b6a4f623538592b7032725245324f774f7166754c6142325237726e57324f703854393847343267703973756c453344417a745a4e4973704a51544f2b6b66316e6d483456774937766b657a4f46677268674e6466386f61635352345a6e6f3742514d58574233783251394c455458726b2b445552616257667a4e696e766a48576e713763514f56375077304661314b4e664f67647575496130312b5872594c6f4142304e6b5346315258554a30512f4f505937436669543059507a4e5459364c4747565373503261592b6e723446723641797948574e57594d702b4459644779386e46566f222c227369676e696e675f6964223a227369645f4f3447325833414f4f4251334753324c513732574659594a594b227d', '\x7b2277616974696e675f6e6f7469636573223a5b7b226e756d626572223a312c226b696e64223a2264697361626c6564222c226174223a22323032362d31322d33315430353a32383a35312e333330375a222c22726561736f6e223a2274686520726563656976657220616e73776572656420343130227d5d2c226c617374223a312c22756e77656c6c223a747275652c226661696c75726573223a312c226c656173655f656e64223a22323032362d31322d33315430353a32383a35322e3335363537365a227d');

INSERT INTO public.outhook_epoch VALUES ('', 0);

INSERT INTO public.outhook_event VALUES (1798694931404586, 0, 1798694931404871, 1798694931404010, 4, 'globex', '\xfe01a2ca928bcc700c904b1dd417e5a3d2', 'unsubscribed', '', '', '', NULL, NULL, '\x6e756c6c');
INSERT INTO public.outhook_event VALUES (1798694931208658, 1798694931477877, 1798694931200774, 1798694931194067, 58, 'acme', '\x737563636565646564', 'invoice.paid', 'key-of-succeeded', '', '', '\x0a6576656e7412737563636565646564', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931208660, 1798694931477878, 1798694931200774, 1798694931194091, 52, 'acme', '\x676f6e65', 'invoice.paid', 'key-of-gone', '', '', '\x0a6576656e7408676f6e65', '\x7b22656e64706f696e745f6964223a22676f6e65227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931208662, 1798694931477879, 1798694931200774, 1798694931194094, 57, 'acme', '\x6f726465722d31', 'invoice.paid', 'key-of-order-1', 'order', '', '\x0a6576656e740e6f726465722d31', '\x7b22656e64706f696e745f6964223a227365616c6564227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931208664, 1798694931477880, 1798694931200774, 1798694931194096, 57, 'acme', '\x6f726465722d32', 'invoice.paid', 'key-of-order-2', 'order', '', '\x0a6576656e740e6f726465722d32', '\x7b22656e64706f696e745f6964223a227365616c6564227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931208666, 1798694931477881, 1798694931200774, 1798694931194098, 58, 'acme', '\x63616e63656c6c6564', 'invoice.paid', 'key-of-cancelled', '', '', '\x0a6576656e741263616e63656c6c6564', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931388341, 1798694931477882, 1798694931388697, 1798694931381163, 58, 'acme', '\x696e2d666c69676874', 'invoice.paid', 'key-of-in-flight', '', '', '\x0a6576656e7412696e2d666c69676874', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');
INSERT INTO public.outhook_event VALUES (1798694931399380, 1798694931477883, 1798694931399496, 1798694931398864, 56, 'acme', '\x70656e64696e67', 'invoice.paid', 'key-of-pending', '', '', '\x0a6576656e740e70656e64696e67', '\x7b22656e64706f696e745f6964223a22706c61696e227d', '\x7b227a223a312c202261223a223cc3b13e227d');

INSERT INTO public.outhook_floor VALUES (1, 1798694931112822, '74834', true);

INSERT INTO public.outhook_label VALUES (1798694931208658, 'acme', 'event', 'succeeded');
INSERT INTO public.outhook_label VALUES (1798694931208660, 'acme', 'event', 'gone');
INSERT INTO public.outhook_label VALUES (1798694931208662, 'acme', 'event', 'order-1');
INSERT INTO public.outhook_label VALUES (1798694931208664, 'acme', 'event', 'order-2');
INSERT INTO public.outhook_label VALUES (1798694931208666, 'acme', 'event', 'cancelled');
INSERT INTO public.outhook_label VALUES (1798694931388341, 'acme', 'event', 'in-flight');
INSERT INTO public.outhook_label VALUES (1798694931399380, 'acme', 'event', 'pending');

INSERT INTO public.outhook_mark VALUES (551450091654006646, 1798694931399381, 1798694931399496, 1798675200000000, 1, 'acme', 'plain', '');

INSERT INTO public.outhook_outcome VALUES (1798694931208667, 551450091654006646, 0, 1798694931200774, 1798694931240885, 0, 0, 0, 3, 'acme', '', '', '\x7b226c696665223a313739383639343933313037303330307d', NULL);
INSERT INTO public.outhook_outcome VALUES (1798694931208661, 8392573905655817563, 1798694931330700, 1798694931330700, 1798694931330700, 1, 410, 593640223, 2, 'acme', 'status', 'the receiver answered 410 Gone', '\x7b226c696665223a313739383639343933313038383935302c2266697273745f617474656d7074223a22323032362d31322d33315430353a32383a35312e3331363934393632325a227d', '\x02ac8386c7e9f9b106a003b406003c74686520726563656976657220616e7377657265642034313020476f6e650c737461747573001200ff20616e73776572');
INSERT INTO public.outhook_outcome VALUES (1798694931208659, 551450091654006646, 1798694931330700, 1798694931330700, 1798694931330700, 1, 200, 519307227, 1, 'acme', '', '', '\x7b226c696665223a313739383639343933313037303330307d', '\x02f08686c7e9f9b1065a9003000000001200ff20616e73776572');

INSERT INTO public.outhook_pending VALUES (1798694931208665, 2145659689476774066, 1798694931208664, 1798694931200774, 1798694931200774, 0, 0, 0, 2, 'acme', '\xff01a2ca928b037bacbe84d33199ddc8a4', 'order', '', '', '\x7b226c696665223a313739383639343933313038363032357d');
INSERT INTO public.outhook_pending VALUES (1798694931208663, 2145659689476774066, 1798694931208662, 1798694941318577, 1798694931320755, 1, 503, 1341622733, 1, 'acme', '\xff01a2ca928b037ba3978e69f32ecff1af', 'order', 'status', 'the receiver answered 503 Service Unavailable', '\x7b226c696665223a313739383639343933313038363032352c2266697273745f617474656d7074223a22323032362d31322d33315430353a32383a35312e3331383533343739315a227d');
INSERT INTO public.outhook_pending VALUES (1798694931388342, 551450091654006646, 1798694931388341, 1798694931388697, 1798694931388697, 0, 0, 0, 1, 'acme', '\xff01a2ca928bbd755a89fa0676bd101276', '', '', '', '\x7b226c696665223a313739383639343933313037303330307d');
INSERT INTO public.outhook_pending VALUES (1798694931399381, 551450091654006646, 1798694931399380, 1798694931399496, 1798694931399496, 0, 0, 0, 1, 'acme', '\xff01a2ca928bcb7434af7a2aef00412043', '', '', '', '\x7b226c696665223a313739383639343933313037303330307d');

INSERT INTO public.outhook_record VALUES (9223372036854775807, 'keys', '', '\x7b226b65795f696473223a5b2262336539383933366365656136323165225d7d');
INSERT INTO public.outhook_record VALUES (9223372036854775807, 'policy', '', '\x7b2273696e6365223a22323032362d31322d33315430353a32383a35312e3336323433315a222c226e6f746966795f6174223a22323032362d31322d33315430353a32383a35312e3336323433315a222c22726574656e74696f6e223a7b22616765223a393232333337323033363835343737353830372c2268656c645f756e74696c223a22323032362d31322d33315430353a32393a33362e3336323433315a227d2c22706c616e73223a7b22676f6c64223a7b22616765223a393232333337323033363835343737353830372c2268656c645f756e74696c223a22323032362d31322d33315430353a32393a33362e3336323433315a227d7d7d');

INSERT INTO public.outhook_routing VALUES (8807371912978372426, 'acme');

INSERT INTO public.outhook_store VALUES (true, 3, 3);

INSERT INTO public.outhook_tally VALUES (7901594946625111843, 1798675200000000, 1, 0, 0, 0, 'globex');

INSERT INTO public.outhook_tenant VALUES (2, 1798694931007294, 1, 0, 1, 'acme', '\x7b22706c616e223a22676f6c64222c226c656674223a5b7b226174223a22323032362d31322d33315430353a32383a35312e3034373534335a227d5d7d');

INSERT INTO public.outhook_trail VALUES (1798694931050169, 1798694931047543, 'acme', '', 'ana', 'plan_changed', '\x7b226669656c6473223a5b7b226e616d65223a22506c616e222c226e6577223a22676f6c64227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931072842, 1798694931070300, 'acme', 'plain', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931087002, 1798694931086025, 'acme', 'sealed', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931091904, 1798694931088950, 'acme', 'gone', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931099986, 1798694931098977, 'acme', 'blocked', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2255524c222c226e6577223a2268747470733a2f2f61636d652e6578616d706c65222c22736563726574223a747275657d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d2c7b226e616d65223a2248656164657273222c226e6577223a225b5c22582d4170692d4b65795c225d222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931112822, 1798694931112177, 'acme', 'pulling', 'ana', 'created', '\x7b226669656c6473223a5b7b226e616d65223a2250756c6c222c226e6577223a2274727565227d2c7b226e616d65223a22536563726574222c22736563726574223a747275657d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931183136, 1798694931153005, 'acme', 'blocked', 'ana', 'blocked', '\x7b226669656c6473223a5b7b226e616d65223a22416374697665222c226f6c64223a2274727565222c226e6577223a2266616c7365227d2c7b226e616d65223a2244697361626c6564526561736f6e222c226e6577223a226162757365227d2c7b226e616d65223a22426c6f636b6564222c226f6c64223a2266616c7365222c226e6577223a2274727565227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931247844, 1798694931240885, 'acme', 'plain', 'ana', 'cancelled', '\x7b226669656c6473223a5b7b226e616d65223a2244656c69766572794944222c226e6577223a227768645f3031613263613932386230333762623361656662363037303936613834643766227d5d7d');
INSERT INTO public.outhook_trail VALUES (1798694931334301, 1798694931330700, 'acme', 'gone', 'outhook', 'disabled', '\x7b226669656c6473223a5b7b226e616d65223a22416374697665222c226f6c64223a2274727565222c226e6577223a2266616c7365227d2c7b226e616d65223a2244697361626c6564526561736f6e222c226e6577223a2274686520726563656976657220616e73776572656420343130227d5d7d');

INSERT INTO public.outhook_transfer VALUES ('', NULL);

INSERT INTO public.outhook_turn VALUES (3425988141353427417, 1, 0, 'acme', 'pulling', 5157251023639137507, -62135596800000000, 0, 0, 0, -62135596800000000, 9223372036854775807, 0, 0, 9223372036854775807, 0, 0, 0, 0, 0, NULL, '\x');
INSERT INTO public.outhook_turn VALUES (565830936845006388, 1, 1, 'acme', 'blocked', 8773159153716871893, 221845392000000000, 0, 0, 0, -62135596800000000, 9223372036854775807, 1, 0, 9223372036854775807, 0, 0, 0, 0, 0, NULL, '\x7b2264697361626c65645f6174223a22323032362d31322d33315430353a32383a35312e3135333030355a227d');
INSERT INTO public.outhook_turn VALUES (2145659689476774066, 1, 0, 'acme', 'sealed', 6316599214061736857, -62135596800000000, 1798675200000000, 0, 1, -62135596800000000, 1798694941318577, 2, 2, 1798694941318577, 1798694931208663, 1798694931320755, 0, 1, 0, NULL, '\x7b226661696c696e675f73696e6365223a22323032362d31322d33315430353a32383a35312e3331383537375a222c22726563656e74223a7b22617474656d707473223a312c226661696c75726573223a312c2273696e6365223a22323032362d31322d33315430353a32383a35312e3332303735355a222c2268616c7665645f6174223a22323032362d31322d33315430353a32383a35312e3332303735355a227d7d');
INSERT INTO public.outhook_turn VALUES (8392573905655817563, 1, 1, 'acme', 'gone', 1925794108382574976, 221845392000000000, 1798675200000000, 1, 1, -62135596800000000, 9223372036854775807, 4, 1, 9223372036854775807, 0, 1798694931330700, 0, 1, 0, NULL, '\x7b226661696c696e675f73696e6365223a22323032362d31322d33315430353a32383a35312e3331373135385a222c2264697361626c65645f6174223a22323032362d31322d33315430353a32383a35312e333330375a222c226c6173745f737461747573223a3431302c22726563656e74223a7b22617474656d707473223a312c226661696c75726573223a312c2273696e6365223a22323032362d31322d33315430353a32383a35312e333330375a222c2268616c7665645f6174223a22323032362d31322d33315430353a32383a35312e333330375a227d7d');
INSERT INTO public.outhook_turn VALUES (551450091654006646, 1, 0, 'acme', 'plain', 4225796115758659567, -62135596800000000, 1798675200000000, 0, 0, -62135596800000000, 1798694932392716, 4, 3, 9223372036854775807, 0, 1798694931330700, 1, 1, 1, '\xecde8ec7e9f9b106b2e48ec7e9f9b1060e98ac89c8e9f9b10698a38fc7e9f9b1060400', '\x');

INSERT INTO public.outhook_unsent VALUES (1798694931208667, 551450091654006646, 3, 'acme');
INSERT INTO public.outhook_unsent VALUES (1798694931208661, 8392573905655817563, 2, 'acme');

INSERT INTO public.outhook_usage VALUES (1798675200000000, 2, 0, 0, 0, 'acme');

SELECT pg_catalog.setval('public.outhook_counter', 1798694931404605, true);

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

ALTER TABLE ONLY public.outhook_floor
    ADD CONSTRAINT outhook_floor_pkey PRIMARY KEY (only_row);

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
    ADD CONSTRAINT outhook_turn_pkey PRIMARY KEY (endpoint, stamp) WITH (deduplicate_items=off);

ALTER TABLE ONLY public.outhook_unsent
    ADD CONSTRAINT outhook_unsent_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.outhook_usage
    ADD CONSTRAINT outhook_usage_pkey PRIMARY KEY (tenant, day);

CREATE INDEX outhook_attempt_by_endpoint ON public.outhook_attempt USING btree (endpoint, attempt_seq);

CREATE INDEX outhook_delivery_by_endpoint ON public.outhook_delivery USING btree (endpoint, seq) WHERE (endpoint >= 0);

CREATE INDEX outhook_delivery_by_event ON public.outhook_delivery USING btree (event_seq);

CREATE INDEX outhook_delivery_by_id ON public.outhook_delivery USING btree (id);

CREATE INDEX outhook_delivery_by_tenant ON public.outhook_delivery USING btree (tenant, seq) WHERE (tenant >= ''::text);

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

CREATE INDEX outhook_turn_by_day ON public.outhook_turn USING btree (day, tenant) WHERE (day > 0);

CREATE INDEX outhook_turn_by_id ON public.outhook_turn USING btree (tenant, endpoint_id);

CREATE INDEX outhook_turn_by_trouble ON public.outhook_turn USING btree (troubled_until) WHERE (troubled_until > 0);

CREATE INDEX outhook_turn_by_turn ON public.outhook_turn USING btree (turn, endpoint) WHERE (turn < '9223372036854775807'::bigint);

CREATE INDEX outhook_unsent_by_endpoint ON public.outhook_unsent USING btree (endpoint, status, seq) WHERE (endpoint >= 0);

CREATE INDEX outhook_unsent_by_status ON public.outhook_unsent USING btree (status, seq) WHERE (status > 0);

CREATE INDEX outhook_unsent_by_tenant ON public.outhook_unsent USING btree (tenant, status, seq) WHERE (tenant >= ''::text);

CREATE INDEX outhook_usage_by_day ON public.outhook_usage USING btree (day, tenant);

