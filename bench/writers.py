"""Clients that upsert different keys of one merge-on-read table: eight beside one."""

import re
import statistics
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

from measuring import Verdicts, check, print_table, progress
from merge_on_read import SETTINGS, VERSIONS, loaded, set_services
from pgbench import pgbench, rate_in
from stream import Stream
from throwaway import Cluster, throwaway_cluster
from workload import WIDTHS, Sales, on_conflict

CLIENTS = 8
LEAST_GAIN = 1.5


@dataclass(frozen=True)
class Load:
    """Each transaction is one upsert of all columns, for keys that no other in the run has."""

    rows: int
    commits: int
    reads_old_value: bool = False  # it keeps the greater quantity

    @property
    def statement(self) -> str:
        upsert = on_conflict(WIDTHS["all"], "batch WHERE number = :number")
        proposed = f"excluded.{COMPARED}"
        greater = f"greatest(sales.{COMPARED}, {proposed})"
        return upsert.replace(proposed, greater) if self.reads_old_value else upsert


COMPARED = "ss_quantity"
LOADS = [Load(1, 400), Load(100, 400), Load(100, 240, True), Load(1000, 96, True)]


def commit_rate(cluster: Cluster, stream: Stream, clients: int, load: Load) -> float:
    stream.stage(load.commits, load.rows, "all", repeats_keys=False)
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(f"\\set number :done * {clients} + :client_id\n\\set done :done + 1\n")
        script.write(load.statement)
        script.flush()
        report = pgbench(
            cluster,
            "--no-vacuum",
            "--protocol=prepared",
            "--define=done=0",
            f"--client={clients}",
            f"--transactions={load.commits // clients}",
            f"--file={script.name}",
            database="shop",
        )
    check("the commits made", re.findall(r"processed: (\d+)", report), [str(load.commits)])
    stream.expect_staged(COMPARED if load.reads_old_value else None)
    stream.check_table()
    return rate_in(report)


def median_rates(cluster: Cluster, stream: Stream, load: Load, repeats: int) -> list[float]:
    runs = [
        [commit_rate(cluster, stream, clients, load) for clients in (1, CLIENTS)]
        for _ in range(repeats)
    ]
    progress(f"{load}: {[[round(rate) for rate in run] for run in runs]}")
    return [statistics.median(rates) for rates in zip(*runs, strict=True)]


def measure(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    sales = Sales(rows)
    verdicts = Verdicts()
    lines = []
    with throwaway_cluster({**SETTINGS, **settings}) as cluster:
        for version in (*VERSIONS, None):
            with loaded(cluster, sales, version) as stream:
                if version is not None:
                    set_services(stream.connection, "on")
                for load in LOADS:
                    one, many = median_rates(cluster, stream, load, repeats)
                    gain = many / one
                    lines.append(
                        [
                            f"version {version}" if version else "heap",
                            f"{load.rows:,}",
                            "yes" if load.reads_old_value else "no",
                            f"{one:.0f}",
                            f"{many:.0f}",
                            verdicts.judge(gain, gain >= LEAST_GAIN) if version else f"{gain:.2f}",
                        ]
                    )
    print_table(
        f"Commits a second, upserting all columns of random rows among {rows:,}",
        [
            "Table",
            "Rows a commit",
            "Reads an old value",
            "1 client",
            f"{CLIENTS} clients",
            f"Gain, at least {LEAST_GAIN}",
        ],
        lines,
    )
    return verdicts.all_met
