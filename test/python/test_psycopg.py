"""psycopg's binary COPY and pipelines, on a Hudi table and its heap twin."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal
from ipaddress import ip_address
from uuid import UUID

import psycopg
import pytest
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

from manual import blocks_of
from type_cases import NESTED, SCALARS, Twins

VALUES = {
    "boolean": [True, False],
    "smallint": [-(2**15), 7],
    "bigint": [2**63 - 1, 0],
    "real": [1.5, float("inf")],
    "double precision": [0.1, -1e300],
    "numeric(12,2)": [Decimal("-1234.50"), Decimal("0.00")],
    "numeric": [Decimal("1.000"), Decimal(10**40)],
    "text": ["", "Zoë\t😀\n" * 3000],
    "varchar(5)": ["é", "five!"],
    "bytea": [b"", bytes(range(256))],
    "date": [dt.date(1, 1, 1), dt.date(2024, 2, 29)],
    "time": [dt.time(23, 59, 59, 999999), dt.time()],
    "timestamp": [dt.datetime(1969, 12, 31, 23, 59, 59, 1), dt.datetime(9999, 12, 31)],
    "timestamptz": [dt.datetime(2024, 3, 10, 6, 30, tzinfo=dt.UTC)] * 2,
    "interval": [dt.timedelta(days=-3, microseconds=1), dt.timedelta()],
    "uuid": [UUID(int=1), UUID(int=2**128 - 1)],
    "inet": [ip_address("10.0.0.1"), ip_address("::1")],
    "jsonb": [{"a": [1, None, "é"]}, []],
    "int4range": [Range(1, 5), Range(empty=True)],
    "integer[]": [[1, None, 3], []],
    "text[]": [["", "NULL"], ["é"]],
}
UPSERT = (
    "INSERT INTO {} AS t VALUES (%s, %s)"
    " ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n RETURNING id, n"
)


@pytest.fixture(params=["cow", "mor"])
def table_type(request):
    return request.param


@pytest.fixture
def on_both(db, table_type):
    """Calls a function with each table's name, and returns the result that both must give."""
    db.execute(
        "CREATE TABLE heap (id int PRIMARY KEY, n int NOT NULL CHECK (n >= 0));"
        f"CREATE TABLE hudi (LIKE heap INCLUDING ALL) USING hudi WITH (table_type = {table_type});"
        "INSERT INTO heap VALUES (1, 1), (2, 2); INSERT INTO hudi TABLE heap"
    )

    def run(work):
        heap, hudi = ((work(t), sorted(db.execute(f"TABLE {t}"))) for t in ("heap", "hudi"))
        assert hudi == heap
        assert db.execute("SELECT * FROM hudi_check('hudi')").fetchall() == []
        return heap

    return run


def copied_out(db, source):
    with db.cursor().copy(f"COPY {source} TO STDOUT (FORMAT binary)") as copy:
        return b"".join(copy)


def test_the_documented_recipe(db):
    db.execute(blocks_of("docs/clients.md", "sql", "psql")[0].text)
    exec(blocks_of("docs/clients.md", "python", "psycopg")[0].text, {"connection": db})
    rows = db.execute("SELECT id, status FROM orders ORDER BY id").fetchall()
    assert rows == [(1, "new"), (2, "paid"), (3, "new")]
    assert db.execute("SELECT rows_inserted FROM hudi_timeline('orders')").fetchall() == [(3,)]


