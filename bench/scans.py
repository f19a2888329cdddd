"""Aggregates and key lookups on the sales table, beside DuckDB on the same files and a heap."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import duckdb
import numpy as np

from contenders import Arena, create_hudi_table
from measuring import check, print_table, progress, verdict
from throwaway import throwaway_cluster
from workload import KEY, TYPES, Sales

Engine = Callable[[str], list[tuple[Any, ...]]]

THREADS = 2
LOOKUPS = 100
RUNS_IN_A_REPEAT = 3
SETTINGS = {"shared_buffers": "2GB", "max_parallel_workers_per_gather": str(THREADS - 1)}

# With the targets: times faster than DuckDB, and than the heap.
AGGREGATES = {
    "Sum of a column": ("SELECT sum(ss_net_paid) FROM sales", 1, 5),
    "Filtered group-by": (
        "SELECT ss_store_sk, count(*), sum(ss_net_paid), max(ss_sales_price) FROM sales"
        " WHERE ss_quantity > 50 AND ss_sold_date_sk < 2452000 GROUP BY ss_store_sk",
        1,
        5,
    ),
    "18,000 groups": (
        "SELECT ss_item_sk, sum(ss_quantity * ss_sales_price) FROM sales GROUP BY ss_item_sk"
        " ORDER BY 2 DESC, 1 LIMIT 10",
        None,
        None,
    ),
    "Count": ("SELECT count(*) FROM sales", None, None),
}
LOOKUP_COLUMNS = {"Lookup, every column": ", ".join(TYPES), "Lookup, one column": "ss_net_paid"}
LOOKUP_TARGET = 20


@contextmanager
def engines_of(arena: Arena) -> Iterator[dict[str, Engine]]:
    """Each keeps its connection, and so whatever it caches."""
    folder, files = arena.hudi_table
    with (
        arena.cluster.connect() as hudi,
        arena.cluster.connect(arena.heap_database) as heap,
        duckdb.connect(config={"threads": THREADS}) as duck,
    ):
        create_hudi_table(hudi, folder)
        hudi.execute("ANALYZE sales")
        hudi.execute("CHECKPOINT")
        duck.execute("SET parquet_metadata_cache = true")
        duck.execute(f"CREATE VIEW sales AS FROM read_parquet({[str(path) for path in files]})")
        yield {
            "hudi": lambda sql: hudi.execute(sql, prepare=False).fetchall(),
            "duckdb": lambda sql: duck.execute(sql).fetchall(),
            "heap": lambda sql: heap.execute(sql, prepare=False).fetchall(),
        }


def race(engines: Mapping[str, Engine], rounds: Sequence[Sequence[str]]) -> dict[str, float]:
    """Each engine's median seconds for a query. They take turns by rounds; the first warms up."""
    seconds = defaultdict(list)
    for number, queries in enumerate(rounds):
        answers = defaultdict(list)
        for name, engine in engines.items():
            for sql in queries:
                start = time.perf_counter()
                rows = engine(sql)
                seconds[name] += [time.perf_counter() - start] * (number > 0)
                check(f"whether {name} found rows", len(rows) > 0, True)
                answers[name].append(set(rows))
        for name in engines:
            check(f"{name}'s answer", answers[name], answers["heap"])
    return {name: statistics.median(times) for name, times in seconds.items()}


def lookups(sales: Sales, columns: str, random: np.random.Generator) -> list[str]:
    return [
        f"SELECT {columns} FROM sales WHERE "
        + " AND ".join(f"{name} = {sales.columns[name][row]}" for name in KEY)
        for row in random.choice(sales.rows, LOOKUPS)
    ]


def line_of(name: str, seconds: Mapping[str, float], *targets: float | None) -> list[str]:
    line = [name, *(f"{time * 1e3:,.2f}" for time in seconds.values())]
    for peer, target in zip(["duckdb", "heap"], targets, strict=True):
        ratio = seconds[peer] / seconds["hudi"]
        line += [f"{ratio:.2f}", verdict(target, ratio >= target) if target else ""]
    return line


def measure(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    sales, random, lines = Sales(rows), np.random.default_rng(1), []
    with throwaway_cluster({**SETTINGS, **settings}) as cluster, ExitStack() as resources:
        engines = resources.enter_context(engines_of(Arena(cluster, sales, resources)))
        for name, (sql, *targets) in AGGREGATES.items():
            progress(name)
            rounds = [[sql]] * (1 + repeats * RUNS_IN_A_REPEAT)
            lines.append(line_of(name, race(engines, rounds), *targets))
        for name, columns in LOOKUP_COLUMNS.items():
            progress(name)
            rounds = [lookups(sales, columns, random) for _ in range(1 + repeats)]
            lines.append(line_of(name, race(engines, rounds), LOOKUP_TARGET, None))
    header = ["Query", "Hudi ms", "DuckDB ms", "Heap ms", "DuckDB ratio", "Target"]
    print_table(f"{rows:,} rows, {THREADS} threads:", [*header, "Heap ratio", "Target"], lines)
    return not any("MISSED" in cell for line in lines for cell in line)
