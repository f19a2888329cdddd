"""Clients that upsert different keys of one merge-on-read table: eight beside one."""

import re
import statistics
import tempfile
from collections.abc import Mapping

from measuring import check, print_table, progress
from merge_on_read import SETTINGS, VERSIONS, Verdicts, loaded, set_services
from mirror import pgbench
from stream import Stream
from throwaway import Cluster, throwaway_cluster
from workload import WIDTHS, Sales, on_conflict

CLIENTS = 8
COMMITS = 800
BATCH_ROWS = (1, 100)
LEAST_GAIN = 1.5


def commit_rate(cluster: Cluster, stream: Stream, clients: int, batch_rows: int) -> float:
    """Each transaction is one upsert, of keys that no other in the run has."""
    stream.stage(COMMITS, batch_rows, "all", repeats_keys=False)
    upsert = on_conflict(WIDTHS["all"], "batch WHERE number = :number")
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(f"\\set number :done * {clients} + :client_id\n\\set done :done + 1\n{upsert}")
        script.flush()
        report = pgbench(
            cluster,
            "--no-vacuum",
            "--protocol=prepared",
            "--define=done=0",
            f"--client={clients}",
            f"--transactions={COMMITS // clients}",
            f"--file={script.name}",
            database="shop",
        )
    check("the commits made", re.findall(r"processed: (\d+)", report), [str(COMMITS)])
    stream.expect_staged()
    stream.check_table()
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def median_rates(cluster: Cluster, stream: Stream, batch_rows: int, repeats: int) -> list[float]:
    runs = [
        [commit_rate(cluster, stream, clients, batch_rows) for clients in (1, CLIENTS)]
        for _ in range(repeats)
    ]
    progress(f"Batches of {batch_rows}: {[[round(rate) for rate in run] for run in runs]}")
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
                for batch_rows in BATCH_ROWS:
                    one, many = median_rates(cluster, stream, batch_rows, repeats)
                    gain = many / one
                    lines.append(
                        [
                            f"version {version}" if version else "heap",
                            str(batch_rows),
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
            "1 client",
            f"{CLIENTS} clients",
            f"Gain, at least {LEAST_GAIN}",
        ],
        lines,
    )
    return verdicts.all_met
