"""Long operations stop for a cancel and for statement_timeout, and leave nothing behind.

How soon they stop is measured by bench/run cancel.
"""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from psycopg import errors

from cancelling import CANCELED, interrupt, moments, operations, set_timeout
from waiting import sqlstate_of, wait_for, waits_for

ROWS = 6000
UNFINISHED = r"\.hoodie/(\.temp/|\.heartbeat/|\.hudi_fdw/(pending|services)/|.*(lock|draft|tmp)$)"
WAITERS = [
    "UPDATE t SET n = 1",
    "BEGIN; UPDATE t SET n = 1; COMMIT",
    "DO $$ BEGIN UPDATE t SET n = 1; COMMIT; END $$",
    "TRUNCATE t",
    "CALL hudi_compact('t')",
    "CALL hudi_cluster('t', 'n')",
    "CALL hudi_clean('t')",
    "CALL hudi_savepoint('t')",
    "CALL hudi_erase('t')",
]


def descriptors(pid):
    """What each leads to, but for PostgreSQL's own, and the one that watches timelines."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return [target for target in targets if re.search("/lake|pgsql_tmp|^socket:", target)]


def assert_holds_nothing(observer, session):
    pid = session.info.backend_pid

    # A thread that has been joined can stay listed for a moment.
    wait_for(lambda: len(list(Path(f"/proc/{pid}/task").iterdir())) == 1)
    [client] = descriptors(pid)
    assert client.startswith("socket:")
    for view in ("pg_locks", "hudi_stat_progress"):
        assert observer.execute(f"SELECT * FROM {view} WHERE pid = %s", [pid]).fetchall() == []
    assert observer.execute("SELECT * FROM pg_ls_tmpdir()").fetchall() == []


def files(lake):
    return {str(path.relative_to(lake)) for path in lake.rglob("*") if path.is_file()}


def digests(db):
    return {
        table: db.execute(f"SELECT count(*), sum(hashtext(t::text)) FROM {table} t").fetchone()
        for (table,) in db.execute("SELECT table_name::text FROM hudi_tables").fetchall()
    }


def assert_no_strays(db, lake, new_files):
    """A service may have finished a step. Each new data or index file is then that step's."""
    known = """SELECT instant FROM hudi_timeline(%(t)s) WHERE state = 'completed'
        UNION ALL SELECT path FROM hudi_files(%(t)s)"""
    for name in new_files:
        table = name.split("/")[0]
        assert not re.search(UNFINISHED, name)
        if "/.hoodie/" not in name:
            marks = [Path(mark).name for (mark,) in db.execute(known, {"t": table})]
            assert any(mark in name for mark in marks), name
        elif "/index/" in name:
            assert list((lake / name).parent.glob(f"{Path(name).name[:17]}*.state")), name


def test_every_operation_at_many_moments(db, connect, lake):
    session = connect()
    session.execute("SET hudi_fdw.work_mem = '256kB'; SET hudi_fdw.row_group_rows = 500")
    session.execute("SET hudi_fdw.cluster_locked_size = 0")
    stopped = set()
    for operation in operations(lake, ROWS, ", max_file_size = '100kB', page_rows = 100"):
        for statement in operation.once_before:
            session.execute(statement)
        rows, before = digests(db), files(lake)
        for delay, by_timeout in moments(0.001, 1.6):
            was_stopped, _ = interrupt(session, operation, delay, by_timeout)
            assert_holds_nothing(db, session)
            if not was_stopped:
                break
            stopped.add(operation.name)
            assert digests(db) == rows, (operation.name, delay)
            if operation.is_service:
                assert_no_strays(db, lake, files(lake) - before)
            else:
                assert files(lake) == before, (operation.name, delay)
        assert not [name for name in files(lake) if re.search(UNFINISHED, name)]
        for table in ("mor", "cow") if operation.is_service else ():
            assert db.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []

    # The others can be over within a millisecond or two.
    assert stopped >= {"load", "upsert", "COMMIT", "hudi_check", "hudi_cluster", "hudi_erase"}
    assert {table: count for table, (count, _) in digests(db).items()} == {
        "cow": ROWS,
        "mor": ROWS - ROWS // 7,
    }


