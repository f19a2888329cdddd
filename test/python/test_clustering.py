"""Clustering sorts rows and merges small files, changes no row, and loses to every writer."""

import json
import random

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cdc_reader import Avro
from cleaning import clean, data_files
from feeds import changes, commits, latest, present
from foreign_writer import ForeignWrite
from judges import live_files, read_with_hudi_rs
from other_engine import unreadable
from service_steps import hudi_lock, outcome_of, queue, send, stop_before_completion
from services import EAGER
from throwaway import throwaway_cluster
from waiting import wait_for

KEPT_META = ["_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_partition_path"]
CLUSTER = "CALL hudi_cluster('t', 'n')"

each_type = pytest.mark.parametrize("table_type", ["cow", "mor"])


def create(db, lake, options="", rows=300):
    """The rows are in no order of n, in two partitions."""
    columns = "id int, p int, n int, s text, PRIMARY KEY (id, p)"
    db.execute(
        f"CREATE TABLE t ({columns}) USING hudi"
        f" WITH (location = '{lake}/t', partition_by = 'p' {options});"
        f"CREATE TABLE heap ({columns})"
    )
    both(
        db,
        f"INSERT INTO {{}} SELECT i, i % 2, i * 7919 % 10007, md5(i::text)"
        f" FROM generate_series(1, {rows}) i",
    )
    return lake / "t"


def both(db, statement):
    db.execute(f"{statement.format('t')}; {statement.format('heap')}")


def call(db, statement=CLUSTER):
    """Returns the warnings."""
    warnings = []
    note = lambda notice: warnings.append(notice.message_primary)  # noqa: E731
    db.add_notice_handler(note)
    db.execute(statement)
    db.remove_notice_handler(note)
    return warnings


def assert_sound(db):
    assert present(db) == present(db, "heap")
    by_key = "SELECT count(*) FROM heap h WHERE (SELECT n FROM t WHERE (id, p) = (h.id, h.p)) = n"
    assert db.execute(by_key).fetchone() == db.execute("SELECT count(n) FROM heap").fetchone()
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert db.execute("SELECT FROM hudi_timeline('t') WHERE state <> 'completed'").fetchall() == []


def in_written_order(files):
    return sorted(files, key=lambda path: int(path.name.split("_")[1].split("-")[0]))


def stored(files, column):
    return [
        v
        for path in in_written_order(files)
        for v in pq.ParquetFile(path).read()[column].to_pylist()
    ]


def files_of(db, partition):
    return [path for path in live_files(db, "t") if path.parent.name == f"p={partition}"]


def is_sorted(db, partition):
    values = stored(files_of(db, partition), "n")
    return values == sorted(values)


def record_in(path):
    if path.read_bytes()[:3] != b"Obj":
        return json.loads(path.read_text())
    file = Avro(path.read_bytes()[4:])
    schema = file.schema(file.value({"type": "map", "values": "bytes"})["avro.schema"])
    file.read(16), file.long(), file.long()
    return file.value(schema)


def clusterings(db):
    query = "SELECT rows_inserted FROM hudi_timeline('t') WHERE action = 'replacecommit'"
    return [rows for (rows,) in db.execute(query + " AND state = 'completed'")]


def stamps(db, location):
    meta = ", ".join(f"{name} text" for name in ["_hoodie_record_key", *KEPT_META])
    db.execute(f"CREATE FOREIGN TABLE stamps ({meta}) SERVER hudi OPTIONS (location '{location}')")
    rows = sorted(db.execute("TABLE stamps"))
    db.execute("DROP FOREIGN TABLE stamps")
    return rows


