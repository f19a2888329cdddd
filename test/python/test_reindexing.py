"""hudi_reindex builds the record index while writes go on."""

import shutil
from contextlib import contextmanager

import psycopg
import pyarrow as pa
import pytest

from judges import live_files
from other_engine import OtherEngine
from waiting import INDEXING, WRITER, sqlstate_of, stopped_call

ROWS = 150_000
WRITES = [
    f"INSERT INTO {{}} SELECT i, i % 3, i FROM generate_series({ROWS + 1}, {ROWS + 50}) i",
    "DELETE FROM {} WHERE id IN (1, 2, 3, 70000)",
    "INSERT INTO {} VALUES (2, 1, -2), (5, 2, -5) ON CONFLICT (id) DO UPDATE SET n = excluded.n",
    "UPDATE {} SET p = 7 WHERE id = 9",
]
KEYS = f"{{1, 2, 3, 4, 5, 9, 70000, 70001, {ROWS}, {ROWS + 50}, {ROWS + 51}, 900000}}"


@pytest.fixture
def location(db, lake, request):
    kind = getattr(request, "param", "cow")
    using = f"USING hudi WITH (location = '{lake}/t', partition_by = 'p', table_type = '{kind}')"
    for name, how in [("t", using), ("heap", "")]:
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, p int, n int) {how}")
        db.execute(f"INSERT INTO {name} SELECT i, i % 3, i FROM generate_series(1, {ROWS}) i")
    return lake / "t"


def index_folder(location):
    return location / ".hoodie/.hudi_fdw/index"


@contextmanager
def reindex_stopped_while_reading(db, connect, prepare=lambda: None):
    with stopped_call(db, connect, "CALL hudi_reindex('t')", {INDEXING}, {WRITER}, prepare) as call:
        yield
    assert sqlstate_of(call) is None


def write_both(db):
    for statement in WRITES:
        assert db.execute(statement.format("t")).rowcount == (
            db.execute(statement.format("heap")).rowcount
        )
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (4, 0, 0)")


def assert_index_is_whole(db):
    lookup = f"SELECT * FROM {{}} WHERE id = ANY ('{{{KEYS}}}') ORDER BY id"
    [[[plan]]] = db.execute("EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM t WHERE id = 4")
    assert "Index Probes" in plan["Plan"]
    assert db.execute(lookup.format("t")).fetchall() == db.execute(lookup.format("heap")).fetchall()
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("location", ["cow", "mor"], indirect=True)
@pytest.mark.parametrize("state", ["sound", "missing", "damaged"])
def test_writers_go_on_and_the_index_catches_up_with_them(db, connect, location, state):
    def prepare():
        if state == "missing":
            shutil.rmtree(index_folder(location))
        for path in index_folder(location).glob("*.slots") if state == "damaged" else []:
            path.write_bytes(bytes(path.stat().st_size))

    with reindex_stopped_while_reading(db, connect, prepare):
        before = set(index_folder(location).glob("*.slots"))
        write_both(db)
        made = set(index_folder(location).glob("*.slots")) - before
        assert sum(path.stat().st_size for path in made) < ROWS, "a writer built the index"
    assert_index_is_whole(db)


def test_another_engine_commits_during_the_build(db, connect, cluster, location):
    columns = [("id", pa.int32()), ("p", pa.int32()), ("n", pa.int32())]
    [replaced] = [path for path in live_files(db, "t") if path.parent.name.endswith("0")]
    with reindex_stopped_while_reading(db, connect):
        OtherEngine(cluster, location, columns).commit([(replaced, [(900000, 0, 1), (3, 0, 3)])])
        db.execute(
            "DELETE FROM heap WHERE p = 0; INSERT INTO heap VALUES (900000, 0, 1), (3, 0, 3)"
        )
        write_both(db)
    assert_index_is_whole(db)


def test_a_transaction_that_has_read_the_old_index_does_not_build_on_it(db, connect, location):
    old_runs = list(index_folder(location).glob("*.slots"))
    writer = connect()
    writer.execute("BEGIN; SELECT FROM t WHERE id = 1")
    db.execute("CALL hudi_reindex('t')")
    writer.execute("INSERT INTO t VALUES (900000, 0, 0); INSERT INTO heap VALUES (900000, 0, 0)")
    writer.execute("COMMIT")
    for path in old_runs:
        path.unlink()
    assert_index_is_whole(db)


def test_writers_do_not_wait_for_the_transaction_that_called_it(db, connect, location):
    caller = connect()
    caller.execute("BEGIN; CALL hudi_reindex('t')")
    db.execute("SET lock_timeout = '10s'")
    write_both(db)
    caller.execute("ROLLBACK")
    assert_index_is_whole(db)
