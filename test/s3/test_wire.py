"""What goes over the wire: conditions, lost replies, parts, ranges, the lock and the cache."""

import io
import json
import os
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from judges import assert_readers_agree, live_files
from lakes import path_of
from object_store import BUCKET
from store_proxy import first_of_each
from twinned import Twinned, each_kind
from waiting import wait_for

LOCK = ".hoodie/.locks/table_lock.json"
CACHE = "data/base/pgsql_tmp/pgsql_tmp.hudi_fdw.blocks"


def is_for_base_file(request):
    return ".parquet" in request.target


def create_large_table(db, lake):
    """One file of 50 MB, in twelve row groups."""
    rows = "SELECT i, 0, 0, string_agg(md5(i || '.' || j), '') FROM generate_series(0, 11999) i,"
    columns = "(id int PRIMARY KEY, n int, p int, s text)"
    db.execute(
        f"""
        SET hudi_fdw.row_group_rows = 1000;
        CREATE TABLE heap {columns};
        INSERT INTO heap {rows} generate_series(1, 128) j GROUP BY i ORDER BY i;
        CREATE TABLE t {columns} USING hudi
            WITH (location = '{lake}/t', max_file_size = '128MB', compression = 'none');
        INSERT INTO t TABLE heap
        """
    )


@each_kind
def test_every_write_may_land_and_lose_its_reply(db, lake, proxy, kind, version):
    table = Twinned(db, lake, kind, version)
    proxy.rule = first_of_each("lose_reply", lambda request: request.method not in ("GET", "HEAD"))
    table.update()
    table.write("INSERT INTO {} VALUES (100, 0, 7)")
    assert sum(request.fault is not None for request in proxy.requests) > 20
    assert len(table.instants()) == 3
    assert json.loads((table.location / LOCK).read_text())["expired"]
    table.assert_sound()


def test_a_store_that_ignores_conditions_is_only_read(db, connect, lake, proxy):
    table = Twinned(db, lake)
    before = table.location.rglob("*")
    for ignored in ("if-none-match", "if-match"):
        proxy.rule = lambda request, name=ignored: "ignore_condition" * (name in request.headers)
        session = connect()
        with pytest.raises(errors.FeatureNotSupported, match="ignores the conditions"):
            session.execute("UPDATE t SET n = 5")
        assert table.rows("t", session) == table.rows()
    assert table.location.rglob("*") == before


def test_parts_are_copied_by_the_store_and_repeated_after_late_errors(db, lake, proxy):
    proxy.rule = first_of_each("lose_reply", lambda r: "uploadId" in r.target)
    create_large_table(db, lake)
    size = live_files(db, "t")[0].stat().st_size
    proxy.requests.clear()
    proxy.rule = first_of_each(
        "late_error", lambda r: "x-amz-copy-source" in r.headers or r.method == "POST"
    )
    for name in ("t", "heap"):
        db.execute(f"UPDATE {name} SET n = 1 WHERE id = 11995")

    moved = [request for request in proxy.requests if is_for_base_file(request)]
    assert any("x-amz-copy-source-range" in r.headers and r.fault for r in moved)
    assert sum(request.sent for request in moved) < size / 4
    assert sum(request.received for request in moved) < size / 4
    assert_readers_agree(db, "t", lake / "t", "heap")
    (path,) = live_files(db, "t")
    assert set(pq.read_table(os.fspath(path))["_hoodie_file_name"].to_pylist()) == {path.name}


def test_a_failed_upload_leaves_no_parts_and_no_rows(db, lake, store, proxy):
    proxy.rule = lambda request: "throttle" * ("partNumber=3&" in request.target)
    with pytest.raises(errors.IoError, match="503 SlowDown, in the last of 8 tries"):
        create_large_table(db, lake)
    assert "<Upload>" not in store.request("GET", f"{BUCKET}?uploads=")
    assert any(r.method == "DELETE" and "uploadId" in r.target for r in proxy.requests)
    assert lake.rglob("*") == []


def test_a_scan_fetches_its_column_once_and_survives_a_damaged_cache(db, cluster, lake, proxy):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int, s text) USING hudi"
        f" WITH (location = '{lake}/t');"
        " INSERT INTO t SELECT i, hashint4(i), md5(i::text) FROM generate_series(1, 300000) i"
    )
    expected = db.execute("SELECT sum(hashint4(i)) FROM generate_series(1, 300000) i").fetchall()

    def fetches():
        proxy.requests.clear()
        assert db.execute("SELECT sum(n) FROM t").fetchall() == expected
        return [r.received for r in proxy.requests if r.method == "GET" and is_for_base_file(r)]

    os.truncate(cluster.folder / CACHE, 0)
    cold = fetches()
    assert 4 * 300_000 * 0.9 < sum(cold) < 4 * 300_000 * 1.5 and len(cold) < 20
    assert fetches() == []
    with (cluster.folder / CACHE).open("r+b") as cache:
        for offset in range(5000, cache.seek(0, 2), 16384 * 8 + 4096):
            cache.seek(offset)
            cache.write(b"damage")
    assert fetches() != []


def test_scattered_changes_take_few_requests_from_a_cold_cache(db, cluster, lake, proxy):
    rows = "SELECT i, hashint4(i), md5(i::text) FROM generate_series(1, 300000) i"
    for name, kind in (("heap", ""), ("t", f"USING hudi WITH (location = '{lake}/t')")):
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, n int, s text) {kind}")
        db.execute(f"INSERT INTO {name} {rows}")
    os.truncate(cluster.folder / CACHE, 0)
    proxy.requests.clear()
    for name in ("heap", "t"):
        db.execute(
            f"INSERT INTO {name} AS old SELECT generate_series(1, 300000, 97), 1"
            " ON CONFLICT (id) DO UPDATE SET n = old.n / 2"
        )
    assert sum("range" in request.headers for request in proxy.requests) < 100
    assert_readers_agree(db, "t", lake / "t", "heap")


