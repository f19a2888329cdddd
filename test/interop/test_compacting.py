"""Spark and PostgreSQL compact each other's logs, and carry out each other's plans."""

import uuid

import pytest

from compacting import Twins, hold_compaction, leave_plan, overlapping_compaction
from feeds import commits
from judges import assert_readers_agree, difference
from shared_table import SECOND_WRITER, each_partner, keep_version
from test_merge_on_read import IS_PARTIAL, PLAN_COMPACTION, WRITE, Table, versions
from waiting import sqlstate_of

NAMES = "id, ts, v, w, part"
SCHEMA = "id int, ts long, v string, w double, part int"
STAMPED = "_hoodie_commit_time, _hoodie_commit_seqno, _hoodie_record_key, "
BASE_FILES_ONLY = {"hoodie.datasource.query.type": "read_optimized"}


def assert_spark_agrees(spark, table, options=None):
    expected = table.db.execute(f"SELECT {NAMES} FROM heap").fetchall()
    assert not difference(expected, spark.read(table.location, NAMES, options))


def upsert_in_spark(spark, table, version, rows, options):
    settings = (
        keep_version(version)
        | SECOND_WRITER
        | {
            "hoodie.table.name": "t",
            "hoodie.compact.inline": False,
            WRITE + "table.type": "MERGE_ON_READ",
            WRITE + "recordkey.field": "id",
            WRITE + "precombine.field": "ts",
            WRITE + "partitionpath.field": "part",
        }
    )
    spark.write(table.location, rows, settings | options, schema=SCHEMA)
    for row in rows:
        table.db.execute("DELETE FROM heap WHERE id = %s", [row[0]])
        table.db.execute("INSERT INTO heap VALUES (%s, %s, %s, %s, %s)", row)


@each_partner
def test_spark_reads_and_writes_beside_our_compaction(request, db, connect, lake, version, engine):
    spark = request.getfixturevalue(engine)
    table = Twins(db, lake, version).add_logs()
    leave_plan(db, connect, table.location)
    table.write(
        "UPDATE {t} SET v = 'later' WHERE id < 20",
        "INSERT INTO {t} VALUES (10, 1, 'back', 0, 1)",
        "UPDATE {t} SET ts = 0 WHERE id = 12",
        "DELETE FROM {t} WHERE id = 9",
    )
    assert_spark_agrees(spark, table)
    db.execute("CALL hudi_compact('t')")
    assert_spark_agrees(spark, table)
    with overlapping_compaction(db, connect, table.add_logs().location):
        upsert_in_spark(spark, table, version, [(5, 99, "spark", 0.5, 2)], {})
    assert not table.plans()
    table.assert_same()
    assert_spark_agrees(spark, table)


def leave_crashed_compaction(db, connect, table):
    """Inflight, with half of each file and no heartbeat. Returns its instant."""
    compactor, writer = hold_compaction(db, connect, table.location)
    [(instant, _)] = table.plans()
    files = {path: path.read_bytes() for path in table.location.rglob(f"*{instant}*.*")}
    compactor.cancel()
    assert sqlstate_of(compactor) == "57014"
    writer.execute("ROLLBACK")
    for path, content in files.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content[: len(content) // 2] if path.suffix == ".parquet" else content)
    assert table.plans() == [(instant, "inflight")]
    return instant


@pytest.mark.parametrize("version", [6, 9])
def test_spark_takes_over_our_plan_and_compacts_our_logs(db, connect, lake, spark, version):
    table = Twins(db, lake, version).add_logs()
    instant = leave_crashed_compaction(db, connect, table)
    table.write("UPDATE {t} SET v = 'later' WHERE id < 20")
    inline = {"hoodie.compact.inline": True, "hoodie.compact.inline.max.delta.commits": 1}
    upsert_in_spark(spark, table, version, [(5, 99, "spark", 0.5, 2)], inline)
    assert instant in commits(db) and not table.plans() and not table.files("log")
    table.assert_same()
    assert_spark_agrees(spark, table)
    assert_readers_agree(db, "t", table.location, "heap")


def assert_compacts_to_what_spark_reads(db, spark, table, columns):
    rows = spark.read(table.path, STAMPED + columns)
    db.execute("CALL hudi_compact('t')")
    assert not difference(rows, spark.read(table.path, STAMPED + columns, BASE_FILES_ONLY))
    found = db.execute(f"SELECT {columns} FROM t WHERE id = ANY(%s)", [list(range(300))])
    assert not difference([row[3:] for row in rows], found)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("version", [6, 9])
def test_we_carry_out_sparks_plan_for_groups_of_logs_alone(db, lake, spark, version):
    """This index sends inserts to logs. It outlives the table, so the partition is a new one."""
    options = {"hoodie.index.type": "INMEMORY", WRITE + "partitionpath.field": "part"}
    table = Table(spark, lake, version, options)
    rows = f"SELECT *, '{uuid.uuid4()}' AS part FROM ({{}})"
    table.write(rows.format(versions(90, 2, "first")))
    table.write(rows.format(versions(60, "CAST(id % 4 AS int)", "second")), PLAN_COMPACTION)
    table.write(rows.format(versions(120, 9, "third", "id % 7 = 0")))
    [plan] = table.path.rglob("*.compaction.requested")
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{table.path}')")
    db.execute("UPDATE t SET v = 'ours' WHERE id < 5; DELETE FROM t WHERE id IN (3, 8)")
    lowered = db.execute("UPDATE t SET ts = 1 WHERE id = 119 RETURNING ts, v").fetchall()
    assert lowered == db.execute("SELECT ts, v FROM t WHERE id = 119").fetchall() == [(1, "third")]
    assert_compacts_to_what_spark_reads(db, spark, table, "id, ts, v")
    assert plan.name.split(".")[0] in commits(db)


def test_we_compact_sparks_partial_blocks(db, lake, spark):
    table = Table(spark, lake)
    spark.sql(
        "CREATE TABLE t (id int, ts long, a string, b string) USING hudi TBLPROPERTIES"
        f" (type = 'mor', primaryKey = 'id', orderingFields = 'ts') LOCATION '{table.path}'"
    )
    spark.sql("INSERT INTO t SELECT id, id % 3, 'a', 'b' FROM range(90)")
    spark.sql(
        "MERGE INTO t USING (SELECT CAST(id AS int), id div 3 % 3 AS ts FROM range(60)) s"
        " ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = 'new', ts = s.ts"
    )
    spark.sql("DELETE FROM t WHERE id < 9")
    assert table.has_header(IS_PARTIAL)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{table.path}')")
    assert_compacts_to_what_spark_reads(db, spark, table, "id, ts, a, b")
