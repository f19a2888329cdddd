"""A stream of small random upserts into the sales table, and what it should hold afterwards."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.csv as csv
from pyarrow import BufferOutputStream

from measuring import check
from throwaway import Connection
from workload import (
    KEY,
    NULL,
    TYPES,
    WIDTHS,
    Columns,
    Sales,
    definitions,
    digest_of_columns,
    generate,
    on_conflict,
    to_arrow,
)


@dataclass(frozen=True)
class Commit:
    start: float
    seconds: float


class Stream:
    """Keeps the expected rows in arrays, and changes them by position, with no join on keys."""

    def __init__(self, connection: Connection, sales: Sales) -> None:
        self.connection = connection
        self.rows = sales.rows
        self.expected = {name: values.copy() for name, values in sales.columns.items()}
        self.rounds = 0
        self.staged: list[tuple[Sequence[str], np.ndarray, Columns]] = []

    def stage(self, batches: int, rows: int, width: str, repeats_keys: bool = True) -> None:
        """Puts the next batches in a heap table. The same calls give the same batches."""
        self.rounds += 1
        random = np.random.default_rng(zlib.crc32(f"{self.rounds} {batches} {rows}".encode()))
        changed = WIDTHS[width]
        draws = [rows] * batches if repeats_keys else [rows * batches]
        positions = np.concatenate([random.choice(self.rows, n, replace=False) for n in draws])
        new = generate(batches * rows, random)
        columns = {name: self.expected[name][positions] for name in KEY}
        columns |= {name: new[name] for name in changed}
        self.staged = [
            (changed, positions[part], {name: new[name][part] for name in changed})
            for part in (slice(n * rows, (n + 1) * rows) for n in reversed(range(batches)))
        ]
        numbers = np.repeat(np.arange(batches)[::-1], rows)
        text = BufferOutputStream()
        csv.write_csv(to_arrow(columns).append_column("number", [numbers]), text)
        self.connection.execute(
            "DROP TABLE IF EXISTS batch;"
            f" CREATE TABLE batch ({definitions(list(columns))}, number int)"
        )
        with self.connection.cursor().copy("COPY batch FROM STDIN CSV HEADER") as copy:
            copy.write(text.getvalue().to_pybytes())
        self.connection.execute("CREATE INDEX ON batch (number)")
        self.connection.execute("VACUUM ANALYZE batch")

    def commit(self) -> Commit:
        """Upserts the next batch, and waits until that is durable."""
        check("whether a staged batch is left", bool(self.staged), True)
        changed, positions, values = self.staged.pop()
        sql = on_conflict(changed, f"batch WHERE number = {len(self.staged)}")
        start = time.perf_counter()
        count = self.connection.execute(sql).rowcount
        seconds = time.perf_counter() - start
        check("the statement's row count", count, len(positions))
        for name in changed:
            self.expected[name][positions] = values[name]
        return Commit(start, seconds)

    def expect_staged(self, keeps_greater: str | None) -> None:
        """For batches that other clients have upserted. A null is less than any value."""
        while self.staged:
            changed, positions, values = self.staged.pop()
            if keeps_greater is not None:
                old = self.expected[keeps_greater][positions]
                values[keeps_greater] = np.maximum(old, values[keeps_greater])
            for name in changed:
                self.expected[name][positions] = values[name]

    def summing_scan(self, names: Sequence[str]) -> str:
        """Gives a row only if the sums of these columns are right."""
        sums = [
            str(self.expected[name].sum(dtype=np.int64, where=self.expected[name] != NULL))
            + ("" if TYPES[name] == "integer" else " * 0.01")
            for name in names
        ]
        found = ", ".join(f"sum({name})" for name in names)
        return f"SELECT FROM sales HAVING (count(*), {found}) = ({self.rows}, {', '.join(sums)})"

    def check_table(self) -> None:
        check(
            "whether the sums are right",
            self.connection.execute(self.summing_scan(list(TYPES))).rowcount,
            1,
        )

    def digest(self) -> tuple[int, int]:
        return digest_of_columns(self.expected)
