"""The corners of INSERT, UPDATE, DELETE, MERGE and COPY behave as they do on a heap table."""

import pytest

from parity import assert_parity

TABLE = """
CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 7, s text,
    CHECK (n < 100 OR s = 'big')) <using>;
INSERT INTO t SELECT i, i, 's' || i FROM generate_series(1, 40) i;
"""

LOGGING_TRIGGER = """
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % % % on %: % to %', TG_NAME, TG_WHEN, TG_LEVEL, TG_OP, TG_TABLE_NAME, OLD, NEW;
    RETURN coalesce(NEW, OLD);
END $$;
"""

EVERY_WRITE = """
INSERT INTO t VALUES (50, 1, 'a'), (51, 2, 'b') RETURNING *;
UPDATE t SET n = n + 1 WHERE id = 50 RETURNING *;
UPDATE t SET s = 'x' WHERE id = 51;
UPDATE t SET id = 52 WHERE id = 51;
UPDATE t SET n = 0 WHERE false;
INSERT INTO t VALUES (50, 5, 'c'), (53, 5, 'd') ON CONFLICT (id) DO
    UPDATE SET n = excluded.n RETURNING *;
INSERT INTO t VALUES (50, 6, 'e'), (54, 6, 'f') ON CONFLICT DO NOTHING RETURNING *;
MERGE INTO t USING (VALUES (1)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET s = 'm'
    WHEN NOT MATCHED THEN INSERT VALUES (k);
MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN DELETE;
MERGE INTO t USING (VALUES (55)) v (k) ON id = k WHEN MATCHED AND n > 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (k, 3, 'i');
DELETE FROM t WHERE id = 3 RETURNING *;
SELECT * FROM t;
"""

