"""Sessions that work at once on the Hudi table t, its heap twin, and a table derived from t."""

import math
import time
from collections import Counter
from random import Random
from threading import Event, Lock, Thread

import psycopg

from judges import difference

KEYS = 400
COLUMNS = "id int PRIMARY KEY, part int NOT NULL, rank int, n bigint, note text"
ROWS = "SELECT id, abs(id) % 3, 0, 0, md5(id::text) FROM generate_series(-8, {}) id"
REFRESH = """
    MERGE INTO derived d
    USING (SELECT coalesce((after).id, (before).id) AS id, (after).n, (after).note, op
           FROM hudi_consume_changes(NULL::t, 'derived')) c ON d.id = c.id
    WHEN MATCHED AND op = 'd' THEN DELETE
    WHEN MATCHED AND op = 'u' THEN UPDATE SET n = c.n, note = c.note
    WHEN MATCHED THEN UPDATE SET n = NULL, note = 'inserted twice'
    WHEN NOT MATCHED THEN INSERT VALUES (CASE op WHEN 'i' THEN c.id END, c.n, c.note)
"""
FEED_FROM_NOTHING = (
    "(SELECT (after).* FROM hudi_table_changes(NULL::t, 'latest_state', 'earliest')) images"
)
SERIALIZATION_FAILURE = "40001"
# Keeps a transaction from the time between restoring t and restoring the other tables.
NOT_RESTORING = "SELECT pg_advisory_xact_lock_shared(2)"


def random_change(rng, moves):
    """A statement for the table {}. Negative keys are left to the racer."""
    keys = rng.sample(range(KEYS), rng.choice([1, 1, 3, 10, 60]))
    listed = f"id IN ({', '.join(map(str, keys))})"
    rows = ", ".join(
        f"({key}, {key % 3}, {rng.randrange(9)}, {rng.randrange(99)}, 'v{rng.random()}')"
        for key in keys
    )
    upsert = f"INSERT INTO {{}} AS x VALUES {rows} ON CONFLICT (id) DO"
    statements = [
        f"{upsert} UPDATE SET n = x.n + excluded.n, note = excluded.note",
        f"{upsert} UPDATE SET rank = excluded.rank, n = excluded.n, note = excluded.note",
        f"{upsert} NOTHING",
        f"UPDATE {{}} SET n = n + 1 WHERE {listed}",
        f"UPDATE {{}} SET note = md5(note || n), rank = rank + 1 WHERE {listed}",
        f"UPDATE {{}} SET n = n + rank WHERE id >= 0 AND n % 17 = {rng.randrange(17)}",
        f"DELETE FROM {{}} WHERE {listed}",
        f"MERGE INTO {{}} x USING (VALUES {rows}) s (id, part, rank, n, note) ON x.id = s.id"
        " WHEN MATCHED AND s.n < 30 THEN DELETE WHEN MATCHED THEN UPDATE SET n = x.n + s.n"
        " WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.part, s.rank, s.n, s.note)",
    ]
    if moves:
        statements.append(f"UPDATE {{}} SET part = (part + 1) % 4 WHERE {listed}")
    return rng.choice(statements)


def assert_same(db, query, tables=("twin", "t")):
    expected, found = (db.execute(query.format(table)).fetchall() for table in tables)
    wrong = difference(expected, found)
    assert not wrong, f"{query}:{wrong}"


def outcome(db, statement):
    """The count of rows, or the error of a conflict with another transaction."""
    try:
        with db.transaction():
            return db.execute(statement).rowcount
    except (psycopg.errors.SerializationFailure, psycopg.errors.UniqueViolation) as error:
        return error


def restore_all(db):
    (instant,) = db.execute("SELECT instant FROM hudi_timeline('t') WHERE action = 'savepoint'")
    db.execute(f"CALL hudi_restore('t', '{instant[0]}')")
    db.execute(f"CALL hudi_savepoint_drop('t', '{instant[0]}')")
    db.execute("DELETE FROM derived; CALL hudi_consumer_reset('t', 'derived')")
    db.execute("TRUNCATE twin; INSERT INTO twin TABLE saved; DROP TABLE saved")


def is_cut_off(error):
    """Rollback gets out of its block only if the connection is gone."""
    if isinstance(error, psycopg.OperationalError):
        return error.sqlstate is None or error.sqlstate.startswith("57P")
    return isinstance(error, psycopg.Rollback)


