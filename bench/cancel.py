"""How soon each long operation answers a cancel or statement_timeout."""

from collections.abc import Mapping
from itertools import islice

from cancelling import Operation, interrupt, moments, operations
from measuring import check, outcome, print_table, progress
from throwaway import Connection, throwaway_cluster

TARGET_SECONDS = 1.0
FIRST_MOMENT, RATIO = 0.02, 1.8

# Up to a little past the second for which a commit lets another engine draw its time.
MOMENTS_OF_A_WAIT = 8


def latenesses(session: Connection, operation: Operation, most: int | None = None) -> list[float]:
    """Interrupts it later and later, until it gets to its end."""
    progress(operation.name)
    for statement in operation.once_before:
        session.execute(statement)
    found = []
    for delay, by_timeout in islice(moments(FIRST_MOMENT, RATIO), most):
        was_stopped, lateness = interrupt(session, operation, delay, by_timeout)
        found.append(lateness)
        if not was_stopped:
            break
    return found


def measure(settings: Mapping[str, str], rows: int) -> bool:
    """Returns whether every answer came in time."""
    with (
        throwaway_cluster({"wal_level": "logical", **settings}) as cluster,
        cluster.connect() as db,
    ):
        lake = cluster.new_folder()
        db.execute("CREATE EXTENSION hudi_fdw")
        results = {each.name: latenesses(db, each) for each in operations(lake, rows)}
        for table, expected in [("cow", rows), ("mor", rows - rows // 7)]:
            count = db.execute(f"SELECT count(*) FROM {table}").fetchone()
            check(f"the row count of {table}", count, (expected,))

        (lake / "mor/.hoodie/lock").touch()
        wait = Operation("waiting for Hudi's lock", "DELETE FROM mor WHERE id = 1")
        results[wait.name] = latenesses(db, wait, MOMENTS_OF_A_WAIT)

        # No slot can be made while this transaction is open.
        with cluster.connect() as holder:
            db.execute("CREATE TABLE source (id int PRIMARY KEY)")
            holder.execute("BEGIN; INSERT INTO source VALUES (1)")
            create = "CALL hudi_mirror_create('source', 'target')"
            wait = Operation("hudi_mirror_wait", "CALL hudi_mirror_wait('target')", (create,))
            results[wait.name] = latenesses(db, wait, MOMENTS_OF_A_WAIT)

    print_table(
        f"From a cancel or a timeout until the session is free, on {rows:,} rows:",
        ["Operation", "Tries", "Worst ms"],
        ([name, str(len(found)), f"{max(found) * 1000:.0f}"] for name, found in results.items()),
    )
    worst = max(max(found) for found in results.values())
    verdict = outcome(worst <= TARGET_SECONDS)
    print(f"\nThe slowest answer took {worst:.2f} s ({TARGET_SECONDS} s: {verdict}).")
    return worst <= TARGET_SECONDS
