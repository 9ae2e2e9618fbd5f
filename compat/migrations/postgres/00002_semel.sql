-- +goose Up
CREATE TABLE IF NOT EXISTS semel_migrations (
	plan TEXT NOT NULL, version BIGINT NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (plan, version));
CREATE TABLE semel_receipts (
	created_ns BIGINT NOT NULL,
	key TEXT COLLATE "C", purpose TEXT COLLATE "C", caller TEXT COLLATE "C",
	outcome TEXT NOT NULL, fingerprint BYTEA, result BYTEA,
	PRIMARY KEY (key, purpose, caller));
CREATE INDEX semel_receipts_created ON semel_receipts (created_ns);
CREATE TABLE semel_marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO semel_marks (name, value) VALUES ('horizon', -1), ('expired', 0);
INSERT INTO semel_migrations (plan, version, checksum) VALUES ('ledger', 1, '5609bdea81d154df0235b1f2b6053f77f865ed6f50871dc0b475ff00e04acf45');