def test_a_replaced_object_is_not_read_from_the_cache(db, lake, proxy):
    def upload(number):
        content = io.BytesIO()
        pq.write_table(pa.table({"n": [number]}), content)
        (lake / "in/a b+c=é%20&.parquet").write_bytes(content.getvalue())

    upload(1)
    db.execute(
        f"CREATE FOREIGN TABLE f () SERVER hudi OPTIONS (location '{lake}/in', format 'parquet')"
    )
    assert db.execute("TABLE f").fetchall() == [(1,)]
    upload(2)
    assert db.execute("TABLE f").fetchall() == [(2,)]


def test_listings_of_many_pages_and_importing(db, lake, proxy):
    table = Twinned(db, lake)
    for number in range(1100):
        (table.location / f".hoodie/.{number}").write_bytes(b"")
    table.update()
    assert any("continuation-token" in request.target for request in proxy.requests)
    db.execute(f'CREATE SCHEMA i; IMPORT FOREIGN SCHEMA "{lake}" FROM SERVER hudi INTO i')
    assert table.rows("i.t") == table.rows()
    with pytest.raises(errors.InvalidParameterValue, match="is inside the Hudi table"):
        db.execute(f"CREATE TABLE u (n int) USING hudi WITH (location = '{lake}/t/u')")


def test_dropping_removes_a_folder_that_the_extension_chose(db, store, proxy):
    db.execute("CREATE TABLE t USING hudi AS SELECT 1 AS n")
    folder = live_files(db, "t")[0].parent
    db.execute("DROP TABLE t")
    assert not folder.exists()


def test_hudis_lease_is_respected_until_it_runs_out(db, lake, proxy):
    table = Twinned(db, lake)

    def lease(seconds, expired=False):
        end = int((time.time() + seconds) * 1000)
        text = json.dumps({"expired": expired, "validUntil": end, "owner": "another engine"})
        (table.location / LOCK).write_bytes(text.encode())
        return text

    held = lease(300)
    with pytest.raises(errors.LockNotAvailable):
        db.execute("SET LOCAL lock_timeout = '300ms'; UPDATE t SET n = 9")
    assert (table.location / LOCK).read_text() == held
    for free in ((300, True), (-1, False)):
        lease(*free)
        table.update()
        ours = json.loads((table.location / LOCK).read_text())
        assert ours.keys() == {"expired", "validUntil", "owner"}
        assert ours["expired"] and ours["owner"] != "another engine"
    table.assert_sound()


@pytest.mark.parametrize("version", [6, 9])
@pytest.mark.parametrize("step", ["PUT", "DELETE"])
def test_a_commit_whose_publication_fails_is_whole_and_published_once(
    db, lake, proxy, version, step
):
    table = Twinned(db, lake, version=version)
    ending = ".commit" if step == "PUT" else "/metadata"
    proxy.rule = lambda r: "throttle" * (r.method == step and r.target.endswith(ending))
    table.update()
    assert table.rows("t") == table.rows()
    proxy.rule = lambda request: None
    table.update()
    assert len(table.timeline.glob("*.commit")) == 3
    table.assert_sound()


def test_a_hanging_request_times_out_or_is_cancelled(db, lake, proxy):
    table = Twinned(db, lake)
    proxy.rule = first_of_each("hang", is_for_base_file)
    db.execute("SET hudi_fdw.s3_timeout = 1")
    assert db.execute("SELECT n FROM t WHERE id = 1").fetchall() == [(0,)]

    def cancel():
        wait_for(lambda: proxy.requests)
        db.cancel()

    db.execute("RESET hudi_fdw.s3_timeout")
    proxy.requests.clear()
    proxy.rule = lambda request: "hang"
    threading.Thread(target=cancel).start()
    with pytest.raises(errors.QueryCanceled):
        db.execute("TABLE t")
    assert len(proxy.requests) == 1
    proxy.rule = lambda request: None
    table.assert_sound()


@pytest.mark.parametrize("keeps_versions", [False, True])
def test_erasing_clears_the_cache_and_warns_of_versions(db, cluster, store, proxy, keeps_versions):
    location, secret = path_of(f"s3://erased-{keeps_versions:d}/t"), b"forget me"
    bucket = location.parent.key
    store.request("PUT", bucket)
    if keeps_versions:
        enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
        store.request("PUT", f"{bucket}?versioning=", enabled)
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, s text) USING hudi"
        f" WITH (location = '{location}', compression = 'none');"
        f" INSERT INTO t VALUES (1, '{secret.decode()}'), (2, 'stays')"
    )
    db.execute("DELETE FROM t WHERE id = 1")
    assert (cluster.folder / CACHE).stat().st_size > 0
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("CALL hudi_erase('t')")

    assert (cluster.folder / CACHE).stat().st_size == 0
    assert not any(secret in path.read_bytes() for path in location.rglob("*") if path.is_file())
    assert any("keeps old versions" in notice for notice in notices) == keeps_versions
    assert db.execute("TABLE t").fetchall() == [(2, "stays")]


def test_a_warm_lookup_makes_three_requests_and_sees_every_commit(db, connect, lake, proxy):
    table, reader = Twinned(db, lake), connect()
    for expected in range(3):
        for _ in range(2):
            proxy.requests.clear()
            assert reader.execute("SELECT n FROM t WHERE id = 0").fetchall() == [(expected,)]
        assert len(proxy.requests) <= 3
        table.update()
