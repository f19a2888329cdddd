"""Erasing and building the index beside eager workers, a busy writer, and crashes."""

import os
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from psycopg import errors

from other_engine import OtherEngine
from services import EAGER
from test_erase import SECRET, assert_sound, both, create, erase, rows
from throwaway import throwaway_cluster
from traces import Marks, traces
from waiting import wait_for

COLUMNS = "id int PRIMARY KEY, p text, v text"


@pytest.fixture(scope="module")
def cluster():
    with throwaway_cluster(EAGER | {"hudi_fdw.service_interval": "1s"}) as running:
        yield running


def create_twins(db, lake, options=""):
    db.execute(f"CREATE TABLE heap ({COLUMNS})")
    location = create(db, lake, COLUMNS, f", partition_by = 'p', retain_commits = 2{options}")
    both(db, "INSERT INTO {t} SELECT i, i % 3, i FROM generate_series(1, 600) i")
    return location


def uses_index(db):
    try:
        [[[plan]]] = db.execute("EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM t WHERE id = 1")
    except errors.IndexCorrupted:
        return False
    return "Index Probes" in plan["Plan"]


@pytest.mark.parametrize("fault", ["missing", "damaged", "behind"])
def test_a_worker_builds_the_index(db, cluster, lake, fault):
    location = create_twins(db, lake)
    index = location / ".hoodie/.hudi_fdw/index"
    if fault == "missing":
        shutil.rmtree(index)
    for path in index.glob("*.slots") if fault == "damaged" else []:
        path.write_bytes(bytes(path.stat().st_size))
    if fault == "behind":
        columns = [("id", pa.int32()), ("p", pa.string()), ("v", pa.string())]
        OtherEngine(cluster, location, columns).commit([("p=9", [(999, "9", "v")])])
        db.execute("INSERT INTO heap VALUES (999, '9', 'v')")
    wait_for(lambda: uses_index(db))
    assert_sound(db)


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_a_busy_writer_never_fails(db, connect, lake, kind, version):
    location = create_twins(db, lake, f", table_type = '{kind}', table_version = {version}")
    session, choose, is_over = connect(), random.Random(5), threading.Event()

    def write():
        for number in range(2000):
            key = choose.randrange(700)
            statement = choose.choice(
                [
                    f"UPDATE {{t}} SET v = '{number}' WHERE id BETWEEN {key} AND {key + 3}",
                    f"DELETE FROM {{t}} WHERE id = {key}",
                    f"INSERT INTO {{t}} VALUES ({key}, {key % 5}, '') ON CONFLICT DO NOTHING",
                ]
            )
            both(session, statement)
            if is_over.wait(0.005):
                return

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for turn in range(3):
                mark = f"SECRET{turn}x"
                db.execute(f"INSERT INTO t VALUES (-1, '0', '{mark}'), (-2, '{mark}', '')")
                db.execute("CALL hudi_reindex('t')")
                db.execute("DELETE FROM t WHERE id < 0")
                erase(db)
                assert not [path for path in os.listdir(location) if mark in path]
        finally:
            is_over.set()
        writer.result()
    assert_sound(db)
    assert traces_at_rest(db, location, Marks(texts=["SECRET"])) == {}


def traces_at_rest(db, location, marks):
    """Files come and go while workers run."""
    db.execute("ALTER TABLE t SET (services = off)")
    wait_for(lambda: not db.execute("TABLE hudi_stat_progress").fetchall())
    return traces(location, marks)


def test_a_crash_during_the_removal_is_finished_by_a_worker():
    with throwaway_cluster(EAGER) as server:
        db, lake = server.connect(), server.new_folder()
        db.execute("CREATE EXTENSION hudi_fdw")
        location = create_twins(db, lake, ", table_type = 'mor', services = off")
        both(db, "INSERT INTO {t} VALUES (-1, '0', 'SECRET'), (-2, 'SECRET', '')")
        both(db, "DELETE FROM {t} WHERE id < 0")

        # A folder that takes long to sweep, and lies between the others.
        for number in range(1500):
            (location / "p=1" / f"empty{number}").mkdir()
        server.hand_over(location)
        record = location / ".hoodie/.hudi_fdw/erasing"
        db.pgconn.send_query(b"CALL hudi_erase('t')")
        while not record.exists():
            db.pgconn.consume_input()
            assert db.pgconn.is_busy()
        os.kill(db.info.backend_pid, signal.SIGKILL)
        server.crash()
        assert record.exists() and (location / "p=SECRET").exists()
        db.close()
        server.start()
        with server.connect() as db:
            assert rows(db) == rows(db, "heap")
            wait_for(lambda: not record.exists())
            assert traces(location, SECRET) == {}
            assert_sound(db)
