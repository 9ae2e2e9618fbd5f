# The frozen databases have run these migrations. Their checksums cover each sort of token.
migrations:
  - |
    CREATE TABLE stock ( -- One row for each item.
      "item" TEXT PRIMARY KEY, available BIGINT NOT NULL CHECK (available >= 0),
      /* In kilograms. */ weight REAL DEFAULT 1.5e-1, note TEXT DEFAULT 'it''s -- né')
  - INSERT INTO stock (item, available) VALUES ('camera', 3)

targets:
  warehouse: {url: "http://target.invalid/pick", kind: keyed, key_ttl: 24h}

writes:
  reserve:
    params:
      item: {type: string}
      quantity: {type: integer, default: 1}
      extras: {default: null}
    steps:
      - sql: UPDATE stock SET available = available - :quantity WHERE item = :item AND available >= :quantity RETURNING item, available
        else: out_of_stock
      - send: warehouse
        stream: :item
