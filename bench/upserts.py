"""The upsert benchmark: alternating runs of every contender, and the ratios between them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version

from contenders import CONTENDERS, Arena
from measuring import Timing, median, print_table, progress
from spark_client import HUDI
from throwaway import throwaway_cluster
from workload import Batch, Cell, Sales

STATEMENTS = ["on-conflict", "merge"]

# So that the heap is not held back by a small cache or by checkpoints.
SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h"}

# These take most of the time. A slow one is run only once.
REPORTED_ONLY = ["spark", "delta", "heap"]
SLOW_SECONDS = 8

Results = dict[Cell, dict[str, Timing]]


def measure_cell(arena: Arena, cell: Cell, names: Sequence[str], repeats: int) -> dict[str, Timing]:
    batch = Batch(arena.sales, cell)
    runs: dict[str, list[Timing]] = {name: [] for name in names}
    for repeat in range(repeats):
        for name in reversed(names) if repeat % 2 else names:
            if name in REPORTED_ONLY and runs[name] and runs[name][0].wall > SLOW_SECONDS:
                continue
            timing = CONTENDERS[name][1](arena, batch)
            progress(f"{cell.name:17} {name:12} {timing.wall:7.3f} s wall {timing.cpu:7.3f} s CPU")
            runs[name].append(timing)
    return {name: median(timings) for name, timings in runs.items()}


def heading(name: str) -> str:
    return CONTENDERS[name][0]


def print_times(results: Results, names: Sequence[str]) -> None:
    print_table(
        "Median seconds, wall / CPU:",
        ["Cell", *map(heading, names)],
        (
            [cell.name, *(f"{times[n].wall:.3f} / {times[n].cpu:.3f}" for n in names)]
            for cell, times in results.items()
        ),
    )


def print_targets(results: Results, ours: Sequence[str]) -> None:
    def row(cell: Cell, times: Mapping[str, Timing]) -> list[str]:
        wall = [times["duckdb"].wall / times[name].wall for name in ours]
        cpu = [times["duckdb"].cpu / times[name].cpu for name in ours]
        targets = [(wall, cell.first_step), (wall, cell.goal_wall), (cpu, cell.goal_cpu)]
        return [
            cell.name,
            *(f"{a:.2f} / {b:.2f}" for a, b in zip(wall, cpu, strict=True)),
            *(f"{goal:g} {'met' if min(got) >= goal else 'MISSED'}" for got, goal in targets),
        ]

    print_table(
        "Times faster than the DuckDB rewrite, wall / CPU. Every statement must meet a target:",
        ["Cell", *map(heading, ours), "First step, wall", "Goal, wall", "Goal, CPU"],
        (row(cell, times) for cell, times in results.items()),
    )


def print_other_ratios(results: Results, ours: Sequence[str], peers: Sequence[str]) -> None:
    print_table(
        "Times faster than the other peers, wall, for the slower statement:",
        ["Cell", *map(heading, peers)],
        (
            [cell.name, *(f"{times[p].wall / max(times[n].wall for n in ours):.2f}" for p in peers)]
            for cell, times in results.items()
        ),
    )


def measure(
    settings: Mapping[str, str],
    cells: Sequence[Cell],
    names: Sequence[str],
    rows: int,
    repeats: int,
) -> None:
    with throwaway_cluster({**SETTINGS, **settings}) as cluster, ExitStack() as resources:
        arena = Arena(cluster, Sales(rows), resources)
        results = {cell: measure_cell(arena, cell, names, repeats) for cell in cells}
    print(
        f"{rows:,} rows, {repeats} runs, {os.cpu_count()} cores;"
        f" DuckDB {version('duckdb')}, delta-rs {version('deltalake')}"
        + (f", Spark {version('pyspark')} with Hudi {HUDI}." if "spark" in names else ".")
    )
    print_times(results, names)
    ours = [name for name in names if name in STATEMENTS]
    others = [name for name in names if name not in [*STATEMENTS, "duckdb"]]
    if ours and "duckdb" in names:
        print_targets(results, ours)
    if ours and others:
        print_other_ratios(results, ours, others)
