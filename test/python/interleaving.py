"""Random transactions of several sessions, taken a statement at a time on a heap and on its twin.

Each statement must end alike on both, or wait for the same session. One at most waits at a time,
since a heap wakes several in no fixed order.
"""

import random
import select
import time

from psycopg import pq

from parity import in_schema

KEYS = 40
HOT_KEYS = 6

FUNCTIONS = """
CREATE FUNCTION bump(k int) RETURNS int LANGUAGE sql
    AS $$ UPDATE t SET n = n + 1000 WHERE id = k; SELECT 1 $$;
CREATE FUNCTION total() RETURNS int LANGUAGE plpgsql
    AS $$ BEGIN RETURN (SELECT sum(n) % 7 FROM t); END $$
"""

UPSERT = "ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n"

# k and j are keys that may exist, and x and y are keys that may be inserted.
CHANGES = [
    "UPDATE t SET n = n + {v} WHERE id = {k} RETURNING *",
    "UPDATE t SET s = 's{v}' WHERE id + 0 = {k} RETURNING *",
    "UPDATE t SET n = n + bump({j}) WHERE id = {k} AND id <> {j} RETURNING *",
    "UPDATE t SET n = n + total() WHERE id = {k} RETURNING *",
    "UPDATE t SET n = n + d FROM (VALUES ({k}, {v})) v (k, d) WHERE id = k RETURNING t.*",
    "DELETE FROM t WHERE id = {k} RETURNING *",
    "SELECT * FROM t",
    "SELECT * FROM t WHERE id = {k}",
    "SELECT * FROM t WHERE n > {v}",
]
INSERTS = [
    "INSERT INTO t VALUES ({x}, {x} % 3, {v})",
    "INSERT INTO t VALUES ({x}, {x} % 3, {v}) ON CONFLICT DO NOTHING RETURNING *",
    "INSERT INTO t VALUES ({x}, {x} % 3, {v}), ({y}, {y} % 3, {v}) " + UPSERT + " RETURNING *",
    "INSERT INTO t VALUES ({x}, {x} % 3, 1) " + UPSERT + " + bump({j})",
    "MERGE INTO t USING (VALUES ({x})) v (k) ON id = k"
    " WHEN MATCHED THEN UPDATE SET n = n + {v} WHEN NOT MATCHED THEN INSERT VALUES (k, k % 3, 0)",
]

# A heap meets these rows in an order of its own. Under REPEATABLE READ that would decide between
# waiting and failing.
SWEEPS = ["UPDATE t SET n = n + 1 WHERE id % 5 = {v} % 5 RETURNING *"]


class Session:
    def __init__(self, connection):
        self.connection = connection
        self.raw = connection.pgconn
        connection.execute("SET deadlock_timeout = '100s'")

    def is_busy(self, seconds):
        select.select([self.raw.socket], [], [], seconds)
        self.raw.consume_input()
        return self.raw.is_busy()

    def outcome(self):
        *_, result = iter(self.raw.get_result, None)
        if result.status == pq.ExecStatus.FATAL_ERROR:
            return "error", result.error_field(ord("C")).decode()
        rows = [
            [result.get_value(row, column) or b"" for column in range(result.nfields)]
            for row in range(result.ntuples)
        ]
        return result.command_status.decode(), sorted(rows)


class Side:
    def __init__(self, connect, kind, count, create):
        self.observer = in_schema(connect(), kind)
        self.observer.execute(create)
        self.observer.execute(FUNCTIONS)
        self.observer.execute(
            f"INSERT INTO t SELECT i, i % 3, i FROM generate_series(0, {KEYS - 1}, 2) i"
        )
        self.sessions = [Session(in_schema(connect(), kind)) for _ in range(count)]
        self.pids = [session.connection.info.backend_pid for session in self.sessions]

    def settle(self, number):
        """What the session's statement has come to, or whom it waits for."""
        deadline = time.monotonic() + 60
        while self.sessions[number].is_busy(0.003):
            query = "SELECT pg_blocking_pids(%s)"
            blockers = self.observer.execute(query, [self.pids[number]]).fetchone()[0]
            if blockers:
                return "waits", self.pids.index(blockers[0])
            assert time.monotonic() < deadline
        return self.sessions[number].outcome()


