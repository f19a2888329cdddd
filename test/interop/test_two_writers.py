"""Spark and PostgreSQL write to one table at the same time, under Hudi's file-system lock."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg

from shared_table import (
    REGIONS,
    SECOND_WRITER,
    Postgres,
    SharedTable,
    SparkFrames,
    assert_both_agree,
    begin,
    each_partner,
)
from spark_client import OLD_HUDI, SparkError

ROWS = 300
ROUNDS = 3
ATTEMPTS = 5
MOST_COMMITS_IN_A_ROUND = 200
# Each partition is one file group. Both write to the first, and only PostgreSQL to the last.
CONTESTED, _, QUIET = REGIONS


def drew_our_instant(side, error):
    """Hudi 0.15 draws its time outside the lock, so nothing can keep it from drawing ours."""
    return (
        isinstance(error, SparkError)
        and side.table.spark.hudi_version == OLD_HUDI
        and "FileAlreadyExistsException" in str(error)
        and ".commit.requested" in str(error)
    )


def is_conflict(error):
    if isinstance(error, SparkError):
        return "HoodieWriteConflictException" in str(error)
    return isinstance(error, psycopg.errors.SerializationFailure)


def upsert_with_retries(side, orders):
    """Returns the number of conflicts."""
    for conflicts in range(ATTEMPTS):
        try:
            side.upsert(orders)
            return conflicts
        except (SparkError, psycopg.Error) as error:
            if not is_conflict(error) and not drew_our_instant(side, error):
                raise
    raise AssertionError(f"{type(side).__name__} met {ATTEMPTS} conflicts in a row")


def unfinished_instants(table):
    folder = table.location / ".hoodie" / ("" if table.version == 6 else "timeline")
    requested = {path.name[:17] for path in folder.glob("*.commit.requested")}
    return requested - {path.name[:17] for path in folder.glob("*.commit")}


def own_orders(table, owner, region, count):
    """The sides share files but no keys, so the outcome does not depend on who commits first."""
    keys = [key for key, row in table.model.items() if row.region == region and key % 2 == owner]
    new = [
        order for order in table.new_orders(6) if (order.region, order.id % 2) == (region, owner)
    ]
    return [*map(table.order, table.random.sample(keys, count)), *new]


def play_round(table, spark, postgres, executor, seen):
    """PostgreSQL keeps committing during one upsert of Spark's, and once to Spark's own file."""
    table.turn += 1
    earlier = unfinished_instants(table)
    theirs = own_orders(table, 0, CONTESTED, 10)
    running = executor.submit(upsert_with_retries, spark, theirs)
    contested, overlapped = False, set()
    for _ in range(MOST_COMMITS_IN_A_ROUND):
        if running.done():
            break
        pending = unfinished_instants(table) - earlier
        region = CONTESTED if pending and not contested else QUIET
        contested |= region == CONTESTED
        ours = own_orders(table, 1, region, 3)
        seen["conflicts"] += upsert_with_retries(postgres, ours)
        table.store(ours)
        overlapped |= pending & unfinished_instants(table)
        time.sleep(0.1)
    seen["conflicts"] += running.result()
    table.store(theirs)
    (instant,) = table.spark.read(
        table.location, "_hoodie_commit_time", where=f"id = {theirs[0].id}"
    )[0]
    seen["commits of Spark's that spanned one of ours"] += instant in overlapped


@each_partner
def test_both_write_at_once_and_nothing_is_lost(request, db, lake, version, engine):
    table = SharedTable(db, request.getfixturevalue(engine), lake / "orders", version, True)
    spark, postgres = SparkFrames(table, SECOND_WRITER), Postgres(table)
    begin(table, *([spark, postgres] if version != 8 else [postgres, spark]), rows=ROWS)
    seen = Counter()
    with ThreadPoolExecutor(1) as executor:
        for _ in range(ROUNDS):
            play_round(table, spark, postgres, executor, seen)
            assert_both_agree(table, spark, postgres)
    assert seen["conflicts"] > 0
    assert seen["commits of Spark's that spanned one of ours"] > 0
    table.assert_sound()
