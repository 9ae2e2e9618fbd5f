-- +goose Up
CREATE TABLE IF NOT EXISTS semel_migrations (
	plan TEXT NOT NULL, version BIGINT NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (plan, version));
CREATE TABLE semel_receipts (
	created_ns BIGINT NOT NULL,
	key TEXT COLLATE "C", purpose TEXT COLLATE "C", caller TEXT COLLATE "C",
	outcome TEXT NOT NULL, fingerprint BYTEA, result BYTEA, request BYTEA,
	PRIMARY KEY (key, purpose, caller));
CREATE INDEX semel_receipts_created ON semel_receipts (created_ns);
CREATE TABLE semel_marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO semel_marks (name, value) VALUES ('horizon', -1), ('expired', 0);
INSERT INTO semel_migrations (plan, version, checksum) VALUES ('ledger', 1, 'e75985e982ab388b42ffaa0238e4bb66e55b3f82660e15057475767c8e2e478a');
CREATE TABLE semel_calls (
	id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key TEXT COLLATE "C" NOT NULL, owner TEXT NOT NULL, tool TEXT COLLATE "C" NOT NULL, origin TEXT COLLATE "C",
	created BIGINT NOT NULL, changed BIGINT NOT NULL, stamp BIGINT NOT NULL,
	state TEXT NOT NULL, outcome TEXT NOT NULL, due BIGINT, stream BIGINT, resource BIGINT, stuck BIGINT,
	terms TEXT NOT NULL, events TEXT NOT NULL, params BYTEA, result BYTEA);
CREATE UNIQUE INDEX semel_calls_key ON semel_calls (key);
CREATE INDEX semel_calls_due ON semel_calls (tool, due) WHERE due IS NOT NULL;
CREATE INDEX semel_calls_origin ON semel_calls (origin) WHERE origin IS NOT NULL;
CREATE INDEX semel_calls_stream ON semel_calls (stream, id) WHERE stream IS NOT NULL;
CREATE INDEX semel_calls_resource ON semel_calls (resource) WHERE resource IS NOT NULL;
CREATE INDEX semel_calls_stuck ON semel_calls (id) WHERE stuck IS NOT NULL;
CREATE TABLE semel_tasks (
	id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key TEXT COLLATE "C" NOT NULL, owner TEXT NOT NULL, name TEXT COLLATE "C" NOT NULL, task_id TEXT NOT NULL,
	stamp BIGINT NOT NULL, wakes BIGINT NOT NULL, status TEXT NOT NULL, due BIGINT, idle BIGINT,
	terms TEXT NOT NULL, events TEXT NOT NULL, input BYTEA, result BYTEA);
CREATE UNIQUE INDEX semel_tasks_key ON semel_tasks (key);
CREATE INDEX semel_tasks_due ON semel_tasks (name, due) WHERE due IS NOT NULL;
CREATE INDEX semel_tasks_idle ON semel_tasks (name, idle) WHERE idle IS NOT NULL;
INSERT INTO semel_migrations (plan, version, checksum) VALUES ('journal', 1, 'f8e4e44a86fa0eed2ff5613c8ab396f6e69e828d541349d072d57cff5e71e0fd');
