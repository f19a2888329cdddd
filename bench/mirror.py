"""Mirrors of pgbench's tables: draining a backlog, lag at full rate, and one huge transaction."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from measuring import check, print_table, progress
from memory import MEMORY_LIMIT_MB, megabytes
from pgbench import pgbench, rate_in
from throwaway import Cluster, Connection, throwaway_cluster

TABLES = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history"]
SCALE = 10
CLIENTS = 4
BACKLOG_TRANSACTIONS = 200_000
LAG_SECONDS = 60

LEAST_SPEEDUP = 2
MOST_LAG_SECONDS = 2

SETTINGS = {
    "wal_level": "logical",
    "hudi_fdw.services": "on",
    "max_worker_processes": "16",
    "max_wal_size": "8GB",
    # Otherwise a subscription's worker may start five seconds late.
    "wal_retrieve_retry_interval": "10ms",
}


def run_load(cluster: Cluster, length: str, options: str = "") -> float:
    """Returns the transactions a second."""
    load = ["--no-vacuum", "--protocol=prepared", f"--client={CLIENTS}", length]
    return rate_in(pgbench(cluster, *load, options=options))


def await_true(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        check("whether the wait ends", time.monotonic() < deadline, True)
        time.sleep(0.01)


def check_table(source: Connection, copy: Connection, schema: str, table: str) -> None:
    query = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {}.{} AS t"
    check(
        f"the count and checksum of {schema}.{table}",
        copy.execute(query.format(schema, table)).fetchone(),
        source.execute(query.format("public", table)).fetchone(),
    )


@dataclass(frozen=True)
class Mirrors:
    name: str
    db: Connection
    schema: str = "lake"

    def call(self, verb: str) -> None:
        self.db.execute("; ".join(f"CALL hudi_mirror_{verb}('lake.{name}')" for name in TABLES))

    def pause(self) -> None:
        self.call("pause")

    def drain(self, last_row: int) -> None:
        self.call("resume")
        self.call("wait")


@dataclass(frozen=True)
class Subscription:
    name: str
    db: Connection
    schema: str = "public"

    def pause(self) -> None:
        self.db.execute("ALTER SUBSCRIPTION heap DISABLE")
        running = "SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL"
        await_true(lambda: not self.db.execute(running).fetchall())

    def drain(self, last_row: int) -> None:
        self.db.execute("ALTER SUBSCRIPTION heap ENABLE")
        arrived = f"SELECT FROM pgbench_history WHERE id = {last_row}"
        await_true(lambda: bool(self.db.execute(arrived).fetchall()))


def create_tables(cluster: Cluster, steps: str) -> Connection:
    pgbench(cluster, "--initialize", f"--init-steps={steps}", f"--scale={SCALE}")
    db = cluster.connect()
    db.execute("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY")
    db.execute("CREATE EXTENSION hudi_fdw; CREATE SCHEMA lake")
    return db


def set_up(origin: Cluster, other: Cluster) -> tuple[Subscription, Mirrors, Mirrors]:
    source, db = create_tables(origin, "tgvp"), create_tables(other, "tp")
    source.execute(f"CREATE PUBLICATION pub FOR TABLE {', '.join(TABLES)}")
    address = f"host={origin.folder} port={origin.port} dbname=postgres user=postgres"
    db.execute(f"CREATE SUBSCRIPTION heap CONNECTION '{address}' PUBLICATION pub")
    db.execute(
        "CREATE EXTENSION postgres_fdw; CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw"
        f" OPTIONS (host '{origin.folder}', port '{origin.port}', dbname 'postgres');"
        "CREATE USER MAPPING FOR postgres SERVER origin OPTIONS (user 'postgres');"
        "CALL hudi_mirror_create_remote('origin', 'pub', 'lake')"
    )
    for table in TABLES:
        source.execute(f"CALL hudi_mirror_create('{table}', 'lake.{table}')")
    local, remote = Mirrors("Mirror, same database", source), Mirrors("Mirror, other server", db)
    local.call("wait")
    remote.call("wait")
    copying = "SELECT FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's')"
    await_true(lambda: not db.execute(copying).fetchall())
    return Subscription("Subscription into heap tables", db), local, remote


def await_quiet(*connections: Connection) -> None:
    """One contender's compactions are not to slow the next."""
    workers = "SELECT FROM pg_stat_activity WHERE backend_type = 'hudi_fdw worker'"
    await_true(lambda: not any(db.execute(workers).fetchall() for db in connections))
    os.sync()


def measure_drain(
    origin: Cluster, contenders: tuple[Subscription, Mirrors, Mirrors], repeats: int
) -> bool:
    source, other = contenders[1].db, contenders[0].db
    seconds: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for contender in contenders:
        contender.pause()
    for repeat in range(repeats):
        progress(f"Backlog {repeat + 1} of {repeats}")
        count = f"--transactions={BACKLOG_TRANSACTIONS // CLIENTS}"
        run_load(origin, count, "-c synchronous_commit=off")
        ((last_row,),) = source.execute("INSERT INTO pgbench_history DEFAULT VALUES RETURNING id")
        for contender in contenders:
            await_quiet(source, other)
            start = time.perf_counter()
            contender.drain(last_row)
            seconds[contender.name].append(time.perf_counter() - start)
            contender.pause()
            for table in TABLES:
                check_table(source, contender.db, contender.schema, table)
    heap, *ours = medians = [statistics.median(times) for times in seconds.values()]
    print_table(
        f"Draining {BACKLOG_TRANSACTIONS:,} pgbench transactions (goal: {LEAST_SPEEDUP} times):",
        ["", "Seconds", "Transactions a second", "Times the subscription's rate"],
        (
            [name, f"{took:.2f}", f"{BACKLOG_TRANSACTIONS / took:,.0f}", f"{heap / took:.2f}"]
            for name, took in zip(seconds, medians, strict=True)
        ),
    )
    return heap / max(ours) >= LEAST_SPEEDUP


