"""Spark reads the logs that we write, writes after them and compacts them; we write after its."""

import uuid

import psycopg
import pytest

from judges import difference, live_files
from log_reader import AVRO_BLOCK, DELETE_BLOCK, IS_PARTIAL, PARQUET_BLOCK, blocks_of
from shared_table import SECOND_WRITER, keep_version
from spark_client import OLD_HUDI
from type_cases import NESTED, OLD_HUDI_LACKS, SCALARS, Twins, without_null_elements
from waiting import wait_for

WRITE = "hoodie.datasource.write."
BY_KEY = {"hoodie.merge.use.record.positions": False}
COMPACT_AT_ONCE = "options => 'hoodie.compact.inline.max.delta.commits=1'"
COLUMNS = "id, ts, a, b, p"


class Table:
    """A Hudi table t in both engines, and a heap table that says what it should hold."""

    def __init__(self, db, spark, lake, version, options=None):
        self.db, self.spark, self.location = db, spark, lake / "t"
        self.options = keep_version(version) | {
            "hoodie.table.name": "t",
            "hoodie.compact.inline": False,
            "hoodie.datasource.compaction.async.enable": False,
            "hoodie.parquet.small.file.limit": 0,
            WRITE + "table.type": "MERGE_ON_READ",
            WRITE + "recordkey.field": "id",
            WRITE + "partitionpath.field": "p",
            **(options or {}),
        }
        self.version = version
        self.prefix = "p"  # of the two partitions
        spark.set(keep_version(version))
        db.execute("CREATE TABLE heap (id bigint, ts bigint, a text, b text, p text)")

    def create(self, options=""):
        self.db.execute(
            "CREATE TABLE t (id bigint, ts bigint, a text, b text, p text) USING hudi"
            f" WITH (record_key = 'id', location = '{self.location}', table_type = 'mor',"
            f" partition_by = 'p', table_version = {self.version}{options})"
        )
        self.insert(0, 200, "first")

    def attach(self, options=""):
        self.db.execute(
            f"CREATE TABLE t () USING hudi WITH (location = '{self.location}'{options})"
        )

    def run(self, *statements):
        with self.db.transaction():
            for statement in statements:
                counts = [self.db.execute(statement.format(t=t)).rowcount for t in ("heap", "t")]
                assert counts[0] == counts[1] > 0

    def insertion(self, start, end, label, ts=10):
        return (
            f"INSERT INTO {{t}} ({COLUMNS}) SELECT i, {ts}, '{label}', 'b' || i,"
            f" '{self.prefix}' || i % 2 FROM generate_series({start}, {end - 1}) i"
        )

    def insert(self, start, end, label, ts=10):
        self.run(self.insertion(start, end, label, ts))

    def spark_write(self, start, end, label, ts, operation="upsert"):
        rows = [(i, ts, label, f"b{i}", f"{self.prefix}{i % 2}") for i in range(start, end)]
        schema = "id long, ts long, a string, b string, p string"
        options = self.options | {WRITE + "operation": operation}
        self.spark.write(self.location, rows, options, schema=schema)
        if operation != "bulk_insert":
            self.db.execute("DELETE FROM heap WHERE id >= %s AND id < %s", [start, end])
        if operation != "delete":
            self.db.execute(self.insertion(start, end, label, ts).format(t="heap"))

    def compaction(self, operation):
        arguments = f"op => '{operation}', path => '{self.location}', {COMPACT_AT_ONCE}"
        return self.spark.sql(f"CALL run_compaction({arguments})")

    def check(self, options=None):
        expected = self.db.execute(f"SELECT {COLUMNS} FROM heap").fetchall()
        assert not difference(expected, self.db.execute(f"SELECT {COLUMNS} FROM t"))
        assert not difference(expected, self.spark.read(self.location, COLUMNS, options))
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    def our_blocks(self):
        return [block for log in live_files(self.db, "t", "log") for block in blocks_of(log)]


