"""What halts a mirror, what it then says, and that nothing is skipped."""

import os
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from mirroring import LOGICAL, linked, setting
from standby import standby_of
from throwaway import throwaway_cluster
from waiting import wait_for

FULL_DISK = Path(__file__).parents[1] / "tools/preload/full_disk.c"
TABLES = (
    "CREATE TABLE t (id int PRIMARY KEY, day date); CREATE TABLE u (LIKE t INCLUDING ALL);"
    "INSERT INTO t VALUES (1)"
)


def keys(link, table="t"):
    return [key for (key,) in link.db.execute(f"SELECT id FROM lake.{table} ORDER BY id")]


def test_a_value_that_cannot_be_stored(link):
    link.source.execute(TABLES)
    link.mirror("t", "u")
    for values in ["(2, NULL)", "(3, NULL), (4, 'infinity')", "(5, NULL)"]:
        link.source.execute(f"INSERT INTO t VALUES {values}; INSERT INTO u VALUES ({values[1]})")
    error, remedy = link.await_state("detached")
    assert '"day"' in error
    assert "exclude_columns" in remedy
    assert keys(link) == [1, 2]
    link.assert_equal("u")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
        link.call("resume")
    assert refusal.value.diag.message_hint == remedy
    link.source.execute("UPDATE t SET day = NULL")
    link.call("resync")
    link.assert_equal()


def test_a_failed_first_copy_leaves_no_slot(link):
    link.source.execute(f"{TABLES}; UPDATE t SET day = 'infinity'")
    link.start("t")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match='"day"'):
        link.call("wait")
    wait_for(lambda: link.slots() == [])
    link.db.execute("""CALL hudi_mirror_resync('lake.t', '{"exclude_columns": "day"}')""")
    link.assert_equal(without=["day"])


@pytest.fixture
def fillable_cluster(monkeypatch):
    """Its server has test/tools/preload/full_disk.c."""
    with throwaway_cluster(LOGICAL) as cluster:
        library = cluster.folder / "full_disk.so"
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, FULL_DISK], check=True)
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(library))
            cluster.restart()
        yield cluster


def test_a_full_disk(fillable_cluster):
    with linked(fillable_cluster) as link:
        disk = link.cluster.new_folder()
        link.source.execute(TABLES)
        link.mirror("t", location=str(disk / "t"))
        link.mirror("u")
        (disk / "is_full").touch()
        link.source.execute("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
        error, remedy = link.await_state("stopped")
        assert "No space left on device" in error
        assert remedy == "Free some space. To go on, CALL hudi_mirror_resume('lake.t')."
        link.source.execute("INSERT INTO t VALUES (3); INSERT INTO u VALUES (3)")
        link.assert_equal("u")
        assert keys(link) == [1]
        (disk / "is_full").unlink()
        link.call("resume")
        link.assert_equal()
        assert link.status("state, last_error") == ("streaming", None)


def test_a_spool_that_cannot_be_written(link):
    link.source.execute(TABLES)
    link.mirror("t")
    with setting(link.cluster, "temp_file_limit", "64kB"):
        link.call("pause")
        link.source.execute("INSERT INTO t SELECT generate_series(2, 150000)")
        link.call("resume")
        assert "temp_file_limit" in link.await_state("retrying")[0]
        assert keys(link) == [1]
    link.call("resume")
    link.assert_equal()


def test_a_locked_target_holds_up_no_other(link):
    link.source.execute(TABLES)
    link.mirror("t", "u")
    reader = link.connect()
    reader.execute("BEGIN; TABLE lake.t")
    link.source.execute("INSERT INTO t VALUES (2); ALTER TABLE t ADD n int DEFAULT 1")
    assert "lock timeout" in link.await_state("retrying")[0]
    link.source.execute("INSERT INTO t VALUES (3); INSERT INTO u VALUES (3)")
    link.assert_equal("u")
    reader.execute("COMMIT")
    link.assert_equal()
    assert link.status("state, last_error") == ("streaming", None)


def test_a_target_that_has_been_changed_behind_the_mirror(link):
    link.source.execute(TABLES)
    link.mirror("t")
    (location,) = link.db.execute("SELECT location FROM hudi_tables").fetchone()
    link.db.execute(f"CREATE TABLE twin () USING hudi WITH (location = '{location}')")
    link.db.execute("DELETE FROM twin")
    link.source.execute("UPDATE t SET day = current_date")
    assert "lacks a row" in link.await_state("detached")[0]
    link.call("resync")
    link.assert_equal()


def test_a_mirror_that_holds_too_much_is_detached(link):
    link.source.execute(TABLES)
    with setting(link.cluster, "hudi_fdw.mirror_max_wal", "4MB"):
        link.mirror("t", "u")
        log_start = len(link.cluster.log())
        link.call("pause")
        link.source.execute("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
        link.write_other_wal(3)
        wait_for(lambda: "MB of WAL for mirrors" in link.cluster.log()[log_start:])
        wait_for(lambda: link.status("state, retained_wal > 3000000") == ("paused", True))
        link.write_other_wal(2)
        assert "hudi_fdw.mirror_max_wal" in link.await_state("detached")[0]
        (end,) = link.source.execute("SELECT pg_current_wal_lsn() - 500000").fetchone()
        link.assert_equal("u")
        wait_for(lambda: link.slots(f"confirmed_flush_lsn > '{end}'") == [(True,)])
    link.call("resync")
    link.assert_equal()


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ("pg_drop_replication_slot(slot_name)", "is lost"),
        ("pg_replication_slot_advance(slot_name, pg_current_wal_lsn())", "has passed the changes"),
    ],
)
def test_a_slot_that_is_taken_away(link, harm, cause):
    link.source.execute(TABLES)
    link.mirror("t")
    link.call("pause")
    wait_for(lambda: link.slots("active") == [(False,)])
    link.source.execute("INSERT INTO t VALUES (2)")
    link.slots(harm)
    assert cause in link.await_state("detached")[0]
    assert keys(link) == [1]
    link.call("resync")
    link.assert_equal()


