"""Seeded histories that mix writes, backfills and changes of columns, against a heap twin."""

import itertools
import random

import psycopg
import pytest

OPTIONS = [
    "table_version = 6",
    "table_version = 8, index_type = 'bloom'",
    "table_version = 9, buckets = 3",
    "table_version = 6, index_type = 'simple', bloom_columns = 'id'",
]

# A type, a value of it made from the number {0}, and the type that it can widen to.
TYPES = {
    "smallint": ("{0} % 100", "int"),
    "int": ("nullif({0}, 7)", "bigint"),
    "bigint": ("{0} * 5000000000", "numeric(25,1)"),
    "numeric(25,1)": ("{0} / 2.0", "numeric(30,4)"),
    "numeric(30,4)": ("{0} / 7.0", None),
    "real": ("{0} / 3.0", "float8"),
    "float8": ("{0} / 9.0", None),
    "varchar(9)": ("'v' || {0} % 5", "text"),
    "text": ("repeat('t', {0} % 9)", None),
    "int[]": ("ARRAY[{0}, NULL]", "bigint[]"),
    "bigint[]": ("array_fill({0}, ARRAY[{0} % 3])", None),
}


class History:
    def __init__(self, db, seed):
        self.db = db
        self.random = random.Random(seed)
        self.log = []
        self.succeeded = set()

    def run(self, statement):
        """It may fail, if it does so on both tables alike."""
        self.log.append(statement)
        outcomes = []
        for table in ("heap", "t"):
            try:
                with self.db.transaction():
                    result = self.db.execute(statement.replace("$t", table))
                    rows = result.description and sorted(map(repr, result))
                    outcomes.append((result.rowcount, rows))
                    self.succeeded.add(statement.split()[0])
            except psycopg.Error as error:
                outcomes.append(error.sqlstate)
        assert outcomes[0] == outcomes[1], "\n".join(self.log[-40:])

    def columns(self):
        names = {"integer": "int", "double precision": "float8", "integer[]": "int[]"}
        names["character varying(9)"] = "varchar(9)"
        found = self.db.execute("""
            SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = 'heap'::regclass AND attnum > 2 AND NOT attisdropped ORDER BY attnum
        """)
        return {name: names.get(kind, kind) for name, kind in found}

    def statement(self):
        rng, columns = self.random, self.columns()
        name, part, low = rng.choice("abcd"), rng.randrange(4), rng.randrange(300)
        kind = columns.get(name) or rng.choice(list(TYPES))
        value, wider = TYPES[kind]
        values = "".join(f", {TYPES[each][0].format('i')}" for each in columns.values())
        rows = f"SELECT i, i % 4{values} FROM generate_series({low}, {low + rng.randrange(90)}) i"
        choices = {
            f"INSERT INTO $t {rows} ON CONFLICT DO NOTHING": 4,
            f"INSERT INTO $t {rows} ON CONFLICT (id) DO UPDATE SET part = {part}": 2,
            f"INSERT INTO $t {rows}": 1,
            f"UPDATE $t SET {name} = {value.format('id::int')} WHERE id % 7 = {part}": 3,
            f"DELETE FROM $t WHERE id BETWEEN {low} AND {low + 20}": 1,
            f"DELETE FROM $t WHERE part = {part}": 2,
            f"ALTER TABLE $t ADD {name} {kind}": 2,
            f"ALTER TABLE $t ADD {name} {kind} DEFAULT {value.format(low)}": 2,
            f"ALTER TABLE $t DROP {name}": 1,
            f"ALTER TABLE $t ALTER {name} TYPE {wider or kind}": 2,
            "ALTER TABLE $t ALTER id TYPE bigint": 0.2,
            "TRUNCATE $t": 0.2,
        }
        return rng.choices(list(choices), list(choices.values()))[0]

    def compare(self):
        self.run("SELECT * FROM $t")
        self.run(f"SELECT * FROM $t WHERE id IN {tuple(self.random.sample(range(300), 9))}")

    def block(self, depth):
        rolls_back = self.random.random() < 0.2
        self.log.append("BEGIN")
        with self.db.transaction(force_rollback=rolls_back):
            for _ in range(self.random.randrange(1, 5)):
                if depth < 2 and self.random.random() < 0.2:
                    self.block(depth + 1)
                else:
                    self.run(self.statement())
                self.compare()
        self.log.append("ROLLBACK" if rolls_back else "COMMIT")


@pytest.mark.parametrize(("options", "seed"), list(zip(itertools.cycle(OPTIONS), range(8))))
def test_random_histories(db, lake, options, seed):
    db.execute("SET hudi_fdw.row_group_rows = 32")
    db.execute("CREATE TABLE heap (id int PRIMARY KEY, part int, a int)")
    db.execute(f"""
        CREATE TABLE t (LIKE heap INCLUDING ALL) USING hudi
        WITH (location = '{lake}/t', partition_by = 'part', page_rows = 8, {options})
    """)
    history = History(db, seed)
    for _ in range(30):
        history.block(0)
        history.compare()
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert history.succeeded >= {"INSERT", "UPDATE", "DELETE", "ALTER"}
