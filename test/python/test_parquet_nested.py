"""Seeded random nested schemas, written by pyarrow and by us, then read, spliced and damaged."""

import random
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, Projection, ToolError
from parquet_inspect import ParquetLayout, check_file, column_pages

LEAVES = {
    pa.bool_(): lambda n: n % 2 == 0,
    pa.int8(): lambda n: n % 256 - 128,
    pa.int32(): lambda n: n - 5,
    pa.int64(): lambda n: (n - 5) * 10**13,
    pa.uint32(): lambda n: 2**32 - 1 - n,
    pa.uint64(): lambda n: 2**64 - 1 - n,
    pa.float64(): lambda n: n / 8,
    pa.string(): lambda n: "é" * (n % 3) + str(n or ""),
    pa.binary(3): lambda n: n.to_bytes(3),
    pa.decimal128(7, 2): lambda n: Decimal(n - 5) / 4,
    pa.decimal128(25, 0): lambda n: Decimal(5 - n) * 10**19,
    pa.date32(): lambda n: n - 5,
    pa.time32("ms"): lambda n: n,
    pa.timestamp("ms", "UTC"): lambda n: n - 5,
    pa.timestamp("ns"): lambda n: (n - 5) * 1000,
}
CODECS = ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]
ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def random_field(rng, name, depth):
    shape = rng.choice(["leaf", "list", "map", "struct"]) if depth else "leaf"
    if shape == "leaf":
        kind = rng.choice(list(LEAVES))
    elif shape == "list":
        kind = pa.list_(random_field(rng, "element", depth - 1))
    elif shape == "map":
        kind = pa.map_(pa.string(), random_field(rng, "value", depth - 1))
    else:
        kind = pa.struct(random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3)))
    return pa.field(name, kind, nullable=rng.random() < 0.7)


def random_value(rng, field, distinct):
    kind = field.type
    if field.nullable and rng.random() < 0.15:
        return None
    if pa.types.is_map(kind):
        return [(f"k{i}", random_value(rng, kind.item_field, distinct)) for i in length(rng)]
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_field, distinct) for _ in length(rng)]
    if pa.types.is_struct(kind):
        return {child.name: random_value(rng, child, distinct) for child in kind}
    return LEAVES[kind](rng.randrange(distinct))


def length(rng):
    return range(rng.choice([0, 1, 1, 2, 5]))


def random_table(rng, schema, rows):
    distinct = [rng.choice([3, 10_000]) for _ in schema]
    columns = [
        pa.array([random_value(rng, field, count) for _ in range(rows)], field.type)
        for field, count in zip(schema, distinct, strict=True)
    ]
    return pa.table(columns, schema=schema)


