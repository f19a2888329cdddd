"""Batches that spill, row groups that swell, the index's upkeep, and on_duplicate = 'upsert'."""

import shutil

import psycopg
import pyarrow.parquet as pq
import pytest

from judges import live_files
from parity import assert_parity


def test_a_transaction_that_spills_many_times_over(connect):
    assert_parity(
        connect,
        """
        SET hudi_fdw.work_mem = '256kB';
        CREATE TABLE t (id text PRIMARY KEY, part int, n bigint, s text)
            <using! partition_by = 'part'>;
        BEGIN;
        INSERT INTO t SELECT md5(i::text), i % 3, i, repeat('x', i % 50)
            FROM generate_series(1, 120000) i;
        INSERT INTO t VALUES (md5('77')) ON CONFLICT DO NOTHING;
        UPDATE t SET n = -n WHERE n % 7 = 0;
        DELETE FROM t WHERE n % 11 = 0;
        COMMIT;
        BEGIN;
        INSERT INTO t SELECT md5(i::text), i % 4, i, repeat('y', 40000 * (i % 5000 = 0)::int)
            FROM generate_series(60000, 150000) i
            ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n, s = excluded.s;
        SAVEPOINT big;
        DELETE FROM t WHERE n % 2 = 0;
        ROLLBACK TO big;
        MERGE INTO t USING generate_series(1, 150000, 9) k ON id = md5(k::text)
            WHEN MATCHED AND k % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET part = 5, n = n + 1
            WHEN NOT MATCHED THEN INSERT VALUES (md5(k::text), 0, k);
        SELECT count(*), sum(hashtext(t::text)) FROM t;
        COMMIT;
        SELECT count(*), sum(hashtext(t::text)) FROM t;
        """,
    )


def test_an_update_that_swells_a_row_group_cuts_it_anew(connect, db):
    assert_parity(
        connect,
        """
        CREATE TABLE t (id int PRIMARY KEY, n int, s text) <using!>;
        INSERT INTO t SELECT i, i, 's' FROM generate_series(1, 3000) i;
        BEGIN;
        DELETE FROM t WHERE id % 10 = 0;
        UPDATE t SET s = repeat(md5(id::text), 1000) WHERE id % 7 <> 0;
        INSERT INTO t VALUES (0, 0, 'last');
        COMMIT;
        SELECT id, n, md5(s) FROM t;
        """,
    )
    (path,) = live_files(db, "hudi.t")
    footer = pq.read_metadata(path)
    sizes = [footer.row_group(i).total_byte_size for i in range(footer.num_row_groups)]
    assert sum(sizes) > 70e6
    assert max(sizes) < 40e6


def test_changes_that_cancel_out_make_no_commit(db, lake):
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY) USING hudi WITH (location = '{lake}')")
    db.execute("INSERT INTO t VALUES (1); DELETE FROM t")
    db.execute("TRUNCATE t")
    db.execute("UPDATE t SET id = 1")
    assert db.execute("SELECT * FROM hudi_timeline('t')").fetchall() == []
    assert not list(lake.rglob("*.parquet"))


@pytest.fixture
def indexed(db, lake):
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi WITH (location = '{lake}')")
    db.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i")
    db.execute("DELETE FROM t WHERE id % 10 = 0")
    return lake / ".hoodie/.hudi_fdw/index"


def test_an_update_writes_no_index(db, indexed):
    before = set(indexed.iterdir())
    db.execute("UPDATE t SET n = 0 WHERE id < 500")
    assert set(indexed.iterdir()) == before
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_a_missing_index_is_rebuilt_by_the_next_writer(db, indexed):
    shutil.rmtree(indexed)
    assert db.execute("SELECT n FROM t WHERE id = 11").fetchall() == [(11,)]
    assert not indexed.exists()
    db.execute("INSERT INTO t VALUES (10, -1), (11, -1) ON CONFLICT (id) DO UPDATE SET n = -t.n")
    assert sorted(db.execute("SELECT * FROM t WHERE n < 0")) == [(10, -1), (11, -11)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.fixture
def upserting(db):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, major int, minor text, s text) USING hudi"
        " WITH (on_duplicate = 'upsert', ordering_fields = 'major, minor')"
    )
    db.execute("INSERT INTO t VALUES (1, 5, 'm', 'stored')")
    return db


@pytest.mark.parametrize(
    ("rows", "winner"),
    [
        ("(1, 4, 'z', 'a')", "stored"),
        ("(1, 5, 'a', 'a')", "stored"),
        ("(1, NULL, 'z', 'a')", "stored"),
        ("(1, 5, 'm', 'a')", "a"),
        ("(1, 7, 'a', 'a'), (1, 6, 'z', 'b')", "a"),
        ("(1, 6, 'a', 'a'), (1, 6, 'b', 'b'), (1, 6, NULL, 'c')", "b"),
    ],
)
def test_the_greatest_ordering_value_wins(upserting, rows, winner):
    upserting.execute(f"INSERT INTO t VALUES {rows}")
    assert upserting.execute("SELECT s FROM t").fetchall() == [(winner,)]


def test_explicit_statements_ignore_the_ordering_fields(upserting):
    upserting.execute("INSERT INTO t VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET major = 0")
    assert upserting.execute("SELECT major FROM t").fetchall() == [(0,)]
    with pytest.raises(psycopg.errors.UniqueViolation):
        upserting.execute(
            "MERGE INTO t USING (SELECT 1) s ON false WHEN NOT MATCHED THEN INSERT VALUES (1)"
        )


