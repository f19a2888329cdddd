"""ALTER TABLE's column changes, against a heap twin and other readers."""

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from judges import live_files
from waiting import sqlstate_of, wait_for, waits_for

COLUMNS = """(id int {}, part int, small smallint, n int, r real, price numeric(6,2),
              name varchar(10), tags int[], note text)"""
ROWS = """
    INSERT INTO {{t}} (id, part, small, n, r, price, name, tags, note)
    SELECT i, i % 3, i, nullif(i * 1000, 7000), i / 7.0, i / 4.0, 'n' || i, ARRAY[i, NULL], 'x' || i
    FROM generate_series({}, {}) i
"""


LOGS = {
    "logs": ", table_type = 'mor'",
    "partial_logs": ", table_type = 'mor', table_version = 9, partial_updates = true",
}


class Twins:
    def __init__(self, db, lake, kind):
        self.db, self.location = db, lake / "t"
        key = "" if kind == "keyless" else "PRIMARY KEY"
        db.execute("SET hudi_fdw.row_group_rows = 64")
        db.execute(f"CREATE TABLE heap {COLUMNS.format(key)}")
        db.execute(
            f"CREATE FOREIGN TABLE t {COLUMNS.format('')} SERVER hudi"
            f" OPTIONS (location '{self.location}', record_key 'id', page_rows '16')"
            if kind == "foreign"
            else f"CREATE TABLE t {COLUMNS.format(key)} USING hudi"
            f" WITH (location = '{self.location}', partition_by = 'part', page_rows = 16"
            f"{LOGS.get(kind, '')})"
        )
        self.run(ROWS.format(1, 300))
        if kind in LOGS:
            self.run("UPDATE {t} SET (small, r, price, note) = (-1, 0.5, 9.99, 'y') WHERE id < 150")
            self.run("UPDATE {t} SET (n, name, tags) = (5, 'logged', NULL) WHERE id % 40 = 0")
            self.run("DELETE FROM {t} WHERE id % 50 = 25")

    def outcome(self, statement):
        try:
            with self.db.transaction():
                result = self.db.execute(statement)
                return result.rowcount, result.description and sorted(map(repr, result))
        except psycopg.Error as error:
            return error.sqlstate

    def run(self, statement, fails=False):
        expected = self.outcome(statement.format(t="heap"))
        assert isinstance(expected, str) == fails, expected
        assert self.outcome(statement.format(t="t")) == expected

    def check(self):
        """A new declaration has only the stored table to go by."""
        self.run("SELECT * FROM {t}")
        self.run("SELECT * FROM {t} WHERE id IN (2, 7, 301)")
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        with self.db.transaction(force_rollback=True):
            self.db.execute(
                f"CREATE FOREIGN TABLE again () SERVER hudi OPTIONS (location '{self.location}')"
            )
            names = [
                [column.name for column in self.db.execute(f"SELECT * FROM {table}").description]
                for table in ("heap", "again")
            ]
            assert names[0] == names[1]

    def file_schemas(self):
        return [pq.read_schema(path) for path in live_files(self.db, "t")]


@pytest.fixture
def twins(db, lake):
    return Twins(db, lake, "keyed")


