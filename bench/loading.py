"""Loading by INSERT ... SELECT beside a heap, and a small upsert into tables of two sizes."""

from collections.abc import Mapping

import duckdb
import numpy as np

from contenders import create_hudi_table, live_files, megabytes_in, stage_heap
from measuring import Timing, check, median, print_table, progress, timed_statement, verdict
from shapes import write_csv
from throwaway import Cluster, Connection, throwaway_cluster
from upserts import SETTINGS, SLOW_SECONDS
from workload import (
    CREATE_TABLE,
    KEY,
    TYPES,
    WIDTHS,
    Sales,
    definitions,
    digest_of_columns,
    digest_of_files,
    generate,
    on_conflict,
    take,
    to_arrow,
)

LOAD_TARGET = 3
RECENT_LIMIT = 1.5
RECENT_ROWS = 100
# An upsert is short, so it takes more runs to time.
UPSERTS_A_REPEAT = 3
GROWTH = 10
TICKET = "ss_ticket_number"
KEY_TOTALS = f"count(*), {', '.join(f'sum({name})' for name in KEY)}"


def stage_source(admin: Connection, sales: Sales) -> None:
    admin.execute("CREATE EXTENSION hudi_fdw")
    stage_heap(admin, "source", definitions(list(TYPES)), sales.csv())


def time_load(cluster: Cluster, admin: Connection, sales: Sales, into_heap: bool) -> Timing:
    if into_heap:
        admin.execute(CREATE_TABLE)
    else:
        create_hudi_table(admin, cluster.new_folder() / "sales")
    admin.execute("CHECKPOINT")
    with cluster.connect() as connection:
        timing = timed_statement(connection, "INSERT INTO sales SELECT * FROM source", sales.rows)
    if into_heap:
        expected = duckdb.from_arrow(to_arrow(sales.columns)).aggregate(KEY_TOTALS).fetchall()
        found = admin.execute(f"SELECT {KEY_TOTALS} FROM sales").fetchall()
        check("the heap's totals", found, expected)
    else:
        check("the Hudi table's digest", digest_of_files(live_files(admin)), sales.digest)
    admin.execute("DROP TABLE sales")
    progress(f"{'heap' if into_heap else 'hudi'} {timing.wall:.2f} s wall {timing.cpu:.2f} s CPU")
    return timing


def measure_load(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    """Returns whether the target is met."""
    sales = Sales(rows)
    ours: list[Timing] = []
    heap: list[Timing] = []
    with throwaway_cluster({**SETTINGS, **settings}) as cluster, cluster.connect() as admin:
        stage_source(admin, sales)
        for _ in range(repeats):
            ours.append(time_load(cluster, admin, sales, into_heap=False))
            if not heap or heap[0].wall <= SLOW_SECONDS:
                heap.append(time_load(cluster, admin, sales, into_heap=True))
    ratio = median(heap).wall / median(ours).wall
    seconds = (f"{timing.wall:.2f} / {timing.cpu:.2f}" for timing in map(median, (ours, heap)))
    print_table(
        f"INSERT ... SELECT of {rows:,} rows into a table with a key. Median seconds, wall / CPU:",
        ["Hudi", "Heap", "Times faster, wall", "Target"],
        [[*seconds, f"{ratio:.2f}", verdict(LOAD_TARGET, ratio >= LOAD_TARGET)]],
    )
    return ratio >= LOAD_TARGET


class RepeatedSales:
    """In a schema of its own, a table of several copies of the sales, each with later tickets."""

    def __init__(self, cluster: Cluster, sales: Sales, copies: int) -> None:
        self.cluster, self.rows = cluster, sales.rows * copies
        self.timings: list[Timing] = []
        self.megabytes = 0.0
        tickets = int(sales.columns[TICKET][-1])
        self.recent = take(sales.columns, slice(-RECENT_ROWS, None))
        self.recent[TICKET] = self.recent[TICKET] + tickets * (copies - 1)
        copy_of = ", ".join(f"{n} + {{shift}}" if n == TICKET else n for n in TYPES)
        source = " UNION ALL ".join(
            f"SELECT {copy_of.format(shift=tickets * n)} FROM source" for n in range(copies)
        )
        progress(f"Loading {self.rows:,} rows")
        with self.connect() as connection:
            connection.execute(f"CREATE SCHEMA rows_{self.rows}")
            create_hudi_table(connection, cluster.new_folder() / "sales")
            connection.execute("SET synchronize_seqscans = off")
            connection.execute(f"INSERT INTO sales {source}")
            stored = duckdb.read_parquet([str(path) for path in live_files(connection)])
        duckdb.from_arrow(to_arrow(sales.columns)).create_view("source")
        duckdb.execute(f"CREATE OR REPLACE VIEW copies ({', '.join(TYPES)}) AS {source}")
        expected = duckdb.view("copies").aggregate(KEY_TOTALS)
        check("the loaded totals", stored.aggregate(KEY_TOTALS).fetchall(), expected.fetchall())

    def connect(self) -> Connection:
        connection = self.cluster.connect()
        connection.execute(f"SET search_path = rows_{self.rows}, public")
        return connection

    def upsert(self, random: np.random.Generator) -> None:
        """Sets every column of the last rows. Only the files that it replaces are checked."""
        old, count = self.recent, len(self.recent[TICKET])
        self.recent = generate(count, random) | {name: old[name] for name in KEY}
        with self.connect() as admin:
            csv = write_csv(to_arrow(self.recent), self.cluster.new_folder())
            stage_heap(admin, "batch", definitions(list(TYPES)), csv)
            before = set(live_files(admin))
            with self.connect() as connection:
                self.timings.append(timed_statement(connection, on_conflict(WIDTHS["all"]), count))
            after = set(live_files(admin))
        rows, total = digest_of_files(list(before - after))
        gained = digest_of_columns(self.recent)[1] - digest_of_columns(old)[1]
        check(
            "the new files' digest", digest_of_files(list(after - before)), (rows, total + gained)
        )
        self.megabytes = megabytes_in(after - before)


def measure_recent(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    """Returns whether the larger table stayed within the limit."""
    sales, random = Sales(max(1, rows // GROWTH)), np.random.default_rng(4)
    with throwaway_cluster({**SETTINGS, **settings}) as cluster, cluster.connect() as admin:
        stage_source(admin, sales)
        tables = [RepeatedSales(cluster, sales, copies) for copies in (1, GROWTH)]
        for _ in range(repeats * UPSERTS_A_REPEAT):
            for table in tables:
                table.upsert(random)
    small, large = medians = [median(table.timings) for table in tables]
    ratio = large.wall / small.wall
    print_table(
        f"Setting all columns of the last {RECENT_ROWS} rows. The larger table takes {ratio:.2f}"
        f" times as long (limit {verdict(RECENT_LIMIT, ratio <= RECENT_LIMIT)}):",
        ["Rows", "Wall ms", "CPU ms", "Replaced files, MB"],
        (
            [
                f"{table.rows:,}",
                f"{t.wall * 1e3:.1f}",
                f"{t.cpu * 1e3:.1f}",
                f"{table.megabytes:.0f}",
            ]
            for table, t in zip(tables, medians, strict=True)
        ),
    )
    return ratio <= RECENT_LIMIT
