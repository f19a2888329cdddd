"""The throwaway cluster of scripts/cluster, for tests and benchmarks written in Python."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

SCRIPT = Path(__file__).resolve().with_name("cluster")

Connection = psycopg.Connection[tuple[Any, ...]]


@dataclass(frozen=True)
class Cluster:
    folder: Path
    port: int = 5432

    def connect(self, database: str = "postgres", user: str = "postgres") -> Connection:
        """An autocommit connection that prepares statements only when asked to."""
        return psycopg.connect(
            host=str(self.folder),
            port=self.port,
            dbname=database,
            user=user,
            autocommit=True,
            prepare_threshold=2**31,
        )

    def new_folder(self) -> Path:
        """An empty folder that the server can write, and that goes with the cluster."""
        folder = Path(tempfile.mkdtemp(prefix="lake", dir=self.folder))
        self.hand_over(folder)
        return folder

    def hand_over(self, path: Path) -> None:
        """Gives a file, or a folder and all it holds, to the user that the server runs as."""
        owner = self.folder.stat()
        for entry in [path, *path.rglob("*")]:
            os.chown(entry, owner.st_uid, owner.st_gid, follow_symlinks=False)

    def log(self) -> str:
        return (self.folder / "server.log").read_text(errors="replace")

    def start(self) -> None:
        self._control("start")

    def stop(self) -> None:
        self._control("stop", "--mode", "fast")

    def crash(self) -> None:
        """Stops without a checkpoint or any cleanup, so that the next start has to recover."""
        self._control("stop", "--mode", "immediate")

    def restart(self) -> None:
        self._control("restart", "--mode", "fast")

    def _control(self, *arguments: str) -> None:
        environment = {**os.environ, "HUDI_CLUSTER": str(self.folder)}
        subprocess.run([SCRIPT, "ctl", *arguments], env=environment, check=True)


@contextmanager
def throwaway_cluster(settings: Mapping[str, str]) -> Iterator[Cluster]:
    """Builds the extension and runs a cluster with it preloaded, and services off unless set."""
    settings = {"hudi_fdw.services": "off", **settings}
    # libpq would let these override the socket's folder.
    for name in ("PGHOSTADDR", "PGSERVICE"):
        os.environ.pop(name, None)
    options = [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
    # The cluster lasts until its standard input closes, so it goes even if this process is killed.
    command = [str(SCRIPT), *options, "run", "sh", "-c", 'echo "$HUDI_CLUSTER"; exec cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout is not None
        folder = run.stdout.readline().strip()
        if not folder:
            raise RuntimeError("the extension did not build, or its cluster did not start")
        yield Cluster(Path(folder), int(settings.get("port", Cluster.port)))
