"""Watching the memory of a server's process."""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from measuring import Timing, timed_statement
from throwaway import Cluster

MEMORY_LIMIT_MB = 512


def megabytes(pid: int, field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


def watch_statement(
    cluster: Cluster, sql: str, rows: int, database: str = "postgres"
) -> tuple[Timing, float, float]:
    """Its time, its peak resident memory, and the highest sample of the anonymous part of that."""
    with cluster.connect(database) as connection, ThreadPoolExecutor(1) as executor:
        pid, anonymous = connection.info.backend_pid, 0.0
        running = executor.submit(timed_statement, connection, sql, rows)
        while not wait([running], timeout=0.02).done:
            anonymous = max(anonymous, megabytes(pid, "RssAnon"))
        return running.result(), megabytes(pid, "VmHWM"), anonymous
