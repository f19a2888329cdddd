"""Small commits on merge-on-read: their time and size, and scans and compaction beside them."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from contenders import live_files
from ingestion import Ingestion, ingest_beside_compaction, plot
from measuring import Verdicts, check, print_table, progress, timed_statement
from stream import Stream
from throwaway import Cluster, Connection, throwaway_cluster
from workload import CREATE_TABLE, KEY, TYPES, WIDTHS, Sales, definitions, digest_of_files

SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "8GB", "hudi_fdw.services": "on"}
VERSIONS = (6, 9)
COMMITS = 100
SCANS = {"one column": ["ss_quantity"], "all columns": list(TYPES)}
VALUE_BYTES = 4
MOST_OVER_HEAP = 3
MOST_GROWTH = 1.5
MOST_AMPLIFICATION = 5
LOGGED_PERCENT = 5
MOST_SCAN_RATIO = 2
LEAST_RATE = 0.7
MOST_P99_RATIO = 2


@dataclass
class Figures:
    """Of one table, by the width of the batch or of the scan."""

    commit_seconds: dict[str, float] = field(default_factory=dict)
    amplification: dict[str, float] = field(default_factory=dict)
    scans_with_logs: dict[str, float] = field(default_factory=dict)
    scans_compacted: dict[str, float] = field(default_factory=dict)
    ingestion: Ingestion | None = None


@contextmanager
def loaded(cluster: Cluster, sales: Sales, version: int | None) -> Iterator[Stream]:
    """A heap table, or a Hudi table of that version."""
    progress(f"Loading {sales.rows:,} rows into {f'version {version}' if version else 'a heap'}")
    with cluster.connect() as admin:
        admin.execute("CREATE DATABASE shop")
    with cluster.connect("shop") as connection:
        source = cluster.new_folder()
        for path in sales.parquet_files():
            (source / path.name).write_bytes(path.read_bytes())
        cluster.hand_over(source)
        connection.execute(
            f"CREATE EXTENSION hudi_fdw; CREATE FOREIGN TABLE source ({definitions(list(TYPES))})"
            f" SERVER hudi OPTIONS (location '{source}', format 'parquet')"
        )
        if version is None:
            connection.execute("CREATE TABLE sales AS TABLE source")
            connection.execute(f"ALTER TABLE sales ADD PRIMARY KEY ({', '.join(KEY)})")
            connection.execute("VACUUM (FREEZE, ANALYZE) sales")
        else:
            options = f"table_type = 'mor', table_version = {version}, services = off"
            connection.execute(f"{CREATE_TABLE} USING hudi WITH ({options})")
            connection.execute("INSERT INTO sales TABLE source")
        connection.execute("CHECKPOINT")
        yield Stream(connection, sales)
        connection.execute("DROP TABLE sales")
    with cluster.connect() as admin:
        admin.execute("DROP DATABASE shop WITH (FORCE)")


def set_services(connection: Connection, value: str) -> None:
    connection.execute(f"ALTER TABLE sales SET (services = {value})")


def time_commits(stream: Stream) -> dict[str, float]:
    medians = {}
    for width in WIDTHS:
        stream.stage(COMMITS, 100, width)
        medians[width] = statistics.median(stream.commit().seconds for _ in range(COMMITS))
    return medians


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def amplification(stream: Stream, width: str) -> float:
    """The growth of the folder, timeline included, over the size of the values that were set."""
    folder = live_files(stream.connection)[0].parent
    stream.stage(1, 1000, width)
    before = bytes_in(folder)
    stream.commit()
    return (bytes_in(folder) - before) / (1000 * VALUE_BYTES * len(WIDTHS[width]))


def fill_logs(stream: Stream) -> None:
    stream.connection.execute("CALL hudi_compact('sales')")
    stream.stage(1, stream.rows * LOGGED_PERCENT // 100, "all")
    stream.commit()


def time_scans(cluster: Cluster, stream: Stream, repeats: int) -> dict[str, float]:
    def once(sql: str) -> float:
        with cluster.connect("shop") as connection:
            return timed_statement(connection, sql, 1).wall

    queries = {name: stream.summing_scan(columns) for name, columns in SCANS.items()}
    return {
        name: statistics.median(once(sql) for _ in range(repeats)) for name, sql in queries.items()
    }


def measure_scans(cluster: Cluster, stream: Stream, repeats: int, figures: Figures) -> None:
    fill_logs(stream)
    figures.scans_with_logs = time_scans(cluster, stream, repeats)
    stream.connection.execute("CALL hudi_compact('sales')")
    check("the compacted digest", digest_of_files(live_files(stream.connection)), stream.digest())
    figures.scans_compacted = time_scans(cluster, stream, repeats)


def measure_table(
    cluster: Cluster, sales: Sales, version: int | None, is_large: bool, repeats: int
) -> Figures:
    figures = Figures()
    with loaded(cluster, sales, version) as stream:
        if version is not None:
            figures.amplification = {width: amplification(stream, width) for width in WIDTHS}
            set_services(stream.connection, "on")
        figures.commit_seconds = time_commits(stream)
        if version is not None and is_large:
            set_services(stream.connection, "off")
            measure_scans(cluster, stream, repeats, figures)
            fill_logs(stream)
            figures.ingestion = ingest_beside_compaction(stream)
        stream.check_table()
    return figures


Results = Mapping[tuple[int | None, int], Figures]


def report_commits(results: Results, sizes: Sequence[int], verdicts: Verdicts) -> None:
    lines = []
    for version in VERSIONS:
        for width in WIDTHS:
            ours = [results[version, rows].commit_seconds[width] for rows in sizes]
            heap = [results[None, rows].commit_seconds[width] for rows in sizes]
            worst = max(results[version, rows].amplification[width] for rows in sizes)
            lines.append(
                [
                    str(version),
                    width,
                    " / ".join(f"{seconds * 1e3:.1f}" for seconds in ours),
                    " / ".join(f"{seconds * 1e3:.1f}" for seconds in heap),
                    *(
                        verdicts.at_most(a / b, MOST_OVER_HEAP)
                        for a, b in zip(ours, heap, strict=True)
                    ),
                    verdicts.at_most(ours[1] / ours[0], MOST_GROWTH),
                    verdicts.judge(worst, worst < MOST_AMPLIFICATION),
                ]
            )
    print_table(
        f"Upserts of 100 random rows into {sizes[0]:,} / {sizes[1]:,}, median of {COMMITS}:",
        [
            *("Version", "Columns", "Hudi, ms", "Heap, ms"),
            *("Over the heap, small", "Over the heap, large", "Growth"),
            "Write amplification of 1,000 rows",
        ],
        lines,
    )


def report_scans(results: Results, rows: int, verdicts: Verdicts) -> None:
    lines = []
    for version in VERSIONS:
        figures = results[version, rows]
        for name in SCANS:
            with_logs, compacted = figures.scans_with_logs[name], figures.scans_compacted[name]
            ratio = verdicts.at_most(with_logs / compacted, MOST_SCAN_RATIO)
            lines.append([str(version), name, f"{with_logs:.2f}", f"{compacted:.2f}", ratio])
    print_table(
        f"Scans with {LOGGED_PERCENT}% of {rows:,} rows in logs:",
        ["Version", "Sums of", "With logs, s", "Compacted, s", "Ratio"],
        lines,
    )


def report_compaction(results: Results, rows: int, verdicts: Verdicts) -> None:
    lines = []
    for version in VERSIONS:
        figures = results[version, rows]
        assert figures.ingestion is not None
        alone, beside = figures.ingestion.alone, figures.ingestion.beside
        lines.append(
            [
                str(version),
                f"{figures.ingestion.compaction_seconds:.1f}",
                f"{beside.rate:.0f} / {alone.rate:.0f}",
                verdicts.judge(beside.rate / alone.rate, beside.rate >= LEAST_RATE * alone.rate),
                f"{beside.p99 * 1e3:.1f} / {alone.p99 * 1e3:.1f}",
                verdicts.at_most(beside.p99 / alone.p99, MOST_P99_RATIO),
            ]
        )
    print_table(
        f"Ingestion while a worker compacts all {rows:,} rows:",
        [
            *("Version", "Compaction, s"),
            *("Commits a second, beside it / alone", "Ratio", "p99, ms", "Ratio"),
        ],
        lines,
    )


def measure(settings: Mapping[str, str], rows: int, repeats: int, plot_path: Path | None) -> bool:
    """Returns whether every target was met."""
    sizes = (rows // 10, rows)
    check("whether the smaller table can hold a batch", sizes[0] >= 1000, True)
    results = {}
    with throwaway_cluster({**SETTINGS, **settings}) as cluster:
        for size in sizes:
            sales = Sales(size)
            for version in (None, *VERSIONS):
                results[version, size] = measure_table(
                    cluster, sales, version, size == rows, repeats
                )
    verdicts = Verdicts()
    report_commits(results, sizes, verdicts)
    report_scans(results, rows, verdicts)
    report_compaction(results, rows, verdicts)
    ingestion = results[VERSIONS[0], rows].ingestion
    if plot_path is not None and ingestion is not None:
        plot(ingestion, plot_path)
    return verdicts.all_met
