"""Timing, checking and printing, for all the benchmarks."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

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


def outcome(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def verdict(target: float, is_met: bool) -> str:
    return f"{target:g} {outcome(is_met)}"


class Verdicts:
    def __init__(self) -> None:
        self.all_met = True

    def judge(self, value: float, is_met: bool) -> str:
        self.all_met &= is_met
        return f"{value:.2f}, {outcome(is_met)}"

    def at_most(self, value: float, limit: float) -> str:
        return self.judge(value, value <= limit)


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


def save_chart(figure: Figure, path: Path) -> None:
    """With its text as text, and no date, so that it changes only with the figures."""
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