@each_type
@pytest.mark.parametrize("version", [6, 8, 9])
def test_rows_are_sorted_and_otherwise_as_they_were(db, lake, table_type, version):
    options = f", table_type = '{table_type}', table_version = {version}, max_file_size = '40kB'"
    location = create(db, lake, options + ", page_rows = 50", rows=3000)
    both(db, "UPDATE {} SET n = -n WHERE id % 10 = 3")
    both(db, "DELETE FROM {} WHERE id % 10 = 4")
    before, stamped, inputs = latest(db), stamps(db, location), live_files(db, "t")
    replaced = {group for (group,) in db.execute("SELECT file_id FROM hudi_files('t')")}

    assert call(db) == []

    files, instant = live_files(db, "t"), commits(db)[-1]
    assert len(files) > 2 and all(path.name.endswith(f"_{instant}.parquet") for path in files)
    assert is_sorted(db, 0) and is_sorted(db, 1)
    columns = [stored(files, name) for name in ["_hoodie_record_key", *KEPT_META]]
    assert sorted(zip(*columns, strict=True)) == stamped
    assert all(set(stored([path], "_hoodie_file_name")) == {path.name} for path in files)
    ranges = [pq.read_metadata(path).row_group(0).column(7).statistics for path in files]
    assert sum(bounds.min <= 5000 <= bounds.max for bounds in ranges) <= 2
    assert changes(db, "cdc", before) == changes(db, "latest_state", before) == []
    with unreadable(inputs + files):
        db.execute("INSERT INTO t VALUES (1, 1) ON CONFLICT DO NOTHING")
    assert_sound(db)
    if table_type == "cow":
        ids = pa.Table.from_batches(read_with_hudi_rs(location))["id"].to_pylist()
        assert sorted(ids) == [key for (key,) in db.execute("SELECT id FROM heap ORDER BY 1")]

    inflight, requested, completed = sorted(
        (path for path in location.glob(f".hoodie/**/{instant}*") if "index" not in path.parts),
        key=lambda path: (path.suffix == ".replacecommit", path.name),
    )
    action = "replacecommit" if version == 6 else "clustering"
    assert [inflight.name, requested.name] == [
        f"{instant}.{action}.{s}" for s in ("inflight", "requested")
    ]
    plan, metadata = record_in(requested)["clusteringPlan"], record_in(completed)
    assert record_in(requested)["operationType"] == metadata["operationType"] == "CLUSTER"
    assert {s["fileId"] for group in plan["inputGroups"] for s in group["slices"]} == replaced
    assert {
        name for names in metadata["partitionToReplaceFileIds"].values() for name in names
    } == replaced


ORDERED = {
    "bool": "true, false",
    "smallint": "3, -32768, 0, 32767, -1",
    "bigint": "256, -256, 1, -1, 0, 9223372036854775807, -9223372036854775808",
    "real": "'NaN', 'Infinity', '-Infinity', 0, '-0', 1.5, -1.5, -1e-30",
    "float8": "'NaN', '-NaN', 'Infinity', '-Infinity', '-0', 0, 2e300, -2e300, 5e-324",
    "numeric(20, 3)": "0.001, -0.001, 0, 1e15, -1e15, 9, 10",
    'text COLLATE "C"': "'b', '', 'ab', 'a', 'B', 'é', 'abcdefghij', 'abcdefghi'",
    "bytea": r"'\x00', '', '\x0000', '\x0001', '\x01', '\xff', '\x00ff'",
    "date": "'2024-02-29', '1969-12-31', '1970-01-01', '1900-01-01'",
    "timestamptz": "'2024-01-01 12:00+05', '2024-01-01 08:00Z', '1960-01-01Z'",
    "uuid": "'ffffffff-0000-0000-0000-000000000000', '0a000000-0000-0000-0000-000000000000',"
    " '90000000-0000-0000-0000-000000000000'",
}


def test_the_order_is_postgresqls_with_nulls_last(db):
    for kind, values in ORDERED.items():
        db.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {kind}, n int) USING hudi")
        db.execute(
            "INSERT INTO t SELECT row_number() OVER (ORDER BY n DESC), v, n"
            f" FROM unnest(ARRAY[NULL, {values}]::{kind.split(' C')[0]}[]) v,"
            " unnest('{1, -1, NULL}'::int[]) n"
        )
        db.execute("CALL hudi_cluster('t', ARRAY['v', 'n', 'id'])")
        expected = [key for (key,) in db.execute("SELECT id FROM t ORDER BY v, n, id")]
        assert stored(live_files(db, "t"), "id") == expected, kind
        db.execute("DROP TABLE t")


