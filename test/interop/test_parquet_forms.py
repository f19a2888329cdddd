"""Spark and Hudi judge how src/parquet/ treats nested columns and Spark's older layouts."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, Projection
from parquet_inspect import check_file

ROWS = 300
SCHEMA = (
    "id long, tags array<string>, grid array<array<int>>, attrs map<string,array<long>>,"
    " points array<struct<x:int,y:int>>, place struct<name:string,codes:array<int>>"
)
COLUMNS = "id, tags, grid, attrs, points, place"
HUDI_OPTIONS = {
    "hoodie.table.name": "nested",
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.precombine.field": "id",
    "hoodie.parquet.page.size": 256,
}
OLD_LISTS = "parquet.avro.write-old-list-structure"


def nested_row(key, turn=0):
    n = key + turn
    if n % 7 == 0:
        return key, None, None, None, None, None
    numbers = list(range(n, n + n % 4))
    return (
        key,
        [f"tag {number % 5}" for number in numbers],
        [numbers[:size] for size in range(n % 3)],
        {f"key {number}": numbers if number % 2 else None for number in numbers},
        [{"x": number if number % 3 else None, "y": n} for number in numbers],
        {"name": None if n % 5 == 0 else f"place {n}", "codes": numbers},
    )


def with_null_elements(key):
    place = {"name": "", "codes": [None, 1]}
    return key, [None, "a"], [None, [None]], {"k": [None]}, [None, {"x": None, "y": 0}], place


def items_of(column, value):
    """From what Spark gives to what Column.encode() takes."""
    if value is None or not column.children:
        return value.encode() if isinstance(value, str) else value
    if column.kind == Kind.MAP:
        value = [part for pair in value.items() for part in pair]
    elif column.kind == Kind.STRUCT:
        value = [value[child.name] for child in column.children]
    children = column.children
    return [items_of(children[i % len(children)], item) for i, item in enumerate(value)]


def by_column(columns, rows):
    return {
        column.name: [column.encode(items_of(column, value)) for value in values]
        for column, values in zip(columns, zip(*rows, strict=True), strict=True)
    }


def nullable_throughout(column, is_key=False):
    children = (
        nullable_throughout(child, column.kind == Kind.MAP and i == 0)
        for i, child in enumerate(column.children)
    )
    return column._replace(nullable=not is_key, children=tuple(children))


class NestedTable:
    """A Hudi table of Spark's, whose newest base file we replace with a spliced one."""

    def __init__(self, spark, location, operation):
        self.spark, self.location = spark, location
        self.model = {}
        self.spark_writes([nested_row(key) for key in range(ROWS)], operation)

    def newest_file(self):
        return max(self.location.glob("*.parquet"), key=lambda path: path.stem.split("_")[-1])

    def spark_writes(self, rows, operation="upsert"):
        options = HUDI_OPTIONS | {"hoodie.datasource.write.operation": operation}
        self.spark.write(self.location, rows, options, schema=SCHEMA)
        self.model.update((row[0], row) for row in rows)
        self.check()

    def we_splice(self, rows, deleted, project):
        path = self.newest_file()
        avro = pq.read_metadata(path).metadata.get(b"parquet.avro.schema")
        columns, keys = ours.read(path).columns, pq.read_table(path)["id"].to_pylist()
        columns = [nullable_throughout(column) for column in columns] if project else columns
        rows = sorted(rows, key=lambda row: keys.index(row[0]))
        places = [keys.index(row[0]) for row in rows]
        updates = {name: (places, new) for name, new in by_column(columns[-6:], rows).items()}
        source = Projection(path, columns) if project else path
        spliced, footer = self.location.parent / "spliced", {"parquet.avro.schema": avro}
        edit = Edit(updates, deleted=[keys.index(deleted)])
        stats = ours.splice(spliced, source, columns, [edit], [], footer, page_rows=100)
        check_file(spliced)
        spliced.replace(path)
        path.with_name(f".{path.name}.crc").unlink(missing_ok=True)
        self.model.update((row[0], row) for row in rows)
        del self.model[deleted]
        self.check()
        return stats

    def check(self):
        expected = sorted(self.model.values())
        assert sorted(self.spark.read(self.location, COLUMNS)) == expected
        path = self.newest_file()
        scan = self.spark.scan(f"SELECT {COLUMNS} FROM {self.spark.view(path, source='parquet')}")
        assert scan.vectorised and sorted(scan.rows) == expected
        contents = ours.read(path)
        table = pq.read_table(path)
        assert contents.values == {c.name: c.from_arrow(table[c.name]) for c in contents.columns}


