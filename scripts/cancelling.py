"""The long operations, and how to interrupt one, for the test and the benchmark of cancelling."""

import select
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg

from throwaway import Connection

CANCELED = "57014"


@dataclass(frozen=True)
class Operation:
    name: str
    statement: str
    once_before: tuple[str, ...] = ()
    before_each: str = ""
    is_service: bool = False  # which may keep what it has done so far


def operations(lake: Path, rows: int, options: str = "") -> list[Operation]:
    """Each needs those before it to have run to their end. They make the tables mor and cow."""
    series = f"(SELECT generate_series(1, {rows}) AS i) AS series"
    values = f"SELECT i, i % 2, hashint4(i), md5(i::text) FROM {series}"
    create = (
        "CREATE TABLE mor (id int PRIMARY KEY, part int, n int, note text)"
        f" USING hudi WITH (location = '{lake}/mor', table_type = 'mor' {options})"
    )
    small_commits = (
        "DO $$ BEGIN FOR i IN 1..40 LOOP"
        " UPDATE mor SET n = i WHERE id = i; COMMIT; END LOOP; END $$"
    )
    return [
        Operation("load", f"INSERT INTO mor {values}", (create,)),
        Operation(
            "CREATE TABLE AS",
            f"CREATE TABLE cow USING hudi WITH (location = '{lake}/cow', record_key = 'id',"
            f" partition_by = 'part' {options}) AS TABLE mor",
        ),
        Operation(
            "upsert",
            f"INSERT INTO cow {values} WHERE i % 3 = 0 ON CONFLICT (id) DO UPDATE SET n = -cow.id",
        ),
        Operation(
            "COMMIT", "COMMIT", before_each="BEGIN; UPDATE cow SET note = n WHERE id % 9 = 0"
        ),
        Operation("backfill", "ALTER TABLE cow ADD COLUMN more int DEFAULT 7"),
        Operation("update into logs", "UPDATE mor SET n = id WHERE id % 3 = 0"),
        Operation("delete into logs", "DELETE FROM mor WHERE id % 7 = 0"),
        Operation("scan that merges logs", "SELECT max(note), sum(n) FROM mor"),
        Operation("scan that finds nothing", "SELECT FROM mor WHERE note = '8'"),
        Operation("aggregate on threads", "SELECT note, sum(n) FROM cow GROUP BY note OFFSET 1e9"),
        Operation(
            "rescans",
            "SELECT (SELECT count(note) FROM cow WHERE n = i) FROM generate_series(1, 300) i",
        ),
        Operation(
            "key lookups",
            "SELECT sum(n) FROM mor"
            f" WHERE id = ANY (ARRAY(SELECT i FROM {series} WHERE i % 9 = 0))",
        ),
        Operation("ANALYZE", "ANALYZE mor"),
        Operation("hudi_check", "SELECT * FROM hudi_check('mor')"),
        Operation(
            "change feed",
            "SELECT count(*) FROM hudi_table_changes(NULL::mor, 'cdc',"
            " (SELECT min(instant) FROM hudi_timeline('mor')))",
        ),
        Operation("consumer", "SELECT count(*) FROM hudi_consume_changes(NULL::cow, 'reader')"),
        Operation(
            "attach with a CHECK",
            f"CREATE TABLE again (id int, n int CHECK (n <> 1 OR id > 0))"
            f" USING hudi WITH (location = '{lake}/mor')",
        ),
        Operation(
            "import",
            f"IMPORT FOREIGN SCHEMA lake FROM SERVER hudi INTO imported"
            f" OPTIONS (location '{lake}')",
            ("CREATE SCHEMA imported",),
        ),
        Operation("hudi_reindex", "CALL hudi_reindex('mor')", is_service=True),
        Operation("hudi_compact", "CALL hudi_compact('mor')", is_service=True),
        Operation("hudi_cluster", "CALL hudi_cluster('mor', 'note')", is_service=True),
        Operation(
            "hudi_clean, with archiving",
            "CALL hudi_clean('mor')",
            (
                "DROP TABLE again; DROP SCHEMA imported CASCADE",
                "ALTER TABLE mor SET (retain_commits = 1)",
                small_commits,
            ),
            is_service=True,
        ),
        Operation("hudi_erase", "CALL hudi_erase('mor')", is_service=True),
        Operation(
            "hudi_restore",
            "CALL hudi_restore('cow', current_setting('saved.instant'))",
            (
                "CALL hudi_savepoint('cow')",
                "SELECT set_config('saved.instant', hudi_latest_instant('cow'), false)",
                "UPDATE cow SET n = n WHERE id % 1001 = 0",
            ),
            is_service=True,
        ),
    ]


def moments(first: float, ratio: float) -> Iterator[tuple[float, bool]]:
    """Rising delays in seconds, and whether each is for statement_timeout or for a cancel."""
    by_timeout = True
    while True:
        yield first, by_timeout
        first, by_timeout = first * ratio, not by_timeout


def set_timeout(session: Connection, seconds: float) -> None:
    """The timeout that is in force may strike this statement too."""
    while True:
        with suppress(psycopg.errors.QueryCanceled):
            session.execute(f"SET statement_timeout = {round(seconds * 1000)}")
            return


def interrupt(
    session: Connection, operation: Operation, delay: float, by_timeout: bool
) -> tuple[bool, float]:
    """Returns whether it was stopped, and how long after the delay the session was free again."""
    if operation.before_each:
        session.execute(operation.before_each)
    if by_timeout:
        set_timeout(session, delay)
    client = session.pgconn
    moment = time.monotonic() + delay
    client.send_query(operation.statement.encode())
    while client.is_busy() and (left := moment - time.monotonic()) > 0:
        select.select([client.socket], [], [], left)
        client.consume_input()
    if client.is_busy() and not by_timeout:
        moment = time.monotonic()
        session.cancel_safe()
    results = list(iter(client.get_result, None))
    lateness = max(0.0, time.monotonic() - moment)
    set_timeout(session, 0)
    state = results[-1].error_field(psycopg.pq.DiagnosticField.SQLSTATE)
    if state not in (None, CANCELED.encode()):
        raise RuntimeError(f"{operation.name}: {results[-1].get_error_message()}")
    return state is not None, lateness
