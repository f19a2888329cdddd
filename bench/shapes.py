"""Upserts of other shapes, beside the DuckDB rewrite: mixed, of whole rows, text, partitioned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from contenders import Arena, copy_in, live_files, stage_heap
from measuring import Timing, check, timed, timed_statement
from workload import (
    ITEMS_PER_TICKET,
    KEY,
    TYPES,
    WIDTHS,
    Cell,
    Sales,
    definitions,
    digest,
    digest_of_files,
    generate,
    merge,
    on_conflict,
    same_key,
    take,
    to_arrow,
)

PARTITIONS = 1000
DAY = "ss_sold_date_sk"
# A text row is about ten times as wide as a row of sales.
TEXT_SHARE = 5
TEXT_WORDS = {"customer": 2, "address": 6, "status": 1, "title": 8, "description": 50, "note": 12}
VOCABULARY = 20_000
MIXED_TYPES = {**TYPES, "action": "text"}


@dataclass(frozen=True)
class Shape:
    """A batch replaces the rows `old` with the rows `new`, which says what the outcome must be."""

    batch: pa.Table
    old: pa.Table
    new: pa.Table
    changed: Sequence[str]
    statements: Mapping[str, tuple[str, int]]  # each with its row count
    table: pa.Table | None = None  # by default, the sales
    types: Mapping[str, str] | None = None
    key: Sequence[str] = tuple(KEY)
    partition_by: str | None = None


def plain_statements(
    changed: Sequence[str], rows: int, key: Sequence[str] = KEY
) -> dict[str, tuple[str, int]]:
    return {
        "on-conflict": (on_conflict(changed, key=key), rows),
        "merge": (merge(changed, key=key), rows),
    }


def replace_columns(rows: pa.Table, source: pa.Table, names: Sequence[str]) -> pa.Table:
    return pa.table({n: (source if n in names else rows)[n] for n in rows.column_names})


def repriced(sales: Sales, count: int, random: np.random.Generator) -> tuple[pa.Table, pa.Table]:
    """Random rows, before and after two of their columns change."""
    old = to_arrow(take(sales.columns, random.choice(sales.rows, count, replace=False)))
    return old, replace_columns(old, to_arrow(generate(count, random)), WIDTHS["two"])


def mixed_merge() -> str:
    return merge(WIDTHS["all"]).replace(
        " WHEN MATCHED THEN", " WHEN MATCHED AND b.action = 'delete' THEN DELETE WHEN MATCHED THEN"
    )


def with_actions(parts: Mapping[str, pa.Table]) -> pa.Table:
    return pa.concat_tables(
        rows.append_column("action", pa.repeat(action, len(rows))) for action, rows in parts.items()
    )


def mixed(sales: Sales, count: int, random: np.random.Generator) -> Shape:
    """Whole rows, as from a change feed: three fifths repriced, a fifth deleted and a fifth new."""
    fifth = max(1, count // 5)
    old, updated = repriced(sales, 4 * fifth, random)
    fresh = generate(fifth, random)
    fresh["ss_ticket_number"] += sales.rows // ITEMS_PER_TICKET + 1
    parts = {"update": updated[fifth:], "insert": to_arrow(fresh)}
    batch = with_actions({**parts, "delete": old[:fifth]}).take(random.permutation(5 * fifth))
    delete = f"DELETE FROM sales USING batch b WHERE action = 'delete' AND {same_key('sales', 'b')}"
    upsert = on_conflict(WIDTHS["all"], "batch WHERE action <> 'delete'")
    statements = {
        "on-conflict": (f"WITH deleted AS ({delete}) {upsert}", 4 * fifth),
        "merge": (mixed_merge(), 5 * fifth),
    }
    return Shape(batch, old, pa.concat_tables(parts.values()), WIDTHS["all"], statements)


def whole(sales: Sales, count: int, random: np.random.Generator) -> Shape:
    """Every column is set, and two differ."""
    old, new = repriced(sales, count, random)
    return Shape(new, old, new, WIDTHS["all"], plain_statements(WIDTHS["all"], count))


def text(sales: Sales, count: int, random: np.random.Generator) -> Shape:
    """Random uuid keys, and words whose frequencies fall off as in prose. Two columns change."""
    rows, count = max(1, sales.rows // TEXT_SHARE), max(1, count // TEXT_SHARE)
    letters = random.integers(ord("a"), ord("z"), (VOCABULARY, 10), dtype=np.uint8, endpoint=True)
    words = pa.array(bytes(word[: 3 + n % 8]).decode() for n, word in enumerate(letters))

    def prose(length: int, names: Sequence[str]) -> dict[str, pa.Array]:
        def column(each: int) -> pa.Array:
            ranks = (VOCABULARY ** random.random(length * each)).astype(np.int32) - 1
            starts = np.arange(length + 1, dtype=np.int32) * each
            return pc.binary_join(pa.ListArray.from_arrays(starts, words.take(ranks)), " ")

        return {name: column(TEXT_WORDS[name]) for name in names}

    ids = duckdb.table_function("range", [rows]).select("md5(range::text)::uuid::text")
    table = pa.table({"id": ids.to_arrow_table()[0], **prose(rows, list(TEXT_WORDS))})
    changed = ["status", "note"]
    old = table.take(random.choice(rows, count, replace=False))
    new = replace_columns(old, pa.table(prose(count, changed)), changed)
    types = {"id": "uuid"} | dict.fromkeys(TEXT_WORDS, "text")
    statements = plain_statements(changed, count, ["id"])
    return Shape(new.select(["id", *changed]), old, new, changed, statements, table, types, ["id"])


def partitioned(sales: Sales, count: int, random: np.random.Generator) -> Shape:
    """The sales, with their tickets spread in order over a thousand days."""
    days = (np.arange(sales.rows) * PARTITIONS // sales.rows).astype(np.int32)
    table = to_arrow(sales.columns | {DAY: days})
    changed = WIDTHS["two"]
    old = table.take(random.choice(sales.rows, count, replace=False))
    new = replace_columns(old, to_arrow(generate(count, random)), changed)
    statements = plain_statements(changed, count)
    return Shape(
        new.select([*KEY, *changed]), old, new, changed, statements, table, partition_by=DAY
    )


SHAPES = {
    Cell("5%", "random", make.__name__, 3): make for make in (mixed, whole, text, partitioned)
}


class Contest:
    """A shape's table as loaded, for us and for DuckDB, and its batch in a heap table."""

    def __init__(self, arena: Arena, shape: Shape) -> None:
        self.arena, self.shape = arena, shape
        self.types = shape.types or TYPES
        if shape.table is None:
            self.hudi_table, self.parquet_files = arena.hudi_table[0], arena.parquet_files
            loaded = arena.sales.digest
        else:
            self.hudi_table = self.load(shape.table)
            self.parquet_files = self.write_parquet(shape.table)
            loaded = self.digest(shape.table)
        totals = zip(loaded, self.digest(shape.old), self.digest(shape.new), strict=True)
        self.outcome = tuple(before - lost + gained for before, lost, gained in totals)
        columns = definitions(shape.batch.column_names, {**MIXED_TYPES, **self.types})
        with arena.scratch() as folder, arena.cluster.connect() as connection:
            stage_heap(connection, "batch", columns, write_csv(shape.batch, folder))
        arena.staged.pop("postgres", None)

    def digest(self, rows: pa.Table) -> tuple[int, int]:
        return digest(duckdb.from_arrow(rows), self.types)

    def create_table(self, location: Path) -> str:
        partitions = self.shape.partition_by
        return (
            f"CREATE TABLE sales ({definitions(list(self.types), self.types)},"
            f" PRIMARY KEY ({', '.join(self.shape.key)})) USING hudi WITH (location = '{location}'"
            + (f", partition_by = '{partitions}')" if partitions else ")")
        )

    def load(self, table: pa.Table) -> Path:
        location = self.arena.cluster.new_folder() / "sales"
        with self.arena.scratch() as folder, self.arena.cluster.connect() as connection:
            connection.execute(self.create_table(location))
            copy_in(connection, "sales", write_csv(table, folder))
            connection.execute("DROP TABLE sales")
        return location

    def typed(self, connection: duckdb.DuckDBPyConnection, rows: pa.Table, name: str) -> None:
        columns = (f"{n}::{self.types.get(n, 'text')} AS {n}" for n in rows.column_names)
        connection.from_arrow(rows).select(", ".join(columns)).create(name)

    def copy(self, query: str, target: Path) -> str:
        options = "FORMAT parquet, COMPRESSION snappy"
        if self.shape.partition_by:
            options += f", PARTITION_BY ({self.shape.partition_by}), WRITE_PARTITION_COLUMNS"
        return f"COPY ({query}) TO '{target}' ({options})"

    def write_parquet(self, table: pa.Table) -> list[Path]:
        """Two files, or one for each partition."""
        folder, half = self.arena.cluster.new_folder(), len(table) // 2
        parts = [table] if self.shape.partition_by else [table[:half], table[half:]]
        with duckdb.connect() as connection:
            for n, rows in enumerate(parts):
                self.typed(connection, rows, f"part_{n}")
                connection.execute(self.copy(f"FROM part_{n}", folder / f"{n}.parquet"))
        return files_under(folder)

    def run_hudi(self, sql: str, rows: int) -> Timing:
        cluster = self.arena.cluster
        with self.arena.scratch(copy_of=self.hudi_table) as folder, cluster.connect() as admin:
            admin.execute(self.create_table(folder))
            with cluster.connect() as connection:
                timing = timed_statement(connection, sql, rows)
            found = digest_of_files(live_files(admin), self.types)
            check("the Hudi table's digest", found, self.outcome)
            admin.execute("DROP TABLE sales")
        return timing

    def rewrites(self) -> list[str]:
        """A query for each new file, or for all partitions. DuckDB is told which keys are new."""
        shape, files = self.shape, [str(path) for path in self.parquet_files]
        replaced = ", ".join(
            f"CASE WHEN b.{shape.key[0]} IS NULL THEN s.{name} ELSE b.{name} END AS {name}"
            for name in shape.changed
        )
        queries = [
            f"SELECT s.* REPLACE ({replaced})"
            f" FROM read_parquet({part}, hive_partitioning = false) s"
            f" LEFT JOIN batch b ON {same_key('s', 'b', shape.key)}"
            for part in ([files] if shape.partition_by else [[file] for file in files])
        ]
        if "action" in shape.batch.column_names:
            queries = [f"{query} WHERE action IS DISTINCT FROM 'delete'" for query in queries]
            queries[-1] += " UNION ALL SELECT * EXCLUDE action FROM batch WHERE action = 'insert'"
        return queries

    def run_duckdb(self) -> Timing:
        with self.arena.scratch() as folder, duckdb.connect(config={"threads": 2}) as connection:
            self.typed(connection, self.shape.batch, "batch")
            rewrite = "; ".join(
                self.copy(query, folder / f"{n}.parquet") for n, query in enumerate(self.rewrites())
            )
            timing = timed(lambda: connection.execute(rewrite))
            check("DuckDB's digest", digest_of_files(files_under(folder), self.types), self.outcome)
        return timing


def write_csv(rows: pa.Table, folder: Path) -> Path:
    path = folder / "rows.csv"
    duckdb.from_arrow(rows).write_csv(str(path), header=False)
    return path


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*.parquet") if path.is_file())


def contenders_of(arena: Arena, cell: Cell) -> dict[str, Callable[[], Timing]]:
    shape = SHAPES[cell](arena.sales, cell.batch_rows(arena.sales.rows), np.random.default_rng(2))
    contest = Contest(arena, shape)
    ours = {name: partial(contest.run_hudi, *run) for name, run in shape.statements.items()}
    return {**ours, "duckdb": contest.run_duckdb}
