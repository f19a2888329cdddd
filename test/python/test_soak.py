"""Eight clients move money between a heap table and two Hudi tables, while the server is killed.

HUDI_SOAK_CRASHES sets the number of crashes.
"""

import os
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from threading import Event, Thread

import psycopg

from judges import assert_readers_agree
from lakes import create_extension, new_lake
from load import is_cut_off
from services import EAGER, WORKERS, set_services
from test_services_under_load import assert_tidy
from test_twin import SEED
from throwaway import throwaway_cluster
from waiting import wait_for

CRASHES = int(os.environ.get("HUDI_SOAK_CRASHES", "12"))
CLIENTS, ACCOUNTS, OPENING_BALANCE = 8, 40, 1000

SETTINGS = EAGER | {
    "hudi_fdw.service_interval": "200ms",
    "hudi_fdw.compact_after_logs": "3",
    # So that a crash does lose the commits that did not wait for the WAL.
    "wal_writer_delay": "10s",
    "log_line_prefix": "%m %b: ",
}
SMALL = "retain_commits = 1, page_rows = 16, cluster_by = 'balance'"
HUDI_TABLES = {
    "cow": f"table_type = 'cow', table_version = 6, partition_by = 'branch', {SMALL}",
    "mor": f"table_type = 'mor', table_version = 9, {SMALL}",
}
TABLES = ["heap", *HUDI_TABLES]
EVERY_ACCOUNT = " UNION ALL ".join(f"SELECT '{t}', id, balance FROM {t}" for t in TABLES)
TOTAL = len(TABLES) * ACCOUNTS * OPENING_BALANCE

PAYMENTS = [
    "UPDATE {table} SET balance = balance + {amount} WHERE id = {id}",
    "INSERT INTO {table} AS x VALUES ({id}, {id} % 2, {amount})"
    " ON CONFLICT (id) DO UPDATE SET balance = x.balance + excluded.balance",
    "MERGE INTO {table} x USING (VALUES ({id})) s (id) ON x.id = s.id"
    " WHEN MATCHED THEN UPDATE SET balance = x.balance + {amount}",
]
RETRIED = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected)
# A worker's error, a crash that we did not cause, and blame for an engine that is not there.
COMPLAINTS = r"hudi_fdw \w+: (?:ERROR|WARNING).*|terminated by signal (?!9:).*|another engine.*"


@dataclass
class Transfer:
    """What a client remembers, whatever the server does."""

    payments: list[tuple[str, int, int]]  # table, account and amount
    is_synchronous: bool
    fate: str = "unknown"

    def is_durable(self):
        """A commit that writes to a Hudi table waits for the WAL under any setting."""
        writes_hudi = any(table in HUDI_TABLES for table, _, _ in self.payments)
        return self.fate == "acknowledged" and (self.is_synchronous or writes_hudi)


