"""Writers, readers, a consumer and every service at once, on a server that keeps crashing."""

import os
import re
import time
from random import Random

import pytest

from judges import assert_readers_agree, live_files
from load import COLUMNS, KEYS, REFRESH, ROWS, Load, assert_same
from services import EAGER, WORKERS, set_services, state_of
from test_twin import SEED
from throwaway import throwaway_cluster
from waiting import wait_for

SECONDS = float(os.environ.get("HUDI_LOAD_SECONDS", "2"))
MOR = "table_type = 'mor', "
SHAPES = {
    "whole_records": MOR + "table_version = 6, cluster_by = 'rank'",
    "partial_records": MOR + "table_version = 9, cluster_by = 'rank'",
    "ordered_partitions": MOR
    + "table_version = 9, ordering_fields = 'rank', partition_by = 'part'",
    "partitions_with_cdc": MOR + "table_version = 6, cdc = true, partition_by = 'part'",
    "buckets": MOR + "table_version = 9, index_type = 'bucket', buckets = 3",
    "copy_on_write": "cluster_by = 'rank', partition_by = 'part'",
}


def create_tables(db, lake, options):
    db.execute("CREATE EXTENSION hudi_fdw")
    small = "retain_commits = 1, page_rows = 16, max_file_size = '16kB'"
    db.execute(
        f"CREATE TABLE t ({COLUMNS}) USING hudi WITH (location = '{lake}/t', {small}, {options});"
        f"CREATE TABLE twin ({COLUMNS});"
        "CREATE TABLE derived (id int PRIMARY KEY, n bigint, note text) USING hudi"
        f" WITH (location = '{lake}/derived', {MOR} retain_commits = 1)"
    )
    for table in ("t", "twin"):
        db.execute(f"INSERT INTO {table} {ROWS.format(KEYS)}")
    db.execute(REFRESH)


def disturb(cluster, load, rng):
    """Terminates workers and crashes the server, at least once, until the time is up."""
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline and not load.stopping.is_set():
        with cluster.connect() as db:
            for _ in range(rng.randint(2, max(2, min(int(SECONDS), 12)))):
                load.stopping.wait(rng.random())
                db.execute(
                    WORKERS.replace("datname", "pg_terminate_backend(pid)") + " LIMIT 1 OFFSET %s",
                    [rng.randrange(2)],
                )
        load.stopping.wait(rng.random() / 4)
        with load.crashing:
            load.during("crash", lambda: (cluster.crash(), cluster.start()))
    jobs_done = load.done.copy()
    wait_for(lambda: load.stopping.is_set() or len(load.done - jobs_done) == len(load.threads))


def assert_tidy(db, table, location):
    """Once history is cleaned, the folder has the live files, and nothing of unfinished work."""
    db.execute(f"CALL hudi_clean('{table}')")
    assert db.execute(f"SELECT * FROM hudi_check('{table}')").fetchall() == []
    assert state_of(db, "pending_instants, last_error, read_error", table) == (0, None, None)
    files = {path for path in location.rglob("*") if path.is_file()}
    names = {str(path.relative_to(location)) for path in files - set(live_files(db, table))}
    data = r"(?!\.hoodie/)(?!.*(\.hoodie_partition_metadata|cdc)$).*"
    unfinished = r"\.hoodie/(\.temp/|\.heartbeat/|\.hudi_fdw/(pending|services)/|.*lock$).*"
    assert [name for name in names if re.fullmatch(f"{data}|{unfinished}", name)] == []


def assert_settled(db, lake):
    db.execute(REFRESH)
    assert_same(db, "SELECT * FROM {}")
    assert_same(db, "SELECT id, n, note FROM {}", ("twin", "derived"))
    # The other readers need the same columns in every file.
    db.execute("ALTER TABLE t DROP IF EXISTS extra; ALTER TABLE twin DROP IF EXISTS extra")
    wait_for(lambda: set(db.execute("SELECT pending_instants FROM hudi_tables")) == {(0,)})
    set_services(db, "off")
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    assert_readers_agree(db, "t", lake / "t", "twin")
    for table in ("t", "derived"):
        db.execute(f"CALL hudi_compact('{table}')")
        db.execute(REFRESH)
        assert_tidy(db, table, lake / table)
    assert_readers_agree(db, "t", lake / "t", "twin")


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_is_lost_or_left_behind(shape):
    seed = f"{SEED} {shape}"
    rng = Random(seed)
    settings = {
        "hudi_fdw.service_interval": "200ms",
        "hudi_fdw.compact_after_logs": rng.choice(["1", "4"]),
        "hudi_fdw.cluster_locked_size": rng.choice(["0", "2MB"]),
        "hudi_fdw.archive_keep_commits": rng.choice(["1", "1", "60"]),
        "log_line_prefix": "%m %b: ",
    }
    with throwaway_cluster(EAGER | settings) as cluster:
        lake = cluster.new_folder()
        with cluster.connect() as db:
            create_tables(db, lake, SHAPES[shape])
        with Load(cluster, "postgres", seed, moves="partition_by" in SHAPES[shape]) as load:
            disturb(cluster, load, rng)
        with cluster.connect() as db:
            assert_settled(db, lake)
        complaints = r"hudi_fdw \w+: (?:ERROR|WARNING).*|.*terminated by signal.*"
        assert re.findall(complaints, cluster.log()) == []
