"""Seeded random splices of our files and of pyarrow's, against a model in Python lists."""

import math
import random
from functools import partial
from itertools import pairwise

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind
from parquet_inspect import ParquetLayout, check_file

ROUNDS = 4
FILLED = "file_name"
COLUMNS = [
    *(Column(kind.name.lower(), kind) for kind in ours.ARROW_TYPES),
    *(Column(f"decimal_{p}", Kind.DECIMAL, p, 2) for p in (2, 6, 7, 12, 18, 21, 38)),
    Column("required_int", Kind.INT32, nullable=False),
    Column("required_string", Kind.STRING, nullable=False),
    Column(FILLED, Kind.STRING),
]
NESTED = {
    "list": pa.list_(pa.int32()),
    "struct": pa.struct([("a", pa.string()), ("b", pa.list_(pa.list_(pa.bool_())))]),
    "unsigned": pa.uint64(),
}
CHARACTERS = "ab\x7f\x80\u07ff\ud7ff\uffff\U0010ffff"

PYARROW_STYLES = [
    {},
    {"write_page_index": True, "write_page_checksum": True},
    {"data_page_version": "2.0"},
    {"data_page_version": "2.0", "write_page_index": True, "use_dictionary": False},
    {"write_page_index": True, "dictionary_pagesize_limit": 300},
    {"version": "2.4", "write_statistics": False, "dictionary_pagesize_limit": 300},
    {
        "use_dictionary": False,
        "column_encoding": {
            "boolean": "RLE",
            "int32": "DELTA_BINARY_PACKED",
            "int64": "DELTA_BINARY_PACKED",
            "double": "BYTE_STREAM_SPLIT",
            "string": "DELTA_BYTE_ARRAY",
            "binary": "DELTA_LENGTH_BYTE_ARRAY",
            "required_string": "DELTA_BYTE_ARRAY",
        },
    },
]


def fresh_value(rng, column, allow_nan):
    if column.kind == Kind.BOOLEAN:
        return column.encode(rng.random() < 0.5)
    if column.kind in (Kind.FLOAT, Kind.DOUBLE):
        special = [0.0, -0.0, math.inf, -math.inf, *[math.nan] * allow_nan]
        return column.encode(rng.choice(special) if rng.random() < 0.1 else rng.uniform(-9, 9))
    if column.kind == Kind.TIME:
        return column.encode(rng.randrange(86_400_000_000))
    if column.kind == Kind.STRING:
        return "".join(rng.choices(CHARACTERS, k=rng.choice([0, 3, 9, 40]))).encode()
    if column.kind == Kind.BINARY:
        return b"\xff" * rng.choice([0, 0, 63, 70]) + rng.randbytes(rng.randrange(5))
    limit = 10**column.precision if column.precision else 2 ** (8 * column.width - 1)
    if column.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        limit //= 2**12
    return column.encode(rng.choice([rng.randrange(1 - limit, limit)] * 8 + [1 - limit, limit - 1]))


class Source:
    """Values for one column, with a share of nulls and of repeats that now and then changes."""

    def __init__(self, rng, column):
        self.rng, self.column, self.allow_nan = rng, column, rng.random() < 0.3
        self.common = [self.fresh() for _ in range(rng.choice([1, 3, 20]))]
        self.change_habits()

    def fresh(self):
        return fresh_value(self.rng, self.column, self.allow_nan)

    def change_habits(self):
        self.nulls = self.rng.choice([0, 0, 0.04, 0.5, 1]) * self.column.nullable
        self.repeats = self.rng.choice([0, 0.9, 1, 1])

    def value(self):
        if self.rng.random() < 0.005:
            self.change_habits()
        if self.rng.random() < self.nulls:
            return None
        return self.rng.choice(self.common) if self.rng.random() < self.repeats else self.fresh()

    def values(self, count):
        return [self.value() for _ in range(count)]