@pytest.mark.parametrize("writes_meanwhile", [False, True])
def test_a_large_table_under_little_memory(db, connect, lake, writes_meanwhile):
    """It spills in several passes, and its index is drafted before the writer's lock is taken."""
    location = create(db, lake, rows=101_000)
    service, writer = connect(), connect()
    service.execute("SET hudi_fdw.work_mem = '256kB'")
    stop_before_completion(db, location, service, CLUSTER, writer)
    if writes_meanwhile:
        both(writer, "INSERT INTO {} VALUES (1, 5, 5)")
    writer.execute("COMMIT")
    assert outcome_of(service) is None
    assert is_sorted(db, 0) and is_sorted(db, 1)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert (
        db.execute("(TABLE t EXCEPT TABLE heap) UNION (TABLE heap EXCEPT TABLE t)").fetchall() == []
    )
    with unreadable(live_files(db, "t")):
        assert db.execute("INSERT INTO t VALUES (7, 1) ON CONFLICT DO NOTHING").rowcount == 0


def test_only_what_has_changed_is_sorted_again(db, lake):
    location = create(db, lake, ", cluster_by = 'n'")
    for spelling in ["", ", 'N'", ", '{n}'", ", ARRAY['n']", ", NULL", ", '\"n\"'"]:
        db.execute(f"CALL hudi_cluster('t' {spelling})")
    assert clusterings(db) == [300]
    both(db, "UPDATE {} SET n = 99999 WHERE id = 2")
    db.execute("CALL hudi_cluster('t')")
    db.execute("CALL hudi_cluster('t', ' s , n ')")
    assert stored(files_of(db, 1), "s") == sorted(stored(files_of(db, 1), "s"))
    (location / ".hoodie/.hudi_fdw/clustered").write_bytes(b"damaged" * 10)
    db.execute("CALL hudi_cluster('t', 's, n')")
    assert clusterings(db) == [300, 150, 300, 300]
    assert_sound(db)


@pytest.mark.parametrize("version", [6, 9])
def test_the_sort_is_remembered_once_its_instant_is_archived(db, lake, version):
    location = create(db, lake, f", table_version = {version}, retain_commits = 1")
    db.execute(CLUSTER)
    instant, files = commits(db)[-1], files_of(db, 0)
    for _ in range(3):
        both(db, "UPDATE {} SET n = n + 1 WHERE id = 1")
    db.execute("SET hudi_fdw.archive_keep_commits = 1")
    clean(db)
    assert [
        p
        for p in location.glob(f".hoodie/**/{instant}[._]*")
        if "index" not in p.parts and p.suffix != ".parquet"
    ] == []
    db.execute(CLUSTER)
    assert files_of(db, 0) == files and clusterings(db) == [150]
    assert_sound(db)


@each_type
def test_small_files_are_merged_and_large_ones_stay(db, lake, table_type):
    create(db, lake, f", table_type = '{table_type}', max_file_size = '1kB'", rows=200)
    db.execute("ALTER TABLE t SET (max_file_size = '200kB')")
    both(db, "INSERT INTO {} SELECT i, 2, i, md5(i::text) FROM generate_series(1, 4000) i")
    both(db, "DELETE FROM {} WHERE id < 30 AND p < 2")
    large = [path for path in files_of(db, 2) if path.stat().st_size > 110_000]
    assert len(files_of(db, 0)) > 2 and large
    db.execute("CALL hudi_cluster('t'); CALL hudi_cluster('t')")
    assert [len(files_of(db, 0)), len(files_of(db, 1))] == [1, 1]
    assert set(large) <= set(files_of(db, 2)) and len(clusterings(db)) == 1
    assert_sound(db)


