-- Options of tables and servers.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA options;
SET search_path = options, public;
CREATE FUNCTION options_of(regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT o FROM pg_foreign_table, unnest(ftoptions) o WHERE ftrelid = $1 AND o NOT LIKE 'location=%'
$$;

-- Every default may be spelled out, in any case
CREATE TABLE tuned (id int PRIMARY KEY, at int, body jsonb) USING hudi WITH (
    "Table_Type" = 'COPY_ON_WRITE', table_version = 6, key_scope = global, on_duplicate = ' Error ',
    index_type = 'record', meta_columns = false, compression = 'Snappy', cdc = false,
    metadata_table = 'keep', format = 'hudi', max_file_size = '64 mb', page_rows = 4096, server = hudi);
SELECT options_of('hudi_internal.tuned');

-- Unknown and malformed
CREATE TABLE bad (a int) USING hudi WITH (partitioned_by = 'a');
CREATE FOREIGN TABLE bad (a int) SERVER hudi OPTIONS (primary_key 'a');
CREATE FOREIGN TABLE bad (a int) SERVER hudi OPTIONS (server 'hudi');
CREATE FOREIGN TABLE bad (a int OPTIONS (column_name 'b')) SERVER hudi;
CREATE TABLE bad (a int) USING hudi WITH (page_rows = 1, "PAGE_ROWS" = 2);
CREATE TABLE bad (a int) USING hudi WITH (compression = 'brotli');
CREATE TABLE bad (a int) USING hudi WITH (meta_columns = 'perhaps');
CREATE TABLE bad (a int) USING hudi WITH (record_key = 'a,');
CREATE TABLE bad (a int) USING hudi WITH (record_key = 'a, A');
CREATE TABLE bad (a int) USING hudi WITH (max_file_size = '1023');
CREATE TABLE bad (a int) USING hudi WITH (max_file_size = 'NaN');
CREATE TABLE bad (a int) USING hudi WITH (max_file_size = '1 parsec');
CREATE TABLE bad (a int) USING hudi WITH (page_rows = 0);
CREATE TABLE bad (a int) USING hudi WITH (page_rows = 1.5);
CREATE TABLE bad (a int) USING hudi WITH (location = '');
CREATE TABLE bad (a int) USING hudi WITH (location = 'file://relative');
CREATE TABLE bad (a int) USING hudi WITH (server = 'nowhere');
CREATE TABLE bad (a int) USING hudi WITH (on_duplicate = 'upsert');
CREATE TABLE bad (a int PRIMARY KEY) USING hudi WITH (ordering_fields = 'b');
CREATE TABLE bad (a int) USING hudi WITH (table_version = 7);
CREATE TABLE bad (a date) USING hudi WITH (partition_by = 'week(a)');
CREATE TABLE bad (a date) USING hudi WITH (partition_by = 'day(a');
CREATE TABLE bad (a date) USING hudi WITH (partition_by = 'day()');
CREATE TABLE bad (a date) USING hudi WITH (partition_by = 'year(a), month(a)');
CREATE TABLE bad (a int) USING hudi WITH (bloom_columns = 'b');
CREATE TABLE bad (a boolean) USING hudi WITH (bloom_columns = 'a');
CREATE TABLE bad (a int) USING hudi WITH (buckets = 4);
CREATE TABLE bad (a int PRIMARY KEY) USING hudi WITH (buckets = 0);
CREATE TABLE bad (a int PRIMARY KEY) USING hudi WITH (index_type = 'bucket');
CREATE TABLE bad (a int PRIMARY KEY) USING hudi WITH (index_type = 'bloom', buckets = 4);
CREATE TABLE bad (a int PRIMARY KEY, b int) USING hudi WITH (buckets = 4, bucket_columns = 'b');
CREATE TABLE bad (a int) USING hudi WITH (lock_folder = '');
CREATE TABLE bad (a int) USING hudi WITH (format = 'parquet', record_key = 'a');

-- Known, and not supported
CREATE TABLE bad (a int) USING hudi WITH (location = 'hdfs://host/table');
CREATE TABLE bad (a int) USING hudi WITH (location = 's3://key:secret@bucket/table');
CREATE ROLE regress_options_owner SUPERUSER;
SET ROLE regress_options_owner;
CREATE TABLE bad (a int) USING hudi WITH (location = 's3://bucket/table');
RESET ROLE;
DROP ROLE regress_options_owner;

-- Changing options
ALTER TABLE tuned RESET (table_type, table_version, index_type, meta_columns, cdc, metadata_table, format),
                  SET (on_duplicate = 'upsert', ordering_fields = 'at', max_file_size = '1kB');
ALTER TABLE tuned OPTIONS (SET compression 'zstd', DROP page_rows);
SELECT options_of('hudi_internal.tuned');
INSERT INTO tuned VALUES (1, 2), (1, 3), (1, 1);
TABLE tuned;
ALTER TABLE tuned OPTIONS (ADD compression 'lz4');
ALTER TABLE tuned OPTIONS (DROP page_rows);
ALTER TABLE tuned RESET (page_row);
ALTER TABLE tuned SET (compression = 'brotli');
ALTER TABLE tuned SET (ordering_fields = 'body');
ALTER TABLE tuned SET (location = 'elsewhere');
ALTER TABLE tuned RESET (record_key);
ALTER TABLE tuned SET (partition_by = 'at');

CREATE FOREIGN TABLE plain (id int, at int, other int)
    SERVER hudi OPTIONS (record_key 'id', ordering_fields 'at');
ALTER FOREIGN TABLE plain OPTIONS (ADD page_rows '100');
ALTER FOREIGN TABLE plain SET (compression = gzip);
SELECT options_of('plain');
ALTER FOREIGN TABLE plain OPTIONS (DROP location);
ALTER FOREIGN TABLE plain OPTIONS (SET ordering_fields 'other');

-- Servers
ALTER SERVER hudi OPTIONS (root '/lake');
CREATE SERVER bad FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root 'relative');
CREATE SERVER bad FOREIGN DATA WRAPPER hudi_fdw OPTIONS (rot '/lake');
CREATE SERVER bad FOREIGN DATA WRAPPER hudi_fdw OPTIONS (url_style 'north');
CREATE USER MAPPING FOR PUBLIC SERVER hudi OPTIONS (access_key_id 'id');

SET client_min_messages = warning;
DROP SCHEMA options CASCADE;
