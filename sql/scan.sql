-- Scans: projection, pruning, the transaction's own changes, row locks and ANALYZE.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
CREATE SCHEMA scan;
SET search_path = scan, public;
SET datestyle = iso;
SET hudi_fdw.row_group_rows = 64;
-- With threads, the number of partial results would depend on their timing.
SET max_parallel_workers_per_gather = 0;
\set ECHO none
\i sql/include/measured.sql
\set ECHO all

-- Two partitions of 128 rows: two row groups each, of four pages each.
CREATE TABLE "Odd Name" (id int PRIMARY KEY, "Part" text, n bigint, x float8, word text,
                         price numeric(6,2), day date, flag boolean)
  USING hudi WITH (partition_by = 'Part', page_rows = 16);
INSERT INTO "Odd Name"
SELECT i, CASE WHEN i < 128 THEN 'a/b' ELSE 'c d' END, nullif(i, 200),
       CASE i WHEN 5 THEN 'NaN' WHEN 70 THEN '-0' ELSE i::float8 END,
       CASE WHEN i = 255 THEN 'Zebra' ELSE 'w' || to_char(i, 'FM000') END,
       i / 4.0, date '2020-01-01' + i, i = 33
FROM generate_series(0, 255) i;

-- Only the columns that are needed are read.
SELECT pg_temp.measured($$SELECT count(*) FROM "Odd Name" t$$);
SELECT count(*) FROM "Odd Name";
SELECT pg_temp.measured($$SELECT sum(n) FROM "Odd Name" t$$);
SELECT sum(n) FROM "Odd Name";
SELECT t FROM "Odd Name" t WHERE n = 7;
SELECT count(DISTINCT ctid::text) FROM "Odd Name";

-- Partitions, row groups and pages.
SELECT pg_temp.measured($$SELECT count(*) FROM "Odd Name" t WHERE "Part" = 'a/b'$$);
SELECT pg_temp.measured($$SELECT word FROM "Odd Name" t WHERE n >= 16 AND 18 > n$$);
SELECT word FROM "Odd Name" WHERE n >= 16 AND 18 > n;
SELECT pg_temp.measured($$SELECT word FROM "Odd Name" t WHERE n IN (250, 3, NULL, 3, 1000)$$);
SELECT word FROM "Odd Name" WHERE n IN (250, 3, NULL, 3, 1000) ORDER BY 1;
SELECT pg_temp.measured($$SELECT id FROM "Odd Name" t WHERE n IS NULL$$);
SELECT id FROM "Odd Name" WHERE n IS NULL;
SELECT pg_temp.measured($$SELECT id FROM "Odd Name" t WHERE flag$$);
SELECT id FROM "Odd Name" WHERE flag;

-- Operands that no stored value equals.
SELECT pg_temp.measured($$SELECT id FROM "Odd Name" t WHERE price = 1.251$$);
SELECT id FROM "Odd Name" WHERE price > 63.499 ORDER BY 1;
SELECT count(*) FROM "Odd Name" WHERE id < 5000000000;
SELECT count(*) FROM "Odd Name" WHERE price < 'NaN' AND day < 'infinity';
SELECT id FROM "Odd Name" WHERE day < timestamp '2020-01-02 00:00:01' ORDER BY 1;

-- NaN is the greatest number, and the two zeros are equal.
SELECT id, x FROM "Odd Name" WHERE x > 254 ORDER BY 1;
SELECT id, x FROM "Odd Name" WHERE x = 'NaN';
SELECT id, x FROM "Odd Name" WHERE x = 0 ORDER BY 1;

-- Statistics are in byte order, so inequalities on text prune only under the C collation.
EXPLAIN (COSTS OFF) SELECT id FROM "Odd Name" t WHERE word > 'w254' COLLATE "C";
SELECT id FROM "Odd Name" WHERE word > 'w254' COLLATE "C";

