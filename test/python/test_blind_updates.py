"""Updates that only copy values take a short way once the writer has the table to itself."""

import pytest

from parity import assert_parity

SET_ALL = "SET n = {0}.n, price = {0}.price, s = {0}.s, day = {0}.day, wide = {0}.wide"
UPSERTS = {
    "on conflict": "INSERT INTO t SELECT * FROM b ON CONFLICT (k, id) DO UPDATE "
    + SET_ALL.format("excluded"),
    "merge": "MERGE INTO t USING b ON t.id = b.id AND t.k = b.k"
    f" WHEN MATCHED THEN UPDATE {SET_ALL.format('b')}"
    " WHEN NOT MATCHED THEN INSERT VALUES (b.id, b.n, b.k, b.price, b.s, b.day, b.wide)",
    "update": f"UPDATE t {SET_ALL.format('b')} FROM b WHERE t.id = b.id AND t.k = b.k",
}
COLUMNS = "id int, n int{}, k {}, price numeric(7,2), s text, day date, wide numeric(30,4)"


def rows(first, last, step, salt):
    return (
        f"SELECT i, i * {salt}, i % 3, nullif(i % 9, 4) * {salt} / 7.0,"
        f" repeat('s', nullif(i % 40, 5) * {salt}), date '2020-01-01' + nullif(i % 11, {salt}),"
        f" nullif(i % 13, 2) * -1e20 / {salt} FROM generate_series({first}, {last}, {step}) i"
    )


def assert_parity_alone(connect, script, key_type="bigint"):
    assert_parity(
        connect,
        f"""
        SET hudi_fdw.max_key_locks = 0;
        SET enable_hashjoin = off;
        SET enable_mergejoin = off;
        CREATE TABLE t ({COLUMNS.format(" NOT NULL", key_type)}, PRIMARY KEY (k, id))
            <using! page_rows = 64>;
        CREATE TABLE b ({COLUMNS.format("", key_type)});
        INSERT INTO t {rows(1, 900, 1, 1)};
        INSERT INTO b {rows(1000, 1, -3, 2)};
        ANALYZE b;
        {script}
        TABLE t;
        """,
    )


@pytest.mark.parametrize("key_type", ["int", "bigint", "smallint", "text"])
@pytest.mark.parametrize("upsert", UPSERTS.values(), ids=UPSERTS)
def test_rows_that_are_new_stored_changed_or_deleted(connect, upsert, key_type):
    assert_parity_alone(
        connect,
        f"""
        {upsert};
        TABLE t;
        UPDATE b SET n = -n, s = s || 'x', price = -price;
        BEGIN;
        UPDATE t SET day = NULL WHERE id % 5 = 0;
        DELETE FROM t WHERE id % 7 = 0;
        INSERT INTO t {rows(7, 400, 7, 3)};
        SAVEPOINT first_try;
        {upsert};
        ROLLBACK TO first_try;
        TABLE t;
        {upsert};
        UPDATE t SET n = 5 WHERE id % 2 = 0;
        TABLE t;
        COMMIT;
        """,
        key_type,
    )


@pytest.mark.parametrize("name", UPSERTS)
def test_a_row_that_comes_twice(connect, name):
    failure = "" if name == "update" else " /* fails 21000 */"
    assert_parity_alone(
        connect, f"INSERT INTO b SELECT * FROM b WHERE id = 400;\n{UPSERTS[name]}{failure};"
    )


@pytest.mark.parametrize("upsert", UPSERTS.values(), ids=UPSERTS)
def test_a_null_where_none_may_be(connect, upsert):
    assert_parity_alone(
        connect, f"UPDATE b SET n = NULL WHERE id = 400;\n{upsert} /* fails 23502 */;"
    )


def test_a_proposed_row_is_checked_in_columns_that_the_update_leaves(connect):
    conflict = "ON CONFLICT (k, id) DO UPDATE SET s = excluded.s"
    assert_parity_alone(
        connect,
        f"""
        INSERT INTO t (k, id, s) SELECT k, id, s FROM b WHERE id < 99 {conflict} /* fails 23502 */;
        INSERT INTO t (s, n, k, id) SELECT s, nullif(id, 400), k, id FROM b
            {conflict} /* fails 23502 */;
        INSERT INTO t (s, n, k, id) SELECT s, 0, k, nullif(id, 400) FROM b
            {conflict} /* fails 23502 */;
        INSERT INTO t (s, n, k, id) SELECT s, 0, k, id FROM b {conflict};
        """,
    )


def test_null_keys_match_nothing_and_returning_sees_every_row(connect):
    assert_parity_alone(
        connect,
        f"""
        UPDATE b SET k = NULL WHERE id % 4 = 0;
        {UPSERTS["update"]} RETURNING t.*;
        UPDATE b SET n = 0;
        {UPSERTS["update"]};
        """,
    )
