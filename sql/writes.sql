-- What EXPLAIN and hudi_timeline say of each kind of write, and how its errors read.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
CREATE SCHEMA writes;
SET search_path = writes, public;

CREATE TABLE stock (id int PRIMARY KEY, count int NOT NULL CHECK (count >= 0), note text)
  USING hudi WITH (page_rows = 100);
CREATE TABLE delivery (id int, count int);
INSERT INTO delivery VALUES (1, 5), (2, 0), (2000, 7);
ANALYZE delivery;

\set ECHO none
\i sql/include/measured.sql
\set ECHO all
SELECT pg_temp.measured($$
INSERT INTO stock SELECT i, i, 'note ' || i FROM generate_series(1, 1000) i$$);

SELECT pg_temp.measured($$
INSERT INTO stock SELECT * FROM delivery ON CONFLICT (id) DO UPDATE SET count = stock.count + excluded.count$$);

SELECT pg_temp.measured($$
MERGE INTO stock s USING (SELECT id + id / 2000 AS id, count FROM delivery) d ON s.id = d.id
WHEN MATCHED AND d.count = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET count = s.count + d.count
WHEN NOT MATCHED THEN INSERT VALUES (d.id, d.count)$$);

SELECT pg_temp.measured($$
UPDATE stock SET count = 0 WHERE id = 500$$);

SELECT pg_temp.measured($$
DELETE FROM stock WHERE count > 990$$);

-- The one-row update encodes a page each of the column, the commit time and the sequence number.
SELECT rows_inserted, rows_updated, rows_deleted, pages_copied, pages_rewritten
FROM hudi_timeline('stock') ORDER BY instant;

-- Explaining alone writes nothing, and the plan reads only the columns that it needs.
EXPLAIN (VERBOSE, COSTS OFF) UPDATE stock SET count = count + 1 WHERE id < 3 RETURNING note;
EXPLAIN (COSTS OFF) WITH gone AS (DELETE FROM stock RETURNING id) SELECT count(*) FROM gone;
SELECT count(*) FROM hudi_timeline('stock');

INSERT INTO stock VALUES (1, 1);
INSERT INTO stock VALUES (NULL, 1);
UPDATE stock SET count = -1 WHERE id = 3;
UPDATE stock SET id = 4 WHERE id = 3;
INSERT INTO stock VALUES (1, 1) ON CONFLICT (count) DO NOTHING;
SELECT * FROM stock WHERE id < 5 OR id > 985 ORDER BY id;
SELECT * FROM hudi_check('stock');

RESET search_path;
DROP SCHEMA writes CASCADE;
