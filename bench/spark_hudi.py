"""Spark with Hudi as a contender, set up as one would who knew which keys were coming."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq

from measuring import Timing, check, progress, timed
from spark_client import Options, Spark, throwaway_spark
from workload import CELLS, Batch, Sales, digest_of_files

INSTALLER = Path(__file__).resolve().parents[1] / "scripts/spark"

# About as many as in one of our files.
FILE_ROWS = 1_000_000
WARM_UP_ROWS = 200_000
WARM_UP_RUNS = 4

OPTIONS: Options = {
    "hoodie.table.name": "sales",
    # With the ticket first, the key ranges of files tell recent keys from old ones.
    "hoodie.datasource.write.recordkey.field": "ss_ticket_number,ss_item_sk",
    "hoodie.parquet.compression.codec": "snappy",
    "hoodie.parquet.max.file.size": 1 << 30,
    "hoodie.memory.merge.max.size": 2 << 30,
    # Rows stay in Spark's own form, which is quicker than the default, Avro.
    "hoodie.write.record.merge.custom.implementation.classes": (
        "org.apache.hudi.DefaultSparkRecordMerger"
    ),
    # Work that this table and these batches do not need.
    "hoodie.metadata.enable": False,
    "hoodie.combine.before.upsert": False,
    "hoodie.clean.automatic": False,
}


def index_options(pattern: str) -> Options:
    if pattern == "random":
        # Every file is rewritten in any case, and hashing finds a key's file without reading.
        return {
            "hoodie.index.type": "BUCKET",
            "hoodie.bucket.index.num.buckets": 2 * len(os.sched_getaffinity(0)),
            "hoodie.parquet.bloom.filter.enabled": False,
        }
    return {
        "hoodie.index.type": "BLOOM",
        "hoodie.index.bloom.num_entries": FILE_ROWS,
        "hoodie.bloom.index.filter.dynamic.max.entries": 2 * FILE_ROWS,
        "hoodie.index.bloom.fpp": 0.0001,
    }


def newest_files(table: Path) -> list[Path]:
    """Of each file group. Names are <file id>_<write token>_<instant>.parquet."""
    by_instant = sorted(table.glob("*.parquet"), key=lambda path: path.name.split("_")[2])
    return list({path.name.split("_")[0]: path for path in by_instant}.values())


class SparkHudi:
    def __init__(self, spark: Spark) -> None:
        self.spark = spark
        self.pid: int = spark.evaluate("jvm.java.lang.ProcessHandle.current().pid()")

    def view(self, files: Sequence[Path]) -> str:
        views = [self.spark.view(path, source="parquet") for path in files]
        return f"({' UNION ALL '.join(f'TABLE {view}' for view in views)})"

    def load(self, table: Path, sales: Sales, pattern: str) -> None:
        in_ticket_order = (
            f"SELECT /*+ REPARTITION_BY_RANGE({-(-sales.rows // FILE_ROWS)}, ss_ticket_number) */ *"
            f" FROM {self.view(sales.parquet_files())} SORT BY ss_ticket_number"
        )
        operation = {"hoodie.datasource.write.operation": "bulk_insert"}
        self.spark.write(table, in_ticket_order, {**OPTIONS, **index_options(pattern), **operation})
        check("the digest of Spark's table", digest_of_files(newest_files(table)), sales.digest)

    def upsert(self, table: Path, batch: Batch) -> Timing:
        """Hudi's upsert takes whole rows, so Spark is given the unchanged columns too."""
        # Not by DuckDB, which pads the levels of a short page further than Spark accepts.
        rows = self.spark.folder / "batch.parquet"
        pq.write_table(batch.whole_rows(), rows, row_group_size=FILE_ROWS // 10)
        self.spark.sql(f"CACHE TABLE batch AS SELECT * FROM {self.view([rows])}")
        operation = {"hoodie.datasource.write.operation": "upsert"}
        options = {**OPTIONS, **index_options(batch.pattern), **operation}
        self.spark.evaluate("jvm.java.lang.System.gc()")
        timing = timed(lambda: self.spark.write(table, "TABLE batch", options), self.pid)
        self.spark.sql("DROP VIEW batch")
        check("Spark's digest", digest_of_files(newest_files(table)), batch.outcome)
        return timing

    def warm_up(self, table: Path, rows: int, pattern: str) -> None:
        """Loads the classes of an upsert, and lets the JIT compile its loops."""
        sales = Sales(min(rows, WARM_UP_ROWS))
        cell = [cell for cell in CELLS.values() if cell.pattern == pattern][-1]
        batch = Batch(sales, cell)
        self.load(table, sales, pattern)
        walls = [f"{self.upsert(table, batch).wall:.1f}" for _ in range(WARM_UP_RUNS)]
        progress(f"Warmed Spark up on {sales.rows:,} rows: {', '.join(walls)} s")
        shutil.rmtree(table)


@contextmanager
def spark_with_hudi() -> Iterator[SparkHudi]:
    subprocess.run([INSTALLER, "install"], check=True)
    with throwaway_spark(profile="benchmark") as folder:
        yield SparkHudi(Spark(folder, timeout=3600))
