"""What PostgreSQL 16, 17 and 18 have added to SQL behaves on a Hudi table as on a heap table."""

import itertools

import psycopg
import pyarrow.parquet as pq
import pytest

from isolation import isolation_output
from newer_servers import needs
from parity import assert_parity

TABLE = """
CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 7, s text, CHECK (n < 1000)) <using>;
INSERT INTO t SELECT i, i, 's' || i FROM generate_series(1, 40) i;
CREATE TABLE source (k int, v int, note text);
INSERT INTO source SELECT i, i * 2, 'note ' || i FROM generate_series(30, 50) i;
"""

SYNCHRONIZE = """
MERGE INTO t USING source ON id = k
    WHEN MATCHED AND k % 3 = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET n = v
    WHEN NOT MATCHED BY SOURCE AND id < 5 THEN DO NOTHING
    WHEN NOT MATCHED BY SOURCE AND n % 2 = 0 THEN DELETE
    WHEN NOT MATCHED BY SOURCE THEN UPDATE SET s = s || ' alone'
    WHEN NOT MATCHED BY TARGET THEN INSERT VALUES (k, v)"""

TRIGGERS = """
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(NEW.id, OLD.id) % 7 = 0 THEN RETURN NULL; END IF;
    IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
    NEW.s := concat(NEW.s, '!');
    RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
"""

