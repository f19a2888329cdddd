"""Spark and PostgreSQL write to the same buckets at once, under non-blocking concurrency control.

To stop either side just before it completes, a test holds its lock. In such a test each side has a
lock of its own, and they never complete at the same moment.
"""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from feeds import changes, latest, present, replayed
from judges import difference
from service_steps import send
from shared_table import SECOND_WRITER, keep_version
from waiting import sqlstate_of, wait_for

NAMES = "id, ts, v, part"
MOST_TURNS = 40
WRITE = "hoodie.datasource.write."
NON_BLOCKING = SECOND_WRITER | {
    "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
    "hoodie.compact.inline": False,
}
COMPACT = {"hoodie.compact.inline": True, "hoodie.compact.inline.max.delta.commits": 1}
BY_SPARK = {
    "hoodie.table.name": "t",
    "hoodie.table.type": "MERGE_ON_READ",
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": 2,
    "hoodie.write.record.merge.mode": "COMMIT_TIME_ORDERING",
    WRITE + "table.type": "MERGE_ON_READ",
    WRITE + "recordkey.field": "id",
    WRITE + "partitionpath.field": "part",
}


def take(lock):
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Table:
    """Its model merges by event time, or else takes the rows as they are given."""

    def __init__(self, db, spark, lake, version, by_event_time):
        self.db, self.spark, self.lake, self.location = db, spark, lake, lake / "t"
        self.settings = keep_version(version) | NON_BLOCKING
        self.by_event_time = by_event_time
        self.model = {}

    def declare(self, columns, options):
        self.db.execute(
            f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{self.location}',"
            f" buckets = 2, concurrency = 'non_blocking', {options})"
        )

    def write_in_spark(self, rows, options=None):
        schema = "id int, ts long, v string, part string"
        self.spark.write(self.location, rows, self.settings | (options or {}), schema=schema)

    def store(self, *batches):
        for row in (row for rows in batches for row in rows):
            if not self.by_event_time or row[1] >= self.model.get(row[0], row)[1]:
                self.model[row[0]] = row

    def unfinished(self):
        names = [path.name for path in (self.location / ".hoodie/timeline").iterdir()]
        completed = {name[:17] for name in names if "_" in name}
        return {name[:17] for name in names if name.endswith(".inflight")} - completed

    @contextmanager
    def spark_under_way(self, rows):
        lock = self.location / ".hoodie/lock"
        with ThreadPoolExecutor(1) as executor:
            running = executor.submit(self.write_in_spark, rows)
            wait_for(lambda: running.done() or (self.unfinished() and take(lock)))
            try:
                yield
                assert len(self.unfinished()) == 1
            finally:
                lock.unlink(missing_ok=True)
                running.result()

    @contextmanager
    def postgres_under_way(self, session, statement):
        lock = self.lake / "lock"
        assert take(lock)
        session.execute("SET lock_timeout = '10min'")
        send(session, statement)
        wait_for(self.unfinished)
        try:
            yield
        finally:
            lock.unlink()
        assert sqlstate_of(session) is None

    def assert_agreement(self):
        expected = self.model.values()
        assert not difference(expected, self.db.execute(f"SELECT {NAMES} FROM t"))
        by_key = self.db.execute(f"SELECT {NAMES} FROM t WHERE id = ANY(%s)", [list(range(99))])
        assert not difference(expected, by_key)
        assert not difference(expected, self.spark.read(self.location, NAMES))
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def rows_of(keys, ts, writer):
    """Each ten keys have a partition. The odd keys have the ordering value, and the others 50."""
    return [(key, ts if key % 2 else 50, writer, f"p{key // 10}") for key in keys]


def upsert(rows):
    return (
        f"INSERT INTO t VALUES {', '.join(map(str, rows))}"
        " ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET ts = excluded.ts, v = excluded.v"
    )


def ours_by_event_time(db, spark, lake, options):
    table = Table(db, spark, lake, 9, by_event_time=True)
    table.declare(
        "id int PRIMARY KEY, ts bigint, v text, part text",
        "table_type = 'mor', table_version = 9, partition_by = 'part', ordering_fields = 'ts'"
        + options,
    )
    first = rows_of(range(6), 1, "first")
    db.execute(upsert(first))
    table.store(first)
    return table


