-- Statistics are in byte order, and so must not prune under ICU's collations.
SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS lacks_icu \gset
\if :lacks_icu
\echo skipped: this server has no ICU
\quit
\endif
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS hudi_fdw;
CREATE SCHEMA scan_icu;
SET search_path = scan_icu, public;

CREATE TABLE words (id int PRIMARY KEY, word text) USING hudi WITH (page_rows = 16);
INSERT INTO words
SELECT i, CASE WHEN i = 255 THEN 'Zebra' ELSE 'w' || to_char(i, 'FM000') END FROM generate_series(0, 255) i;

EXPLAIN (COSTS OFF) SELECT id FROM words t WHERE word > 'w254' COLLATE "und-x-icu";
SELECT id FROM words WHERE word > 'w254' COLLATE "und-x-icu";
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
SELECT id FROM words WHERE word = 'W100' COLLATE caseless;

DROP SCHEMA scan_icu CASCADE;