CHANGES = [
    "ADD COLUMN extra text",
    "ADD COLUMN extra int NOT NULL DEFAULT 5 CHECK (extra > 0)",
    "ADD COLUMN extra text[] DEFAULT ARRAY['a', NULL], ADD COLUMN more date",
    "ADD COLUMN extra int DEFAULT 1, ALTER COLUMN extra SET DEFAULT 2",
    "ADD COLUMN extra bigint GENERATED ALWAYS AS (id * 2) STORED",
    "DROP COLUMN n",
    "DROP COLUMN small, DROP COLUMN tags",
    "DROP COLUMN n, ADD COLUMN n text",
    "DROP COLUMN n, ADD COLUMN n int DEFAULT 3",
    "ALTER n TYPE bigint",
    "ALTER n TYPE bigint USING n::bigint, ALTER small TYPE int, ALTER r TYPE float8",
    "ALTER price TYPE numeric(30,5), ALTER name TYPE text, ALTER tags TYPE bigint[]",
    "ALTER n TYPE numeric(12,2), ALTER small TYPE text, ALTER name TYPE varchar(20)",
    "ALTER price TYPE numeric, ALTER n TYPE float8, ALTER r TYPE float8",
    "ALTER id TYPE bigint, ALTER part TYPE bigint",
]
LATER_WRITES = [
    "UPDATE {t} SET note = 'later' WHERE id % 50 = 2",
    "DELETE FROM {t} WHERE id % 50 = 3",
    "INSERT INTO {t} (id, part, note) VALUES (1000, 1, 'new'), (1001, 9, 'new')",
    "UPDATE {t} SET id = id + 2000 WHERE id % 50 = 4",
]


