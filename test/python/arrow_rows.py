"""Compares a table's rows, of any type, with those that pyarrow has read."""

import json
import re
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
from psycopg import sql

from judges import difference

MICROSECONDS_IN = {"s": 10**6, "ms": 10**3, "us": 1, "ns": Decimal("0.001")}
MICROSECONDS_IN_400_YEARS = 146097 * 86400 * 10**6


def microseconds(text):
    """Of a time in UTC, whose year may be beyond Python's."""
    year, rest = re.fullmatch(r"(\d+)(-.*?)(?:\+00:00)?", text).groups()
    cycles, year = divmod(int(year) - 1600, 400)
    since = datetime.fromisoformat(f"{year + 1600}{rest}") - datetime(1970, 1, 1)
    return since // timedelta(microseconds=1) + cycles * MICROSECONDS_IN_400_YEARS


def is_bytes(kind):
    return pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind)


def from_arrow(scalar):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        return frozenset((str(pair[0].as_py()), from_arrow(pair[1])) for pair in scalar.values)
    if pa.types.is_list(kind):
        return tuple(map(from_arrow, scalar.values))
    if pa.types.is_struct(kind):
        return frozenset((name, from_arrow(field)) for name, field in scalar.items())
    if pa.types.is_timestamp(kind):
        return scalar.value * MICROSECONDS_IN[kind.unit]
    return repr(float(scalar.as_py())) if pa.types.is_floating(kind) else scalar.as_py()


def from_json(value, kind):
    if value is None:
        return None
    if pa.types.is_map(kind):
        return frozenset((key, from_json(item, kind.item_type)) for key, item in value.items())
    if pa.types.is_list(kind):
        return tuple(from_json(item, kind.value_type) for item in value)
    if pa.types.is_struct(kind):
        return frozenset((name, from_json(item, kind[name].type)) for name, item in value.items())
    if pa.types.is_floating(kind):
        layout = "d" if pa.types.is_float64(kind) else "f"
        return repr(struct.unpack(layout, struct.pack(layout, float(value)))[0])
    if pa.types.is_timestamp(kind):
        return microseconds(value)
    if pa.types.is_date(kind):
        return date.fromisoformat(value)
    return bytes.fromhex(value.removeprefix("\\x")) if is_bytes(kind) else value


def column_names(db, table):
    return [column.name for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]


def table_rows(db, table, schema):
    """A float goes through its text, since jsonb's numbers have only one zero."""
    outputs = sql.SQL(", ").join(
        sql.SQL(
            "to_jsonb({}::text)::text" if pa.types.is_floating(field.type) else "to_jsonb({})::text"
        ).format(sql.Identifier(field.name))
        for field in schema
    )
    db.execute("SET TimeZone = 'UTC'")
    return [
        tuple(
            from_json(json.loads(text or "null", parse_float=Decimal), field.type)
            for text, field in zip(row, schema, strict=True)
        )
        for row in db.execute(sql.SQL("SELECT {} FROM {}").format(outputs, sql.SQL(table)))
    ]


def assert_same_rows(db, table, expected):
    """The table must have the pyarrow table's rows, in those columns and in any order."""
    rows = zip(*(map(from_arrow, column) for column in expected.columns), strict=True)
    wrong = difference(rows, table_rows(db, table, expected.schema))
    assert not wrong, f"{table} differs from what pyarrow reads:{wrong}"
