"""Clusters for mirrors, and a source with its lake: in one database, or on two servers."""

import itertools
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg

from arrow_rows import column_names
from judges import difference
from lakes import create_extension
from object_store import free_port
from throwaway import Cluster, Connection, throwaway_cluster
from waiting import wait_for

LOGICAL = {
    "fsync": "off",
    "statement_timeout": "120s",
    "wal_level": "logical",
    "wal_writer_delay": "10ms",
    "max_worker_processes": "16",
    "hudi_fdw.mirror_batch_time": "100ms",
}
PASSWORD = "only for this test"

numbers = itertools.count()


@contextmanager
def publisher_cluster(**settings):
    """Listens on loopback too, where it takes only the role "reader" and its password."""
    port = free_port()
    with throwaway_cluster({**LOGICAL, "port": str(port), **settings}) as cluster:
        with cluster.connect() as admin:
            admin.execute(
                f"CREATE ROLE reader LOGIN REPLICATION PASSWORD '{PASSWORD}'"
                " IN ROLE pg_read_all_data"
            )
            admin.execute("ALTER SYSTEM SET listen_addresses = '127.0.0.1'")
        (cluster.folder / "data/pg_hba.conf").write_text(
            "local all all trust\nhost all reader 127.0.0.1/32 scram-sha-256\n"
        )
        cluster.restart()
        yield cluster


@dataclass
class Link:
    """The source's tables are in the schema public, and their mirrors in the schema lake."""

    cluster: Cluster
    source_cluster: Cluster
    database: str
    stack: ExitStack
    db: Connection = None
    source: Connection = None

    @property
    def is_remote(self):
        return self.cluster is not self.source_cluster

    def connect(self, cluster=None, **options):
        connection = (cluster or self.cluster).connect(self.database, **options)
        self.stack.callback(connection.close)
        return connection

    def connect_source(self):
        return self.connect(self.source_cluster)

    def reconnect(self):
        self.db, self.source = self.connect(), self.connect_source()

    def publish(self, *tables):
        self.source.execute(f"ALTER PUBLICATION pub ADD TABLE {', '.join(tables)}")

    def start(self, *tables, **options):
        options = psycopg.types.json.Jsonb(options)
        if self.is_remote:
            self.publish(*tables)
            call = "CALL hudi_mirror_create_remote('origin', 'pub', 'lake', %s, %s)"
            self.db.execute(call, [options, list(tables)])
            return
        for table in tables:
            self.db.execute(
                "CALL hudi_mirror_create(%s, %s, %s)", [table, f"lake.{table}", options]
            )

    def mirror(self, *tables, **options):
        self.start(*tables, **options)
        for table in tables:
            self.call("wait", table)

    def call(self, verb, table="t"):
        self.db.execute(f"CALL hudi_mirror_{verb}('lake.{table}')")

    def status(self, columns, table="t"):
        query = f"SELECT {columns} FROM hudi_mirrors WHERE target = %s::regclass"
        return self.db.execute(query, [f"lake.{table}"]).fetchone()

    def await_state(self, state, table="t"):
        """Returns the cause and the remedy."""
        wait_for(lambda: self.status("state", table) == (state,))
        return self.status("last_error, remedy", table)

    def slots(self, columns="slot_name"):
        query = f"SELECT {columns} FROM pg_replication_slots WHERE database = current_database()"
        return self.source.execute(query).fetchall()

    def workers(self, kind="hudi_fdw mirror"):
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = %s AND datname = %s"
        return [pid for (pid,) in self.db.execute(query, [kind, self.database])]

    def commits(self, table="t"):
        query = "SELECT count(*) FROM hudi_timeline(%s) WHERE state = 'completed'"
        return self.db.execute(query, [f"lake.{table}"]).fetchone()[0]

    def write_other_wal(self, megabytes):
        for _ in range(megabytes):
            self.source.execute("SELECT pg_logical_emit_message(true, '', repeat('x', 1048576))")

    def assert_equal(self, table="t", without=(), where="true"):
        """Waits for the mirror. It must then have the source's columns and rows, as text."""
        self.call("wait", table)
        names = sorted(set(column_names(self.source, table)) - set(without))
        assert sorted(column_names(self.db, f"lake.{table}")) == names
        values = ", ".join(f'"{name}"::text' for name in names)
        wrong = difference(
            self.source.execute(f"SELECT {values} FROM public.{table} WHERE {where}"),
            self.db.execute(f"SELECT {values} FROM lake.{table}"),
        )
        assert not wrong, wrong
        assert self.db.execute("SELECT * FROM hudi_check(%s)", [f"lake.{table}"]).fetchall() == []


def drop_database(cluster, name):
    with cluster.connect() as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def slots_of(cluster):
    with cluster.connect() as admin:
        return admin.execute("SELECT slot_name FROM pg_replication_slots").fetchall()


@contextmanager
def linked(cluster, source_cluster=None):
    """In new databases. Dropping the lake's at the end must leave no slot and crash nothing."""
    name = f"mirror_{next(numbers)}"
    source_cluster = source_cluster or cluster
    log_start = len(cluster.log())
    for each in {cluster, source_cluster}:
        with each.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
    with ExitStack() as stack:
        link = Link(cluster, source_cluster, name, stack)
        link.reconnect()
        create_extension(link.db)
        link.db.execute("CREATE SCHEMA lake")
        if link.is_remote:
            link.source.execute("CREATE PUBLICATION pub WITH (publish_via_partition_root)")
            link.db.execute(
                "CREATE EXTENSION postgres_fdw;"
                "CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw OPTIONS"
                f" (host '127.0.0.1', port '{source_cluster.port}', dbname '{name}');"
                "CREATE USER MAPPING FOR postgres SERVER origin"
                f" OPTIONS (user 'reader', password '{PASSWORD}')"
            )
        yield link
    drop_database(cluster, name)
    wait_for(lambda: slots_of(source_cluster) == [])
    wait_for(lambda: not list(cluster.folder.glob("data/hudi_fdw_slots/*")))
    drop_database(source_cluster, name)
    log = cluster.log()[log_start:]
    for sign in ("terminated by signal 11", "terminated by signal 6", " leak", "still active"):
        assert sign not in log, log[-4000:]


@contextmanager
def setting(cluster, name, value):
    with cluster.connect() as admin:
        admin.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        admin.execute("SELECT pg_reload_conf()")
    try:
        yield
    finally:
        with cluster.connect() as admin:
            admin.execute(f"ALTER SYSTEM RESET {name}")
            admin.execute("SELECT pg_reload_conf()")