@pytest.mark.parametrize(
    ("version", "engine", "is_ordered"),
    [(6, "old_spark", True), (6, "spark", False), (8, "spark", True), (9, "spark", False)],
)
def test_spark_reads_extends_and_compacts_our_logs(request, db, lake, version, engine, is_ordered):
    ordering = {WRITE + "precombine.field": "ts"} if is_ordered else {}
    table = Table(db, request.getfixturevalue(engine), lake, version, ordering)
    table.create(
        ", key_scope = 'partition'" * (version == 9) + ", ordering_fields = 'ts'" * is_ordered
    )
    bases = live_files(db, "t")
    table.run("DELETE FROM {t} WHERE id % 10 > 7")
    table.run(table.insertion(8, 10, "revived"))
    table.run("UPDATE {t} SET a = 'many', ts = 20 WHERE id < 150")
    table.run("UPDATE {t} SET b = NULL WHERE id % 20 < 2", "DELETE FROM {t} WHERE id IN (50, 51)")
    table.run("DELETE FROM {t} WHERE id IN (2, 3)", table.insertion(2, 4, "replaced", 20))
    table.run("UPDATE {t} SET b = 'again' WHERE id < 10")
    assert live_files(db, "t") == bases
    blocks = table.our_blocks()
    assert {block.kind for block in blocks} == {AVRO_BLOCK, PARQUET_BLOCK, DELETE_BLOCK}
    partial = {block.kind for block in blocks if IS_PARTIAL in block.header}
    assert partial == ({AVRO_BLOCK, PARQUET_BLOCK} if version == 9 else set())
    table.check()
    if version >= 8:
        table.check(BY_KEY)

    # One partition gets a lowered ordering value, and the other's logs go on.
    table.run("UPDATE {t} SET ts = 1, a = 'lowered' WHERE id = 4")
    # Keys 18 and 19 are deleted, and Spark could not read them again after partial records.
    table.spark_write(5, 18 if version == 9 else 20, "spark", 30)
    table.run("UPDATE {t} SET b = 'after spark' WHERE id BETWEEN 10 AND 30")
    table.check()

    table.compaction("schedule")
    table.run("UPDATE {t} SET a = 'pending' WHERE id < 8", "DELETE FROM {t} WHERE id = 11")
    table.run(table.insertion(38, 39, "revived while pending"))
    with db.transaction():
        table.run("UPDATE {t} SET b = 'overlapping' WHERE id IN (0, 1)")
        assert len(table.compaction("run")) == 1
    table.check()
    table.run("UPDATE {t} SET b = 'last' WHERE id IN (7, 38)")
    assert db.execute("SELECT b FROM t WHERE (id, p) = (38, 'p0')").fetchall() == [("last",)]
    table.check()


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_we_write_to_sparks_buckets(request, db, lake, version, engine):
    options = {
        WRITE + "precombine.field": "ts",
        WRITE + "payload.class": "org.apache.hudi.common.model.DefaultHoodieRecordPayload",
        "hoodie.index.type": "BUCKET",
        "hoodie.bucket.index.num.buckets": 2,
    }
    table = Table(db, request.getfixturevalue(engine), lake, version, options)
    table.spark_write(0, 12, "first", 10)
    table.spark_write(8, 20, "second", 20)
    table.spark_write(0, 2, "gone", 50, "delete")
    table.attach(", buckets = 2")
    table.run("UPDATE {t} SET a = 'ours' WHERE id % 3 = 0", "DELETE FROM {t} WHERE id IN (5, 17)")
    table.check()
    table.run(table.insertion(0, 1, "below the delete", 1))
    table.run("UPDATE {t} SET ts = 2 WHERE id = 19")
    table.insert(30, 40, "new")
    table.insert(40, 50, "newer")
    table.spark_write(35, 45, "spark", 30)
    table.check()


@pytest.mark.parametrize("version", [6, 9])
def test_we_write_to_groups_that_have_only_logs(db, spark, lake, version):
    """This index sends inserts to logs. It outlives the table, so the partitions are new ones."""
    options = {"hoodie.index.type": "INMEMORY", WRITE + "precombine.field": "ts"}
    table = Table(db, spark, lake, version, options)
    table.prefix = uuid.uuid4().hex
    table.spark_write(0, 12, "first", 10)
    table.attach()
    table.run("UPDATE {t} SET a = 'ours' WHERE id < 6", "DELETE FROM {t} WHERE id IN (2, 7)")
    table.run("UPDATE {t} SET b = 'again' WHERE id IN (0, 1, 11)")
    assert live_files(db, "t") == []
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute(table.insertion(3, 4, "twice").format(t="t"))
    table.run(table.insertion(7, 8, "revived"), table.insertion(20, 24, "new"))
    table.check()
    table.run(
        "UPDATE {t} SET ts = 1 WHERE id = 4", f"DELETE FROM {{t}} WHERE p = '{table.prefix}1'"
    )
    assert live_files(db, "t", "log") == []
    table.check()


