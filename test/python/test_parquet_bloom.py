"""Parquet's Bloom filters, against DuckDB's probes and pyarrow's filters."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, Projection, ToolError
from parquet_inspect import check_file

NUMBER = Column("c", Kind.INT64)
TEXT = Column("c", Kind.STRING)
ABSENT = range(10**6, 10**6 + 300)


def encoded(column, numbers):
    return [column.encode(b"%d" % n if column == TEXT else n) for n in numbers]


def duckdb_allows(path, column, number):
    value = f"'{number}'" if column == TEXT else number
    query = f"SELECT NOT bloom_filter_excludes FROM parquet_bloom_probe('{path}', 'c', {value})"
    return duckdb.sql(query).fetchall()[0][0]


def assert_filter_covers(path, column, present):
    """Returns the filter's length."""
    assert all(ours.probe(path, column, encoded(column, present)))
    assert sum(ours.probe(path, column, encoded(column, ABSENT))) < len(ABSENT) * 0.07
    sample = [*present[:5], *present[-5:], *ABSENT[:10]]
    by_duckdb = [duckdb_allows(path, column, number) for number in sample]
    assert ours.probe(path, column, encoded(column, sample)) == by_duckdb
    return check_file(path).chunks[0][0].meta[15]


@pytest.mark.parametrize("column", [NUMBER, TEXT])
def test_a_filter_is_extended_until_it_must_be_rebuilt(tmp_path, column):
    present, path, sizes = list(range(600)), tmp_path / "first", []
    ours.write(path, [column], [{"c": encoded(column, present)}], page_rows=100, bloom=["c"])
    for turn, added in enumerate([0, 10, 10, 3000]):
        new = list(range(len(present), len(present) + added))
        edit = Edit({"c": ([turn], encoded(column, [-1 - turn]))}, appended_count=added)
        edit.appended = {"c": encoded(column, new)}
        present[turn], present[len(present) :] = -1 - turn, new
        source, path = path, tmp_path / str(turn)
        ours.splice(path, source, [column], [edit], page_rows=100)
        sizes.append(assert_filter_covers(path, column, present))
    assert sizes[0] == sizes[2] < 1100 and 4096 < sizes[3] < 8300


def test_a_filter_is_sized_by_distinct_values_and_added_to_copied_pages(tmp_path):
    pq.write_table(pa.table({"c": [1, 2, None] * 5000}), tmp_path / "a")
    stats = ours.splice(tmp_path / "b", tmp_path / "a", [NUMBER], [Edit()], bloom=["c"])
    assert stats.pages_rewritten == 0
    assert assert_filter_covers(tmp_path / "b", NUMBER, [1, 2]) < 64


def test_a_filter_of_pyarrow_follows_a_fill_and_a_change_of_type(tmp_path):
    source, narrow, numbers = tmp_path / "a", Column("c", Kind.INT32), list(range(200))
    table = pa.table({"c": pa.array(numbers, pa.int32())})
    pq.write_table(table, source, bloom_filter_options={"c": {"ndv": 200, "fpp": 0.01}})
    assert sum(ours.probe(source, narrow, encoded(narrow, [*numbers, *ABSENT]))) in range(200, 220)
    assert all(ours.probe(Projection(source, [NUMBER]), NUMBER, encoded(NUMBER, numbers)))

    ours.splice(tmp_path / "b", Projection(source, [NUMBER]), [NUMBER], [Edit()])
    assert_filter_covers(tmp_path / "b", NUMBER, numbers)
    ours.splice(tmp_path / "c", source, [narrow], [Edit(fills={"c": narrow.encode(-5)})])
    assert ours.probe(tmp_path / "c", narrow, encoded(narrow, [-5, 0])) == [True, False]


@pytest.mark.parametrize(
    ("array", "value", "excluded"),
    [
        (pa.array([-0.0]), 0.0, 1.0),
        (pa.array([-float("nan")], pa.float32()), float("nan"), 1.0),
        (pa.array([1001], pa.timestamp("ns")), 1, None),
        (pa.array([5], pa.timestamp("ms")), 5000, 5),
        (pa.array([2**32 - 1], pa.uint32()), 2**32 - 1, 7),
    ],
)
def test_a_probe_finds_equal_values_that_are_stored_as_other_bytes(
    tmp_path, array, value, excluded
):
    path = tmp_path / "a"
    pq.write_table(pa.table({"c": array}), path, bloom_filter_options={"c": {"ndv": 10}})
    (column,) = ours.read(path).columns
    assert ours.probe(path, column, [column.encode(value)]) == [True]
    assert excluded is None or ours.probe(path, column, [column.encode(excluded)]) == [False]


def test_a_filter_without_a_length_is_used_and_kept(shared, tmp_path):
    source = shared / "parquet-files/data_index_bloom_encoding_stats.parquet"
    contents = ours.read(source)
    (column,) = contents.columns
    values = [*contents.values[column.name], b"new"]
    assert ours.probe(source, column, values) == [True] * 14 + [False]
    ours.splice(tmp_path / "a", source, [column], [Edit({column.name: ([0], [b"new"])})])
    assert ours.probe(tmp_path / "a", column, [*values, b"newer"]) == [True] * 15 + [False]


def test_verifying_finds_a_filter_that_lacks_a_value(tmp_path):
    path = tmp_path / "a"
    ours.write(path, [NUMBER], [{"c": encoded(NUMBER, [1, 2])}], bloom=["c"])
    meta, data = check_file(path).chunks[0][0].meta, bytearray(path.read_bytes())
    end = meta[14] + meta[15]
    data[end - 4 : end] = bytes(4)
    path.write_bytes(data)
    with pytest.raises(ToolError, match=r"XX001: .* a value that its Bloom filter lacks"):
        ours.read(path)
