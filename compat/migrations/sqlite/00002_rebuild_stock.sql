-- +goose NO TRANSACTION
-- +goose Up
PRAGMA foreign_keys = OFF;
BEGIN;
CREATE TABLE new_stock (item TEXT PRIMARY KEY, units INTEGER NOT NULL CHECK (units >= 0));
INSERT INTO new_stock SELECT item, units FROM stock;
DROP TABLE stock;
ALTER TABLE new_stock RENAME TO stock;
COMMIT;
PRAGMA foreign_keys = ON;