-- Parameters and stable expressions prune; volatile ones do not.
SET plan_cache_mode = force_generic_plan;
PREPARE above(int) AS SELECT id FROM "Odd Name" t WHERE n > $1;
SELECT pg_temp.measured($$EXECUTE above(254)$$);
EXECUTE above(254);
SELECT pg_temp.measured($$EXECUTE above(NULL)$$);
RESET plan_cache_mode;
SELECT pg_temp.measured($$SELECT id FROM "Odd Name" t WHERE n = current_setting('hudi_fdw.row_group_rows')::int$$);
EXPLAIN (COSTS OFF) SELECT id FROM "Odd Name" t WHERE n = (random() * 0)::int;
SELECT i, (SELECT word FROM "Odd Name" WHERE n = i) FROM unnest(ARRAY[9, 200, NULL, 130]) i;

-- Statistics never hide a row that the transaction has changed.
BEGIN;
DECLARE before CURSOR FOR SELECT id, n FROM "Odd Name" WHERE n > 254 OR id = 1;
UPDATE "Odd Name" SET n = 1000 WHERE id = 1;
DELETE FROM "Odd Name" WHERE id = 255;
INSERT INTO "Odd Name" (id, "Part", n) VALUES (300, 'new', 1001), (301, 'a/b', 0);
SELECT pg_temp.measured($$SELECT id, n FROM "Odd Name" t WHERE n > 254$$);
SELECT id, n FROM "Odd Name" WHERE n > 254 ORDER BY 1;
FETCH ALL FROM before;
ROLLBACK;

BEGIN READ ONLY;
SELECT count(*), min(word COLLATE "C") FROM "Odd Name";
COMMIT;

SELECT id FROM "Odd Name" FOR UPDATE;
SELECT id FROM "Odd Name" WHERE id = 1 FOR KEY SHARE;

-- Rows of a heap table can be locked or changed in a join with a Hudi table.
CREATE TABLE heap (id int, word text);
INSERT INTO heap VALUES (3), (999);
UPDATE heap SET word = t.word FROM "Odd Name" t WHERE t.id = heap.id;
SELECT heap.* FROM heap JOIN "Odd Name" USING (id) FOR UPDATE OF heap;

-- An inlined function brings the table in late, as a parent over its foreign table.
CREATE FUNCTION inlined() RETURNS SETOF "Odd Name" STABLE LANGUAGE sql AS 'SELECT * FROM "Odd Name"';
SELECT word FROM inlined() WHERE id = 12;
SELECT t FROM heap JOIN inlined() t USING (id);

-- Meta columns, which are null until a row is committed.
CREATE FOREIGN TABLE meta (_hoodie_record_key text, id int) SERVER hudi OPTIONS (record_key 'id');
INSERT INTO meta (id) VALUES (1), (2);
BEGIN;
INSERT INTO meta (id) VALUES (3);
SELECT * FROM meta ORDER BY id;
SELECT * FROM meta WHERE id = 3;
SELECT id FROM meta WHERE _hoodie_record_key = '2';
ROLLBACK;

-- Estimates come from the table's row count, and from ANALYZE.
CREATE FUNCTION estimate(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan->0->'Plan'->>'Plan Rows';
END $$;
SELECT estimate('SELECT * FROM "Odd Name"');
BEGIN;
INSERT INTO "Odd Name" (id) SELECT generate_series(1001, 1100);
SELECT estimate('SELECT * FROM "Odd Name"');
ROLLBACK;
ANALYZE "Odd Name";
SELECT estimate($$SELECT * FROM "Odd Name" WHERE "Part" = 'c d'$$);
SELECT attname, n_distinct, round(null_frac * 256) AS nulls, round(correlation) AS correlation
FROM pg_stats WHERE schemaname = 'scan' AND tablename = 'Odd Name' AND attname IN ('Part', 'n')
ORDER BY 1;

-- A sample smaller than the table is drawn from all of it.
CREATE FOREIGN TABLE many (i int) SERVER hudi;
INSERT INTO many SELECT generate_series(1, 3000);
SET default_statistics_target = 2;
ANALYZE many;
SELECT reltuples FROM pg_class WHERE oid = 'many'::regclass;
SELECT (histogram_bounds::text::int[])[2] BETWEEN 1100 AND 1900 AS median_is_central, correlation
FROM pg_stats WHERE schemaname = 'scan' AND tablename = 'many';

DROP SCHEMA scan CASCADE;