SCRIPTS = {
    (17, "merge_returning"): f"""{TABLE}
        MERGE INTO t USING source ON id = k WHEN MATCHED AND k < 33 THEN DELETE
            WHEN MATCHED AND k < 36 THEN UPDATE SET n = v WHEN MATCHED THEN DO NOTHING
            WHEN NOT MATCHED AND k < 45 THEN INSERT VALUES (k) RETURNING merge_action(), *;
        MERGE INTO t USING source ON id = k WHEN MATCHED THEN UPDATE SET n = v RETURNING t.*;
        MERGE INTO t USING source ON id = k WHEN MATCHED THEN UPDATE SET n = v RETURNING t, source;
        MERGE INTO t USING source ON id = k WHEN MATCHED THEN UPDATE SET s = note RETURNING k, v;
        MERGE INTO t USING source ON id = k WHEN MATCHED AND k < 38 THEN DELETE
            WHEN NOT MATCHED THEN INSERT VALUES (k)
            RETURNING (SELECT lower(merge_action()) || s || count(*) FROM source WHERE k < id),
                CASE merge_action() WHEN 'DELETE' THEN -n ELSE n END;
        WITH merged AS (MERGE INTO t USING generate_series(1, 60) k ON id = k
            WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (k)
            RETURNING merge_action() AS action, n)
            SELECT action, count(*), sum(n) FROM merged GROUP BY 1;
        WITH unread AS (MERGE INTO t USING source ON id = k WHEN MATCHED THEN DELETE) SELECT 1;
        PREPARE one (int) AS MERGE INTO t USING (SELECT $1 AS k) v ON id = k
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (k)
            RETURNING merge_action(), id, n;
        SET plan_cache_mode = force_generic_plan;
        EXECUTE one (1);
        EXECUTE one (1);
        SELECT * FROM t;
    """,
    (17, "not_matched_by_source"): f"""{TABLE}
        {SYNCHRONIZE} RETURNING merge_action(), *;
        SELECT * FROM t;
        {SYNCHRONIZE};
        MERGE INTO t USING source ON id = k WHEN MATCHED THEN UPDATE SET n = v
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 0;
        SELECT * FROM t;
        MERGE INTO t USING source ON id = k AND s IS NOT NULL AND v > n - 1
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET id = id + 100 RETURNING id, k;
        MERGE INTO t USING source ON id = k
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = NULL /* fails 23502 */;
        MERGE INTO t USING source ON id = k
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 1000 /* fails 23514 */;
        BEGIN;
        INSERT INTO t VALUES (500), (49) ON CONFLICT DO NOTHING;
        {SYNCHRONIZE} RETURNING merge_action(), t;
        MERGE INTO t USING (SELECT 1 WHERE false) nothing ON true
            WHEN NOT MATCHED BY SOURCE AND id > 40 THEN DELETE;
        COMMIT;
        SELECT * FROM t;
    """,
    (17, "merge_with_triggers"): f"""{TABLE}{TRIGGERS}
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE NOTICE '% %', TG_OP, (SELECT array_agg(gone ORDER BY id) FROM gone);
            RETURN NULL;
        END $$;
        CREATE TRIGGER tell AFTER DELETE ON t REFERENCING OLD TABLE AS gone EXECUTE FUNCTION tell();
        {SYNCHRONIZE} RETURNING merge_action(), *;
        SELECT * FROM t;
    """,
    (17, "merge_through_a_view"): f"""{TABLE}
        CREATE VIEW small AS SELECT s AS label, id, n FROM t WHERE n < 38 WITH CHECK OPTION;
        MERGE INTO small USING source ON id = k WHEN MATCHED THEN UPDATE SET label = note
            WHEN NOT MATCHED AND k > 45 THEN INSERT (id) VALUES (k)
            WHEN NOT MATCHED BY SOURCE AND id < 9 THEN DELETE RETURNING merge_action(), small;
        MERGE INTO small USING source ON id = k
            WHEN MATCHED THEN UPDATE SET n = v /* fails 44000 */;
        SELECT * FROM t;
    """,
    (17, "merge_under_row_security"): f"""{TABLE}
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY odd ON t USING (id % 2 = 1);
        GRANT ALL ON t, source TO pg_monitor;
        SET ROLE pg_monitor;
        MERGE INTO t USING source ON id = k WHEN NOT MATCHED BY SOURCE THEN DELETE RETURNING t;
        MERGE INTO t USING source ON id = k AND k < 35
            WHEN NOT MATCHED BY SOURCE THEN UPDATE SET id = id + 101 /* fails 42501 */;
        RESET ROLE;
        REVOKE DELETE ON t FROM pg_monitor;
        SET ROLE pg_monitor;
        MERGE INTO t USING source ON id = k
            WHEN NOT MATCHED BY SOURCE THEN DELETE /* fails 42501 */;
        RESET ROLE;
        SELECT * FROM t;
    """,
    (17, "set_expression"): """
        CREATE TABLE t (id int PRIMARY KEY, n int, m int,
            g int NOT NULL GENERATED ALWAYS AS (n * 2) STORED CHECK (g < 500)) <using>;
        INSERT INTO t SELECT i, i, nullif(i, 3) FROM generate_series(1, 40) i;
        ALTER TABLE t ALTER g SET EXPRESSION AS (m) /* fails 23502 */;
        ALTER TABLE t ALTER g SET EXPRESSION AS (n * 100) /* fails 23514 */;
        ALTER TABLE t ALTER nothing SET EXPRESSION AS (1) /* fails 42703 */;
        ALTER TABLE t ALTER g SET EXPRESSION AS (n + id + 1);
        SELECT * FROM t;
        BEGIN;
        INSERT INTO t VALUES (50, 5);
        ALTER TABLE t ADD extra int DEFAULT 4, ALTER g SET EXPRESSION AS (-n);
        UPDATE t SET n = 0 WHERE id = 1;
        COMMIT;
        SELECT * FROM t;
    """,
    (18, "old_and_new"): f"""{TABLE}
        INSERT INTO t VALUES (60) RETURNING old.*, new.*, old, new, old.ctid IS NULL;
        UPDATE t SET n = n + 1 WHERE id < 5 RETURNING old.*;
        UPDATE t SET n = n + 1 WHERE id < 5 RETURNING new.*;
        UPDATE t SET n = 3, id = -id WHERE id < 5 RETURNING old.id, id, old.s, new.n - old.n;
        UPDATE t SET s = 'x' WHERE id = 9 RETURNING WITH (OLD AS was, NEW AS now) was, now, t;
        UPDATE t SET n = v FROM source WHERE id = k RETURNING note, old.n, (SELECT old.s || new.n);
        DELETE FROM t WHERE id BETWEEN 10 AND 12 RETURNING old.*, new.*, new IS NULL, t;
        DELETE FROM t WHERE id = 13 RETURNING new.*;
        INSERT INTO t VALUES (20, 1, 'a'), (70, 2, 'b') ON CONFLICT (id) DO UPDATE
            SET n = excluded.n RETURNING old, new, old.id IS NULL, xmax = 0;
        INSERT INTO t VALUES (20), (71) ON CONFLICT DO NOTHING RETURNING old.id, new.id;
        {SYNCHRONIZE} RETURNING merge_action(), old, new, t, k;
        CREATE VIEW doubled AS SELECT id, n * 2 AS twice, 1 AS one, s FROM t;
        UPDATE doubled SET s = 'y' WHERE id > 45 RETURNING old, new;
        INSERT INTO doubled (id) VALUES (80) RETURNING old.one, new.one, old, new.twice;
        DELETE FROM doubled WHERE id = 80 RETURNING old.one, new.one, new;
        SELECT * FROM t;
    """,
    (18, "old_and_new_with_triggers"): f"""{TABLE}{TRIGGERS}
        ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED;
        UPDATE t SET n = n + 1 WHERE id < 10 RETURNING old, new;
        INSERT INTO t VALUES (20, 1, 'a'), (71, 2, 'b') ON CONFLICT (id) DO UPDATE
            SET s = excluded.s RETURNING old, new;
        {SYNCHRONIZE} RETURNING old, new;
    """,
    (18, "constraints_in_name_only"): f"""{TABLE}
        ALTER TABLE t ADD CONSTRAINT hope CHECK (n < 3) NOT ENFORCED;
        INSERT INTO t VALUES (60, 60);
        UPDATE t SET n = 99 WHERE id = 1;
        ALTER TABLE t ADD CONSTRAINT named NOT NULL s /* fails 23502 */;
        ALTER TABLE t ADD CONSTRAINT named NOT NULL s NOT VALID;
        INSERT INTO t VALUES (61) /* fails 23502 */;
        SELECT id FROM t WHERE s IS NULL;
        ALTER TABLE t VALIDATE CONSTRAINT named /* fails 23502 */;
        UPDATE t SET s = 'set' WHERE id = 60;
        ALTER TABLE t VALIDATE CONSTRAINT named;
        ALTER TABLE t DROP CONSTRAINT named;
        INSERT INTO t VALUES (61);
        ALTER TABLE t DROP CONSTRAINT t_id_not_null /* fails 42P16 */;
        CREATE TABLE u (id int, s text, CONSTRAINT known NOT NULL s, PRIMARY KEY (id)) <using>;
        INSERT INTO u VALUES (1) /* fails 23502 */;
        SELECT * FROM t;
    """,
}