def test_python_values_go_in_and_come_out_by_binary_copy(db, table_type):
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(VALUES))
    types = ["integer", *(name.split("(")[0] for name in VALUES)]
    rows = [(i, *([*values, None][i % 3] for values in VALUES.values())) for i in range(30)]
    db.execute(
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})"
        f" USING hudi WITH (table_type = {table_type})"
    )
    jsonb = types.index("jsonb")
    with db.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(
                [Jsonb(v) if i == jsonb and v is not None else v for i, v in enumerate(row)]
            )
    db.execute("UPDATE t SET c0 = c0, c7 = c7 WHERE id < 3")
    with db.cursor().copy("COPY t TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(types)
        assert sorted(copy.rows()) == rows
    assert db.execute("TABLE t ORDER BY id", binary=True).fetchall() == rows


def test_every_type_has_a_heap_tables_bytes_in_binary_copy(db, table_type):
    Twins(db, SCALARS + NESTED, f"WITH (table_type = {table_type})")
    sent = copied_out(db, "samples")
    for table in ("heap", "hudi"):
        with db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
            copy.write(sent)
    assert copied_out(db, "(TABLE hudi ORDER BY id)") == copied_out(db, "(TABLE heap ORDER BY id)")


@pytest.mark.parametrize(
    ("last_row", "cut", "sqlstate"),
    [("1, 0", 0, "23505"), ("0, -1", 0, "23514"), ("0, NULL", 0, "23502"), ("0, 0", 4, "22P04")],
)
def test_a_binary_copy_that_fails_leaves_no_row(db, on_both, last_row, cut, sqlstate):
    sent = copied_out(
        db, f"(SELECT i, i FROM generate_series(3, 5000) i UNION ALL SELECT {last_row})"
    )

    def load(table):
        statement = f"COPY {table} FROM STDIN (FORMAT binary)"
        with pytest.raises(psycopg.Error) as raised, db.cursor().copy(statement) as copy:
            copy.write(sent[: len(sent) - cut])
        return raised.value.sqlstate

    assert on_both(load) == (sqlstate, [(1, 1), (2, 2)])


def test_executemany_sees_its_earlier_rows_and_makes_one_commit(db, on_both):
    def upsert(table):
        cursor = db.cursor()
        cursor.executemany(UPSERT.format(table), [(i % 70, i) for i in range(200)], returning=True)
        return [result.fetchall() for result in cursor.results()]

    returned, rows = on_both(upsert)
    assert (len(returned), len(rows)) == (200, 70)
    assert db.execute("SELECT count(*) FROM hudi_timeline('hudi')").fetchone() == (2,)


def drain(pipeline):
    """Depending on when the error arrived, psycopg has yet to report the statements behind it."""
    for _ in range(5):
        with suppress(psycopg.errors.PipelineAborted):
            return pipeline.sync()
    pytest.fail("the pipeline stays aborted")


def test_an_error_in_a_pipeline_undoes_what_followed_the_last_sync(db, on_both):
    def work(table):
        insert = f"INSERT INTO {table} VALUES (%s, %s)"
        with db.pipeline() as pipeline:
            db.execute(insert, (3, 3))
            pipeline.sync()
            with pytest.raises(psycopg.errors.UniqueViolation):
                db.execute(f"DELETE FROM {table} WHERE id = 1")
                db.cursor().executemany(insert, [(4, 4), (3, 0), (5, 5)])
                pipeline.sync()
            drain(pipeline)
            db.execute(insert, (4, 40))
            seen = db.execute(f"TABLE {table} ORDER BY id")
        return seen.fetchall()

    expected = [(1, 1), (2, 2), (3, 3), (4, 40)]
    assert on_both(work) == (expected, expected)


def test_a_savepoint_in_a_pipeline_confines_an_error(db, on_both):
    def work(table):
        with db.pipeline(), db.transaction():
            db.execute(UPSERT.format(table), (1, 10), prepare=True)
            with pytest.raises(psycopg.errors.CheckViolation), db.transaction():
                db.execute(UPSERT.format(table), (7, 7), prepare=True)
                db.execute(f"UPDATE {table} SET n = n - %s", (5,))
            merged = db.execute(
                f"MERGE INTO {table} t USING unnest(%s::int[]) s ON t.id = s"
                " WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s, 0)",
                ([2, 7],),
            )
        return merged.rowcount

    assert on_both(work) == (2, [(1, 11), (7, 0)])