class Interleaving:
    """`reuses_keys` lets a deleted key come back, which some tables take for an update."""

    def __init__(self, connect, seed, creates, services, reuses_keys, sessions=3):
        self.random = random.Random(seed)
        self.sides = [Side(connect, kind, sessions, create) for kind, create in creates.items()]
        self.services = services
        self.reuses_keys = reuses_keys
        self.insertable = list(range(KEYS))
        self.next_key = KEYS
        self.depths = [None] * sessions  # savepoints, or None outside a transaction
        self.has_failed = [False] * sessions
        self.levels = [None] * sessions  # of the last BEGIN
        self.waiter = None
        self.history = []
        self.waits = 0

    def agree(self, number):
        heap, hudi = (side.settle(number) for side in self.sides)
        self.history.append(f"{number} -> {heap}" + ("" if hudi == heap else f", but {hudi}"))
        return heap, hudi

    def await_outcome(self, number, statement):
        heap, hudi = self.agree(number)
        both_wait = heap[0] == hudi[0] == "waits"
        assert hudi == heap or (both_wait and statement in SWEEPS), "\n".join(self.history[-40:])
        if both_wait:
            self.waiter = number, statement
            self.waits += 1
        else:
            self.has_failed[number] = heap[0] == "error" and self.depths[number] is not None

    def run(self, number, template, **values):
        statement = template.format(**values)
        self.history.append(f"{number}: {statement}")
        for side in self.sides:
            side.sessions[number].raw.send_query(statement.encode())
        self.await_outcome(number, template)

    def choose_key(self):
        return self.random.choice(self.insertable[: self.random.choice([HOT_KEYS, KEYS])])

    def write(self, number):
        is_repeatable = self.depths[number] is not None and self.levels[number] == "REPEATABLE READ"
        template = self.random.choice(CHANGES + INSERTS + ([] if is_repeatable else SWEEPS))
        values = {name: self.choose_key() for name in "kjxy"}
        if template.startswith("DELETE") and not self.reuses_keys:
            self.insertable[self.insertable.index(values["k"])] = self.next_key
            self.next_key += 1
        self.run(number, template, v=self.random.randrange(50), **values)

    def end_something(self, number):
        depth = self.depths[number]
        if depth and self.random.random() < 0.6:
            self.depths[number] -= 1
            keeps = not self.has_failed[number] and self.random.random() < 0.3
            self.run(number, "RELEASE s" if keeps else "ROLLBACK TO s; RELEASE s")
        else:
            self.depths[number] = None
            self.run(number, "COMMIT" if self.random.random() < 0.85 else "ROLLBACK")

    def step_beside_waiter(self):
        (waiter, statement), self.waiter = self.waiter, None
        others = [at for at, depth in enumerate(self.depths) if depth is not None and at != waiter]
        self.end_something(self.random.choice(others))
        self.await_outcome(waiter, statement)

    def step(self):
        number = self.random.randrange(len(self.depths))
        chance = self.random.random()
        if self.waiter is not None:
            self.step_beside_waiter()
        elif chance < 0.06:
            service = self.random.choice(self.services)
            self.history.append(service)
            self.sides[-1].observer.execute(service)
        elif self.depths[number] is None and chance < 0.6:
            self.depths[number] = 0
            level = self.random.choice(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"])
            self.levels[number] = level
            self.run(number, f"BEGIN ISOLATION LEVEL {level}")
        elif self.depths[number] is not None and (self.has_failed[number] or chance < 0.22):
            self.end_something(number)
        elif self.depths[number] is not None and chance < 0.32:
            self.depths[number] += 1
            self.run(number, "SAVEPOINT s")
        else:
            self.write(number)

    def play(self, steps):
        for _ in range(steps):
            self.step()
        while self.waiter is not None:
            self.step_beside_waiter()
        for number, depth in enumerate(self.depths):
            if depth is not None:
                self.run(number, "COMMIT")
        self.run(0, "SELECT * FROM t")
