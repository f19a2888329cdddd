"""Where tests keep their tables: in local folders, or under `pytest --s3` in a bucket."""

import itertools
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from bucket_path import BucketPath
from object_store import BUCKET, KEYS, REGION, running_store
from store_proxy import random_faults, running_proxy

FAULT_SHARE = 0.01

numbers = itertools.count()
store = proxy = None


@contextmanager
def in_bucket():
    """Servers reach it through a proxy that delays, drops and throttles some of their requests."""
    global store, proxy
    with running_store() as store, running_proxy(store.port) as proxy:
        # A library that is handed a bare s3:// path must not look for it at Amazon's.
        os.environ["AWS_ENDPOINT_URL"] = store.endpoint
        proxy.rule = random_faults(1, FAULT_SHARE)
        yield


def new_lake(cluster):
    return BucketPath(f"{BUCKET}/{next(numbers)}", store) if store else cluster.new_folder()


def path_of(location):
    key = location.removeprefix("s3://")
    return BucketPath(key, store) if key != location else Path(location)


def remove_tree(folder):
    store.files.delete_dir(folder.key) if store else shutil.rmtree(folder)


def create_extension(connection):
    """For a bucket, another server takes the name of the built-in one, which has no options."""
    connection.execute("CREATE EXTENSION hudi_fdw")
    if store:
        connection.execute(
            "ALTER SERVER hudi RENAME TO local; CREATE SERVER hudi FOREIGN DATA WRAPPER hudi_fdw"
            f" OPTIONS (root 's3://{BUCKET}', endpoint '{proxy.endpoint}', region '{REGION}');"
            f" CREATE USER MAPPING FOR PUBLIC SERVER hudi OPTIONS ({KEYS})"
        )
