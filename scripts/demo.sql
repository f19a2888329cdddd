\set ON_ERROR_STOP on
\set ECHO all

-- A Hudi table: a folder of Parquet files that Spark, Trino or DuckDB can read.
CREATE TABLE orders (
  id bigint PRIMARY KEY, customer int, status text, total numeric(12,2), day date, note text
) USING hudi;

\timing on

-- Load a million rows.
INSERT INTO orders
SELECT id, id * 7919 % 50000, 'new', id % 100000 / 100.0, date '2025-01-01' + (id / 3000)::int,
       md5(id::text)
FROM generate_series(1::bigint, 1000000) AS id;

-- Upsert 10,000 scattered keys. Columns that are not set are copied without being decoded.
INSERT INTO orders (id, status, total)
SELECT id, 'paid', 19.99 FROM generate_series(100, 1000000, 100) AS id
ON CONFLICT (id) DO UPDATE SET status = excluded.status, total = orders.total + excluded.total;

-- Update, delete and insert among the newest keys. Pages that hold none of them are copied too.
MERGE INTO orders
USING generate_series(995001, 1001000) AS change (id) ON orders.id = change.id
WHEN MATCHED AND change.id % 50 = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET status = 'shipped'
WHEN NOT MATCHED THEN INSERT (id, status, total) VALUES (change.id, 'new', 5);

-- Look up keys through the record index.
SELECT * FROM orders WHERE id IN (4200, 999999, 1000001) ORDER BY id;

\timing off

-- One commit for each statement.
SELECT instant, rows_inserted AS inserted, rows_updated AS updated, rows_deleted AS deleted,
       pages_copied, pages_rewritten
FROM hudi_timeline('orders') ORDER BY instant;

\set ECHO none
\set ON_ERROR_STOP off