@pytest.mark.parametrize("table_type", ["cow", "mor"])
@pytest.mark.parametrize(("version", "name"), SCRIPTS)
def test_script(db, connect, version, name, table_type):
    needs(db, version)
    script = SCRIPTS[version, name].replace("<using>", f"<using table_type = '{table_type}'>")
    assert_parity(connect, script)


def test_copy_takes_the_rows_that_merge_returns(db):
    needs(db, 17)
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
    merge = """MERGE INTO t USING generate_series(1, 2) k ON id = k WHEN MATCHED THEN DELETE
               WHEN NOT MATCHED THEN INSERT VALUES (k) RETURNING merge_action(), id"""
    assert "merge_action()" in str(db.execute(f"EXPLAIN VERBOSE {merge}").fetchall())
    with db.cursor().copy(f"COPY ({merge}) TO STDOUT") as copy:
        assert sorted(copy.rows()) == [("DELETE", "1"), ("INSERT", "2")]


def test_merge_reaches_a_plain_foreign_table_through_a_view(db, lake):
    needs(db, 17)
    db.execute(
        f"""CREATE FOREIGN TABLE t (id int, n int) SERVER hudi
                OPTIONS (location '{lake}/t', record_key 'id');
            CREATE VIEW v AS TABLE t;
            INSERT INTO t VALUES (1, 1), (2, 2);
            MERGE INTO v USING generate_series(2, 3) k ON id = k WHEN MATCHED THEN UPDATE SET n = 0
                WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (k, 9)"""
    )
    assert db.execute("SELECT * FROM t ORDER BY id").fetchall() == [(2, 0), (3, 9)]


def test_a_new_expression_is_written_for_other_engines_but_not_into_a_key(db):
    needs(db, 17)
    db.execute(
        """CREATE TABLE t (id int, part int GENERATED ALWAYS AS (id % 2) STORED,
               g int GENERATED ALWAYS AS (id) STORED, PRIMARY KEY (id, part)) USING hudi;
           INSERT INTO t VALUES (1), (2)"""
    )
    db.execute("ALTER TABLE t ALTER g SET EXPRESSION AS (id * 10)")
    ((path,),) = db.execute("SELECT path FROM hudi_files('t')").fetchall()
    assert sorted(pq.read_table(path)["g"].to_pylist()) == [10, 20]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="key or partition column"):
        db.execute("ALTER TABLE t ALTER part SET EXPRESSION AS (0)")


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE u (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) {}) USING hudi",
        "CREATE FOREIGN TABLE u (id int, g int GENERATED ALWAYS AS (id) {}) SERVER hudi",
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (id) {}",
    ],
)
def test_a_virtual_column_is_refused_with_a_remedy(db, statement):
    needs(db, 18)
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="virtual") as error:
        db.execute(statement.format(""))
    assert "STORED" in error.value.diag.message_hint
    db.execute(statement.format("STORED"))