@pytest.mark.parametrize("engine", ["spark", "old_spark"])
@pytest.mark.parametrize("operation", ["insert", "bulk_insert"])
def test_hudi_merges_into_spliced_nested_columns(request, tmp_path, engine, operation):
    table = NestedTable(request.getfixturevalue(engine), tmp_path / "table", operation)
    stats = table.we_splice([nested_row(5, 1), nested_row(6, 1)], deleted=8, project=False)
    assert stats.pages_copied > 0
    table.spark_writes([nested_row(20, 2)])
    table.we_splice([nested_row(30, 3)], deleted=31, project=True)
    table.spark_writes([nested_row(40, 4)])
    table.we_splice([with_null_elements(50)], deleted=51, project=True)
    # Hudi cannot write null elements, its own included, unless Hadoop's settings say this.
    table.spark.evaluate("spark._jsc.hadoopConfiguration().set(name, 'false')", name=OLD_LISTS)
    try:
        table.spark_writes([nested_row(60, 5)])
    finally:
        table.spark.evaluate("spark._jsc.hadoopConfiguration().unset(name)", name=OLD_LISTS)


@pytest.mark.parametrize(
    "settings",
    [
        {"spark.sql.parquet.outputTimestampType": "INT96"},
        {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MILLIS"},
        {"spark.sql.parquet.writeLegacyFormat": True, "parquet.writer.version": "v2"},
        {
            "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
            "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        },
    ],
)
def test_spark_reads_its_own_layouts_after_a_splice(spark, tmp_path, settings):
    days = [date(1, 1, 1), date(1582, 10, 4), date(1582, 10, 15), date(2024, 2, 29)]
    days += [
        date(year, 3, 1) - timedelta(back) for year in range(100, 1600, 100) for back in (0, 1)
    ]
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    rows = [
        (
            n,
            day,
            epoch + timedelta(milliseconds=(n - 9) * 10**11 + n),
            Decimal(n - 9) / 4,
            [n, None],
        )
        for n, day in enumerate(days)
    ]
    schema = "id int, day date, at timestamp, price decimal(12,2), list array<smallint>"
    spark.set({"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED"} | settings)
    query = f"SELECT /*+ COALESCE(1) */ * FROM {spark.rows_view(rows, schema)}"
    bloom = {"parquet.bloom.filter.enabled#id": True}
    spark.write(tmp_path / "a", query, bloom, source="parquet")
    (source,) = (tmp_path / "a").glob("*.parquet")

    contents = ours.read(source)
    plain = [
        (
            n,
            (day - epoch.date()).days,
            (at - epoch) // timedelta(microseconds=1),
            price * 100,
            list_,
        )
        for n, day, at, price, list_ in rows
    ]
    assert contents.values == by_column(contents.columns, plain)

    key = Column("id", Kind.INT32)
    appended = contents.values | {"id": [key.encode(1000 + n) for n in range(len(rows))]}
    edit = Edit(deleted=[0], appended=appended, appended_count=len(rows))
    ours.splice(tmp_path / "b.parquet", source, contents.columns, [edit])
    expected = rows[1:] + [(1000 + row[0], *row[1:]) for row in rows]
    assert spark.read(tmp_path / "b.parquet", source="parquet") == expected

    # Spark's filter, which has no length in the footer, now covers the new keys and little else.
    view = spark.view(tmp_path / "b.parquet", source="parquet")
    assert spark.scan(f"SELECT id FROM {view} WHERE id = 1003").rows == [(1003,)]
    assert spark.scan(f"SELECT id FROM {view} WHERE id = 500").rows_decoded == 0