def test_a_slot_that_is_invalidated(link):
    link.source.execute(TABLES)
    link.mirror("t")
    link.call("pause")
    link.source.execute("INSERT INTO t VALUES (2)")

    def is_lost():
        link.write_other_wal(1)
        link.source.execute("SELECT pg_switch_wal(); CHECKPOINT")
        return link.status("state") == ("detached",)

    with setting(link.source_cluster, "max_slot_wal_keep_size", "1MB"):
        wait_for(is_lost)
    assert "is lost" in link.status("last_error")[0]
    link.call("resync")
    link.assert_equal()


def test_a_failover_loses_the_slot():
    with throwaway_cluster(LOGICAL) as primary, linked(primary) as link:
        link.db.execute(TABLES)
        link.mirror("t", location=str(primary.new_folder() / "t"))
        with standby_of(primary, without="pg_replslot/*") as standby:
            link.reconnect()
            link.db.execute("INSERT INTO t VALUES (2)")
            link.assert_equal()
            link.call("pause")
            link.db.execute("INSERT INTO t VALUES (3)")
            link.cluster = link.source_cluster = standby
            link.reconnect()
            wait_for(lambda: link.db.execute("SELECT count(*) FROM t").fetchone() == (3,))
            assert (keys(link), link.status("state"), link.workers()) == ([1, 2], ("paused",), [])
            link.db.execute("SELECT pg_promote()")
            link.db.execute("CALL hudi_take_over()")
            assert "is lost" in link.await_state("detached")[0]
            link.call("resync")
            link.assert_equal()


def test_a_source_that_is_down(remote):
    remote.source.execute(TABLES)
    remote.mirror("t", "u")

    # Its shutdown must not wait for what a paused mirror has not confirmed.
    remote.call("pause", "u")
    remote.source.execute("INSERT INTO t VALUES (2); INSERT INTO u VALUES (2)")
    remote.source_cluster.stop()
    assert "tries again by itself" in remote.await_state("retrying")[1]
    remote.source_cluster.start()
    remote.reconnect()
    remote.assert_equal()
    remote.call("resume", "u")
    remote.assert_equal("u")


def test_a_slot_is_dropped_once_its_server_is_back(remote):
    remote.source.execute(TABLES)
    remote.mirror("t")
    remote.source_cluster.stop()
    remote.db.execute("DROP EXTENSION hudi_fdw CASCADE")
    remote.cluster.crash()
    remote.source_cluster.start()
    remote.cluster.start()
    remote.reconnect()
    wait_for(lambda: remote.slots() == [])


def test_a_worker_that_is_cancelled_or_ended_comes_back(link):
    link.source.execute(TABLES)
    link.mirror("t")
    for key, how in enumerate([signal.SIGINT, signal.SIGTERM], 2):
        (pid,) = link.workers()
        link.source.execute("INSERT INTO t VALUES (%s)", [key])
        os.kill(pid, how)
        link.assert_equal()
        wait_for(link.workers)
