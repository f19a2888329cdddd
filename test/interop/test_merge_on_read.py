"""Merge-on-read tables that Spark writes must read as they do in Spark with Hudi 1.x."""

import random
import re
import struct
import uuid
from collections import Counter
from datetime import UTC, datetime

import psycopg
import pytest

from judges import difference

WRITE = "hoodie.datasource.write."
PAYLOADS = "org.apache.hudi.common.model."
DELETE = {WRITE + "operation": "delete"}
INSERT = {WRITE + "operation": "insert"}
PARQUET_BLOCKS = {"hoodie.logfile.data.block.format": "parquet"}
PLAN_COMPACTION = {
    "hoodie.compact.schedule.inline": True,
    "hoodie.compact.inline.max.delta.commits": 1,
}
BY_COMMIT_TIME = {"hoodie.write.record.merge.mode": "COMMIT_TIME_ORDERING"}

COMMAND_BLOCK, DELETE_BLOCK, AVRO_BLOCK, PARQUET_BLOCK = 0, 1, 3, 5
COMPACTED_TIMES, POSITIONS, IS_PARTIAL = 4, 5, 7


class Table:
    """A table keyed by id and ordered by ts, unless the options say otherwise."""

    def __init__(self, writer, lake, version=9, options=None):
        self.writer = writer
        self.path = lake / "t"
        self.options = {
            "hoodie.table.name": "t",
            "hoodie.write.table.version": version,
            "hoodie.write.auto.upgrade": False,
            "hoodie.compact.inline": False,
            "hoodie.parquet.small.file.limit": 0,
            WRITE + "table.type": "MERGE_ON_READ",
            WRITE + "recordkey.field": "id",
            WRITE + "precombine.field": "ts",
            **(options or {}),
        }

    def write(self, rows, options=None, schema=""):
        self.writer.write(self.path, rows, self.options | (options or {}), schema=schema)

    def log_files(self):
        return sorted(p for p in self.path.rglob(".*.log.*") if re.search(r"_[\d-]+$", p.name))

    def blocks(self):
        """The type and the header keys of each block, to show what a test has met."""
        for path in self.log_files():
            data = path.read_bytes()
            while data:
                size, _, kind, count = struct.unpack_from(">qiii", data, 6)
                keys, at = set(), 26
                for _ in range(count):
                    key, length = struct.unpack_from(">ii", data, at)
                    keys.add(key)
                    at += 8 + length
                yield kind, keys
                data = data[14 + size :]

    def block_types(self):
        return {kind for kind, _ in self.blocks()}

    def has_header(self, key):
        return any(key in keys for _, keys in self.blocks())


