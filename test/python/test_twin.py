"""Random statements must do to a Hudi table exactly what they do to a heap twin.

HUDI_TWIN_SEED and HUDI_TWIN_STATEMENTS (for each shape) choose another or a longer run.
"""

import os
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import psycopg
import pytest
from psycopg.pq import TransactionStatus

from judges import assert_readers_agree, difference, live_files
from parquet_inspect import check_file
from twin_statements import Statement, Statements
from twin_tables import SHAPES, quoted

SEED = os.environ.get("HUDI_TWIN_SEED", "1")
STATEMENTS = int(os.environ.get("HUDI_TWIN_STATEMENTS", "400"))
CHECKPOINTS = 3

DIGEST = Statement("SELECT count(*), sum(hashtextextended(t::text, 0)) FROM t")


@dataclass
class Outcome:
    sqlstate: str = "00000"
    message: str = ""
    tag: str | None = None
    rows: list = field(default_factory=list)


def outcome_of(connection, sql, copy_rows=None):
    cursor = connection.cursor()
    try:
        if copy_rows is None:
            cursor.execute(sql)
        else:
            with cursor.copy(sql) as copy:
                for row in copy_rows:
                    copy.write_row(row)
            return Outcome(tag=f"COPY {cursor.rowcount}")
    except psycopg.Error as error:
        return Outcome(error.sqlstate, str(error))
    # The server's own text tells apart values that Python would call equal, or could not hold.
    result = cursor.pgresult
    rows = [
        tuple(result.get_value(row, column) for column in range(result.nfields))
        for row in range(result.ntuples)
    ]
    return Outcome(tag=cursor.statusmessage, rows=rows)


class Twin:
    """Two sessions that run the same text: in one t is a heap table, in the other a Hudi table."""

    def __init__(self, connect, shape, location):
        self.heap, self.hudi = connect(), connect()
        self.location = location
        self.log = []
        self.sqlstates = Counter()
        self._set_up(self.heap, "heap", shape, shape.create_heap("t"))
        self.log.clear()
        self._set_up(self.hudi, "lake", shape, shape.create_hudi("t", location))

    def _set_up(self, connection, schema, shape, create_table):
        for sql in [
            f"CREATE SCHEMA {schema}",
            f"SET search_path = {schema}, public",
            "SET jit = off",
            *(f"SET {name} = {quoted(value)}" for name, value in shape.settings.items()),
            create_table,
            shape.create_heap("staged"),
        ]:
            self.log.append(Statement(sql))
            connection.execute(sql)

    @property
    def failed(self):
        return self.heap.info.transaction_status == TransactionStatus.INERROR

    def run(self, statement):
        self.log.append(statement)
        if statement.heap_sql:
            expected = outcome_of(self.heap, statement.heap_sql)
        else:
            expected = outcome_of(self.heap, statement.sql, statement.copy_rows)
        found = outcome_of(self.hudi, statement.sql, statement.copy_rows)
        self.sqlstates[expected.sqlstate] += 1

        assert not expected.sqlstate.startswith(("42", "0A")), f"bad test: {expected.message}"
        assert found.sqlstate == expected.sqlstate, (
            f"heap: {expected.message or expected.tag}\nHudi: {found.message or found.tag}"
        )
        wrong = difference(expected.rows, found.rows)
        assert not wrong, f"the Hudi table returned other rows:{wrong}"
        assert found.tag == expected.tag or not statement.counts_agree
        return expected

    def compare_contents(self):
        """Returns the number of rows. Fetches them only to show a difference."""
        expected, found = (outcome_of(side, DIGEST.sql) for side in (self.heap, self.hudi))
        if found != expected:
            self.run(Statement("TABLE t"))
            self.run(DIGEST)
        return int(expected.rows[0][0])

    def check_files(self):
        assert self.hudi.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        assert_readers_agree(self.hudi, "lake.t", self.location, "heap.t")
        for path in live_files(self.hudi, "lake.t"):
            check_file(path)

    def script(self):
        """The Hudi side's statements, for psql."""
        lines = []
        for statement in self.log:
            lines.append(f"{statement.sql};")
            if statement.copy_rows is not None:
                lines += ["\t".join(map(copy_text, row)) for row in statement.copy_rows] + ["\\."]
        return "\n".join(lines) + "\n"


def copy_text(value):
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})
    return "\\N" if value is None else value.translate(escapes)


def run_transaction(twin, statements, random):
    isolation = random.choice(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"])
    twin.run(Statement(f"BEGIN ISOLATION LEVEL {isolation}"))
    depth = 0
    for _ in range(random.choice([2, 5, 12, 30])):
        roll = random.random()
        if twin.failed and depth == 0:
            break
        if twin.failed or (depth > 0 and roll < 0.1):
            depth = random.randint(1, depth)
            twin.run(Statement(f"ROLLBACK TO level_{depth}"))
            twin.compare_contents()
        elif depth > 0 and roll < 0.15:
            depth = random.randrange(depth)
            twin.run(Statement(f"RELEASE level_{depth + 1}"))
        elif roll < 0.3:
            depth += 1
            twin.run(Statement(f"SAVEPOINT level_{depth}"))
        else:
            twin.run(statements.any())
    if not twin.failed:
        twin.compare_contents()
    twin.run(Statement("COMMIT" if random.random() < 0.8 else "ROLLBACK"))


def run_workload(twin, shape, random):
    statements = Statements(shape, random, twin.hudi.info.server_version)
    for statement in [*statements.preparations(), statements.load(), statements.restage()]:
        twin.run(statement)
    for checkpoint in range(1, CHECKPOINTS + 1):
        while twin.sqlstates.total() < STATEMENTS * checkpoint / CHECKPOINTS:
            if random.random() < 0.5:
                run_transaction(twin, statements, random)
            else:
                for _ in range(4):
                    twin.run(statements.any())
            if twin.compare_contents() < shape.bulk_rows // 3:
                twin.run(statements.load())
        twin.check_files()


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_hudi_table_behaves_as_its_heap_twin(connect, lake, tmp_path, shape):
    twin = Twin(connect, shape, lake / "t")
    try:
        run_workload(twin, shape, Random(f"{SEED} {shape.name}"))
    except BaseException:
        script = tmp_path / f"{shape.name}.sql"
        script.write_text(twin.script())
        print(
            f"HUDI_TWIN_SEED={SEED}, shape {shape.name}. All statements are in {script}; the last:"
        )
        for statement in twin.log[-12:-1]:
            print(f"{statement.sql[:300]}{' ...' * (len(statement.sql) > 300)};")
        print(f"{twin.log[-1].sql[:20000]};")
        raise
    # A run in which most statements fail, or none does, would prove little.
    assert 0.75 < twin.sqlstates["00000"] / twin.sqlstates.total() < 1