@pytest.mark.parametrize(
    ("statement", "sqlstate"),
    [
        ("CALL hudi_cluster('t', 'n, missing')", "42703"),
        ("CALL hudi_cluster('t', 'tags')", "0A000"),
        ("CALL hudi_cluster('t', 'n,,id')", "22023"),
        ("CALL hudi_cluster('t', ARRAY['n', 'n'])", "42701"),
        ("CALL hudi_cluster('t', ARRAY['n', NULL])", "22004"),
        ("CALL hudi_cluster('buckets')", "0A000"),
        ("INSERT INTO t VALUES (1); CALL hudi_cluster('t')", "55006"),
        ("ALTER TABLE t SET (cluster_by = 'missing')", "42703"),
        ("ALTER TABLE t SET (cluster_by = 'tags')", "0A000"),
        ("ALTER TABLE buckets SET (cluster_by = 'id')", "0A000"),
        ("ALTER TABLE t DROP n", "42703"),
    ],
)
def test_refusals(db, statement, sqlstate):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int, tags int[]) USING hudi WITH (cluster_by = 'n');"
        "CREATE TABLE buckets (id int PRIMARY KEY)"
        " USING hudi WITH (index_type = bucket, buckets = 2)"
    )
    with pytest.raises(psycopg.Error) as error:
        db.execute(statement)
    assert error.value.sqlstate == sqlstate


def test_a_metadata_table_is_not_left_stale(cluster, db, lake):
    location = create(db, lake)
    with (location / ".hoodie/hoodie.properties").open("a") as properties:
        properties.write("hoodie.table.metadata.partitions=files\n")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="metadata table"):
        db.execute(CLUSTER)
    db.execute("ALTER TABLE t SET (metadata_table = 'drop')")
    db.execute(CLUSTER)
    assert "=files" not in (location / ".hoodie/hoodie.properties").read_text()
    assert is_sorted(db, 0)


@each_type
@pytest.mark.parametrize(
    ("write", "survivors"),
    [
        ("UPDATE {} SET n = 0 WHERE id = 298", [1]),
        ("DELETE FROM {} WHERE id = 7", [0]),
        ("INSERT INTO {} VALUES (1, 5, 5)", [0, 1]),
        ("UPDATE {} SET n = -id", []),
    ],
)
def test_a_conflict_costs_only_the_files_that_the_writer_changed(
    db, connect, lake, table_type, write, survivors
):
    location = create(db, lake, f", table_type = '{table_type}'")
    service, writer, warnings = connect(), connect(), []
    service.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    before = data_files(location)
    stop_before_completion(db, location, service, CLUSTER, writer)
    (instant,) = db.execute(
        "SELECT instant FROM hudi_timeline('t') WHERE state = 'inflight'"
    ).fetchone()
    both(writer, write)
    writer.execute("COMMIT")
    assert outcome_of(service) is None

    written = {path for path in data_files(location) - before if instant in path.name}
    assert sorted(int(path.parent.name[2:]) for path in written) == survivors
    assert written <= set(live_files(db, "t"))
    assert ["a writer has changed" in text for text in warnings] == [True] * (len(survivors) < 2)
    assert_sound(db)
    assert call(db) == [] and is_sorted(db, 0) and is_sorted(db, 1)
    assert_sound(db)


def test_a_writer_that_comes_during_a_small_merge_waits_and_both_succeed(db, connect, lake):
    location = create(db, lake)
    service, writer = connect(), connect()
    with hudi_lock(location) as wait_for_service:
        send(service, CLUSTER)
        wait_for_service()
        queue(db, writer, "UPDATE t SET s = 'new'; UPDATE heap SET s = 'new'")
    assert [outcome_of(service), outcome_of(writer)] == [None, None]
    assert clusterings(db) == [300] and is_sorted(db, 0)
    assert_sound(db)


def test_another_engines_unfinished_write_comes_first(cluster, db, connect, lake):
    location = create(db, lake)
    foreign = ForeignWrite(cluster, db, location, "UPDATE t SET n = 0 WHERE id = 1")
    service, writer = connect(), connect()
    before = data_files(location)
    stop_before_completion(db, location, service, CLUSTER, writer)
    foreign.request()
    writer.execute("ROLLBACK")
    assert outcome_of(service) is None and data_files(location) == before
    assert f"has not finished write {foreign.instant}" in call(db)[0]

    foreign.complete()
    db.execute("UPDATE heap SET n = 0 WHERE id = 1")
    assert call(db) == [] and clusterings(db) == [300]
    assert_sound(db)


