"""Running pgbench on a throwaway cluster."""

import os
import re
import subprocess

from throwaway import Cluster


def pgbench(
    cluster: Cluster, *arguments: str, options: str = "", database: str = "postgres"
) -> str:
    server = [f"--host={cluster.folder}", f"--port={cluster.port}", "--username=postgres"]
    return subprocess.run(
        ["pgbench", *server, *arguments, database],
        env={**os.environ, "PGOPTIONS": options},
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def rate_in(report: str) -> float:
    """Transactions a second."""
    return float(re.findall(r"tps = ([\d.]+)", report)[0])
