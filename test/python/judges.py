"""Reads a Hudi table with other engines, and compares what they see with a heap table."""

import os
import re
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiTable

import lakes
from log_reader import merged_rows, plain_rows, times_as_numbers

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


def live_files(db, table, kind="base"):
    query = "SELECT path FROM hudi_files(%s) WHERE kind = %s"
    return [lakes.path_of(path) for (path,) in db.execute(query, [table, kind])]


def live_slices(db, table):
    """The base file, or None, and the logs of each file group."""
    slices = {}
    for path, kind, *group in db.execute(
        "SELECT path, kind, partition, file_id FROM hudi_files(%s)", [table]
    ):
        files = slices.setdefault(tuple(group), {"base": [], "log": []})
        files[kind].append(lakes.path_of(path))
    return [(next(iter(files["base"]), None), files["log"]) for files in slices.values()]


def read_with_pyarrow(files):
    return [pq.ParquetFile(path, page_checksum_verification=True).read() for path in files]


def read_with_duckdb(files):
    if not files:
        return []
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        relation = connection.read_parquet(list(map(os.fspath, files)), hive_partitioning=False)
        return [relation.to_arrow_table()]


def read_with_hudi_rs(location):
    return HudiTable(str(location), lakes.store.hudi_rs_options if lakes.store else None).read()


def exact(row):
    """A form in which NaN equals itself and the two zeros differ."""
    return tuple(value if isinstance(value, Decimal) else repr(value) for value in row)


def plain_values(array, name, type_name):
    if type_name in STORED_AS:
        assert array.type == STORED_AS[type_name][1], f"column {name} is read as {array.type}"
    return times_as_numbers(array).to_pylist()


def difference(expected, found):
    """A few of the rows that two multisets do not share; empty if they are equal."""
    expected, found = Counter(expected), Counter(found)
    return "".join(
        f"\n{label} {rows.total()} rows, such as:" + "".join(f"\n  {r}" for r in list(rows)[:3])
        for label, rows in (("missing", expected - found), ("unexpected", found - expected))
        if rows
    )


def ordering_field(location):
    properties = lakes.path_of(f"{location}/.hoodie/hoodie.properties").read_text()
    found = re.search(r"^hoodie.table.(?:precombine.field|ordering.fields)=(\w+)", properties, re.M)
    return found and found[1]


def merged_with_logs(slices, read_files, location):
    for base, logs in slices:
        rows = [row for part in read_files([base] if base else []) for row in plain_rows(part)]
        yield from merged_rows((base, rows), logs, ordering_field(location))


def assert_readers_agree(db, table, location, heap_table):
    """pyarrow, DuckDB and hudi-rs must each find the heap table's rows in the Hudi table.

    Where there are logs, log_reader merges them with pyarrow's rows, and the others are left out.
    """
    columns = db.execute(
        "SELECT attname, atttypid::regtype::text FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [heap_table],
    ).fetchall()
    outputs = ", ".join(STORED_AS.get(kind, ["{}"])[0].format(name) for name, kind in columns)
    expected = [exact(row) for row in db.execute(f"SELECT {outputs} FROM {heap_table}")]
    slices = live_slices(db, table)
    if any(logs for _, logs in slices):
        rows = merged_with_logs(slices, read_with_pyarrow, location)
        wrong = difference(expected, (exact(row[name] for name, _ in columns) for row in rows))
        assert not wrong, f"the merged logs disagree with the heap:{wrong}"
        return
    files = [base for base, _ in slices]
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
