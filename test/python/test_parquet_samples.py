"""Files from other writers read as pyarrow reads them, and survive splicing."""

import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Edit, Kind
from parquet_inspect import check_file

SAMPLE_COUNT = 39
READ_AS = {
    pa.int8(): pa.int32(),
    pa.int16(): pa.int32(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.null(): pa.int32(),
}


@pytest.fixture
def samples(shared):
    paths = sorted((shared / "parquet-files").glob("*.parquet"))
    assert len(paths) >= SAMPLE_COUNT
    return paths + sorted((shared / "hudi-tables").rglob("*.parquet"))[::12]


def read_table(path):
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()


def assert_same_rows(actual, expected):
    assert actual.schema == expected.schema
    for got, wanted in zip(actual.columns, expected.columns, strict=True):
        if pa.types.is_floating(got.type):
            assert repr(got.to_pylist()) == repr(wanted.to_pylist())
        else:
            assert got.equals(wanted)


def assert_bounds_hold(column, values, all_bounds):
    for bounds in all_bounds:
        covered = [column.decode(value) for value in values[bounds.first_row : bounds.end_row]]
        present = [value for value in covered if value is not None]
        assert bounds.may_have_nulls or len(present) == len(covered)
        assert bounds.may_have_values or not present
        if bounds.range:
            low, high = map(column.decode, bounds.range)
            assert all(low <= value <= high for value in present)


def assert_same_shape(column, field):
    assert column.nullable == field.nullable
    kind = field.type
    if pa.types.is_map(kind):
        assert column.kind == Kind.MAP
        fields = [kind.key_field, kind.item_field]
    elif pa.types.is_nested(kind):
        assert column.kind == (Kind.STRUCT if pa.types.is_struct(kind) else Kind.LIST)
        fields = [kind.field(i) for i in range(kind.num_fields)]
    else:
        assert column.arrow_type == READ_AS.get(kind, kind) or (
            pa.types.is_fixed_size_binary(kind) and column.kind == Kind.BINARY
        )
        fields = []
    for child, child_field in zip(column.children, fields, strict=True):
        assert column.kind != Kind.STRUCT or child.name == child_field.name
        assert_same_shape(child, child_field)


def test_every_column_reads_as_pyarrow_reads_it(samples):
    kinds = set()
    for path in samples:
        contents, table = ours.read(path), read_table(path)
        assert [column.name for column in contents.columns] == table.column_names, path
        for column in contents.columns:
            kinds.add(column.kind)
            values, expected = contents.values[column.name], column.from_arrow(table[column.name])
            if path.name == "int96_from_spark.parquet":
                # pyarrow misreads the year 290000; this is the figure that the file comes with.
                expected[5] = column.encode(9089380393200000000)
            assert_same_shape(column, table.field(column.name))
            if column.kind == Kind.FLOAT:
                assert repr([*map(column.decode, values)]) == repr([*map(column.decode, expected)])
            else:
                assert values == expected, (path, column)
            assert_bounds_hold(column, values, contents.bounds[column.name])
    assert kinds >= set(Kind) - {Kind.TIME, Kind.TIMESTAMPTZ, Kind.DATE, Kind.OTHER}


def test_float_bounds_are_believed_only_with_a_nan_count_of_zero(shared):
    contents = ours.read(shared / "parquet-files/floating_orders_nan_count.parquet")
    column = next(column for column in contents.columns if column.kind == Kind.DOUBLE)
    values = [column.decode(value) for value in contents.values[column.name]]
    outcomes = {
        (any(map(math.isnan, values[bounds.first_row : bounds.end_row])), bool(bounds.range))
        for bounds in contents.bounds[column.name]
    }
    assert outcomes == {(True, False), (False, True)}


def row_counts(path):
    metadata = pq.read_metadata(path)
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


@pytest.mark.parametrize("reencode_all", [False, True])
def test_samples_are_carried_through_unchanged(samples, tmp_path, reencode_all):
    for number, path in enumerate(samples):
        copy = tmp_path / f"{number}_{path.name}"
        edits = [Edit() for _ in row_counts(path)]
        ours.splice(copy, path, ours.read(path).columns, edits, reencode_all=reencode_all)
        check_file(copy)
        assert_same_rows(read_table(copy), read_table(path))
        assert pq.read_metadata(copy).metadata == pq.read_metadata(path).metadata


def test_samples_take_deletes_updates_and_appends(samples, tmp_path):
    for number, path in enumerate(samples):
        contents, table, counts = ours.read(path), read_table(path), row_counts(path)
        if table.num_rows == 0:
            continue
        edits = [Edit(deleted=[r for r in range(n) if r % 997 in (1, 3)]) for n in counts]
        deleted = [r % 997 in (1, 3) for n in counts for r in range(n)]
        rows = [row for row, is_deleted in enumerate(deleted) if not is_deleted]
        donor = min(2, table.num_rows - 1)
        row = {name: [values[donor]] for name, values in contents.values.items()}
        edits[0].updates = {name: ([0], values) for name, values in row.items()}
        edits[-1].appended, edits[-1].appended_count = row, 2
        spliced = tmp_path / f"{number}_{path.name}"
        ours.splice(spliced, path, contents.columns, edits)
        check_file(spliced)
        ours.read(spliced)
        assert_same_rows(read_table(spliced), table.take([donor, *rows[1:], donor, donor]))