def write_in_random_style(rng, table, path, seed):
    pq.write_table(table, path)
    leaves = list(pq.ParquetFile(path).schema)
    indexed = [leaf.path for leaf in leaves if rng.random() < 0.4]
    pq.write_table(
        table,
        path,
        compression=CODECS[seed % len(CODECS)],
        data_page_version=["1.0", "2.0"][seed // len(CODECS) % 2],
        use_dictionary=indexed,
        column_encoding={
            leaf.path: rng.choice(ENCODINGS[leaf.physical_type])
            for leaf in leaves
            if leaf.path not in indexed
        },
        dictionary_pagesize_limit=500,
        write_page_index=rng.random() < 0.5,
        write_batch_size=20,
        data_page_size=300,
        store_schema=False,
    )


def values_of(columns, table):
    return {column.name: column.from_arrow(table[column.name]) for column in columns}


def assert_holds(path, columns, expected):
    assert values_of(columns, pq.ParquetFile(path).read()) == expected
    assert ours.read(path).values == expected


def random_edit(rng, schema, columns, model):
    """Applies the edit to the model too."""
    count = len(model[columns[0].name])
    deleted = sorted(rng.sample(range(count), rng.choice([0, 1, 30])))
    edit = Edit(deleted=deleted, appended_count=rng.choice([0, 1, 70]))
    edit.appended = values_of(columns, random_table(rng, schema, edit.appended_count))
    for name, fresh in values_of(columns, random_table(rng, schema, 25)).items():
        rows = sorted(set(rng.sample(range(count), rng.choice([0, 2, 25]))) - set(deleted))
        same = rng.random() < 0.2
        edit.updates[name] = rows, fresh[: 1 if same else len(rows)]
        changes = {row: fresh[0 if same else i] for i, row in enumerate(rows)}
        kept = [changes.get(r, old) for r, old in enumerate(model[name]) if r not in deleted]
        model[name] = kept + edit.appended[name]
        if rng.random() < 0.05:
            edit.fills[name], model[name] = fresh[0], fresh[:1] * len(model[name])
    return edit


@pytest.mark.parametrize("seed", range(2 * len(CODECS)))
def test_random_schemas_are_read_spliced_and_written(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "first"
    schema = pa.schema(random_field(rng, f"c{i}", i % 4) for i in range(12))
    table = random_table(rng, schema, 200)
    write_in_random_style(rng, table, path, seed)
    columns = ours.read(path).columns
    model = values_of(columns, table)
    assert_holds(path, columns, model)

    for turn in range(3):
        source, path = path, tmp_path / f"turn_{turn}"
        # A projection has narrow integers, and so the columns around them, encoded afresh.
        source = Projection(source, columns) if turn == 2 else source
        ours.splice(path, source, columns, [random_edit(rng, schema, columns, model)], page_rows=40)
        check_file(path)
        assert_holds(path, columns, model)

    ours.write(tmp_path / "new", columns, [model], page_rows=40)
    check_file(tmp_path / "new")
    assert_holds(tmp_path / "new", columns, model)
    by_duckdb = duckdb.read_parquet(str(tmp_path / "new")).to_arrow_table()
    assert values_of(columns, by_duckdb) == model


def test_only_the_leaves_that_change_are_rewritten(tmp_path):
    rows = [{"a": n, "b": [str(n)] * (n % 3), "c": {"d": -n}} for n in range(300)]
    pq.write_table(pa.table({"s": rows}), tmp_path / "a", max_rows_per_page=100)
    (column,) = ours.read(tmp_path / "a").columns
    edit = Edit({"s": ([150], [column.encode([150, [b"x", None], [-150]])])})
    stats = ours.splice(tmp_path / "b", tmp_path / "a", [column], [edit], page_rows=100)
    assert (stats.pages_copied, stats.pages_rewritten) == (8, 1)
    before, after = column_pages(tmp_path / "a"), column_pages(tmp_path / "b")
    assert [name for name in before if before[name] != after[name]] == ["s.b.list.element"]
    rows[150]["b"] = ["x", None]
    assert pq.read_table(tmp_path / "b")["s"].to_pylist() == rows


def test_a_null_is_refused_where_a_part_is_required(tmp_path):
    column = Column("c", Kind.LIST, children=(Column("element", Kind.INT32, nullable=False),))
    with pytest.raises(ToolError, match=r'22000: column "c.list.element" is stored as required'):
        ours.write(tmp_path / "f", [column], [{"c": [column.encode([1, None])]}])


def test_old_lists_do_not_share_a_file_with_new_ones(shared, tmp_path):
    path = shared / "parquet-files/old_list_structure.parquet"
    (old,) = ours.read(path).columns
    for added, leaf in [(Column("n", Kind.INT32), "a.array.array"), (old, "a.list.element.list")]:
        columns, result = [old, added._replace(name="n", nullable=True)], tmp_path / leaf
        ours.splice(result, Projection(path, columns), columns, [Edit()])
        assert check_file(result).chunks[0][0].name.startswith(leaf)
        assert pq.read_table(result).to_pylist() == [{"a": [[1, 2], [3, 4]], "n": None}]


def test_what_cannot_be_read_is_carried_along(tmp_path):
    kind = pa.struct([("id", pa.uuid()), ("huge", pa.decimal256(50))])
    storage = pa.struct([("id", pa.binary(16)), kind.field("huge")])
    rows = [{"id": uuid.UUID(int=n).bytes, "huge": Decimal(10**45 + n)} for n in range(3)]
    table = pa.table({"c": pa.array(rows, storage).cast(kind)})
    pq.write_table(table, tmp_path / "a")
    columns = ours.read(tmp_path / "a").columns
    assert [column.kind for column in columns] == [Kind.OTHER]
    ours.splice(tmp_path / "b", tmp_path / "a", columns, [Edit(deleted=[1], appended_count=1)])
    assert pq.read_table(tmp_path / "b").to_pylist() == table.take([0, 2, None]).to_pylist()


def test_damaged_levels_and_schemas_give_errors(tmp_path):
    """The tool runs under ASan, and any end but a result or a ToolError fails the test."""
    rng, path, errors = random.Random(1), tmp_path / "sound", []
    entry = pa.struct([("a", pa.list_(pa.int32())), ("b", pa.map_(pa.string(), pa.string()))])
    schema = pa.schema([("c", pa.list_(entry))])
    table = random_table(rng, schema, 12)
    pq.write_table(table, path, compression="none", store_schema=False, write_statistics=False)
    sound, columns = path.read_bytes(), ours.read(path).columns
    pages = [page for chunk in ParquetLayout(path).chunks[0] for page in chunk.pages]
    bodies = [page.offset + len(page.raw) - len(page.body) for page in pages]
    footer = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    for turn in range(120):
        data = bytearray(sound)
        at = rng.choice(bodies) + rng.randrange(4, 24) if turn % 2 else footer + rng.randrange(150)
        data[at] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        try:
            if turn % 3:
                ours.read(path)
            else:
                ours.splice(tmp_path / str(turn), Projection(path, columns), columns, [Edit()])
        except ToolError as error:
            errors.append(str(error))
    assert any("has levels that do not fit its field" in error for error in errors)
    assert not any(error.startswith("XX000") for error in errors)
