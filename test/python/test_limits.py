"""The limits of docs/limits.md: what is at one works, and what is past it is refused cheaply."""

import json
import os
import re
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from parquet_driver import ToolError, read

MB = 1 << 20
FOOTER, PAGE, SLOTS, FIELDS, METADATA = 256 * MB, 1536 * MB, 1 << 27, 100_000, 1024 * MB


def peak_memory(session):
    """Of address space, so that memory counts even if it is never touched."""
    status = Path(f"/proc/{session.info.backend_pid}/status").read_text()
    return int(re.search(r"VmPeak:\s+(\d+) kB", status)[1]) * 1024


def assert_refused(session, statement, what):
    before = peak_memory(session)
    with pytest.raises(errors.ProgramLimitExceeded, match=what):
        session.execute(statement)
    assert peak_memory(session) - before < 200 * MB


def varint(number):
    """Zigzag, as in both Thrift and Avro."""
    number, encoded = number << 1, b""
    while number >= 0x80:
        number, encoded = number >> 7, encoded + bytes([number & 0x7F | 0x80])
    return encoded + bytes([number])


def thrift(fields):
    """A struct of integers, bytes, structs and lists of structs, by field number."""
    encoded = []
    for number, value in fields.items():
        if isinstance(value, int):
            kind, body = 6, varint(value)
        elif isinstance(value, bytes):
            kind, body = 8, bytes([len(value)]) + value
        elif isinstance(value, dict):
            kind, body = 12, thrift(value)
        else:
            count = bytes([len(value) & 0x7F | 0x80]) + unsigned(len(value) >> 7)
            kind, body = 9, b"\xfc" + count + b"".join(map(thrift, value))
        encoded += [bytes([kind]), varint(number), body]
    return b"".join(encoded) + b"\0"


def unsigned(number):
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + unsigned(number >> 7)
    )


def parquet_file(path, elements, pages=b"", row_groups=(), rows=0):
    footer = thrift({2: elements, 3: rows, 4: list(row_groups)})
    path.write_bytes(b"PAR1" + pages + footer + struct.pack("<I", len(footer)) + b"PAR1")


def integer(name=b"id"):
    return {1: 1, 3: 0, 4: name}


def one_page_file(path, body, claimed_bytes, codec=0, list_length=None):
    """Of one row."""
    values = list_length or 1
    column = {**integer(), 3: 2} if list_length else integer()
    page = thrift({1: 0, 2: claimed_bytes, 3: len(body), 5: {1: values, 2: 0, 3: 3, 4: 3}})
    chunk = {1: 1, 4: codec, 5: values, 6: claimed_bytes + len(page), 7: len(page + body), 9: 4}
    group = {1: [{2: 4, 3: chunk}], 2: claimed_bytes, 3: 1}
    parquet_file(path, [{4: b"r", 5: 1}, column], page + body, [group], 1)


@pytest.fixture
def file(db, lake):
    """The path of the plain Parquet table t, for the test to fill."""
    path = lake / "t.parquet"
    one_page_file(path, struct.pack("<i", 7), 4)
    db.execute(
        f"CREATE FOREIGN TABLE t (id int) SERVER hudi OPTIONS (format 'parquet', location '{path}')"
    )
    assert db.execute("TABLE t").fetchall() == [(7,)]
    return path


@pytest.mark.parametrize("size", [FOOTER, FOOTER + 1])
def test_footer_size(db, file, size):
    content = file.read_bytes()
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    with file.open("r+b") as padded:
        padded.truncate(len(content) - 8)
        padded.seek(start + size)
        padded.write(struct.pack("<I", size) + b"PAR1")

    if size == FOOTER:
        assert db.execute("TABLE t").fetchall() == [(7,)]
    else:
        assert_refused(db, "TABLE t", "bytes in a footer")


@pytest.mark.parametrize("size", [FOOTER, FOOTER + 1])
def test_page_index_size(db, file, size):
    """The index is padded with a hole."""
    page = thrift({1: 0, 2: 4, 3: 4, 5: {1: 1, 2: 0, 3: 3, 4: 3}}) + struct.pack("<i", 8)
    index = thrift({1: [{1: 4, 2: len(page), 3: 0}]})
    meta = {1: 1, 4: 0, 5: 1, 6: len(page), 7: len(page), 9: 4}
    group = {1: [{2: 4, 3: meta, 4: 4 + len(page), 5: size}], 2: 4, 3: 1}
    footer = thrift({2: [{4: b"r", 5: 1}, integer()], 3: 1, 4: [group]})
    with file.open("wb") as padded:
        padded.write(b"PAR1" + page + index)
        padded.seek(4 + len(page) + size)
        padded.write(footer + struct.pack("<I", len(footer)) + b"PAR1")

    if size == FOOTER:
        assert db.execute("TABLE t").fetchall() == [(8,)]
    else:
        assert_refused(db, "TABLE t", "bytes in a page index")


