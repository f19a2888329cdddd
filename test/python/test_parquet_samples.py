"""Files from other writers read as pyarrow reads them, and survive splicing."""

import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Edit, Kind
from parquet_inspect import check_file

SAMPLE_COUNT = 39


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


def test_supported_columns_read_as_pyarrow_reads_them(samples):
    kinds = set()
    for path in samples:
        contents, table = ours.read(path), read_table(path)
        assert len(contents.columns) == pq.read_metadata(path).num_columns, path
        for column in contents.columns:
            kinds.add(column.kind)
            if column.kind == Kind.OTHER:
                continue
            field, values = table.schema.field(column.name), contents.values[column.name]
            narrow = column.kind == Kind.INT32 and field.type in (pa.int8(), pa.int16())
            assert narrow or field.type == column.arrow_type, (path, column)
            assert field.nullable == column.nullable
            assert values == column.from_arrow(table[column.name]), (path, column)
            assert_bounds_hold(column, values, contents.bounds[column.name])
    assert kinds >= set(Kind) - {Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.DATE}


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


def test_samples_lose_deleted_rows_and_gain_appended_ones(samples, tmp_path):
    for number, path in enumerate(samples):
        contents, table, counts = ours.read(path), read_table(path), row_counts(path)
        if table.num_rows == 0:
            continue
        edits = [Edit(deleted=[r for r in range(n) if r % 997 in (1, 3)]) for n in counts]
        kept = [r % 997 not in (1, 3) for n in counts for r in range(n)]
        expected = table.filter(kept)
        if all(column.nullable for column in contents.columns if column.kind == Kind.OTHER):
            edits[-1].appended = {name: values[:1] for name, values in contents.values.items()}
            edits[-1].appended_count = 2
            row = [
                table[field.name][:1] if field.name in contents.values else pa.nulls(1, field.type)
                for field in table.schema
            ]
            expected = pa.concat_tables([expected, *[pa.table(row, schema=table.schema)] * 2])
        spliced = tmp_path / f"{number}_{path.name}"
        ours.splice(spliced, path, contents.columns, edits)
        check_file(spliced)
        ours.read(spliced)
        assert_same_rows(read_table(spliced), expected)


def test_rows_are_not_added_to_a_required_nested_column(shared, tmp_path):
    path = shared / "parquet-files/nonnullable.impala.parquet"
    contents = ours.read(path)
    edit = Edit(appended=contents.values, appended_count=1)
    with pytest.raises(ours.ToolError, match=r'0A000: cannot add rows: column "\w+\..*'):
        ours.splice(tmp_path / "out", path, contents.columns, [edit])