@pytest.fixture
def locked(db, lake):
    """A table whose Hudi lock another engine holds. Yields its files."""
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int)"
        f" USING hudi WITH (location = '{lake}', table_type = 'mor', retain_commits = 1);"
        "INSERT INTO t VALUES (2, 0), (1, 0)"
    )
    for statement in ["UPDATE t SET n = 1", "CALL hudi_compact('t')", "UPDATE t SET n = -id"]:
        db.execute(statement)
    (lake / ".hoodie/lock").touch()
    before = files(lake)
    yield before
    (lake / ".hoodie/lock").unlink()
    assert sorted(db.execute("TABLE t")) == [(1, -1), (2, -2)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("by_timeout", [False, True])
def test_a_wait_for_hudis_lock(db, connect, lake, locked, by_timeout):
    session = connect()
    for statement in WAITERS:
        if by_timeout:
            set_timeout(session, 0.1)
        session.pgconn.send_query(statement.encode())
        if not by_timeout:
            wait_for(lambda: any(name.endswith("lock") for name in files(lake) - locked))
            session.cancel_safe()
        assert sqlstate_of(session) == CANCELED, statement
        session.rollback()
        assert_holds_nothing(db, session)
        assert files(lake) == locked, statement


def test_a_cancel_spares_the_instant_that_the_locks_holder_has_drawn_too(connect, lake, locked):
    session = connect()
    pending = lake / ".hoodie/.hudi_fdw/pending"

    def is_caught():
        """Whether the commit had drawn its time, and not yet claimed it."""
        session.pgconn.send_query(b"UPDATE t SET n = 1")
        wait_for(lambda: list(pending.glob("*/lock")))
        os.kill(session.info.backend_pid, signal.SIGSTOP)
        instant = next(pending.iterdir()).name.split(".")[1]
        theirs = lake / f".hoodie/{instant}.deltacommit.requested"
        is_free = not (lake / ".hoodie/.heartbeat" / instant).exists()
        if is_free:
            theirs.touch()
        session.cancel_safe()
        os.kill(session.info.backend_pid, signal.SIGCONT)
        assert sqlstate_of(session) == CANCELED
        if is_free:
            theirs.unlink()
        return is_free

    assert any(is_caught() for _ in range(10))
    assert files(lake) == locked


def test_the_timeout_holds_for_the_commit_of_a_prepared_statement(connect, locked):
    session = connect()
    set_timeout(session, 0.1)
    with pytest.raises(errors.QueryCanceled, match="statement timeout"):
        session.execute("UPDATE t SET n = %s", [5], prepare=True)


def test_a_timeout_that_a_statement_sets_does_not_strike_its_own_commit(db, lake):
    db.execute(f"CREATE TABLE t (id int) USING hudi WITH (location = '{lake}')")
    db.execute(
        "DO $$ BEGIN INSERT INTO t VALUES (1); PERFORM pg_sleep(0.01);"
        " SET LOCAL statement_timeout = 1; END $$"
    )
    assert db.execute("TABLE t").fetchall() == [(1,)]


def test_a_commit_that_postgresql_has_made_is_not_timed_out(private_cluster):
    with private_cluster.connect() as db:
        db.execute("CREATE TABLE t (id int) USING hudi")
        db.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
    private_cluster.restart()
    with private_cluster.connect() as db, private_cluster.connect() as session:
        warnings = []
        session.add_notice_handler(lambda notice: warnings.append(notice.message_primary))

        # On a slow machine it may time out before it commits, and is tried with more time.
        for seconds in (0.5, 4, 30):
            set_timeout(session, seconds)
            session.pgconn.send_query(b"INSERT INTO t VALUES (1)")
            wait_for(lambda: waits_for(db, session, "SyncRep") or has_answer(session))
            if not has_answer(session):
                break
            assert sqlstate_of(session) == CANCELED
        db.execute("SELECT pg_sleep(%s)", [seconds])
        assert waits_for(db, session, "SyncRep")
        db.execute("ALTER SYSTEM RESET synchronous_standby_names")
        db.execute("SELECT pg_reload_conf()")
        assert (sqlstate_of(session), warnings) == (None, [])
        assert db.execute("TABLE t").fetchall() == [(1,)]


def has_answer(session):
    session.pgconn.consume_input()
    return not session.pgconn.is_busy()


@pytest.mark.parametrize("by_timeout", [False, True])
def test_calls_that_wait_for_a_mirror_or_its_source(remote, by_timeout):
    remote.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)"
    )
    remote.publish("u")
    holder, session = remote.connect_source(), remote.connect()

    # No slot can be made while this is open, and nothing be read of u. From 16 on, the lock also
    # holds up any listing of the publication's tables, so it comes after the start.
    holder.execute("BEGIN; INSERT INTO t VALUES (1)")
    remote.start("t")
    holder.execute("LOCK u")
    for call in [
        "CALL hudi_mirror_wait('lake.t')",
        "CALL hudi_mirror_create_remote('origin', 'pub', 'lake', tables => '{u}')",
    ]:
        set_timeout(session, 0.2 if by_timeout else 0)
        session.pgconn.send_query(call.encode())
        if not by_timeout:
            wait_for(lambda: waits_for(remote.db, session, "Extension"))
            session.cancel_safe()
        assert sqlstate_of(session) == CANCELED
        assert_holds_nothing(remote.db, session)
    assert remote.db.execute("SELECT to_regclass('lake.u')").fetchone() == (None,)
    holder.execute("COMMIT")
    remote.assert_equal()
