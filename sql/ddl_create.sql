-- Declaring tables, in both spellings.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA ddl_create;
SET search_path = ddl_create, public;

-- Chosen locations are random, so they are left out.
CREATE VIEW layout AS
SELECT coalesce(i.inhparent, f.ftrelid)::regclass::text AS name,
       pg_get_partkeydef(i.inhparent) AS front,
       (SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
        WHERE conrelid = i.inhparent AND contype = 'p') AS primary_key,
       ARRAY(SELECT o FROM unnest(f.ftoptions) o WHERE o NOT LIKE 'location=%') AS options,
       ARRAY(SELECT attname FROM pg_attribute
             WHERE attrelid = f.ftrelid AND attnum > 0 AND attnotnull ORDER BY attnum) AS not_null
FROM pg_foreign_table f
LEFT JOIN pg_inherits i ON i.inhrelid = f.ftrelid
JOIN pg_class c ON c.oid = coalesce(i.inhparent, f.ftrelid)
WHERE c.relnamespace = 'ddl_create'::regnamespace
ORDER BY 1;

-- Ways to give a key
CREATE TABLE by_column (id bigint PRIMARY KEY NOT DEFERRABLE, v text) USING hudi;
CREATE TABLE by_clause (v text, a int, b text, CONSTRAINT own_name PRIMARY KEY (b, a)) USING hudi;
CREATE TABLE by_option ("Id" int, day date) USING hudi WITH (record_key = ' id ', partition_by = 'DAY');
CREATE TABLE by_partition (id int, day date)
    USING hudi WITH (record_key = 'id', partition_by = 'day', key_scope = 'partition');
CREATE TABLE keyless (keyless int, body json) USING hudi;
CREATE TABLE keyless_generated (twice int GENERATED ALWAYS AS (n * 2) STORED, n int) USING hudi;
CREATE FOREIGN TABLE plain (id int, v text) SERVER hudi OPTIONS (record_key 'id');
SELECT * FROM layout;
INSERT INTO by_clause VALUES ('old', 1, 'x');
INSERT INTO by_clause VALUES ('new', 1, 'x') ON CONFLICT ON CONSTRAINT own_name DO UPDATE SET v = excluded.v;
TABLE by_clause;
INSERT INTO keyless VALUES (1, '{}'), (1, '{}');
TABLE keyless;
INSERT INTO keyless_generated (n) VALUES (4) RETURNING *;
INSERT INTO plain VALUES (NULL, 'no key');
DROP TABLE by_clause, by_option, by_partition, keyless, keyless_generated;

-- Keys that cannot be
CREATE TABLE bad (a int PRIMARY KEY, b int PRIMARY KEY) USING hudi;
CREATE TABLE bad (a int, PRIMARY KEY (b)) USING hudi;
CREATE TABLE bad (a int, PRIMARY KEY (a, a)) USING hudi;
CREATE TABLE bad (a int) USING hudi WITH (record_key = 'b');
CREATE TABLE bad (a int) USING hudi WITH (partition_by = 'b');
CREATE TABLE bad (a int PRIMARY KEY, b int) USING hudi WITH (record_key = 'b');
CREATE TABLE bad (a int PRIMARY KEY, b int) USING hudi WITH (partition_by = 'b', key_scope = 'partition');
CREATE TABLE bad (a int, b int GENERATED ALWAYS AS (a + 1) STORED PRIMARY KEY) USING hudi;
CREATE FOREIGN TABLE bad (a int PRIMARY KEY) SERVER hudi;

-- Names that cannot be
CREATE TABLE bad ("two words" int) USING hudi;
CREATE TABLE bad (a int, "A" int) USING hudi;
CREATE TABLE bad () USING hudi;
CREATE TABLE bad () USING hudi WITH (location = 'no_such_table');
CREATE TABLE by_column (id int) USING hudi;
CREATE TABLE IF NOT EXISTS by_column (id int) USING hudi;
CREATE FOREIGN TABLE IF NOT EXISTS plain (id int) SERVER hudi;

-- Defaults, sequences, generated columns and checks
CREATE TABLE rich (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ticket serial,
    price numeric(8, 2) NOT NULL DEFAULT 1.5 CHECK (price > 0),
    gross numeric(8, 2) GENERATED ALWAYS AS (price * 2) STORED
) USING hudi;
INSERT INTO rich DEFAULT VALUES;
INSERT INTO rich (price) VALUES (10);
INSERT INTO rich (price) VALUES (-1);
SELECT * FROM rich ORDER BY id;

