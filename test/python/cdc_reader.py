"""Reads a copy-on-write table's changes by Hudi's rules: from its change logs, or by inference."""

import io
import json
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq

CDC_BLOCK = 6
INSTANT, SCHEMA = 0, 2
EPOCH = datetime(1970, 1, 1)
LOGICAL = {
    "date": lambda days: date(1970, 1, 1) + timedelta(days),
    "time-micros": lambda micros: (EPOCH + timedelta(microseconds=micros)).time(),
    "local-timestamp-micros": lambda micros: EPOCH + timedelta(microseconds=micros),
    "timestamp-micros": lambda micros: EPOCH.replace(tzinfo=UTC) + timedelta(microseconds=micros),
}


class Avro(io.BytesIO):
    """A decoder that follows the Avro specification."""

    logical = LOGICAL

    def __init__(self, data):
        super().__init__(data)
        self.named = {}

    def unpack(self, form):
        return struct.unpack(form, self.read(struct.calcsize(form)))[0]

    def long(self):
        number = shift = 0
        while True:
            byte = self.unpack("B")
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number >> 1 ^ -(number & 1)

    def items(self, read_item):
        while count := self.long():
            yield from (read_item() for _ in range(count))

    def schema(self, text):
        def remember(node):
            if node.get("type") == "record":
                self.named[".".join(filter(None, [node.get("namespace"), node["name"]]))] = node
                self.named[node["name"]] = node
            return node

        return json.loads(text, object_hook=remember)

    def plain(self, kind, schema):
        return {
            "null": lambda: None,
            "boolean": lambda: self.unpack("?"),
            "int": self.long,
            "long": self.long,
            "float": lambda: self.unpack("<f"),
            "double": lambda: self.unpack("<d"),
            "bytes": lambda: self.read(self.long()),
            "string": lambda: self.read(self.long()).decode(),
            "fixed": lambda: self.read(schema["size"]),
            "record": lambda: {f["name"]: self.value(f["type"]) for f in schema["fields"]},
            "array": lambda: list(self.items(lambda: self.value(schema["items"]))),
            "map": lambda: dict(
                self.items(lambda: (self.value("string"), self.value(schema["values"])))
            ),
        }[kind]()

    def value(self, schema):
        if isinstance(schema, list):
            return self.value(schema[self.long()])
        if isinstance(schema, str):
            schema = self.named.get(schema, {"type": schema})
        value = self.plain(schema["type"], schema)
        if schema.get("logicalType") == "decimal":
            return Decimal(f"{int.from_bytes(value, signed=True)}e-{schema['scale']}")
        return self.logical.get(schema.get("logicalType"), lambda same: same)(value)


def framed_blocks(path):
    """The kind, header and content of each block of a log."""
    data = path.read_bytes()
    log = Avro(data)
    while (start := log.tell()) < len(data):
        assert log.read(6) == b"#HUDI#"
        end = log.unpack(">q") + log.tell()
        assert log.unpack(">i") == 1
        kind = log.unpack(">i")
        header = {
            log.unpack(">i"): log.read(log.unpack(">i")).decode() for _ in range(log.unpack(">i"))
        }
        content = log.read(log.unpack(">q"))
        assert (log.unpack(">i"), log.unpack(">q"), log.tell()) == (0, end - start - 8, end)
        yield kind, header, content


def avro_records(header, content, decoder=Avro):
    log = decoder(content)
    schema = log.schema(header[SCHEMA])
    assert log.unpack(">i") == 3
    records = []
    for _ in range(log.unpack(">i")):
        end = log.unpack(">i") + log.tell()
        records.append(log.value(schema))
        assert log.tell() == end
    assert log.tell() == len(content)
    assert records, "Hudi fails on a block without records"
    return records


def log_blocks(path, instant=None, kind=CDC_BLOCK):
    """The records of each block."""
    for found, header, content in framed_blocks(path):
        assert found == kind and instant in (None, header[INSTANT])
        yield avro_records(header, content)


def commit_metadata(location, instant):
    [path] = [
        *location.glob(f".hoodie/{instant}.*commit"),
        *location.glob(f".hoodie/timeline/{instant}_*commit"),
    ]
    if path.parent.name == ".hoodie":
        return json.loads(path.read_text())
    file = Avro(path.read_bytes()[4:])
    header = file.value({"type": "map", "values": "bytes"})
    file.read(16)
    file.long(), file.long()
    return file.value(file.schema(header["avro.schema"]))


def keyed_rows(path):
    return [
        (row["_hoodie_record_key"], {k: v for k, v in row.items() if not k.startswith("_hoodie_")})
        for row in pq.ParquetFile(path).read().to_pylist()
    ]


def logged_changes(location, instant, stat):
    folder = location / stat["partitionPath"]
    old = new = None
    assert len(stat["cdcStats"]) == 1, "Hudi 0.15 fails on several logs in a partition"
    for name, size in stat["cdcStats"].items():
        assert (location / name).stat().st_size == size
        for record in (r for block in log_blocks(location / name, instant) for r in block):
            op, key = record["op"], record.get("record_key")
            if key is None:
                assert record["ts_ms"] == instant
                yield op, record["before"], record["after"]
                continue
            if old is None:
                [previous] = folder.glob(f"{stat['fileId']}_*_{stat['prevCommit']}.parquet")
                old, new = dict(keyed_rows(previous)), dict(keyed_rows(location / stat["path"]))
            before = None if op == "i" else record["before"] if "before" in record else old[key]
            yield op, before, None if op == "d" else new[key]


def changes_of(location, instant):
    """Yields (op, before, after), with rows as dicts."""
    metadata = commit_metadata(location, instant)
    for stat in (s for stats in metadata["partitionToWriteStats"].values() for s in stats):
        if stat["cdcStats"]:
            yield from logged_changes(location, instant, stat)
        else:
            assert (stat["numUpdateWrites"], stat["numWrites"]) == (0, stat["numInserts"])
            yield from (("i", None, row) for _, row in keyed_rows(location / stat["path"]))
    for partition, groups in metadata.get("partitionToReplaceFileIds", {}).items():
        for group in groups:
            last = max((location / partition).glob(f"{group}_*"), key=lambda p: p.name[-25:])
            yield from (("d", row, None) for _, row in keyed_rows(last))