def test_an_overwrite_is_an_update_to_triggers(upserting):
    events = []
    upserting.add_notice_handler(lambda notice: events.append(notice.message_primary))
    upserting.execute(
        "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE NOTICE '% %', TG_OP, NEW.s; RETURN NULL; END $$;"
        "CREATE TRIGGER tell AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tell()"
    )
    with upserting.cursor() as cursor:
        with cursor.copy("COPY t FROM STDIN CSV") as copy:
            copy.write("1,6,m,a\n2,1,m,b\n2,0,m,c\n")
        assert cursor.rowcount == 2
    assert events == ["UPDATE a", "INSERT b"]


def test_an_overwrite_needs_the_rights_of_an_update(upserting):
    upserting.execute("GRANT INSERT ON t TO pg_monitor; SET ROLE pg_monitor")
    upserting.execute("INSERT INTO t VALUES (2, 1)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="UPDATE privilege"):
        upserting.execute("INSERT INTO t VALUES (1, 9)")
    upserting.execute(
        "RESET ROLE; GRANT UPDATE ON t TO pg_monitor; ALTER TABLE t ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY adding ON t FOR INSERT WITH CHECK (true); SET ROLE pg_monitor"
    )
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="row-level security"):
        upserting.execute("INSERT INTO t VALUES (1, 9)")


def test_columns_that_a_relation_does_not_declare_survive_its_writes(db, lake):
    db.execute(
        f"CREATE TABLE whole (id int PRIMARY KEY, n int, s text)"
        f" USING hudi WITH (location = '{lake}')"
    )
    db.execute("INSERT INTO whole VALUES (1, 1, 'a'), (2, 2, 'b')")
    db.execute(f"CREATE FOREIGN TABLE part (n int, id int) SERVER hudi OPTIONS (location '{lake}')")
    db.execute("INSERT INTO part VALUES (0, 1), (3, 3) ON CONFLICT (id) DO UPDATE SET id = 10")
    db.execute("UPDATE part SET n = 20 WHERE id = 2")
    assert sorted(db.execute("TABLE whole")) == [(2, 20, "b"), (3, 3, None), (10, 1, "a")]


def test_errors_show_a_row_only_to_those_who_may_read_it(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, secret text) USING hudi")
    db.execute("INSERT INTO t VALUES (1, 1, 'hidden'); GRANT UPDATE (n) ON t TO pg_monitor")
    with pytest.raises(psycopg.errors.NotNullViolation, match=r"\(1, null, hidden\)"):
        db.execute("UPDATE t SET n = NULL")
    db.execute("SET ROLE pg_monitor")
    with pytest.raises(psycopg.errors.NotNullViolation) as caught:
        db.execute("UPDATE t SET n = NULL")
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("source", ["ONLY t", "t TABLESAMPLE BERNOULLI (1)"])
def test_an_inlined_function_is_refused_what_it_would_get_wrong(db, source):
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
    define = (
        "CREATE OR REPLACE FUNCTION f() RETURNS SETOF t STABLE LANGUAGE sql AS 'SELECT * FROM {}'"
    )
    db.execute(define.format("t"))
    assert db.execute("SELECT * FROM f()").fetchall() == [(1,)]
    db.execute(define.format(source))
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='Hudi table "t"'):
        db.execute("SELECT * FROM f()")


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("pg_read_all_data", "TABLE {}"),
        ("pg_write_all_data", "DELETE FROM {}"),
        ("pg_write_all_data", "COPY {} FROM STDIN"),
    ],
)
def test_row_security_holds_for_the_foreign_table_too(db, role, statement):
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
    db.execute(f"ALTER TABLE t ENABLE ROW LEVEL SECURITY; SET ROLE {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="Row-level security"):
        db.execute(statement.format("hudi_internal.t"))


def test_a_key_can_be_unique_within_its_partition_only(db):
    db.execute(
        "CREATE TABLE t (id int, part text, n int) USING hudi"
        " WITH (record_key = 'id', partition_by = 'part', key_scope = 'partition')"
    )
    db.execute("INSERT INTO t VALUES (1, 'a', 1), (1, 'b', 2)")
    db.execute("INSERT INTO t VALUES (1, 'b'), (1, 'c') ON CONFLICT (id, part) DO UPDATE SET n = 3")
    db.execute("UPDATE t SET part = 'd' WHERE id = 1 AND part = 'a'")
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("UPDATE t SET part = 'b' WHERE part = 'c'")
    with pytest.raises(psycopg.errors.InvalidColumnReference):
        db.execute("INSERT INTO t VALUES (1, 'a') ON CONFLICT (id) DO NOTHING")
    assert sorted(db.execute("TABLE t")) == [(1, "b", 3), (1, "c", None), (1, "d", 1)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO {}.t VALUES (2, NULL)",
        "INSERT INTO {}.t VALUES (2, -1)",
        "UPDATE {}.t SET n = NULL",
        "INSERT INTO {}.t VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = -1",
        "COPY {}.t FROM PROGRAM 'echo 2,-1' (FORMAT csv)",
    ],
)
def test_a_broken_constraint_names_the_users_table(db, statement):
    errors = {}
    for schema, using in {"heap": "", "first": "USING hudi", "second": "USING hudi"}.items():
        db.execute(
            f"""CREATE SCHEMA {schema};
                CREATE TABLE {schema}.t (id int PRIMARY KEY, n int NOT NULL CHECK (n > 0)) {using};
                INSERT INTO {schema}.t VALUES (1, 1)"""
        )
        with pytest.raises(psycopg.IntegrityError) as error:
            db.execute(statement.format(schema))
        said = error.value.diag
        assert said.schema_name == schema
        errors[schema] = (said.message_primary, said.message_detail, said.table_name)
    assert errors["second"] == errors["heap"]
