"""An independent reader of Parquet's metadata and pages, and the rules that our files keep.

Thrift structs are dicts keyed by the field ids of parquet.thrift. Values come from pyarrow.
"""

import math
import re
import struct
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

DATA_V1, DICTIONARY, DATA_V2 = 0, 2, 3
PLAIN, PLAIN_DICTIONARY, RLE, BIT_PACKED, RLE_DICTIONARY = 0, 2, 3, 4, 8
BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = range(8)
WIDTHS = {INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8}
CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4_raw"}
ASCENDING, DESCENDING = 1, 2
TYPE_ORDER = 1


class Thrift:
    """A cursor over bytes in the compact protocol."""

    def __init__(self, data, position=0):
        self.data, self.position = data, position

    def take(self, size):
        self.position += size
        assert self.position <= len(self.data)
        return self.data[self.position - size : self.position]

    def varint(self):
        number = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number

    def value(self, kind):
        if kind in (4, 5, 6):
            number = self.varint()
            return (number >> 1) ^ -(number & 1)
        if kind == 8:
            return self.take(self.varint())
        if kind == 12:
            return self.struct()
        if kind == 9:
            head = self.take(1)[0]
            count = head >> 4 if head >> 4 != 15 else self.varint()
            return [self.value(head & 15) for _ in range(count)]
        if kind in (1, 2):
            return self.take(1)[0] == 1
        return self.take({3: 1, 7: 8}[kind])

    def struct(self):
        fields, field_id = {}, 0
        while head := self.take(1)[0]:
            field_id = field_id + (head >> 4) if head >> 4 else self.value(4)
            kind = head & 15
            fields[field_id] = kind == 1 if kind in (1, 2) else self.value(kind)
        return fields


@dataclass
class Page:
    offset: int
    header: dict
    raw: bytes  # header and body

    @property
    def kind(self):
        return self.header[1]

    @property
    def details(self):
        return self.header[5 + self.kind]

    @property
    def encoding(self):
        return self.details[4 if self.kind == DATA_V2 else 2]

    @property
    def indexed(self):
        return self.encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY)

    @property
    def body(self):
        return self.raw[len(self.raw) - self.header[3] :]


class Chunk:
    """A column chunk: `entry` is its ColumnChunk and `meta` its ColumnMetaData."""

    def __init__(self, data, entry, column, order):
        self.data, self.entry, self.meta, self.column = data, entry, entry[3], column
        self.order = order
        self.name = b".".join(self.meta[3]).decode()
        self.start = min(self.meta.get(11) or self.meta[9], self.meta[9])
        self.all_pages = []
        cursor = Thrift(data, self.start)
        while cursor.position < self.start + self.meta[7]:
            offset = cursor.position
            header = cursor.struct()
            cursor.take(header[3])
            self.all_pages.append(Page(offset, header, data[offset : cursor.position]))
        self.pages = [page for page in self.all_pages if page.kind in (DATA_V1, DATA_V2)]
        self.offset_index = self.index(4)
        self.column_index = self.index(6)

    def index(self, field_id):
        if field_id not in self.entry:
            return None
        cursor = Thrift(self.data, self.entry[field_id])
        parsed = cursor.struct()
        assert cursor.position == self.entry[field_id] + self.entry[field_id + 1]
        return parsed

    def decompress(self, page):
        if self.meta[4] == 0:
            return page.body
        return pa.decompress(page.body, page.header[2], CODECS[self.meta[4]], asbytes=True)

    def dictionary(self):
        """The entries, as PLAIN bytes without a length."""
        if self.all_pages[0].kind != DICTIONARY:
            return []
        cursor = Thrift(self.decompress(self.all_pages[0]))
        width = WIDTHS.get(self.meta[1], self.column.length)
        entries = [
            cursor.take(width if width > 0 else int.from_bytes(cursor.take(4), "little"))
            for _ in range(self.all_pages[0].details[1])
        ]
        assert cursor.position == len(cursor.data)
        return entries

    def rows_in(self, page):
        if self.column.max_repetition_level == 0:
            return page.details[1]
        if page.kind == DATA_V2:
            return page.details[3]
        bits = self.column.max_repetition_level.bit_length()
        levels = decode_hybrid(self.decompress(page)[4:], bits, page.details[1])
        assert levels[0] == 0, "a page starts within a row"
        return levels.count(0)


