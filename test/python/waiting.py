"""Stopping a commit at a known point, and waiting for what other processes do."""

import os
import signal
import time
from contextlib import contextmanager

# The roles of the advisory locks on a table's location.
WRITER, INDEXING, ERASING = 0x4875, 0x4849, 0x4845

# Begins a transaction that has table t to itself, as a large one would.
TAKE_WRITER_LOCK = "BEGIN; SET LOCAL hudi_fdw.max_key_locks = 0; DELETE FROM t WHERE id = -1"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def waits_for(observer, session, event):
    query = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"
    return observer.execute(query, [session.info.backend_pid]).fetchone() == (event,)


def sqlstate_of(session):
    """Of the query that was sent without waiting; None if it succeeded."""
    *_, last = iter(session.pgconn.get_result, None)
    code = last.error_field(ord("C"))
    return code and code.decode()


@contextmanager
def sealed_commit(connect, statement):
    """Yields a session that holds Hudi's lock, and commits once the block has ended."""
    blocker, writer = connect(), connect()
    blocker.execute("BEGIN; LOCK hudi_internal.commit_intents IN SHARE MODE")
    writer.pgconn.send_query(statement.encode())
    observer = connect()
    wait_for(lambda: waits_for(observer, writer, "relation"))
    try:
        yield writer
    finally:
        blocker.close()


@contextmanager
def stopped_call(db, connect, statement, holding, without, prepare=lambda: None):
    """Yields a session that is frozen while it has some locks and lacks others.

    The statement is prepared for and run again if it gets past that point unseen.
    """
    session = connect()
    session.execute("SET hudi_fdw.work_mem = '256kB'")
    pid = session.info.backend_pid
    locks = "SELECT objsubid FROM pg_locks WHERE locktype = 'advisory' AND pid = %s"

    def is_there():
        held = {role for (role,) in db.execute(locks, [pid])}
        return held >= holding and not held & without

    def is_caught():
        prepare()
        session.pgconn.send_query(statement.encode())
        while session.pgconn.is_busy():
            if is_there():
                os.kill(pid, signal.SIGSTOP)
                if is_there():
                    return True
                os.kill(pid, signal.SIGCONT)
            session.pgconn.consume_input()
        assert sqlstate_of(session) is None
        return False

    assert any(is_caught() for _ in range(10))
    try:
        yield session
    finally:
        os.kill(pid, signal.SIGCONT)
