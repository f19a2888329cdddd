"""A Hudi table beside a heap table that gets the same statements, and its timeline's files."""

import json

import pyarrow.parquet as pq
import pytest

from cdc_reader import log_blocks
from judges import difference
from log_reader import AVRO_BLOCK

each_kind = pytest.mark.parametrize(
    ("kind", "version"), [("cow", 6), ("cow", 9), ("mor", 6), ("mor", 8)]
)


class Twinned:
    """t and heap, with rows of (id, n, p)."""

    def __init__(self, db, lake, kind="cow", version=6, options="retain_commits = 2", more=""):
        self.db, self.kind, self.version = db, kind, version
        self.location = lake / "t"
        self.timeline = self.location / (".hoodie" if version == 6 else ".hoodie/timeline")
        self.archive = self.timeline / ("archived" if version == 6 else "history")
        self.steps = 0
        columns = f"id int PRIMARY KEY, n int, p int{more}"
        db.execute(
            f"CREATE TABLE heap ({columns}); CREATE TABLE t ({columns}) USING hudi WITH"
            f" (location = '{self.location}', partition_by = 'p', table_type = '{kind}',"
            f" table_version = {version}, {options})"
        )
        db.execute("SET hudi_fdw.archive_keep_commits = 1")
        self.write("INSERT INTO {} SELECT i, 0, i % 3 FROM generate_series(0, 29) i")

    def write(self, statement):
        counts = [self.db.execute(statement.format(name)).rowcount for name in ("t", "heap")]
        assert counts[0] == counts[1]

    def update(self, times=1, key=0):
        for _ in range(times):
            self.write(f"UPDATE {{}} SET n = n + 1 WHERE id = {key}")

    def churn(self, rng, times=1):
        for _ in range(times):
            self.steps += 1
            key, fresh = rng.randrange(30), 100 + self.steps * 3
            choices = {
                f"UPDATE {{}} SET n = n + 1 WHERE id % 7 = {key % 7}": 8,
                f"INSERT INTO {{}} SELECT {fresh} + i, 0, i FROM generate_series(0, 2) i": 4,
                f"INSERT INTO {{}} VALUES ({key}, 1, {key % 3}) ON CONFLICT (id)"
                " DO UPDATE SET n = -1": 3,
                f"DELETE FROM {{}} WHERE id = {key}": 3,
                f"DELETE FROM {{}} WHERE p = {key % 3}": 1,
                f"UPDATE {{}} SET p = 3 WHERE id = {key}": 1,
            }
            self.write(rng.choices(list(choices), list(choices.values()))[0])
            if self.kind == "mor" and rng.random() < 0.15:
                self.db.execute("CALL hudi_compact('t')")
            if rng.random() < 0.1:
                self.db.execute("CALL hudi_cluster('t', 'n')")

    def rows(self, name="heap", session=None):
        return sorted((session or self.db).execute(f"TABLE {name}"))

    def instants(self, action="%commit"):
        query = "SELECT instant FROM hudi_timeline('t') WHERE action LIKE %s ORDER BY 1"
        return [instant for (instant,) in self.db.execute(query, [action])]

    def assert_sound(self, session=None):
        wrong = difference(self.rows(), self.rows("t", session))
        assert not wrong, wrong
        problems = (session or self.db).execute("SELECT * FROM hudi_check('t')").fetchall()
        assert not problems, problems

    def archived(self):
        """(instant, action) of each completed entry, as other decoders find them."""
        if self.version == 6:
            return sorted(
                (entry["commitTime"], entry["actionType"])
                for path in self.archive.glob(".commits_.archive.*")
                for block in log_blocks(path, kind=AVRO_BLOCK)
                for entry in block
                if entry["actionState"] == "COMPLETED"
            )
        number = (self.archive / "_version_").read_text()
        files = json.loads((self.archive / f"manifest_{number}").read_text())["files"]
        assert all((self.archive / f["fileName"]).stat().st_size == f["fileLen"] for f in files)
        return sorted(
            (row["instantTime"], row["action"])
            for file in files
            for row in pq.read_table(self.archive / file["fileName"]).to_pylist()
        )