def decode_hybrid(data, bits, count):
    cursor, numbers = Thrift(data), []
    while len(numbers) < count:
        head = cursor.varint()
        if head & 1:
            packed = int.from_bytes(cursor.take((head >> 1) * bits), "little")
            numbers += [packed >> (i * bits) & (2**bits - 1) for i in range((head >> 1) * 8)]
        else:
            numbers += [int.from_bytes(cursor.take((bits + 7) // 8), "little")] * (head >> 1)
    return numbers[:count]


class ParquetLayout:
    """A file's footer, and its chunks as chunks[row group][column]."""

    def __init__(self, path):
        data = Path(path).read_bytes()
        assert data[:4] == data[-4:] == b"PAR1"
        cursor = Thrift(data, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
        self.footer = cursor.struct()
        assert cursor.position == len(data) - 8
        schema = pq.ParquetFile(path).schema
        orders = self.footer.get(7, [{}] * len(schema))
        self.chunks = [
            [Chunk(data, entry, schema.column(i), orders[i]) for i, entry in enumerate(group[1])]
            for group in self.footer[4]
        ]


def column_pages(path):
    """The data pages, header and body, of each leaf column, through all row groups."""
    pages = {}
    for group in ParquetLayout(path).chunks:
        for chunk in group:
            pages.setdefault(chunk.name, []).extend(page.raw for page in chunk.pages)
    return pages


def ordered_values(array):
    """A flat column as numbers or bytes that sort in Parquet's order; None for other types."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind = array.type
    if pa.types.is_dictionary(kind):
        return ordered_values(array.cast(kind.value_type))
    if pa.types.is_decimal(kind):
        unscaled = array.view(pa.binary(kind.byte_width)).to_pylist()
        return [None if v is None else int.from_bytes(v, "little", signed=True) for v in unscaled]
    if pa.types.is_temporal(kind):
        return array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return array.cast(pa.large_binary()).to_pylist()
    if pa.types.is_integer(kind) or kind in (pa.bool_(), pa.float32(), pa.float64()):
        return array.to_pylist()
    return None


class FlatValues:
    """The values of a flat chunk, against which its statistics are checked."""

    def __init__(self, chunk, array, values):
        self.physical, self.type, self.all = chunk.meta[1], array.type, values
        self.order = chunk.order

    def decode(self, bound):
        if self.physical in (FLOAT, DOUBLE):
            return struct.unpack("<f" if self.physical == FLOAT else "<d", bound)[0]
        if self.physical in (BOOLEAN, INT32, INT64):
            assert len(bound) == WIDTHS.get(self.physical, 1)
            signed = not pa.types.is_unsigned_integer(self.type)
            return int.from_bytes(bound, "little", signed=signed)
        if pa.types.is_decimal(self.type):
            return int.from_bytes(bound, "big", signed=True)
        if self.type == pa.string():
            bound.decode()
        return bound

    def check_bounds(self, values, low, high, exact=(False, False)):
        present = [value for value in values if value is not None]
        low, high = self.decode(low), self.decode(high)
        if self.physical in (FLOAT, DOUBLE):
            assert not any(map(math.isnan, present)), "bounds hide a NaN"
        if self.physical in (FLOAT, DOUBLE) and TYPE_ORDER in self.order:
            assert low != 0 or math.copysign(1, low) < 0
            assert high != 0 or math.copysign(1, high) > 0
        assert not present or low <= min(present) <= max(present) <= high
        assert not exact[0] or low == min(present)
        assert not exact[1] or high == max(present)

    def check_statistics(self, values, statistics):
        assert statistics.get(3, values.count(None)) == values.count(None)
        if 9 in statistics:
            assert statistics[9] == sum(value != value for value in values)
        if 5 in statistics:
            exact = statistics.get(8), statistics.get(7)
            self.check_bounds(values, statistics[6], statistics[5], exact)


def check_pages(chunk):
    meta, pages = chunk.meta, chunk.all_pages
    assert [page.kind for page in pages[1:]].count(DICTIONARY) == 0
    assert len(pages) - len(chunk.pages) == (pages[0].kind == DICTIONARY)
    indexed = [page.indexed for page in chunk.pages]
    assert indexed == sorted(indexed, reverse=True), "a dictionary page follows a PLAIN page"
    assert indexed[0] == (pages[0].kind == DICTIONARY)
    assert meta.get(11) == (pages[0].offset if indexed[0] else None)
    assert meta[9] == chunk.pages[0].offset
    assert meta[7] == sum(len(page.raw) for page in pages)
    assert meta[6] == sum(len(page.raw) - page.header[3] + page.header[2] for page in pages)
    assert meta[5] == sum(page.details[1] for page in chunk.pages)
    assert all(page.details[1] > 0 for page in chunk.pages), "an empty page"
    for page in pages:
        assert 4 not in page.header or page.header[4] % 2**32 == zlib.crc32(page.body)
    census = Counter((page.kind, page.encoding) for page in pages)
    assert sorted((entry[1], entry[2], entry[3]) for entry in meta[13]) == sorted(
        (*sort, count) for sort, count in census.items()
    )
    used = {page.encoding for page in pages}
    assert used <= set(meta[2]) <= used | {RLE, BIT_PACKED}
    if meta[1] != BOOLEAN and meta[4] in (0, *CODECS):
        entries = chunk.dictionary()
        assert len(set(entries)) == len(entries), "a duplicate dictionary entry"


def check_offset_index(chunk, rows):
    """Returns the first row of each page, and then the row count."""
    starts = [0, *accumulate(chunk.rows_in(page) for page in chunk.pages)]
    assert starts[-1] == rows
    assert chunk.offset_index[1] == [
        {1: page.offset, 2: len(page.raw), 3: start}
        for page, start in zip(chunk.pages, starts, strict=False)
    ]
    return starts


def check_column_index(index, values, by_page):
    assert index[1] == [page.count(None) == len(page) for page in by_page]
    assert index[5] == [page.count(None) for page in by_page]
    bounds = []
    for page, all_null, low, high in zip(by_page, index[1], index[2], index[3], strict=True):
        if all_null:
            assert low == high == b""
        else:
            values.check_bounds(page, low, high)
            bounds.append((values.decode(low), values.decode(high)))
    for before, after in pairwise(bounds if index[4] == ASCENDING else bounds[::-1]):
        assert index[4] == 0 or (before[0] <= after[0] and before[1] <= after[1])


def check_values(chunk, values, starts):
    by_page = [values.all[start:end] for start, end in pairwise(starts)]
    values.check_statistics(values.all, chunk.meta.get(12, {}))
    if chunk.column_index:
        check_column_index(chunk.column_index, values, by_page)
    for page, page_values in zip(chunk.pages, by_page, strict=True):
        statistics = page.details.get(8 if page.kind == DATA_V2 else 5, {})
        # Such a page was copied from another writer, whose bounds pass over NaN.
        values.check_statistics([v for v in page_values if v == v], {**statistics, 9: 0})


def check_sorting(table, chunks, sorting_columns):
    if sorting_columns and table.num_rows > 0:
        first = sorting_columns[0]
        values = [v for v in ordered_values(table[chunks[first[1]].name]) if v is not None]
        assert values == sorted(values, reverse=first[2])


def check_row_group(group, chunks, table):
    assert group[3] == table.num_rows > 0
    assert group[2] == sum(chunk.meta[6] for chunk in chunks)
    assert group[5] == chunks[0].start
    assert group[6] == sum(chunk.meta[7] for chunk in chunks)
    check_sorting(table, chunks, group.get(4))
    for chunk in chunks:
        try:
            check_pages(chunk)
            starts = check_offset_index(chunk, group[3])
            assert 4 not in chunk.meta.get(12, {}), "a distinct count"
            assert 16 not in chunk.meta, "size statistics"
            assert not chunk.column_index or len(chunk.column_index[1]) == len(chunk.pages)
            if chunk.meta[1] == INT96:
                assert not chunk.column_index and 5 not in chunk.meta.get(12, {})
            elif len(chunk.meta[3]) == 1 and chunk.column.max_repetition_level == 0:
                values = ordered_values(table[chunk.name])
                if values is not None:
                    check_values(chunk, FlatValues(chunk, table[chunk.name], values), starts)
        except AssertionError as error:
            error.add_note(f"in the chunk of column {chunk.name} at offset {chunk.start}")
            raise


def check_file(path):
    """Asserts every rule of src/parquet/README.md that a file can show, and returns its layout."""
    layout = ParquetLayout(path)
    footer, file = layout.footer, pq.ParquetFile(path, page_checksum_verification=True)
    assert re.fullmatch(rb"hudi_fdw version \d+\.\d+\.\d+ \(build \w+\)", footer[6])
    assert len(footer[7]) == len(file.schema)
    assert footer[3] == sum(group[3] for group in footer[4])
    chunks = [chunk for group in layout.chunks for chunk in group]
    if str(path).startswith("s3://"):
        chunks.sort(key=lambda chunk: chunk.name == "_hoodie_file_name")
    assert [chunk.start for chunk in chunks] == [4, *(c.start + c.meta[7] for c in chunks)][:-1]
    for number, group in enumerate(footer[4]):
        check_row_group(group, layout.chunks[number], file.read_row_group(number))
    return layout
