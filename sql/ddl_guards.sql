-- What would break a Hudi table, or promise what it does not keep.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA ddl_guards;
SET search_path = ddl_guards, public;

CREATE TABLE heap (id int PRIMARY KEY, v text);
CREATE TABLE parent (id int NOT NULL, v text) PARTITION BY LIST (id);
CREATE TABLE guarded (id int PRIMARY KEY, v text) USING hudi;
CREATE TABLE keyless (id int NOT NULL, v text) USING hudi;
CREATE FOREIGN TABLE plain (id int, v text) SERVER hudi OPTIONS (record_key 'id');
INSERT INTO guarded VALUES (1, 'kept');

-- At creation
CREATE TABLE bad (a int UNIQUE) USING hudi;
CREATE TABLE bad (a int, EXCLUDE (a WITH =)) USING hudi;
CREATE TABLE bad (a int REFERENCES heap) USING hudi;
CREATE TABLE bad (a int PRIMARY KEY DEFERRABLE) USING hudi;
CREATE TABLE bad (a int, PRIMARY KEY (a) INITIALLY DEFERRED) USING hudi;
CREATE TEMP TABLE bad (a int) USING hudi;
CREATE TABLE pg_temp.bad (a int) USING hudi;
CREATE UNLOGGED TABLE bad (a int) USING hudi;
CREATE TABLE bad (a int) INHERITS (heap) USING hudi;
CREATE TABLE bad (a int) PARTITION BY LIST (a) USING hudi;
CREATE TABLE bad (a int) USING hudi TABLESPACE pg_default;
CREATE FOREIGN TABLE bad PARTITION OF parent DEFAULT SERVER hudi;
CREATE MATERIALIZED VIEW bad USING hudi AS SELECT 1 AS a;
EXPLAIN CREATE TABLE bad USING hudi AS SELECT 1 AS a;
CREATE TABLE bad USING hudi AS WITH gone AS (DELETE FROM heap RETURNING *) TABLE gone;
BEGIN READ ONLY;
CREATE TABLE bad (a int) USING hudi;
ROLLBACK;

-- Indexes and constraints
CREATE INDEX ON guarded (v);
CREATE UNIQUE INDEX ON plain (v);
ALTER TABLE guarded ADD UNIQUE (id, v);
ALTER TABLE guarded ADD FOREIGN KEY (id) REFERENCES heap;
ALTER TABLE heap ADD FOREIGN KEY (id) REFERENCES guarded;
ALTER TABLE heap ADD other int REFERENCES guarded;
CREATE TABLE bad (id int REFERENCES guarded);
ALTER TABLE guarded DROP CONSTRAINT guarded_pkey;
ALTER TABLE guarded ADD PRIMARY KEY (id);
ALTER TABLE ONLY keyless ADD PRIMARY KEY (id);
ALTER TABLE guarded ALTER id DROP NOT NULL;
ALTER TABLE plain ALTER id DROP NOT NULL;

-- Columns
ALTER TABLE guarded RENAME v TO w;
ALTER FOREIGN TABLE plain RENAME v TO w;
ALTER FOREIGN TABLE plain ALTER v TYPE varchar(3);
CREATE COLLATION own (locale = 'C');
CREATE TABLE collated (id int PRIMARY KEY, v text COLLATE own) USING hudi;
SET client_min_messages = warning;
DROP COLLATION own CASCADE;
RESET client_min_messages;
SELECT * FROM collated;

-- The pair
CREATE TABLE bad PARTITION OF guarded FOR VALUES IN (5);
CREATE TABLE bad () INHERITS (plain);
ALTER TABLE heap INHERIT plain;
ALTER TABLE plain INHERIT heap;
ALTER TABLE guarded ATTACH PARTITION heap FOR VALUES IN (5);
ALTER TABLE parent ATTACH PARTITION guarded DEFAULT;
ALTER TABLE parent ATTACH PARTITION plain DEFAULT;
ALTER TABLE guarded DETACH PARTITION hudi_internal.guarded;
ALTER FOREIGN TABLE hudi_internal.guarded SET SCHEMA ddl_guards;
DROP FOREIGN TABLE hudi_internal.guarded;

-- Storage
ALTER TABLE guarded SET UNLOGGED;
ALTER TABLE guarded SET ACCESS METHOD heap;
ALTER TABLE heap SET ACCESS METHOD hudi;
CREATE PUBLICATION bad FOR TABLE guarded;

TABLE guarded;

-- A server takes whole pairs with it
CREATE SERVER ddl_guards_server FOREIGN DATA WRAPPER hudi_fdw;
CREATE TABLE served (id int PRIMARY KEY) USING hudi WITH (server = 'ddl_guards_server');
SET client_min_messages = warning;
DROP SERVER ddl_guards_server CASCADE;
SELECT to_regclass('served');

DROP SCHEMA ddl_guards CASCADE;
