"""Searching a table's whole folder for values, with decoders that are not the extension's."""

import base64
import struct
import zlib
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from cdc_reader import Avro
from parquet_inspect import CODECS, DATA_V2, ParquetLayout

INDEX_BLOCK, INDEX_PAYLOAD = 1024, 1008
MASK_32, MASK_64 = 2**32 - 1, 2**64 - 1

# A filter admits about one absent value in a hundred, so a single one proves nothing.
FILTER_HITS = 6


@dataclass
class Marks:
    texts: list = field(default_factory=list)
    numbers: list = field(default_factory=list)  # of 64 bits
    record_keys: list = field(default_factory=list)  # to probe Hudi's filters with
    bloomed: dict = field(default_factory=dict)  # by column, to probe Parquet's filters with

    def spellings(self):
        yield from (text.encode() for text in self.texts)
        for number in self.numbers:
            yield from (struct.pack("<q", number), str(number).encode(), avro_long(number))
            yield struct.pack("<Q", splitmix(number))


def avro_long(number):
    rest, encoded = number << 1 ^ number >> 63, b""
    while rest > 127:
        encoded, rest = encoded + bytes([rest & 127 | 128]), rest >> 7
    return encoded + bytes([rest])


def splitmix(bits):
    """How the record index stores a key of up to eight bytes."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK_64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK_64
    return bits ^ bits >> 31


def murmur(key, seed):
    """Hadoop's, for ASCII."""
    m, whole = 0x5BD1E995, len(key) // 4 * 4
    state = seed ^ len(key)
    for (word,) in struct.iter_unpack("<I", key[:whole]):
        word = word * m & MASK_32
        state = (state * m ^ (word ^ word >> 24) * m) & MASK_32
    if whole < len(key):
        state = (state ^ int.from_bytes(key[whole:], "big")) * m & MASK_32
    state = (state ^ state >> 13) * m & MASK_32
    return state ^ state >> 15


def hudi_filter_rows(footer):
    data = Avro(base64.b64decode(footer[b"org.apache.hudi.bloomfilter"]))
    count = 1
    if footer.get(b"hoodie_bloom_filter_type_code") == b"DYNAMIC_V0":
        data.read(21)
        count = data.unpack(">i")
    for _ in range(count):
        _, hashes, _, size = struct.unpack(">iibi", data.read(13))
        yield hashes, size, data.read((size + 7) // 8)


def row_admits(row, key):
    hashes, size, bits = row
    state = 0
    for _ in range(hashes):
        state = murmur(key.encode(), state)
        position = min(state, 2**32 - state) % size
        if not bits[position // 8] >> position % 8 & 1:
            return False
    return True


def page_bytes(chunk, page):
    if page.kind != DATA_V2:
        return chunk.decompress(page)
    levels = page.details[5] + page.details[6]
    if chunk.meta[4] == 0 or not page.details.get(7, True):
        return page.body
    size = page.header[2] - levels
    return pa.decompress(page.body[levels:], size, CODECS[chunk.meta[4]], asbytes=True)


def filters_with_marks(path, layout, marks):
    footer = pq.read_metadata(path).metadata or {}
    if b"org.apache.hudi.bloomfilter" in footer:
        rows = list(hudi_filter_rows(footer))
        if sum(any(row_admits(r, key) for r in rows) for key in marks.record_keys) >= FILTER_HITS:
            yield "Hudi's filter"
    filtered = {chunk.name for group in layout.chunks for chunk in group if 14 in chunk.meta}
    for column in filtered & marks.bloomed.keys():
        probes = " UNION ALL ".join(
            "SELECT bool_or(NOT bloom_filter_excludes)"
            f" FROM parquet_bloom_probe('{path}', '{column}', '{value}')"
            for value in marks.bloomed[column]
        )
        if sum(admitted for (admitted,) in duckdb.sql(probes).fetchall()) >= FILTER_HITS:
            yield "Parquet's filter"


def container_blocks(data):
    container = Avro(data[4:])
    header = container.value({"type": "map", "values": "bytes"})
    codec = header.get("avro.codec", b"null")
    assert codec in (b"null", b"deflate")
    while container.read(16) and container.tell() < len(data) - 4:
        container.long()
        block = container.value("bytes")
        yield block if codec == b"null" else zlib.decompress(block, -15)


def kind_of(path, data):
    if data.startswith(b"#HUDI#"):
        assert b"PAR1" not in data, "a log block is compressed"
        return (
            "change log"
            if path.suffix == ".cdc"
            else "archive"
            if "archive" in path.name
            else "log"
        )
    if ".hudi_fdw" in path.parts:
        return "index" if "index" in path.parts else "own file"
    return "timeline" if ".hoodie" in path.parts else "footer or raw bytes"


def contents(path, marks):
    """Pairs of a kind of place and its decompressed bytes, or None for a filter that has marks."""
    data = path.read_bytes()
    yield kind_of(path, data), data
    if data.startswith(b"PAR1"):
        layout = ParquetLayout(path)
        for chunk in (chunk for group in layout.chunks for chunk in group):
            for page in chunk.all_pages:
                kind = "page" if page in chunk.pages else "dictionary"
                yield "archive" if ".hoodie" in path.parts else kind, page_bytes(chunk, page)
        yield from ((kind, None) for kind in filters_with_marks(path, layout, marks))
    elif data.startswith(b"Obj\x01"):
        yield from (("timeline", block) for block in container_blocks(data))
    elif path.suffix == ".keys":
        starts = range(0, len(data), INDEX_BLOCK)
        yield "index", b"".join(data[at : at + INDEX_PAYLOAD] for at in starts)


def traces(location, marks):
    """The kinds of places that hold any of the marks, each with one of its files."""
    spellings = list(marks.spellings())
    found = {}
    for path in sorted(location.rglob("*")):
        places = [("name", path.name.encode()), *(contents(path, marks) if path.is_file() else [])]
        for kind, data in places:
            if kind not in found and (data is None or any(s in data for s in spellings)):
                found[kind] = str(path.relative_to(location))
    return found
