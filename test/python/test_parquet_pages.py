"""Which pages the writer makes, which the splicer keeps, and what both refuse."""

import itertools
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_driver as ours
from parquet_driver import Column, Edit, Kind, ToolError
from parquet_inspect import ParquetLayout, check_file, column_pages

NUMBER = Column("c", Kind.INT32)
TEXT = Column("c", Kind.STRING)
BLOB = Column("c", Kind.BINARY)


class OneColumn:
    """A file of one row group and one column, which is checked against a list at every step."""

    def __init__(self, folder, column, values, page_rows=100):
        self.column, self.values, self.page_rows = column, list(values), page_rows
        self.paths = (folder / f"{number}.parquet" for number in itertools.count())
        self.path = next(self.paths)

    def encoded(self, values):
        return [self.column.encode(value) for value in values]

    def checked(self):
        self.chunk = check_file(self.path).chunks[0][0]
        actual = self.column.from_arrow(pq.read_table(self.path)["c"])
        assert actual == self.encoded(self.values)
        return self

    def write(self):
        group = {"c": self.encoded(self.values)}
        ours.write(self.path, [self.column], [group], page_rows=self.page_rows)
        return self.checked()

    def write_with_pyarrow(self, **options):
        table = pa.table({"c": self.column.to_arrow(self.encoded(self.values))})
        pq.write_table(table, self.path, data_page_version="1.0", write_batch_size=1, **options)
        self.chunk = ParquetLayout(self.path).chunks[0][0]
        return self

    def splice(self, update=None, delete=(), append=(), fill=None):
        """Returns the counts of pages copied and rewritten."""
        update, deleted = dict(sorted((update or {}).items())), set(delete)
        edit = Edit(
            updates={"c": (list(update), self.encoded(update.values()))},
            fills={"c": self.column.encode(fill)} if fill else {},
            deleted=sorted(deleted),
            appended={"c": self.encoded(append)},
            appended_count=len(append),
        )
        source, path = self.path, next(self.paths)
        stats = ours.splice(path, source, [self.column], [edit], page_rows=self.page_rows)
        kept = [update.get(row, old) for row, old in enumerate(self.values) if row not in deleted]
        self.path, self.values = path, [fill or value for value in (*kept, *append)]
        self.checked()
        same = set(column_pages(source)["c"])
        assert sum(page.raw in same for page in self.chunk.pages) >= stats.pages_copied
        return stats.pages_copied, stats.pages_rewritten

    @property
    def rows(self):
        return [page.details[1] for page in self.chunk.pages]

    @property
    def indexed(self):
        return [page.indexed for page in self.chunk.pages]


@pytest.fixture
def one_column(tmp_path):
    return lambda *arguments, **options: OneColumn(tmp_path, *arguments, **options)


def test_new_files_say_what_parquet_java_would(tmp_path):
    columns = [
        Column("price", Kind.DECIMAL, 7, 2),
        Column("day", Kind.DATE),
        Column("wall", Kind.TIMESTAMP),
        Column("instant", Kind.TIMESTAMPTZ),
        Column("text", Kind.STRING, nullable=False),
    ]
    ours.write(tmp_path / "f", columns, [{"text": [b"a", b"b"]}])
    layout = check_file(tmp_path / "f")
    assert layout.footer[2] == [
        {4: b"record", 5: 5},
        {1: 7, 2: 4, 3: 1, 4: b"price", 6: 5, 7: 2, 8: 7, 10: {5: {1: 2, 2: 7}}},
        {1: 1, 3: 1, 4: b"day", 6: 6, 10: {6: {}}},
        {1: 2, 3: 1, 4: b"wall", 6: 10, 10: {8: {1: False, 2: {2: {}}}}},
        {1: 2, 3: 1, 4: b"instant", 6: 10, 10: {8: {1: True, 2: {2: {}}}}},
        {1: 6, 3: 0, 4: b"text", 6: 0, 10: {1: {}}},
    ]
    for chunk in layout.chunks[0]:
        assert chunk.column_index and all(4 in page.header for page in chunk.all_pages)


