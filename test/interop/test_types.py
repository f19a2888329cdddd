"""Spark reads and upserts our tables of every type, and we read and upsert Spark's."""

import datetime as dt
import json
from decimal import Decimal

import psycopg
import pytest

from spark_client import OLD_HUDI
from type_cases import NESTED, OLD_HUDI_LACKS, SCALARS, Twins, without_null_elements

OPTIONS = {
    "hoodie.table.name": "hudi",
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.precombine.field": "id",
    "hoodie.write.table.version": 6,
    "hoodie.write.auto.upgrade": False,
}


@pytest.fixture
def three_level_spark(spark):
    """Hudi's default layout for lists has no place for a null element."""
    name = "parquet.avro.write-old-list-structure"
    spark.evaluate("spark._jsc.hadoopConfiguration().set(name, 'false')", name=name)
    yield spark
    spark.evaluate("spark._jsc.hadoopConfiguration().unset(name)", name=name)


@pytest.mark.parametrize("session", ["spark", "three_level_spark", "old_spark"])
def test_spark_reads_and_upserts_our_table_of_every_type(db, lake, request, session):
    spark = request.getfixturevalue(session)
    cases = SCALARS + [without_null_elements(case) for case in NESTED]
    if session == "three_level_spark":
        cases = NESTED
    if spark.hudi_version == OLD_HUDI:
        cases = [case for case in cases if case.type not in OLD_HUDI_LACKS]
    twins = Twins(db, cases, f"WITH (location = '{lake}')")
    columns = ", ".join(twins.names)
    samples = {n: n for n in range(16)}
    twins.run("INSERT INTO {t} TABLE samples")

    described = dict(row[:2] for row in spark.sql(f"DESCRIBE {spark.view(lake)}"))
    assert [described[name] for name in twins.names] == [case.spark_type for case in cases]
    twins.assert_stored(spark.read(lake, f"id, {columns}"), samples)

    shifted = f"SELECT id + 13 AS id, {columns} FROM {spark.view(lake)} WHERE id < 8"
    spark.write(lake, shifted, OPTIONS)
    db.execute("DELETE FROM heap WHERE id >= 13")
    db.execute(f"INSERT INTO heap SELECT id + 13, {columns} FROM samples WHERE id < 8")
    samples |= {n + 13: n for n in range(8)}
    twins.assert_alike()

    twins.run(
        "INSERT INTO {t} SELECT id + 18, {columns} FROM samples WHERE id < 6"
        " ON CONFLICT (id) DO UPDATE SET ({columns}) = ({excluded})"
    )
    samples |= {n + 18: n for n in range(6)}
    twins.assert_alike()
    twins.assert_stored(spark.read(lake, f"id, {columns}"), samples)


# An expression of Spark's, the inferred type, its text, a new value's text, and what Spark finds.
SPARKS_COLUMNS = [
    ("array(1, 2)", "integer[]", "{1,2}", "{3}", [3]),
    ("array(1.50)", "numeric(3,2)[]", "{1.50}", "{}", []),
    ("array(array('a'), array())", "jsonb", '[["a"], []]', '[[], ["é"]]', [[], ["é"]]),
    ("map('k', 1L, 'n', null)", "jsonb", '{"k": 1, "n": null}', '{"z": null}', {"z": None}),
    (
        "named_struct('on', date '2024-02-29', 'cost', 1.5, 'tags', map('a', array(0.5D)))",
        "jsonb",
        '{"on": "2024-02-29", "cost": 1.5, "tags": {"a": [0.5]}}',
        '{"on": "1999-12-31", "cost": -2.0, "tags": {}}',
        {"on": dt.date(1999, 12, 31), "cost": Decimal("-2.0"), "tags": {}},
    ),
    (
        "array(named_struct('at', timestamp '2024-01-02 03:04:05.000006Z', 'raw', x'00ff'))",
        "jsonb",
        json.dumps([{"at": "2024-01-02T03:04:05.000006+00:00", "raw": "\\x00ff"}]),
        json.dumps([{"at": "1970-01-01T00:00:00+00:00", "raw": "\\x01"}]),
        [{"at": dt.datetime(1970, 1, 1, tzinfo=dt.UTC), "raw": b"\x01"}],
    ),
]


@pytest.mark.parametrize(
    ("session", "operation"),
    [("spark", "upsert"), ("spark", "bulk_insert"), ("old_spark", "upsert")],
)
def test_we_read_and_upsert_sparks_nested_columns(db, lake, request, session, operation):
    spark = request.getfixturevalue(session)
    columns = SPARKS_COLUMNS if session == "spark" else [SPARKS_COLUMNS[0], *SPARKS_COLUMNS[3:]]
    expressions, types, old_texts, new_texts, found = zip(*columns, strict=True)
    names = [f"c{i}" for i in range(len(columns))]
    select = ", ".join(f"{e} AS {name}" for e, name in zip(expressions, names, strict=True))
    options = OPTIONS | {"hoodie.datasource.write.operation": operation}
    spark.write(lake, f"SELECT id, {select} FROM range(0, 3, 1, 1)", options)
    original = spark.read(lake, ", ".join(names), where="id = 0")[0]

    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{lake}')")
    inferred = db.execute(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = 't'::regclass AND attnum > 1 ORDER BY attnum"
    )
    assert tuple(name for (name,) in inferred) == types
    texts = f"SELECT {', '.join(f'{name}::text' for name in names)} FROM t ORDER BY id"
    assert db.execute(texts).fetchall() == [old_texts] * 3

    with pytest.raises(psycopg.errors.NotNullViolation, match='column "c0"'):
        db.execute("UPDATE t SET c0 = '{NULL}'")
    assignments = ", ".join(f"{name} = excluded.{name}" for name in names)
    for key in (2, 3):
        db.execute(
            f"INSERT INTO t VALUES ({key}{', %s' * len(names)})"
            f" ON CONFLICT (id) DO UPDATE SET {assignments}",
            new_texts,
        )
    spark.write(lake, f"SELECT 3L AS id, {select}", OPTIONS)
    assert db.execute(texts).fetchall() == [old_texts, old_texts, new_texts, old_texts]
    assert sorted(spark.read(lake, f"id, {', '.join(names)}"), key=lambda row: row[0]) == [
        (0, *original),
        (1, *original),
        (2, *found),
        (3, *original),
    ]


def test_files_from_before_spark_widened_a_float(db, lake, spark):
    options = OPTIONS | {"hoodie.datasource.write.partitionpath.field": "id"}
    reals = "(0.1), (1e10), (0.0001), (123456.7), (-3.4e38), (1e-45)"
    spark.write(
        lake,
        "SELECT int(row_number() OVER (ORDER BY x)) id, float(x) a, float(x) b, double(x) c"
        f" FROM VALUES {reals} AS v(x)",
        options,
    )
    spark.write(lake, "SELECT 0 id, 0.1D a, 'b' b, 'c' c", options)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{lake}')")

    found = db.execute("SELECT id, a, b, c FROM t ORDER BY id").fetchall()
    assert found == sorted(spark.read(lake, "id, a, b, c"))
    assert db.execute("SELECT count(*) FROM t WHERE a = 0.1").fetchone() == (2,)
