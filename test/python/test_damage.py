"""Damage gives a clean error that names the file and the table, and hudi_check finds it."""

import json
import shutil
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCAN = "SELECT * FROM damaged"
LOOKUP = "SELECT id FROM damaged WHERE id = 8"


@pytest.fixture
def table(db, lake):
    """The folder of a sound table with two partitions and two commits."""
    db.execute(
        f"""
        CREATE TABLE damaged (id int PRIMARY KEY, part text, body text)
          USING hudi WITH (location = '{lake}/t', partition_by = 'part')
        """
    )
    db.execute(
        "INSERT INTO damaged SELECT i, 'p' || i % 2, md5(i::text) FROM generate_series(1, 200) i"
    )
    db.execute("DELETE FROM damaged WHERE id = 1")
    assert problems(db) == []
    return lake / "t"


def problems(db):
    return [(Path(path), text) for path, text in db.execute("SELECT * FROM hudi_check('damaged')")]


def base_file(db):
    [[path]] = db.execute("SELECT path FROM hudi_files('damaged') WHERE partition = 'part=p0'")
    return Path(path)


def flip_byte(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 0xFF
    path.write_bytes(content)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_data(path):
    chunk = pq.read_metadata(path).row_group(0).column(7)
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    flip_byte(path, start + chunk.total_compressed_size // 2)


def zero_footer(path):
    content = path.read_bytes()
    size = pq.read_metadata(path).serialized_size
    path.write_bytes(content[: -size - 8] + bytes(size) + content[-8:])


def assert_refused(db, query, path):
    with pytest.raises(psycopg.Error) as raised:
        db.execute(query)
    assert str(path) in raised.value.diag.message_primary
    assert 'table "damaged"' in str(raised.value)
    return raised.value


@pytest.mark.parametrize("damage", [Path.unlink, cut_in_half, flip_data, zero_footer])
def test_damaged_base_file(db, table, damage):
    path = base_file(db)
    damage(path)
    for query in (SCAN, f"{SCAN} WHERE id = 8", "ANALYZE damaged"):
        error = assert_refused(db, query, path)
        assert error.sqlstate == ("58P01" if damage is Path.unlink else "XX001")
    assert [found for found, _ in problems(db)] == [path]

    # Neither of these opens the file.
    assert db.execute(LOOKUP).fetchall() == [(8,)]
    assert db.execute("SELECT count(body) FROM damaged WHERE part = 'p1'").fetchone() == (99,)


def test_commit_with_a_bad_owner(connect, table):
    commit = max(table.glob(".hoodie/*.commit"))
    metadata = json.loads(commit.read_text())
    metadata["extraMetadata"]["hudi_fdw.owner"] = "nobody"
    commit.write_text(json.dumps(metadata))
    db = connect()
    assert_refused(db, SCAN, commit)
    assert [found for found, _ in problems(db)] == [commit]


def test_damaged_commits(connect, table):
    commits = sorted(table.glob(".hoodie/*.commit"))[-2:]
    for commit in commits:
        cut_in_half(commit)
    db = connect()
    for query in (SCAN, "SELECT * FROM hudi_timeline('damaged')"):
        assert assert_refused(db, query, commits[0]).sqlstate == "XX001"
    assert [found for found, _ in problems(db)] == commits


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\xff\x00 no")])
def test_damaged_properties(connect, table, damage):
    path = table / ".hoodie" / "hoodie.properties"
    damage(path)
    db = connect()
    assert_refused(db, SCAN, table)
    assert [found for found, _ in problems(db)] == [path]


def index_files(table):
    return [path for path in (table / ".hoodie/.hudi_fdw/index").rglob("*") if path.is_file()]


def test_each_damaged_index_file_is_found_and_never_gives_wrong_rows(db, table):
    lookups = "SELECT count(*) FROM damaged WHERE id = ANY (ARRAY(SELECT generate_series(1, 300)))"
    refusals = 0
    db.execute("CALL hudi_reindex('damaged')")
    db.execute("DELETE FROM damaged WHERE id = 3")
    newest = max(table.glob(".hoodie/*.commit")).stem
    for path in index_files(table):
        flip_byte(path, path.stat().st_size // 2)
        found = problems(db)
        assert found or newest not in path.name
        assert [where for where, _ in found] in ([], [table / ".hoodie" / ".hudi_fdw"])
        try:
            assert db.execute(lookups).fetchone() == (198,)
        except psycopg.errors.IndexCorrupted:
            assert "hudi_reindex" in assert_refused(db, lookups, path).diag.message_hint
            assert found
            refusals += 1
        flip_byte(path, path.stat().st_size // 2)
    assert refusals > 0


def test_reindexing_mends_a_damaged_index(db, table):
    for path in index_files(table):
        flip_byte(path, path.stat().st_size // 2)
    assert len(problems(db)) == 1

    db.execute("CALL hudi_reindex('damaged')")
    assert problems(db) == []
    assert db.execute(LOOKUP).fetchall() == [(8,)]


def test_a_planned_lookup_outlives_its_index(db, table):
    query = "SELECT body = md5('8') FROM damaged WHERE id = 8"
    db.execute(f"PREPARE lookup AS {query}")
    db.execute("EXECUTE lookup")
    for path in index_files(table):
        path.unlink()
    [[[explained]]] = db.execute("EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE lookup")
    assert {"Lookup Key", "Files Read"} <= explained["Plan"].keys()
    assert db.execute("EXECUTE lookup").fetchall() == [(True,)]
    assert db.execute(query).fetchall() == [(True,)]
    [(_, problem)] = problems(db)
    assert "index is missing" in problem

    db.execute("CALL hudi_reindex('damaged')")
    assert problems(db) == []


def test_missing_partition_metadata(db, table):
    path = base_file(db).with_name(".hoodie_partition_metadata")
    path.unlink()
    assert problems(db) == [(path, "the partition's metadata file is missing")]


def test_base_file_of_no_instant(db, table):
    stray = base_file(db).with_name("stray-0_0-0-0_29990101000000000.parquet")
    shutil.copy(base_file(db), stray)
    assert problems(db) == [(stray, "the base file belongs to no known instant")]
    assert db.execute("SELECT count(*) FROM damaged").fetchone() == (199,)


def forge(table, path, column, value):
    """Changes a value in the file's fourth row."""
    rows = pq.ParquetFile(path).read()
    values = rows[column].to_pylist()
    values[3] = value
    field = rows.schema.field(column)
    rows = rows.set_column(rows.schema.get_field_index(column), field, pa.array(values, field.type))
    replace_file(table, path, rows)


def replace_file(table, path, rows):
    """Also changes the size that the file's commit records."""
    pq.write_table(rows, path)
    commit = table / ".hoodie" / f"{path.stem.split('_')[-1]}.commit"
    metadata = json.loads(commit.read_text())
    for stats in metadata["partitionToWriteStats"].values():
        for stat in stats:
            if stat["path"].endswith(path.name):
                stat["fileSizeInBytes"] = stat["totalWriteBytes"] = path.stat().st_size
    commit.write_text(json.dumps(metadata))


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("_hoodie_commit_time", "29990101000000000", ["commit_time is", "commit_seqno"]),
        ("_hoodie_commit_seqno", None, ["commit_seqno"]),
        ("_hoodie_record_key", "2", ["record_key disagrees"]),
        ("_hoodie_record_key", "zzz", ["is damaged", "record_key disagrees"]),
        ("_hoodie_partition_path", "p1", ["partition_path"]),
        ("_hoodie_file_name", "other.parquet", ["file_name"]),
        ("part", "p1", ["partition columns"]),
        ("id", 2, ["record_key disagrees", "duplicates", "record index"]),
        ("id", 1, ["record_key disagrees", "record index"]),
    ],
)
def test_rows_that_disagree(db, connect, table, column, value, expected):
    path = base_file(db)
    forge(table, path, column, value)
    found = problems(connect())
    assert [where for where, _ in found] == [path] * len(expected)
    for (_, text), words in zip(found, expected, strict=True):
        assert words in text
    assert found[-1][1].endswith("1 row, first at position 3")


@pytest.mark.parametrize("retyped", [False, True])
def test_a_column_that_is_lost_or_of_another_type(db, connect, table, retyped):
    path = base_file(db)
    rows = pq.ParquetFile(path).read().drop_columns("body")
    flags = pa.array([True] * len(rows))  # Hudi never promotes these to text, as it does numbers.
    replace_file(table, path, rows.append_column("body", flags) if retyped else rows)
    db = connect()
    assert_refused(db, SCAN, path)
    [(where, problem)] = problems(db)
    assert where == path
    assert 'column "body"' in problem


def test_a_file_older_than_a_column_is_not_damaged(db, connect, table):
    path = base_file(db)
    rows = pq.ParquetFile(path).read().drop_columns("body")
    footer = dict(rows.schema.metadata)
    schema = json.loads(footer[b"parquet.avro.schema"])
    schema["fields"] = [field for field in schema["fields"] if field["name"] != "body"]
    footer[b"parquet.avro.schema"] = json.dumps(schema)
    replace_file(table, path, rows.replace_schema_metadata(footer))
    db = connect()
    assert problems(db) == []
    assert db.execute("SELECT count(*), count(body) FROM damaged").fetchone() == (199, 99)
    assert db.execute("SELECT count(*) FROM damaged WHERE body IS NULL").fetchone() == (100,)
    assert db.execute("SELECT count(*) FROM damaged WHERE body >= ''").fetchone() == (99,)
    assert db.execute(f"{SCAN} WHERE id = 8").fetchall() == [(8, "p0", None)]