-- LIKE takes the primary key with INCLUDING INDEXES
CREATE TABLE model (id int PRIMARY KEY, v text DEFAULT 'v' CHECK (v <> ''));
CREATE INDEX ON model (v);
CREATE TABLE like_all (LIKE model INCLUDING ALL, extra int) USING hudi;
CREATE TABLE like_bare (LIKE model) USING hudi;
CREATE TABLE like_hudi (LIKE rich INCLUDING ALL) USING hudi;
INSERT INTO like_all (id) VALUES (1) RETURNING *;
INSERT INTO like_hudi DEFAULT VALUES RETURNING *;
SELECT * FROM layout WHERE name LIKE 'like%';
CREATE UNIQUE INDEX ON model (v);
CREATE TABLE bad (LIKE model INCLUDING ALL) USING hudi;

-- AS SELECT
\set QUIET off
CREATE TABLE filled (id) USING hudi WITH (record_key = 'id') AS
    WITH numbers AS (SELECT generate_series(1, 5) AS n)
    SELECT n, (n / 4.0)::numeric(4, 2) AS quarter, 'x' AS word FROM numbers ORDER BY -n LIMIT 3;
CREATE TABLE unfilled USING hudi AS TABLE filled WITH NO DATA;
CREATE TABLE IF NOT EXISTS filled USING hudi AS SELECT 1 AS id;
\set QUIET on
SELECT * FROM filled ORDER BY id;
TABLE unfilled;
CREATE TABLE bad USING hudi WITH (record_key = 'id') AS SELECT 1 AS id FROM filled;
CREATE TABLE bad (a, b) USING hudi AS SELECT 1;
DO $$
DECLARE
    rows bigint;
BEGIN
    FOR n IN 1..2 LOOP
        CREATE TABLE looped USING hudi AS SELECT generate_series(1, n) AS i;
        GET DIAGNOSTICS rows = ROW_COUNT;
        RAISE NOTICE '% reported, % stored', rows, (SELECT count(*) FROM looped);
        DROP TABLE looped;
    END LOOP;
END $$;

-- A second declaration of a stored table takes its columns and key from it
SELECT option_value AS location FROM pg_foreign_table, pg_options_to_table(ftoptions)
WHERE ftrelid = 'hudi_internal.filled'::regclass AND option_name = 'location' \gset
CREATE TABLE again () USING hudi WITH (location = :'location');
CREATE FOREIGN TABLE again_meta () SERVER hudi OPTIONS (location :'location', meta_columns 'true');
CREATE FOREIGN TABLE again_part ("WORD" text, _hoodie_record_key text) SERVER hudi OPTIONS (location :'location');
SELECT * FROM layout WHERE name LIKE 'again%';
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = 'again_meta'::regclass AND attnum > 0 ORDER BY attnum;
SELECT * FROM again_part ORDER BY 2;
DROP TABLE again;
SELECT count(*) FROM filled;
CREATE TABLE bad (id date) USING hudi WITH (location = :'location');
CREATE TABLE bad (id int, missing int) USING hudi WITH (location = :'location');
CREATE TABLE bad (id int, "ID" int) USING hudi WITH (location = :'location');
CREATE TABLE bad (id int, word text PRIMARY KEY) USING hudi WITH (location = :'location');
CREATE TABLE bad (id int CHECK (id > 3)) USING hudi WITH (location = :'location');
CREATE TABLE bad () USING hudi WITH (location = :'location', record_key = 'word');
CREATE TABLE bad () USING hudi WITH (location = :'location', partition_by = 'word');

-- Fronts in different schemas may share a name
CREATE SCHEMA ddl_create_other CREATE TABLE rich (id int PRIMARY KEY) USING hudi;
SELECT inhrelid::regclass FROM pg_inherits WHERE inhparent = 'ddl_create_other.rich'::regclass;

-- COPY TO and TRUNCATE ONLY treat either kind as one table
INSERT INTO plain VALUES (1, 'one');
COPY plain TO STDOUT;
COPY rich TO STDOUT WITH (FORMAT csv, HEADER);
COPY rich (price, id) TO STDOUT;
COPY rich (missing) TO STDOUT;
TRUNCATE ONLY rich;
TABLE rich;

SET client_min_messages = warning;
DROP SCHEMA ddl_create, ddl_create_other CASCADE;