SCRIPTS = {
    "constraints": f"""{TABLE}
        INSERT INTO t VALUES (NULL, 1) /* fails 23502 */;
        INSERT INTO t VALUES (60, NULL) /* fails 23502 */;
        INSERT INTO t VALUES (60, 100, 'small') /* fails 23514 */;
        INSERT INTO t VALUES (60), (60) /* fails 23505 */;
        INSERT INTO t VALUES (1, NULL) ON CONFLICT DO NOTHING /* fails 23502 */;
        INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = NULL /* fails 23502 */;
        INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 100 /* fails 23514 */;
        INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET id = 2 /* fails 23505 */;
        UPDATE t SET n = NULL WHERE id = 1 /* fails 23502 */;
        UPDATE t SET id = NULL WHERE id = 1 /* fails 23502 */;
        UPDATE t SET n = 100 WHERE id = 1 /* fails 23514 */;
        UPDATE t SET s = 'big' WHERE id = 1;
        UPDATE t SET n = 100 WHERE id = 1;
        UPDATE t SET s = 'small' WHERE id = 1 /* fails 23514 */;
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET n = NULL /* fails 23502 */;
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET n = 200 /* fails 23514 */;
        MERGE INTO t USING (VALUES (70)) v (k) ON id = k
            WHEN NOT MATCHED THEN INSERT VALUES (k, NULL) /* fails 23502 */;
        MERGE INTO t USING (VALUES (70)) v (k) ON id = k
            WHEN NOT MATCHED THEN INSERT VALUES (k, 200, '') /* fails 23514 */;
        MERGE INTO t USING (VALUES (70), (70)) v (k) ON id = k
            WHEN NOT MATCHED THEN INSERT VALUES (k) /* fails 23505 */;
        COPY t FROM STDIN CSV DATA 80,1,a|81,,b /* fails 23502 */;
        COPY t FROM STDIN CSV DATA 80,1,a|81,300,b /* fails 23514 */;
        COPY t FROM STDIN CSV DATA 80,1,a|2,3,b /* fails 23505 */;
        COPY t (id) FROM STDIN CSV WHERE id > 80 DATA 80|81|82;
        SELECT * FROM t;
    """,
    "returning_of_a_join": """
        CREATE TABLE t (id int PRIMARY KEY, n int) <using>;
        INSERT INTO t VALUES (1, 10), (2, 20);
        CREATE TEMP TABLE s AS SELECT 1 AS id, 77 AS n;
        UPDATE t SET n = s.n FROM s WHERE t.id = s.id RETURNING s.n, t.n;
        UPDATE t SET n = 5 RETURNING (SELECT count(*) FROM s WHERE s.id = t.id);
        DELETE FROM t USING s WHERE t.id = s.id RETURNING s.n;
    """,
    "conflict_targets": f"""{TABLE}
        INSERT INTO t VALUES (1) ON CONFLICT (n) DO NOTHING /* fails 42P10 */;
        INSERT INTO t VALUES (1) ON CONFLICT (id, n) DO NOTHING /* fails 42P10 */;
        INSERT INTO t VALUES (1) ON CONFLICT ((id + 1)) DO NOTHING /* fails 42P10 */;
        INSERT INTO t VALUES (1) ON CONFLICT ON CONSTRAINT t_check DO NOTHING /* fails 42809 */;
        INSERT INTO t VALUES (1) ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET n = t.n + 1
            RETURNING *;
        INSERT INTO t VALUES (1) ON CONFLICT (id) WHERE n > 0 DO UPDATE SET n = DEFAULT RETURNING t;
        INSERT INTO t AS a VALUES (2, 3, 'x'), (3, 3, 's3') ON CONFLICT (id) DO
            UPDATE SET s = excluded::text
            WHERE a IS DISTINCT FROM excluded RETURNING row_to_json(a)::text;
        INSERT INTO t VALUES (4), (5) ON CONFLICT (id) DO
            UPDATE SET (n, s) = (SELECT t.n + excluded.n, max(u.s) FROM t u WHERE u.id < t.id)
                RETURNING *;
        INSERT INTO t VALUES (6), (6) ON CONFLICT (id) DO UPDATE SET n = 1 /* fails 21000 */;
        INSERT INTO t VALUES (90), (90) ON CONFLICT (id) DO UPDATE SET n = 1 /* fails 21000 */;
        INSERT INTO t VALUES (6), (6) ON CONFLICT (id) DO UPDATE SET n = 1 WHERE false;
        INSERT INTO t VALUES (7), (7) ON CONFLICT (id) DO UPDATE SET id = 91 RETURNING *;
        SELECT * FROM t;
        CREATE TABLE keyless (a int, b int) <using>;
        INSERT INTO keyless VALUES (1, 1), (1, 1) ON CONFLICT DO NOTHING;
        INSERT INTO keyless VALUES (1, 1) ON CONFLICT (a) DO NOTHING /* fails 42P10 */;
        SELECT * FROM keyless;
    """,
    "merge_clauses": f"""{TABLE}
        MERGE INTO t USING generate_series(30, 50) k ON id = k
            WHEN MATCHED AND n % 3 = 0 THEN DELETE
            WHEN MATCHED AND n % 3 = 1 THEN DO NOTHING
            WHEN MATCHED THEN UPDATE SET (n, s) = (SELECT k, t::text)
            WHEN NOT MATCHED AND k = 41 THEN DO NOTHING
            WHEN NOT MATCHED AND k = 42 THEN INSERT (id) VALUES (k)
            WHEN NOT MATCHED THEN INSERT VALUES (k, DEFAULT, (SELECT count(*) FROM t));
        MERGE INTO t USING (VALUES (1, 0), (2, 1)) v (k, d) ON id = k
            WHEN MATCHED AND d <> 0 THEN UPDATE SET n = 10 / d;
        MERGE INTO t USING (VALUES (1), (1)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET n = 0 /* fails 21000 */;
        MERGE INTO t USING (VALUES (1), (1)) v (k) ON id = k
            WHEN MATCHED THEN DELETE /* fails 21000 */;
        MERGE INTO t USING (VALUES (1, true), (1, false)) v (k, go) ON id = k
            WHEN MATCHED AND go THEN DELETE;
        MERGE INTO t USING (VALUES (5)) v (k) ON id = k WHEN MATCHED THEN DO NOTHING;
        MERGE INTO t USING (VALUES (NULL::int)) v (k) ON id = k
            WHEN NOT MATCHED THEN INSERT DEFAULT VALUES /* fails 23502 */;
        MERGE INTO t USING (SELECT 1) v ON n < 5 WHEN MATCHED THEN UPDATE SET s = 'few';
        MERGE INTO t USING (SELECT 1) v ON false WHEN NOT MATCHED THEN INSERT VALUES (77);
        MERGE INTO t USING t u ON t.id = u.id + 1 WHEN MATCHED THEN UPDATE SET s = u.s
            WHEN NOT MATCHED THEN INSERT VALUES (u.id + 1);
        WITH w AS (SELECT 8 AS k) MERGE INTO ONLY t USING w ON id = k WHEN MATCHED THEN
            UPDATE SET id = 98;
        SELECT * FROM t;
    """,
    "joins_on_the_key": """
        CREATE TABLE k (a smallint, b text, n int, PRIMARY KEY (a, b)) <using>;
        INSERT INTO k SELECT i % 50, 'b' || i / 50, i FROM generate_series(0, 1999) i;
        CREATE TEMP TABLE s AS SELECT nullif(i * 7 % 60, 3)::bigint AS a, 'b' || i * 7 / 60
            AS b, i AS n, repeat(md5(i::text), i % 5 * 400) AS wide
            FROM generate_series(1, 450) i;
        INSERT INTO s VALUES (100000, 'b1', 0, NULL);
        ANALYZE s;
        BEGIN;
        DELETE FROM k WHERE n % 9 = 0;
        INSERT INTO k SELECT 55, 'b' || i, 0 FROM generate_series(1, 30) i;
        UPDATE k SET n = 1000 / s.n + length(wide) FROM s WHERE (k.a, k.b) = (s.a, s.b)
            RETURNING k.*, s.n, md5(wide);
        DELETE FROM k USING s WHERE k.a = s.a + 1 AND k.b = s.b || '0' RETURNING s.n, k.n;
        MERGE INTO k USING (SELECT * FROM s WHERE a < 100) s ON k.b = s.b AND k.a = s.a
            WHEN MATCHED AND k.n % 2 = 0 THEN DELETE WHEN MATCHED THEN
                UPDATE SET n = k.n + length(wide)
            WHEN NOT MATCHED THEN INSERT VALUES (s.a, s.b, -s.n);
        MERGE INTO k USING (SELECT DISTINCT a FROM s) s ON k.a = s.a AND k.b = 'b2'
            WHEN MATCHED THEN UPDATE SET b = 'moved';
        COMMIT;
        SELECT * FROM k;
    """,
    "common_table_expressions": f"""{TABLE}
        WITH gone AS (DELETE FROM t WHERE id < 4 RETURNING *) INSERT INTO t SELECT id + 60, n, s
            FROM gone RETURNING *;
        WITH unread AS (INSERT INTO t VALUES (70), (4) ON CONFLICT (id) DO UPDATE SET s = 'w')
            SELECT count(*) FROM t;
        WITH u AS (UPDATE t SET n = 0 WHERE id = 5 RETURNING id) SELECT t.* FROM t JOIN u
            USING (id);
        WITH u AS (UPDATE t SET n = 1 WHERE id = 6 RETURNING id) UPDATE t SET n = 2
            WHERE id IN (SELECT id FROM u);
        WITH u AS (UPDATE t SET n = n + 1 WHERE id > 10 RETURNING 1 AS one) SELECT * FROM u LIMIT 1;
        WITH i AS (INSERT INTO t VALUES (71) RETURNING id) INSERT INTO t SELECT id FROM i
            ON CONFLICT (id) DO UPDATE SET n = 0 /* fails 21000 */;
        UPDATE t SET (n, s) = (SELECT 3, 'multi' || t.s) WHERE id = 7
            RETURNING *, (SELECT count(*) FROM t u WHERE u.id < t.id);
        UPDATE t SET s = v.s FROM (VALUES (8, 'same'), (8, 'same')) v (k, s) WHERE id = k
            RETURNING v.*, t.*;
        DELETE FROM ONLY t USING generate_series(20, 22) k WHERE id = k RETURNING k, s;
        INSERT INTO t SELECT id + 100 FROM t;
        SELECT * FROM ONLY t;
    """,
    "defaults_and_generated_columns": """
        CREATE TABLE g (id bigint GENERATED ALWAYS
            AS IDENTITY PRIMARY KEY, serial serial, a int DEFAULT 2, b int,
            total int GENERATED ALWAYS AS (a + b) STORED,
                label text GENERATED ALWAYS AS ('#' || a::text) STORED) <using>;
        INSERT INTO g (b) VALUES (1), (NULL) RETURNING *;
        INSERT INTO g DEFAULT VALUES RETURNING *, currval('g_serial_seq');
        COPY g (a, b) FROM STDIN CSV DATA 5,6|7,8;
        UPDATE g SET b = 10 WHERE id < 3 RETURNING *;
        INSERT INTO g (id, a, b) OVERRIDING SYSTEM VALUE VALUES (1, 4, 4), (50, 4, 4)
            ON CONFLICT (id) DO UPDATE SET b = excluded.total RETURNING *;
        MERGE INTO g USING (VALUES (2), (99)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET b = 0
            WHEN NOT MATCHED THEN INSERT (a, b) VALUES (k, k);
        SELECT * FROM g;
        TRUNCATE g RESTART IDENTITY;
        INSERT INTO g DEFAULT VALUES RETURNING *;
    """,
    "triggers_fire_in_order": f"""{TABLE}{LOGGING_TRIGGER}
        CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON t EXECUTE FUNCTION tell();
        CREATE TRIGGER b BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW
            EXECUTE FUNCTION tell();
        CREATE TRIGGER c AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell();
        CREATE TRIGGER d AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON t EXECUTE FUNCTION tell();
        CREATE TRIGGER e AFTER UPDATE OF n ON t FOR EACH ROW WHEN (new.n > old.n)
            EXECUTE FUNCTION tell();
        CREATE TRIGGER f AFTER UPDATE OF s ON t EXECUTE FUNCTION tell();
        {EVERY_WRITE}
        COPY t FROM STDIN CSV DATA 80,1,a|81,2,b;
        TRUNCATE t;
    """,
    "triggers_change_and_skip_rows": f"""{TABLE}
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF coalesce(NEW.id, OLD.id) IN (3, 53) THEN RETURN NULL; END IF;
            IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
            IF NEW.id = 9 THEN NEW.id = 99; END IF;
            IF NEW.id = 10 THEN NEW.n = NULL; END IF;
            IF NEW.id = 11 THEN RETURN OLD; END IF;
            NEW.s = concat(NEW.s, '!', (SELECT count(*) FROM t));
            RETURN NEW;
        END $$;
        CREATE TRIGGER m BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW
            EXECUTE FUNCTION meddle();
        {EVERY_WRITE}
        UPDATE t SET n = 0 WHERE id IN (3, 9, 11) RETURNING *;
        UPDATE t SET s = '' WHERE id = 10 /* fails 23502 */;
        COPY t FROM STDIN CSV DATA 53,1,a|81,2,b|82,2,c;
        SELECT * FROM t;
    """,
    "triggers_write_to_their_table": f"""{TABLE}
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF pg_trigger_depth() = 1 THEN UPDATE t SET s = 'touched' WHERE id = OLD.id; END IF;
            RETURN coalesce(NEW, OLD);
        END $$;
        CREATE TRIGGER early BEFORE UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION touch();
        UPDATE t SET n = 0 WHERE id = 1 /* fails 27000 */;
        DELETE FROM t WHERE id = 1 /* fails 27000 */;
        DROP TRIGGER early ON t;
        CREATE TRIGGER late AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();
        UPDATE t SET n = 0 WHERE id < 30 RETURNING *;
        SELECT * FROM t;
    """,
    "expressions_write_to_their_row": f"""{TABLE}
        CREATE FUNCTION remove(k int) RETURNS int LANGUAGE sql
            AS 'DELETE FROM t WHERE id = k; SELECT 7';
        CREATE FUNCTION touch(k int) RETURNS int LANGUAGE sql
            AS 'UPDATE t SET s = NULL WHERE id = k; SELECT 7';
        INSERT INTO t VALUES (2) ON CONFLICT (id) DO UPDATE SET n = remove(2) /* fails 27000 */;
        INSERT INTO t VALUES (2) ON CONFLICT (id) DO UPDATE SET n = touch(2) /* fails 27000 */;
        INSERT INTO t VALUES (2) ON CONFLICT (id) DO UPDATE SET n = 1
            WHERE remove(2) > 0 /* fails 27000 */;
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET n = remove(k) /* fails 27000 */;
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k
            WHEN MATCHED AND touch(k) > 0 THEN DELETE /* fails 27000 */;
        UPDATE t SET n = remove(id) WHERE id = 2 /* fails 27000 */;
        WITH d AS (DELETE FROM t WHERE id = 1 RETURNING n) INSERT INTO t VALUES (1)
            ON CONFLICT (id) DO UPDATE SET n = (SELECT n + 1 FROM d);
        BEGIN;
        INSERT INTO t VALUES (60), (61);
        INSERT INTO t VALUES (61) ON CONFLICT (id) DO UPDATE SET n = remove(61) /* fails 27000 */;
        COMMIT;
        SELECT * FROM t;
    """,
    "whole_rows_and_system_columns": f"""{TABLE}
        INSERT INTO t VALUES (1), (60), (2), (61) ON CONFLICT (id) DO UPDATE SET n = 0
            RETURNING id, xmax = 0, xmin::text = txid_current()::text;
        UPDATE t SET n = 1 WHERE id = 3 RETURNING xmax = 0;
        DELETE FROM t WHERE id = 3 RETURNING xmax = 0;
        CREATE TABLE h (id int, copy t);
        INSERT INTO h SELECT id, t FROM t WHERE id < 9;
        UPDATE h SET copy = NULL FROM t WHERE t.id = h.id AND t.id = 4
            RETURNING t, pg_typeof(t)::text;
        UPDATE t SET s = u::text FROM t u WHERE u.id = t.id + 1 AND t.id < 7
            RETURNING t, u, (SELECT u::text);
        MERGE INTO t USING t u ON t.id = u.id - 30 WHEN MATCHED AND t <> u THEN
            UPDATE SET s = t::text || u::text;
        SELECT t, count(*), u FROM t LEFT JOIN t u ON u.id = t.id + 55 GROUP BY t, u;
        SELECT * FROM h;
    """,
    "transition_tables": f"""{TABLE}
        CREATE FUNCTION tell_new() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE NOTICE '% new %', TG_OP, (SELECT array_agg(r::text ORDER BY id)
            FROM added r); RETURN NULL; END $$;
        CREATE FUNCTION tell_old() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE NOTICE '% old %', TG_OP, (SELECT array_agg(r::text ORDER BY id)
            FROM removed r); RETURN NULL; END $$;
        CREATE TRIGGER a AFTER INSERT ON t REFERENCING NEW TABLE added EXECUTE FUNCTION tell_new();
        CREATE TRIGGER b AFTER UPDATE ON t REFERENCING NEW TABLE added EXECUTE FUNCTION tell_new();
        CREATE TRIGGER c AFTER UPDATE ON t REFERENCING OLD TABLE removed
            EXECUTE FUNCTION tell_old();
        CREATE TRIGGER d AFTER DELETE ON t REFERENCING OLD TABLE removed
            EXECUTE FUNCTION tell_old();
        {EVERY_WRITE}
        COPY t FROM STDIN CSV DATA 80,1,a|81,2,b;
    """,
    "privileges": f"""{TABLE}
        GRANT SELECT (id), UPDATE (s), INSERT (id) ON t TO pg_monitor;
        SET ROLE pg_monitor;
        SELECT id FROM t;
        SELECT n FROM t /* fails 42501 */;
        SELECT 1 FROM (SELECT * FROM t) s WHERE false /* fails 42501 */;
        UPDATE t SET s = 'mine' WHERE id = 1;
        UPDATE t SET n = 1 WHERE id = 1 /* fails 42501 */;
        UPDATE t SET s = n::text /* fails 42501 */;
        DELETE FROM t /* fails 42501 */;
        TRUNCATE t /* fails 42501 */;
        INSERT INTO t (id) VALUES (60), (1) ON CONFLICT (id) DO UPDATE SET s = 'again';
        INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 1 /* fails 42501 */;
        INSERT INTO t (id) VALUES (61) RETURNING n /* fails 42501 */;
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET s = 'merged';
        MERGE INTO t USING (VALUES (2)) v (k) ON id = k WHEN MATCHED THEN DELETE /* fails 42501 */;
        WITH d AS (DELETE FROM t) SELECT 1 /* fails 42501 */;
        COPY t (id) FROM STDIN CSV DATA 62;
        COPY t FROM STDIN CSV DATA 63,1,a /* fails 42501 */;
        RESET ROLE;
        BEGIN READ ONLY;
        SELECT * FROM t;
        UPDATE t SET n = 1 /* fails 25006 */;
        ROLLBACK;
    """,
    "row_security": f"""{TABLE}
        GRANT ALL ON t TO pg_monitor;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY reading ON t FOR SELECT USING (n < 30);
        CREATE POLICY adding ON t FOR INSERT WITH CHECK (s LIKE 's%');
        CREATE POLICY changing ON t FOR UPDATE USING (n < 20) WITH CHECK (s LIKE 's%' AND n <> 13);
        CREATE POLICY removing ON t FOR DELETE USING (n < 10);
        SET ROLE pg_monitor;
        SELECT * FROM t;
        SELECT * FROM t WHERE id = 35;
        INSERT INTO t VALUES (60, 1, 'no') /* fails 42501 */;
        INSERT INTO t VALUES (60, 50, 's') RETURNING id /* fails 42501 */;
        INSERT INTO t VALUES (60, 1, 's');
        UPDATE t SET s = s || '+' WHERE n <> 13;
        UPDATE t SET s = 'no' WHERE id = 1 /* fails 42501 */;
        UPDATE t SET s = 's' WHERE id = 13 /* fails 42501 */;
        INSERT INTO t VALUES (25, 1, 's') ON CONFLICT (id) DO UPDATE SET s = 's' /* fails 42501 */;
        INSERT INTO t VALUES (2, 1, 's') ON CONFLICT (id) DO UPDATE SET n = 13 /* fails 42501 */;
        INSERT INTO t VALUES (2, 1, 's') ON CONFLICT (id) DO UPDATE SET n = 3;
        INSERT INTO t VALUES (35, 1, 's') ON CONFLICT DO NOTHING;
        MERGE INTO t USING (VALUES (25)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET s = 's' /* fails 42501 */;
        MERGE INTO t USING (VALUES (15)) v (k) ON id = k WHEN MATCHED THEN DELETE /* fails 42501 */;
        MERGE INTO t USING (VALUES (4)) v (k) ON id = k WHEN MATCHED THEN
            UPDATE SET s = 'no' /* fails 42501 */;
        MERGE INTO t USING (VALUES (70)) v (k) ON id = k
            WHEN NOT MATCHED THEN INSERT VALUES (k, 1, 'no') /* fails 42501 */;
        MERGE INTO t USING (VALUES (35)) v (k) ON id = k WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED THEN INSERT VALUES (k, 1, 's') /* fails 23505 */;
        MERGE INTO t USING (VALUES (4), (71)) v (k) ON id = k WHEN MATCHED THEN DELETE
            WHEN NOT MATCHED THEN INSERT VALUES (k, 1, 's');
        COPY t FROM STDIN CSV DATA 80,1,no /* fails 0A000 */;
        DELETE FROM t;
        RESET ROLE;
        SELECT * FROM t;
    """,
    "views_and_rules": f"""{TABLE}
        CREATE VIEW few AS SELECT s AS label, id, n FROM t WHERE n < 10 WITH CHECK OPTION;
        INSERT INTO few VALUES ('v', 60, 1), ('w', 1, 1) ON CONFLICT (id) DO
            UPDATE SET label = few.label || excluded.label RETURNING *;
        INSERT INTO few VALUES ('v', 61, 20) /* fails 44000 */;
        UPDATE few SET n = 20 WHERE id = 2 /* fails 44000 */;
        UPDATE few SET label = 'seen';
        DELETE FROM few WHERE id % 2 = 0 RETURNING *;
        CREATE TABLE audit (id int, n int) <using>;
        CREATE RULE keep AS ON DELETE TO t DO ALSO INSERT INTO audit VALUES (old.id, old.n);
        DELETE FROM t WHERE id > 35;
        SELECT * FROM audit;
        SELECT * FROM t;
    """,
    "prepared_statements_and_functions": f"""{TABLE}
        SET plan_cache_mode = force_generic_plan;
        PREPARE up (int) AS INSERT INTO t VALUES ($1) ON CONFLICT (id) DO
            UPDATE SET n = t.n + 1 RETURNING n;
        PREPARE mix (int) AS MERGE INTO t USING (SELECT $1 AS k) v ON id = k
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (k);
        EXECUTE up (60);
        EXECUTE up (60);
        EXECUTE mix (60);
        EXECUTE mix (60);
        ALTER TABLE t ADD CHECK (n <> 8 OR id = 8);
        EXECUTE up (60) /* fails 23514 */;
        CREATE FUNCTION churn() RETURNS int LANGUAGE plpgsql AS $$
        DECLARE total int = 0; counted int;
        BEGIN
            FOR i IN 30..90 LOOP
                BEGIN
                    UPDATE t SET s = concat(s, '.') WHERE id = 1;
                    INSERT INTO t VALUES (i);
                EXCEPTION WHEN unique_violation THEN
                    MERGE INTO t USING (SELECT i AS k) v ON id <= k AND id > 35
                WHEN MATCHED THEN UPDATE SET s = concat(s, k);
                    GET DIAGNOSTICS counted = ROW_COUNT;
                    total = total + counted;
                END;
            END LOOP;
            RETURN total;
        END $$;
        SELECT churn();
        CREATE FUNCTION highest() RETURNS int VOLATILE LANGUAGE sql AS 'SELECT max(n) FROM t WHERE
            id < 20';
        INSERT INTO t SELECT k, highest() + 1 FROM generate_series(1, 19) k
            ON CONFLICT (id) DO UPDATE SET n = greatest(t.n, excluded.n) RETURNING *;
        CREATE FUNCTION remove(k int) RETURNS SETOF t LANGUAGE sql AS 'DELETE FROM t WHERE id = k
            RETURNING *';
        SELECT remove(k) FROM generate_series(1, 3) k;
        DO $$ BEGIN
            FOR i IN 200..203 LOOP INSERT INTO t VALUES (i);
                IF i % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF; END LOOP;
        END $$;
        SELECT * FROM t;
    """,
    "savepoints_and_cursors": f"""{TABLE}
        BEGIN;
        DECLARE early CURSOR FOR SELECT * FROM t ORDER BY id;
        DECLARE lazy CURSOR FOR SELECT * FROM t;
        SAVEPOINT first;
        DELETE FROM t WHERE id < 20;
        FETCH 0 FROM lazy;
        FETCH 2 FROM early;
        ROLLBACK TO first;
        UPDATE t SET s = 'one';
        DECLARE middle CURSOR WITH HOLD FOR SELECT * FROM t;
        SAVEPOINT second;
        UPDATE t SET n = 0;
        INSERT INTO t VALUES (60);
        FETCH ALL FROM early;
        FETCH ALL FROM lazy;
        CLOSE early;
        CLOSE lazy;
        ROLLBACK TO second;
        INSERT INTO t VALUES (60, 1), (61, 1);
        SAVEPOINT replaced;
        DELETE FROM t WHERE id IN (1, 60);
        INSERT INTO t VALUES (1, 2), (60, 2);
        ROLLBACK TO replaced;
        COMMIT;
        SELECT * FROM t WHERE id IN (1, 60);
        FETCH ALL FROM middle;
        BEGIN;
        UPDATE t SET n = 5 WHERE id = 1;
        SAVEPOINT third;
        TRUNCATE t;
        INSERT INTO t VALUES (1), (2);
        SAVEPOINT fourth;
        TRUNCATE t;
        SELECT * FROM t;
        ROLLBACK TO fourth;
        SELECT * FROM t;
        ROLLBACK TO third;
        COMMIT;
        SELECT * FROM t;
        BEGIN;
        DELETE FROM t WHERE id = 1;
        TRUNCATE t;
        TRUNCATE t;
        INSERT INTO t VALUES (1), (2);
        COMMIT;
        SELECT * FROM t;
    """,
    "tables_without_a_key": """
        CREATE TABLE log (part int, n int) <using partition_by = 'part'>;
        INSERT INTO log SELECT i % 3, i / 6 FROM generate_series(1, 300) i;
        UPDATE log SET n = n + 1 WHERE n % 4 = 0;
        BEGIN;
        DELETE FROM log WHERE n % 5 = 0;
        INSERT INTO log VALUES (1, 1), (1, 1);
        UPDATE log SET part = 7 WHERE n = 1;
        MERGE INTO log USING generate_series(40, 60) k ON n = k
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (0, k);
        COMMIT;
        SELECT * FROM log;
    """,
    "moves_between_partitions": """
        CREATE TABLE p (id int PRIMARY KEY, part text, n int, s text) <using partition_by = 'part'>;
        INSERT INTO p SELECT i, (ARRAY['a', 'b/c', '', NULL])[i % 4 + 1], i, 's' || i
            FROM generate_series(1, 200) i;
        UPDATE p SET part = 'd' WHERE id % 3 = 0;
        UPDATE p SET part = NULL WHERE part = '' AND id < 100;
        INSERT INTO p SELECT i, 'a' FROM generate_series(150, 250) i ON CONFLICT (id) DO
            UPDATE SET part = excluded.part;
        BEGIN;
        UPDATE p SET part = 'e' WHERE id < 50;
        UPDATE p SET n = 0 WHERE id < 60;
        UPDATE p SET part = 'a', id = -id WHERE id < 30;
        MERGE INTO p USING generate_series(-10, 40) k ON id = k WHEN MATCHED THEN
            UPDATE SET part = 'f';
        SELECT * FROM p WHERE part = 'f';
        COMMIT;
        SELECT * FROM p;
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(connect, name):
    assert_parity(connect, SCRIPTS[name])
