"""Stopping a commit at a known point, and waiting for what other processes do."""

import time
from contextlib import contextmanager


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
