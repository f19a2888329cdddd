"""What must not grow with the table: a backend's memory, and the time to look up a few keys."""

import random
from collections.abc import Iterator, Mapping
from itertools import chain

import duckdb

from contenders import create_hudi_table, live_files
from measuring import Timing, check, median, outcome, print_table, progress, timed_statement
from memory import MEMORY_LIMIT_MB, watch_statement
from throwaway import Cluster, Connection, throwaway_cluster
from workload import (
    DECIMALS,
    ITEMS_PER_TICKET,
    KEY,
    WIDTHS,
    digest,
    digest_of_files,
    merge,
    on_conflict,
)

PRIME = 2_147_483_647
# Another prime: multiplying by it, modulo any smaller count, permutes the numbers below that.
SHUFFLE = 1_327_217_909
LOOKUP_KEYS = 100


def computed_sales(rows: int, edition: int, shuffled: bool) -> str:
    """A query for PostgreSQL or DuckDB that holds nothing in memory. Editions share their keys."""
    outputs = {
        "ss_item_sk": f"n % {ITEMS_PER_TICKET}",
        "ss_ticket_number": f"n - n % {ITEMS_PER_TICKET}",
    }
    for position, name in enumerate(WIDTHS["all"]):
        noise = f"(n + {edition}) * {48_271 + 1_000_003 * position} % {PRIME}"
        value = f"{noise} % {10 ** (2 + position % 5)}"
        outputs[name] = f"{value} * 0.01" if name in DECIMALS else value
    number = f"i * {SHUFFLE if shuffled else 1} % {rows}"
    return (
        f"SELECT {', '.join(f'{value} AS {name}' for name, value in outputs.items())}"
        f" FROM (SELECT {number} AS n FROM numbers) AS positions"
    )


def sales_steps(cluster: Cluster, admin: Connection, rows: int) -> Iterator[tuple[str, str]]:
    """Names and statements. The result of each is checked when the next is asked for."""
    changed = WIDTHS["all"]
    load = computed_sales(rows, 0, shuffled=False)
    statements = {
        "Sales: load": f"INSERT INTO sales ({', '.join(KEY + changed)}) {load}",
        "Sales: ON CONFLICT": on_conflict(
            changed, f"({computed_sales(rows, 1, shuffled=True)}) AS b"
        ),
        "Sales: MERGE": merge(changed, f"({computed_sales(rows, 2, shuffled=True)})"),
    }
    duckdb.execute(f"CREATE VIEW numbers AS SELECT range AS i FROM range({rows})")
    create_hudi_table(admin, cluster.new_folder() / "sales")
    for edition, step in enumerate(statements.items()):
        yield step
        in_order = computed_sales(rows, edition, shuffled=False)
        duckdb.execute(f"CREATE VIEW edition_{edition} AS {in_order}")
        expected = digest(duckdb.view(f"edition_{edition}"))
        check("the Hudi table's digest", digest_of_files(live_files(admin)), expected)


def counter_steps(admin: Connection, rows: int) -> Iterator[tuple[str, str]]:
    """Fills every buffer at once: long keys and rows, partitions, old values, and new keys."""
    admin.execute(
        "CREATE TABLE counters (name text PRIMARY KEY, part int, count bigint, note text)"
        " USING hudi WITH (partition_by = 'part')"
    )
    for name, first, batches in (("Counters: load", 0, 1), ("Counters: ON CONFLICT", rows // 2, 2)):
        yield (
            name,
            (
                "INSERT INTO counters SELECT 'a rather long counter ' || n, n % 8, 1,"
                " repeat(md5(n::text), 4)"
                f" FROM (SELECT {first} + i * {SHUFFLE} % {rows} AS n FROM numbers) AS positions"
                " ON CONFLICT (name) DO UPDATE SET count = counters.count + excluded.count"
            ),
        )
        totals = admin.execute("SELECT count(*), sum(count) FROM counters").fetchone()
        check("the counters' number and sum", totals, (first + rows, batches * rows))


def measure_memory(settings: Mapping[str, str], rows: int) -> bool:
    """Returns whether every statement stayed within the limit."""
    lines, highest = [], 0.0
    with throwaway_cluster(settings) as cluster, cluster.connect() as admin:
        admin.execute("CREATE EXTENSION hudi_fdw")
        admin.execute(f"CREATE VIEW numbers AS SELECT generate_series(0::bigint, {rows - 1}) AS i")
        for name, sql in chain(counter_steps(admin, rows), sales_steps(cluster, admin, rows)):
            timing, peak, anonymous = watch_statement(cluster, sql, rows)
            progress(f"{name}: {peak:.0f} MB, {timing.wall:.1f} s")
            verdict = outcome(peak < MEMORY_LIMIT_MB)
            lines.append([name, f"{timing.wall:.1f}", f"{anonymous:.0f}", f"{peak:.0f}", verdict])
            highest = max(highest, peak)
    print_table(
        f"One statement over {rows:,} rows:",
        ["Statement", "Seconds", "Anonymous MB", "Resident MB", f"Under {MEMORY_LIMIT_MB} MB"],
        lines,
    )
    return highest < MEMORY_LIMIT_MB


def time_lookup(cluster: Cluster, rows: int, seed: int) -> Timing:
    keys = random.Random(seed).sample(range(rows), min(rows, LOOKUP_KEYS))
    # Only rows that have the right value count.
    sql = f"SELECT * FROM pairs_{rows} WHERE id IN ({', '.join(map(str, keys))}) AND value = -id"
    with cluster.connect() as connection:
        return timed_statement(connection, sql, len(keys))


def measure_lookups(settings: Mapping[str, str], rows: int, repeats: int) -> None:
    runs: dict[int, list[Timing]] = {max(1, rows // 10): [], rows: []}
    with throwaway_cluster(settings) as cluster, cluster.connect() as admin:
        admin.execute("CREATE EXTENSION hudi_fdw")
        for size in runs:
            progress(f"Loading {size:,} rows")
            admin.execute(f"CREATE TABLE pairs_{size} (id int8 PRIMARY KEY, value int8) USING hudi")
            # In scattered order, so that page statistics cannot stand in for the index.
            admin.execute(
                f"INSERT INTO pairs_{size} SELECT id, -id FROM"
                f" (SELECT generate_series(1::int8, {size}) * {SHUFFLE} % {size} AS id) AS ids"
            )
        for seed in range(repeats):
            for size, timings in runs.items():
                timings.append(time_lookup(cluster, size, seed))
    medians = {size: median(timings) for size, timings in runs.items()}
    print_table(
        f"Looking up {LOOKUP_KEYS} random keys in a new connection, median of {repeats}:",
        ["Rows", "Wall ms", "CPU ms"],
        ([f"{n:,}", f"{t.wall * 1e3:.1f}", f"{t.cpu * 1e3:.1f}"] for n, t in medians.items()),
    )