def lags_under_load(origin: Cluster, mirrors: Mirrors) -> tuple[float, list[float]]:
    """From the start of each transaction until its commit's file is seen in the timeline."""
    db = mirrors.db
    mirrors.drain(0)
    await_quiet(db)
    ((location, first),) = db.execute(
        "SELECT location, (SELECT max(id) FROM lake.pgbench_history) FROM hudi_tables"
        " WHERE table_name = 'lake.pgbench_history'::regclass"
    )
    published: dict[str, float] = {}

    def note_commits() -> None:
        for path in Path(location, ".hoodie").glob("*.deltacommit"):
            published.setdefault(path.stem, time.time())

    with ThreadPoolExecutor(1) as executor:
        load = executor.submit(run_load, origin, f"--time={LAG_SECONDS}")
        while not load.done():
            note_commits()
            time.sleep(0.02)
    mirrors.call("wait")
    note_commits()
    mirrors.pause()
    db.execute(
        "CREATE FOREIGN TABLE stamped () SERVER hudi"
        f" OPTIONS (location '{location}', meta_columns 'true')"
    )
    rows = db.execute(
        "SELECT _hoodie_commit_time, extract(epoch FROM mtime)::float8 FROM stamped WHERE id > %s",
        [first],
    )
    return load.result(), [published[instant] - began for instant, began in rows]


def measure_lag(origin: Cluster, local: Mirrors, remote: Mirrors) -> bool:
    lines, worst = [], 0.0
    for mirrors in (local, remote):
        progress(f"{mirrors.name}: lag")
        rate, lags = lags_under_load(origin, mirrors)
        for table in TABLES:
            check_table(local.db, mirrors.db, "lake", table)
        percentiles = np.percentile(lags, [50, 99, 100])
        worst = max(worst, float(percentiles[1]))
        lines.append([mirrors.name, f"{rate:,.0f}", *(f"{value:.2f}" for value in percentiles)])
    print_table(
        f"Lag at pgbench's full rate (goal: p99 under {MOST_LAG_SECONDS} s):",
        ["", "Transactions a second", "Median s", "p99 s", "Most s"],
        lines,
    )
    return worst < MOST_LAG_SECONDS


def measure_memory(local: Mirrors, remote: Mirrors, rows: int) -> bool:
    source = local.db
    for mirrors in (local, remote):
        mirrors.call("drop")
    source.execute("CREATE TABLE big (id bigint PRIMARY KEY, n int, at timestamptz, note text)")
    source.execute("CREATE PUBLICATION big FOR TABLE big")
    workers = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'hudi_fdw mirror'"
    await_true(lambda: not any(each.db.execute(workers).fetchall() for each in (local, remote)))
    source.execute("CALL hudi_mirror_create('big', 'lake.big')")
    remote.db.execute("CALL hudi_mirror_create_remote('origin', 'big', 'lake')")
    for mirrors in (local, remote):
        mirrors.db.execute("CALL hudi_mirror_wait('lake.big')")
        mirrors.db.execute("CALL hudi_mirror_pause('lake.big')")
    statements = {
        "Insert": "INSERT INTO big SELECT id, id % 1000, now(), md5(id::text)"
        f" FROM generate_series(1, {rows}) AS id",
        "Update": "UPDATE big SET n = n + 1",
    }
    lines, most = [], 0.0
    for name, statement in statements.items():
        progress(f"{name} of {rows:,} rows")
        source.execute(statement)
        for mirrors in (local, remote):
            ((pid,),) = mirrors.db.execute(workers)
            start = time.perf_counter()
            for verb in ("resume", "wait", "pause"):
                mirrors.db.execute(f"CALL hudi_mirror_{verb}('lake.big')")
            took, peak = time.perf_counter() - start, megabytes(pid, "VmHWM")
            check_table(source, mirrors.db, "lake", "big")
            lines.append([mirrors.name, name, f"{took:.1f}", f"{peak:.0f}"])
            most = max(most, peak)
    print_table(
        f"Transactions of {rows:,} rows (goal: under {MEMORY_LIMIT_MB} MB):",
        ["", "Statement", "Seconds", "Worker's peak MB so far"],
        lines,
    )
    return most < MEMORY_LIMIT_MB


def measure(settings: Mapping[str, str], rows: int, repeats: int) -> bool:
    """Returns whether every goal is met."""
    settings = {**SETTINGS, **settings, "autovacuum": "on"}
    with throwaway_cluster(settings) as origin, throwaway_cluster(settings) as other:
        subscription, local, remote = contenders = set_up(origin, other)
        drains = measure_drain(origin, contenders, repeats)
        subscription.db.execute("DROP SUBSCRIPTION heap")
        return all(
            [drains, measure_lag(origin, local, remote), measure_memory(local, remote, rows)]
        )
