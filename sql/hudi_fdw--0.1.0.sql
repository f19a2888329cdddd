\echo Use "CREATE EXTENSION hudi_fdw" to load this file. \quit

CREATE FUNCTION hudi_fdw_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_fdw_handler() IS 'handler of the foreign-data wrapper hudi_fdw';

CREATE FUNCTION hudi_fdw_validator(text[], oid) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_fdw_validator(text[], oid) IS
    'checks the options of Hudi servers and tables';

-- This calls the validator, which fails unless the library is preloaded.
CREATE FOREIGN DATA WRAPPER hudi_fdw HANDLER hudi_fdw_handler VALIDATOR hudi_fdw_validator;
COMMENT ON FOREIGN DATA WRAPPER hudi_fdw IS 'Apache Hudi tables';

-- It has no options, because pg_dump would lose them.
CREATE SERVER hudi FOREIGN DATA WRAPPER hudi_fdw;
COMMENT ON SERVER hudi IS 'Hudi tables in local files; its root is the setting hudi_fdw.root';

CREATE SCHEMA hudi_internal;
REVOKE ALL ON SCHEMA hudi_internal FROM PUBLIC;
COMMENT ON SCHEMA hudi_internal IS
    'the foreign tables behind tables made with USING hudi, and the state of hudi_fdw';

CREATE TABLE hudi_internal.commit_intents (
    location_hash bigint NOT NULL,
    instant text COLLATE "C" NOT NULL,
    location text COLLATE "C" NOT NULL,
    relation oid NOT NULL
) USING heap;
CREATE INDEX commit_intents_location ON hudi_internal.commit_intents (location_hash);
REVOKE ALL ON hudi_internal.commit_intents FROM PUBLIC;
COMMENT ON TABLE hudi_internal.commit_intents IS
    'Hudi instants whose PostgreSQL transactions have committed';

CREATE TABLE hudi_internal.consumers (
    relation oid,
    consumer text COLLATE "C",
    owner oid NOT NULL,
    location text COLLATE "C",
    commits text COLLATE "C",
    instant text COLLATE "C",
    advanced_at timestamptz,
    PRIMARY KEY (relation, consumer),
    CHECK (num_nulls(location, commits, instant, advanced_at) IN (0, 4))
) USING heap;
REVOKE ALL ON hudi_internal.consumers FROM PUBLIC;
COMMENT ON TABLE hudi_internal.consumers IS 'the commits that each consumer of a Hudi table has read';

CREATE FUNCTION hudi_timeline(regclass)
    RETURNS TABLE (instant text, action text, state text,
                   rows_inserted bigint, rows_updated bigint, rows_deleted bigint,
                   pages_copied bigint, pages_rewritten bigint,
                   bytes_written bigint, bytes_changed bigint, write_amplification float8)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_timeline(regclass) IS
    'the instants of a Hudi table, with the rows, pages and bytes that each wrote';

CREATE FUNCTION hudi_files(regclass)
    RETURNS TABLE (path text, kind text, partition text, file_id text, rows bigint, bytes bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_files(regclass) IS 'the live files of a Hudi table';

CREATE FUNCTION hudi_check(regclass) RETURNS TABLE (path text, problem text)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_check(regclass) IS
    'the problems in the files, timeline and index of a Hudi table; no rows when it is sound';

CREATE PROCEDURE hudi_reindex(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_reindex(regclass) IS 'builds the record index of a Hudi table anew';

CREATE PROCEDURE hudi_enable_merge(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_enable_merge(regclass) IS
    'turns a Hudi foreign table into a table that accepts MERGE, as USING hudi makes';
