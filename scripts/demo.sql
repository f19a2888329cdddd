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

-- An ordinary table, and its mirror in the lake. A background worker copies it, and then follows it.
CREATE TABLE accounts (id int PRIMARY KEY, balance int, password text);
INSERT INTO accounts SELECT id, 100, md5(id::text) FROM generate_series(1, 100000) AS id;
CREATE SCHEMA lake;
CALL hudi_mirror_create('accounts', 'lake.accounts', '{"exclude_columns": ["password"]}');

-- Meanwhile the table is busy, with one transfer after another for three seconds.
DO $$
BEGIN
  WHILE clock_timestamp() < statement_timestamp() + '3 s' LOOP
    UPDATE accounts SET balance = balance - 1 WHERE id = (SELECT 1 + (random() * 99999)::int);
    UPDATE accounts SET balance = balance + 1 WHERE id = (SELECT 1 + (random() * 99999)::int);
    COMMIT;
  END LOOP;
END $$;

CALL hudi_mirror_wait('lake.accounts');
SELECT source, target, state, lag, left_out_columns FROM hudi_mirrors;
SELECT count(*) AS equal_rows, sum(balance) FROM accounts JOIN lake.accounts AS mirror USING (id, balance);

-- Read what changes from here on.
SELECT hudi_latest_instant('lake.accounts') AS since \gset
UPDATE accounts SET balance = 5000 WHERE id = 1;
DELETE FROM accounts WHERE id = 2;
INSERT INTO accounts VALUES (100001, 7, 'secret');
CALL hudi_mirror_wait('lake.accounts');
SELECT op, before, after FROM hudi_table_changes('lake.accounts', 'cdc', :'since');

\set ECHO none
\set ON_ERROR_STOP off
