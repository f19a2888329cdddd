"""Physical copies of a test's cluster: a streaming standby, and backups to start as servers."""

import shutil
import subprocess
from contextlib import contextmanager

from throwaway import Cluster


def file_copy(original):
    """Of the stopped server, which is started again."""
    copy = Cluster(original.new_folder())
    original.stop()
    shutil.copytree(original.folder / "data", copy.folder / "data")
    original.start()
    return copy


def base_backup(original):
    copy = Cluster(original.new_folder())
    address = [f"--host={original.folder}", f"--port={original.port}", "--username=postgres"]
    options = [f"--pgdata={copy.folder}/data", "--checkpoint=fast", "--no-sync", "--no-manifest"]
    subprocess.run(["pg_basebackup", *address, *options], check=True)
    return copy


def online_copy(original):
    """As backup tools make one that read the files themselves."""
    copy = Cluster(original.new_folder())
    data = copy.folder / "data"
    with original.connect() as db:
        db.execute("SELECT pg_backup_start('test', fast => true)")
        skipped = shutil.ignore_patterns("postmaster.pid", "pg_wal", "pg_internal.init*")
        shutil.copytree(original.folder / "data", data, ignore=skipped)
        (label,) = db.execute("SELECT labelfile FROM pg_backup_stop()").fetchone()
    (data / "backup_label").write_text(label)
    shutil.copytree(original.folder / "data/pg_wal", data / "pg_wal")
    return copy


@contextmanager
def started(copy, signal=None, **settings):
    """`signal` is "standby" or "recovery"."""
    data = copy.folder / "data"
    settings = {"unix_socket_directories": copy.folder, "archive_mode": "off", **settings}
    if signal:
        (data / f"{signal}.signal").touch()
    (data / "postgresql.auto.conf").write_text(
        "".join(f"{name} = '{value}'\n" for name, value in settings.items())
    )
    copy.hand_over(copy.folder)
    copy.start()
    try:
        yield copy
    finally:
        copy.stop()
        shutil.rmtree(data)


def following(copy, primary):
    return started(
        copy,
        "standby",
        primary_conninfo=f"host={primary.folder} port=5432 user=postgres",
        hot_standby_feedback="on",
        wal_receiver_status_interval=1,
    )


def standby_of(primary, without=None):
    """`without` is a pattern for folders that a base backup would leave out."""
    standby = file_copy(primary)
    for folder in (standby.folder / "data").glob(without) if without else []:
        shutil.rmtree(folder)
    return following(standby, primary)
