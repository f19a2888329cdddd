"""A writer that waits for another, and a reader beside it, get what a heap would give them."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from parity import in_schema, outcome, spelled

FIRST = [
    "UPDATE t SET n = n + 10 WHERE id = 3",
    "UPDATE t SET n = n WHERE id = 3",
    "DELETE FROM t WHERE id = 3",
    "DELETE FROM t WHERE id < 3",
    "INSERT INTO t VALUES (9, 9)",
    "DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (3, 3)",
    "TRUNCATE t; ROLLBACK; BEGIN; DELETE FROM t; ROLLBACK; BEGIN",
]

SECOND = [
    "UPDATE t SET n = n * 2 WHERE id = 3 RETURNING *",
    "UPDATE t SET s = 'small' WHERE n < 10 RETURNING *",
    "UPDATE t SET n = t.n + v.d FROM (VALUES (3, 100), (5, 200)) v (k, d) WHERE id = k RETURNING *",
    "UPDATE t SET id = id + 20, n = n + 1 WHERE id > 2",
    "DELETE FROM t WHERE n IN (3, 4, 9) RETURNING *",
    "INSERT INTO t VALUES (9, 0)",
    "INSERT INTO t VALUES (3, 0), (9, 0) ON CONFLICT DO NOTHING",
    "INSERT INTO t VALUES (3, 1), (9, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n",
    "MERGE INTO t USING (VALUES (3), (4), (9)) v (k) ON id = k WHEN MATCHED AND n > 10 THEN DELETE"
    " WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT VALUES (k, -1)",
    "MERGE INTO t USING (VALUES (3, 3)) v (k, m) ON id = k AND n = m"
    " WHEN MATCHED THEN UPDATE SET s = 'm' WHEN NOT MATCHED THEN INSERT VALUES (30, m)",
    "MERGE INTO t USING (VALUES (3)) v (k) ON id = k WHEN MATCHED AND n > 10 THEN DELETE",
]

CREATE = "CREATE TABLE t (id int PRIMARY KEY, n int, s text) <using>"
FILL = "TRUNCATE t; INSERT INTO t SELECT i, i FROM generate_series(1, 8) i"


def wait_until_blocked_or_done(observer, waiter, future):
    deadline = time.monotonic() + 60
    while not future.done():
        blockers = observer.execute("SELECT pg_blocking_pids(%s)", [waiter.info.backend_pid])
        if blockers.fetchone()[0]:
            return
        assert time.monotonic() < deadline
        time.sleep(0.001)


def race(sessions, threads, first, second, level):
    one, two = sessions
    one.execute(FILL)
    one.execute(f"BEGIN; {first}")
    two.execute(f"BEGIN ISOLATION LEVEL {level}")
    future = threads.submit(outcome, two, second)
    wait_until_blocked_or_done(one, two, future)
    one.execute("COMMIT")
    results = [future.result(), outcome(two, "SELECT * FROM t")]
    two.execute("COMMIT")
    return [*results, outcome(one, "SELECT * FROM t")]


@pytest.fixture
def sessions(connect):
    pairs = {kind: [in_schema(connect(), kind) for _ in range(2)] for kind in ("heap", "hudi")}
    for kind, (one, _) in pairs.items():
        one.execute(spelled(CREATE, kind))
    return pairs


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_every_pair_of_writes_ends_as_on_a_heap(sessions, level):
    with ThreadPoolExecutor(1) as threads:
        for first, second in itertools.product(FIRST, SECOND):
            heap, hudi = (race(sessions[kind], threads, first, second, level) for kind in sessions)
            assert hudi == heap, (first, second)
    session = sessions["hudi"][0]
    assert session.execute("SELECT * FROM public.hudi_check('t')").fetchall() == []
    assert any("HudiKeyJoin" in str(outcome(session, f"EXPLAIN {write}")) for write in SECOND)


def test_an_update_is_not_lost_when_its_row_has_moved(sessions):
    with ThreadPoolExecutor(1) as threads:
        first, second = "UPDATE t SET id = 30 WHERE id = 3", "UPDATE t SET n = 0 WHERE n = 3"
        assert race(sessions["hudi"], threads, first, second, "READ COMMITTED")[0] == (
            "error",
            "40001",
        )


def test_an_old_snapshot_finds_old_keys_beside_its_own_changes(sessions):
    def run(one, two):
        one.execute(FILL)
        two.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        one.execute("DELETE FROM t WHERE id < 3; UPDATE t SET n = 0 WHERE id = 4")
        one.execute("INSERT INTO t VALUES (1, 100), (20, 20)")
        two.execute("UPDATE t SET n = 60 WHERE id = 6; DELETE FROM t WHERE id = 7")
        two.execute("INSERT INTO t VALUES (30, 30)")
        seen = [
            outcome(two, f"SELECT * FROM t WHERE id = {key}") for key in (1, 2, 4, 6, 7, 20, 30)
        ]
        seen.append(outcome(two, "SELECT * FROM t"))
        two.execute("COMMIT")
        return [*seen, outcome(one, "SELECT * FROM t")]

    assert run(*sessions["hudi"]) == run(*sessions["heap"])


def test_readers_see_a_constant_total_across_a_heap_and_two_hudi_tables(db, connect):
    db.execute("CREATE TABLE h (id int PRIMARY KEY, n int); INSERT INTO h VALUES (1, 1000)")
    for name in "ab":
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, n int) USING hudi")
        db.execute(f"INSERT INTO {name} VALUES (1, 0)")

    def move(session):
        for _ in range(40):
            session.execute(
                "UPDATE h SET n = n - 3; UPDATE a SET n = n + 1;UPDATE b SET n = n + 2 WHERE id = 1"
            )

    total = "SELECT (SELECT n FROM h) + (SELECT n FROM a WHERE id = 1) + (SELECT sum(n) FROM b)"
    with ThreadPoolExecutor(3) as threads:
        movers = [threads.submit(move, connect()) for _ in range(3)]
        while not all(mover.done() for mover in movers):
            assert db.execute(total).fetchone() == (1000,)
        for mover in movers:
            mover.result()
    assert db.execute("SELECT a.n, b.n FROM a, b").fetchone() == (120, 240)


def test_two_relations_on_one_folder_share_their_changes_and_their_locks(db, connect, lake):
    for name in "ab":
        db.execute(
            f"CREATE TABLE {name} (id int PRIMARY KEY) USING hudi WITH (location = '{lake}/t')"
        )
    db.execute(
        "BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1), (2) ON CONFLICT DO NOTHING"
    )
    other = connect()
    other.execute("SET lock_timeout = '50ms'")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        other.execute("INSERT INTO b VALUES (1)")
    db.execute("COMMIT")
    assert sorted(other.execute("TABLE b")) == [(1,), (2,)]
    assert other.execute("SELECT count(*) FROM hudi_timeline('a')").fetchone() == (1,)
