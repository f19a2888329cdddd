"""A write re-encodes only the pages that hold changed values, and copies the rest byte for byte."""

import pytest

from judges import live_files
from parquet_inspect import check_file, column_pages

ROWS = 2000
PAGE_ROWS = 100
DATA_COLUMNS = ["id", "status", "total", "note", "ratio", "seen"]


def create_orders(db, compression="snappy"):
    db.execute(
        "CREATE TABLE orders (id bigint PRIMARY KEY, status text, total numeric(12,2), note text,"
        " ratio float8, seen timestamptz)"
        f" USING hudi WITH (page_rows = {PAGE_ROWS}, compression = '{compression}')"
    )
    db.execute(
        "INSERT INTO orders SELECT i, (ARRAY['new', 'paid', NULL])[i % 3 + 1], i / 7.0,"
        f" md5(i::text), sqrt(i), to_timestamp(i) FROM generate_series(1, {ROWS}) i"
    )


def pages_around(db, statement):
    """The pages of each column, in the table's only file, before and after the statement."""
    (old,) = live_files(db, "orders")
    db.execute(statement)
    (new,) = live_files(db, "orders")
    assert new != old
    check_file(new)
    return column_pages(old), column_pages(new)


def new_page_count(before, after):
    return sum(page not in before for page in after)


def last_page_counts(db):
    return db.execute(
        "SELECT pages_copied, pages_rewritten FROM hudi_timeline('orders') ORDER BY instant DESC"
    ).fetchone()


@pytest.mark.parametrize("compression", ["snappy", "zstd", "lz4", "gzip", "none"])
def test_a_one_column_update_leaves_the_other_columns_pages_identical(db, compression):
    create_orders(db, compression)
    before, after = pages_around(db, "UPDATE orders SET total = -total WHERE id % 10 = 0")
    assert after["total"] != before["total"]
    for name in {*DATA_COLUMNS, "_hoodie_record_key"} - {"total"}:
        assert len(before[name]) >= ROWS // PAGE_ROWS
        assert after[name] == before[name], name


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE orders SET status = 'paid' WHERE id = 750",
        "INSERT INTO orders (id, status) VALUES (750, 'paid')"
        " ON CONFLICT (id) DO UPDATE SET status = excluded.status",
        "MERGE INTO orders USING (VALUES (750)) s (id) ON orders.id = s.id"
        " WHEN MATCHED THEN UPDATE SET status = 'paid'",
        "UPDATE orders SET status = 'paid', total = total + 0, note = note || '' WHERE id = 750",
    ],
    ids=["update", "on_conflict", "merge", "other_values_unchanged"],
)
def test_changing_one_value_rewrites_one_page_of_data(db, statement):
    create_orders(db)
    before, after = pages_around(db, statement)
    rewritten = {name: new_page_count(before[name], after[name]) for name in DATA_COLUMNS}
    assert rewritten == dict.fromkeys(DATA_COLUMNS, 0) | {"status": 1}
    assert db.execute("SELECT status FROM orders WHERE id = 750").fetchall() == [("paid",)]


def test_a_delete_rewrites_one_page_of_each_column(db):
    create_orders(db)
    before, after = pages_around(db, "DELETE FROM orders WHERE id = 750")
    for name in DATA_COLUMNS:
        assert new_page_count(before[name], after[name]) == 1, name


def test_an_append_copies_the_full_pages(db):
    create_orders(db)
    before, after = pages_around(db, f"INSERT INTO orders (id) VALUES ({ROWS + 1})")
    for name in DATA_COLUMNS:
        assert sum(page in after[name] for page in before[name]) >= ROWS // PAGE_ROWS, name


def test_the_timeline_counts_copied_pages_only_when_splicing(db):
    create_orders(db)
    db.execute("UPDATE orders SET status = 'paid' WHERE id = 750")
    copied, rewritten = last_page_counts(db)
    assert copied >= len(DATA_COLUMNS) * ROWS // PAGE_ROWS - 1
    assert 0 < rewritten < copied

    db.execute("SET hudi_fdw.splice = off")
    db.execute("UPDATE orders SET status = 'new' WHERE id = 750")
    copied, rewritten = last_page_counts(db)
    assert copied == 0
    assert rewritten >= len(DATA_COLUMNS) * ROWS // PAGE_ROWS
