"""A writer whose snapshot is older than a service's commit gets what a vacuumed heap gives it."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from other_engine import OtherEngine
from parity import in_schema, outcome, spelled
from service_steps import hudi_lock, outcome_of, queue, send, stop_before_completion
from waiting import wait_for, waits_for

CLUSTER = "CALL public.hudi_cluster('t', 's, n')"
COMPACT = "CALL public.hudi_compact('t')"
REINDEX = "CALL public.hudi_reindex('t')"

SHAPES = {
    "cow": ("id int PRIMARY KEY", "table_type = 'cow'", [CLUSTER, REINDEX]),
    "mor": ("id int PRIMARY KEY", "table_type = 'mor', table_version = 9", [COMPACT, CLUSTER]),
    "mor at 6": ("id int PRIMARY KEY", "table_type = 'mor', table_version = 6", [COMPACT, REINDEX]),
    "bloom": ("id int PRIMARY KEY", "index_type = 'bloom'", [CLUSTER]),
    "keyless": ("id int", "table_type = 'cow'", [CLUSTER]),
    "keyless mor": ("id int", "table_type = 'mor'", [CLUSTER]),
    "rewritten by a writer": (
        "id int PRIMARY KEY",
        "table_type = 'mor', buckets = 2, ordering_fields = 'n'",
        [COMPACT],
    ),
    "buckets": (
        "id int PRIMARY KEY",
        "table_type = 'mor', index_type = 'bucket', buckets = 2",
        [COMPACT],
    ),
}

# On merge-on-read, this leaves updates and deletes in logs, and with buckets new rows too.
FILL = [
    "TRUNCATE t; INSERT INTO t SELECT i, i, (i * 7 % 10)::text FROM generate_series(0, 6) i",
    "INSERT INTO t SELECT i, i, (i * 7 % 10)::text FROM generate_series(7, 12) i",
    "DELETE FROM t WHERE id IN (0, 8); UPDATE t SET s = 'logged' WHERE id IN (2, 9)",
]

# It lowers one n, which no log can do to an ordering value.
OTHER_WRITER = """UPDATE t SET n = 100 - n * n WHERE id IN (3, 10);
                  DELETE FROM t WHERE id IN (4, 7); INSERT INTO t VALUES (20, 20, '')"""

UNTOUCHED = [
    "UPDATE t SET n = n + 1 WHERE id IN (1, 2, 9, 11) RETURNING *",
    "UPDATE t SET n = n * 2 WHERE s = 'logged' AND n > 2 RETURNING *",
    "DELETE FROM t WHERE n = 5 RETURNING *",
    "UPDATE t SET id = 60 WHERE id = 6 RETURNING *",
    "MERGE INTO t USING (VALUES (1), (5), (12), (60)) v (k) ON id = k WHEN MATCHED AND k = 12"
    " THEN DELETE WHEN MATCHED THEN UPDATE SET n = n + 1"
    " WHEN NOT MATCHED THEN INSERT VALUES (k, 0)",
    "INSERT INTO t VALUES (2, 7), (11, 7), (12, 7) ON CONFLICT (id) DO UPDATE SET n = t.n + 7",
]
TOUCHED = [
    "UPDATE t SET n = n + 1 RETURNING *",
    "DELETE FROM t WHERE n IN (3, 4, 11) RETURNING *",
    "MERGE INTO t USING (VALUES (7), (10), (11)) v (k) ON id = k"
    " WHEN MATCHED THEN UPDATE SET n = n * 2 WHEN NOT MATCHED THEN INSERT VALUES (k, -1)",
    "INSERT INTO t VALUES (3, 1), (4, 1), (20, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
]
READS = [
    "TABLE t",
    "SELECT * FROM t WHERE n > 11",
    "SELECT * FROM t WHERE id = ANY ('{1, 4, 5, 6, 9, 12, 60}')",
    "SELECT t.* FROM (VALUES (2), (5), (7), (11)) v (k) JOIN t ON id = k",
]


class Twins:
    def __init__(self, connect, lake, shape):
        key, options, self.services = SHAPES[shape]
        self.has_key = "KEY" in key
        self.location = lake / "t"
        self.sessions = {
            kind: [in_schema(connect(), kind) for _ in range(4)] for kind in ("heap", "hudi")
        }
        for kind, (session, *_) in self.sessions.items():
            clause = f"<using! page_rows = 4, location = '{self.location}', {options}>"
            session.execute(spelled(f"CREATE TABLE t ({key}, n int, s text) {clause}", kind))

    def possible(self, statements):
        return [text for text in statements if self.has_key or "CONFLICT" not in text]

    def compare(self, scenario, *arguments):
        results = {}
        for kind, sessions in self.sessions.items():
            for statement in FILL:
                sessions[0].execute(statement)
            results[kind] = [scenario(kind, sessions, *arguments), outcome(sessions[0], "TABLE t")]
        assert results["hudi"] == results["heap"], arguments
        assert self.sessions["hudi"][0].execute("SELECT public.hudi_check('t')").fetchall() == []
        return results["heap"][0]


@pytest.mark.parametrize("shape", SHAPES)
def test_repeatable_read(connect, lake, shape):
    twins = Twins(connect, lake, shape)

    def scenario(kind, sessions, steps):
        other, old, *_ = sessions
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
        for step in steps:
            other.execute("VACUUM t" if kind == "heap" and "CALL" in step else step)
        results = []
        for statement in twins.possible(TOUCHED):
            old.execute("SAVEPOINT before")
            results += [outcome(old, statement)]
            old.execute("ROLLBACK TO before")
        for statement in twins.possible(UNTOUCHED):
            results += [outcome(old, text) for text in [statement, *READS]]
        old.execute("COMMIT")
        return results

    for service in twins.services:
        assert ("error", "40001") not in twins.compare(scenario, [service])
        assert ("error", "40001") in twins.compare(scenario, [service, OTHER_WRITER])
    twins.compare(scenario, [OTHER_WRITER])
    twins.compare(scenario, [OTHER_WRITER, *twins.services])


@pytest.mark.parametrize("shape", SHAPES)
def test_read_committed_behind_a_service_and_another_writer(connect, lake, shape):
    twins = Twins(connect, lake, shape)

    def scenario(kind, sessions, call, statement):
        observer, other, waiter, service = sessions
        with ThreadPoolExecutor(1) as thread:
            if kind == "heap" or call is None:
                other.execute(f"BEGIN; {OTHER_WRITER}")
                future = thread.submit(outcome, waiter, statement)
                wait_for(lambda: waits_for(observer, waiter, "transactionid"))
                other.execute("COMMIT")
                return future.result()
            stop_before_completion(observer, twins.location, service, call, other)
            with hudi_lock(twins.location) as wait_for_service:
                other.execute("ROLLBACK")
                wait_for_service()
                queue(observer, other, OTHER_WRITER)
                future = thread.submit(outcome, waiter, statement)
                wait_for(lambda: waits_for(observer, waiter, "transactionid"))
            assert [outcome_of(service), outcome_of(other)] == [None, None]
            return future.result()

    calls = [call for call in twins.services if call != REINDEX]
    for call, statement in itertools.product(calls, twins.possible(TOUCHED)):
        assert twins.compare(scenario, call, statement)[0] != "error"
    twins.compare(scenario, None, TOUCHED[0])


@pytest.mark.parametrize("shape", ["cow", "mor", "keyless"])
def test_no_increment_is_lost_or_doubled_while_services_run(connect, lake, shape):
    twins = Twins(connect, lake, shape)
    service, *writers = twins.sessions["hudi"]
    service.execute("INSERT INTO t SELECT i, 0, '' FROM generate_series(1, 6) i")

    def increment(seed):
        chance = random.Random(seed)
        for _ in range(25):
            update = "UPDATE t SET n = n + 1, s = %s WHERE id %% 3 = %s"
            assert writers[seed].execute(update, [str(chance.random()), seed % 2]).rowcount == 2

    with ThreadPoolExecutor() as threads:
        futures = [threads.submit(increment, seed) for seed in range(3)]
        for call in itertools.cycle(twins.services):
            service.execute(call)
            if all(future.done() for future in futures):
                break
    for future in futures:
        future.result()
    totals = service.execute("SELECT n FROM t ORDER BY id").fetchall()
    assert totals == [(25,), (0,), (50,)] * 2


@pytest.mark.parametrize("shape", ["cow", "buckets"])
def test_an_erasure_rewrites_files_under_a_snapshot_that_it_waits_for(connect, lake, shape):
    twins = Twins(connect, lake, shape)
    commits = "SELECT count(*) FROM public.hudi_timeline('t') WHERE state = 'completed'"

    def scenario(kind, sessions):
        observer, old, _, service = sessions
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
        if kind == "hudi":
            before = observer.execute(commits).fetchone()
            send(service, "CALL public.hudi_erase('t')")
            wait_for(lambda: observer.execute(commits).fetchone() > before)
        results = [outcome(old, text) for write in UNTOUCHED for text in [write, *READS]]
        old.execute("COMMIT")
        assert kind == "heap" or outcome_of(service) is None
        return results

    assert ("error", "40001") not in twins.compare(scenario)


def test_a_row_whose_key_another_has_taken_is_not_mistaken_for_it(connect, lake):
    """Under READ COMMITTED a heap would follow the row to its new key, and nothing leads there."""
    twins = Twins(connect, lake, "mor")
    observer, other, waiter, _ = twins.sessions["hudi"]
    other.execute("INSERT INTO t VALUES (1, 0, 'a'), (2, 0, 'b')")
    other.execute("BEGIN; UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2")
    send(waiter, "UPDATE t SET n = 1 WHERE s = 'a'")
    wait_for(lambda: waits_for(observer, waiter, "transactionid"))
    other.execute("COMMIT")
    assert outcome_of(waiter) == "40001"


def test_copies_of_a_key_and_null_keys_are_told_apart(cluster, db, connect, lake):
    db.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi WITH (location = '{lake}/t')"
    )
    db.execute("INSERT INTO t VALUES (1, 50), (2, 40)")
    other = OtherEngine(cluster, lake / "t", [("id", pa.int32()), ("n", pa.int32())])
    other.commit([("", [(1, 30), (1, 20), (None, 10)])])
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    db.execute("DELETE FROM t WHERE n = 20")
    db.execute("CALL hudi_cluster('t', 'n')")

    assert old.execute("UPDATE t SET n = n + 1 WHERE n IN (10, 30)").rowcount == 2
    assert sorted(old.execute("SELECT n FROM t")) == [(11,), (20,), (31,), (40,), (50,)]
    old.execute("SAVEPOINT before")
    assert outcome(old, "DELETE FROM t WHERE n = 20") == ("error", "40001")
    old.execute("ROLLBACK TO before; COMMIT")
    assert sorted(db.execute("SELECT n FROM t")) == [(11,), (31,), (40,), (50,)]


def test_an_old_snapshot_keeps_its_ctids_and_can_change_columns(db, connect):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi")
    db.execute("INSERT INTO t VALUES (1, 2), (2, 1)")
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    (ctid,) = old.execute("SELECT ctid::text FROM t WHERE id = 1").fetchone()
    db.execute("CALL hudi_cluster('t', 'n')")
    assert old.execute("DELETE FROM t WHERE ctid = %s::tid RETURNING id", [ctid]).fetchall() == [
        (1,)
    ]
    old.execute("ALTER TABLE t ADD s text; COMMIT")
    assert db.execute("TABLE t").fetchall() == [(2, 1, None)]
