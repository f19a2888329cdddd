\echo Use "CREATE EXTENSION hudi_fdw" to load this file. \quit

CREATE FUNCTION hudi_fdw_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_fdw_handler() IS 'handler of the foreign-data wrapper hudi_fdw';

CREATE FUNCTION hudi_fdw_validator(text[], oid) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION hudi_fdw_validator(text[], oid) IS
    'checks the options of Hudi servers and tables';

CREATE FOREIGN DATA WRAPPER hudi_fdw HANDLER hudi_fdw_handler VALIDATOR hudi_fdw_validator;
COMMENT ON FOREIGN DATA WRAPPER hudi_fdw IS 'Apache Hudi tables';

-- It has no options, because pg_dump would lose them.
CREATE SERVER hudi FOREIGN DATA WRAPPER hudi_fdw;
COMMENT ON SERVER hudi IS 'Hudi tables in local files; its root is the setting hudi_fdw.root';

CREATE SCHEMA hudi_internal;
REVOKE ALL ON SCHEMA hudi_internal FROM PUBLIC;
COMMENT ON SCHEMA hudi_internal IS
    'the foreign tables behind tables made with USING hudi, and the state of hudi_fdw';

CREATE FUNCTION hudi_internal.hudi_access_method(internal) RETURNS table_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hudi_internal.hudi_access_method(internal) IS 'handler of the access method hudi';

CREATE ACCESS METHOD hudi TYPE TABLE HANDLER hudi_internal.hudi_access_method;
COMMENT ON ACCESS METHOD hudi IS 'CREATE TABLE ... USING hudi makes an Apache Hudi table';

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

-- A form for each way to give the table, and for each type of each bound.
DO $$
DECLARE
    source text;
    start_type text;
    end_argument text;