def test_a_key_column_keeps_its_named_not_null(db):
    needs(db, 18)
    db.execute("CREATE FOREIGN TABLE t (id int) SERVER hudi OPTIONS (record_key 'id')")
    with pytest.raises(psycopg.errors.InvalidTableDefinition, match="cannot hold nulls"):
        db.execute("ALTER TABLE t DROP CONSTRAINT t_id_not_null")


def test_old_is_the_row_that_an_upsert_by_option_replaces(db):
    needs(db, 18)
    db.execute(
        """CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi WITH (on_duplicate = 'upsert');
           INSERT INTO t VALUES (1, 1)"""
    )
    returned = db.execute("INSERT INTO t VALUES (1, 2), (2, 3) RETURNING old.n, new.n")
    assert returned.fetchall() == [(1, 2), (None, 3)]


FIRST_STEPS = {
    "updates_matched": "UPDATE t SET n = n + 10 WHERE id = 1",
    "unmatches": "UPDATE t SET live = false WHERE id = 1",
    "deletes_matched": "DELETE FROM t WHERE id = 1",
    "updates_sourceless": "UPDATE t SET n = n + 10 WHERE id = 2",
    "makes_match": "UPDATE t SET live = true WHERE id = 3",
}
CLAUSES = """WHEN MATCHED THEN UPDATE SET n = n + 100
    WHEN NOT MATCHED BY SOURCE AND n > 10 THEN DELETE
    WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = -n"""
MERGES = {
    "both_sides": f"{CLAUSES} WHEN NOT MATCHED THEN INSERT VALUES (k + 50, 0)",
    "target_side": CLAUSES,
}


def spec(using, returned):
    source = "(VALUES (1), (3)) v (k) ON id = k AND live"
    first = [f"step {name} {{ {sql}; }}" for name, sql in FIRST_STEPS.items()]
    second = [
        f"step {name} {{ WITH merged AS (MERGE INTO t USING {source} {clauses}"
        f" RETURNING merge_action(), {returned}) SELECT * FROM merged ORDER BY merged::text; }}"
        for name, clauses in MERGES.items()
    ]
    permutations = [
        f"permutation {level} {change} {merge} first_ends second_ends reads"
        for level, change, merge in itertools.product(["", "repeats"], FIRST_STEPS, MERGES)
    ]
    return "\n".join(
        [
            f"setup {{ CREATE TABLE t (id int PRIMARY KEY, n int, live bool) {using};",
            "    INSERT INTO t VALUES (1, 1, true), (2, 2, true), (3, 3, false); }",
            "teardown { DROP TABLE t; }",
            "session first setup { BEGIN; }",
            *first,
            "step first_ends { COMMIT; }",
            "session second setup { BEGIN; }",
            "step repeats { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; }",
            *second,
            "step second_ends { COMMIT; }",
            "step reads { TABLE t ORDER BY id; }",
            *permutations,
        ]
    )


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_merge_that_waits_chooses_its_clauses_again(db, table_type):
    needs(db, 17)
    returned = "old AS was, new AS now" if db.info.server_version >= 180000 else "t.*"
    expected = isolation_output(db, spec("", returned))
    assert expected.count("<waiting ...>") == 2 * len(FIRST_STEPS) * len(MERGES)
    using = f"USING hudi WITH (table_type = '{table_type}')"
    assert isolation_output(db, spec(using, returned)) == expected


def test_a_row_without_source_that_another_has_deleted_inserts_nothing(db):
    needs(db, 17)
    text = spec("USING hudi", "t.*").split("permutation")[0]
    text = text.replace(FIRST_STEPS["updates_sourceless"], "DELETE FROM t WHERE id = 2")
    steps = "updates_sourceless both_sides first_ends second_ends reads"
    rows = isolation_output(db, f"{text}permutation {steps}").split("step reads")[1]
    assert "".join(rows.split()).endswith("1|101|t3|-3|f53|0|(3rows)")