class Bank:
    def __init__(self, cluster):
        self.cluster = cluster
        self.ledger = {}
        self.done = Counter()
        self.crashes = 0  # odd during one
        self.stopping = Event()
        self.failures = []
        jobs = [self.transfer] * CLIENTS + [self.audit] * 2
        self.threads = [Thread(target=self.serve, args=pair) for pair in enumerate(jobs)]

    def serve(self, number, job):
        rng = Random(f"{SEED} {number}")
        while not self.stopping.wait(0.02):
            crashes = self.crashes
            if crashes % 2 == 1:
                continue
            try:
                with self.cluster.connect() as db:
                    db.execute("SET deadlock_timeout = '50ms'")
                    while not self.stopping.wait(rng.random() * 0.03):
                        job(db, rng)
                        self.done[job.__name__] += 1
            except Exception as error:
                if not (is_cut_off(error) and self.crashes > crashes):
                    self.failures.append(error)
                    self.stopping.set()

    def transfer(self, db, rng):
        places = [(table, account) for table in TABLES for account in range(ACCOUNTS)]
        amounts = [rng.randint(1, 99) for _ in range(rng.choice([1, 1, 2]))]
        amounts.append(-sum(amounts))
        chosen = zip(rng.sample(places, len(amounts)), amounts, strict=True)
        payments = [(*place, amount) for place, amount in chosen]
        # Most clients keep to an order, or deadlocks would take up the time.
        if rng.random() < 0.9:
            payments.sort()
        while not self.stopping.is_set():
            transfer = Transfer(payments, is_synchronous=rng.random() < 0.5)
            try:
                return self.carry_out(db, rng, transfer)
            except RETRIED as error:
                transfer.fate = "refused"
                self.done[error.sqlstate] += 1

    def carry_out(self, db, rng, transfer):
        number = rng.getrandbits(62)
        self.ledger[number] = transfer
        level = rng.choice(["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"])
        with db.transaction():
            db.execute(
                f"SET TRANSACTION ISOLATION LEVEL {level};"
                f"SET LOCAL synchronous_commit = {transfer.is_synchronous};"
                f"INSERT INTO receipts VALUES ({number})"
            )
            for table, account, amount in transfer.payments:
                payment = rng.choice(PAYMENTS).format(table=table, id=account, amount=amount)
                assert db.execute(payment).rowcount == 1
        transfer.fate = "acknowledged"

    def audit(self, db, rng):
        """By one statement, or by several on one snapshot."""
        if rng.random() < 0.5:
            balances = [balance for _, _, balance in db.execute(EVERY_ACCOUNT)]
        else:
            balances = []
            with db.transaction():
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                for table in rng.sample(TABLES, len(TABLES)):
                    keys = rng.choice(["true", f"id IN {tuple(range(ACCOUNTS))}"])
                    found = db.execute(f"SELECT balance FROM {table} WHERE {keys}")
                    balances += [balance for (balance,) in found]
                    time.sleep(rng.random() ** 3 * 0.2)
        assert (len(balances), sum(balances)) == (len(TABLES) * ACCOUNTS, TOTAL)

    def reconcile(self, db):
        """Each balance is that of the transfers with a receipt. Returns the lost transfers."""
        durable = {number for number, t in self.ledger.copy().items() if t.is_durable()}
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            receipts = {number for (number,) in db.execute("TABLE receipts")}
            found = {(table, id): balance for table, id, balance in db.execute(EVERY_ACCOUNT)}
        assert durable - receipts == set()
        expected = {(table, id): OPENING_BALANCE for table in TABLES for id in range(ACCOUNTS)}
        for number in receipts:
            assert self.ledger[number].fate != "refused"
            for table, account, amount in self.ledger[number].payments:
                expected[table, account] += amount
        assert found == expected
        return [t for number, t in self.ledger.copy().items() if number not in receipts]


def create_tables(db, lake):
    create_extension(db)
    db.execute("CREATE TABLE receipts (number bigint PRIMARY KEY)")
    columns = "(id int PRIMARY KEY, branch int NOT NULL, balance bigint)"
    db.execute(f"CREATE TABLE heap {columns}")
    for table, options in HUDI_TABLES.items():
        location = f"location = '{lake}/{table}'"
        db.execute(f"CREATE TABLE {table} {columns} USING hudi WITH ({location}, {options})")
    for table in TABLES:
        db.execute(
            f"INSERT INTO {table} SELECT id, id % 2, {OPENING_BALANCE}"
            f" FROM generate_series(0, {ACCOUNTS - 1}) id"
        )


def state_and_parent(pid):
    """A process that is gone is in state X, and one that awaits its parent in Z."""
    with suppress(FileNotFoundError, ProcessLookupError):
        state, parent, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return state, int(parent)
    return "X", 0


