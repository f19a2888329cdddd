"""Fixtures for tests that need a server. Cluster's methods are in scripts/throwaway.py."""

import itertools
import os
import shutil
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest

import lakes
from mirroring import LOGICAL, linked, publisher_cluster
from throwaway import throwaway_cluster

CHECKOUT = Path(__file__).resolve().parents[1]

# These clusters meet no power cut, and so need not sync. The timeout turns a hang into a failure.
SETTINGS = {"fsync": "off", "statement_timeout": "120s"}

database_numbers = itertools.count()
role_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--s3", action="store_true", help="keep tables in a bucket of MinIO")


@pytest.fixture(scope="session", autouse=True)
def choose_storage(request):
    with lakes.in_bucket() if request.config.getoption("--s3") else nullcontext():
        yield


@pytest.fixture(scope="session")
def cluster():
    """The cluster that tests share. A test that stops or reconfigures one takes private_cluster."""
    with throwaway_cluster(SETTINGS) as running:
        yield running


@pytest.fixture
def database(cluster):
    """The name of a new database with the extension. The test fails if a backend crashes."""
    name = f"test_{next(database_numbers)}"
    log_start = len(cluster.log())
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
    with cluster.connect(name) as connection:
        lakes.create_extension(connection)
    yield name
    log = cluster.log()[log_start:]
    if "terminating any other active server processes" in log:
        cluster.restart()
        pytest.fail(f"a server process crashed:\n{log[-4000:]}")
    with cluster.connect() as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def connect(cluster, database):
    """Opens further autocommit connections to the test's database: connect(), connect(user=...)."""
    with ExitStack() as stack:

        def open_connection(**options):
            connection = cluster.connect(database, **options)
            stack.callback(connection.close)
            return connection

        yield open_connection


@pytest.fixture
def db(connect):
    """An autocommit superuser connection to the test's database."""
    return connect()


@pytest.fixture
def new_role(db):
    """Makes a role that can log in, and returns its name. It goes with the cluster."""

    def create():
        name = f"role_{next(role_numbers)}"
        db.execute(f"CREATE ROLE {name} LOGIN")
        return name

    return create


@pytest.fixture
def lake(cluster):
    """An empty folder that the server can write. Pass what a test adds to cluster.hand_over()."""
    folder = lakes.new_lake(cluster)
    yield folder
    # A background worker may still be at it. What is left goes with the cluster.
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def private_cluster():
    """A cluster that the test may crash and restart, with the extension in database postgres."""
    with throwaway_cluster(SETTINGS) as running:
        with running.connect() as connection:
            lakes.create_extension(connection)
        yield running


@pytest.fixture(scope="module")
def logical_cluster():
    with throwaway_cluster(LOGICAL) as running:
        yield running


@pytest.fixture(scope="module")
def publisher():
    with publisher_cluster() as running:
        yield running


@pytest.fixture
def local(logical_cluster):
    """A Link, of test/python/mirroring.py, whose source is in the lake's database."""
    with linked(logical_cluster) as link:
        yield link


@pytest.fixture
def remote(logical_cluster, publisher):
    """One whose source is a publication on a second cluster."""
    with linked(logical_cluster, publisher) as link:
        yield link


@pytest.fixture(params=["local", "remote"])
def link(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def shared():
    """The folder of public sample files, which the server may be unable to read."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"the sample files in {folder} are absent")
    return folder