def test_a_dictionary_is_used_only_where_it_pays(tmp_path):
    rng = random.Random(1)
    domains = {"few": 50, "some": 2000, "many": 200_000}
    values = {
        name: [NUMBER.encode(rng.randrange(domain)) for _ in range(20_000)]
        for name, domain in domains.items()
    }
    ours.write(tmp_path / "f", [Column(name, Kind.INT32) for name in domains], [values])
    chunks = check_file(tmp_path / "f").chunks[0]
    assert [{page.indexed for page in c.pages} for c in chunks] == [{True}, {True}, {False}]


def test_plain_pages_never_give_way_to_dictionary_pages(one_column):
    wide = [b"%01000d" % number for number in range(1300)]
    file = one_column(TEXT, [b"a", b"b"] * 100 + wide + [b"a"] * 250).write()
    order = file.indexed
    assert order[:2] == [True, True] and order[-5:] == [False] * 5
    assert file.splice(update={0: b"new", 1600: b"b"}, append=[b"a"] * 150) == (15, 4)
    assert file.indexed == [*order, False]
    # What is left of the last dictionary page joins the first PLAIN page.
    last = order.count(True) - 1
    file.splice(delete=range(last * 100, last * 100 + 95))
    assert file.indexed.count(True) == last


def test_pages_out_of_order_are_not_carried_along(one_column):
    values = [1, 2] * 50 + list(range(200))
    file = one_column(NUMBER, values).write_with_pyarrow(
        max_rows_per_page=50, dictionary_pagesize_limit=200
    )
    first, *others = file.chunk.pages
    assert first.indexed and not others[-1].indexed
    moved = b"".join(page.raw for page in [*others, first])
    data = file.path.read_bytes()
    file.path.write_bytes(data[: first.offset] + moved + data[first.offset + len(moved) :])
    file.values = values[50:] + values[:50]
    assert file.splice() == (0, 3)


@pytest.mark.parametrize(("version", "length_size"), [("1.0", 4), ("2.0", 0)])
def test_pages_that_share_a_row_are_cut_again(tmp_path, version, length_size):
    source, table = tmp_path / "source", pa.table({"c": [[n, -n] for n in range(64)]})
    pq.write_table(
        table,
        source,
        compression="none",
        data_page_version=version,
        max_rows_per_page=16,
        write_batch_size=2,
    )
    page, data = ParquetLayout(source).chunks[0][0].pages[1], bytearray(source.read_bytes())
    levels = page.offset + len(page.raw) - len(page.body) + length_size + 1
    assert data[levels] == 0b10101010
    data[levels] = 0b10101001
    source.write_bytes(data)
    rows = pq.read_table(source)["c"].to_pylist()
    assert rows[15:17] == [[15, -15, 16], [-16]]

    columns, values, _ = ours.read(source)
    assert values["c"] == [*map(columns[0].encode, rows)]
    for deleted in ([], [15], [16]):
        path = tmp_path / str(deleted)
        ours.splice(path, source, columns, [Edit(deleted=deleted)], page_rows=16)
        check_file(path)
        expected = [row for number, row in enumerate(rows) if number not in deleted]
        assert pq.ParquetFile(path).read()["c"].to_pylist() == expected


@pytest.mark.parametrize("values", [[1, 2, None] * 200, range(600)])
def test_only_pages_that_really_change_are_rewritten(one_column, values):
    file = one_column(NUMBER, values).write()
    assert file.splice() == (6, 0)
    assert file.splice(update={row: file.values[row] for row in range(0, 600, 7)}) == (6, 0)
    assert file.splice(update={0: file.values[0], 199: 0, 200: -5, 399: None}) == (3, 3)
    assert file.splice(delete=[250]) == (5, 1)


def test_appends_refill_the_last_page(one_column):
    file = one_column(NUMBER, [7]).write()
    assert file.splice(append=[1, 2] * 60) == (0, 2)
    assert file.splice(append=[3] * 79) == (1, 1)
    assert file.splice(append=[4]) == (2, 1)
    assert (file.rows, file.indexed) == ([100, 100, 1], [True] * 3)


def test_shrunken_pages_merge_and_empty_ones_go(one_column):
    file = one_column(NUMBER, range(600)).write()
    assert file.splice(delete=[*range(110, 200), *range(400, 500)]) == (3, 2)
    assert file.rows == [100, 55, 55, 100, 100]