def nested_value(rng, kind):
    if rng.random() < 0.15:
        return None
    if pa.types.is_list(kind):
        return [nested_value(rng, kind.value_type) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(kind):
        return {field.name: nested_value(rng, field.type) for field in kind}
    return {pa.string(): str, pa.bool_(): bool}.get(kind, int)(rng.randrange(3) * 7)


def pick_rows(rng, count):
    start = rng.randrange(count)
    return rng.choice(
        [
            [],
            [start],
            list(range(start, min(count, start + rng.randrange(200)))),
            sorted(rng.sample(range(count), count // rng.choice([2, 40]))),
        ]
    )


def stretched(values, count):
    return values * count if len(values) == 1 else values


class Model:
    """Row groups, each of which maps names to lists of values."""

    def __init__(self, seed, nested):
        self.rng = rng = random.Random(seed)
        self.nested = NESTED if nested else {}
        self.sources = {column.name: Source(rng, column) for column in COLUMNS}
        self.groups = [self.new_group(rng.choice([1, 300, 500])) for _ in range(rng.randint(1, 2))]
        for group in self.groups:
            group[FILLED] = [b"first"] * len(group[FILLED])
            for name, kind in self.nested.items():
                group[name] = [nested_value(rng, kind) for _ in group[FILLED]]

    def new_group(self, rows):
        group = {name: source.values(rows) for name, source in self.sources.items()}
        return group | {name: [None] * rows for name in self.nested}

    def random_edit(self, group, fill):
        rng, count = self.rng, len(group[FILLED])
        edit = Edit(fills={FILLED: fill})
        if rng.random() < 0.5:
            edit.deleted = list(range(count)) if rng.random() < 0.1 else pick_rows(rng, count)
        if rng.random() < 0.5:
            edit.appended_count = rng.choice([1, 7, 200])
            edit.appended = {
                name: source.values(rng.choice([1, edit.appended_count, edit.appended_count]))
                for name, source in self.sources.items()
            }
        for column in rng.sample(COLUMNS[:-1], rng.choice([2, len(COLUMNS) - 1])):
            rows = sorted(set(pick_rows(rng, count)) - set(edit.deleted))
            source, same = self.sources[column.name], [group[column.name][row] for row in rows]
            values = rng.choice([same, source.values(1), *[source.values(len(rows))] * 3])
            edit.updates[column.name] = rows, values
            if rng.random() < 0.05:
                edit.fills[column.name] = source.value()
        return edit

    def apply(self, group, edit):
        for name, (rows, values) in edit.updates.items():
            for row, value in zip(rows, stretched(values, len(rows)), strict=True):
                group[name][row] = value
        deleted = set(edit.deleted)
        for name, values in group.items():
            values[:] = [value for row, value in enumerate(values) if row not in deleted]
            values += stretched(edit.appended.get(name, [None]), edit.appended_count)
            if name in edit.fills:
                values[:] = [edit.fills[name]] * len(values)

    def column(self, name):
        return [value for group in self.groups for value in group[name]]

    def arrow_table(self, group):
        fields = [pa.field(c.name, c.arrow_type, c.nullable) for c in COLUMNS]
        arrays = [column.to_arrow(group[column.name]) for column in COLUMNS]
        arrays += [pa.array(group[name], kind) for name, kind in self.nested.items()]
        return pa.table(arrays, schema=pa.schema([*fields, *self.nested.items()]))

    def assert_equal(self, table):
        for column in COLUMNS:
            assert column.from_arrow(table[column.name]) == self.column(column.name), column
        for name in self.nested:
            assert table[name].to_pylist() == self.column(name), name


def assert_untouched_pages_are_kept(before, after, edit, page_rows):
    """Rows keep their numbers under updates, so a page can be found by its first row."""
    for old, new in zip(before, after, strict=True):
        edited = set(edit.updates.get(old.name, ([], []))[0])
        if old.name in edit.fills or not old.offset_index:
            continue
        starts = [location[3] for location in old.offset_index[1]]
        if edited and len(starts) > 4 * (starts[-1] // page_rows + 2):
            continue  # too many small pages
        kept = {
            location[3]: page.raw
            for location, page in zip(new.offset_index[1], new.pages, strict=True)
        }
        for page, (start, end) in zip(old.pages, pairwise([*starts, math.inf]), strict=True):
            if not any(start <= row < end for row in edited):
                assert kept[start] == page.raw, old.name


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


def assert_file_matches(model, path, duck):
    layout = check_file(path)
    model.assert_equal(pq.ParquetFile(path).read())
    model.assert_equal(duck.read_parquet(str(path)).to_arrow_table())
    values = ours.read(path).values
    assert all(values[column.name] == model.column(column.name) for column in COLUMNS)
    return layout


def splice_repeatedly(model, path, duck, options):
    rng, columns, layout = model.rng, ours.read(path).columns, ParquetLayout(path)
    for round_number in range(ROUNDS):
        fill = rng.choice([f"name {round_number}".encode()] * 6 + [b"first", None])
        edits = [model.random_edit(group, fill) for group in model.groups]
        for group, edit in zip(model.groups, edits, strict=True):
            model.apply(group, edit)
        added = [model.new_group(90)] if rng.random() < 0.2 or not model.column(FILLED) else []
        survivors = [number for number, group in enumerate(model.groups) if group[FILLED]]
        model.groups = [model.groups[number] for number in survivors] + added
        source, path = path, path.with_stem(f"round_{round_number}")
        reencode_all = rng.random() < 0.1
        stats = ours.splice(
            path, source, columns, edits, added, reencode_all=reencode_all, **options
        )

        before, layout = layout, assert_file_matches(model, path, duck)
        pages = sum(len(chunk.pages) for group in layout.chunks for chunk in group)
        assert stats[:2] == (len(model.column(FILLED)), path.stat().st_size)
        assert stats.pages_copied + stats.pages_rewritten == pages
        assert not reencode_all or stats.pages_copied == 0
        for number, chunks in zip(survivors, layout.chunks, strict=False):
            edit = edits[number]
            if not (reencode_all or edit.deleted or edit.appended_count):
                old = before.chunks[number]
                assert_untouched_pages_are_kept(old, chunks, edit, options["page_rows"])


@pytest.mark.parametrize("seed", range(len(ours.COMPRESSIONS)))
def test_splicing_our_files(seed, tmp_path, duck):
    model, path = Model(seed, nested=False), tmp_path / "first.parquet"
    options = {"compression": ours.COMPRESSIONS[seed % 5], "page_rows": [50, 64, 257][seed % 3]}
    ours.write(path, COLUMNS, model.groups, **options)
    assert_file_matches(model, path, duck)
    splice_repeatedly(model, path, duck, options)


@pytest.mark.parametrize("seed", range(len(PYARROW_STYLES)))
def test_splicing_pyarrow_files(seed, tmp_path, duck):
    model, path = Model(seed + 1000, nested=True), tmp_path / "first.parquet"
    tables = [model.arrow_table(group) for group in model.groups]
    with pq.ParquetWriter(
        path,
        tables[0].schema,
        compression=ours.COMPRESSIONS[seed % 5],
        write_batch_size=35,
        max_rows_per_page=70,
        **{"data_page_version": "1.0"} | PYARROW_STYLES[seed % len(PYARROW_STYLES)],
    ) as writer:
        for table in tables:
            writer.write_table(table)
    splice_repeatedly(model, path, duck, {"page_rows": [50, 100, 257][seed % 3]})


@pytest.mark.parametrize("seed", range(len(ours.COMPRESSIONS)))
def test_sparse_updates_keep_pages_and_their_bounds_right(seed, tmp_path, duck):
    """Few edits in a page, and mostly no nulls among them, so values are overwritten in place."""
    model, path = Model(seed + 2000, nested=False), tmp_path / "0.parquet"
    rng, options = model.rng, {"compression": ours.COMPRESSIONS[seed], "page_rows": 600}
    group = model.new_group(1300) | {FILLED: [b"first"] * 1300}
    model.groups = [group]
    ours.write(path, COLUMNS, model.groups, **options)
    for number in range(1, 6):
        edit = Edit()
        for column in COLUMNS[:-1]:
            old, source = group[column.name], model.sources[column.name]
            present = [row for row, value in enumerate(old) if value is not None]
            ranked = sorted(present, key=old.__getitem__)
            chosen = rng.sample(present, min(len(present), rng.choice([1, 5, 60])))
            rows = sorted({*chosen, *(ranked[:1] + ranked[-1:]) * (number % 2)})
            make = rng.choice([source.fresh, source.value, partial(rng.choice, old)])
            edit.updates[column.name] = rows, [make() for _ in range(rng.choice([1, len(rows)]))]
        model.apply(group, edit)
        before, path = path, path.with_stem(str(number))
        ours.splice(path, before, COLUMNS, [edit], **options)
        assert_file_matches(model, path, duck)


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_an_overwritten_page_keeps_all_its_other_bytes(tmp_path, use_dictionary):
    """pyarrow spells levels in runs of its own, which encoding the page again would change."""
    rng, column = random.Random(1), Column("n", Kind.INT32)
    numbers = [rng.randrange(1000) if row % 50 != 7 else None for row in range(3000)]
    before, after = tmp_path / "before.parquet", tmp_path / "after.parquet"
    style = {"write_page_index": True, "write_page_checksum": True, "data_page_version": "1.0"}
    table = pa.table({"n": pa.array(numbers, pa.int32())})
    pq.write_table(table, before, use_dictionary=use_dictionary, **style)
    rows = [0, 1234, 2999]
    for row in rows:
        numbers[row] = numbers[500]
    ours.splice(after, before, [column], [Edit({"n": (rows, [column.encode(numbers[500])])})])

    assert pq.read_table(after)["n"].to_pylist() == numbers
    chunks = ParquetLayout(before).chunks[0][0], check_file(after).chunks[0][0]
    old, new = (chunk.decompress(*chunk.pages) for chunk in chunks)
    assert len(rows) <= sum(a != b for a, b in zip(old, new, strict=True)) <= 3 * len(rows)


def test_snappy_is_tried_again_after_pages_that_it_could_not_shrink(tmp_path):
    rng, column, path = random.Random(1), Column("n", Kind.INT64), tmp_path / "t.parquet"
    numbers = [rng.getrandbits(63) for _ in range(2000)] + list(range(38_000))
    ours.write(path, [column], [{"n": list(map(column.encode, numbers))}], page_rows=1000)

    assert pq.read_table(path)["n"].to_pylist() == numbers
    shrunk = [len(page.body) < 6000 for page in check_file(path).chunks[0][0].pages]
    assert shrunk == [False] * 16 + [True] * 24
