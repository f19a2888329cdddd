-- ALTER TABLE and hudi_enable_merge.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA ddl_alter;
SET search_path = ddl_alter, public;
CREATE ROLE regress_hudi_owner;
GRANT USAGE ON FOREIGN SERVER hudi TO regress_hudi_owner;

CREATE TABLE pair (id int PRIMARY KEY, n int) USING hudi;
CREATE FOREIGN TABLE plain (id int, n int) SERVER hudi OPTIONS (record_key 'id');
INSERT INTO pair VALUES (1, 1), (2, NULL), (3, -1);
INSERT INTO plain TABLE pair;

-- New constraints are checked against the rows
ALTER TABLE pair ALTER n SET NOT NULL;
\echo :SQLSTATE
ALTER TABLE plain ALTER n SET NOT NULL;
ALTER TABLE pair ADD CONSTRAINT positive CHECK (n > 0);
\echo :SQLSTATE
ALTER TABLE plain ADD CONSTRAINT positive CHECK (n > 0);
ALTER TABLE pair ADD CHECK (id < 0);
ALTER TABLE ONLY pair ADD CONSTRAINT positive CHECK (n > 0) NOT VALID;
ALTER TABLE plain ADD CONSTRAINT positive CHECK (n > 0) NOT VALID;
ALTER TABLE pair VALIDATE CONSTRAINT positive;
ALTER TABLE plain VALIDATE CONSTRAINT positive;
BEGIN;
DELETE FROM pair WHERE n < 0;
ALTER TABLE pair VALIDATE CONSTRAINT positive;
UPDATE pair SET n = 2 WHERE n IS NULL;
ALTER TABLE pair ALTER n SET NOT NULL;
COMMIT;
INSERT INTO pair VALUES (4, NULL);
ALTER TABLE pair ALTER n DROP NOT NULL, DROP CONSTRAINT positive, ALTER n SET DEFAULT -7;
INSERT INTO pair (id) VALUES (4) RETURNING *;

-- Row security hides no row from the check
GRANT USAGE ON SCHEMA ddl_alter TO regress_hudi_owner;
ALTER TABLE pair OWNER TO regress_hudi_owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SET ROLE regress_hudi_owner;
SELECT count(*) FROM pair;
ALTER TABLE pair ADD CHECK (n > 0);
RESET ROLE;
ALTER TABLE pair DISABLE ROW LEVEL SECURITY;

-- The foreign table follows its front
ALTER TABLE pair RENAME TO renamed;
SELECT inhrelid::regclass, relowner::regrole
FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = 'renamed'::regclass;
SELECT count(*) FROM renamed;

-- hudi_enable_merge keeps all that belongs or refers to the table
CREATE FOREIGN TABLE events (
    id int, name text NOT NULL DEFAULT 'none' CHECK (name <> ''), serial_number serial
) SERVER hudi OPTIONS (record_key 'id', compression 'zstd');
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE NOTICE '% % on %', TG_LEVEL, TG_OP, TG_TABLE_NAME; RETURN NEW; END $$;
INSERT INTO events (id) VALUES (1);
CREATE TRIGGER each_row BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER each_statement AFTER INSERT ON events EXECUTE FUNCTION announce();
CREATE VIEW event_names AS SELECT id, name FROM events;
PREPARE event_count AS SELECT count(*) FROM events;
EXECUTE event_count;
COMMENT ON FOREIGN TABLE events IS 'kept';
GRANT SELECT ON events TO regress_hudi_owner;
BEGIN;
CALL hudi_enable_merge('events');
ROLLBACK;
SELECT relkind FROM pg_class WHERE oid = 'events'::regclass;
CALL hudi_enable_merge('events');
CALL hudi_enable_merge('events');
MERGE INTO events e USING (VALUES (1), (2)) s (id) ON e.id = s.id
    WHEN MATCHED THEN UPDATE SET name = 'merged'
    WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
SELECT * FROM events ORDER BY id;
UPDATE event_names SET name = 'through the view' WHERE id = 2;
SELECT * FROM event_names ORDER BY id;
EXECUTE event_count;
UPDATE events SET name = '' WHERE id = 1;
SELECT obj_description('events'::regclass, 'pg_class'),
       has_table_privilege('regress_hudi_owner', 'events', 'SELECT');
\d events

CREATE FOREIGN TABLE log (line text) SERVER hudi;
CALL hudi_enable_merge('log');
MERGE INTO log USING (VALUES ('first')) s (line) ON false WHEN NOT MATCHED THEN INSERT VALUES (s.line);
TABLE log;

CALL hudi_enable_merge('event_names');
CALL hudi_enable_merge(NULL);
ALTER TABLE plain ADD CHECK (id > 0) NO INHERIT;
CALL hudi_enable_merge('plain');
SET ROLE regress_hudi_owner;
CALL hudi_enable_merge('plain');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA ddl_alter CASCADE;
DROP OWNED BY regress_hudi_owner;
DROP ROLE regress_hudi_owner;
