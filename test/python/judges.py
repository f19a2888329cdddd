"""Reads a Hudi table with other engines, and compares what they see with a heap table."""

from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiTable

# By PostgreSQL's type: an expression for the exact value that a reader should find, and its type.
MICROSECONDS = "(extract(epoch FROM {}) * 1000000)::bigint"
STORED_AS = {
    "real": ("{}::float8", pa.float32()),
    "date": ("{} - date '1970-01-01'", pa.date32()),
    "timestamp without time zone": (MICROSECONDS, pa.timestamp("us")),
    "timestamp with time zone": (MICROSECONDS, pa.timestamp("us", "UTC")),
    "uuid": ("{}::text", pa.string()),
    "json": ("{}::text", pa.string()),
    "jsonb": ("{}::text", pa.string()),
}


def live_files(db, table):
    return [Path(path) for (path,) in db.execute("SELECT path FROM hudi_files(%s)", [table])]


def read_with_pyarrow(files):
    return [pq.ParquetFile(path, page_checksum_verification=True).read() for path in files]


def read_with_duckdb(files):
    if not files:
        return []
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        relation = connection.read_parquet(list(map(str, files)), hive_partitioning=False)
        return [relation.to_arrow_table()]


def read_with_hudi_rs(location):
    return HudiTable(str(location)).read()


def exact(row):
    """A form in which NaN equals itself and the two zeros differ."""
    return tuple(value if isinstance(value, Decimal) else repr(value) for value in row)


def plain_values(array, name, type_name):
    """Times become numbers, since Python's own cannot hold every year."""
    if type_name in STORED_AS:
        assert array.type == STORED_AS[type_name][1], f"column {name} is read as {array.type}"
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.int32() if pa.types.is_date32(array.type) else pa.int64())
    return array.to_pylist()


def difference(expected, found):
    """A few of the rows that two multisets do not share; empty if they are equal."""
    expected, found = Counter(expected), Counter(found)
    return "".join(
        f"\n{label} {rows.total()} rows, such as:" + "".join(f"\n  {r}" for r in list(rows)[:3])
        for label, rows in (("missing", expected - found), ("unexpected", found - expected))
        if rows
    )


def assert_readers_agree(db, table, location, heap_table):
    """pyarrow, DuckDB and hudi-rs must each find the heap table's rows in the Hudi table."""
    columns = db.execute(
        "SELECT attname, atttypid::regtype::text FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [heap_table],
    ).fetchall()
    outputs = ", ".join(STORED_AS.get(kind, ["{}"])[0].format(name) for name, kind in columns)
    expected = [exact(row) for row in db.execute(f"SELECT {outputs} FROM {heap_table}")]
    files = live_files(db, table)
    for reader, parts in {
        "pyarrow": read_with_pyarrow(files),
        "DuckDB": read_with_duckdb(files),
        "hudi-rs": read_with_hudi_rs(location),
    }.items():
        found = []
        for part in parts:
            values = [plain_values(part[name], name, kind) for name, kind in columns]
            found += map(exact, zip(*values, strict=True))
        wrong = difference(expected, found)
        assert not wrong, f"{reader} disagrees with the heap:{wrong}"
