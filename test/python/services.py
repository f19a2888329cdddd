"""Turning the background workers on, and watching them."""

from waiting import wait_for

# Every service is due at the first chance.
EAGER = {
    "fsync": "off",
    "statement_timeout": "120s",
    "autovacuum": "off",
    "hudi_fdw.services": "on",
    "hudi_fdw.service_delay": "10ms",
    "hudi_fdw.service_load": "100",
    "hudi_fdw.service_niceness": "1",
    "hudi_fdw.compact_after_logs": "1",
    "hudi_fdw.cluster_after_files": "2",
    "hudi_fdw.cluster_after_percent": "0",
    "hudi_fdw.clean_after_commits": "1",
    "hudi_fdw.archive_after_commits": "1",
    "hudi_fdw.archive_keep_commits": "1",
}

WORKERS = "SELECT datname FROM pg_stat_activity WHERE backend_type = 'hudi_fdw worker'"


def state_of(db, columns, table="t"):
    query = f"SELECT {columns} FROM hudi_tables WHERE table_name = %s::regclass"
    return db.execute(query, [table]).fetchone()


def set_services(db, value):
    """For the database. Turning them on has the workers look at each of its tables."""
    db.execute(f"ALTER DATABASE {db.info.dbname} SET hudi_fdw.services = {value}")


def create_with_history(db, location, table="t", options=""):
    """Three versions of one file, of which the options keep the last."""
    db.execute(
        f"CREATE TABLE {table} (id int PRIMARY KEY, n int)"
        f" USING hudi WITH (location = '{location}', retain_commits = 1 {options})"
    )
    db.execute(f"INSERT INTO {table} VALUES (1, 0)")
    add_history(db, table)


def add_history(db, table="t"):
    for _ in range(2):
        db.execute(f"UPDATE {table} SET n = n + 1")


def base_files(location):
    return len(list(location.glob("*.parquet")))


def wait_until_cleaned(location):
    wait_for(lambda: base_files(location) == 1)


def wait_for_look(db, lake):
    """Returns once the workers have passed every table of the database, and then a new one."""
    location = lake / f"last{len(list(lake.iterdir()))}"
    set_services(db, "off")
    create_with_history(db, location, location.name)
    set_services(db, "on")
    wait_until_cleaned(location)
