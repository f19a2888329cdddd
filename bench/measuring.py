"""Timing, checking and printing, for all the benchmarks."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from throwaway import Connection


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.wall for timing in timings),
        statistics.median(timing.cpu for timing in timings),
    )


def timed(work: Callable[[], object], pid: int = 0) -> Timing:
    """CPU time is that of all threads of the process, by default this one."""
    # Linux's clock_getcpuclockid(), which Python lacks. Unlike /proc it counts nanoseconds.
    cpu_clock = ~pid << 3 | 2
    # No run may pay for writing back what an earlier one left in the page cache.
    os.sync()
    wall, cpu = time.perf_counter(), time.clock_gettime(cpu_clock)
    work()
    return Timing(time.perf_counter() - wall, time.clock_gettime(cpu_clock) - cpu)


def timed_statement(connection: Connection, sql: str, rows: int) -> Timing:
    """From sending the statement until its commit is acknowledged."""
    cursor = connection.cursor()
    timing = timed(lambda: cursor.execute(sql), connection.info.backend_pid)
    check("the statement's row count", cursor.rowcount, rows)
    return timing


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"Wrong result: {what} is {found}, but should be {expected}")


def verdict(target: float, met: bool) -> str:
    return f"{target:g} {'met' if met else 'MISSED'}"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, aligned so that it reads well in a terminal too."""
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |")