@pytest.mark.parametrize("kind", ["keyed", "keyless", "foreign", "partial_logs"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_and_later_writes_match_a_heap(db, lake, kind, change):
    twins = Twins(db, lake, kind)
    twins.run("ALTER TABLE {t} " + change)
    twins.check()
    for statement in LATER_WRITES:
        twins.run(statement)
    twins.check()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["keyed", "logs"])
def test_a_change_between_writes_of_one_transaction(db, lake, kind, change):
    twins = Twins(db, lake, kind)
    [(earlier,)] = db.execute("SELECT count(*) FROM hudi_timeline('t')")
    with twins.db.transaction():
        twins.run(ROWS.format(301, 340))
        twins.run(
            "UPDATE {t} SET n = n + 1, price = 1.5, tags = ARRAY[3] WHERE id % 9 = 1 AND part <> 2"
        )
        twins.run("DELETE FROM {t} WHERE id % 11 = 0 AND part <> 2")
        twins.run("DELETE FROM {t} WHERE part = 2")
        twins.run("ALTER TABLE {t} " + change)
        twins.run("SELECT * FROM {t}")
        twins.run("INSERT INTO {t} (id, part) VALUES (301, 0)", fails=True)
        for statement in LATER_WRITES:
            twins.run(statement)
    twins.check()
    assert db.execute("SELECT count(*) FROM hudi_timeline('t')").fetchone() == (earlier + 1,)


def test_a_plain_new_column_rewrites_nothing_and_older_files_are_spliced(twins):
    before = live_files(twins.db, "t")
    twins.run("ALTER TABLE {t} ADD COLUMN extra text")
    assert live_files(twins.db, "t") == before
    twins.run("SELECT * FROM {t} WHERE extra IS NULL")
    twins.run("UPDATE {t} SET extra = 'set' WHERE id = 150")
    twins.run("SELECT * FROM {t} WHERE extra = 'set'")
    (copied,) = twins.db.execute(
        "SELECT pages_copied FROM hudi_timeline('t') ORDER BY instant DESC LIMIT 1"
    ).fetchone()
    assert copied > 50
    (path,) = set(live_files(twins.db, "t")) - set(before)
    stored = pq.read_table(path, columns=["id", "extra"], partitioning=None).to_pylist()
    assert [row for row in stored if row["extra"] is not None] == [{"id": 150, "extra": "set"}]


def test_files_follow_a_drop_or_a_widening_and_rows_keep_their_commit_times(twins):
    def commit_times():
        return {
            t
            for path in live_files(twins.db, "t")
            for t in pq.ParquetFile(path).read()[0].to_pylist()
        }

    before = commit_times()
    twins.run("ALTER TABLE {t} DROP COLUMN note, ALTER n TYPE bigint")
    for schema in twins.file_schemas():
        assert "note" not in schema.names
        assert schema.field("n").type == pa.int64()
    assert commit_times() == before
    twins.run("UPDATE {t} SET n = 5000000000 WHERE id = 5")
    twins.run("ALTER TABLE {t} ADD COLUMN note text")
    twins.check()


def test_serial_and_volatile_defaults_differ_by_row(twins):
    twins.db.execute("""
        ALTER TABLE t ADD a serial, ADD b bigint GENERATED ALWAYS AS IDENTITY,
                      ADD c uuid DEFAULT gen_random_uuid()
    """)
    twins.db.execute("INSERT INTO t (id, part) VALUES (0, 0)")
    assert (
        twins.db.execute(
            "SELECT count(DISTINCT a), max(a), count(DISTINCT b), max(b), count(DISTINCT c) FROM t"
        ).fetchone()
        == (301,) * 5
    )


def test_a_change_that_fails_or_is_rolled_back_leaves_nothing(twins):
    twins.db.execute("CREATE DOMAIN required AS int NOT NULL")
    for change in (
        "extra int NOT NULL",
        "extra int DEFAULT 0 CHECK (extra > 0)",
        "extra required",
        "n int",
        "extra int DEFAULT 1 / 0",
    ):
        twins.run("ALTER TABLE {t} ADD COLUMN " + change, fails=True)
    with twins.db.transaction():
        twins.run("UPDATE {t} SET n = 1 WHERE id < 20")
        with twins.db.transaction(force_rollback=True):
            twins.run("ALTER TABLE {t} DROP COLUMN small, ADD COLUMN extra int DEFAULT 1")
            twins.run("UPDATE {t} SET n = 2")
        twins.run("SELECT * FROM {t}")
    twins.check()
    assert twins.db.execute("SELECT count(*) FROM hudi_timeline('t')").fetchone() == (2,)


@pytest.mark.parametrize("order", [1, -1])
def test_a_change_beside_truncate(twins, order):
    with twins.db.transaction():
        for statement in ["TRUNCATE {t}", "ALTER TABLE {t} DROP n, ADD extra int DEFAULT 4"][
            ::order
        ]:
            twins.run(statement)
        twins.run("INSERT INTO {t} (id, part) VALUES (2, 1)")
    twins.check()


@pytest.mark.parametrize(
    "change",
    [
        "RENAME COLUMN n TO m",
        "DROP COLUMN id",
        "DROP COLUMN part",
        "ALTER part TYPE text",
        "ALTER n TYPE smallint",
        "ALTER name TYPE varchar(2)",
        "ALTER price TYPE numeric(6,3)",
        "ALTER note TYPE int USING length(note)",
        "ALTER n TYPE bigint USING n + 1",
        "ADD COLUMN extra int UNIQUE",
    ],
)
def test_what_cannot_be_followed_is_refused_with_a_hint(twins, change):
    with pytest.raises(psycopg.errors.FeatureNotSupported) as refusal:
        twins.db.execute("ALTER TABLE t " + change)
    assert refusal.value.diag.message_hint
    twins.check()


def test_another_declaration_keeps_new_columns_and_can_follow(twins):
    db = twins.db
    db.execute(f"CREATE FOREIGN TABLE other () SERVER hudi OPTIONS (location '{twins.location}')")
    twins.run("ALTER TABLE {t} ADD COLUMN extra text DEFAULT 'kept'")
    for table in ("heap", "other"):
        db.execute(f"UPDATE {table} SET n = 0, part = id % 4 WHERE id < 40")
    twins.check()
    commits = db.execute("SELECT * FROM hudi_timeline('t')").fetchall()
    db.execute("ALTER FOREIGN TABLE other ADD COLUMN extra text DEFAULT 'ignored'")
    assert db.execute("SELECT DISTINCT extra FROM other").fetchall() == [("kept",)]
    assert db.execute("SELECT * FROM hudi_timeline('t')").fetchall() == commits
    twins.run("ALTER TABLE {t} DROP COLUMN note")
    with pytest.raises(psycopg.errors.UndefinedColumn):
        db.execute("SELECT * FROM other")
    db.execute("ALTER FOREIGN TABLE other DROP COLUMN note")
    assert db.execute("SELECT count(*) FROM other").fetchone() == (300,)


@pytest.mark.parametrize(
    ("change", "statement"),
    [
        ("ADD COLUMN extra int DEFAULT 1", "SELECT * FROM t"),
        ("DROP COLUMN small", "UPDATE t SET n = 1 WHERE id = 1"),
        ("DROP COLUMN note; ALTER TABLE {t} ADD COLUMN note text", "SELECT note FROM t"),
        ("ALTER n TYPE bigint", "INSERT INTO t (id, part, n) VALUES (0, 0, 1)"),
    ],
)
def test_a_snapshot_older_than_the_schema_must_retry(twins, connect, change, statement):
    older = connect()
    older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    twins.run("ALTER TABLE {t} " + change)
    with pytest.raises(psycopg.errors.SerializationFailure):
        older.execute(statement)


@pytest.mark.parametrize(
    "source",
    [
        "hudi_consume_changes(NULL::t, 'c')",
        "hudi_table_changes(NULL::t, 'latest_state', 'earliest')",
    ],
)
def test_a_reader_of_changes_that_waited_for_a_new_column_gets_it(db, connect, lake, source):
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY) USING hudi WITH (location = '{lake}/t')")
    db.execute("CREATE TABLE seen (image jsonb); INSERT INTO t VALUES (1)")
    reader, observer = connect(), connect()
    with db.transaction():
        db.execute("ALTER TABLE t ADD COLUMN extra int")
        reader.pgconn.send_query(f"INSERT INTO seen SELECT to_jsonb(after) FROM {source}".encode())
        wait_for(lambda: waits_for(observer, reader, "relation"))
    assert sqlstate_of(reader) is None
    assert db.execute("TABLE seen").fetchall() == [({"id": 1, "extra": None},)]


