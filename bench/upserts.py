"""The upsert benchmark: alternating runs of every contender, and the ratios between them."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version

from contenders import CONTENDERS, Arena
from measuring import Timing, median, print_table, progress, verdict
from shapes import SHAPES, contenders_of
from spark_client import HUDI
from throwaway import throwaway_cluster
from workload import Batch, Cell, Sales

STATEMENTS = ["on-conflict", "merge"]

# So that the heap is not held back by a small cache or by checkpoints.
SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h"}

# These take most of the time. A slow one is run only once.
REPORTED_ONLY = ["spark", "delta", "heap"]
SLOW_SECONDS = 8

# For a peer: how many times faster we must be, and the batches for which, in percent of the table.
PEER_TARGETS = {"spark": (20, range(6)), "delta": (5, range(6)), "heap": (3, range(1, 101))}

Results = dict[Cell, dict[str, Timing]]


def contenders(arena: Arena, cell: Cell) -> Mapping[str, Callable[[], Timing]]:
    if cell in SHAPES:
        return contenders_of(arena, cell)
    batch = Batch(arena.sales, cell)
    return {name: partial(run, arena, batch) for name, (_, run) in CONTENDERS.items()}


def measure_cell(arena: Arena, cell: Cell, names: Sequence[str], repeats: int) -> dict[str, Timing]:
    available = contenders(arena, cell)
    names = [name for name in names if name in available]
    runs: dict[str, list[Timing]] = {name: [] for name in names}
    for repeat in range(repeats):
        for name in reversed(names) if repeat % 2 else names:
            if name in REPORTED_ONLY and runs[name] and runs[name][0].wall > SLOW_SECONDS:
                continue
            timing = available[name]()
            progress(f"{cell.name:23} {name:12} {timing.wall:7.3f} s wall {timing.cpu:7.3f} s CPU")
            runs[name].append(timing)
    return {name: median(timings) for name, timings in runs.items()}


def heading(name: str) -> str:
    return CONTENDERS[name][0]


def print_times(results: Results, names: Sequence[str]) -> None:
    def seconds(timing: Timing | None) -> str:
        return f"{timing.wall:.3f} / {timing.cpu:.3f}" if timing else ""

    print_table(
        "Median seconds, wall / CPU:",
        ["Cell", *map(heading, names)],
        ([cell.name, *(seconds(times.get(n)) for n in names)] for cell, times in results.items()),
    )


def print_targets(results: Results, ours: Sequence[str]) -> None:
    def row(cell: Cell, times: Mapping[str, Timing]) -> list[str]:
        wall = [times["duckdb"].wall / times[name].wall for name in ours]
        cpu = [times["duckdb"].cpu / times[name].cpu for name in ours]
        targets = [(wall, cell.goal_wall), (cpu, cell.goal_cpu)]
        return [
            cell.name,
            *(f"{a:.2f} / {b:.2f}" for a, b in zip(wall, cpu, strict=True)),
            *(verdict(goal, min(got) >= goal) if goal else "" for got, goal in targets),
        ]

    print_table(
        "Times faster than the DuckDB rewrite, wall / CPU. Every statement must meet a target:",
        ["Cell", *map(heading, ours), "Goal, wall", "Goal, CPU"],
        (row(cell, times) for cell, times in results.items()),
    )


def print_other_ratios(results: Results, ours: Sequence[str], peers: Sequence[str]) -> None:
    def judge(cell: Cell, times: Mapping[str, Timing], peer: str) -> str:
        if peer not in times:
            return ""
        ratio = times[peer].wall / max(times[name].wall for name in ours)
        target, percents = PEER_TARGETS.get(peer, (0, range(0)))
        if cell.percent not in percents:
            return f"{ratio:.2f}"
        return f"{ratio:.2f} ({verdict(target, ratio >= target)})"

    print_table(
        "Times faster than the other peers, wall, for the slower statement:",
        ["Cell", *map(heading, peers)],
        (
            [cell.name, *(judge(cell, times, peer) for peer in peers)]
            for cell, times in results.items()
            if cell not in SHAPES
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