BEGIN
    FOREACH source IN ARRAY ARRAY['text', 'regclass', 'anyelement'] LOOP
        FOREACH start_type IN ARRAY ARRAY['text', 'timestamptz'] LOOP
            FOREACH end_argument IN ARRAY ARRAY['text DEFAULT NULL', 'timestamptz'] LOOP
                EXECUTE pg_catalog.format(
                    'CREATE FUNCTION hudi_table_changes(source %1$s, mode text, start_at %2$s,
                         end_at %3$s, include_deletes boolean DEFAULT false)
                     RETURNS TABLE (op text, instant text, committed_at timestamptz,
                                    record_key text, before %5$s, after %5$s)
                     AS ''MODULE_PATHNAME'' LANGUAGE C STABLE;
                     COMMENT ON FUNCTION hudi_table_changes(%1$s, text, %2$s, %4$s, boolean) IS
                     ''the changes to a Hudi table after one point of its history, up to another''',
                    source, start_type, end_argument, pg_catalog.split_part(end_argument, ' ', 1),
                    CASE source WHEN 'anyelement' THEN source ELSE 'jsonb' END);
            END LOOP;
        END LOOP;
    END LOOP;
END
$$;

CREATE FUNCTION hudi_as_of(source anyelement, at text) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE;
COMMENT ON FUNCTION hudi_as_of(anyelement, text) IS 'the rows of a Hudi table as of an instant';

CREATE FUNCTION hudi_as_of(source anyelement, at timestamptz) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE;
COMMENT ON FUNCTION hudi_as_of(anyelement, timestamptz) IS 'the rows of a Hudi table as of a time';

CREATE FUNCTION hudi_latest_instant(regclass) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT;
COMMENT ON FUNCTION hudi_latest_instant(regclass) IS
    'the point that the history of a Hudi table has reached, as a bound for hudi_table_changes';

CREATE FUNCTION hudi_consume_changes(source text, consumer text)
    RETURNS TABLE (op text, instant text, committed_at timestamptz, record_key text,
                   before jsonb, after jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hudi_consume_changes(text, text) IS
    'the changes to a Hudi table that are new to a consumer, which advances with the transaction';

CREATE FUNCTION hudi_consume_changes(source regclass, consumer text)
    RETURNS TABLE (op text, instant text, committed_at timestamptz, record_key text,
                   before jsonb, after jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hudi_consume_changes(regclass, text) IS
    'the changes to a Hudi table that are new to a consumer, which advances with the transaction';

CREATE FUNCTION hudi_consume_changes(source anyelement, consumer text)
    RETURNS TABLE (op text, instant text, committed_at timestamptz, record_key text,
                   before anyelement, after anyelement)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hudi_consume_changes(anyelement, text) IS
    'the changes to a Hudi table that are new to a consumer, as rows of the table''s type';

CREATE PROCEDURE hudi_consumer_reset(source regclass, consumer text)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_consumer_reset(regclass, text) IS
    'makes a consumer of a Hudi table start again from the whole table';

CREATE PROCEDURE hudi_consumer_drop(source regclass, consumer text)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_consumer_drop(regclass, text) IS 'removes a consumer of a Hudi table';

CREATE FUNCTION hudi_consumer_cursors()
    RETURNS TABLE (table_name regclass, consumer text, owner text, instant text,
                   advanced_at timestamptz, location text, commits text)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE;
COMMENT ON FUNCTION hudi_consumer_cursors() IS 'hudi_consumers, with all that pg_dump has to keep';

CREATE VIEW hudi_consumers AS
    SELECT table_name, consumer, owner, instant, advanced_at FROM hudi_consumer_cursors();
COMMENT ON VIEW hudi_consumers IS 'the consumers that you own, and those of Hudi tables that you own';
GRANT SELECT ON hudi_consumers TO PUBLIC;

-- pg_dump could not read hudi_internal.consumers for an ordinary user, nor restore its OIDs. It dumps
-- this empty table instead, whose filter adds the user's consumers and whose trigger takes them back.
CREATE TABLE hudi_consumer_dump (
    table_name text,
    consumer text,
    owner text,
    instant text,
    advanced_at timestamptz,
    location text,
    commits text,
    CONSTRAINT trigger_is_enabled CHECK (false)
) USING heap;
COMMENT ON TABLE hudi_consumer_dump IS 'always empty; carries consumers through pg_dump';
GRANT SELECT, INSERT ON hudi_consumer_dump TO PUBLIC;
SELECT pg_catalog.pg_extension_config_dump('hudi_consumer_dump',
    $$UNION ALL SELECT table_name::text, consumer, owner, instant, advanced_at, location, commits
      FROM @extschema@.hudi_consumer_cursors()$$);

CREATE FUNCTION hudi_internal.hudi_consumer_restore() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION hudi_internal.hudi_consumer_restore() IS
    'turns a restored row of hudi_consumer_dump into a consumer';
CREATE TRIGGER restore BEFORE INSERT ON hudi_consumer_dump
    FOR EACH ROW EXECUTE FUNCTION hudi_internal.hudi_consumer_restore();
ALTER TABLE hudi_consumer_dump ENABLE ALWAYS TRIGGER restore;

CREATE PROCEDURE hudi_reindex(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_reindex(regclass) IS 'builds the record index of a Hudi table anew';

CREATE PROCEDURE hudi_compact(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_compact(regclass) IS
    'folds the log files of a Hudi table into its base files';

CREATE PROCEDURE hudi_cluster(regclass, columns text DEFAULT NULL) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_cluster(regclass, text) IS
    'sorts the rows of a Hudi table by some columns, and merges its small files';
CREATE PROCEDURE hudi_cluster(regclass, columns text[])
    AS 'MODULE_PATHNAME', 'hudi_cluster_by_array' LANGUAGE C;
COMMENT ON PROCEDURE hudi_cluster(regclass, text[]) IS
    'sorts the rows of a Hudi table by some columns, and merges its small files';

CREATE PROCEDURE hudi_clean(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_clean(regclass) IS
    'removes the files of a Hudi table that no retained version needs, brings its metadata table '
    'up to date, and archives its timeline';

CREATE PROCEDURE hudi_drop_metadata_index(regclass, name text) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_drop_metadata_index(regclass, text) IS
    'removes one index from the metadata table of a Hudi table';

CREATE PROCEDURE hudi_savepoint(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_savepoint(regclass) IS 'keeps the newest version of a Hudi table for a restore';

CREATE PROCEDURE hudi_savepoint(regclass, instant text) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_savepoint(regclass, text) IS 'keeps a version of a Hudi table for a restore';

CREATE PROCEDURE hudi_savepoint_drop(regclass, instant text) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_savepoint_drop(regclass, text) IS 'removes a savepoint of a Hudi table';

CREATE PROCEDURE hudi_restore(regclass, instant text) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_restore(regclass, text) IS
    'undoes the commits of a Hudi table that followed a savepoint';

CREATE PROCEDURE hudi_erase(regclass, force boolean DEFAULT false) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_erase(regclass, boolean) IS
    'removes every deleted and overwritten value of a Hudi table, with its history';

CREATE PROCEDURE hudi_take_over(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_take_over(regclass) IS
    'lets this copy of a server change a Hudi table, and keeps the original from doing so';

CREATE PROCEDURE hudi_take_over() AS 'MODULE_PATHNAME', 'hudi_take_over_all' LANGUAGE C;
COMMENT ON PROCEDURE hudi_take_over() IS
    'makes this copy of a server succeed the original, for the Hudi tables and mirrors of this database';

CREATE PROCEDURE hudi_enable_merge(regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_enable_merge(regclass) IS
    'turns a Hudi foreign table into a table that accepts MERGE, as USING hudi makes';

CREATE FUNCTION hudi_internal.hudi_readable_tables() RETURNS SETOF regclass
    AS 'MODULE_PATHNAME' LANGUAGE C ROWS 20;
COMMENT ON FUNCTION hudi_internal.hudi_readable_tables() IS
    'the tables that the view hudi_tables lists';

CREATE FUNCTION hudi_internal.hudi_table_state(regclass)
    RETURNS TABLE (location text, table_type text, table_version integer, bytes bigint,
                   base_files bigint, small_files bigint, log_files bigint, log_bytes bigint,
                   instants bigint, pending_instants bigint, earliest_instant text,
                   services boolean, services_off_reason text, last_error text,
                   last_error_service text, last_error_at timestamptz, retry_at timestamptz,
                   read_error text)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;
COMMENT ON FUNCTION hudi_internal.hudi_table_state(regclass) IS
    'one row of the view hudi_tables';

-- In two steps, so that a condition on the name keeps the other tables from being opened.
CREATE VIEW hudi_tables AS
    SELECT table_name, state.*
    FROM hudi_internal.hudi_readable_tables() AS table_name,
        hudi_internal.hudi_table_state(table_name) AS state;
COMMENT ON VIEW hudi_tables IS
    'the size, backlog, history and last error of each Hudi table that you may read';
GRANT SELECT ON hudi_tables TO PUBLIC;

CREATE FUNCTION hudi_internal.hudi_progress()
    RETURNS TABLE (pid integer, datid oid, relid oid, service text, automatic boolean,
                   started_at timestamptz, phase text, total bigint, done bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C ROWS 4;
COMMENT ON FUNCTION hudi_internal.hudi_progress() IS
    'the rows of the view hudi_stat_progress';

CREATE VIEW hudi_stat_progress AS
    SELECT pid, datid, datname, relid,
        CASE WHEN datname = pg_catalog.current_database() THEN relid::regclass END AS table_name,
        service, automatic, started_at, phase, total, done
    FROM hudi_internal.hudi_progress() LEFT JOIN pg_catalog.pg_database d ON d.oid = datid;
COMMENT ON VIEW hudi_stat_progress IS 'the services that workers and calls are running on Hudi tables';
GRANT SELECT ON hudi_stat_progress TO PUBLIC;

CREATE TABLE hudi_internal.mirrors (
    target oid PRIMARY KEY,
    database oid NOT NULL,
    slot text COLLATE "C" NOT NULL,
    server oid,
    connects_as oid,
    publication text COLLATE "C",
    state text COLLATE "C" NOT NULL,
    epoch bigint NOT NULL,
    applied pg_lsn,
    applied_as_of timestamptz,
    error text,
    remedy text,
    error_at timestamptz,
    definition text NOT NULL,
    cluster bigint NOT NULL,
    server_name text COLLATE "C"
) USING heap;
REVOKE ALL ON hudi_internal.mirrors FROM PUBLIC;
COMMENT ON TABLE hudi_internal.mirrors IS 'the source, state and position of each mirror';

CREATE PROCEDURE hudi_mirror_create(source regclass, target text, options jsonb DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_create(regclass, text, jsonb) IS
    'makes a Hudi table that follows a table of this database';

CREATE PROCEDURE hudi_mirror_create_remote(server name, publication name, target_schema regnamespace,
                                           options jsonb DEFAULT NULL, tables text[] DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_create_remote(name, name, regnamespace, jsonb, text[]) IS
    'makes Hudi tables that follow those of a publication on a server of postgres_fdw';

CREATE PROCEDURE hudi_mirror_wait(target regclass, timeout interval DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_wait(regclass, interval) IS
    'waits until a mirror has all that its source committed before the call';

CREATE PROCEDURE hudi_mirror_pause(target regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_pause(regclass) IS 'halts a mirror, which keeps its position';

CREATE PROCEDURE hudi_mirror_resume(target regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_resume(regclass) IS 'lets a paused or stopped mirror go on';

CREATE PROCEDURE hudi_mirror_resync(target regclass, options jsonb DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_resync(regclass, jsonb) IS 'has a mirror copy its source anew';

CREATE PROCEDURE hudi_mirror_drop(target regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE hudi_mirror_drop(regclass) IS
    'ends a mirror, and leaves its target as an ordinary Hudi table';

CREATE FUNCTION hudi_internal.hudi_mirror_states()
    RETURNS TABLE (source text, target regclass, state text, lag interval, lag_bytes bigint,
                   retained_wal bigint, last_error text, remedy text, last_error_at timestamptz,
                   left_out_columns text[], server text, publication text, slot_name text,
                   applied_lsn pg_lsn)
    AS 'MODULE_PATHNAME' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION hudi_internal.hudi_mirror_states() IS
    'the rows of the view hudi_mirrors';

CREATE VIEW hudi_mirrors AS SELECT * FROM hudi_internal.hudi_mirror_states();
COMMENT ON VIEW hudi_mirrors IS 'the state, lag and last error of each mirror whose target you may read';
GRANT SELECT ON hudi_mirrors TO PUBLIC;
