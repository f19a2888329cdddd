"""Whether ten times the rows, partitions or commits costs at most ten times the time."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from measuring import Timing, check, median, outcome, print_table, progress
from memory import MEMORY_LIMIT_MB, watch_statement
from scaling import SHUFFLE
from throwaway import Cluster, throwaway_cluster

FACTOR = 10

PARTITIONS = 1000
ROWS_IN_A_PARTITION = 100
NOTE_LENGTH = 32
UPSERT = (
    "INSERT INTO t SELECT id, id % {partitions}, 1, md5(id::text) FROM {ids} AS ids (id)"
    " ON CONFLICT (id) DO UPDATE SET n = t.n + 1"
)
# psycopg's row count for a statement that has none.
NO_COUNT = -1
HEADER = ["Type", "Step", "Small ms", "Large ms", "Ratio", "Of CPU", "Peak MB", "Verdict"]


@dataclass(frozen=True)
class Shape:
    size: int  # of what grows
    rows: int
    partitions: int = 1
    is_loaded_by_row: bool = False  # each is inserted by one commit, and updated by the next
    has_workers: bool = False


@dataclass(frozen=True)
class Cost:
    timing: Timing
    megabytes: float


def shapes_of(rows: int, partitions: int, commits: int) -> dict[str, Shape]:
    return {
        "Rows": Shape(rows, rows),
        "Partitions": Shape(partitions, partitions * ROWS_IN_A_PARTITION, partitions),
        "Commits": Shape(commits, commits // 2, is_loaded_by_row=True, has_workers=True),
        "Commits, no workers": Shape(commits, commits // 2, is_loaded_by_row=True),
    }


def scan(rows: int, total: int) -> str:
    """Gives a row only if the table has these totals."""
    return (
        "SELECT FROM t HAVING (count(*), sum(id), sum(n), sum(length(note)))"
        f" = ({rows}, {rows * (rows - 1) // 2}, {total}, {rows * NOTE_LENGTH})"
    )


def steps(shape: Shape, table_type: str) -> Iterator[tuple[str, str, int, str]]:
    """Names, statements, their row counts, and a scan() that must hold after each."""
    rows = shape.rows

    def upsert(ids: str) -> str:
        return UPSERT.format(partitions=shape.partitions, ids=ids)

    total = 2 * rows if shape.is_loaded_by_row else rows
    loaded = scan(rows, total)
    if shape.is_loaded_by_row:
        loop = f"FOR i IN 0..{total - 1} LOOP {upsert('(VALUES (i / 2))')}; COMMIT; END LOOP"
        yield "load", f"DO $$ BEGIN {loop}; END $$", NO_COUNT, loaded
    else:
        ids = f"(SELECT generate_series(1::int8, {rows}) * {SHUFFLE} % {rows})"
        yield "load", upsert(ids), rows, loaded
    yield "scan", loaded, 1, loaded

    # A step of 11 reaches every partition.
    changed, added = len(range(0, rows, 11)), rows // 100
    ids = (
        f"(SELECT generate_series(0, {rows - 1}, 11)"
        f" UNION ALL SELECT generate_series({rows}, {rows + added - 1}))"
    )
    upserted = scan(rows + added, total + changed + added)
    yield "upsert", upsert(ids), changed + added, upserted
    for service in ["compact"] * (table_type == "mor") + ["cluster", "reindex", "clean"]:
        arguments = "'t', 'id'" if service == "cluster" else "'t'"
        yield service, f"CALL hudi_{service}({arguments})", NO_COUNT, upserted


def run_steps(cluster: Cluster, shape: Shape, table_type: str) -> Iterator[tuple[str, Cost]]:
    """Each in a new connection, which has nothing of the table cached."""
    folder = cluster.new_folder()
    options = f"location = '{folder}/t', table_type = {table_type}, services = {shape.has_workers}"
    with cluster.connect() as admin:
        admin.execute(
            "CREATE TABLE t (id int8 PRIMARY KEY, part int, n int8, note text) USING hudi"
            f" WITH ({options}{', partition_by = part' * (shape.partitions > 1)})"
        )
        for name, sql, count, verification in steps(shape, table_type):
            # So that the call has the same share of the history to remove at either size.
            if name == "clean" and not shape.has_workers:
                admin.execute("ALTER TABLE t SET (retain_commits = 1)")
            timing, peak, _ = watch_statement(cluster, sql, count)
            check(
                f"whether the {name} left the right rows", admin.execute(verification).rowcount, 1
            )
            yield name, Cost(timing, peak)
        check("what hudi_check finds", admin.execute("SELECT hudi_check('t')").fetchall(), [])
        admin.execute("DROP TABLE t")
    shutil.rmtree(folder)


def verdict_on(ratio: float, megabytes: float) -> str:
    return outcome(ratio <= FACTOR and megabytes < MEMORY_LIMIT_MB)


def compare(small: list[Cost], large: list[Cost]) -> list[str]:
    before, after = (median([cost.timing for cost in costs]) for costs in (small, large))
    peaks = [max(cost.megabytes for cost in costs) for costs in (small, large)]
    return [
        f"{before.wall * 1e3:,.1f}",
        f"{after.wall * 1e3:,.1f}",
        f"{after.wall / before.wall:.1f}",
        f"{after.cpu / before.cpu:.1f}",
        " and ".join(f"{peak:.0f}" for peak in peaks),
        verdict_on(after.wall / before.wall, max(peaks)),
    ]


def measure(settings: Mapping[str, str], rows: int, commits: int, repeats: int) -> bool:
    """The sizes given are the larger ones. Returns whether nothing was missed."""
    sizes = [
        shapes_of(max(1, rows // FACTOR), PARTITIONS // FACTOR, max(2, commits // FACTOR)),
        shapes_of(rows, PARTITIONS, max(2, commits)),
    ]
    met = True
    with throwaway_cluster({"hudi_fdw.services": "on", **settings}) as cluster:
        with cluster.connect() as admin:
            admin.execute("CREATE EXTENSION hudi_fdw")
        for what in sizes[0]:
            lines = []
            for table_type in ("cow", "mor"):
                progress(f"{what}: {table_type}")
                costs: dict[str, list[list[Cost]]] = defaultdict(lambda: [[], []])
                for size in [0, 1] * repeats:
                    for name, cost in run_steps(cluster, sizes[size][what], table_type):
                        costs[name][size].append(cost)
                lines += [[table_type, name, *compare(*of)] for name, of in costs.items()]
            small, large = (f"{shapes[what].size:,}" for shapes in sizes)
            print_table(f"{what}: {small} and {large}, median of {repeats}:", HEADER, lines)
            met &= all(line[-1] != "MISSED" for line in lines)
    return met
