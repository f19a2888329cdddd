"""Another engine's writes to a version 6 table, one step at a time and without Spark."""

import json
import os
import shutil
import time

from feeds import latest
from other_engine import new_instant


class ForeignWrite:
    """Runs statements on a copy of the table, named t, and brings their commit over in steps."""

    def __init__(self, cluster, db, location, statements):
        self.cluster = cluster
        self.location = location
        self.copy = cluster.new_folder() / "t"
        shutil.copytree(location, self.copy, ignore=shutil.ignore_patterns("lock", "pending"))
        cluster.hand_over(self.copy)
        db.execute("CREATE SCHEMA other; SET search_path = other, public")
        db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{self.copy}')")
        db.execute(statements)
        db.execute("RESET search_path; DROP SCHEMA other CASCADE")
        self.completed = max(self.copy.glob(".hoodie/*commit"))
        self.instant = self.completed.stem

    def write_to_copy(self, cluster, db, location, table, statements):
        """In place of __init__(), for a copy of any type and version, which has that name."""
        self.cluster, self.location, self.copy = cluster, location, cluster.new_folder() / "t"
        shutil.copytree(location, self.copy)
        cluster.hand_over(self.copy)
        db.execute(f"CREATE TABLE {table} () USING hudi WITH (location = '{self.copy}')")
        db.execute(statements)
        self.instant = latest(db, table)
        db.execute(f"DROP TABLE {table}")

    def bring(self, pattern):
        for path in self.copy.glob(pattern):
            target = self.location / path.relative_to(self.copy)
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        self.cluster.hand_over(self.location)
        return self

    def request(self):
        return self.bring(f".hoodie/{self.instant}.*requested")

    def begin(self):
        self.request().bring(f".hoodie/{self.instant}.*inflight")
        return self.bring(f"**/*_{self.instant}.parquet").bring("**/.hoodie_partition_metadata")

    def complete(self):
        metadata = json.loads(self.completed.read_text())
        metadata["extraMetadata"] = {"schema": metadata["extraMetadata"]["schema"]}
        self.completed.write_text(json.dumps(metadata))
        return self.begin().bring(f".hoodie/{self.completed.name}")


class LateWrite(ForeignWrite):
    """The same for any table version, with a completion time that is drawn at the end."""

    def __init__(self, cluster, db, location, statements):
        self.write_to_copy(cluster, db, location, "late", statements)
        self.bring(f"**/{self.instant}.commit.requested").bring(f"**/{self.instant}.inflight")
        self.bring(f"*/*_{self.instant}.parquet").bring("**/.hoodie_partition_metadata")

    def complete(self):
        (completed,) = self.copy.glob(f".hoodie/**/{self.instant}*.commit")
        suffix = f"_{new_instant()}.commit" if "_" in completed.name else ".commit"
        folder = self.location / completed.parent.relative_to(self.copy)
        shutil.copy(completed, folder / f"{self.instant}{suffix}")
        self.cluster.hand_over(self.location)


class DeadWrite(ForeignWrite):
    """All but the completion of a write to the copy, named dead, for any type and version."""

    def __init__(self, cluster, db, location, statements):
        self.write_to_copy(cluster, db, location, "dead", statements)
        before = set(location.rglob("*"))
        self.bring(f"**/{self.instant}.*requested").bring(f"**/{self.instant}.*inflight")
        self.bring("*/*.parquet").bring("*/.*.log.*")
        self.files = {path for path in set(location.rglob("*")) - before if path.is_file()}
        self.bring("**/.hoodie_partition_metadata")

    def beat(self, seconds_ago):
        heartbeat = self.location / ".hoodie/.heartbeat" / self.instant
        heartbeat.parent.mkdir(exist_ok=True)
        heartbeat.touch()
        os.utime(heartbeat, (time.time() - seconds_ago,) * 2)
        self.cluster.hand_over(heartbeat.parent)
        self.files.add(heartbeat)
        return self

    def remains(self):
        return {path for path in self.files if path.exists()}


def archive(location, keep):
    """Moves all but the last commits off the timeline."""
    folder = location / ".hoodie"
    (folder / "archived").mkdir(exist_ok=True)
    for commit in sorted(folder.glob("*commit"))[:-keep]:
        for path in folder.glob(f"{commit.stem}.*"):
            path.rename(folder / "archived" / path.name)
