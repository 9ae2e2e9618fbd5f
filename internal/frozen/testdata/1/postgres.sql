SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TABLE public.semel_calls (
    id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL,
    tool text NOT NULL COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    created bigint NOT NULL,
    changed bigint NOT NULL,
    stamp bigint NOT NULL,
    state text NOT NULL,
    outcome text NOT NULL,
    due bigint,
    stream bigint,
    resource bigint,
    stuck bigint,
    terms text NOT NULL,
    events text NOT NULL,
    params bytea,
    result bytea
);
ALTER TABLE public.semel_calls ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.semel_calls_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.semel_marks (
    name text NOT NULL,
    value bigint NOT NULL
);
CREATE TABLE public.semel_migrations (
    plan text NOT NULL,
    version bigint NOT NULL,
    checksum text NOT NULL
);
CREATE TABLE public.semel_receipts (
    created_ns bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    purpose text NOT NULL COLLATE pg_catalog."C",
    caller text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL,
    fingerprint bytea,
    result bytea,
    request bytea
);
CREATE TABLE public.semel_tasks (
    id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    task_id text NOT NULL,
    stamp bigint NOT NULL,
    wakes bigint NOT NULL,
    status text NOT NULL,
    due bigint,
    idle bigint,
    terms text NOT NULL,
    events text NOT NULL,
    input bytea,
    result bytea
);
ALTER TABLE public.semel_tasks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.semel_tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stock (
    item text NOT NULL,
    available bigint NOT NULL,
    weight real DEFAULT 0.15,
    note text DEFAULT 'it''s -- né'::text,
    CONSTRAINT stock_available_check CHECK ((available >= 0))
);
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (1, 'b90caffb8d0730a0a10d406a5251-bc3562e2cc8aa48e', 'acme', 'book', NULL, 1767268800000, 1767268800000, 2627263063635699, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"trip","task_id":"answered","step":"bus","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":100000,"attempts":25},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x2262757322', '\x2262757320646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (2, '95b6a563243135f34e1353632d00-b15cdbbe6ad9e663', 'acme', 'book', NULL, 1767268800000, 1767268800000, 1226238142472405, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"trip","task_id":"half-done","step":"taxi","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":100000,"attempts":25},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x227461786922', '\x227461786920646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (3, '95b6a563243135f34e1353632d00-b0d16260b46dfd00', 'acme', 'book', NULL, 1767268800000, 1767268800000, 4416786664822302, 'done', 'refused', NULL, NULL, NULL, NULL, '{"task":"trip","task_id":"half-done","step":"ferry","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":99999,"attempts":25},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"denied","detail":"denied"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","resumable":true}
{"time":"2026-01-01T12:00:00Z","type":"cancelled","by":"ops","reason":"ticket 7"}
', '\x22666572727922', '\x7b22636f6465223a2264656e696564222c2264657461696c223a2264656e696564227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (4, '180ca402300987454668b9dba5f6-b32af130cc5d6849', 'acme', 'book', NULL, 1767268800000, 1767268800000, 7000405821013824, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"trip","task_id":"under-way","step":"flight","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":100000,"attempts":25},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x22666c6967687422', '\x22666c6967687420646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (5, '180ca402300987454668b9dba5f6-c9065d4ff0ac346a', 'acme', 'book', NULL, 1767268800000, 1767268800000, 7542496921351534, 'pending', 'unknown', 1767268800057, NULL, NULL, 1, '{"task":"trip","task_id":"under-way","step":"hotel","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":99999,"attempts":25},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.057Z"}
', '\x22686f74656c22', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (6, 'semel1_019b796d-d600-7455-b112-156793ee543c', 'local', 'warehouse', 'applied', 1767268800000, 1767268800000, 637515205609147, 'pending', 'unsent', 1767268800000, -5251921960398421680, NULL, NULL, '{"origin_purpose":"reserve","kind":"keyed","key_ttl":86400000000000,"stream":"camera"}', '', '\x7b226974656d223a2263616d657261222c22617661696c61626c65223a327d', NULL);
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (8, 'e0eac6b9d65564077db35b5b719c-98d1433f49ffc245', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 1967526584531296, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"ship","task_id":"finished","step":"pack","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x227061636b22', '\x227061636b20646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (9, 'e0eac6b9d65564077db35b5b719c-804072e8ced01fd4', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 7110470433261136, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"ship","task_id":"finished","step":"weigh","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":8,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x22776569676822', '\x22776569676820646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (10, 'b74e2ca7499e33bb5baaba963fc8-2d890b8c6a59b01c', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 5753224513808569, 'done', 'rejected', NULL, NULL, NULL, NULL, '{"task":"ship","task_id":"rejected","step":"crate","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"rejected","code":"too_heavy","detail":"30 kg at most"}
', '\x22637261746522', '\x7b22636f6465223a22746f6f5f6865617679222c2264657461696c223a223330206b67206174206d6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (11, 'd2928f0460955d570a9073447d03-9fe6583c7708a0eb', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 621332386417518, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"ship","task_id":"pending","step":"pack","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x227061636b22', '\x227061636b20646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (12, 'd2928f0460955d570a9073447d03-f235ee132026a8e7', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 1617526981873519, 'pending', 'unknown', 1767268800950, NULL, NULL, 1, '{"task":"ship","task_id":"pending","step":"label","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":8,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.95Z"}
', '\x226c6162656c22', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (13, '92b95fc9e99a1efe10c7ce20cb83-21ec3e4a17dbab3e', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 2488528428494983, 'sending', 'unknown', 1767268810000, NULL, NULL, NULL, '{"task":"ship","task_id":"killed","step":"stamp","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
', '\x227374616d7022', NULL);
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (14, 'cfb31c8391248cca23293934e028-d0d29523f331827a', 'acme', 'carrier', NULL, 1767268800000, 1767268800000, 2363525874975388, 'pending', 'unknown', 1767268800552, NULL, NULL, 1, '{"task":"ship","task_id":"late","step":"label","kind":"keyed","key_ttl":86400000000000,"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.552Z"}
', '\x226c6162656c22', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (15, '4539a072c12fb6c49a192476c15c-fb1b0263d4cbea33', 'acme', 'wire', NULL, 1767268800000, 1767268800000, 2775306056784925, 'parked', 'unknown', NULL, NULL, 8434577619467844066, 1, '{"task":"payout","task_id":"parked","step":"rent","kind":"unsafe","resource":"account rent","budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","reason":"an attempt may have run, and the tool is unsafe"}
', '\x2272656e7422', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (16, 'cec398093b1409dda6028af1f2a4-68ef5913ef2c7bd0', 'acme', 'wire', NULL, 1767268800000, 1767268800000, 7364931130156280, 'sending', 'unknown', 1767268810000, NULL, -5663871249849399382, NULL, '{"task":"payout","task_id":"killed","step":"wages","kind":"unsafe","resource":"account wages","budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
', '\x22776167657322', NULL);
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (17, '30276d1006ef61d3d935abfced87-6403a39cf1875307', 'acme', 'wire', NULL, 1767268800000, 1767268800000, 7439817729065230, 'done', 'refused', NULL, NULL, NULL, NULL, '{"task":"payout","task_id":"went-on","step":"tip?","kind":"unsafe","resource":"account tip?","budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"denied","detail":"denied"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","resumable":true}
{"time":"2026-01-01T12:00:00Z","type":"abandoned"}
', '\x227469703f22', '\x7b22636f6465223a2264656e696564222c2264657461696c223a2264656e696564227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (18, '30276d1006ef61d3d935abfced87-db93d26df09a4242', 'acme', 'wire', NULL, 1767268800000, 1767268800000, 255911000783558, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"payout","task_id":"went-on","step":"fee","kind":"unsafe","resource":"account fee","budget":{"calls":19},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x2266656522', '\x2266656520646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (19, '43542fa3116b3dffd7fe2b34166f-6610cbda67e711cb', 'acme', 'wire', NULL, 1767268800000, 1767268800000, 338280571071978, 'parked', 'refused', NULL, NULL, NULL, 1, '{"task":"payout","task_id":"refused","step":"tax","kind":"unsafe","resource":"account tax","budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"denied","detail":"denied"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","resumable":true}
{"time":"2026-01-01T12:00:00Z","type":"resumed","budget":{"calls":20}}
{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"denied","detail":"denied"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","resumable":true}
', '\x2274617822', '\x7b22636f6465223a2264656e696564222c2264657461696c223a2264656e696564227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (24, '99dadabb1d40f43f26681c814f5f-082b189c05f8401c', 'acme', 'policy', NULL, 1767268800000, 1767268800000, 2896556032496174, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"decision 3","kind":"read-only","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x', '\x7b22746f6f6c223a22627579222c22706172616d73223a22696e6b222c2273746570223a22696e74656e74206337373631613062366663333934393131386135633330332c207472792031222c227265736f75726365223a22627579205c22696e6b5c22227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (20, 'f72c0d25cde720f4530a40e68bd8-b29db68c2afb979d', 'acme', 'bank', NULL, 1767268800000, 1767268800000, 1909803430875982, 'settling', 'unknown', 1767268800096, NULL, NULL, 1, '{"task":"collect","task_id":"settling","step":"fee","kind":"sealable","budget":{"calls":20,"attempts":1},"settles":true,"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"identified","until":"2026-01-01T12:00:10Z","caller":"first-token","purpose":"debit"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","reason":"it has used its attempts"}
{"time":"2026-01-01T12:00:00Z","type":"probed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"unsettled","code":"seal_failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.053Z"}
{"time":"2026-01-01T12:00:00Z","type":"asked","by":"ops","reason":"ticket 7"}
{"time":"2026-01-01T12:00:00Z","type":"probed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"unsettled","code":"seal_failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.096Z"}
', '\x2266656522', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (21, '99dadabb1d40f43f26681c814f5f-6d4ea68a6ad7060e', 'acme', 'policy', NULL, 1767268800000, 1767268800000, 7461044688609358, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"decision 1","kind":"read-only","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x', '\x7b22746f6f6c223a226c6f6f6b222c22706172616d73223a227368656c66222c2273746570223a22616374696f6e2031227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (22, '99dadabb1d40f43f26681c814f5f-cea67f4de4ac53a2', 'acme', 'look', NULL, 1767268800000, 1767268800000, 5517636615988069, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"action 1","kind":"read-only","budget":{"calls":100},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x227368656c6622', '\x227368656c6620646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (23, '99dadabb1d40f43f26681c814f5f-d5dcf2fe89b3d933', 'acme', 'policy', NULL, 1767268800000, 1767268800000, 8830022264318390, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"decision 2","kind":"read-only","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x', '\x7b22746f6f6c223a2273656c6c222c227265667573616c223a2272756e6e65723a20706f6c6963795f6572726f723a2074686520616374696f6e205c2273656c6c5c2220697320726566757365643a20746865206167656e7420686173206e6f207375636820746f6f6c227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (25, '99dadabb1d40f43f26681c814f5f-e133ee18df2e50a8', 'acme', 'buy', NULL, 1767268800000, 1767268800000, 7832161016073984, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"intent c7761a0b6fc3949118a5c303, try 1","kind":"keyed","key_ttl":300000000000,"resource":"buy \"ink\"","budget":{"calls":99},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x22696e6b22', '\x22696e6b20646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (26, '99dadabb1d40f43f26681c814f5f-7c8f89cc58998d87', 'acme', 'policy', NULL, 1767268800000, 1767268800000, 148309255263676, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"decision 4","kind":"read-only","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x', '\x7b22746f6f6c223a22627579222c22706172616d73223a22696e6b222c2273746570223a22696e74656e74206337373631613062366663333934393131386135633330332c207472792031222c227265736f75726365223a22627579205c22696e6b5c22222c22726570656174223a747275657d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (27, '99dadabb1d40f43f26681c814f5f-5902fab9cc65171c', 'acme', 'policy', NULL, 1767268800000, 1767268800000, 1434485675956892, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"buyer","task_id":"supplies","step":"decision 5","kind":"read-only","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x', '\x7b22746f6f6c223a22627579222c22706172616d73223a227061706572222c2273746570223a22696e74656e74206633353665376539366531333931346665393433333435652c207472792031222c227265736f75726365223a22627579205c2270617065725c22227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (28, '99dadabb1d40f43f26681c814f5f-06fafee3aa1aa2d8', 'acme', 'buy', NULL, 1767268800000, 1767268800000, 448712611365031, 'pending', 'unknown', 1767268800066, NULL, 5297061689144453678, 1, '{"task":"buyer","task_id":"supplies","step":"intent f356e7e96e13914fe943345e, try 1","kind":"keyed","key_ttl":300000000000,"resource":"buy \"paper\"","budget":{"calls":98},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost","until":"2026-01-01T12:00:00.066Z"}
', '\x22706170657222', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (29, 'semel1_019b796d-d600-7787-907e-4b2eff557dc7', 'acme', 'mail', 'in-order', 1767268800000, 1767268800000, 8606679947400142, 'done', 'applied', NULL, NULL, NULL, NULL, '{"origin_purpose":"notify","kind":"keyed","key_ttl":86400000000000,"stream":"order 1","budget":{"backoff":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x22666972737422', '\x22666972737420646f6e6522');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (31, 'semel1_019b796d-d600-7393-8b3b-c047b129f1e8', 'acme', 'mail', 'in-order', 1767268800000, 1767268800000, 3354161381042927, 'pending', 'unsent', NULL, -3308607558334610927, NULL, NULL, '{"origin_purpose":"notify","kind":"keyed","key_ttl":86400000000000,"stream":"order 1","budget":{"backoff":3600000000000},"carried":"trace-1"}', '', '\x22746869726422', NULL);
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (30, 'semel1_019b796d-d600-7982-ad4b-35e5ccb8cc49', 'acme', 'mail', 'in-order', 1767268800000, 1767268800000, 1531875567850278, 'pending', 'unknown', 1767271479240, -3308607558334610927, NULL, 1, '{"origin_purpose":"notify","kind":"keyed","key_ttl":86400000000000,"stream":"order 1","budget":{"backoff":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"failed","detail":"the answer was lost","until":"2026-01-01T12:44:39.24Z"}
', '\x227365636f6e6422', '\x7b22636f6465223a22222c2264657461696c223a2274686520616e7377657220776173206c6f7374227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (32, 'semel1_019b796d-d600-7fdf-a748-0bc7d2e81091', 'acme', 'mail', 'bounced', 1767268800000, 1767268800000, 5051953635574859, 'done', 'unsent', NULL, NULL, NULL, NULL, '{"origin_purpose":"notify","kind":"keyed","key_ttl":86400000000000,"budget":{"backoff":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"no_mailbox","detail":"no_mailbox"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error"}
{"time":"2026-01-01T12:00:00Z","type":"retried","by":"ops","reason":"ticket 7","budget":{"attempts":2}}
{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"no_mailbox","detail":"no_mailbox"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error"}
{"time":"2026-01-01T12:00:00Z","type":"decided","outcome":"unsent","by":"ops","reason":"ticket 7"}
{"time":"2026-01-01T12:00:00Z","type":"cancelled","by":"ops","reason":"ticket 7"}
', '\x22626f756e63656422', '\x7b22636f6465223a226e6f5f6d61696c626f78222c2264657461696c223a226e6f5f6d61696c626f78227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (33, '10cf43ee1ae4631c9a66f6e96345-05bb4a3ea4646f58', 'semel-call', 'semel-call', NULL, 1767268800000, 1767268800000, 4813186108825123, 'done', 'applied', NULL, NULL, NULL, NULL, '{"task":"semel-call","task_id":"paid","step":"request","kind":"unsafe","budget":{"calls":100000,"attempts":1,"deadline":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"applied"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f70616964222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', '\x7b22687474705f737461747573223a3230302c22626f6479223a2265794a6d636d3974496a6f694c3342686157516966513d3d227d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (34, '80b3da7f4e8a2746bde383c363bb-782b09b2d4f7443a', 'semel-call', 'semel-call', NULL, 1767268800000, 1767268800000, 2914707607128020, 'done', 'rejected', NULL, NULL, NULL, NULL, '{"task":"semel-call","task_id":"declined","step":"request","kind":"unsafe","budget":{"calls":100000,"attempts":1,"deadline":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"observed","outcome":"rejected","code":"http_402","detail":"the target answered 402 Payment Required"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f6465636c696e6564222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', '\x7b22636f6465223a22687474705f343032222c2264657461696c223a227468652074617267657420616e73776572656420343032205061796d656e74205265717569726564222c2264617461223a7b22687474705f737461747573223a3430322c22626f6479223a2265794a6d636d3974496a6f694c32526c59327870626d566b496e303d227d7d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (35, 'a5f19f1f010933b62125136edb68-afcb1401ff429b19', 'semel-call', 'semel-call', NULL, 1767268800000, 1767268800000, 1347255911698718, 'parked', 'unknown', NULL, NULL, NULL, 1, '{"task":"semel-call","task_id":"unsafe","step":"request","kind":"unsafe","budget":{"calls":100000,"attempts":1,"deadline":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"http_502","detail":"the target answered 502 Bad Gateway"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","reason":"an attempt may have run, and the tool is unsafe"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f756e73616665222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', '\x7b22636f6465223a22687474705f353032222c2264657461696c223a227468652074617267657420616e73776572656420353032204261642047617465776179222c2264617461223a7b22687474705f737461747573223a3530322c22626f6479223a2265794a6d636d3974496a6f694c3356756332466d5a534a39227d7d');
INSERT INTO public.semel_calls (id, key, owner, tool, origin, created, changed, stamp, state, outcome, due, stream, resource, stuck, terms, events, params, result) OVERRIDING SYSTEM VALUE VALUES (36, '8afbd89add23a96c3cfa7f1eb86d-bdaaaed2bed7bc11', 'semel-call', 'semel-call', NULL, 1767268800000, 1767268800000, 1947632272394510, 'parked', 'unknown', NULL, NULL, NULL, 1, '{"task":"semel-call","task_id":"keyed","step":"request","kind":"keyed","key_ttl":300000000000,"budget":{"calls":100000,"attempts":1,"deadline":3600000000000},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"refused","code":"http_401","detail":"the target answered 401 Unauthorized"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","resumable":true}
{"time":"2026-01-01T12:00:00Z","type":"retried","by":"ops","reason":"ticket 7; it adds the headers: X-Token","budget":{"attempts":1,"deadline":3599999012950}}
{"time":"2026-01-01T12:00:00Z","type":"attempt_started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"transient","outcome":"unknown","code":"http_502","detail":"the target answered 502 Bad Gateway"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","reason":"it has used its attempts"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f6b65796564222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a226b65796564222c226b65795f686561646572223a224964656d706f74656e63792d4b6579222c2268656164657273223a7b22582d4163636f756e74223a22227d7d', '\x7b22636f6465223a22687474705f353032222c2264657461696c223a227468652074617267657420616e73776572656420353032204261642047617465776179222c2264617461223a7b22687474705f737461747573223a3530322c22626f6479223a2265794a6d636d3974496a6f694c32746c6557566b496e303d227d7d');
INSERT INTO public.semel_marks (name, value) VALUES ('horizon', 1762084800000);
INSERT INTO public.semel_marks (name, value) VALUES ('expired', 1762084800000000000);
INSERT INTO public.semel_migrations (plan, version, checksum) VALUES ('ledger', 1, 'e75985e982ab388b42ffaa0238e4bb66e55b3f82660e15057475767c8e2e478a');
INSERT INTO public.semel_migrations (plan, version, checksum) VALUES ('journal', 1, 'f8e4e44a86fa0eed2ff5613c8ab396f6e69e828d541349d072d57cff5e71e0fd');
INSERT INTO public.semel_migrations (plan, version, checksum) VALUES ('service', 1, 'f1a30289460db1ce11eb1ff874ef35182cc52650b63c99b5e097aecfe06c9bfa');
INSERT INTO public.semel_migrations (plan, version, checksum) VALUES ('service', 2, '8b1f9be065134d944f3392ecad5039a9ac75154f7e53c8ac6f9032e7c36301bc');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1762084800000000000, 'sealed-by-ops', 'order', 'acme', 'sealed', NULL, NULL, '\x7b226279223a226f7073222c22726561736f6e223a227469636b65742037227d');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1762084800000000000, 'expired', 'order', 'acme', 'applied', '\x012389710d6407dadfbe756f2c8f7ff2211e65c4eb01c3cf2d59dbb063db2a48cd', NULL, NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1762084800000000000, 'expired-no', 'order', 'acme', 'rejected', '\x01e006f646e7c47cc9c749fac32e4243177e41aa7a7326ef3d6446ba10bc2d3946', NULL, NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'applied', 'order', 'acme', 'applied', '\x0107606be4ecc561be333d0ebfe7a4110e69bbb0250287321757c8c847f2a4baaf', '\x7b226974656d223a2263616d657261222c226c656674223a317d', '\x7b226974656d223a2263616d657261222c227175616e74697479223a322c22536563726574223a2273686f776e227d');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'semel1_019b796d-d600-7000-8000-000000000001', 'order', 'acme', 'applied', '\x012389710d6407dadfbe756f2c8f7ff2211e65c4eb01c3cf2d59dbb063db2a48cd', '\x7b226974656d223a2263616d657261222c226c656674223a317d', '\x7b226974656d223a2263616d657261227d');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'rejected', 'order', 'acme', 'rejected', '\x01e006f646e7c47cc9c749fac32e4243177e41aa7a7326ef3d6446ba10bc2d3946', '\x7b22636f6465223a226f75745f6f665f73746f636b222c2264657461696c223a226e6f6e65206c656674222c2264617461223a7b226e657874223a224d6179227d7d', '\x7b226974656d223a226c656e73227d');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'stale', 'order', 'acme', 'rejected', '\x0144463989ee4e5bb889f3fd8a499ce307d7064e8abb90c821047fb99e69812a32', '\x7b22636f6465223a2276657273696f6e5f636f6e666c696374222c2264657461696c223a2265787065637465642076657273696f6e20332c20666f756e642034222c22636f6e666c696374223a7b226578706563746564223a332c2263757272656e74223a347d7d', '\x7b226974656d223a22747269706f64227d');
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'sealed', 'order', 'acme', 'sealed', NULL, NULL, NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000001, 'answered', 'trip', 'acme', 'applied', '\x01e0f1513fa72b82373c3e4967634cb7d991d9263cea1a5ab92eec13467cc99f98', '\x2262757320646f6e6522', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000002, 'half-done', 'trip', 'acme', 'forgotten', '\x01e9e587fe3c12637b8a242d9d1c43a105e72a621447fcc5561fa15c36917e7d89', '\x', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'under-way', 'trip', 'acme', 'in_progress', '\x0122909e824eb15d2e0ec42bdfaf26dcafa15433fe741372c25a9a1365bbd64ff9', '\x2222', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'json', 'note', 'acme', 'applied', '\x01f0d224f61b6b87825a88b7918685ab4cb8bc408b1e290095f74f0bd94b66fd83', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'form', 'note', 'acme', 'applied', '\x01a0e06b6417a4a150ea6e77fe45f5499ca561bd4d7bb181a2da37199a7848b632', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'malformed-form', 'note', 'acme', 'applied', '\x0103e969b97bdcbba8e7c53c90d985bd7e2e9c8ff3c8404694bea73adad73629a6', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'parts', 'note', 'acme', 'applied', '\x01588eeb414ae0268c7b34ceb978baa1e8bd73cdf447fc23c438915965b8db39f1', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'bytes', 'note', 'acme', 'applied', '\x01901e1a02bf10de714966e0cb675375ca44b7e7bacce1e1a71b87724818d4d941', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'empty', 'note', 'acme', 'applied', '\x01e13842d430ba2244f0d99e7777c4ca8a68dc1fc192cf11f2d3d529ea48701a6f', '\x7b22737461747573223a3230312c22686561646572223a7b22582d5469746c65223a5b226ec383c2a9222c226ec3a9225d7d7d0a73617665640a00ff', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'taken', 'note', 'acme', 'rejected', '\x01c6a3ead1d06163c8995e49b0e484b71b9d7fcfba64f7cb9f9aca57ede00bda58', '\x7b22636f6465223a22687474705f726573706f6e7365222c2264617461223a2265794a7a6447463064584d694f6a51774f537769614756685a475679496a7037496b4e76626e526c626e517456486c775a53493657794a305a5868304c33427359576c754f79426a6147467963325630505856305a693034496c3073496c67745132397564475675644331556558426c4c55397764476c76626e4d694f6c7369626d397a626d6c6d5a694a646658304b6447686c494852706447786c49476c7a494852686132567543673d3d227d', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'applied', 'reserve', 'local', 'applied', '\x0178d7868a398554518694777738eb1c8a527fc24706ee3afcbc8cdbd74fc4077e', '\x7b226974656d223a2263616d657261222c22617661696c61626c65223a327d', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'rejected', 'reserve', 'local', 'rejected', '\x0183c54755b573b24ca0032b5030e4a34b7b98dd3f5c0116fa33ce928690f92a23', '\x7b22636f6465223a226f75745f6f665f73746f636b222c2264657461696c223a22737465702031206f662072657365727665206d617463686564206e6f20726f77227d', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'in-order', 'notify', 'acme', 'applied', '\x0168922c1e20f6a5cd795e2f0d76aa6a9ff14ddfda811f8b8a0243cb7c4d5c654a', '\x5b2273656d656c315f30313962373936642d643630302d373738372d393037652d346232656666353537646337222c2273656d656c315f30313962373936642d643630302d373938322d616434622d333565356363623863633439222c2273656d656c315f30313962373936642d643630302d373339332d386233622d633034376231323966316538225d', NULL);
INSERT INTO public.semel_receipts (created_ns, key, purpose, caller, outcome, fingerprint, result, request) VALUES (1767268800000000000, 'bounced', 'notify', 'acme', 'applied', '\x011120ca7efce0acd88c2467a194454d36f7bc226859034224c446ace4a8e9bcb4', '\x5b2273656d656c315f30313962373936642d643630302d376664662d613734382d306263376432653831303931225d', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (1, 'b90caffb8d0730a0a10d406a5251', 'acme', 'trip', 'answered', 8605503207458479, 0, 'completed', NULL, 1767268800000, '{"budget":{"attempts":25},"answers":true,"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:00Z"}
{"time":"2026-01-01T12:00:00Z","type":"resumed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"completed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"closed","code":"answered"}
', '\x2262757322', '\x2262757320646f6e6522');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (5, 'e0eac6b9d65564077db35b5b719c', 'acme', 'ship', 'finished', 3645477183356312, 0, 'completed', NULL, 1767268800000, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2026-01-03T12:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"completed"}
', '\x227061636b20776569676822', '\x227061636b20646f6e652c20776569676820646f6e6522');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (2, '95b6a563243135f34e1353632d00', 'acme', 'trip', 'half-done', 6296856058460776, 1, 'cancelled', NULL, 1767268800000, '{"budget":{"attempts":25},"answers":true,"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:00Z"}
{"time":"2026-01-01T12:00:00Z","type":"resumed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","detail":"runner: tool_error: step \"ferry\" is refused after 1 attempts, with key 95b6a563243135f34e1353632d00-b0d16260b46dfd00: denied: denied"}
{"time":"2026-01-01T12:00:00Z","type":"cancelled","status":"cancelled","until":"2026-01-01T12:00:00Z","by":"ops","reason":"ticket 7"}
{"time":"2026-01-01T12:00:00Z","type":"closed","code":"answered"}
', '\x227461786920666572727922', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (3, '180ca402300987454668b9dba5f6', 'acme', 'trip', 'under-way', 843965840030506, 0, 'running', 1767268800000, NULL, '{"budget":{"attempts":25},"answers":true,"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:00Z"}
{"time":"2026-01-01T12:00:00Z","type":"resumed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"released","until":"2026-01-01T12:00:00Z"}
', '\x22666c6967687420686f74656c22', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (4, '9d22123cd8fb14f51e97381a710d', 'acme', 'ship', 'pruned', 1968579815445443, 0, 'completed', NULL, NULL, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2025-11-04T12:00:00Z","carried":"trace-1"}', '{"time":"2025-11-02T12:00:00Z","type":"ended","status":"completed"}
{"time":"2026-01-01T12:00:00Z","type":"pruned"}
', NULL, NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (6, 'b74e2ca7499e33bb5baaba963fc8', 'acme', 'ship', 'rejected', 6284255584612858, 0, 'tool_error', NULL, 1767268800000, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2026-01-03T12:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"tool_error","code":"too_heavy","detail":"semel: rejected: too_heavy: 30 kg at most"}
', '\x22637261746522', '\x7b22636f6465223a22746f6f5f6865617679222c2264657461696c223a223330206b67206174206d6f7374227d');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (7, 'd2928f0460955d570a9073447d03', 'acme', 'ship', 'pending', 4604816722397962, 0, 'running', 1767268800000, NULL, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2026-01-03T12:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"released","until":"2026-01-01T12:00:00Z"}
', '\x227061636b206c6162656c20706f737422', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (8, '92b95fc9e99a1efe10c7ce20cb83', 'acme', 'ship', 'killed', 3067416508894745, 0, 'running', 1767268810000, NULL, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2026-01-03T12:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
', '\x227374616d7022', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (9, 'cfb31c8391248cca23293934e028', 'acme', 'ship', 'late', 2004796599080289, 0, 'running', 1767268800000, NULL, '{"budget":{"calls":9,"attempts":5,"timeout":60000000000,"deadline":172800000000000,"backoff":1000000000,"settling":3},"deadline":"2026-01-03T12:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"released","until":"2026-01-01T12:00:00Z"}
', '\x226c6162656c22', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (10, '4539a072c12fb6c49a192476c15c', 'acme', 'payout', 'parked', 2137689050528545, 0, 'retry_exhausted', NULL, 1767268800000, '{"budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","detail":"runner: retry_exhausted: step \"rent\" is unknown after 1 attempts, with key 4539a072c12fb6c49a192476c15c-fb1b0263d4cbea33: failed: the answer was lost (an attempt may have run, and the tool is unsafe)"}
', '\x2272656e7422', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (11, 'cec398093b1409dda6028af1f2a4', 'acme', 'payout', 'killed', 1394303514398391, 0, 'running', 1767268810000, NULL, '{"budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
', '\x22776167657322', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (12, '30276d1006ef61d3d935abfced87', 'acme', 'payout', 'went-on', 5776889930790794, 0, 'completed', NULL, 1767268800000, '{"budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"completed"}
', '\x227469703f2066656522', '\x2266656520646f6e6522');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (13, '43542fa3116b3dffd7fe2b34166f', 'acme', 'payout', 'refused', 3248653150556876, 0, 'tool_error', NULL, 1767268800000, '{"budget":{"calls":20},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","detail":"runner: tool_error: step \"tax\" is refused after 1 attempts, with key 43542fa3116b3dffd7fe2b34166f-6610cbda67e711cb: denied: denied"}
{"time":"2026-01-01T12:00:00Z","type":"resumed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","detail":"runner: tool_error: step \"tax\" is refused after 2 attempts, with key 43542fa3116b3dffd7fe2b34166f-6610cbda67e711cb: denied: denied"}
', '\x2274617822', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (15, 'f72c0d25cde720f4530a40e68bd8', 'acme', 'collect', 'settling', 6081356644769037, 0, 'retry_exhausted', NULL, 1767268800000, '{"budget":{"calls":20,"attempts":1},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","detail":"runner: retry_exhausted: step \"fee\" is unknown after 1 attempts, with key f72c0d25cde720f4530a40e68bd8-b29db68c2afb979d: seal_failed: the answer was lost"}
', '\x2266656522', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (16, '99dadabb1d40f43f26681c814f5f', 'acme', 'buyer', 'supplies', 3070825736371769, 0, 'running', 1767268800000, NULL, '{"budget":{"calls":100},"carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"released","until":"2026-01-01T12:00:00Z"}
', '\x22726573746f636b22', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (17, '10cf43ee1ae4631c9a66f6e96345', 'semel-call', 'semel-call', 'paid', 7307024186322, 0, 'completed', NULL, 1767268800000, '{"budget":{"attempts":1,"deadline":3600000000000},"deadline":"2026-01-01T13:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"completed"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f70616964222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', '\x7b7d');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (18, '80b3da7f4e8a2746bde383c363bb', 'semel-call', 'semel-call', 'declined', 1812081496724575, 0, 'tool_error', NULL, 1767268800000, '{"budget":{"attempts":1,"deadline":3600000000000},"deadline":"2026-01-01T13:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"ended","status":"tool_error","code":"http_402","detail":"semel: rejected: http_402: the target answered 402 Payment Required"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f6465636c696e6564222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', '\x7b22636f6465223a22687474705f343032222c2264657461696c223a227468652074617267657420616e73776572656420343032205061796d656e74205265717569726564222c2264617461223a7b22687474705f737461747573223a3430322c22626f6479223a2265794a6d636d3974496a6f694c32526c59327870626d566b496e303d227d7d');
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (19, 'a5f19f1f010933b62125136edb68', 'semel-call', 'semel-call', 'unsafe', 4543115191453364, 0, 'retry_exhausted', NULL, 1767268800000, '{"budget":{"attempts":1,"deadline":3600000000000},"deadline":"2026-01-01T13:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","detail":"runner: retry_exhausted: step \"request\" is unknown after 1 attempts, with key a5f19f1f010933b62125136edb68-afcb1401ff429b19: http_502: the target answered 502 Bad Gateway (an attempt may have run, and the tool is unsafe)"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f756e73616665222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a22756e73616665222c226b65795f686561646572223a224964656d706f74656e63792d4b6579227d', NULL);
INSERT INTO public.semel_tasks (id, key, owner, name, task_id, stamp, wakes, status, due, idle, terms, events, input, result) OVERRIDING SYSTEM VALUE VALUES (20, '8afbd89add23a96c3cfa7f1eb86d', 'semel-call', 'semel-call', 'keyed', 1137333685611450, 0, 'retry_exhausted', NULL, 1767268800000, '{"budget":{"attempts":1,"deadline":3600000000000},"deadline":"2026-01-01T13:00:00Z","carried":"trace-1"}', '{"time":"2026-01-01T12:00:00Z","type":"started","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"tool_error","detail":"runner: tool_error: step \"request\" is refused after 1 attempts, with key 8afbd89add23a96c3cfa7f1eb86d-bdaaaed2bed7bc11: http_401: the target answered 401 Unauthorized"}
{"time":"2026-01-01T12:00:00Z","type":"resumed","until":"2026-01-01T12:00:10Z"}
{"time":"2026-01-01T12:00:00Z","type":"stopped","status":"retry_exhausted","detail":"runner: retry_exhausted: step \"request\" is unknown after 2 attempts, with key 8afbd89add23a96c3cfa7f1eb86d-bdaaaed2bed7bc11: http_502: the target answered 502 Bad Gateway (it has used its attempts)"}
', '\x7b2275726c223a22687474703a2f2f7461726765742e696e76616c69642f6b65796564222c226d6574686f64223a22505554222c22636f6e74656e745f74797065223a226170706c69636174696f6e2f6a736f6e222c22626f6479223a2265794a6862573931626e51694f6a5639222c226b696e64223a226b65796564222c226b65795f686561646572223a224964656d706f74656e63792d4b6579222c2268656164657273223a7b22582d4163636f756e74223a22227d7d', NULL);
INSERT INTO public.stock (item, available, weight, note) VALUES ('camera', 2, 0.15, 'it''s -- né');
SELECT pg_catalog.setval('public.semel_calls_id_seq', 36, true);
SELECT pg_catalog.setval('public.semel_tasks_id_seq', 21, true);
ALTER TABLE ONLY public.semel_calls
    ADD CONSTRAINT semel_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.semel_marks
    ADD CONSTRAINT semel_marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.semel_migrations
    ADD CONSTRAINT semel_migrations_pkey PRIMARY KEY (plan, version);
ALTER TABLE ONLY public.semel_receipts
    ADD CONSTRAINT semel_receipts_pkey PRIMARY KEY (key, purpose, caller);
ALTER TABLE ONLY public.semel_tasks
    ADD CONSTRAINT semel_tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (item);
CREATE INDEX semel_calls_due ON public.semel_calls USING btree (tool, due) WHERE (due IS NOT NULL);
CREATE UNIQUE INDEX semel_calls_key ON public.semel_calls USING btree (key);
CREATE INDEX semel_calls_origin ON public.semel_calls USING btree (origin) WHERE (origin IS NOT NULL);
CREATE INDEX semel_calls_resource ON public.semel_calls USING btree (resource) WHERE (resource IS NOT NULL);
CREATE INDEX semel_calls_stream ON public.semel_calls USING btree (stream, id) WHERE (stream IS NOT NULL);
CREATE INDEX semel_calls_stuck ON public.semel_calls USING btree (id) WHERE (stuck IS NOT NULL);
CREATE INDEX semel_receipts_created ON public.semel_receipts USING btree (created_ns);
CREATE INDEX semel_tasks_due ON public.semel_tasks USING btree (name, due) WHERE (due IS NOT NULL);
CREATE INDEX semel_tasks_idle ON public.semel_tasks USING btree (name, idle) WHERE (idle IS NOT NULL);
CREATE UNIQUE INDEX semel_tasks_key ON public.semel_tasks USING btree (key);