def sparks_by_commit_time(db, spark, lake, options):
    table = Table(db, spark, lake, 8, by_event_time=False)
    table.settings |= BY_SPARK
    first = rows_of(range(6), 1, "first")
    table.write_in_spark(first)
    table.store(first)
    table.declare("", "table_type = 'mor'" + options)
    return table


@pytest.mark.parametrize("make", [ours_by_event_time, sparks_by_commit_time])
def test_overlapping_commits_both_succeed(db, connect, lake, spark, make):
    table = make(db, spark, lake, f", lock_folder = '{lake}'")
    start, rows = latest(db), present(db)

    # Spark begins first and completes last, in old buckets and in a partition that is new to both.
    theirs = rows_of([0, 1, 2, 6, 7, 10, 11, 12], 20, "spark 1")
    ours = rows_of([0, 1, 3, 6, 7, 10, 11, 13], 10, "postgres 1")
    with table.spark_under_way(theirs):
        db.execute(upsert(ours) + "; DELETE FROM t WHERE id = 4")
    table.store(theirs, ours)
    del table.model[4]
    table.assert_agreement()
    db.execute("CALL hudi_compact('t')")
    table.assert_agreement()

    # Then the other way round.
    ours = rows_of([0, 1, 4, 8, 9, 20, 21, 22], 40, "postgres 2")
    theirs = rows_of([0, 1, 5, 8, 9, 20, 21, 23], 30, "spark 2")
    with table.postgres_under_way(connect(), upsert(ours)):
        table.write_in_spark(theirs)
    table.store(ours, theirs)
    table.assert_agreement()

    # Spark compacts without our log, which then follows its base file.
    ours = rows_of([0, 1, 3, 13, 14], 60, "postgres 3")
    theirs = rows_of([0, 1, 2, 13, 15], 70, "spark 3")
    with table.postgres_under_way(connect(), upsert(ours)):
        table.write_in_spark(theirs, COMPACT)
    assert len(list(table.location.glob(".hoodie/timeline/*.commit"))) == 2
    table.store(theirs, ours)
    table.assert_agreement()
    for mode in ("cdc", "latest_state"):
        assert replayed(rows, changes(db, mode, start)) == present(db)


def test_sparks_log_follows_our_rewrite_and_its_deletes_stand(db, connect, lake, spark):
    table = ours_by_event_time(db, spark, lake, f", lock_folder = '{lake}'")
    theirs = rows_of([1, 3, 7], 20, "spark")
    with table.spark_under_way(theirs):
        db.execute("UPDATE t SET ts = 0 WHERE id = 5")
    table.store(theirs)
    table.model[5] = (5, 0, "first", "p0")
    table.assert_agreement()

    # With the one lock. A new key goes to a log, but one that would lose to its delete cannot.
    db.execute("ALTER TABLE t RESET (lock_folder)")
    writer = connect()
    ours = rows_of([9], 1, "postgres")
    table.write_in_spark(rows_of([7], 30, ""), {WRITE + "operation": "delete"})
    writer.execute("BEGIN; " + upsert(ours))
    theirs = rows_of([3], 21, "spark 2")
    table.write_in_spark(theirs)
    writer.execute("COMMIT")
    del table.model[7]
    again = rows_of([7], 2, "again")
    db.execute(upsert(again))
    table.store(ours, theirs, again)
    table.assert_agreement()


def test_we_keep_committing_while_spark_writes_and_compacts(db, lake, spark):
    """Under the one lock. Our ordering values are the greater, so the timing decides nothing."""
    table = ours_by_event_time(db, spark, lake, "")
    theirs = rows_of(range(1, 30, 2), 20, "spark")
    overlaps = 0
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(table.write_in_spark, theirs, COMPACT)
        wait_for(lambda: running.done() or table.unfinished())
        for turn in range(MOST_TURNS):
            if wait([running], timeout=0.2).done:
                break
            ours = rows_of([1 + turn % 5 * 4, 31 + turn % 9 * 2], 100 + turn, f"turn {turn}")
            before = table.unfinished()
            db.execute(upsert(ours))
            table.store(ours)
            overlaps += bool(before & table.unfinished())
        running.result()
    table.store(theirs)
    assert overlaps > 0
    table.assert_agreement()
