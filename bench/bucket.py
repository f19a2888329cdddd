"""Requests and bytes moved for a table in an object store that is 20 ms away."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.parquet as pq

from contenders import copy_in, stage_heap, view_as_sales
from measuring import check, print_table, progress, verdict
from object_store import BUCKET, KEYS, REGION, Store, running_store
from scans import LOOKUP, random_keys, rows_from
from store_proxy import Proxy, running_proxy
from throwaway import Cluster, throwaway_cluster
from upserts import SETTINGS
from workload import (
    CREATE_TABLE,
    TYPES,
    Batch,
    Cell,
    Sales,
    definitions,
    digest_of_files,
    on_conflict,
)

RECENT_TWO = Cell("100", "recent", "two", 0)
# Of the sales table's rows, those that fill a file of 128 MB.
LARGE_FILE_SHARE = 0.4
MOST_UPLOADED_SHARE = 0.25
MOST_LOOKUP_REQUESTS = 3
MOST_SCAN_EXCESS = 1.5
SCANNED = "ss_net_paid"
LOOKUPS = 10


@dataclass(frozen=True)
class Traffic:
    seconds: float
    requests: int
    sent: int
    received: int

    def line(self, name: str) -> list[str]:
        megabytes = (f"{size / 1e6:.2f}" for size in (self.sent, self.received))
        return [name, f"{self.seconds:.2f}", str(self.requests), *megabytes]


class Lake:
    def __init__(self, cluster: Cluster, store: Store, proxy: Proxy) -> None:
        self.cluster, self.store, self.proxy = cluster, store, proxy
        self.admin = cluster.connect()
        self.admin.execute(
            "CREATE EXTENSION hudi_fdw; CREATE SERVER store FOREIGN DATA WRAPPER hudi_fdw OPTIONS"
            f" (root 's3://{BUCKET}', endpoint '{proxy.endpoint}', region '{REGION}');"
            f" CREATE USER MAPPING FOR PUBLIC SERVER store OPTIONS ({KEYS})"
        )
        self.copies = 0

    def declare(self, folder: str, options: str = "") -> None:
        self.admin.execute("DROP TABLE IF EXISTS sales")
        place = f"server = 'store', location = '{folder}'"
        self.admin.execute(f"{CREATE_TABLE} USING hudi WITH ({place}{options})")

    def load(self, folder: str, sales: Sales, options: str = "") -> None:
        self.declare(folder, options)
        copy_in(self.admin, "sales", sales.csv())

    def declare_copy(self, folder: str) -> None:
        """Under a new name, so that the local cache has nothing of it."""
        if self.copies > 0:
            self.store.files.delete_dir(f"{BUCKET}/copy{self.copies}")
        self.copies += 1
        for key in self.store.keys_under(f"{BUCKET}/{folder}"):
            self.store.files.copy_file(key, key.replace(folder, f"copy{self.copies}", 1))
        self.declare(f"copy{self.copies}")

    def download(self) -> list[Path]:
        paths = [path for (path,) in self.admin.execute("SELECT path FROM hudi_files('sales')")]
        return [self.store.download(path.removeprefix("s3://")) for path in paths]

    def traffic_of(self, work: Callable[[], object]) -> Traffic:
        self.proxy.requests.clear()
        self.proxy.rule = lambda request: "delay"
        start = time.perf_counter()
        work()
        seconds, seen = time.perf_counter() - start, self.proxy.requests
        self.proxy.rule = lambda request: None
        return Traffic(seconds, len(seen), sum(r.sent for r in seen), sum(r.received for r in seen))

    def upsert(self, folder: str, batch: Batch) -> tuple[Traffic, int]:
        """Also returns the size of the table's largest file."""
        progress(batch.name)
        stage_heap(self.admin, "batch", definitions(list(batch.columns)), batch.csv())
        self.declare_copy(folder)
        with self.cluster.connect() as connection:
            traffic = self.traffic_of(partial(connection.execute, on_conflict(batch.changed)))
        files = self.download()
        check("the table's digest", digest_of_files(files), batch.outcome)
        largest = max(path.stat().st_size for path in files)
        for path in files:
            path.unlink()
        return traffic, largest

    def query(self, sql: str, judge: duckdb.DuckDBPyConnection) -> Traffic:
        rows: list[object] = []
        traffic = self.traffic_of(lambda: rows.extend(rows_from(self.admin, sql)))
        check(f"the answer to {sql}", rows, judge.execute(sql).fetchall())
        return traffic


def stored_size(files: Sequence[Path], column: str) -> int:
    footers = [pq.read_metadata(path) for path in files]
    return sum(
        footer.row_group(group).column(footer.schema.names.index(column)).total_compressed_size
        for footer in footers
        for group in range(footer.num_row_groups)
    )


def measure_reads(lake: Lake, sales: Sales) -> tuple[dict[str, Traffic], int]:
    """Also returns the stored size of the scanned column."""
    lake.declare_copy("sales")
    files = lake.download()
    keys = random_keys(sales, np.random.default_rng(1))[:LOOKUPS]
    lookups = [LOOKUP.format(", ".join(TYPES), *key) for key in keys]
    with duckdb.connect() as judge:
        view_as_sales(judge, files)
        reads = {"Scan of one column": lake.query(f"SELECT sum({SCANNED}) FROM sales", judge)}
        for name in ("Lookup, first time", "Lookup, warm"):
            reads[name] = max((lake.query(sql, judge) for sql in lookups), key=lambda t: t.requests)
    return reads, stored_size(files, SCANNED)


def measure(settings: Mapping[str, str], cells: Sequence[Cell], rows: int) -> bool:
    """Returns whether the limits are kept."""
    sales, fewer = Sales(rows), Sales(int(rows * LARGE_FILE_SHARE))
    with (
        running_store() as store,
        running_proxy(store.port) as proxy,
        throwaway_cluster({**SETTINGS, **settings}) as cluster,
    ):
        lake = Lake(cluster, store, proxy)
        lake.load("sales", sales)
        found = {cell.name: lake.upsert("sales", Batch(sales, cell))[0] for cell in cells}
        reads, column_size = measure_reads(lake, sales)
        lake.load("large", fewer, ", max_file_size = '256MB'")
        recent, file_size = lake.upsert("large", Batch(fewer, RECENT_TWO))
    found |= {f"{RECENT_TWO.name}, one file of {file_size / 1e6:.0f} MB": recent, **reads}
    print_table(
        f"{rows:,} rows, with 20 ms added to each request:",
        ["", "Seconds", "Requests", "Sent, MB", "Received, MB"],
        (traffic.line(name) for name, traffic in found.items()),
    )
    limits = {
        "Share of the large file that is sent": (recent.sent / file_size, MOST_UPLOADED_SHARE),
        "Requests of a warm lookup": (reads["Lookup, warm"].requests, MOST_LOOKUP_REQUESTS),
        "A scan's download over its column": (
            reads["Scan of one column"].received / column_size,
            MOST_SCAN_EXCESS,
        ),
    }
    print_table(
        "Limits:",
        ["", "Measured", "Limit"],
        ([name, f"{got:.2f}", verdict(most, got <= most)] for name, (got, most) in limits.items()),
    )
    return all(got <= most for got, most in limits.values())
