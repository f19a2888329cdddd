"""The ways to apply a batch. Each run starts from the table as loaded, and checks its result."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from measuring import Timing, check, progress, timed, timed_statement
from spark_hudi import SparkHudi, spark_with_hudi
from throwaway import Cluster, Connection
from workload import (
    CREATE_TABLE,
    KEY,
    TYPES,
    Batch,
    Sales,
    definitions,
    digest_of_files,
    merge,
    on_conflict,
    same_key,
)

Statement = Callable[[Sequence[str]], str]


def create_hudi_table(connection: Connection, location: Path, options: str = "") -> None:
    """Each of the options follows a comma."""
    connection.execute(f"{CREATE_TABLE} USING hudi WITH (location = '{location}'{options})")


def live_files(connection: Connection) -> list[Path]:
    return [Path(path) for (path,) in connection.execute("SELECT path FROM hudi_files('sales')")]


def megabytes_in(files: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in files) / 1e6


def view_as_sales(connection: duckdb.DuckDBPyConnection, files: Iterable[Path]) -> None:
    connection.execute(f"CREATE VIEW sales AS FROM read_parquet({[str(path) for path in files]})")


def copy_in(connection: Connection, table: str, csv: Path, form: str = "CSV") -> None:
    with (
        connection.cursor().copy(f"COPY {table} FROM STDIN {form}") as copy,
        csv.open("rb") as file,
    ):
        while block := file.read(1 << 20):
            copy.write(block)


def stage_heap(connection: Connection, table: str, columns: str, csv: Path) -> None:
    """A heap table to read from, which leaves no work to its first reader."""
    connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE TABLE {table} ({columns})")
    copy_in(connection, table, csv)
    connection.execute(f"VACUUM (FREEZE, ANALYZE) {table}")
    connection.execute("CHECKPOINT")


def link_or_copy(source: str, target: str) -> None:
    """Large files hold data, and neither Hudi nor Delta changes those once they are written."""
    (os.link if os.path.getsize(source) > 1 << 20 else shutil.copy)(source, target)


def read_into_cache(paths: Iterable[Path]) -> None:
    """A commit leaves its new files in the page cache, and evicts those that it replaces."""
    block = bytearray(1 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


class Arena:
    """The table as loaded, for each engine that turns out to need it, all on one file system."""

    def __init__(
        self, cluster: Cluster, sales: Sales, resources: ExitStack, options: str = ""
    ) -> None:
        self.options = options
        self.cluster = cluster
        self.sales = sales
        self.resources = resources
        self.staged: dict[str, str] = {}
        self.spark_tables: dict[str, Path] = {}
        with cluster.connect() as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS hudi_fdw")

    def before_loading(self, connection: Connection, folder: Path) -> None:
        """For a kind of Hudi table that options alone do not make."""

    def after_upsert(self, connection: Connection, folder: Path) -> None:
        """For its further checks."""

    @cached_property
    def hudi_table(self) -> tuple[Path, list[Path]]:
        """Its folder and its files."""
        folder, csv = self.cluster.new_folder() / "sales", self.sales.csv()
        with self.cluster.connect() as connection:
            create_hudi_table(connection, folder, self.options)
            self.before_loading(connection, folder)
            timing = timed(lambda: copy_in(connection, "sales", csv))
            files = live_files(connection)
            connection.execute("DROP TABLE sales")
        check("the loaded table's digest", digest_of_files(files), self.sales.digest)
        megabytes = megabytes_in(files)
        progress(f"Loaded {len(files)} Hudi files, {megabytes:.0f} MB, in {timing.wall:.1f} s")
        return folder, files

    @cached_property
    def heap_database(self) -> str:
        with self.cluster.connect() as connection:
            connection.execute("CREATE DATABASE heap")
        with self.cluster.connect("heap") as connection:
            connection.execute(f"CREATE TABLE sales ({definitions(list(TYPES))})")
            copy_in(connection, "sales", self.sales.csv())
            connection.execute(f"ALTER TABLE sales ADD PRIMARY KEY ({', '.join(KEY)})")
            connection.execute("VACUUM (FREEZE, ANALYZE) sales")
        return "heap"

    @cached_property
    def parquet_files(self) -> list[Path]:
        folder = self.cluster.new_folder()
        return [Path(shutil.copy(path, folder)) for path in self.sales.parquet_files()]

    @cached_property
    def delta_table(self) -> Path:
        folder = self.cluster.new_folder()
        for path in self.sales.parquet_files():
            write_deltalake(folder, pq.read_table(path), mode="append")
        return folder

    @cached_property
    def spark(self) -> SparkHudi:
        return self.resources.enter_context(spark_with_hudi())

    def spark_table(self, pattern: str) -> Path:
        """With the index that suits the pattern of keys."""
        if pattern not in self.spark_tables:
            folder = self.cluster.new_folder()
            self.spark.warm_up(folder / "warm_up", self.sales.rows, pattern)
            self.spark.load(folder / "sales", self.sales, pattern)
            self.spark_tables[pattern] = folder / "sales"
        return self.spark_tables[pattern]

    def stage(self, batch: Batch, database: str) -> None:
        if self.staged.get(database) == batch.name:
            return
        with self.cluster.connect(database) as connection:
            stage_heap(connection, "batch", definitions(list(batch.columns)), batch.csv())
        self.staged[database] = batch.name

    @contextmanager
    def scratch(self, copy_of: Path | None = None) -> Iterator[Path]:
        folder = self.cluster.new_folder()
        if copy_of:
            shutil.copytree(copy_of, folder, copy_function=link_or_copy, dirs_exist_ok=True)
            self.cluster.hand_over(folder)
            read_into_cache(folder.rglob("*.parquet"))
        yield folder
        shutil.rmtree(folder)


def run_hudi(statement: Statement, arena: Arena, batch: Batch, splice: bool = True) -> Timing:
    loaded, _ = arena.hudi_table
    arena.stage(batch, "postgres")
    with arena.scratch(copy_of=loaded) as folder, arena.cluster.connect() as admin:
        create_hudi_table(admin, folder, arena.options)
        with arena.cluster.connect() as connection:
            if not splice:
                connection.execute("SET hudi_fdw.splice = off")
            timing = timed_statement(connection, statement(batch.changed), batch.rows)
        check("the Hudi table's digest", digest_of_files(live_files(admin)), batch.outcome)
        arena.after_upsert(admin, folder)
        admin.execute("DROP TABLE sales")
    return timing


def run_heap(arena: Arena, batch: Batch) -> Timing:
    arena.stage(batch, arena.heap_database)
    same_values = " AND ".join(f"s.{n} IS NOT DISTINCT FROM b.{n}" for n in batch.changed)
    with arena.cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE scratch TEMPLATE {arena.heap_database} STRATEGY file_copy")
        with arena.cluster.connect("scratch") as connection:
            timing = timed_statement(connection, on_conflict(batch.changed), batch.rows)
            counts = connection.execute(
                f"SELECT count(*), count(b.{KEY[0]}) FROM sales s"
                f" LEFT JOIN batch b ON {same_key('s', 'b')} AND {same_values}"
            ).fetchone()
        check("the heap's count of all and of changed rows", counts, (arena.sales.rows, batch.rows))
        admin.execute("DROP DATABASE scratch")
    return timing


def run_duckdb(arena: Arena, batch: Batch) -> Timing:
    touched = batch.touched(arena.parquet_files)
    replaced = ", ".join(
        f"CASE WHEN b.{KEY[0]} IS NULL THEN s.{name} ELSE b.{name} END AS {name}"
        for name in batch.changed
    )
    with arena.scratch() as folder, duckdb.connect(config={"threads": 2}) as connection:
        connection.from_arrow(batch.arrow).create("batch")
        rewrite = "; ".join(
            f"COPY (SELECT s.* REPLACE ({replaced}) FROM '{path}' s"
            f" LEFT JOIN batch b ON {same_key('s', 'b')})"
            f" TO '{folder / path.name}' (FORMAT parquet, COMPRESSION snappy)"
            for path in touched
        )
        timing = timed(lambda: connection.execute(rewrite))
        files = [folder / path.name if path in touched else path for path in arena.parquet_files]
        check("DuckDB's digest", digest_of_files(files), batch.outcome)
    return timing


def run_delta(arena: Arena, batch: Batch) -> Timing:
    source = batch.arrow

    def upsert(folder: Path) -> None:
        merger = DeltaTable(folder).merge(source, same_key("s", "b"), "b", "s")
        merger.when_matched_update({name: f"b.{name}" for name in batch.changed})
        merger.when_not_matched_insert({name: f"b.{name}" for name in batch.columns})
        merger.execute()

    with arena.scratch(copy_of=arena.delta_table) as folder:
        timing = timed(lambda: upsert(folder))
        files = [Path(uri) for uri in DeltaTable(folder).file_uris()]
        check("the Delta table's digest", digest_of_files(files), batch.outcome)
    return timing


def run_spark(arena: Arena, batch: Batch) -> Timing:
    with arena.scratch(copy_of=arena.spark_table(batch.pattern)) as folder:
        return arena.spark.upsert(folder, batch)


def run_floor(arena: Arena, batch: Batch) -> Timing:
    touched = batch.touched(arena.hudi_table[1])
    read_into_cache(touched)

    def copy_durably(folder: Path) -> None:
        for path in touched:
            with path.open("rb") as source, (folder / path.name).open("wb") as target:
                while os.copy_file_range(source.fileno(), target.fileno(), 1 << 30):
                    pass
                os.fsync(target.fileno())

    with arena.scratch() as folder:
        timing = timed(lambda: copy_durably(folder))
        for path in touched:
            check("a copy's size", (folder / path.name).stat().st_size, path.stat().st_size)
    return timing


# By the name on the command line: the heading, and how to run it.
CONTENDERS: dict[str, tuple[str, Callable[[Arena, Batch], Timing]]] = {
    "on-conflict": ("ON CONFLICT", partial(run_hudi, on_conflict)),
    "merge": ("MERGE", partial(run_hudi, merge)),
    "duckdb": ("DuckDB rewrite", run_duckdb),
    "spark": ("Spark with Hudi", run_spark),
    "delta": ("delta-rs", run_delta),
    "heap": ("Heap", run_heap),
    "no-splice": ("No splicing", partial(run_hudi, on_conflict, splice=False)),
    "floor": ("Floor", run_floor),
}
