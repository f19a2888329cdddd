-- Key lookups through the record index.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
CREATE SCHEMA scan_lookup;
SET search_path = scan_lookup, public;
\set ECHO none
\i sql/include/measured.sql
\set ECHO all

CREATE TABLE single (id int PRIMARY KEY, body text) USING hudi WITH (page_rows = 64);
INSERT INTO single SELECT i, 'row ' || i FROM generate_series(1, 20000) i;
CREATE TABLE pair (body text, "B" numeric(6,2), a varchar(8), PRIMARY KEY (a, "B"))
  USING hudi WITH (page_rows = 64);
INSERT INTO pair SELECT i || '/' || j, j, 'k' || i
FROM generate_series(1, 200) i, generate_series(1, 100) j;

-- Constants, of other types too.
SELECT pg_temp.measured($$SELECT * FROM single t WHERE id = 7$$);
SELECT * FROM single WHERE id = 7;
SELECT pg_temp.measured($$SELECT * FROM single t WHERE 7::bigint = id AND body = 'other'$$);
SELECT pg_temp.measured($$SELECT * FROM single t WHERE id = 4294967303$$);
SELECT t FROM single t WHERE id = 8::smallint;
SELECT * FROM single WHERE id = (SELECT 9);

-- Key columns come back as they are stored, not as they were asked for.
SELECT pg_temp.measured($$SELECT a, "B" FROM pair t WHERE "B" = 3 AND a = 'k2'$$);
SELECT a, "B" FROM pair WHERE "B" = 3 AND a = 'k2';
SELECT a, "B" FROM pair WHERE "B" = 3.001 AND a = 'k2';
SELECT a, "B" FROM pair WHERE "B" = 3 AND a = 'k2 is far too long';
EXPLAIN (COSTS OFF) SELECT * FROM pair t WHERE a = 'k2';

-- Lists: each row comes once, and nulls match nothing.
SELECT pg_temp.measured($$SELECT * FROM single t WHERE id IN (5, NULL, 3, 5, -1)$$);
SELECT * FROM single WHERE id IN (5, NULL, 3, 5, -1);
SELECT pg_temp.measured($$SELECT a, "B" FROM pair t WHERE a IN ('k1', 'k9', 'no') AND "B" IN (1, 1.0, 2)$$);
SELECT a, "B" FROM pair WHERE a IN ('k1', 'k9', 'no') AND "B" IN (1, 1.0, 2);
SELECT * FROM pair WHERE a = 'k9' AND "B" = ANY ('{{4,3},{2,500}}');

SET plan_cache_mode = force_generic_plan;
PREPARE one(bigint) AS SELECT * FROM single t WHERE id = $1;
SELECT pg_temp.measured($$EXECUTE one(11)$$);
EXECUTE one(11);
EXECUTE one(NULL);
PREPARE several(int[]) AS SELECT * FROM single t WHERE id = ANY ($1);
SELECT pg_temp.measured($$EXECUTE several('{2,1}')$$);
EXECUTE several('{2,1}');
EXECUTE several('{}');
EXECUTE several(NULL);
RESET plan_cache_mode;

-- As the inner side of a join.
CREATE TABLE few (id bigint, a text, b int);
INSERT INTO few VALUES (1, 'k1', 1), (1, 'k1', 2), (NULL, NULL, 1), (30000, 'k7', 700);
ANALYZE few;
SET enable_memoize = off;
SELECT pg_temp.measured($$SELECT few.id, body FROM few JOIN single t USING (id)$$);
SELECT few.id, body FROM few JOIN single USING (id);
SELECT pg_temp.measured($$SELECT few.*, body FROM few LEFT JOIN pair t ON t.a = few.a AND t."B" = few.b$$);
SELECT few.*, body FROM few LEFT JOIN pair t ON t.a = few.a AND t."B" = few.b;
SELECT pg_temp.measured($$SELECT body FROM few JOIN pair t ON t.a = few.a AND t."B" IN (5, 6)$$);
SELECT * FROM few WHERE NOT EXISTS (SELECT FROM single WHERE single.id = few.id);
SELECT x.id, y.b, body FROM few x, few y, pair t WHERE t.a = x.a AND t."B" = y.b + x.id
ORDER BY 1, 2, 3;
RESET enable_memoize;

-- Probes win whenever only the key is needed, and a scan when most rows must be read.
CREATE TABLE half AS SELECT a, "B", body FROM pair WHERE "B" <= 50;
EXPLAIN (COSTS OFF) SELECT t.ctid FROM half s LEFT JOIN pair t ON t.a = s.a AND t."B" = s."B";
ANALYZE half, pair;
EXPLAIN (COSTS OFF) SELECT t.ctid FROM half s LEFT JOIN pair t ON t.a = s.a AND t."B" = s."B";
SELECT count(DISTINCT t.ctid::text) FROM half s LEFT JOIN pair t ON t.a = s.a AND t."B" = s."B";
CREATE TABLE evens AS SELECT generate_series(2, 20000, 2) id;
ANALYZE evens;
EXPLAIN (COSTS OFF) SELECT t.body FROM evens LEFT JOIN single t USING (id);

-- Where a key is unique only within its partition, a lookup needs both.
CREATE TABLE local (id int, part int, body text)
  USING hudi WITH (record_key = 'id', partition_by = 'part', key_scope = 'partition');
INSERT INTO local VALUES (1, 1, 'one'), (1, 2, 'two');
EXPLAIN (COSTS OFF) SELECT * FROM local t WHERE id = 1;
SELECT * FROM local WHERE id = 1 ORDER BY part;
EXPLAIN (COSTS OFF) SELECT * FROM local t WHERE id = 1 AND part = 2;
SELECT * FROM local WHERE id = 1 AND part = 2;

-- The transaction's own changes.
BEGIN;
UPDATE single SET body = 'changed' WHERE id = 1;
DELETE FROM single WHERE id = 2;
UPDATE single SET id = -3 WHERE id = 3;
INSERT INTO single VALUES (0, 'new');
SELECT * FROM single WHERE id IN (-3, 0, 1, 2, 3, 4) ORDER BY id;
ROLLBACK;

-- Under row security, only leakproof operators get ahead of the policy.
CREATE ROLE regress_lookup_reader;
GRANT USAGE ON SCHEMA scan_lookup TO regress_lookup_reader;
GRANT SELECT ON single, pair TO regress_lookup_reader;
ALTER TABLE single ENABLE ROW LEVEL SECURITY;
ALTER TABLE pair ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON single USING (id % 2 = 0);
CREATE POLICY short ON pair USING (length(body) = 3);
SET ROLE regress_lookup_reader;
EXPLAIN (COSTS OFF) SELECT * FROM single t WHERE id IN (1, 2);
SELECT * FROM single WHERE id IN (1, 2);
EXPLAIN (COSTS OFF) SELECT * FROM pair t WHERE a = 'k1' AND "B" = 10;
SELECT * FROM pair WHERE a = 'k1' AND "B" IN (1, 10);
RESET ROLE;

DROP SCHEMA scan_lookup CASCADE;
DROP ROLE regress_lookup_reader;