def zstd_zeros(size):
    """A frame of run-length blocks, which takes 4 bytes for each 128 kB."""
    blocks = [min(size - start, 1 << 17) for start in range(0, size, 1 << 17)]
    heads = [block << 3 | 2 | (number == len(blocks)) for number, block in enumerate(blocks, 1)]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(struct.pack("<I", head) for head in heads)


def test_a_page_that_decompresses_hugely(db, file):
    one_page_file(file, zstd_zeros(MB), MB, codec=6)
    assert db.execute("TABLE t").fetchall() == [(0,)]

    one_page_file(file, zstd_zeros(PAGE + 1), PAGE + 1, codec=6)
    assert file.stat().st_size < 50_000
    assert_refused(db, "TABLE t", "bytes in a page")


@pytest.mark.parametrize("codec", [1, 2, 6, 7])
def test_a_page_that_only_claims_to(db, file, codec):
    one_page_file(file, bytes(100), PAGE, codec=codec)
    before = peak_memory(db)

    with pytest.raises(errors.DataCorrupted, match="cannot be decompressed"):
        db.execute("TABLE t")
    assert peak_memory(db) - before < 200 * MB


def test_values_in_a_page(db, file):
    one_page_file(file, bytes(20), 20, list_length=SLOTS + 1)
    db.execute("ALTER FOREIGN TABLE t DROP id, ADD id int[]")

    assert_refused(db, "TABLE t", "values in a page")


def test_a_dictionary_that_stands_for_over_4_gb(db, lake):
    values = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * MB])
    pq.write_table(pa.table({"v": values}), lake / "a.parquet", dictionary_pagesize_limit=2 * MB)
    db.execute(
        f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (format 'parquet', location '{lake}')"
    )
    before = peak_memory(db)

    assert db.execute("SELECT sum(octet_length(v)) FROM t").fetchone() == (5000 * MB,)
    assert peak_memory(db) - before < 200 * MB
    with pytest.raises(ToolError, match="4 GB"):
        read(lake / "a.parquet")


@pytest.mark.parametrize("count", [FIELDS, FIELDS + 1])
def test_fields_in_a_parquet_schema(db, file, count):
    group = [{3: 0, 4: b"group", 5: count - 2}, *[integer(b"x")] * (count - 2)]
    parquet_file(file, [{4: b"r", 5: 2}, integer(), *group])

    if count == FIELDS:
        assert db.execute("TABLE t").fetchall() == []
    else:
        assert_refused(db, "TABLE t", "fields in a schema")


@pytest.mark.parametrize("depth", [100, 101, 50_000])
def test_levels_in_a_parquet_schema(db, file, depth):
    groups = [{3: 0, 4: b"group", 5: 1}] * (depth - 1)
    parquet_file(file, [{4: b"r", 5: 2}, integer(), *groups, integer()])

    if depth == 100:
        assert db.execute("TABLE t").fetchall() == []
    else:
        assert_refused(db, "TABLE t", "levels in a schema")


@pytest.fixture
def commit(db, lake):
    """The one commit of the Hudi table t."""
    db.execute(f"CREATE TABLE t (id int) USING hudi WITH (location = '{lake}/t')")
    db.execute("INSERT INTO t VALUES (7)")
    return next(lake.glob("t/.hoodie/*.commit"))


@pytest.mark.parametrize("name", ["*.commit", "hoodie.properties"])
def test_metadata_size(connect, commit, name):
    os.truncate(next(commit.parent.glob(name)), METADATA + 1)

    assert_refused(connect(), "TABLE t", "bytes in a metadata file")


@pytest.mark.parametrize("depth", [512, 513, 1_000_000])
def test_levels_of_json(connect, commit, depth):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    commit.write_text(f'{{"nested": {nested}, {commit.read_text().lstrip()[1:]}')

    if depth == 512:
        assert connect().execute("TABLE t").fetchall() == [(7,)]
    else:
        assert_refused(connect(), "TABLE t", "levels of JSON")


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro_container(schema, blocks, codec="null"):
    def sized(content):
        return varint(len(content)) + content

    pairs = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec.encode()]
    header = b"Obj\1" + varint(2) + b"".join(map(sized, pairs)) + b"\0" + bytes(16)
    return header + b"".join(varint(count) + sized(body) + bytes(16) for count, body in blocks)


