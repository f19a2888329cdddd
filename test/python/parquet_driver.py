"""Reads, writes and splices Parquet files with our code, through test/tools/parquet_tool.c.

A value is the bytes that src/base/value_type.h describes, or None.
"""

import io
import struct
import subprocess
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate, cycle, pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from parquet_inspect import ordered_values

TOOL = Path(__file__).resolve().parents[2] / "build/tools/parquet_tool"
COMPRESSIONS = ["snappy", "zstd", "lz4", "gzip", "none"]

Command = IntEnum("Command", "END READ CREATE LIKE WRITE SPLICE SET_KEY FINISH PROBE", start=0)
Kind = IntEnum(
    "Kind",
    "BOOLEAN INT32 INT64 FLOAT DOUBLE DECIMAL STRING BINARY DATE TIMESTAMP TIMESTAMPTZ TIME"
    " LIST MAP STRUCT OTHER",
    start=0,
)
ARROW_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.INT32: pa.int32(),
    Kind.INT64: pa.int64(),
    Kind.FLOAT: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.STRING: pa.string(),
    Kind.BINARY: pa.binary(),
    Kind.DATE: pa.date32(),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
    Kind.TIME: pa.time64("us"),
}
NULL_ITEM = b"\xff" * 4


def plain_values(array):
    """A column as Column.encode() takes it. Times become microseconds."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind, valid = array.type, array.is_valid().to_pylist()
    if pa.types.is_struct(kind):
        rows = map(list, zip(*map(plain_values, array.flatten()), strict=True))
    elif pa.types.is_nested(kind):
        items = plain_values(array.values)
        rows = (items[start:end] for start, end in pairwise(array.offsets.to_pylist()))
        rows = ([x for pair in row for x in pair] if pa.types.is_map(kind) else row for row in rows)
    elif hasattr(kind, "unit"):
        nanoseconds = {"ms": 10**6, "us": 1000, "ns": 1}[kind.unit]
        rows = (number and number * nanoseconds // 1000 for number in ordered_values(array))
    elif kind == pa.uuid():
        rows = (str(value).encode() for value in array.to_pylist())
    elif isinstance(kind, pa.BaseExtensionType):
        rows = plain_values(array.storage)
    elif kind == pa.float16():
        rows = array.cast(pa.float32()).to_pylist()
    else:
        rows = ordered_values(array) or array.to_pylist()
    return [row if is_valid else None for row, is_valid in zip(rows, valid, strict=True)]


class ToolError(Exception):
    """A clean failure: a SQLSTATE and a message."""


class Column(NamedTuple):
    name: str
    kind: Kind
    precision: int = 0
    scale: int = 0
    nullable: bool = True
    children: tuple = ()

    @property
    def arrow_type(self):
        return ARROW_TYPES.get(self.kind) or pa.decimal128(self.precision, self.scale)

    @property
    def width(self):
        if self.kind == Kind.DECIMAL:
            return ((10**self.precision).bit_length() + 8) // 8
        if self.kind in (Kind.STRING, Kind.BINARY, Kind.OTHER) or self.children:
            return 0
        return max(self.arrow_type.bit_width // 8, 1)

    def encode(self, value):
        """From a number or bytes, as parquet_inspect.ordered_values() gives them.

        A nested value is a list of its items: elements, fields, or keys and values in turn.
        """
        if value is not None and self.children:
            items = (child.encode(item) for child, item in zip(cycle(self.children), value))
            return b"".join(NULL_ITEM if item is None else pack(item) for item in items)
        if value is None or self.width == 0:
            return value
        if self.kind in (Kind.FLOAT, Kind.DOUBLE):
            return struct.pack("<f" if self.width == 4 else "<d", value)
        order = "big" if self.kind == Kind.DECIMAL else "little"
        return int(value).to_bytes(self.width, order, signed=True)

    def decode(self, value):
        if value is None or self.width == 0:
            return value
        if self.kind in (Kind.FLOAT, Kind.DOUBLE):
            return struct.unpack("<f" if self.width == 4 else "<d", value)[0]
        return int.from_bytes(value, "big" if self.kind == Kind.DECIMAL else "little", signed=True)

    def from_arrow(self, array):
        return [self.encode(value) for value in plain_values(array)]

    def to_arrow(self, values):
        numbers = [self.decode(value) for value in values]
        if self.kind == Kind.DECIMAL:
            wide = [None if n is None else n.to_bytes(16, "little", signed=True) for n in numbers]
            return pa.array(wide, pa.binary(16)).view(self.arrow_type)
        if self.kind == Kind.BOOLEAN:
            return pa.array(numbers, pa.int8()).cast(pa.bool_())
        return pa.array(numbers, self.arrow_type)


class Bounds(NamedTuple):
    first_row: int
    end_row: int
    may_have_nulls: bool
    may_have_values: bool
    range: tuple[bytes, bytes] | None


class Contents(NamedTuple):
    columns: list[Column]
    values: dict[str, list]  # without the columns of Kind.OTHER
    bounds: dict[str, list[Bounds]]  # of each chunk, followed by those of its pages


class Stats(NamedTuple):
    rows: int
    bytes: int
    pages_copied: int
    pages_rewritten: int
    changes_schema: int


class Projection(NamedTuple):
    """Stands wherever the path of a file to read does."""

    path: Path
    columns: list[Column]
    missing: dict | None = None
    hidden: tuple = ()


@dataclass
class Edit:
    """Of one row group. A list of one value stands for that value in all its rows."""

    updates: dict[str, tuple[list[int], list]] = field(default_factory=dict)
    fills: dict[str, bytes | None] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    appended: dict[str, list] = field(default_factory=dict)
    appended_count: int = 0


def pack(*items):
    """Numbers, lists of numbers, bytes and text."""
    parts = []
    for item in items:
        if isinstance(item, int):
            parts.append(struct.pack("<I", item))
        elif isinstance(item, list):
            parts.append(struct.pack(f"<I{len(item)}I", 4 * len(item), *item))
        else:
            data = item if isinstance(item, bytes) else str(item).encode()
            parts += [struct.pack("<I", len(data)), data]
    return b"".join(parts)


def pack_vector(column, values):
    stored = [bytes(column.width) if value is None else value for value in values]
    ends = [] if column.width else list(accumulate(map(len, stored)))
    return pack(column.width, bytes(value is None for value in values), b"".join(stored), ends)


def pack_vectors(columns, values):
    return b"".join(pack_vector(column, values.get(column.name, [None])) for column in columns)


def pack_edit(columns, row_group, edit):
    request = pack(Command.SPLICE, row_group)
    for column in columns:
        rows, values = edit.updates.get(column.name, ([], []))
        is_filled = column.name in edit.fills
        request += pack(is_filled, rows)
        request += pack_vector(column, [edit.fills[column.name]] if is_filled else values)
    request += pack(edit.deleted, edit.appended_count)
    return request + (pack_vectors(columns, edit.appended) if edit.appended_count else b"")


def pack_options(compression="snappy", page_rows=4096, reencode_all=False, bloom=()):
    return pack(COMPRESSIONS.index(compression), page_rows, reencode_all, len(bloom), *bloom)


def pack_columns(columns):
    packed = (pack(*column[:-1]) + pack_columns(column.children) for column in columns)
    return pack(len(columns)) + b"".join(packed)


def pack_source(source):
    path, columns, missing, hidden = source if isinstance(source, tuple) else Projection(source, [])
    request = pack(path) + pack_columns(columns)
    for column in columns:
        request += pack_vector(column, [(missing or {}).get(column.name)])
        request += pack(column.name in hidden)
    return request


class Reply(io.BytesIO):
    def number(self):
        return struct.unpack("<I", self.read(4))[0]

    def bytes(self):
        return self.read(self.number())

    def column(self):
        name, kind = self.bytes().decode(), Kind(self.number())
        details = self.number(), self.number(), bool(self.number())
        return Column(name, kind, *details, tuple(self.column() for _ in range(self.number())))

    def bounds(self, first_row):
        end_row = first_row + self.number()
        nulls, values, has_range = (bool(self.number()) for _ in range(3))
        limits = self.bytes(), self.bytes()
        return Bounds(first_row, end_row, nulls, values, limits if has_range else None)

    def column_bounds(self, row_groups):
        bounds, row = [], 0
        for _ in range(row_groups):
            bounds.append(self.bounds(row))
            for _ in range(self.number()):
                bounds.append(self.bounds(row))
                row = bounds[-1].end_row
        return bounds

    def vector(self):
        width, nulls, data, ends = self.number(), self.bytes(), self.bytes(), self.bytes()
        edges = range(0, len(data) + 1, width) if width else [0, *memoryview(ends).cast("I")]
        values = [data[start:end] for start, end in pairwise(edges)]
        assert not any(any(value) for value, null in zip(values, nulls, strict=True) if null)
        return [None if null else value for value, null in zip(values, nulls, strict=True)]


def run(request):
    done = subprocess.run(
        TOOL, input=request + pack(Command.END), capture_output=True, timeout=120, check=False
    )
    if done.returncode == 2:
        raise ToolError(done.stderr.decode())
    assert done.returncode == 0, done.stderr.decode()
    return Reply(done.stdout)


def read(path):
    """Verifies the file, and reads all of it."""
    reply = run(pack(Command.READ) + pack_source(path))
    contents = Contents([], {}, {})
    column_count, row_groups = reply.number(), reply.number()
    for _ in range(column_count):
        column = reply.column()
        contents.columns.append(column)
        if column.kind != Kind.OTHER:
            contents.bounds[column.name] = reply.column_bounds(row_groups)
            contents.values[column.name] = reply.vector()
    return contents


def probe(path, column, values):
    """For each value, whether the Bloom filters allow that the file has it."""
    request = pack(Command.PROBE) + pack_source(path) + pack(column.name)
    reply = run(request + pack_vector(column, values))
    return [bool(reply.number()) for _ in values]


def finish(request, columns, row_groups, key_values):
    for values in row_groups:
        request += pack(Command.WRITE, max(map(len, values.values())))
        request += pack_vectors(columns, values)
    for key, value in (key_values or {}).items():
        request += pack(Command.SET_KEY, key, value is None, value or b"")
    reply = run(request + pack(Command.FINISH))
    return Stats(*(reply.number() for _ in Stats._fields))


def write(path, columns, row_groups, key_values=None, **options):
    """Each row group maps names to values."""
    request = pack(Command.CREATE, path) + pack_columns(columns) + pack_options(**options)
    return finish(request, columns, row_groups, key_values)


def splice(path, source, columns, edits, row_groups=(), key_values=None, **options):
    """Takes an edit for each row group of the source, and then new row groups."""
    request = pack(Command.LIKE, path) + pack_source(source) + pack_options(**options)
    request += b"".join(pack_edit(columns, number, edit) for number, edit in enumerate(edits))
    return finish(request, columns, row_groups, key_values)
