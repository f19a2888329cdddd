"""Whether a table that gets one-row commits without end levels off, on default settings."""

import os
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from measuring import check, outcome, print_table, progress
from throwaway import Cluster, throwaway_cluster

PARTS = 10
SAMPLES_PER_PART = 10

# The last three parts are compared with the three after the first, in which the table fills.
MOST_GROWTH = 1.25


@dataclass(frozen=True)
class Part:
    milliseconds: list[float]
    files: float
    instants: float


def stream_commits(cluster: Cluster, table_type: str, commits: int) -> list[Part]:
    """Upserts random keys, of which about half are new."""
    location = cluster.new_folder() / "t"
    random = Random(1)
    rows: dict[int, int] = {}
    parts = []
    step = commits // (PARTS * SAMPLES_PER_PART)
    upsert = (
        f"INSERT INTO {table_type} VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET n = excluded.n"
    )
    with cluster.connect() as db:
        db.execute(
            f"CREATE TABLE {table_type} (id int PRIMARY KEY, n int)"
            f" USING hudi WITH (location = '{location}', table_type = {table_type})"
        )
        for part in range(PARTS):
            progress(f"{table_type}: part {part + 1} of {PARTS}")
            times, files, instants = [], [], []
            for sample in range(part * SAMPLES_PER_PART, (part + 1) * SAMPLES_PER_PART):
                for n in range(sample * step, (sample + 1) * step):
                    key = random.randrange(n + 1)
                    start = time.perf_counter()
                    db.execute(upsert, [key, n], prepare=True)
                    times.append((time.perf_counter() - start) * 1000)
                    rows[key] = n
                files.append(sum(len(names) for _, _, names in os.walk(location)))
                instants.append(len({path.name[:17] for path in location.glob(".hoodie/2*")}))
            parts.append(Part(times, statistics.median(files), statistics.median(instants)))
        found = db.execute(f"SELECT count(*), sum(n) FROM {table_type}").fetchone()
        check("the table's count and sum", found, (len(rows), sum(rows.values())))
    return parts


def median_time(parts: list[Part]) -> float:
    return statistics.median(value for part in parts for value in part.milliseconds)


def report(table_type: str, parts: list[Part]) -> bool:
    growth = median_time(parts[-3:]) / median_time(parts[1:4])
    print_table(
        f"One-row commits on table_type '{table_type}':",
        ["Commits", "Median ms", "p99 ms", "Files", "Instants"],
        (
            [
                f"{(number + 1) * len(part.milliseconds):,}",
                f"{median_time([part]):.2f}",
                f"{statistics.quantiles(part.milliseconds, n=100)[-1]:.2f}",
                f"{part.files:.0f}",
                f"{part.instants:.0f}",
            ]
            for number, part in enumerate(parts)
        ),
    )
    verdict = outcome(growth <= MOST_GROWTH)
    print(
        f"\nLate commits take {growth:.2f} times as long as early ones ({MOST_GROWTH}: {verdict})."
    )
    return growth <= MOST_GROWTH


def measure(settings: Mapping[str, str], commits: int) -> bool:
    """Returns whether the time of a commit has levelled off on both table types."""
    check("whether there is a commit for each sample", commits >= PARTS * SAMPLES_PER_PART, True)
    with throwaway_cluster({"hudi_fdw.services": "on", **settings}) as cluster:
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION hudi_fdw")
        verdicts = [report(kind, stream_commits(cluster, kind, commits)) for kind in ("cow", "mor")]
    return all(verdicts)
