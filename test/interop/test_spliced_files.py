"""What Spark reads from files that PostgreSQL has spliced."""

import pytest

from judges import difference, live_files
from shared_table import COLUMNS, Postgres, SharedTable, SparkFrames, begin, each_partner

ROWS = 4000
PAGE_ROWS = 200
SPLICES = 100

# Many pages, and dictionaries that overflow in the middle of a chunk, as in a large file.
SMALL_PAGES = {"hoodie.parquet.page.size": 512}


def splice(table, postgres):
    """One commit that changes a few pages: some of their columns, or their number of rows."""
    table.turn += 1
    keys = table.sample(3)
    kind = table.turn % 4
    if kind == 0:
        postgres.delete(table.forget(keys))
    elif kind == 1:
        orders = [*map(table.order, keys), *table.new_orders(4)]
        postgres.upsert(orders)
        table.store(orders)
    else:
        column = table.random.choice(["note", "total", "placed", "due", "weight"])
        value = getattr(table.order(keys[0]), column)
        table.db.execute(
            f"UPDATE orders SET {column} = %s, turn = %s WHERE id = ANY(%s)",
            [value, table.turn, keys],
        )
        table.store([table.model[k]._replace(turn=table.turn, **{column: value}) for k in keys])


def filters(table):
    """Conditions in SQL and in Python. The first few leave most pages out."""
    last = max(table.model)
    yield True, "id BETWEEN 1990 AND 2210", lambda order: 1990 <= order.id <= 2210
    yield True, f"id IN (7, 3001, {last})", lambda order: order.id in (7, 3001, last)
    yield True, f"turn >= {SPLICES - 1}", lambda order: order.turn >= SPLICES - 1
    yield False, "note IS NULL", lambda order: order.note is None
    # A value that a splice wrote is found only if its page's bounds cover it.
    changed = [order for order in table.model.values() if order.turn > 0 and None not in order]
    for column, literal, pick in [
        ("note", "'{}'", max),
        ("total", "{}", min),
        ("placed", "timestamp'{}'", max),
        ("due", "date'{}'", min),
        ("weight", "{}d", max),
    ]:
        value = pick(getattr(order, column) for order in changed)
        condition = f"{column} = {literal.format(value)}"
        yield False, condition, lambda order, c=column, v=value: getattr(order, c) == v


@pytest.mark.parametrize(
    ("version", "engine", "author"),
    [
        (6, "old_spark", "spark"),
        (6, "spark", "postgres"),
        (8, "spark", "spark"),
        (9, "spark", "spark"),
        (9, "spark", "postgres"),
    ],
)
def test_the_vectorised_reader_after_a_hundred_splices(request, db, lake, version, engine, author):
    spark = request.getfixturevalue(engine)
    table = SharedTable(db, spark, lake / "orders", version, partitioned=False)
    sides = [SparkFrames(table, SMALL_PAGES), Postgres(table, page_rows=PAGE_ROWS)]
    begin(table, *(sides if author == "spark" else reversed(sides)), rows=ROWS)
    for _ in range(SPLICES):
        splice(table, sides[1])

    assert len(live_files(db, "orders")) == 1
    spliced = db.execute(
        "SELECT count(*) FROM hudi_timeline('orders') WHERE pages_copied > pages_rewritten"
    )
    assert spliced.fetchone() == (SPLICES,)

    spark.set({"parquet.page.verify-checksum.enabled": True})
    query = f"SELECT {COLUMNS} FROM {spark.view(table.location)}"
    whole = spark.scan(query)
    assert whole.vectorised
    table.assert_model("Spark", whole.rows)
    for skips_pages, condition, holds in filters(table):
        scan = spark.scan(f"{query} WHERE {condition}")
        expected = [tuple(order) for order in table.model.values() if holds(order)]
        assert expected and not difference(expected, scan.rows), condition
        assert scan.vectorised, condition
        # The file is one row group, so only its page index can spare some rows and not all.
        assert not skips_pages or scan.rows_decoded < ROWS / 2, condition
    table.assert_sound()


def latest_cursor(table):
    """Incremental queries go by an instant's time at version 6, and later by its completion."""
    folder = table.location / ".hoodie" / ("" if table.version == 6 else "timeline")
    return max(path.stem.split("_")[-1] for path in folder.glob("*.commit"))


@each_partner
def test_an_incremental_query_gives_just_the_changed_rows(request, db, lake, version, engine):
    spark = request.getfixturevalue(engine)
    table = SharedTable(db, spark, lake / "orders", version, partitioned=True)
    postgres = Postgres(table)
    begin(table, SparkFrames(table), postgres, rows=300)
    history = [(latest_cursor(table), dict(table.model))]
    for _ in range(6):
        splice(table, postgres)
        history.append((latest_cursor(table), dict(table.model)))

    for start, end in [(0, 6), (0, 1), (1, 3), (3, 4), (4, 6)]:
        (after, _), (until, model) = history[start], history[end]
        window = {
            "hoodie.datasource.query.type": "incremental",
            "hoodie.datasource.read.begin.instanttime": after,
            "hoodie.datasource.read.end.instanttime": until,
        }
        expected = [tuple(order) for order in model.values() if order.turn > start]
        wrong = difference(expected, spark.read(table.location, COLUMNS, window))
        assert not wrong, f"from turn {start} to {end}:{wrong}"
