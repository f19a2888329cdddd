"""A streaming standby of a test's cluster."""

import shutil
from contextlib import contextmanager

from throwaway import Cluster


@contextmanager
def standby_of(primary, without=None):
    """`without` is a pattern for folders that a base backup would leave out."""
    standby = Cluster(primary.new_folder())
    primary.stop()
    data = shutil.copytree(primary.folder / "data", standby.folder / "data")
    primary.start()
    for folder in data.glob(without) if without else []:
        shutil.rmtree(folder)
    (data / "standby.signal").touch()
    (data / "postgresql.auto.conf").write_text(
        f"unix_socket_directories = '{standby.folder}'\n"
        f"primary_conninfo = 'host={primary.folder} port=5432 user=postgres'\n"
        "hot_standby_feedback = on\n"
        "wal_receiver_status_interval = 1\n"
    )
    primary.hand_over(standby.folder)
    standby.start()
    try:
        yield standby
    finally:
        standby.stop()