def test_a_cancelled_clustering_leaves_nothing_and_a_pending_one_holds_back_no_feed(
    cluster, db, connect, lake
):
    location = create(db, lake)
    service, writer = connect(), connect()
    before, start, known = data_files(location), latest(db), set(location.glob(".hoodie/2*"))
    stop_before_completion(db, location, service, CLUSTER, writer)
    pending = {path: path.read_bytes() for path in set(location.glob(".hoodie/2*")) - known}
    service.cancel_safe()
    assert outcome_of(service) == "57014" and data_files(location) == before
    writer.execute("COMMIT")
    assert_sound(db)

    assert len(pending) == 2
    for path, content in pending.items():
        path.write_bytes(content)
    cluster.hand_over(location)
    db.execute("DELETE FROM t WHERE id = 1")
    assert [change.op for change in changes(db, "cdc", start)] == ["d"]
    assert latest(db) == commits(db)[-1]


@pytest.mark.parametrize("version", [6, 9])
def test_a_crash_at_either_lock_is_undone_and_hinders_no_writer(private_cluster, version):
    db = private_cluster.connect()
    location = create(db, private_cluster.new_folder(), f", table_version = {version}")
    for is_completing in (False, True):
        service, writer = private_cluster.connect(), private_cluster.connect()
        stop_before_completion(db, location, service, CLUSTER, writer)
        (instant,) = db.execute("SELECT max(instant) FROM hudi_timeline('t')").fetchone()
        with hudi_lock(location) as wait_for_service:
            if is_completing:
                writer.execute("ROLLBACK")
                wait_for_service()
            private_cluster.crash()
        private_cluster.start()
        db = private_cluster.connect()
        both(db, "UPDATE {} SET n = n + 1")
        assert present(db) == present(db, "heap")
        assert call(db) == [] and list(location.rglob(f"*{instant}*")) == []
        assert_sound(db)
        both(db, "UPDATE {} SET n = -n")


@pytest.fixture(scope="module")
def eager():
    settings = EAGER | {"hudi_fdw.cluster_after_files": "4", "hudi_fdw.cluster_after_percent": "25"}
    with throwaway_cluster(settings) as running:
        yield running


@pytest.fixture
def worked(eager):
    with eager.connect() as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS hudi_fdw; DROP TABLE IF EXISTS t, heap")
        yield db


def test_a_stream_of_small_commits_levels_off(eager, worked):
    """Each insert makes a file group, since the update has given the last one a log."""
    db, chance = worked, random.Random(1)
    location = create(
        db, eager.new_folder(), ", table_type = 'mor', retain_for = 'infinity'", rows=2
    )
    for key in range(2, 102):
        both(db, f"INSERT INTO {{}} VALUES ({2 * key}, 0, 0)")
        both(db, f"UPDATE {{}} SET n = n + 1 WHERE id IN ({2 * key}, {2 * chance.randrange(key)})")
    groups = "SELECT count(DISTINCT file_id) FROM hudi_files('t')"
    wait_for(lambda: db.execute(groups).fetchone()[0] <= 12)

    # By size tiers, a row is rewritten about once for each doubling.
    assert 0 < sum(clusterings(db)) <= 100 * 8
    assert present(db) == present(db, "heap")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert max(location.glob(".hoodie/.hudi_fdw/index/*.state")).stat().st_size < 4000


def test_workers_sort_a_partition_when_enough_of_it_is_new(eager, worked):
    db = worked
    create(db, eager.new_folder(), ", cluster_by = 'n', page_rows = 10")
    wait_for(lambda: clusterings(db) == [300])
    both(db, "INSERT INTO {} SELECT i, 0, -i FROM generate_series(1001, 1020) i")
    both(db, "INSERT INTO {} SELECT i, 1, -i FROM generate_series(1001, 1060) i")
    wait_for(lambda: len(clusterings(db)) > 1)
    assert clusterings(db) == [300, 210] and is_sorted(db, 1)
    assert_sound(db)
