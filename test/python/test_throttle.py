"""A worker's long compaction: slowed down, in nobody's way, and finished after a crash."""

import os
from pathlib import Path

import pytest

from services import EAGER, create_with_history, state_of, wait_for_look, wait_until_cleaned
from throwaway import throwaway_cluster
from waiting import wait_for

ROWS = 300_000
REWRITING = """
    SELECT pid, total, done FROM hudi_stat_progress
    WHERE service = 'compact' AND phase = 'rewriting files' AND automatic
      AND table_name::text = 't'"""


@pytest.fixture(scope="module")
def cluster():
    settings = {"hudi_fdw.service_niceness": "2"}
    with throwaway_cluster(EAGER | settings) as running:
        yield running


def set_load(db, percent):
    db.execute(f"ALTER SYSTEM SET hudi_fdw.service_load = {percent}")
    db.execute("SELECT pg_reload_conf()")


def begin_slow_compaction(db, location):
    """Returns the worker's process. It rests for 99 parts in a hundred."""
    set_load(db, 1)
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int, s text) USING hudi WITH"
        f" (location = '{location}', table_type = mor, compression = gzip, services = off)"
    )
    db.execute(f"INSERT INTO t SELECT id, 0, md5(id::text) FROM generate_series(1, {ROWS}) id")
    db.execute("UPDATE t SET n = 1, s = 'new' WHERE id % 100 = 0")
    db.execute("ALTER TABLE t RESET (services)")
    wait_for(lambda: db.execute(REWRITING).fetchall())
    pid, total, done = db.execute(REWRITING).fetchone()
    assert (total, done) == (1, 0)
    return pid


def niceness_of_threads(pid):
    return sorted(
        os.getpriority(os.PRIO_PROCESS, int(task.name))
        for task in Path(f"/proc/{pid}/task").iterdir()
    )


def assert_compacted(db, updates):
    wait_for(lambda: state_of(db, "log_files, pending_instants, last_error") == (0, 0, None))
    assert db.execute("SELECT count(*), sum(n) FROM t").fetchone() == (ROWS, updates)


def test_a_slow_compaction_holds_up_nothing(db, lake):
    pid = begin_slow_compaction(db, lake / "t")
    normal = os.getpriority(os.PRIO_PROCESS, db.info.backend_pid)
    wait_for(lambda: niceness_of_threads(pid)[-1] == min(normal + 2, 19))
    assert os.getpriority(os.PRIO_PROCESS, pid) == normal
    horizon = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid = %s"
    assert db.execute(horizon, [pid]).fetchone() == (None, None)

    db.execute("UPDATE t SET n = 1 WHERE id = 1")
    create_with_history(db, lake / "other", "other")
    wait_until_cleaned(lake / "other")
    create_with_history(db, lake / "logged", "logged", ", table_type = mor")
    wait_for(lambda: state_of(db, "log_files", "logged") == (0,))
    db.execute("CREATE DATABASE passing STRATEGY file_copy")
    db.execute("DROP DATABASE passing")
    assert db.execute(REWRITING).fetchall() == [(pid, 1, 0)]
    set_load(db, 100)
    assert_compacted(db, ROWS // 100 + 1)


def test_a_worker_stops_resting_when_a_call_waits_for_it(db, lake):
    begin_slow_compaction(db, lake / "t")
    db.execute("CALL hudi_compact('t')")
    assert state_of(db, "log_files, pending_instants") == (0, 0)
    assert_compacted(db, ROWS // 100)


def test_a_pause_stops_a_compaction_and_leaves_its_plan(db, lake):
    begin_slow_compaction(db, lake / "t")
    db.execute("ALTER TABLE t SET (services = off)")
    set_load(db, 100)
    wait_for_look(db, lake)
    assert state_of(db, "log_files, pending_instants, last_error") == (1, 1, None)
    assert len(list(lake.glob("t/*.parquet"))) == 1
    db.execute("ALTER TABLE t SET (services = on)")
    assert_compacted(db, ROWS // 100)


def test_a_crashed_compaction_is_finished_although_services_are_off(cluster, database, lake):
    with cluster.connect(database) as db:
        begin_slow_compaction(db, lake / "t")
        db.execute("ALTER SYSTEM RESET hudi_fdw.service_load")
    cluster.crash()
    (lake / "t/.hoodie/.hudi_fdw/keeper").unlink()
    cluster.start()
    with cluster.connect(database) as db:
        assert state_of(db, "services") == (False,)
        assert_compacted(db, ROWS // 100)
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