def has_ended(pid):
    """It is in state Z as soon as its main thread has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return state_and_parent(pid)[0] in "XZ" and len(os.listdir(f"/proc/{pid}/task")) <= 1
    return True


def kill_server(cluster):
    """The postmaster is frozen first, so that it neither starts a child nor hears of one's end."""
    pid_file = cluster.folder / "data/postmaster.pid"
    postmaster = int(pid_file.read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    wait_for(lambda: state_and_parent(postmaster)[0] == "T")
    processes = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    victims = [pid for pid in processes if state_and_parent(pid)[1] == postmaster] + [postmaster]
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: all(has_ended(pid) for pid in victims))
    # In a container nothing may reap the postmaster, which would then pass for a running one.
    for lock in [pid_file, *cluster.folder.glob(".s.PGSQL.*.lock")]:
        lock.unlink()
    cluster.start()


def kill_child(cluster, db, rng, kind):
    """False if none was there to be killed. One that is at work is preferred."""
    restarts = cluster.log().count("reinitializing")
    candidates = db.execute(
        "SELECT pid FROM pg_stat_activity WHERE backend_type = %s AND pid <> pg_backend_pid()"
        " ORDER BY state = 'active' DESC, wait_event IS NULL DESC LIMIT 2",
        [kind],
    ).fetchall()
    if not candidates:
        return False
    (pid,) = rng.choice(candidates)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: state_and_parent(pid)[0] == "X")
    with suppress(psycopg.OperationalError):
        # The postmaster forks a session only after it has dealt with the child that it reaped.
        cluster.connect().close()
    if f"(PID {pid}) was terminated by signal 9" not in cluster.log():
        return False
    wait_for(lambda: cluster.log().count("reinitializing") > restarts)
    return True


def is_up(cluster):
    with suppress(psycopg.OperationalError), cluster.connect():
        return True
    time.sleep(0.02)
    return False


def crash(cluster, bank, rng, victim):
    """Some crashes come at once, to meet the recovery from the last."""
    transfers = bank.done["transfer"] + rng.choice([0, 3, 10, 25])
    wait_for(lambda: bank.done["transfer"] >= transfers or bank.stopping.is_set())
    time.sleep(rng.random() * 0.1)
    with cluster.connect() as db:
        bank.crashes += 1
        if victim == "postmaster":
            kill_server(cluster)
        elif not kill_child(cluster, db, rng, victim):
            bank.crashes += 1
            return False
    wait_for(lambda: is_up(cluster))
    bank.crashes += 1
    return True


def assert_settled(db, lake):
    wait_for(lambda: set(db.execute("SELECT pending_instants FROM hudi_tables")) == {(0,)})
    set_services(db, "off")
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    for table in HUDI_TABLES:
        db.execute(f"CREATE TABLE {table}_copy AS TABLE {table}")
        assert_readers_agree(db, table, lake / table, f"{table}_copy")
        db.execute(f"CALL hudi_compact('{table}')")
        assert_tidy(db, table, lake / table)


def test_money_is_neither_made_nor_lost():
    rng = Random(SEED)
    with throwaway_cluster(SETTINGS) as cluster:
        lake = new_lake(cluster)
        with cluster.connect() as db:
            create_tables(db, lake)
        bank = Bank(cluster)
        for thread in bank.threads:
            thread.start()
        try:
            for number in range(CRASHES):
                victim = ["client backend", "hudi_fdw worker", "postmaster"][number % 3]
                wait_for(lambda v=victim: bank.stopping.is_set() or crash(cluster, bank, rng, v))
                with cluster.connect() as db:
                    bank.reconcile(db)
        finally:
            bank.stopping.set()
            for thread in bank.threads:
                thread.join()
            if bank.failures:
                raise ExceptionGroup(f"seed {SEED}", bank.failures)
        with cluster.connect() as db:
            absent = Counter(transfer.fate for transfer in bank.reconcile(db))
            assert_settled(db, lake)
        print(f"\n{CRASHES} crashes: {dict(bank.done)}; without a receipt: {dict(absent)}")
        assert bank.done["transfer"] > 0 and bank.done["audit"] > 0
        assert re.findall(COMPLAINTS, cluster.log()) == []
