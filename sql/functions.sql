-- hudi_timeline, hudi_files, hudi_check and hudi_reindex on sound tables.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
CREATE SCHEMA functions;
SET search_path = functions, public;

CREATE TABLE t (id int PRIMARY KEY, part text, n int)
  USING hudi WITH (partition_by = 'part', page_rows = 16);
SELECT * FROM hudi_files('t');
SELECT * FROM hudi_check('t');

INSERT INTO t SELECT i, 'p' || i % 2, i FROM generate_series(1, 128) i;
UPDATE t SET n = -1 WHERE id = 1;
DELETE FROM t WHERE id IN (2, 4);
SELECT action, state, rows_inserted, rows_updated, rows_deleted, pages_copied, pages_rewritten,
       write_amplification = bytes_written::float8 / bytes_changed AS is_ratio
FROM hudi_timeline('t') WHERE bytes_written > 0 ORDER BY instant;
SELECT kind, partition, rows, bytes = (pg_stat_file(path)).size AS has_size,
       path LIKE '/%/' || partition || '/' || file_id || '\_%.parquet' AS has_name
FROM hudi_files('t') ORDER BY partition;
SELECT * FROM hudi_check('t');

CALL hudi_reindex('t');
SELECT * FROM hudi_check('t');
SELECT * FROM t WHERE id IN (1, 2, 3) ORDER BY id;

-- They describe what is committed, and need no right to write.
BEGIN;
INSERT INTO t VALUES (1000, 'p9', 0);
SELECT sum(rows) FROM hudi_files('t');
SELECT * FROM hudi_check('t');
ROLLBACK;
BEGIN READ ONLY;
SELECT sum(rows_inserted - rows_deleted) FROM hudi_timeline('t');
SELECT * FROM hudi_check('t');
CALL hudi_reindex('t');
ROLLBACK;

CREATE FOREIGN TABLE keyless (n int) SERVER hudi;
INSERT INTO keyless VALUES (1), (1), (NULL);
SELECT kind, partition, rows FROM hudi_files('keyless');
SELECT * FROM hudi_check('keyless');

CREATE TABLE heap (id int);
SELECT * FROM hudi_timeline('heap');
CALL hudi_reindex('heap');
CALL hudi_reindex(NULL);

CREATE ROLE regress_functions_reader;
GRANT USAGE ON SCHEMA functions TO regress_functions_reader;
SET ROLE regress_functions_reader;
SELECT FROM hudi_timeline('t');
SELECT FROM hudi_files('t');
SELECT FROM hudi_check('t');
RESET ROLE;
GRANT ALL ON t TO regress_functions_reader;
SET ROLE regress_functions_reader;
SELECT count(*) FROM hudi_files('t');
SELECT count(*) FROM hudi_check('t');
CALL hudi_reindex('t');
RESET ROLE;

-- Paths would give away the partition values of hidden rows.
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SET ROLE regress_functions_reader;
SELECT FROM hudi_files('t');
SELECT FROM hudi_check('t');
SET row_security = off;
SELECT FROM hudi_files('t');
SELECT count(*) > 0 AS has_instants FROM hudi_timeline('t');
RESET ROLE;

DROP SCHEMA functions CASCADE;
DROP ROLE regress_functions_reader;