def test_long_pages_are_split_when_they_change(one_column):
    file = one_column(NUMBER, range(540)).write_with_pyarrow(max_rows_per_page=270)
    assert file.splice(update={0: 5}) == (1, 3)
    assert file.rows == [90, 90, 90, 270]


@pytest.mark.parametrize("distinct", [1, 40])
def test_wide_values_cut_pages_by_bytes(one_column, distinct):
    wide = [bytes([number % distinct]) * 100_000 for number in range(40)]
    file = one_column(BLOB, wide).write()
    assert file.rows == [11, 11, 11, 7]
    assert file.splice(update={0: b"small"})[0] == 3


@pytest.mark.parametrize("narrow", [[b"a", b"b"] * 100, [b"%d" % n for n in range(200)]])
def test_swollen_pages_split(one_column, narrow):
    file = one_column(BLOB, narrow).write()
    assert file.splice(update=dict.fromkeys(range(100), b"x" * 25_000)) == (1, 3)
    assert max(file.rows[:3]) < 40


def test_tiny_pages_are_encoded_afresh_once_touched(one_column):
    file = one_column(NUMBER, range(300)).write_with_pyarrow(max_rows_per_page=5)
    assert file.splice() == (60, 0)
    assert file.splice(update={0: 5}) == (0, 3)


@pytest.mark.parametrize("hot_rows", [100, 1000])
def test_dead_dictionary_entries_do_not_pile_up(one_column, hot_rows):
    file, sizes = one_column(TEXT, [b"old"] * 1000).write(), []
    for turn in range(7):
        file.splice(update={row: b"value %d %d" % (turn, row % 99) for row in range(hot_rows)})
        sizes.append(len(file.chunk.dictionary()))
    assert sizes[:2] == [100, 199] and max(sizes) < 512 and sizes != sorted(sizes)


def test_updates_cannot_grow_a_dictionary_without_bound(one_column):
    file = one_column(TEXT, [b"a"] * 1000).write()
    file.splice(update={row: b"%03000d" % row for row in range(100, 900)})
    assert sum(map(len, file.chunk.dictionary())) <= 2**20 and not file.indexed[-1]


def test_a_fill_swaps_the_dictionary_and_copies_the_pages(one_column):
    file = one_column(TEXT, [b"old"] * 450).write()
    assert file.splice(fill=b"a longer name") == (5, 0)
    assert file.splice(fill=b"a longer name") == (5, 0)
    assert file.splice(fill=b"next", delete=[0], append=[b"ignored"]) == (3, 2)
    assert file.chunk.dictionary() == [b"next"]


def test_a_fill_leaves_no_old_value_in_page_headers(one_column):
    file = one_column(TEXT, [b"old name"] * 200).write_with_pyarrow(max_rows_per_page=100)
    file.splice()
    assert file.splice(fill=b"new name") == (0, 2)
    assert b"old name" not in file.path.read_bytes()


def test_filters_find_what_updates_put_outside_the_old_bounds(one_column):
    file = one_column(Column("c", Kind.DOUBLE), range(300)).write()
    file.splice(update={5: 1e9, 150: None, 299: -1})
    query = f"SELECT min(c), max(c), count(c), count(*) FILTER (c > 500) FROM '{file.path}'"
    assert duckdb.sql(query).fetchall() == [(-1, 1e9, 299, 1)]
    file.splice(update={5: float("nan")})
    assert duckdb.sql(f"SELECT count(*) FROM '{file.path}' WHERE c > 500").fetchall() == [(1,)]
    assert file.chunk.column_index is None
    file.splice(delete=[5])
    assert ours.read(file.path).bounds["c"][0].range == tuple(file.encoded([-1, 298]))


def test_bloom_filters_and_sort_orders_last_while_they_hold(one_column):
    file = one_column(NUMBER, range(300)).write_with_pyarrow(
        bloom_filter_options={"c": {"ndv": 300, "fpp": 0.001}},
        sorting_columns=[pq.SortingColumn(0)],
    )

    def excludes(number):
        probe = f"FROM parquet_bloom_probe('{file.path}', 'c', {number})"
        return duckdb.sql(f"SELECT bloom_filter_excludes {probe}").fetchall()[0][0]

    def is_sorted():
        return bool(pq.read_metadata(file.path).row_group(0).sorting_columns)

    file.splice(delete=[7])
    assert (excludes(8), excludes(5000), is_sorted()) == (False, True, True)
    file.splice(update={0: 5000})
    assert (excludes(5000), is_sorted()) == (False, False)


