"""Changes of schema and backfills, made by one engine and followed by the other."""

import pytest

from judges import difference
from shared_table import keep_version

ROWS = """
    SELECT CAST(i AS int) AS id, CAST(i AS int) AS n, CAST(i / 4.0 AS decimal(6,2)) AS price,
           concat('note', i) AS note, CAST(0 AS bigint) AS turn, concat('p', i % 3) AS part
"""


class Table:
    """A Hudi table that both engines use, and a heap table with the rows that it should hold."""

    def __init__(self, db, spark, location, version, begun_by):
        self.db, self.spark, self.location = db, spark, location
        self.options = keep_version(version) | {
            "hoodie.table.name": "t",
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.partitionpath.field": "part",
            "hoodie.datasource.write.precombine.field": "turn",
        }
        db.execute(f"CREATE TABLE heap AS {ROWS} FROM generate_series(1, 90) i")
        if begun_by == "spark":
            self.spark_writes(f"{ROWS} FROM range(1, 91) AS r (i)")
            db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}')")
        else:
            db.execute(f"""
                CREATE TABLE t USING hudi WITH (location = '{location}', record_key = 'id',
                    partition_by = 'part', table_version = {version}) AS TABLE heap
            """)

    def run(self, statement):
        for table in ("heap", "t"):
            self.db.execute(statement.format(t=table))

    def spark_writes(self, query, operation="upsert"):
        options = self.options | {"hoodie.datasource.write.operation": operation}
        self.spark.write(self.location, query, options)

    def spark_rows(self):
        return self.spark.view(self.location)

    def columns(self):
        return [column.name for column in self.db.execute("TABLE heap").description]

    def spark_sets(self, column, value, where):
        outputs = (f"{value} AS {name}" if name == column else name for name in self.columns())
        self.spark_writes(f"SELECT {', '.join(outputs)} FROM {self.spark_rows()} WHERE {where}")
        self.db.execute(f"UPDATE heap SET {column} = {value} WHERE {where}")

    def check(self):
        view = self.spark_rows()
        names = {row[0] for row in self.spark.sql(f"DESCRIBE {view}")}
        assert {name for name in names if name[0] != "_"} == set(self.columns())
        query = f"SELECT {', '.join(self.columns())} FROM "
        expected = self.db.execute(query + "heap").fetchall()
        assert not difference(expected, self.db.execute(query + "t"))
        assert not difference(expected, self.spark.sql(query + view))
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.fixture(
    params=[
        (6, "old_spark", "spark"),
        (6, "spark", "postgres"),
        (8, "spark", "postgres"),
        (9, "spark", "spark"),
    ],
    ids=lambda case: "-".join(map(str, case)),
)
def table(request, db, lake):
    version, engine, begun_by = request.param
    return Table(db, request.getfixturevalue(engine), lake / "t", version, begun_by)


def test_spark_follows_our_changes_of_schema(table):
    table.run("ALTER TABLE {t} ADD COLUMN extra text")
    table.check()
    table.run("UPDATE {t} SET extra = 'ours' WHERE id = 1")
    table.spark_sets("extra", "'theirs'", "id IN (2, 4)")
    table.check()
    table.run("""
        ALTER TABLE {t} ADD COLUMN score int NOT NULL DEFAULT 7, DROP COLUMN note,
            ALTER id TYPE bigint, ALTER n TYPE bigint, ALTER price TYPE numeric(22,4)
    """)
    table.check()
    table.spark_sets("n", "5000000000", "id < 9")
    table.run("ALTER TABLE {t} ADD COLUMN note date")
    table.run("UPDATE {t} SET note = '2026-01-01' WHERE id < 3")
    table.check()


def test_we_follow_sparks_changes_of_schema(table):
    table.spark_writes(f"""
        SELECT id, CAST(n AS bigint) AS n, price, note, turn, part,
               CASE WHEN id > 0 THEN 'theirs' END AS extra
        FROM {table.spark_rows()} WHERE part = 'p1'
    """)
    table.db.execute("""
        ALTER TABLE heap ADD COLUMN extra text, ALTER n TYPE bigint;
        UPDATE heap SET extra = 'theirs' WHERE part = 'p1';
        ALTER TABLE t ALTER n TYPE bigint
    """)

    # The new column is not declared yet, and files of two partitions predate both changes.
    table.run("UPDATE {t} SET n = 5000000000 WHERE id < 7")
    table.run("UPDATE {t} SET id = id + 100, part = 'p0' WHERE id = 10")
    table.run("INSERT INTO {t} VALUES (200, 1, 1, 'new', 0, 'p1'), (201, 1, 1, 'new', 0, 'p9')")
    table.db.execute("ALTER TABLE t ADD COLUMN extra text")
    table.check()
    table.spark_sets("extra", "'again'", "id IN (2, 201)")
    table.check()


def test_partitions_are_deleted_and_overwritten_by_either_side(table):
    table.run("DELETE FROM {t} WHERE part = 'p0'")
    table.check()
    with table.db.transaction():
        table.run("DELETE FROM {t} WHERE part = 'p1'")
        table.run(f"""
            INSERT INTO {{t}} (id, n, price, note, turn, part)
            {ROWS} FROM generate_series(1, 200) i WHERE i % 3 = 1
        """)
    actions = table.db.execute("SELECT action FROM hudi_timeline('t') ORDER BY instant")
    assert [action for (action,) in actions] == ["commit", "replacecommit", "replacecommit"]
    table.spark_sets("note", "'theirs'", "id < 9")
    table.check()
    table.spark_writes(f"{ROWS} FROM range(1, 30) AS r (i) WHERE i % 3 <> 1", "insert_overwrite")
    table.db.execute(f"""
        DELETE FROM heap WHERE part <> 'p1';
        INSERT INTO heap {ROWS} FROM generate_series(1, 29) i WHERE i % 3 <> 1
    """)
    table.run("UPDATE {t} SET n = 0 WHERE id IN (2, 3, 4, 50)")
    table.check()
