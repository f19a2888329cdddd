"""A merge-on-read table beside a heap twin, and compactions that stop at known points."""

from contextlib import contextmanager

from feeds import present
from judges import live_files
from waiting import TAKE_WRITER_LOCK, WRITER, sqlstate_of, wait_for

COLUMNS = "id int PRIMARY KEY, ts bigint, v text, w float8, part int"


class Twins:
    """Tables t and heap, in three partitions."""

    def __init__(self, db, location, version=6, rows=60, options=""):
        self.db = db
        self.location = location / "t"
        db.execute(
            f"""CREATE TABLE t ({COLUMNS}) USING hudi WITH (location = '{self.location}',
                table_type = 'mor', table_version = {version}, partition_by = 'part',
                ordering_fields = 'ts' {options});
                CREATE TABLE heap ({COLUMNS})"""
        )
        self.write(
            "INSERT INTO {t} SELECT i, 10, 'v' || i, i / 7.0, i % 3"
            f" FROM generate_series(1, {rows}) i"
        )

    def write(self, *statements, session=None):
        for statement in statements:
            tags = [
                (session or self.db).execute(statement.format(t=name)).statusmessage
                for name in ("t", "heap")
            ]
            assert tags[0] == tags[1], statement

    def add_logs(self):
        self.write(
            "UPDATE {t} SET v = v || '+', ts = ts + 1 WHERE id % 4 = 0",
            "DELETE FROM {t} WHERE id = (SELECT min(id) + 3 FROM {t}) OR id % 10 = 0",
            "UPDATE {t} SET w = NULL WHERE id % 8 < 2",
        )
        return self

    def files(self, kind):
        return set(live_files(self.db, "t", kind))

    def plans(self):
        query = "SELECT instant, state FROM hudi_timeline('t') WHERE action = 'compaction'"
        return self.db.execute(query).fetchall()

    def assert_same(self):
        """By a scan, and by looking up each key that there has been."""
        assert present(self.db) == present(self.db, "heap")
        lookup = "SELECT r::text FROM {} r WHERE id = ANY(%s) ORDER BY id"
        keys = [list(range(200))]
        found, expected = (self.db.execute(lookup.format(t), keys) for t in ("t", "heap"))
        assert found.fetchall() == expected.fetchall()
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    def compact(self):
        self.db.execute("CALL hudi_compact('t')")
        assert not self.files("log") and not self.plans()
        self.assert_same()


def assert_uses_index(table):
    """A write would otherwise begin by storing a state for what it finds."""
    states = set(table.location.rglob("index/*"))
    table.db.execute("DELETE FROM t WHERE id = -1")
    assert set(table.location.rglob("index/*")) == states != set()


def writer_lock_of(db, session):
    """True if the session holds the writer's lock, False if it is in the queue, else None."""
    query = (
        "SELECT granted FROM pg_locks WHERE locktype = 'advisory' AND objsubid = %s AND pid = %s"
    )
    row = db.execute(query, [WRITER, session.info.backend_pid]).fetchone()
    return row and row[0]


def start_compaction(db, connect, location):
    """Returns a session that has the writer's lock, and waits for Hudi's to make its plan."""
    compactor = connect()
    (location / ".hoodie/lock").touch()
    compactor.pgconn.send_query(b"CALL hudi_compact('t')")
    wait_for(lambda: writer_lock_of(db, compactor))
    return compactor


def hold_compaction(db, connect, location):
    """Returns a session that has written its files, and the open writer that keeps it waiting."""
    compactor, writer = start_compaction(db, connect, location), connect()
    writer.pgconn.send_query(TAKE_WRITER_LOCK.encode())
    wait_for(lambda: writer_lock_of(db, writer) is False)
    (location / ".hoodie/lock").unlink()
    assert sqlstate_of(writer) is None
    wait_for(lambda: writer_lock_of(db, compactor) is False)
    return compactor, writer


@contextmanager
def overlapping_compaction(db, connect, location):
    """Yields a transaction that begins after a compaction does, and commits before it."""
    compactor, writer = hold_compaction(db, connect, location)
    yield writer
    writer.execute("COMMIT")
    assert sqlstate_of(compactor) is None


def leave_plan(db, connect, location):
    """Leaves a compaction requested, by cancelling it."""
    compactor, writer = hold_compaction(db, connect, location)
    compactor.cancel()
    assert sqlstate_of(compactor) == "57014"
    writer.execute("ROLLBACK")
