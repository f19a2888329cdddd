"""A table after many splices, beside a fresh one with the same rows."""

from collections.abc import Mapping
from pathlib import Path

import duckdb
import numpy as np

from contenders import copy_in, create_hudi_table, live_files, megabytes_in
from measuring import Timing, check, median, print_table, progress, timed, verdict
from shapes import MIXED_TYPES, mixed_merge, with_actions, write_csv
from throwaway import Cluster, Connection, throwaway_cluster
from workload import (
    TYPES,
    WIDTHS,
    Columns,
    definitions,
    digest_of_columns,
    digest_of_files,
    generate,
    take,
    to_arrow,
)

LIMIT = 1.2
UPDATES = 60
# Rows that a commit deletes, and that it inserts.
TURNOVER = 20
CLEAN_EVERY = 50
# A scan is short, so it takes more runs to time.
SCANS_A_REPEAT = 5
SUMS = ", ".join(f"sum({name})" for name in TYPES)


def splice(admin: Connection, folder: Path, rows: int, commits: int) -> Columns:
    """Loads the table and changes it. Returns the rows that it should have."""
    random = np.random.default_rng(3)
    columns = generate(rows + commits * TURNOVER, random)
    live = np.arange(rows)
    copy_in(admin, "sales", write_csv(to_arrow(take(columns, live)), folder))
    admin.execute(f"CREATE TEMP TABLE batch ({definitions(list(MIXED_TYPES), MIXED_TYPES)})")
    for commit in range(commits):
        places = random.choice(rows, UPDATES + TURNOVER, replace=False)
        updated, deleted = live[places[:UPDATES]], live[places[UPDATES:]]
        inserted = rows + commit * TURNOVER + np.arange(TURNOVER)
        live[places[UPDATES:]] = inserted
        values = generate(UPDATES, random)
        for name in WIDTHS["all" if commit % 2 else "two"]:
            columns[name][updated] = values[name]
        parts = {"update": updated, "delete": deleted, "insert": inserted}
        batch = with_actions({action: to_arrow(take(columns, at)) for action, at in parts.items()})
        admin.execute("TRUNCATE batch")
        copy_in(admin, "batch", write_csv(batch, folder))
        admin.execute("ANALYZE batch")
        check("the statement's row count", admin.execute(mixed_merge()).rowcount, len(batch))
        if (commit + 1) % CLEAN_EVERY == 0:
            admin.execute("CALL hudi_clean('sales')")
            progress(f"{commit + 1} commits")
    return take(columns, np.sort(live))


def time_scan(cluster: Cluster, schema: str, sums: object) -> Timing:
    with cluster.connect() as connection:
        connection.execute(f"SET search_path = {schema}")
        cursor = connection.cursor()
        timing = timed(
            lambda: cursor.execute(f"SELECT {SUMS} FROM sales"), connection.info.backend_pid
        )
        check("the columns' sums", cursor.fetchall(), sums)
    return timing


def measure(settings: Mapping[str, str], rows: int, commits: int, repeats: int) -> bool:
    """Returns whether both the size and the scan stayed within the limit."""
    rows = max(rows, UPDATES + TURNOVER)
    megabytes: dict[str, float] = {}
    scans: dict[str, list[Timing]] = {"spliced": [], "fresh": []}
    with throwaway_cluster(settings) as cluster, cluster.connect() as admin:
        admin.execute("CREATE EXTENSION hudi_fdw")
        folder = cluster.new_folder()
        for schema in scans:
            admin.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}, public")
            create_hudi_table(admin, folder / schema)
            if schema == "spliced":
                columns = splice(admin, folder, rows, commits)
            else:
                copy_in(admin, "sales", write_csv(to_arrow(columns), folder))
            files = live_files(admin)
            check(f"the {schema} digest", digest_of_files(files), digest_of_columns(columns))
            megabytes[schema] = megabytes_in(files)
        sums = duckdb.from_arrow(to_arrow(columns)).aggregate(SUMS).fetchall()
        for _ in range(repeats * SCANS_A_REPEAT):
            for schema, timings in scans.items():
                timings.append(time_scan(cluster, schema, sums))
    measures = {
        "Size, MB": megabytes,
        "Scan of every column, ms": {name: median(runs).wall * 1e3 for name, runs in scans.items()},
    }
    ratios = {name: found["spliced"] / found["fresh"] for name, found in measures.items()}
    print_table(
        f"{rows:,} rows after {commits:,} commits of {UPDATES} updates, {TURNOVER} deletes and"
        f" {TURNOVER} inserts:",
        ["", "Spliced", "Fresh", "Ratio", "Limit"],
        (
            [
                name,
                *(f"{value:.1f}" for value in measures[name].values()),
                f"{ratio:.2f}",
                verdict(LIMIT, ratio <= LIMIT),
            ]
            for name, ratio in ratios.items()
        ),
    )
    return max(ratios.values()) <= LIMIT