def test_one_copy_of_a_duplicated_key_changes_alone(db, spark, lake):
    table = Table(db, spark, lake, 9)
    rows = "SELECT id % 4 AS id, 10L AS ts, string(id) AS a, 'b' AS b, 'p0' AS p FROM range(6)"
    spark.write(table.location, rows, table.options | {WRITE + "operation": "bulk_insert"})
    table.attach()
    db.execute(f"INSERT INTO heap SELECT {COLUMNS} FROM t")
    table.run("UPDATE {t} SET b = 'unique' WHERE id = 3")
    assert len(live_files(db, "t", "log")) == 1
    table.run("UPDATE {t} SET b = 'second copy' WHERE a = '4'", "DELETE FROM {t} WHERE a = '1'")
    assert live_files(db, "t", "log") == []
    table.check()


def test_spark_sees_nothing_of_a_commit_that_is_under_way_or_fails(db, connect, old_spark, lake):
    """Spark plans its compaction while our log is there, and runs it after our rollback."""
    table = Table(db, old_spark, lake, 6, {WRITE + "precombine.field": "ts"})
    table.create(f", ordering_fields = 'ts', lock_folder = '{lake}'")
    table.run("UPDATE {t} SET a = 'committed' WHERE id < 4")
    logs = set(table.location.glob("*/.*.log.*"))
    (lake / "lock").touch()
    writer = connect().pgconn
    writer.send_query(b"UPDATE t SET a = 'aborted' WHERE id = 0")
    wait_for(lambda: set(table.location.glob("*/.*.log.*")) > logs)
    [ours] = set(table.location.glob("*/.*.log.*")) - logs
    table.check()
    old_spark.set(SECOND_WRITER)
    table.compaction("schedule")
    [plan] = table.location.glob(".hoodie/*.compaction.requested")
    assert ours.name.encode() in plan.read_bytes()
    (lake / "lock").unlink()
    assert b"planned to compact" in b"".join(r.error_message for r in iter(writer.get_result, None))
    assert len(table.compaction("run")) == 1
    assert live_files(db, "t", "log") == []
    table.check()


def test_spark_upserts_by_its_global_index_after_our_update(db, spark, lake):
    table = Table(db, spark, lake, 9)
    table.create()
    for _ in range(2):
        table.run("UPDATE {t} SET a = a || '+' WHERE id < 4")
    table.spark_write(2, 6, "spark", 30)
    table.check()


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_spark_reads_every_type_from_both_kinds_of_block(request, db, lake, version, engine):
    spark = request.getfixturevalue(engine)
    cases = SCALARS + [without_null_elements(case) for case in NESTED]
    if spark.hudi_version == OLD_HUDI:
        cases = [case for case in cases if case.type not in OLD_HUDI_LACKS]
    options = f"location = '{lake}', table_type = 'mor', table_version = {version}"
    twins = Twins(db, cases, f"WITH ({options})")
    columns = ", ".join(twins.names)
    twins.run("INSERT INTO {t} (id) SELECT generate_series(0, 319)")
    for rows in ("id >= 16", "id < 16"):
        twins.run(
            "UPDATE {t} t SET ({columns}) = (SELECT {columns} FROM samples WHERE id = t.id % 16)"
            f" WHERE {rows}"
        )
    logs = live_files(db, "hudi", "log")
    kinds = [int.from_bytes(log.read_bytes()[18:22]) for log in logs]
    assert kinds == [PARQUET_BLOCK, AVRO_BLOCK]
    twins.assert_alike()
    samples = {n: n % 16 for n in range(320)}
    twins.assert_stored(spark.read(lake, f"id, {columns}"), samples)

    if engine == "spark":
        spark.sql(f"CALL run_compaction(op => 'run', path => '{lake}', {COMPACT_AT_ONCE})")
        assert live_files(db, "hudi", "log") == []
        twins.assert_alike()
