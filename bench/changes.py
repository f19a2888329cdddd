"""What reading a table's changes costs, beside scanning it, at two table sizes."""

from collections.abc import Mapping
from dataclasses import dataclass

import duckdb

from measuring import Timing, check, median, outcome, print_table, progress, timed_statement
from memory import MEMORY_LIMIT_MB, watch_statement
from scaling import SHUFFLE, computed_sales
from throwaway import Cluster, Connection, throwaway_cluster
from workload import CREATE_TABLE, KEY, TYPES, WIDTHS, on_conflict

CHANGED_ROWS = 1000
MOST_GROWTH = 1.5
LEAST_GAIN = 50
MODES = ("latest_state", "cdc")
CHECKED = ("ss_ticket_number", "ss_quantity", "ss_net_paid")


@dataclass(frozen=True)
class Window:
    start: str
    end: str
    sums: tuple[object, ...]

    def query(self, mode: str) -> str:
        """Gives a row only if the images add up as they should."""
        images = [f"sum(({image}).{name})" for image in ("before", "after") for name in CHECKED]
        return (
            f"SELECT FROM hudi_table_changes(NULL::sales, '{mode}', '{self.start}', '{self.end}')"
            f" HAVING (count(*), {', '.join(images)}) = ({', '.join(map(str, self.sums))})"
        )


def latest_instant(connection: Connection) -> str:
    ((instant,),) = connection.execute("SELECT hudi_latest_instant('sales')").fetchall()
    return str(instant)


def rows_of(numbers: str, rows: int, edition: int) -> str:
    return f"(WITH numbers AS ({numbers}) {computed_sales(rows, edition, shuffled=False)}) AS b"


def sums_of(numbers: str, rows: int, edition: int) -> tuple[object, ...]:
    sums = ", ".join(f"sum({name})" for name in CHECKED)
    (found,) = duckdb.execute(f"SELECT {sums} FROM {rows_of(numbers, rows, edition)}").fetchall()
    return found


def series(first: int, count: int, value: str = "n") -> str:
    return f"SELECT {value} AS i FROM generate_series({first}::int8, {first + count - 1}) AS s(n)"


def upsert(
    admin: Connection, numbers: str, count: int, rows: int, editions: tuple[int, int]
) -> Window:
    """Takes the rows from one edition to another."""
    start = latest_instant(admin)
    admin.execute(on_conflict(WIDTHS["all"], rows_of(numbers, rows, editions[1])))
    before, after = (sums_of(numbers, rows, edition) for edition in editions)
    return Window(start, latest_instant(admin), (count, *before, *after))


def prepare(cluster: Cluster, rows: int) -> dict[str, Window]:
    """A database with the table, which has had one change of each pattern."""
    progress(f"Loading {rows:,} rows")
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE sales_{rows}")
    with cluster.connect(f"sales_{rows}") as admin:
        admin.execute(f"CREATE EXTENSION hudi_fdw; {CREATE_TABLE} USING hudi")
        columns = ", ".join(KEY + WIDTHS["all"])
        admin.execute(
            f"INSERT INTO sales ({columns}) SELECT * FROM {rows_of(series(0, rows), rows, 0)}"
        )
        older = rows - CHANGED_ROWS
        patterns = {
            "recent": series(older, CHANGED_ROWS),
            "random": series(0, CHANGED_ROWS, f"n * {SHUFFLE} % {older}"),
        }
        return {
            pattern: upsert(admin, numbers, CHANGED_ROWS, rows, (0, 1))
            for pattern, numbers in patterns.items()
        }


def time_query(cluster: Cluster, rows: int, sql: str) -> Timing:
    with cluster.connect(f"sales_{rows}") as connection:
        return timed_statement(connection, sql, 1)


def measure_small_changes(cluster: Cluster, sizes: tuple[int, int], repeats: int) -> bool:
    windows = {rows: prepare(cluster, rows) for rows in sizes}
    counts = " + ".join(f"count({name})" for name in TYPES)
    queries = {
        (f"{pattern} rows, {mode}", rows): windows[rows][pattern].query(mode)
        for pattern in ("recent", "random")
        for mode in MODES
        for rows in sizes
    } | {("scan", n): f"SELECT FROM sales HAVING {counts} = {len(TYPES) * n}" for n in sizes}
    runs: dict[tuple[str, int], list[Timing]] = {key: [] for key in queries}
    for _ in range(repeats):
        for (name, rows), sql in queries.items():
            runs[name, rows].append(time_query(cluster, rows, sql))
    wall = {key: median(timings).wall for key, timings in runs.items()}

    lines, all_met = [], True
    for name in dict.fromkeys(name for name, _ in queries):
        small, large = (wall[name, rows] for rows in sizes)
        growth, gain = large / small, wall["scan", sizes[1]] / large
        verdict = ""
        if name.startswith("recent"):
            verdict = outcome(growth <= MOST_GROWTH and gain >= LEAST_GAIN)
        all_met &= verdict != "MISSED"
        lines.append(
            [
                name,
                f"{small * 1e3:.1f}",
                f"{large * 1e3:.1f}",
                f"{growth:.2f}",
                f"{gain:.0f}",
                verdict,
            ]
        )
    print_table(
        f"Reading a change of {CHANGED_ROWS:,} rows in a new connection, median of {repeats}:",
        [
            "Read",
            *(f"{n:,} rows, ms" for n in sizes),
            "Growth",
            "Times less than the scan",
            "Targets",
        ],
        lines,
    )
    return all_met


def measure_whole_table(cluster: Cluster, rows: int) -> bool:
    with cluster.connect(f"sales_{rows}") as admin:
        admin.execute(on_conflict(WIDTHS["all"], rows_of(series(0, rows), rows, 2)))
        window = upsert(admin, series(0, rows), rows, rows, (2, 3))
    after = ", ".join(map(str, window.sums[-len(CHECKED) :]))

    def rows_of_call(call: str, image: str) -> str:
        sums = ", ".join(f"sum(({image}).{name})" for name in CHECKED)
        return f"SELECT FROM {call} AS r HAVING ({sums}) = ({after})"

    queries = {
        "Every row updated": window.query("cdc"),
        "A consumer's first call": rows_of_call("hudi_consume_changes(NULL::sales, 'c')", "after"),
        "hudi_as_of": rows_of_call(f"hudi_as_of(NULL::sales, '{window.end}')", "r"),
    }
    results = {
        name: watch_statement(cluster, sql, 1, f"sales_{rows}") for name, sql in queries.items()
    }
    print_table(
        f"A window of all {rows:,} rows:",
        ["Read", "Seconds", "Resident MB", f"Under {MEMORY_LIMIT_MB} MB"],
        (
            [
                name,
                f"{timing.wall:.1f}",
                f"{peak:.0f}",
                outcome(peak < MEMORY_LIMIT_MB),
            ]
            for name, (timing, peak, _) in results.items()
        ),
    )
    return all(peak < MEMORY_LIMIT_MB for _, peak, _ in results.values())


def measure(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    """Returns whether every target was met."""
    check("whether the smaller table can hold both changes", rows // 10 >= 2 * CHANGED_ROWS, True)
    with throwaway_cluster(settings) as cluster:
        is_quick = measure_small_changes(cluster, (rows // 10, rows), repeats)
        return measure_whole_table(cluster, rows) and is_quick