def comparable(value):
    if isinstance(value, dict):
        return tuple(sorted((key, comparable(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return bytes(value) if isinstance(value, bytearray) else value


def declare(db, path):
    db.execute("DROP FOREIGN TABLE IF EXISTS t")
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{path}')")


def assert_rows(db, path, names, expected):
    """All columns together, each alone, and none: merging must not depend on what is read."""
    declare(db, path)
    expected = [comparable(row) for row in expected]
    found = db.execute(f"SELECT {', '.join(names)} FROM t").fetchall()
    assert not difference(expected, map(comparable, found))
    for position, name in enumerate(names):
        found = [comparable(value) for (value,) in db.execute(f"SELECT {name} FROM t")]
        assert not difference([row[position] for row in expected], found), name
    assert db.execute("SELECT count(*) FROM t").fetchone() == (len(expected),)


@pytest.fixture
def agree(db, spark):
    """Compares a table with Spark's read of it, and returns the rows."""

    def compare(table, columns="id, ts, v", options=None):
        rows = spark.read(table.path, columns, options)
        assert_rows(db, table.path, columns.split(", "), rows)
        return rows

    return compare


def versions(count, ts, label, where="true"):
    return f"SELECT id, {ts} AS ts, '{label}' AS v FROM range({count}) WHERE {where}"


@pytest.mark.parametrize(
    ("writer", "version", "options"),
    [
        ("spark", 6, {}),
        ("spark", 8, BY_COMMIT_TIME),
        ("spark", 9, PARQUET_BLOCKS),
        ("old_spark", 6, {WRITE + "payload.class": PAYLOADS + "DefaultHoodieRecordPayload"}),
        ("old_spark", 6, PARQUET_BLOCKS),
    ],
)
def test_random_updates_and_deletes(request, lake, agree, writer, version, options):
    """Orderings come from so few values that ties, zeros and late records are all common."""
    options = options | {WRITE + "partitionpath.field": "part"}
    table = Table(request.getfixturevalue(writer), lake, version, options)
    schema = "id int, part string, ts int, v string, _hoodie_is_deleted boolean"
    rng = random.Random(version)

    def rows(label, ids, marks):
        return [(i, "ab"[i % 2], rng.randrange(-1, 4), label, rng.choice(marks)) for i in ids]

    table.write(rows("base", range(900), [False, None]), schema=schema)
    for turn, operation in enumerate([{}, DELETE, {}, DELETE, {}]):
        marks = [False] if operation else [False, None, True]
        table.write(rows(f"log {turn}", rng.sample(range(950), 400), marks), operation, schema)
    found = agree(table, "id, part, ts, v")
    assert {row[3] for row in found} == {"base", "log 0", "log 2", "log 4"}
    data_block = PARQUET_BLOCK if PARQUET_BLOCKS.items() <= options.items() else AVRO_BLOCK
    assert table.block_types() == {DELETE_BLOCK, data_block}


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ("ts", "CAST({} AS long)"),
        ("ts", "{} / 4D"),
        ("ts", "concat('é', {} * 7)"),
        ("ts", "CAST({} / 4 AS decimal(20, 3))"),
        ("ts", "date_add(DATE '1969-12-30', CAST({} AS int))"),
        ("ts", "timestamp_micros({})"),
        ("ts.inner", "named_struct('other', -id, 'inner', {})"),
        ("tier,ts", "CAST({} AS string)"),
    ],
)
def test_kinds_of_ordering(spark, lake, agree, fields, value):
    """Every combination of four orderings in the base file, an update and a delete."""
    table = Table(spark, lake, 9, {WRITE + "precombine.field": fields})

    def rows(label, step, where="true"):
        number = f"(id div {step} % 4 - 1)"
        inner = versions(128, value.format(number), label, where)
        return f"SELECT *, CAST(id div {step} % 2 AS int) AS tier FROM ({inner})"

    table.write(rows("base", 1))
    table.write(rows("log", 4))
    table.write(rows("deleted", 16, "id >= 64"), DELETE)
    assert {row[2] for row in agree(table)} == {"base", "log"}


def test_a_null_int_ordering_counts_as_zero(spark, lake, agree):
    table = Table(spark, lake)
    table.write(versions(3, "CAST(NULL AS int)", "base"), {WRITE + "operation": "bulk_insert"})
    table.write("SELECT id, CAST(nullif(id - 1, 9) AS int) AS ts, 'log' AS v FROM range(3)")
    assert sorted(agree(table)) == [(0, None, "base"), (1, 0, "log"), (2, 1, "log")]


EVERY_TYPE = {
    "flag": "id % 2 = 0",
    "small": "CAST(id - 3 AS smallint)",
    "f4": "CAST(id / 4 AS float)",
    "f8": "id / 3D",
    "price": "CAST(id - 4.25 AS decimal(7, 2))",
    "huge": "CAST(concat(id - 4, repeat('9', 27), '.5') AS decimal(38, 9))",
    "words": "repeat('é', id)",
    "raw": "unhex(repeat('00ff', id))",
    "day": "date_add(DATE '1969-12-28', CAST(id AS int))",
    "moment": "timestamp_micros(id * 1234567891 - 5000000000)",
    "wall": "CAST(timestamp_micros(id * 1234567891) AS timestamp_ntz)",
    "numbers": "slice(array(id, 0, -id), 1, CAST(id % 4 AS int))",
    "prices": "array(CAST(id / 8 AS decimal(9, 3)))",
    "tags": "map('a', id, concat('k', id), NULL)",
    "deep": "named_struct('n', id, 'l', array(named_struct('s', 'x', 'm', map('k', array(id)))))",
}


@pytest.mark.parametrize("options", [{}, PARQUET_BLOCKS])
def test_every_type(spark, lake, agree, options):
    table = Table(spark, lake, 9, options)
    values = ", ".join(f"IF(id = 5, NULL, {value}) AS {n}" for n, value in EVERY_TYPE.items())
    table.write(f"SELECT *, {values} FROM ({versions(12, 1, 'base')})")
    table.write(f"SELECT *, {values} FROM ({versions(10, 2, 'log')})")
    rows = agree(table, ", ".join(["id", "v", *EVERY_TYPE]))
    assert Counter(row[1] for row in rows) == {"log": 10, "base": 2}


@pytest.mark.parametrize("options", [{}, PARQUET_BLOCKS])
def test_blocks_of_older_schemas(spark, lake, agree, options):
    table = Table(spark, lake, 9, options)
    old = "CAST(id AS int) AS n, CAST(id AS int) AS x, named_struct('a', CAST(id AS int)) AS s"
    new = "id * 9999999999 AS n, id / 4D AS x, named_struct('a', id, 'b', nullif(v, '')) AS s"
    table.write(f"SELECT *, {old} FROM ({versions(9, 1, 'base')})")
    table.write(f"SELECT *, {old} FROM ({versions(6, 2, 'old')})")
    table.write(f"SELECT *, {new}, nullif(id, 1) AS added FROM ({versions(3, 3, 'new')})")
    rows = agree(table, "id, v, n, x, s, added")
    assert Counter(row[1] for row in rows) == {"base": 3, "old": 3, "new": 3}


@pytest.mark.parametrize("version", [6, 9])
def test_duplicate_keys_in_a_base_file(spark, lake, agree, version):
    table = Table(spark, lake, version)
    twice = f"{versions(9, 1, 'first')} UNION ALL {versions(9, 1, 'second')}"
    table.write(twice, INSERT | {"hoodie.combine.before.insert": False})
    table.write(versions(3, 2, "log"))
    agree(table)
    table.write(versions(6, 2, "deleted", "id >= 3"), DELETE)
    assert len(agree(table)) > 9


def test_without_meta_fields(spark, lake, agree):
    options = {"hoodie.populate.meta.fields": False, WRITE + "recordkey.field": "id,name"}
    table = Table(spark, lake, 9, options | {"hoodie.index.type": "SIMPLE"})
    named = "SELECT *, element_at(array('a', '', NULL), CAST(id % 3 + 1 AS int)) AS name FROM ({})"
    table.write(named.format(versions(30, 2, "base")))
    table.write(named.format(versions(20, "CAST(id % 4 AS int)", "log")))
    table.write(named.format(versions(5, 9, "deleted")), DELETE)
    assert len(agree(table, "id, name, ts, v")) == 25
    assert table.block_types() == {DELETE_BLOCK, AVRO_BLOCK}


@pytest.mark.parametrize("version", [6, 9])
def test_groups_of_logs_alone_and_pending_compaction(db, spark, lake, agree, version):
    """This index sends inserts to logs. It outlives the table, so the partition is a new one."""
    options = {"hoodie.index.type": "INMEMORY", WRITE + "partitionpath.field": "part"}
    table = Table(spark, lake, version, options)
    rows = f"SELECT *, '{uuid.uuid4()}' AS part FROM ({{}})"
    table.write(rows.format(versions(3000, 2, "first")))
    table.write(rows.format(versions(2000, "CAST(id % 4 AS int)", "second")), PLAN_COMPACTION)
    table.write(rows.format(versions(1000, "CAST(id % 5 AS int)", "third")))
    assert not list(table.path.rglob("*.parquet"))
    assert list(table.path.rglob("*.compaction.requested"))
    assert {row[2] for row in agree(table)} == {"first", "second", "third"}

    (plan,) = db.execute("EXPLAIN (FORMAT JSON) SELECT * FROM t").fetchone()[0]
    assert 1500 <= plan["Plan"]["Plan Rows"] <= 6000
    assert db.execute("SELECT v FROM t WHERE id = 2999").fetchall() == [("first",)]
    assert db.execute("SELECT count(DISTINCT ctid) FROM t").fetchone() == (3000,)
    db.execute("ANALYZE t")
    assert db.execute("SELECT reltuples FROM pg_class WHERE relname = 't'").fetchone() == (3000,)


def test_logs_written_during_a_compaction(spark, lake, agree):
    """The compaction moves rows, so positions in the old base file must not outlive it."""
    table = Table(spark, lake, 9, {"hoodie.table.cdc.enabled": True})
    table.write(versions(60, 1, "base"))
    table.write(versions(60, 1, "deleted", "id % 3 = 0"), DELETE | PLAN_COMPACTION)
    table.write(versions(60, 1, "log", "id % 3 = 1"))
    assert Counter(row[2] for row in agree(table)) == {"base": 20, "log": 20}
    spark.sql(f"CALL run_compaction(op => 'run', path => '{table.path}')")
    assert len(list(table.path.glob("*.parquet"))) == 2
    assert Counter(row[2] for row in agree(table)) == {"base": 20, "log": 20}


@pytest.mark.parametrize("version", [6, 9])
def test_log_compaction(spark, lake, agree, version):
    table = Table(spark, lake, version, BY_COMMIT_TIME)
    compact = {
        "hoodie.log.compaction.inline": True,
        "hoodie.log.compaction.enable": True,
        "hoodie.log.compaction.blocks.threshold": 2,
    }
    table.write(versions(40, 1, "base"))
    table.write(versions(30, 1, "first"))
    table.write(versions(20, 1, "deleted"), DELETE | compact)
    table.write(versions(10, 1, "last"))
    assert table.has_header(COMPACTED_TIMES)
    assert Counter(row[2] for row in agree(table)) == {"base": 10, "first": 10, "last": 10}


@pytest.mark.parametrize("mode", ["EVENT_TIME_ORDERING", "COMMIT_TIME_ORDERING"])
def test_partial_updates(spark, lake, agree, mode):
    table = Table(spark, lake)
    ordering = ", orderingFields = 'ts'" if mode == "EVENT_TIME_ORDERING" else ""
    spark.sql(
        "CREATE TABLE t (id long, ts long, a string, b string, c string) USING hudi TBLPROPERTIES"
        f" (type = 'mor', primaryKey = 'id', 'hoodie.record.merge.mode' = '{mode}'{ordering})"
        f" LOCATION '{table.path}'"
    )
    spark.sql("INSERT INTO t SELECT id, id % 3, 'a', 'b', 'c' FROM range(270)")
    for column, step in [("a", 3), ("b", 9)]:
        source = f"SELECT id, id div {step} % 3 AS ts, nullif(id % 7, 0) AS n FROM range(240)"
        spark.sql(
            f"MERGE INTO t USING ({source}) s ON t.id = s.id"
            f" WHEN MATCHED THEN UPDATE SET {column} = concat('new', s.n), ts = s.ts"
        )
    spark.sql("DELETE FROM t WHERE id < 27")
    assert table.has_header(IS_PARTIAL)
    assert table.has_header(POSITIONS)
    assert len(agree(table, "id, ts, a, b, c")) == 243


def test_a_delete_marker(spark, lake, agree):
    """The marker is set afterwards, so that the marked records lie in a data block."""
    table = Table(spark, lake)
    table.write(versions(20, 2, "base"))
    table.write(versions(10, "CAST(id % 4 AS int)", "gone"))
    marker = {"hoodie.payload.delete.field": "v", "hoodie.payload.delete.marker": "gone"}
    with (table.path / ".hoodie/hoodie.properties").open("a") as properties:
        properties.writelines(f"hoodie.record.merge.property.{k}={v}\n" for k, v in marker.items())
    (table.path / ".hoodie/.hoodie.properties.crc").unlink(missing_ok=True)
    # Hudi 1.2.0 overlooks the table's marker when it reads, and has to be told.
    assert Counter(row[2] for row in agree(table, options=marker)) == {"base": 13}


def test_a_custom_payload_is_refused(db, old_spark, lake):
    payload = "OverwriteNonDefaultsWithLatestAvroPayload"
    table = Table(old_spark, lake, 6, {WRITE + "payload.class": PAYLOADS + payload})
    table.write(versions(9, 1, "base"))
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=payload):
        declare(db, table.path)


@pytest.mark.parametrize("version", [6, 9])
def test_failed_writes_are_passed_over_and_damage_is_not(db, spark, lake, agree, version):
    table = Table(spark, lake, version)
    table.write(versions(30, 1, "base"))
    table.write(versions(20, 2, "kept"))
    (kept,) = table.log_files()
    table.write(versions(25, 3, "failed"))
    (failed,) = set(table.log_files()) - {kept}
    max(table.path.rglob("[0-9]*.deltacommit")).unlink()
    assert Counter(row[2] for row in agree(table)) == {"base": 10, "kept": 20}

    failed.write_bytes(failed.read_bytes()[:-100])
    failed.with_name(f".{failed.name}.crc").unlink(missing_ok=True)
    table.write(versions(10, 2, "last"))
    assert Counter(row[2] for row in agree(table)) == {"base": 10, "kept": 10, "last": 10}

    whole = kept.read_bytes()
    for damaged in [whole[:-100], whole[:-1] + b"\0", b"", b"x" + whole[1:], None]:
        if damaged is None:
            kept.unlink()
        else:
            kept.write_bytes(damaged)
        with pytest.raises(psycopg.Error, match=re.escape(kept.name)):
            db.execute("SELECT count(*) FROM t")


@pytest.mark.parametrize("version", [6, 9])
def test_large_logs_spill_and_pruning_stays_right(db, spark, lake, version):
    """The updated rows are dense, sparse and in runs, for each kind of container of positions."""
    options = {WRITE + "partitionpath.field": "part", "hoodie.logfile.data.block.max.size": 9000000}
    table = Table(spark, lake, version, options)
    rows = "SELECT id + 100000 AS id, {0} AS ts, id div 140000 AS part, {1} AS n FROM range(140010)"
    table.write(rows.format(1, "id"), {WRITE + "operation": "bulk_insert"})
    changed = "id < 60000 AND id % 3 > 0 OR id BETWEEN 70000 AND 80000 OR id % 1000 = 0"
    table.write(f"{rows.format(2, '-id')} WHERE {changed}")
    assert table.has_header(POSITIONS) == (version >= 8)

    declare(db, table.path)
    db.execute("SET hudi_fdw.work_mem = '1MB'")
    conditions = ["true", "n < 0", "n = 70001", "n IN (-1, 1, 3)", "ts = 2", "n > 139000"]
    total = "sum(id + n * ts)"
    (expected,) = spark.read(
        table.path, ", ".join(f"{total} FILTER (WHERE {c})" for c in conditions)
    )
    for condition, value in zip(conditions, expected, strict=True):
        assert db.execute(f"SELECT {total} FROM t WHERE {condition}").fetchone() == (value,)

    explain = "EXPLAIN (ANALYZE, FORMAT JSON) SELECT n FROM t WHERE part = 1 AND n < -5"
    plan = db.execute(explain).fetchone()[0][0]["Plan"]
    assert (plan["Actual Rows"], plan["Log Files"], plan["Log Records"]) == (1, 1, 1)
    assert (plan["Files Read"], plan["Row Groups Read"]) == (1, 0)