class Load:
    """Each job is one transaction, which a thread repeats, reconnecting after a crash."""

    def __init__(self, cluster, database, seed, moves):
        self.cluster, self.database, self.seed, self.moves = cluster, database, seed, moves
        self.stopping = Event()
        self.crashing = Lock()
        self.failures = []
        self.done = Counter()
        # A restore counts as a truncation. When each last ended, or infinity while it is under way.
        self.ended = {"crash": 0, "truncate": 0, "alter": 0}
        jobs = [self.write, self.write_late, self.race, self.read, self.read_late]
        jobs += [self.consume, self.administer]
        self.threads = [Thread(target=self.repeat, args=[job]) for job in jobs]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        if self.failures:
            raise ExceptionGroup(f"seed {self.seed}", self.failures)

    def during(self, event, action):
        self.ended[event] = math.inf
        try:
            action()
        finally:
            self.ended[event] = time.monotonic()

    def overlaps(self, start, *events):
        return any(self.ended[event] > start for event in events)

    def repeat(self, job):
        rng = Random(f"{self.seed} {job.__name__}")
        while not self.stopping.wait(0.02):
            start = time.monotonic()
            try:
                with self.cluster.connect(self.database) as db:
                    while not self.stopping.wait(rng.random() * 0.03):
                        job(db, rng)
                        self.done[job.__name__] += 1
            except Exception as error:
                if not (is_cut_off(error) and self.overlaps(start, "crash")):
                    error.add_note(f"in {job.__name__}")
                    self.failures.append(error)
                    self.stopping.set()

    def change_both(self, db, rng, is_excused):
        """The lock keeps other writers from coming between the two tables' statements."""
        db.execute(NOT_RESTORING)
        db.execute("LOCK t, twin IN ROW EXCLUSIVE MODE; SELECT pg_advisory_xact_lock(1)")
        for _ in range(rng.choice([1, 1, 2, 4])):
            statement = random_change(rng, self.moves)
            with db.transaction():
                found, expected = (outcome(db, statement.format(name)) for name in ("t", "twin"))
                failed = [isinstance(result, Exception) for result in (found, expected)]
                if is_excused(found) or all(failed):
                    raise psycopg.Rollback
                assert found == expected, f"{statement}: {found!r}, and on the heap {expected!r}"
                if rng.random() < 0.1:
                    raise psycopg.Rollback
        if rng.random() < 0.1:
            raise psycopg.Rollback

    def write(self, db, rng):
        with db.transaction():
            self.change_both(db, rng, lambda _: False)

    def write_late(self, db, rng):
        """With a snapshot that writers and services have overtaken."""
        start = time.monotonic()

        def is_excused(found):
            is_refused = getattr(found, "sqlstate", None) == SERIALIZATION_FAILURE
            return self.overlaps(start, "truncate") or (
                is_refused and (self.moves or self.overlaps(start, "alter"))
            )

        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            time.sleep(rng.random() ** 2 * 0.4)
            self.change_both(db, rng, is_excused)

    def race(self, db, rng):
        """Waits for other writers within its statement. The order of additions is of no account."""
        statement = f"UPDATE {{}} SET n = n + 1 WHERE id = {-rng.randint(1, 8)}"
        try:
            with db.transaction():
                db.execute(NOT_RESTORING)
                for table in ("t", "twin"):
                    assert db.execute(statement.format(table)).rowcount == 1
        except psycopg.errors.SerializationFailure:
            if not self.moves:
                raise

    def compare(self, db, rng):
        keys = ", ".join(map(str, rng.sample(range(-8, KEYS), 20)))
        assert_same(db, "SELECT * FROM {}")
        assert_same(db, f"SELECT * FROM {{}} WHERE id IN ({keys})")
        assert_same(db, f"SELECT id, n FROM {{}} WHERE rank = {rng.randrange(9)}")
        assert_same(db, "SELECT count(*) FROM {}")
        assert_same(db, "SELECT * FROM {}", ("twin", FEED_FROM_NOTHING))

    def read(self, db, rng, pause=0):
        start = time.monotonic()
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            self.stopping.wait(pause)
            db.execute(NOT_RESTORING)
            db.execute("LOCK t, twin IN ACCESS SHARE MODE")
            # A heap's TRUNCATE empties it for older snapshots too.
            if self.overlaps(start, "truncate"):
                return
            try:
                self.compare(db, rng)
            except psycopg.errors.SerializationFailure:
                assert self.overlaps(start, "alter")
                raise psycopg.Rollback from None
            if pause:
                self.stopping.wait(pause / 3)
                self.compare(db, rng)

    def read_late(self, db, rng):
        self.read(db, rng, pause=rng.random() ** 3 * 1.5)

    def consume(self, db, rng):
        with db.transaction():
            db.execute(NOT_RESTORING)
            db.execute(REFRESH)
            if rng.random() < 0.2:
                raise psycopg.Rollback
        self.stopping.wait(rng.random() ** 3)

    def administer(self, db, rng):
        self.stopping.wait(rng.random())
        rng.choice([self.alter, self.truncate, self.restore, self.call, self.call, self.check])(
            db, rng
        )

    def alter(self, db, _):
        has_extra = len(db.execute("TABLE twin LIMIT 0").description) > 5
        change = "DROP extra" if has_extra else "ADD extra int"
        fill = "" if has_extra else "UPDATE {0} SET extra = id WHERE id % 5 = 1;"
        both = "".join(f"ALTER TABLE {{0}} {change}; {fill}".format(t) for t in ("t", "twin"))
        self.during("alter", lambda: db.execute(both))

    def truncate(self, db, rng):
        refill = ROWS.format(rng.choice([0, KEYS]))
        both = "".join(f"TRUNCATE {t}; INSERT INTO {t} {refill};" for t in ("t", "twin"))
        self.during("truncate", lambda: db.execute(both))

    def restore(self, db, rng):
        """The server stays up, since the steps are no single transaction."""
        with self.crashing:
            db.execute("SELECT pg_advisory_lock(2)")
            db.execute("CREATE TEMP TABLE saved AS TABLE twin")
            db.execute("CALL hudi_savepoint('t')")
            db.execute("SELECT pg_advisory_unlock(2)")
            self.stopping.wait(rng.random() / 2)
            db.execute("SELECT pg_advisory_lock(2)")
            self.during("truncate", lambda: restore_all(db))
            db.execute("SELECT pg_advisory_unlock(2)")

    def call(self, db, rng):
        service = rng.choice(["compact", "cluster", "clean", "reindex", "erase", "erase"])
        table = rng.choice(["t", "t", "derived"])
        db.execute(REFRESH)
        try:
            db.execute(f"CALL hudi_{service}('{table}')")
        except psycopg.errors.ObjectInUse as error:
            assert "needed by consumers" in str(error)
        except psycopg.errors.FeatureNotSupported as error:
            assert service == "cluster" and "bucket" in str(error)

    def check(self, db, _):
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        state = "SELECT read_error, last_error FROM hudi_tables"
        assert set(db.execute(state)) == {(None, None)}
