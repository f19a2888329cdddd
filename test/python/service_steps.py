"""Stopping a service that rewrites files at a known step, with writers beside it."""

from contextlib import contextmanager

from cleaning import data_files
from waiting import TAKE_WRITER_LOCK, wait_for, waits_for


def send(session, statement):
    session.pgconn.send_query(statement.encode())


def outcome_of(session):
    """The SQLSTATE of what was sent, or None."""
    results = list(iter(session.pgconn.get_result, None))
    return next(
        (r.error_field(ord("C")).decode() for r in results if r.error_field(ord("C"))), None
    )


@contextmanager
def hudi_lock(location):
    """Yields a function that waits until a service, with the writer's lock, wants this one too."""
    lock = location / ".hoodie/lock"
    lock.touch(exist_ok=False)
    try:
        yield lambda: wait_for(lambda: list(location.glob(".hoodie/.hudi_fdw/rewriter.*.lock")))
    finally:
        lock.unlink()


def queue(observer, writer, statement):
    send(writer, statement)
    wait_for(lambda: waits_for(observer, writer, "advisory"))


def stop_before_completion(observer, location, service, call, writer):
    """The service has begun to write files, and `writer` is in a transaction that it waits for."""
    before = data_files(location)
    service.execute("SET hudi_fdw.cluster_locked_size = 0")
    with hudi_lock(location) as wait_for_service:
        send(service, call)
        wait_for_service()
        queue(observer, writer, TAKE_WRITER_LOCK)
    assert outcome_of(writer) is None
    wait_for(lambda: data_files(location) - before)
