"""Mirrors of pgbench's tables under load, while workers and servers are killed."""

import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import psycopg
import pytest

from judges import assert_readers_agree
from mirroring import LOGICAL, linked, publisher_cluster
from services import EAGER
from throwaway import throwaway_cluster
from waiting import wait_for

TABLES = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history"]
SUMS = (
    "SELECT (SELECT sum(abalance) FROM lake.pgbench_accounts),"
    " (SELECT sum(tbalance) FROM lake.pgbench_tellers),"
    " (SELECT sum(bbalance) FROM lake.pgbench_branches),"
    " (SELECT coalesce(sum(delta), 0) FROM lake.pgbench_history)"
)


def pgbench(link, *arguments):
    cluster = link.source_cluster
    server = [f"--host={cluster.folder}", f"--port={cluster.port}", "--username=postgres"]
    return subprocess.run(["pgbench", *server, *arguments, link.database], capture_output=True)


@contextmanager
def load(link):
    """pgbench ends with each crash, and is run again."""
    is_over = threading.Event()

    def run():
        for _ in range(600):
            pgbench(link, "--no-vacuum", "--client=2", "--rate=600", "--time=1")
            if is_over.wait(0.05):
                return

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def is_up(link):
    try:
        link.reconnect()
    except psycopg.OperationalError:
        return False
    return True


def signal_worker(link, random, how):
    def workers():
        return link.workers() + link.workers("hudi_fdw mirror copy")

    def is_signalled():
        with suppress(ProcessLookupError, IndexError):
            os.kill(random.choice(workers()), how)
            return True
        return False

    recoveries = link.cluster.log().count("ready to accept connections")
    wait_for(is_signalled)
    if how == signal.SIGKILL:
        # The worker may have been ending by itself.
        deadline = time.monotonic() + 10
        wait_for(
            lambda: (
                link.cluster.log().count("ready to accept connections") > recoveries
                or time.monotonic() > deadline
            )
        )


def crash(cluster):
    cluster.crash()
    cluster.start()


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_mirror_ends_equal_to_the_source(is_remote):
    random = Random(is_remote)
    settings = {**EAGER, **LOGICAL, "hudi_fdw.compact_after_logs": "8"}
    with ExitStack() as stack:
        cluster = stack.enter_context(throwaway_cluster(settings))
        source = stack.enter_context(publisher_cluster()) if is_remote else cluster
        link = stack.enter_context(linked(cluster, source))
        assert pgbench(link, "--initialize").returncode == 0
        link.source.execute("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY")
        harms = [
            lambda: signal_worker(link, random, signal.SIGTERM),
            lambda: signal_worker(link, random, signal.SIGKILL),
            lambda: crash(cluster),
            lambda: crash(source),
        ]
        with load(link):
            link.start(*TABLES)
            for harm in harms * 3:
                time.sleep(random.uniform(0.1, 1.2))
                harm()
                wait_for(lambda: is_up(link))
            for table in TABLES:
                link.call("wait", table)
            assert len(set(link.db.execute(SUMS).fetchone())) == 1
        for table in TABLES:
            link.assert_equal(table)

        # No copy was needed but the first, and each insert arrived once.
        assert "detached" not in cluster.log()
        (inserts,) = link.source.execute("SELECT count(*) FROM pgbench_history").fetchone()
        assert inserts > 500
        latest = "SELECT count(*) FROM hudi_consume_changes('lake.pgbench_history', 'all')"
        assert link.db.execute(latest).fetchone() == (inserts,)
        if not is_remote:
            link.db.execute(f"ALTER DATABASE {link.database} SET hudi_fdw.services = off")
            wait_for(lambda: link.workers("hudi_fdw worker") == [])
            link.db.execute("CREATE TABLE balances AS SELECT aid, abalance FROM pgbench_accounts")
            (location,) = link.db.execute(
                "SELECT location FROM hudi_tables WHERE table_name = %s::regclass",
                ["lake.pgbench_accounts"],
            ).fetchone()
            assert_readers_agree(link.db, "lake.pgbench_accounts", location, "balances")
