"""Merges a file slice's logs with its base file by Hudi's rules, without any of our code."""

import base64
import io
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from cdc_reader import Avro, avro_records, framed_blocks

DELETE_BLOCK, AVRO_BLOCK, PARQUET_BLOCK = 1, 3, 5
INSTANT, SCHEMA, POSITIONS, IS_PARTIAL, POSITIONS_BASE = 0, 2, 5, 7, 8
KEY = "_hoodie_record_key"


class PlainAvro(Avro):
    """Leaves times as numbers, since Python's own cannot hold every year."""

    logical = {}  # noqa: RUF012


@dataclass
class Block:
    kind: int
    header: dict
    records: list  # dicts; a delete has only its key


def times_as_numbers(column):
    """Python's own times cannot hold every year."""
    if not pa.types.is_temporal(column.type):
        return column
    return column.cast(pa.int32() if pa.types.is_date32(column.type) else pa.int64())


def plain_rows(table):
    columns = [times_as_numbers(column) for column in table.columns]
    return pa.table(columns, names=table.column_names).to_pylist()


def deleted_key(log):
    key, _partition = log.value(["null", "string"]), log.value(["null", "string"])
    assert (log.long(), log.long()) == (2, 0), "only an int 0 makes a delete stand in any case"
    return {KEY: key}


def read_records(kind, header, content):
    if kind == AVRO_BLOCK:
        return avro_records(header, content, PlainAvro)
    if kind == PARQUET_BLOCK:
        records = plain_rows(pq.read_table(io.BytesIO(content)))
    else:
        log = PlainAvro(content)
        assert (kind, log.unpack(">i"), log.unpack(">i")) == (DELETE_BLOCK, 3, len(content) - 8)
        records = list(log.items(lambda: deleted_key(log)))
        assert log.tell() == len(content)
    assert records, "Hudi fails on a block without records"
    return records


def blocks_of(path, read_content=read_records):
    for kind, header, content in framed_blocks(path):
        yield Block(kind, header, read_content(kind, header, content))


def positions_of(block):
    """Decodes a portable 64-bit Roaring bitmap without runs."""
    data = Avro(base64.b64decode(block.header[POSITIONS]))
    assert (data.unpack("<q"), data.unpack("<i"), data.unpack("<i")) == (1, 0, 12346)
    heads = [(data.unpack("<H"), data.unpack("<H") + 1) for _ in range(data.unpack("<i"))]
    offsets = [data.unpack("<i") for _ in heads]
    for (high, count), offset in zip(heads, offsets, strict=True):
        data.seek(12 + offset)
        if count <= 4096:
            lows = [data.unpack("<H") for _ in range(count)]
        else:
            bits = int.from_bytes(data.read(8192), "little")
            lows = [low for low in range(65536) if bits >> low & 1]
        yield from (high << 16 | low for low in lows)


def merged_rows(base, logs, ordering=None):
    """`base` is the base file's path and its rows, as dicts. Logs merge among themselves first."""
    path, rows = base
    base_time = path.stem.rsplit("_", 1)[1] if path else None
    latest = {}

    def loses(newer, older):
        return ordering is not None and newer is not older and newer[ordering] < older[ordering]

    for log in logs:
        for block in blocks_of(log):
            keys = [record[KEY] for record in block.records]
            named_time = log.name.split("_")[1].split(".")[0]
            if (
                POSITIONS in block.header
                and block.header.get(POSITIONS_BASE, named_time) == base_time
            ):
                assert [rows[position][KEY] for position in positions_of(block)] == keys
            for key, record in zip(keys, block.records, strict=True):
                older = latest.get(key)
                if block.kind == DELETE_BLOCK:
                    latest[key] = None
                elif older is None or not loses(record, older):
                    latest[key] = (older or {}) | record if IS_PARTIAL in block.header else record
    for row in rows:
        record = latest.pop(row[KEY], row)
        if record is not None:
            yield row if loses(record, row) else row | record
    yield from filter(None, latest.values())
