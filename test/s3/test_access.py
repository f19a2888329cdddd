"""Reaching a store: addresses, TLS, credentials, who may set them, and the errors."""

import ssl
import subprocess
from unittest.mock import patch

import pytest
from psycopg import errors

from object_store import ACCESS_KEY, KEYS, REGION, SECRET_KEY, free_port
from store_proxy import running_proxy
from throwaway import throwaway_cluster


def create(location, server="other"):
    return (
        f"CREATE TABLE t (id int PRIMARY KEY) USING hudi"
        f" WITH (location = '{location}', server = '{server}')"
    )


def assert_works(db, location):
    db.execute(f"{create(location)}; INSERT INTO t VALUES (1), (2)")
    assert db.execute("SELECT sum(id) FROM t").fetchone() == (3,)


def test_the_bucket_may_be_in_the_host_name(db, lake, proxy, new_server):
    new_server(endpoint=f"http://localhost:{proxy.server_port}/", url_style="VHOST")
    assert_works(db, lake / "t")
    assert {r.headers["host"] for r in proxy.requests} == {f"lake.localhost:{proxy.server_port}"}


def test_certificates_are_verified(db, cluster, lake, store, new_server):
    folder = cluster.new_folder()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with running_proxy(store.port, tls) as secure:
        new_server(endpoint=f"127.0.0.1:{secure.server_port}")
        with pytest.raises(errors.IoError, match=r"certificate of endpoint .* cannot be verified"):
            db.execute(create(lake / "t"))
        assert secure.requests == []
        db.execute(f"ALTER SERVER other OPTIONS (ADD ca_file '{certificate}')")
        assert_works(db, lake / "t")


MISTAKES = {
    "key": ("USER MAPPING FOR PUBLIC SERVER hudi", "SET access_key_id 'NOSUCHKEY'", "28000"),
    "secret": ("USER MAPPING FOR PUBLIC SERVER hudi", "SET secret_access_key 'NOSUCH'", "28000"),
    "token": ("USER MAPPING FOR PUBLIC SERVER hudi", "ADD session_token 'NOSUCHTOKEN'", "28000"),
    "region": ("SERVER hudi", "SET region 'us-west-2'", "22023"),
    "bucket": ("SERVER hudi", "SET root 's3://no-such-bucket'", "3D000"),
    "endpoint": ("SERVER hudi", f"SET endpoint 'http://127.0.0.1:{free_port()}'", "58030"),
}
CAUSES = {
    "28000": "rejects the credentials",
    "22023": f'not in region "us-west-2".*\n.*{REGION}',
    "3D000": "bucket does not exist",
    "58030": "endpoint .* does not answer",
}


@pytest.mark.parametrize(("what", "change", "sqlstate"), MISTAKES.values(), ids=MISTAKES)
def test_each_mistake_has_its_error_and_rolls_back(db, cluster, proxy, what, change, sqlstate):
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; CREATE TABLE heap (id int)")
    with pytest.raises(errors.lookup(sqlstate), match=CAUSES[sqlstate]) as raised:
        db.execute(
            f"INSERT INTO heap VALUES (1); ALTER {what} OPTIONS ({change});"
            " INSERT INTO t VALUES (1)"
        )
    assert not any(secret in str(raised.value) for secret in (ACCESS_KEY, SECRET_KEY, "NOSUCH"))
    assert db.execute("TABLE heap UNION ALL TABLE t").fetchall() == []
    db.execute("INSERT INTO t VALUES (2)")


def test_no_file_plan_or_log_line_has_the_credentials(db, cluster, lake, proxy):
    log_start = len(cluster.log())
    db.execute(f"SET log_min_messages = debug5; {create(lake / 't', 'hudi')}")
    shown = str(db.execute("EXPLAIN (ANALYZE, VERBOSE) INSERT INTO t VALUES (1)").fetchall())
    shown += cluster.log()[log_start:]
    stored = b"".join(path.read_bytes() for path in lake.rglob("*") if path.is_file())
    assert b"PAR1" in stored
    for secret in (ACCESS_KEY, SECRET_KEY):
        assert secret not in shown and secret.encode() not in stored


