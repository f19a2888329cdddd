"""A seeded table shaped like TPC-DS store_sales, the batches to upsert, and the right answers."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Money is in cents, and NULL stands for a null.
Columns = dict[str, NDArray[np.int32]]
NULL = np.iinfo(np.int32).min

INTEGERS = [
    "ss_sold_date_sk", "ss_sold_time_sk", "ss_item_sk", "ss_customer_sk", "ss_cdemo_sk",
    "ss_hdemo_sk", "ss_addr_sk", "ss_store_sk", "ss_promo_sk", "ss_ticket_number", "ss_quantity",
]  # fmt: skip
DECIMALS = [
    "ss_wholesale_cost", "ss_list_price", "ss_sales_price", "ss_ext_discount_amt",
    "ss_ext_sales_price", "ss_ext_wholesale_cost", "ss_ext_list_price", "ss_ext_tax",
    "ss_coupon_amt", "ss_net_paid", "ss_net_paid_inc_tax", "ss_net_profit",
]  # fmt: skip
TYPES = dict.fromkeys(INTEGERS, "integer") | dict.fromkeys(DECIMALS, "numeric(7,2)")
KEY = ["ss_item_sk", "ss_ticket_number"]
WIDTHS = {
    "two": ["ss_sales_price", "ss_net_paid"],
    "all": [name for name in TYPES if name not in KEY],
}
ITEMS = 18_000
ITEMS_PER_TICKET = 12

CACHE = Path(__file__).with_name(".cache")


@dataclass(frozen=True)
class Cell:
    """Targets are times faster than the DuckDB rewrite."""

    size: str
    pattern: str
    width: str
    goal_wall: float
    goal_cpu: float | None = None

    @property
    def name(self) -> str:
        return f"{self.size.replace('%', 'pct')}-{self.pattern}-{self.width}"

    @property
    def percent(self) -> int:
        """0 for a batch of a fixed size."""
        return int(self.size[:-1]) if self.size.endswith("%") else 0

    def batch_rows(self, table_rows: int) -> int:
        if self.percent:
            return max(1, table_rows * self.percent // 100)
        return min(table_rows, int(self.size))


CELLS = {
    cell.name: cell
    for cell in [
        Cell("100", "random", "two", 5, 20),
        Cell("100", "recent", "all", 10, 40),
        Cell("1%", "random", "two", 5, 14),
        Cell("5%", "random", "two", 5, 12),
        Cell("5%", "random", "all", 3, 5),
        Cell("5%", "recent", "two", 6, 14),
        Cell("20%", "random", "two", 4, 7),
        Cell("50%", "random", "two", 2.5, 4),
        Cell("50%", "random", "all", 1.2, 1.5),
    ]
}


def generate(rows: int, random: np.random.Generator) -> Columns:
    """Sales in ticket order. The lines of a ticket share its date, customer and store."""
    position = np.arange(rows, dtype=np.int32)
    ticket, line = position // ITEMS_PER_TICKET, position % ITEMS_PER_TICKET

    def each_row(low: int, high: int) -> NDArray[np.int32]:
        return random.integers(low, high, rows, dtype=np.int32, endpoint=True)

    def each_ticket(low: int, high: int) -> NDArray[np.int32]:
        return np.repeat(each_row(low, high)[::ITEMS_PER_TICKET], ITEMS_PER_TICKET)[:rows]

    quantity = each_row(1, 100)
    wholesale = each_row(100, 10_000)
    listed = wholesale * each_row(100, 200) // 100
    price = listed * each_row(0, 100) // 100
    coupon = price * quantity * each_row(0, 100) // 100 * (each_row(1, 5) == 1)
    paid = price * quantity - coupon
    tax = paid * each_row(0, 9) // 100
    columns: Columns = {
        "ss_sold_date_sk": each_ticket(2_450_816, 2_452_642),
        "ss_sold_time_sk": each_ticket(28_800, 75_599),
        "ss_item_sk": (each_ticket(0, ITEMS) + line * each_ticket(1, 1_499)) % ITEMS + 1,
        "ss_customer_sk": each_ticket(1, 100_000),
        "ss_cdemo_sk": each_ticket(1, 1_920_800),
        "ss_hdemo_sk": each_ticket(1, 7_200),
        "ss_addr_sk": each_ticket(1, 50_000),
        "ss_store_sk": each_ticket(1, 12),
        "ss_promo_sk": each_row(1, 300),
        "ss_ticket_number": ticket + 1,
        "ss_quantity": quantity,
        "ss_wholesale_cost": wholesale,
        "ss_list_price": listed,
        "ss_sales_price": price,
        "ss_ext_discount_amt": (listed - price) * quantity,
        "ss_ext_sales_price": price * quantity,
        "ss_ext_wholesale_cost": wholesale * quantity,
        "ss_ext_list_price": listed * quantity,
        "ss_ext_tax": tax,
        "ss_coupon_amt": coupon,
        "ss_net_paid": paid,
        "ss_net_paid_inc_tax": paid + tax,
        "ss_net_profit": paid - wholesale * quantity,
    }
    for name in WIDTHS["all"]:
        columns[name] = np.where(each_row(1, 25) == 1, np.int32(NULL), columns[name])
    return columns


def take(columns: Columns, positions: NDArray[np.int64] | slice) -> Columns:
    return {name: values[positions] for name, values in columns.items()}


def to_arrow(columns: Columns) -> pa.Table:
    def convert(name: str, values: NDArray[np.int32]) -> pa.Array:
        array = pa.array(values, mask=values == NULL)
        if name in INTEGERS:
            return array
        return array.view(pa.decimal32(7, 2)).cast(pa.decimal128(7, 2))

    return pa.table({name: convert(name, values) for name, values in columns.items()})


def definitions(names: Sequence[str], types: Mapping[str, str] = TYPES) -> str:
    return ", ".join(f"{name} {types[name]}" for name in names)


CREATE_TABLE = f"CREATE TABLE sales ({definitions(list(TYPES))}, PRIMARY KEY ({', '.join(KEY)}))"


def same_key(left: str, right: str, key: Sequence[str] = KEY) -> str:
    return " AND ".join(f"{left}.{name} = {right}.{name}" for name in key)


def on_conflict(changed: Sequence[str], source: str = "batch", key: Sequence[str] = KEY) -> str:
    columns = ", ".join([*key, *changed])
    return (
        f"INSERT INTO sales ({columns}) SELECT {columns} FROM {source}"
        f" ON CONFLICT ({', '.join(key)})"
        f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in changed)}"
    )


def merge(changed: Sequence[str], source: str = "batch", key: Sequence[str] = KEY) -> str:
    columns = [*key, *changed]
    return (
        f"MERGE INTO sales USING {source} AS b ON {same_key('sales', 'b', key)}"
        f" WHEN MATCHED THEN UPDATE SET {', '.join(f'{name} = b.{name}' for name in changed)}"
        f" WHEN NOT MATCHED THEN INSERT ({', '.join(columns)})"
        f" VALUES ({', '.join(f'b.{name}' for name in columns)})"
    )


def digest(rows: duckdb.DuckDBPyRelation, types: Mapping[str, str] = TYPES) -> tuple[int, int]:
    """The number of rows and the sum of their hashes, which no order changes."""
    typed = ", ".join(f"{name}::{kind}" for name, kind in types.items())
    ((count, total),) = rows.aggregate(f"count(*), sum(hash({typed}))").fetchall()
    return count, total


def digest_of_files(files: Sequence[Path], types: Mapping[str, str] = TYPES) -> tuple[int, int]:
    return digest(duckdb.read_parquet([str(path) for path in files]), types)


def digest_of_columns(columns: Columns) -> tuple[int, int]:
    return digest(duckdb.from_arrow(to_arrow(columns)))


def cached(name: str, columns: Columns) -> Path:
    """The columns as a CSV or Parquet file, kept for as long as this module stays the same."""
    path = CACHE / f"{zlib.crc32(Path(__file__).read_bytes()):08x}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        rows = duckdb.from_arrow(to_arrow(columns))
        if path.suffix == ".csv":
            rows.write_csv(str(partial), header=False)
        else:
            rows.write_parquet(str(partial), compression="snappy")
        partial.rename(path)
    return path


class Sales:
    """The table as it is loaded."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.columns = generate(rows, np.random.default_rng(1))

    @cached_property
    def digest(self) -> tuple[int, int]:
        return digest_of_files(self.parquet_files())

    def csv(self) -> Path:
        return cached(f"{self.rows}.csv", self.columns)

    def parquet_files(self) -> list[Path]:
        halves = [slice(0, self.rows // 2), slice(self.rows // 2, None)]
        return [
            cached(f"{self.rows}-{n}.parquet", take(self.columns, half))
            for n, half in enumerate(halves)
        ]


class Batch:
    """New values for some rows. The outcome is worked out by position, with no join on keys."""

    def __init__(self, sales: Sales, cell: Cell) -> None:
        random = np.random.default_rng(zlib.crc32(cell.name.encode()))
        self.name = f"{sales.rows}-{cell.name}"
        self.rows = cell.batch_rows(sales.rows)
        self.changed = WIDTHS[cell.width]
        self.pattern = cell.pattern
        if cell.pattern == "random":
            positions = random.choice(sales.rows, self.rows, replace=False)
        else:
            positions = np.arange(sales.rows - self.rows, sales.rows)
        old = take(sales.columns, positions)
        new = generate(self.rows, random)
        self.columns = {name: old[name] for name in KEY} | {n: new[n] for n in self.changed}
        self.all_columns = old | self.columns
        gained = digest_of_columns(self.all_columns)[1] - digest_of_columns(old)[1]
        self.outcome = (sales.rows, sales.digest[1] + gained)

    @cached_property
    def arrow(self) -> pa.Table:
        return to_arrow(self.columns)

    def csv(self) -> Path:
        return cached(f"{self.name}.csv", self.columns)

    def whole_rows(self) -> pa.Table:
        """The changed rows as they will be, with every column."""
        return to_arrow(self.all_columns)

    def touched(self, files: Sequence[Path]) -> list[Path]:
        """Those of the files that hold one of the batch's keys."""
        stored = duckdb.read_parquet([str(path) for path in files], filename=True).set_alias("s")
        keys = duckdb.from_arrow(self.arrow.select(KEY)).set_alias("b")
        found = stored.join(keys, same_key("s", "b"), "semi").select("filename").distinct()
        return sorted(Path(name) for (name,) in found.fetchall())