def test_a_widened_key_is_still_the_primary_key(db, lake):
    describe = """
        SELECT conname, pg_get_constraintdef(oid), obj_description(oid), pg_get_partkeydef(conrelid)
        FROM pg_constraint WHERE conrelid = 't'::regclass ORDER BY conname
    """
    with db.transaction():
        db.execute(f"""
            CREATE TABLE t (a int, b varchar(2), v int, CONSTRAINT own PRIMARY KEY (a, b))
            USING hudi WITH (location = '{lake}/t');
            COMMENT ON CONSTRAINT own ON t IS 'kept';
            INSERT INTO t VALUES (1, 'x', 0)
        """)
        before = db.execute(describe).fetchall()
        db.execute("ALTER TABLE t ALTER a TYPE bigint")
    db.execute("ALTER TABLE t ALTER b TYPE text")
    assert db.execute(describe).fetchall() == before
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write_row((5_000_000_000, "long", 0))
    db.execute("INSERT INTO t VALUES (1, 'x', 1) ON CONFLICT ON CONSTRAINT own DO UPDATE SET v = 1")
    assert sorted(db.execute("TABLE t")) == [(1, "x", 1), (5_000_000_000, "long", 0)]
    db.execute("DROP TABLE t")


def test_merge_can_be_enabled_after_a_drop(db, lake):
    twins = Twins(db, lake, "foreign")
    twins.run("ALTER TABLE {t} DROP COLUMN n, DROP COLUMN name")
    db.execute("CALL hudi_enable_merge('t')")
    twins.run("""
        MERGE INTO {t} t USING (VALUES (1), (999)) s (id) ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET note = 'merged'
        WHEN NOT MATCHED THEN INSERT (id, price) VALUES (s.id, 1)
    """)
    for table in ("heap", "t"):
        with db.cursor().copy(f"COPY {table} (id, note) FROM STDIN") as copy:
            copy.write_row((1000, "copied"))
    twins.run("ALTER TABLE {t} ADD COLUMN n text DEFAULT 'new'")
    twins.run("SELECT whole::text FROM {t} whole")
    twins.check()
