"""Reading a file under another schema, and writing the next file in that schema."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, Projection, ToolError
from parquet_inspect import check_file, column_pages

MILLIS = 3


@pytest.fixture
def stored(tmp_path):
    def write(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "source", **options)
        return tmp_path / "source"

    return write


def numbers(*names):
    return [Column(name, Kind.INT64) for name in names]


def decoded(source):
    contents = ours.read(source)
    return {c.name: [*map(c.decode, contents.values[c.name])] for c in contents.columns}


def test_names_match_exactly_and_then_ignoring_case(stored):
    path = stored({"a": [1], "A": [2], "Mixed": [3], "b": [4], "gone": [5], "xy": [6], "XY": [7]})
    columns = numbers("A", "mixed", "B", "b", "a", "gone", "new")
    missing = {"gone": columns[0].encode(-1), "new": columns[0].encode(-2)}
    expected = {"A": [2], "mixed": [3], "B": [None], "b": [4], "a": [1], "gone": [-1], "new": [-2]}
    assert decoded(Projection(path, columns, missing, hidden=("gone",))) == expected
    with pytest.raises(ToolError, match=r'42701: file .* differ from "Xy" only in case'):
        ours.read(Projection(path, numbers("Xy")))


@pytest.mark.parametrize(
    ("array", "column", "expected", "has_range"),
    [
        (pa.array([-3, 10], pa.int16()), Column("c", Kind.INT64), [-3, 10], True),
        (pa.array([-3, 10], pa.int32()), Column("c", Kind.DOUBLE), [-3, 10], True),
        (pa.array([-3, 10]), Column("c", Kind.DECIMAL, 22, 2), [-300, 1000], True),
        (pa.array([9, 10]), Column("c", Kind.STRING), [b"9", b"10"], False),
        (
            pa.array([Decimal("-0.5"), Decimal("1.0")]),
            Column("c", Kind.DECIMAL, 30, 3),
            [-500, 1000],
            True,
        ),
        (pa.array([b"a", b"b"]), Column("c", Kind.STRING), [b"a", b"b"], True),
        (pa.array([-3, 10]), Column("c", Kind.TIMESTAMP), [-3, 10], True),
        (pa.array([-3, 10]), Column("c", Kind.TIMESTAMP, MILLIS), [-3000, 10_000], True),
        (pa.array([-3, 10], pa.timestamp("ms")), Column("c", Kind.INT64), [-3, 10], True),
        (pa.array([1, 2], pa.timestamp("ms")), Column("c", Kind.TIMESTAMPTZ), [1000, 2000], True),
        (pa.array([-3, 10], pa.int32()), Column("c", Kind.DATE), [-3, 10], True),
        (pa.array([b"a" * 16] * 2, pa.uuid()), Column("c", Kind.BINARY), [b"a" * 16] * 2, False),
        (pa.nulls(2), Column("c", Kind.STRING), [None, None], False),
    ],
)
def test_values_and_bounds_are_converted(stored, array, column, expected, has_range):
    path = stored({"c": array}, write_page_index=True)
    contents, values = ours.read(Projection(path, [column])), [*map(column.encode, expected)]
    assert contents.values["c"] == values
    assert {b.range for b in contents.bounds["c"]} == {tuple(values) if has_range else None}


@pytest.mark.parametrize(("first", "expected"), [("_hoodie_commit_time", 5_000_000), ("x", 5000)])
def test_a_hudi_table_knows_better_than_a_file_that_it_holds_milliseconds(stored, first, expected):
    path = stored({first: [""], "c": pa.array([5000], pa.timestamp("us", "UTC"))})
    assert decoded(Projection(path, [Column("c", Kind.TIMESTAMPTZ, MILLIS)])) == {"c": [expected]}


def test_a_column_that_does_not_convert_fails_only_when_it_is_opened(stored, tmp_path):
    path = stored({"a": [1], "b": [1.5]})
    columns = numbers("a", "b")
    with pytest.raises(ToolError, match=r'42804: file ".*source" stores column "b" as double'):
        ours.read(Projection(path, columns))
    edit = Edit(fills={"b": columns[1].encode(2)})
    ours.splice(tmp_path / "out", Projection(path, columns), columns, [edit])
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"a": 1, "b": 2}]


def test_fields_within_nested_types_match_by_name(stored, tmp_path):
    entry = pa.struct([("old", pa.int8()), ("At", pa.int64()), ("n", pa.int32()), ("v", pa.null())])
    rows = [[{"old": 1, "At": 2, "n": 3}, None], None, []]
    path = stored({"c": pa.array(rows, pa.list_(entry))})
    fields = (
        Column("n", Kind.DOUBLE),
        Column("new", Kind.STRING),
        Column("at", Kind.TIMESTAMP, MILLIS),
        Column("v", Kind.LIST, children=(Column("element", Kind.DATE),)),
    )
    column = Column("c", Kind.LIST, children=(Column("element", Kind.STRUCT, children=fields),))
    expected = [*map(column.encode, [[[3, None, 2000, None], None], None, []])]
    assert ours.read(Projection(path, [column])).values["c"] == expected
    ours.splice(tmp_path / "out", Projection(path, [column]), [column], [Edit()])
    assert column.from_arrow(pq.read_table(tmp_path / "out")["c"]) == expected


def test_the_next_file_has_the_schema_of_the_projection(tmp_path):
    count, source, result = 10_000, tmp_path / "a", tmp_path / "b"
    fields = [("dropped", pa.int64()), ("narrow", pa.int32()), ("kept", pa.string())]
    fields += [pa.field("required", pa.int64(), False), ("other", pa.decimal256(50))]
    rows = list(range(count))
    table = pa.table([rows, rows, [*map(str, rows)], rows, rows], schema=pa.schema(fields))
    keys = {"org.apache.spark.sql.parquet.row.metadata": "{}", "mine": "stays"}
    sorting = [pq.SortingColumn(0)]
    pq.write_table(table.replace_schema_metadata(keys), source, sorting_columns=sorting)

    text, number = Column("kept", Kind.STRING), Column("", Kind.INT64)
    columns = [text, *numbers("added", "narrow", "required", "default", "set")]
    columns += [Column("other", Kind.OTHER), Column("absent", Kind.OTHER)]
    missing = dict.fromkeys(["default", "set"], number.encode(7))
    updates = {
        "narrow": ([5], [number.encode(2**40)]),
        "required": ([6], [None]),
        "set": ([7, 9000], [None, number.encode(8)]),
    }
    stats = ours.splice(result, Projection(source, columns, missing), columns, [Edit(updates)])
    check_file(result)
    expected = {
        "kept": table["kept"],
        "added": pa.nulls(count, pa.int64()),
        "narrow": [{5: 2**40}.get(row, row) for row in rows],
        "required": [{6: None}.get(row, row) for row in rows],
        "default": [7] * count,
        "set": [{7: None, 9000: 8}.get(row, 7) for row in rows],
        "other": table["other"],
    }
    assert stats.changes_schema and pq.read_table(result) == pa.table(expected)
    assert pq.read_metadata(result).metadata == {b"mine": b"stays"}
    assert not pq.read_metadata(result).row_group(0).sorting_columns
    before, after = column_pages(source), column_pages(result)
    assert {name for name in after if after[name] == before.get(name)} == {"kept", "other"}
    assert sum(map(len, after["added"] + after["default"])) < 400

    again = ours.splice(tmp_path / "c", Projection(result, columns), columns, [Edit()])
    assert (again.changes_schema, again.pages_rewritten) == (False, 0)