def deflated_zeros(megabytes):
    deflater = zlib.compressobj(wbits=-15)
    piece = deflater.compress(bytes(MB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    return piece * megabytes + deflater.flush()


SWELLING_AVRO = {
    "empty records": lambda: avro_container(record("r"), [(30_000, b"")] * 1000),
    "long names": lambda: avro_container(record("r", **{"x" * 100_000: "null"}), [(30_000, b"")]),
    "compression": lambda: avro_container(
        {"type": "int"}, [(200 * MB, deflated_zeros(200))], "deflate"
    ),
}


@pytest.mark.parametrize("kind", SWELLING_AVRO)
def test_avro_that_swells(connect, commit, kind):
    commit.write_bytes(SWELLING_AVRO[kind]())

    assert_refused(connect(), "TABLE t", "bytes of Avro")


def test_levels_in_an_avro_value(connect, commit):
    commit.write_bytes(avro_container(record("r", inner="r"), [(1, b"")]))

    assert_refused(connect(), "TABLE t", "levels in an Avro value")


def set_columns(commit, **columns):
    content = json.loads(commit.read_text())
    content["extraMetadata"]["schema"] = json.dumps(record("r", id=["null", "int"], **columns))
    commit.write_text(json.dumps(content))


def test_a_short_schema_of_billions_of_fields(connect, commit):
    doubled = record("r0", a="int")
    for level in range(1, 30):
        doubled = record(f"r{level}", a=doubled, b=f"r{level - 1}")
    set_columns(commit, first=doubled, **{f"c{number}": "r29" for number in range(5000)})

    assert_refused(connect(), "TABLE t", "fields in a schema")


def test_name_size(connect, commit):
    set_columns(commit, **{"x" * 4096: ["null", "int"]})
    assert connect().execute("TABLE t").fetchall() == [(7,)]

    set_columns(commit, **{"x" * 4097: ["null", "int"]})
    assert_refused(connect(), "TABLE t", "bytes in an Avro name")


@pytest.mark.parametrize(
    ("part", "size"), [("header", FOOTER + 1), ("record", 1 << 31)], ids=["header", "record"]
)
def test_sizes_in_a_log_block(db, connect, lake, part, size):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int)"
        f" USING hudi WITH (location = '{lake}/t', table_type = 'mor')"
    )
    db.execute("INSERT INTO t VALUES (1, 0), (2, 0)")
    db.execute("UPDATE t SET n = 1 WHERE id = 1")
    [[log]] = db.execute("SELECT path FROM hudi_files('t') WHERE kind = 'log'")
    content = Path(log).read_bytes()

    # The block is cut where a size comes, and a hole of that size makes it whole again.
    at = 26
    if part == "header":
        start = content[:at] + struct.pack(">II", 0, size)
    else:
        for _ in range(struct.unpack_from(">I", content, 22)[0]):
            at += 8 + struct.unpack_from(">I", content, at + 4)[0]
        start = content[:at] + struct.pack(">QIII", size + 12, 3, 1, size)
    end = len(start) + size + 4
    with Path(log).open("r+b") as output:
        output.write(start[:6] + struct.pack(">Q", end - 6) + start[14:])
        output.seek(end)
        output.write(struct.pack(">Q", end))
        output.seek(len(start))
        output.write(bytes(len(content)))

    assert_refused(connect(), "TABLE t", "bytes in a log")


@pytest.mark.parametrize("options", ["table_type = 'cow'", "table_type = 'mor', cdc = true"])
def test_levels_in_a_column(db, options):
    value = "7"
    db.execute("CREATE DOMAIN level1 AS int")
    for level in range(2, 34):
        db.execute(f"CREATE TYPE level{level} AS ({'x' * 63} level{level - 1})")
    for level in range(2, 33):
        value = f"ROW({value})::level{level}"
    leaf = "(" * 31 + "v" + f").{'x' * 63}" * 31
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, v level32) USING hudi WITH ({options})")
    db.execute(f"INSERT INTO t VALUES (1, {value}), (2, NULL)")
    db.execute(f"UPDATE t SET v = {value} WHERE id = 2")

    assert db.execute(f"SELECT {leaf} FROM t").fetchall() == [(7,), (7,)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert_refused(db, "CREATE TABLE deeper (v level33) USING hudi", "32 levels")
    assert_refused(db, "ALTER TABLE t ADD deeper level33", "32 levels")


def test_fields_in_a_column(db):
    for name, kind, count in ("narrow", "int", 255), ("wide", "narrow", 256):
        db.execute(f"CREATE TYPE {name} AS ({', '.join(f'f{i} {kind}' for i in range(count))})")

    assert_refused(db, "CREATE TABLE t (v wide) USING hudi", "65535 fields")


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_as_many_columns_as_postgresql_allows(db, table_type):
    columns = ", ".join(f"c{number} smallint" for number in range(1599))
    db.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})"
        f" USING hudi WITH (table_type = {table_type})"
    )
    db.execute("INSERT INTO t (id, c0) VALUES (1, 1)")
    db.execute("UPDATE t SET c1598 = 2")

    assert db.execute("TABLE t").fetchall() == [(1, 1, *[None] * 1597, 2)]
    with pytest.raises(errors.TooManyColumns):
        db.execute("ALTER TABLE t ADD more int")


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_large_value(db, table_type):
    """HUDI_VALUE_MB=1023 tries one near the limit, which needs several gigabytes of memory."""
    size = int(os.environ.get("HUDI_VALUE_MB", "24")) * MB
    value = f"repeat('0123456789abcdef', {size // 16})"
    db.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, v text) USING hudi WITH (table_type = {table_type})"
    )
    db.execute("INSERT INTO t VALUES (1, 'small'), (2, NULL)")
    db.execute(f"UPDATE t SET v = {value} WHERE id = 2")

    assert db.execute(f"SELECT v = {value} FROM t ORDER BY id").fetchall() == [(False,), (True,)]
