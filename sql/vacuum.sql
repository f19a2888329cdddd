-- VACUUM and ANALYZE, on both kinds of table and beside a heap.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA vacuuming;
SET search_path = vacuuming, public;
CREATE TABLE pair (id int PRIMARY KEY, v int) USING hudi;
CREATE FOREIGN TABLE single (id int, v int) SERVER hudi;
CREATE TABLE heap (id int, v int) WITH (autovacuum_enabled = off);

CREATE PROCEDURE add_rows(low int, high int) LANGUAGE sql AS $$
  INSERT INTO pair SELECT g, g % 2 FROM generate_series(low, high) g;
  INSERT INTO single SELECT g, g % 2 FROM generate_series(low, high) g;
  INSERT INTO heap SELECT g, g % 2 FROM generate_series(low, high) g;
$$;
CREATE VIEW analyzed AS
  SELECT oid::regclass::text AS name, reltuples,
         (SELECT count(*) FROM pg_statistic WHERE starelid = c.oid) AS columns
  FROM pg_class c
  WHERE oid::regclass::text IN ('pair', 'hudi_internal.pair', 'single', 'heap') ORDER BY 1;

-- VACUUM alone does nothing to Hudi tables, and says nothing.
CALL add_rows(1, 10);
VACUUM single;
VACUUM (FULL, ANALYZE off) pair;
TABLE analyzed;
VACUUM pair, single, heap;
TABLE analyzed;

VACUUM ANALYZE pair (v), single (v), heap (v);
TABLE analyzed;
CALL add_rows(11, 20);
VACUUM (ANALYZE, SKIP_LOCKED) pair;
VACUUM ANALYZE single;
TABLE analyzed;

-- Without a list, a table made with USING hudi counts as a table.
CREATE ROLE regress_vacuum_owner;
GRANT USAGE ON FOREIGN SERVER hudi TO regress_vacuum_owner;
GRANT USAGE ON SCHEMA vacuuming TO regress_vacuum_owner;
ALTER TABLE pair OWNER TO regress_vacuum_owner;
CALL add_rows(21, 30);
SET ROLE regress_vacuum_owner;
-- The wording of the warning depends on the version.
\set VERBOSITY sqlstate
VACUUM ANALYZE single;
\set VERBOSITY default
SET client_min_messages = error;
VACUUM ANALYZE;
RESET ROLE;
TABLE analyzed;
CALL add_rows(31, 40);
SET ROLE regress_vacuum_owner;
DO 'BEGIN ANALYZE; END';
RESET ROLE;
RESET client_min_messages;
TABLE analyzed;

VACUUM ANALYZE pair (missing);
BEGIN;
VACUUM single;
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA vacuuming CASCADE;
DROP OWNED BY regress_vacuum_owner;
DROP ROLE regress_vacuum_owner;
