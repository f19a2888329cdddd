"""What the sizes of files and of pages do to upserts, scans and lookups."""

from collections.abc import Mapping
from contextlib import ExitStack

import duckdb
import numpy as np

from aging import SUMS
from contenders import (
    Arena,
    create_hudi_table,
    megabytes_in,
    read_into_cache,
    run_hudi,
    view_as_sales,
)
from measuring import Timing, check, median, print_table, progress, timed
from scans import LOOKUP, random_keys
from throwaway import Connection, throwaway_cluster
from upserts import SETTINGS
from workload import CELLS, TYPES, Batch, Sales, on_conflict

# The most megabytes in a file, and rows in a page.
SIZES = [(8, 4096), (16, 4096), (32, 4096), (64, 4096), (128, 4096), (32, 1024), (32, 16384)]
UPSERTS = ["100-recent-all", "100-random-two", "5pct-random-two"]
SCAN = f"SELECT {SUMS} FROM sales"


def time_query(connection: Connection, sql: str, expected: object) -> Timing:
    cursor = connection.cursor()
    timing = timed(lambda: cursor.execute(sql, prepare=False))
    check(f"the answer to {sql}", cursor.fetchall(), expected)
    return timing


def time_reads(arena: Arena, repeats: int) -> list[float]:
    """Seconds for a scan in a new connection, and for a lookup in a warm one."""
    folder, files = arena.hudi_table
    scans, lookups, random = [], [], np.random.default_rng(1)
    read_into_cache(files)
    with arena.cluster.connect() as admin, duckdb.connect() as judge:
        view_as_sales(judge, files)
        create_hudi_table(admin, folder)
        sums = judge.execute(SCAN).fetchall()
        for _ in range(repeats):
            with arena.cluster.connect() as connection:
                scans.append(time_query(connection, SCAN, sums))
        queries = [LOOKUP.format(", ".join(TYPES), *k) for k in random_keys(arena.sales, random)]
        answers = [judge.execute(sql).fetchall() for sql in queries]
        for sql, answer in zip(queries, answers, strict=True):
            lookups.append(time_query(admin, sql, answer))
        admin.execute("DROP TABLE sales")
    return [median(scans).wall, median(lookups).wall]


def measure(settings: Mapping[str, str], rows: int, repeats: int) -> None:
    sales = Sales(rows)
    batches = [Batch(sales, CELLS[name]) for name in UPSERTS]
    lines = []
    for megabytes, page_rows in SIZES:
        options = f", max_file_size = '{megabytes}MB', page_rows = {page_rows}"
        progress(options[2:])
        with throwaway_cluster({**SETTINGS, **settings}) as cluster, ExitStack() as resources:
            arena = Arena(cluster, sales, resources, options)
            files = arena.hudi_table[1]
            size = megabytes_in(files)
            upserts = [
                median([run_hudi(on_conflict, arena, batch) for _ in range(repeats)]).wall
                for batch in batches
            ]
            times = [f"{time * 1e3:.2f}" for time in upserts + time_reads(arena, repeats)]
        lines.append([str(megabytes), str(page_rows), str(len(files)), f"{size:.0f}", *times])
    print_table(
        f"{rows:,} rows. Median milliseconds:",
        ["File, MB", "Page rows", "Files", "Table, MB", *UPSERTS, "Scan", "Lookup"],
        lines,
    )
