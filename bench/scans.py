"""Aggregates and key lookups on the sales table, beside DuckDB on the same files and a heap."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import duckdb
import numpy as np

from contenders import Arena, create_hudi_table, view_as_sales
from measuring import check, print_table, progress, verdict
from throwaway import Connection, throwaway_cluster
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
LOOKUP = f"SELECT {{}} FROM sales WHERE {KEY[0]} = {{}} AND {KEY[1]} = {{}}"


def rows_from(connection: Connection, sql: str) -> list[tuple[Any, ...]]:
    cursor = connection.execute(sql, prepare=False)
    return cursor.fetchall() if cursor.rownumber is not None else []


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
        view_as_sales(duck, files)
        yield {
            "hudi": partial(rows_from, hudi),
            "duckdb": lambda sql: duck.execute(sql).fetchall(),
            "heap": partial(rows_from, heap),
        }


def race(engines: Mapping[str, Engine], rounds: Sequence[Sequence[str]]) -> dict[str, float]:
    """Each engine's median seconds for a query. They take turns by rounds; the first warms up."""
    seconds: dict[str, list[float]] = defaultdict(list)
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


def random_keys(sales: Sales, random: np.random.Generator) -> list[list[int]]:
    rows = random.choice(sales.rows, LOOKUPS)
    return [[sales.columns[name][row] for name in KEY] for row in rows]


def lookup_rounds(
    engines: Mapping[str, Engine], columns: str, keys: Sequence[list[list[int]]]
) -> Iterator[tuple[str, list[list[str]]]]:
    """Each lookup is planned for itself; then all use one prepared statement."""
    yield "", [[LOOKUP.format(columns, *key) for key in some] for some in keys]
    for engine in engines.values():
        engine(f"PREPARE lookup AS {LOOKUP.format(columns, '$1', '$2')}")
    yield ", prepared", [[f"EXECUTE lookup({a}, {b})" for a, b in some] for some in keys]
    for engine in engines.values():
        engine("DEALLOCATE lookup")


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
            keys = [random_keys(sales, random) for _ in range(1 + repeats)]
            for manner, rounds in lookup_rounds(engines, columns, keys):
                lines.append(line_of(name + manner, race(engines, rounds), LOOKUP_TARGET, None))
    header = ["Query", "Hudi ms", "DuckDB ms", "Heap ms", "DuckDB ratio", "Target"]
    print_table(f"{rows:,} rows, {THREADS} threads:", [*header, "Heap ratio", "Target"], lines)
    return not any("MISSED" in cell for line in lines for cell in line)
