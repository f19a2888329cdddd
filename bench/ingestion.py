"""How a stream of commits fares while the table is being compacted."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from measuring import save_chart
from stream import Commit, Stream
from throwaway import Connection

SECONDS_ALONE = 10
MOST_COMMITS = 20_000
PLOTTED_SECONDS = 0.5


@dataclass(frozen=True)
class Pace:
    rate: float
    p99: float


def pace_of(commits: Sequence[Commit]) -> Pace:
    seconds = [commit.seconds for commit in commits]
    return Pace(len(commits) / sum(seconds), float(np.percentile(seconds, 99)))


@dataclass(frozen=True)
class Ingestion:
    before: list[Commit]
    during: list[Commit]

    @property
    def alone(self) -> Pace:
        return pace_of(self.before)

    @property
    def beside(self) -> Pace:
        return pace_of(self.during)

    @property
    def compaction_seconds(self) -> float:
        return self.during[-1].start - self.during[0].start


def commit_for(stream: Stream, seconds: float) -> list[Commit]:
    commits = [stream.commit()]
    while time.perf_counter() < commits[0].start + seconds:
        commits.append(stream.commit())
    return commits


def allow_compaction(connection: Connection, is_allowed: bool) -> None:
    for name in ("compact_after_logs", "compact_after_percent"):
        connection.execute(
            f"ALTER SYSTEM SET hudi_fdw.{name} = {'DEFAULT' if is_allowed else 100000}"
        )
    connection.execute("SELECT pg_reload_conf()")


def base_files(connection: Connection) -> set[str]:
    return {
        path
        for (path,) in connection.execute(
            "SELECT path FROM hudi_files('sales') WHERE kind = 'base'"
        )
    }


def ingest_beside_compaction(stream: Stream) -> Ingestion:
    """The workers clean and archive throughout, and compact until every base file is new."""
    connection = stream.connection
    stream.stage(MOST_COMMITS, 100, "all")
    allow_compaction(connection, False)
    connection.execute("ALTER TABLE sales SET (services = on)")
    before = commit_for(stream, SECONDS_ALONE)
    old_files = base_files(connection)
    allow_compaction(connection, True)
    during: list[Commit] = []
    while old_files & base_files(connection):
        during += commit_for(stream, PLOTTED_SECONDS)
    return Ingestion(before, during)


def plot(ingestion: Ingestion, path: Path) -> None:
    origin = ingestion.before[0].start
    periods: dict[int, list[Commit]] = {}
    for commit in ingestion.before + ingestion.during:
        periods.setdefault(int((commit.start - origin) / PLOTTED_SECONDS), []).append(commit)
    times = [(period + 0.5) * PLOTTED_SECONDS for period in periods]
    paces = [pace_of(commits) for commits in periods.values()]
    series = {
        "Commits a second": [pace.rate for pace in paces],
        "p99 commit time, ms": [pace.p99 * 1e3 for pace in paces],
    }
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    for axes, (label, values) in zip(figure.subplots(2, sharex=True), series.items(), strict=True):
        span = (ingestion.during[0].start - origin, ingestion.during[-1].start - origin)
        axes.axvspan(*span, color="0.9", label="Compaction of the whole table")
        axes.plot(times, values)
        axes.set(ylabel=label, ylim=(0, 1.15 * max(values)))
    figure.axes[0].legend(loc="lower right")
    figure.axes[1].set_xlabel("Seconds")
    save_chart(figure, path)