def test_footer_keys_are_kept_replaced_and_removed(tmp_path):
    keys = {"kept": b"k" * 2**20, "replaced": b"old", "removed": b"", "absent": None}
    ours.write(tmp_path / "a", [NUMBER], [{"c": [None]}], keys)
    changes = {"replaced": b"", "removed": None}
    stats = ours.splice(tmp_path / "b", tmp_path / "a", [NUMBER], [Edit(deleted=[0])], [], changes)
    assert pq.read_metadata(tmp_path / "b").metadata == {b"kept": keys["kept"], b"replaced": b""}
    assert (stats.rows, check_file(tmp_path / "b").chunks) == (0, [])
    assert ours.read(tmp_path / "b").values == {"c": []}


def test_damage_is_not_sealed_with_a_new_checksum(one_column):
    file = one_column(NUMBER, range(200)).write()
    page, data = file.chunk.pages[1], bytearray(file.path.read_bytes())
    data[page.offset + len(page.raw) - 1] ^= 1
    file.path.write_bytes(data)
    with pytest.raises(ToolError, match=r'XX001: file ".*0.parquet" is damaged: .*"c".* checksum'):
        file.splice(update={100: 0})


def test_files_from_faulty_writers_are_encoded_afresh(one_column):
    file = one_column(TEXT, [b"a", "é".encode()]).write_with_pyarrow()
    name = pq.read_metadata(file.path).created_by.encode()
    old_name = b"parquet-mr version 1.7.0".ljust(len(name))
    file.path.write_bytes(file.path.read_bytes().replace(name, old_name))
    assert ours.read(file.path).bounds["c"][0].range is None
    assert file.splice() == (0, 1)


def test_brotli_is_copied_until_it_is_touched(one_column):
    file = one_column(NUMBER, range(9)).write_with_pyarrow(compression="brotli")
    assert (file.splice(), file.chunk.meta[4]) == ((1, 0), 4)
    assert (file.splice(delete=[0]), file.chunk.meta[4]) == ((0, 1), 1)


def test_an_unknown_codec_is_refused_by_name(one_column):
    file = one_column(NUMBER, range(9)).write_with_pyarrow(compression="brotli")
    path_and_codec = b"\x18\x01c\x15"
    data = file.path.read_bytes().replace(path_and_codec + b"\x08", path_and_codec + b"\x06")
    file.path.write_bytes(data)
    with pytest.raises(ToolError, match=r'0A000: column "c" .* uses LZO'):
        file.splice(delete=[0])


@pytest.mark.parametrize(
    ("field", "column", "value", "message"),
    [
        (pa.field("c", pa.int32(), False), NUMBER, None, '22000: column "c" is stored as required'),
        (pa.field("c", pa.int16()), NUMBER, 32768, '22000: value 32768 does not fit column "c"'),
        (pa.field("c", pa.decimal256(40)), NUMBER, 1, '0A000: cannot set column "c"'),
        (pa.field("c", pa.date32()), NUMBER, -141428, '0A000: column "c" uses Spark.s legacy'),
    ],
)
def test_values_that_a_column_cannot_hold_are_refused(tmp_path, field, column, value, message):
    schema = pa.schema([field], {"org.apache.spark.legacyDateTime": ""})
    pq.write_table(pa.table([[0]], schema=schema), tmp_path / "a")
    edit = Edit(updates={"c": ([0], [column.encode(value)])})
    with pytest.raises(ToolError, match=message):
        ours.splice(tmp_path / "b", tmp_path / "a", [column], [edit])


@pytest.mark.parametrize("rows", [[1, 1], [2, 1], [3]])
def test_row_numbers_must_rise_within_the_row_group(one_column, tmp_path, rows):
    file = one_column(NUMBER, range(3)).write()
    for name, edit in {"a": Edit(deleted=rows), "b": Edit({"c": (rows, [None])})}.items():
        with pytest.raises(ToolError, match="XX000: row numbers must rise"):
            ours.splice(tmp_path / name, file.path, [NUMBER], [edit])
