"""Stored forms other than our own are converted both ways, with pyarrow as the judge."""

import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, Projection, ToolError
from parquet_inspect import check_file

INT96 = {"use_deprecated_int96_timestamps": True}
AS_INTEGER = {"store_decimal_as_integer": True}
UUIDS = [uuid.UUID(int=n * 0x0123456789ABCDEF0123456789ABCDEF).bytes for n in (0, 1, 200)]

# What is stored, how, the kind that it reads as, and a value of that kind that does not fit.
LAYOUTS = [
    (pa.array([-128, 0, 127], pa.int8()), {}, Kind.INT32, 128),
    (pa.array([0, 1, 65535], pa.uint16()), {}, Kind.INT32, -1),
    (pa.array([0, 2**31, 2**32 - 1], pa.uint32()), {}, Kind.INT64, 2**32),
    (pa.array([0, 2**63, 2**64 - 1], pa.uint64()), {}, Kind.DECIMAL, -1),
    (pa.array([-65504.0, 2**-24, float("inf")]).cast(pa.float16()), {}, Kind.FLOAT, 0.1),
    (pa.array([Decimal("-9.9"), 0, 5], pa.decimal128(2, 1)), AS_INTEGER, Kind.DECIMAL, None),
    (pa.array([1 - 10**11, 0, 5], pa.decimal128(12, 1)), AS_INTEGER, Kind.DECIMAL, None),
    (pa.array([0, 1, 86_399_999], pa.time32("ms")), {}, Kind.TIME, 1),
    (pa.array([0, 1000, 86_399 * 10**9], pa.time64("ns")), {}, Kind.TIME, None),
    (pa.array([-1, 0, 10**14], pa.timestamp("ms", "UTC")), {}, Kind.TIMESTAMPTZ, 1001),
    (pa.array([-1000, 0, 10**18], pa.timestamp("ns")), {}, Kind.TIMESTAMP, 10**16),
    (pa.array([-1000, 0, 10**18], pa.timestamp("ns")), INT96, Kind.TIMESTAMP, None),
    (pa.array([b"\0\0", b"ab", b"\xff\xff"], pa.binary(2)), {}, Kind.BINARY, b"abc"),
    (pa.array(UUIDS, pa.uuid()), {}, Kind.STRING, b"g" * 36),
    (pa.array(["[]", "null", "{}"], pa.json_()), {}, Kind.STRING, None),
    (pa.nulls(3), {}, Kind.INT32, 0),
]


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize(
    ("array", "options", "kind", "misfit"), LAYOUTS, ids=[str(case[0].type) for case in LAYOUTS]
)
def test_a_layout_is_read_and_spliced(tmp_path, array, options, kind, misfit, use_dictionary):
    source, table = tmp_path / "a", pa.table({"c": array.take([0, 1, 2, None] * 3)})
    pq.write_table(table, source, use_dictionary=use_dictionary, max_rows_per_page=4, **options)
    contents = ours.read(source)
    (column,), values = contents.columns, contents.values["c"]
    assert (column.kind, values) == (kind, column.from_arrow(table["c"]))

    edit = Edit({"c": ([0, 1, 3], values[1:4])}, deleted=[2], appended={"c": values[:3]})
    edit.appended_count = 3
    stats = ours.splice(tmp_path / "b", source, [column], [edit], page_rows=4)
    check_file(tmp_path / "b")
    assert stats.pages_copied > 0 or array.type == pa.null()
    assert pq.read_table(tmp_path / "b") == table.take([1, 2, 3, *range(4, 12), 0, 1, 2])
    for bounds in ours.read(tmp_path / "b").bounds["c"][:1]:
        assert bounds.range in (None, (values[0], values[2]))

    if misfit is not None:
        with pytest.raises(ToolError, match=r'22000: .* does not fit column "c", which holds'):
            edit = Edit({"c": ([0], [column.encode(misfit)])})
            ours.splice(tmp_path / "c", source, [column], [edit])


@pytest.mark.parametrize("options", [{}, INT96])
def test_nanoseconds_are_rounded_down_and_survive_a_splice(tmp_path, options):
    table = pa.table({"c": pa.array([-1, 1999, 5], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "a", **options)
    column = Column("c", Kind.TIMESTAMPTZ)
    source = Projection(tmp_path / "a", [column])
    assert ours.read(source).values["c"] == [*map(column.encode, [-1, 1, 0])]
    ours.splice(tmp_path / "b", source, [column], [Edit({"c": ([2], [column.encode(7)])})])
    assert pq.read_table(tmp_path / "b")["c"].cast(pa.int64()).to_pylist() == [-1, 1999, 7000]


def test_milliseconds_that_overflow_are_refused(tmp_path):
    pq.write_table(pa.table({"c": pa.array([2**62], pa.timestamp("ms"))}), tmp_path / "a")
    with pytest.raises(ToolError, match=r'22003: column "c" of file .* out of range'):
        ours.read(tmp_path / "a")


@pytest.mark.parametrize(
    ("keys", "options", "is_refused"),
    [
        ({"org.apache.spark.version": "2.4.8"}, {}, True),
        ({"org.apache.spark.version": "3.0.1"}, {}, False),
        ({"org.apache.spark.version": "3.0.1"}, INT96, True),
        ({"org.apache.spark.version": "3.5.0"}, INT96, False),
        ({"org.apache.spark.legacyINT96": ""}, INT96, True),
        ({"org.apache.spark.legacyINT96": ""}, {}, False),
    ],
)
def test_early_timestamps_in_the_legacy_calendar_are_refused(tmp_path, keys, options, is_refused):
    table = pa.table({"c": pa.array([-(2**52)], pa.timestamp("us"))}, metadata=keys)
    pq.write_table(table, tmp_path / "a", **options)
    if is_refused:
        with pytest.raises(ToolError, match=r"0A000: .* legacy calendar"):
            ours.read(tmp_path / "a")
    else:
        assert ours.read(tmp_path / "a").values["c"] == [Column("", Kind.INT64).encode(-(2**52))]


@pytest.mark.parametrize(
    ("name", "value"),
    [("byte_array_decimal", -9999), ("byte_array_decimal", 128), ("fixed_length_decimal", -1)],
)
def test_decimals_in_bytes_take_any_value_of_their_type(shared, tmp_path, name, value):
    source = shared / f"parquet-files/{name}.parquet"
    (column,) = ours.read(source).columns
    edit = Edit({column.name: ([0], [column.encode(value)])})
    ours.splice(tmp_path / "a", source, [column], [edit])
    assert pq.read_table(tmp_path / "a")[0][:2].to_pylist() == [Decimal(value) / 100, 2]
