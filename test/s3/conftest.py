"""Each test has a proxy of its own, which spoils nothing until it is given a rule."""

import json

import pytest

import lakes
from object_store import KEYS, REGION
from store_proxy import running_proxy


@pytest.fixture
def store():
    if not lakes.store:
        pytest.skip("run this with scripts/test --s3")
    return lakes.store


@pytest.fixture
def proxy(store, db):
    with running_proxy(store.port) as running:
        db.execute(f"ALTER SERVER hudi OPTIONS (SET endpoint '{running.endpoint}')")
        yield running


@pytest.fixture
def new_server(db, proxy):
    """Makes the server `other`, with a mapping for the current user unless `keys` is None."""

    def create(keys=KEYS, **options):
        options = {"endpoint": proxy.endpoint, "region": REGION} | options
        listed = ", ".join(f"{name} '{value}'" for name, value in options.items())
        db.execute(f"CREATE SERVER other FOREIGN DATA WRAPPER hudi_fdw OPTIONS ({listed})")
        if keys is not None:
            mapping = f"OPTIONS ({keys})" if keys else ""
            db.execute(f"CREATE USER MAPPING FOR CURRENT_USER SERVER other {mapping}")

    return create


@pytest.fixture
def public_bucket(store, lake):
    """Makes a bucket in which anyone may do these actions."""

    def create(*actions):
        name = f"public-{lake.name}"
        resources = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
        grant = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
        store.request("PUT", name)
        policy = json.dumps({"Version": "2012-10-17", "Statement": [grant]})
        store.request("PUT", f"{name}?policy=", policy)
        return lakes.path_of(f"s3://{name}")

    return create
