-- Which types and values a table takes. test/python/test_types.py checks what is stored.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
RESET client_min_messages;
CREATE SCHEMA types;
SET search_path = types, public;
SET datestyle = iso;
SET timezone = 'UTC';

CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE mood AS ENUM ('sad', 'fine');

-- PostgreSQL can print these, but not read them
CREATE TABLE bad USING hudi AS SELECT ev_action FROM pg_rewrite;

-- Avro's rules for names hold within structs
CREATE TYPE spaced AS ("a b" int);
CREATE TYPE cased AS (a int, "A" int);
CREATE TYPE members AS (member0 int, member1 text);
CREATE TABLE bad ("a b" int) USING hudi;
CREATE TABLE bad (a spaced[]) USING hudi;
CREATE TABLE bad (a cased) USING hudi;
CREATE TABLE bad (a members) USING hudi;

-- A key or partition needs one stored form for equal values
CREATE TABLE bad (a float8 PRIMARY KEY) USING hudi;
CREATE TABLE bad (a interval PRIMARY KEY) USING hudi;
CREATE TABLE bad (a bpchar PRIMARY KEY) USING hudi;
CREATE TABLE bad (a int[] PRIMARY KEY) USING hudi;
CREATE TABLE bad (a json PRIMARY KEY) USING hudi;
CREATE TABLE bad (a jsonb) USING hudi WITH (partition_by = 'a');
CREATE TABLE bad (a bytea) USING hudi WITH (partition_by = 'a');

CREATE TABLE limits (price numeric(5, 2), any_number numeric, day date, at timestamp, instant timestamptz)
    USING hudi;
INSERT INTO limits (price) VALUES ('NaN');
INSERT INTO limits (price) VALUES (1000);
INSERT INTO limits (day) VALUES ('infinity');
INSERT INTO limits (at) VALUES ('-infinity');
INSERT INTO limits (instant) VALUES ('294247-01-10 04:00:54.775808+00');
INSERT INTO limits VALUES
    (-999.99, 'NaN', '4714-11-24 BC', '4714-11-24 00:00 BC', '1969-12-31 23:59:59.999999+00'),
    (0.01, 1.500, '5874897-12-31', '294247-01-10 04:00:54.775807', '2000-01-01 00:00+05');
SELECT * FROM limits ORDER BY price;

-- Conditions with values that the column cannot hold
SELECT count(*) FROM limits WHERE price = 0.011;
SELECT count(*) FROM limits WHERE price = 0.01000;
SELECT count(*) FROM limits WHERE price < 'NaN' AND day < 'infinity' AND at > '-infinity';

SET client_min_messages = warning;
DROP SCHEMA types CASCADE;