def test_a_table_uses_its_owners_mapping_within_the_root(db, connect, lake, new_role, new_server):
    owner, reader = new_role(), new_role()
    new_server(root=lake / "allowed")
    db.execute(f"GRANT ALL ON SCHEMA public TO {owner}")
    session = connect(user=owner)
    with pytest.raises(errors.InsufficientPrivilege, match="other"):
        session.execute(create("t"))
    db.execute(f"GRANT USAGE ON FOREIGN SERVER other TO {owner}")
    with pytest.raises(errors.InsufficientPrivilege, match="has no user mapping"):
        session.execute(create("t"))
    session.execute(f"CREATE USER MAPPING FOR {owner} SERVER other OPTIONS ({KEYS})")
    for outside in (lake / "allowed2/t", "../t", lake / "allowed/../t", "/tmp/t"):
        with pytest.raises(errors.InsufficientPrivilege, match="not under the root"):
            session.execute(create(outside))
    assert_works(session, "t")
    assert (lake / "allowed/t/.hoodie/hoodie.properties").exists()
    session.execute(f"GRANT SELECT ON t TO {reader}")
    assert connect(user=reader).execute("SELECT sum(id) FROM t").fetchone() == (3,)


def test_only_privileged_roles_choose_endpoints_and_the_servers_identity(db, connect, new_role):
    role = new_role()
    db.execute(f"GRANT USAGE ON FOREIGN DATA WRAPPER hudi_fdw TO {role}")
    session = connect(user=role)
    server = "CREATE SERVER mine FOREIGN DATA WRAPPER hudi_fdw OPTIONS ({})".format
    endpoint, borrowing = "endpoint 'http://127.0.0.1:1'", "use_process_credentials 'true'"
    for option in (endpoint, "ca_file '/a.pem'", "root 's3://lake'", borrowing):
        with pytest.raises(errors.InsufficientPrivilege):
            session.execute(server(option))
    with pytest.raises(errors.InvalidParameterValue, match="region"):
        session.execute(server("region 'x.localhost/'"))
    db.execute(f"GRANT pg_write_server_files TO {role}")
    with pytest.raises(errors.InsufficientPrivilege, match="superuser"):
        session.execute(server(borrowing))
    session.execute(server(endpoint))


@pytest.mark.parametrize("source", ["environment", "file"])
def test_the_process_lends_its_credentials_only_where_allowed(lake, proxy, cluster, source):
    file = cluster.new_folder() / "credentials"
    file.write_bytes(
        f"\ufeff[ mine ]\r\n# a = b\r\nAWS_Access_Key_Id={ACCESS_KEY} \r\n"
        f"aws_secret_access_key = {SECRET_KEY}\r\n[default]\r\naws_access_key_id = no\r\n".encode()
    )
    variables = {
        "environment": {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY},
        "file": {"AWS_SHARED_CREDENTIALS_FILE": str(file), "AWS_PROFILE": "mine"},
    }
    with (
        patch.dict("os.environ", {"AWS_ACCESS_KEY_ID": ""} | variables[source]),
        throwaway_cluster({}) as own,
        own.connect() as db,
    ):
        db.execute(
            "CREATE EXTENSION hudi_fdw; CREATE SERVER other FOREIGN DATA WRAPPER hudi_fdw"
            f" OPTIONS (endpoint '{proxy.endpoint}', region '{REGION}')"
        )
        with pytest.raises(errors.InsufficientPrivilege, match="has no user mapping"):
            db.execute(create(lake / "t"))
        db.execute("ALTER SERVER other OPTIONS (ADD use_process_credentials 'on')")
        assert_works(db, lake / "t")


def test_a_mapping_without_keys_reads_a_public_bucket(db, public_bucket, new_server):
    bucket = public_bucket("s3:GetObject", "s3:ListBucket")
    db.execute(f"{create(bucket, 'hudi')}; INSERT INTO t VALUES (7)")
    db.execute("DROP TABLE t")
    new_server(keys="")
    db.execute(create(f"s3a://{bucket.key}/"))
    assert db.execute("TABLE t").fetchall() == [(7,)]
    with pytest.raises(errors.InsufficientPrivilege, match="denies access"):
        db.execute("INSERT INTO t VALUES (8)")


def test_a_transaction_keeps_a_location_at_one_endpoint(db, lake, store, new_server):
    new_server(endpoint=store.endpoint)
    db.execute(create(lake / "t", "hudi"))
    db.execute(create(lake / "t").replace("TABLE t", "TABLE again"))
    with pytest.raises(errors.InsufficientPrivilege, match="at another endpoint"):
        db.execute("INSERT INTO t VALUES (1); TABLE again")
    assert db.execute("TABLE t").fetchall() == []
