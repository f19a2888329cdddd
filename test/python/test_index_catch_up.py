"""The record index after other engines' commits, and after file groups have vanished whole."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow as pa
import pytest

from judges import live_files
from other_engine import OtherEngine, new_instant, rows_of, unreadable

PARTS = 5
ALL_KEYS = "SELECT id FROM t WHERE id = ANY (ARRAY(SELECT generate_series(0, 9999)))"


class Table:
    """One file in each partition. Partition p starts with the keys p00 to p99."""

    def __init__(self, db, cluster, location):
        self.db = db
        self.location = location
        columns = [("id", pa.int32()), ("part", pa.int32()), ("n", pa.int32())]
        self.other = OtherEngine(cluster, location, columns)
        db.execute(
            "CREATE TABLE t (id int PRIMARY KEY, part int, n int) USING hudi"
            f" WITH (location = '{location}', partition_by = 'part')"
        )
        db.execute(f"INSERT INTO t SELECT i, i / 100, 0 FROM generate_series(0, {PARTS}00 - 1) i")

    def file(self, part):
        [path] = [path for path in self.files() if rows_of(path)[0][1] == part]
        return path

    def files(self):
        return live_files(self.db, "t")

    def index_files(self):
        return set((self.location / ".hoodie/.hudi_fdw/index").iterdir())

    def last_instant(self):
        return max(self.location.glob(".hoodie/*commit")).stem

    def uses_index(self):
        [[[plan]]] = self.db.execute("EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM t WHERE id = 1")
        return "Index Probes" in plan["Plan"]

    def assert_catches_up_from(self, *changed):
        """The next writer reads no other file, and the index then knows exactly the stored keys."""
        keys = sorted((row[0],) for path in self.files() for row in rows_of(path))
        before = self.index_files()
        assert not self.uses_index()
        assert sorted(self.db.execute(ALL_KEYS)) == keys
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        assert self.index_files() == before
        with unreadable(set(self.files()) - set(changed)):
            assert self.db.execute("DELETE FROM t WHERE id = -1").rowcount == 0
        self.assert_index_is_right()

    def assert_index_is_right(self):
        keys = sorted((row[0],) for path in self.files() for row in rows_of(path))
        with unreadable(self.files()):
            assert sorted(self.db.execute(ALL_KEYS)) == keys
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.fixture
def t(db, cluster, lake):
    return Table(db, cluster, lake)


def test_only_changed_and_new_files_are_read(t):
    old = set(t.files())
    folder = t.file(1).parent.name
    t.other.commit([(t.file(0), [*rows_of(t.file(0))[50:], (1000, 0, 1)])])
    t.other.commit([(folder, [(7, 1, 1), (1001, 1, 1)])], replaced=[t.file(2)])
    t.assert_catches_up_from(*set(t.files()) - old)

    t.db.execute("INSERT INTO t VALUES (7, 1, 2), (8, 0, 2) ON CONFLICT (id) DO UPDATE SET n = 3")
    assert sorted(t.db.execute("SELECT * FROM t WHERE n > 1")) == [(7, 1, 3), (8, 0, 2)]
    t.assert_index_is_right()


def test_files_that_we_only_updated_still_fit(t):
    t.db.execute("UPDATE t SET n = 1 WHERE part < 2")
    t.db.execute("UPDATE t SET n = 2 WHERE part = 1")
    for turn in range(2):
        t.other.commit([(t.file(4), [(2000 + turn, 4, 0)])])
        t.assert_catches_up_from(t.file(4))
        t.db.execute("UPDATE t SET n = 3 WHERE part = 2")


def test_the_same_number_of_rows_proves_nothing(t):
    t.other.commit([(t.file(3), rows_of(t.file(3))[::-1])])
    t.assert_catches_up_from(t.file(3))
    assert t.db.execute("DELETE FROM t WHERE id = 301 RETURNING id").fetchall() == [(301,)]
    assert sorted(rows_of(t.file(3))) == [(key, 3, 0) for key in range(300, 400) if key != 301]


@pytest.mark.parametrize("ours", ["UPDATE t SET n = 1 WHERE id = 1", "DELETE FROM t WHERE id = 2"])
def test_a_commit_that_completes_after_a_later_one(t, ours):
    earlier = new_instant()
    t.db.execute(ours)
    t.other.commit([(t.file(3), [(key, 3, 0) for key in range(3000, 3100)])], instant=earlier)
    t.assert_catches_up_from(t.file(3))


def test_a_state_that_an_aborted_writer_caught_up_is_used(t):
    t.other.commit([(t.file(0), [(1000, 0, 0)])])
    t.db.execute("BEGIN; DELETE FROM t WHERE id = 1000; ROLLBACK")
    t.other.commit([(t.file(1), [(1001, 1, 0)])])
    t.assert_catches_up_from(t.file(1))


def test_a_restore_goes_back_to_an_earlier_state(t):
    saved = t.other.commit([(t.file(0), [(1000, 0, 0)])])
    t.other.commit([(t.file(1), [(1001, 1, 0)])])
    t.db.execute("DELETE FROM t WHERE id % 10 = 5")
    t.other.restore(saved)
    t.assert_catches_up_from(t.file(0))


def test_a_damaged_state_is_not_built_on(t):
    for path in t.index_files():
        if path.suffix == ".slots":
            path.write_bytes(bytes(path.stat().st_size))
    t.other.commit([(t.file(0), [(1000, 0, 0)])])
    t.assert_catches_up_from(*t.files())


@pytest.mark.parametrize("index_type", ["record", "simple"])
@pytest.mark.parametrize("event", ["commit", "earlier commit", "restore"])
def test_an_old_snapshot_cannot_change_rows_by_numbers_that_now_mean_others(
    t, connect, event, index_type
):
    t.db.execute(f"ALTER TABLE t SET (index_type = '{index_type}')")
    t.db.execute("DELETE FROM t WHERE id = 499")
    saved, earlier = t.last_instant(), new_instant()
    t.db.execute("INSERT INTO t VALUES (1000, 1, 0)")
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    if event == "restore":
        t.other.restore(saved)
        t.db.execute("INSERT INTO t VALUES (1001, 1, 0)")
    else:
        instant = earlier if event == "earlier commit" else None
        t.other.commit([(t.file(0), rows_of(t.file(0))[::-1])], instant=instant)
    with pytest.raises(psycopg.errors.SerializationFailure):
        old.execute("DELETE FROM t WHERE id = 1 AND part = 0")


@pytest.mark.parametrize("index_type", ["record", "bloom"])
def test_a_writer_that_waited_goes_on_after_a_catch_up(t, connect, index_type):
    """Its snapshot has the other engine's commit, and shares the first writer's numbering."""
    t.db.execute(f"ALTER TABLE t SET (index_type = '{index_type}')")
    t.other.commit([(t.file(0), rows_of(t.file(0))[::-1])])
    first, second = connect(), connect()
    first.execute("BEGIN; DELETE FROM t WHERE id = 50; UPDATE t SET n = 1 WHERE id = 1")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(second.execute, "UPDATE t SET n = n + 1 WHERE id IN (1, 2, 50)")
        while not (
            waiting.done() or t.db.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount
        ):
            time.sleep(0.01)
        first.execute("COMMIT")
        assert waiting.result().rowcount == 2
    assert sorted(t.db.execute("SELECT id, n FROM t WHERE n > 0")) == [(1, 2), (2, 1)]


def test_deleting_a_partition_reads_no_file_and_renumbers_no_row(t, connect):
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    ctids = t.db.execute("SELECT id, ctid FROM t WHERE part <> 1").fetchall()
    with unreadable(t.files()):
        t.db.execute("DELETE FROM t WHERE part = 1")
    assert sorted(t.db.execute("SELECT id, ctid FROM t")) == sorted(ctids)
    t.assert_index_is_right()
    assert old.execute("UPDATE t SET n = 1 WHERE id = 300").rowcount == 1
    old.execute("COMMIT")
    t.db.execute("INSERT INTO t VALUES (100, 4, 0)")
    t.assert_index_is_right()


def test_the_numbers_of_vanished_groups_do_not_pile_up(t):
    def highest_number():
        """A ctid's block has the top 32 of a RowId's 48 bits, and so 11 of the ordinal's."""
        [(block,)] = t.db.execute("SELECT max((ctid::text::point)[0]) FROM t")
        return int(block) >> 11

    for turn in range(8):
        t.db.execute("DELETE FROM t WHERE part >= 10")
        t.db.execute(f"INSERT INTO t SELECT 1000 + i, i, {turn} FROM generate_series(10, 39) i")
        assert PARTS + 29 <= highest_number() < PARTS + 30 + 64
    t.assert_index_is_right()
