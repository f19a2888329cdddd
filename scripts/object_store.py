"""A throwaway MinIO on loopback, for tests and benchmarks."""

import hashlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pyarrow import fs

START_SECONDS = 60
ACCESS_KEY, SECRET_KEY, REGION = "TESTKEYID", "test/secret+of=the-store", "eu-test-1"
BUCKET = "lake"
KEYS = f"access_key_id '{ACCESS_KEY}', secret_access_key '{SECRET_KEY}'"

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass
class Store:
    port: int
    scratch: Path

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @cached_property
    def files(self) -> Any:
        return fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=self.endpoint,
        )

    @property
    def hudi_rs_options(self) -> dict[str, str]:
        return {
            "aws_endpoint": self.endpoint,
            "aws_allow_http": "true",
            "aws_region": REGION,
            "aws_access_key_id": ACCESS_KEY,
            "aws_secret_access_key": SECRET_KEY,
        }

    def request(self, method: str, target: str, body: str = "") -> str:
        """For what pyarrow cannot ask. A parameter needs its equals sign."""
        signing = ["--aws-sigv4", f"aws:amz:{REGION}:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        sent = ["--header", f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}"]
        sent += ["--data-binary", body] if method == "PUT" else []
        command = ["curl", "--silent", "--fail", *signing, "--request", method, *sent]
        return subprocess.check_output([*command, f"{self.endpoint}/{target}"], text=True)

    def is_ready(self) -> bool:
        with suppress(OSError), urllib.request.urlopen(f"{self.endpoint}/minio/health/cluster"):
            return True
        return False

    def keys_under(self, folder: str) -> list[str]:
        """Here and below, a key begins with the bucket."""
        found = self.files.get_file_info(fs.FileSelector(folder, recursive=True))
        return [entry.path for entry in found if entry.is_file]

    def download(self, key: str) -> Path:
        copy = Path(tempfile.mkdtemp(dir=self.scratch), Path(key).name)
        with self.files.open_input_stream(key, compression=None) as stream:
            copy.write_bytes(stream.readall())
        return copy


@contextmanager
def running_store() -> Iterator[Store]:
    """Its data is in memory where it can be, since it syncs every object."""
    has_room = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4e9
    in_memory = "/dev/shm" if has_room else None
    with tempfile.TemporaryDirectory(prefix="hudi_fdw.store.", dir=in_memory) as folder:
        store = Store(free_port(), Path(folder))
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": "localhost",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",
        }
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{store.port}"]
        with subprocess.Popen([*command, f"{folder}/data"], env=environment) as server:
            try:
                end = time.monotonic() + START_SECONDS
                while not store.is_ready():
                    if server.poll() is not None or time.monotonic() > end:
                        raise RuntimeError("MinIO did not start")
                    time.sleep(0.1)
                store.request("PUT", BUCKET)
                yield store
            finally:
                server.kill()
