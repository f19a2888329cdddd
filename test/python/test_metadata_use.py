"""Reads and upserts use Hudi's metadata table, and give the same answers without it."""

import shutil
from random import Random

import pytest

from cleaning import clean
from judges import live_files
from metadata_tables import FILL, Twins
from other_engine import unreadable
from plans import nodes_of, plan_of
from test_twin import SEED

PARTS = ", partition_by = part"
each_version = pytest.mark.parametrize("version", [6, 8, 9])


@each_version
def test_the_files_of_archived_commits_are_found_without_listing_folders(
    db, connect, lake, version
):
    table = Twins(db, lake, f"{PARTS}, table_version = {version}, retain_commits = 1").run(FILL)
    db.execute("SET hudi_fdw.archive_keep_commits = 1")
    table.run(*["UPDATE {t} SET n = n + 1 WHERE id = 1"] * 3)
    clean(db)

    # As after Spark has archived.
    (table.location / ".hoodie/.hudi_fdw/archived_files").unlink()
    folders = list(table.location.glob("part=*"))
    for folder in folders:
        folder.chmod(0o111)
    assert connect().execute("SELECT count(*) FROM t").fetchone() == (60,)
    for folder in folders:
        folder.chmod(0o700)

    shutil.rmtree(table.location / ".hoodie/metadata/files")
    assert connect().execute("SELECT count(*) FROM t").fetchone() == (60,)


TYPED = (
    "id int PRIMARY KEY, part int NOT NULL, l bigint, m numeric(9,2), t text, day date,"
    " at timestamptz, b bool, d float8"
)
ROWS = (
    "INSERT INTO {t} SELECT i, i / 10, i, i / 4.0, 'k' || to_char(i, '000'), date '2020-01-01' + i,"
    " to_timestamp(i), i < 10, i FROM generate_series(0, 119) i"
)


def files_read(db, condition):
    [scan] = nodes_of(plan_of(db, f"SELECT * FROM t WHERE {condition}"), "Foreign Scan")
    return scan["Files Read"]


@each_version
def test_statistics_rule_files_out_unopened(db, connect, lake, version):
    table = Twins(db, lake, f"{PARTS}, table_version = {version}", TYPED).run(ROWS)
    others = [path for path in live_files(db, "t") if path.parent.name != "part=0"]
    conditions = [
        "l >= 0 AND m >= 0 AND day < '2020-01-05'",
        "l < 10",
        "m <= 1",
        "t = 'k 003'",
        "day < '2020-01-05'",
        "b = true",
        "l IN (-1, 4)",
    ]
    session = connect()
    with unreadable(others):
        for condition in conditions + ["at < to_timestamp(5)"] * (version == 9):
            assert files_read(session, condition) == 1, condition
        assert files_read(session, "l IS NULL") == 0
        session.execute("SET hudi_fdw.row_group_rows = 100")
        few, most = (plan_of(session, f"SELECT * FROM t WHERE l < {n}", False) for n in (10, 200))
    assert few["Total Cost"] < most["Total Cost"]

    # Hudi's bounds take no note of NaN.
    assert files_read(session, "d < 10") == 12
    with db.transaction():
        table.run("UPDATE {t} SET l = 3 WHERE id = 77")
        assert sorted(db.execute("SELECT id FROM t WHERE l = 3")) == [(3,), (77,)]


@each_version
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_conditions_give_the_heaps_rows(db, lake, version, kind):
    table = Twins(db, lake, f"{PARTS}, table_version = {version}, table_type = {kind}", TYPED)
    table.run(
        ROWS,
        "UPDATE {t} SET l = NULL, t = NULL WHERE id % 31 = 0",
        "UPDATE {t} SET t = U&'\\+01F600', day = '1582-10-10', m = -m WHERE id = 45",
        "UPDATE {t} SET t = U&'\\FFFD' || repeat('z', 99), d = 'NaN' WHERE id = 46",
    )
    rng = Random(f"{SEED} {version} {kind}")
    for column in ["l", "m", 't COLLATE "C"', "day", "at", "b", "d"] * 12:
        value = f"(SELECT {column} FROM heap WHERE id = {rng.choice([45, 46, rng.randrange(120)])})"
        test = rng.choice(["= ", "< ", "<= ", "> ", ">= "]) + value
        query = (
            f"SELECT id FROM {{}} WHERE {column} {rng.choice([test] * 5 + ['IS NULL'])} ORDER BY 1"
        )
        assert (
            db.execute(query.format("t")).fetchall() == db.execute(query.format("heap")).fetchall()
        )


UPSERTS = [
    "INSERT INTO {t} VALUES (7, 0, -1, 'again'), (-1, 0, 0, 'new')"
    " ON CONFLICT (id) DO UPDATE SET n = excluded.n",
    "MERGE INTO {t} x USING (VALUES (7), (-1)) AS s (id) ON x.id = s.id"
    " WHEN MATCHED THEN UPDATE SET n = -1 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 0, 0, 'new')",
]


def without_own_index(db, cluster, lake, options=""):
    table = Twins(db, lake, PARTS + options).with_record_index(cluster)
    table.run("INSERT INTO {t} SELECT i, i % 7, i, '' FROM generate_series(1, 12000) i")
    shutil.rmtree(table.location / ".hoodie/.hudi_fdw/index")
    return table


@pytest.mark.parametrize("upsert", UPSERTS)
@pytest.mark.parametrize("options", ["", ", table_version = 9, table_type = mor"])
def test_the_record_index_spares_reading_other_files(db, connect, cluster, lake, upsert, options):
    table = without_own_index(db, cluster, lake, options)
    table.db = connect()
    with unreadable(path for path in live_files(db, "t") if path.parent.name != "part=0"):
        table.run(upsert, upsert)
    table.run(
        "DELETE FROM {t} WHERE id IN (8, 9)",
        "INSERT INTO {t} SELECT i, 3, 0, 'wide' FROM generate_series(5, 13000, 3) i"
        " ON CONFLICT (id) DO UPDATE SET part = 3",
    ).assert_sound()
    table.run("CALL hudi_reindex('t')", upsert).assert_sound()


def test_keys_are_found_in_the_files_if_the_record_index_cannot_be_read(db, connect, cluster, lake):
    table = without_own_index(db, cluster, lake)
    for path in table.location.glob(".hoodie/metadata/record_index/*.hfile"):
        path.write_bytes(b"")
    upsert = "INSERT INTO t VALUES (7, 0, 0, '') ON CONFLICT (id) DO UPDATE SET n = -1"
    connect().execute(upsert)
    assert db.execute("SELECT n FROM t WHERE id = 7").fetchall() == [(-1,)]
