"""Random statements on a table t, beside a heap table `staged` with the same columns.

No outcome may depend on the order in which a table's rows are visited. So a source has each key
once, unless the repeat is the point, and a statement can go wrong in at most one way.
"""

from dataclasses import dataclass

from twin_tables import RANK, quoted


@dataclass(frozen=True)
class Statement:
    sql: str
    copy_rows: list | None = None
    # What the heap runs in its place, where it has no such behaviour of its own.
    heap_sql: str | None = None
    counts_agree: bool = True


def listed(items):
    return ", ".join(items)


def names(columns, prefix=""):
    return listed(prefix + column.name for column in columns)


class Statements:
    def __init__(self, shape, random, server_version=150000):
        self.server_version = server_version
        self.shape = shape
        self.random = random
        self.keys_used = 0
        self.recent_keys = [0]
        self.same_key = " AND ".join(f"t.{c.name} = s.{c.name}" for c in shape.key)

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    # Keys, by number.

    def new_keys(self, count):
        self.keys_used += count
        numbers = list(range(self.keys_used - count, self.keys_used))
        if self.chance(0.5):
            self.random.shuffle(numbers)
        self.recent_keys = (self.recent_keys + numbers[:3])[-12:]
        return numbers

    def old_key(self):
        """Often one that was just touched, so that changes pile up on a row in a transaction."""
        if self.chance(0.35):
            return self.random.choice(self.recent_keys)
        oldest = max(0, self.keys_used - 3 * self.shape.bulk_rows)
        number = self.random.randrange(oldest, self.keys_used)
        self.recent_keys = [*self.recent_keys[-11:], number]
        return number

    def old_keys(self, count):
        return list(dict.fromkeys(self.old_key() for _ in range(count)))

    def batch_size(self):
        return self.one_of(1, 1, 2, 3, 5, 8, 30)

    def mixed_keys(self, count=None):
        count = count or self.batch_size()
        numbers = self.old_keys(count) + self.new_keys(self.random.randint(0, count // 2 + 1))
        self.random.shuffle(numbers)
        return numbers

    def key_literals(self, number):
        return listed(column.literal(column.value(number)) for column in self.shape.key)

    # Rows and expressions.

    def rows(self, numbers):
        return [
            [column.value(number) for column in self.shape.key]
            + [column.value(self.random) for column in self.shape.values]
            for number in numbers
        ]

    def row_literals(self, row):
        return listed(c.literal(value) for c, value in zip(self.shape.columns, row, strict=True))

    def values(self, rows):
        return "VALUES " + listed(f"({self.row_literals(row)})" for row in rows)

    def source(self, rows=None):
        """Something named s to select from."""
        if rows is None and self.chance(0.25):
            return "staged AS s"
        rows = rows or self.rows(self.mixed_keys())
        return f"({self.values(rows)}) AS s ({names(self.shape.columns)})"

    def comparison(self):
        column = self.random.choice([c for c in self.shape.columns if c.comparable])

        def operand():
            seed = self.old_key() if column in self.shape.key else self.random
            return column.literal(column.value(seed))

        operator = self.one_of("=", "=", "<", "<=", ">", ">=", "<>")
        return self.one_of(
            f"t.{column.name} {operator} {operand()}",
            f"{operand()} {operator} t.{column.name}",
            f"t.{column.name} BETWEEN SYMMETRIC {operand()} AND {operand()}",
            f"t.{column.name} {self.one_of('IN', 'NOT IN')} ({operand()}, {operand()})",
            f"t.{column.name} IS {self.one_of('NULL', 'NOT NULL')}",
        )

    def rank_comparison(self):
        """With operands of other types, some of which no integer equals."""
        number = self.random.randrange(100)
        operand = self.one_of(f"{number}::int2", f"{number}::int8", f"{number}.5", "5000000000")
        return f"t.rank {self.one_of('=', '<', '>=')} {operand}"

    def predicate(self):
        first = self.rank_comparison() if self.chance(0.15) else self.comparison()
        second = self.comparison()
        return self.one_of(
            first, first, f"{first} AND {second}", f"({first} OR {second})", f"NOT ({first})"
        )

    def few_rows(self):
        """A condition that only a small part of the table meets."""
        key = names(self.shape.key, "t.")
        start = self.old_key()
        several = listed(f"({self.key_literals(n)})" for n in self.old_keys(self.batch_size()))
        by_key = f"({key}) = ({self.key_literals(start)})"
        last = self.shape.key[-1]
        low, high = (last.literal(last.value(n)) for n in (start, start + 10))
        first_rows = f"SELECT {key} FROM t WHERE {self.predicate()} ORDER BY {key} LIMIT 9"
        return self.one_of(
            by_key,
            by_key,
            f"{by_key} AND {self.predicate()}",
            f"({key}) IN ({several})",
            f"({key}) IN ({first_rows})",
            f"t.{last.name} BETWEEN {low} AND {high} AND t.rank % 3 = 0",
            f"{self.predicate()} AND t.rank % 16 = {self.random.randrange(16)}",
            f"EXISTS (SELECT FROM staged s WHERE {self.same_key} AND s.rank < 10)",
        )

    def assignment(self, column, source):
        old = f"t.{column.name}"
        choices = [column.literal(column.value(self.random)), column.changed.format(old), old]
        if source:
            new = f"{source}.{column.name}"
            choices += [new, new, new, f"coalesce({old}, {new})"]
            choices.append(f"CASE WHEN {source}.rank > t.rank THEN {new} ELSE {old} END")
        if column is RANK:
            choices += ["DEFAULT", f"(SELECT count(*) % 100 FROM t WHERE {self.predicate()})"]
        return f"{column.name} = {self.random.choice(choices)}"

    def assignments(self, source=None):
        count = self.one_of(1, 1, 2, 3, len(self.shape.values))
        columns = self.random.sample(self.shape.values, count)
        return listed(self.assignment(column, source) for column in columns)

    def outputs(self):
        some = names(self.random.sample(self.shape.columns, 2), "t.")
        return self.one_of("t.*", some, some, "t", "t.rank + 1")

    def returning(self):
        if self.server_version >= 180000 and self.chance(0.3):
            some = names(self.random.sample(self.shape.columns, 2), self.one_of("old.", "new."))
            return f" RETURNING {self.one_of('old.*', 'old, new', some)}"
        return f" RETURNING {self.outputs()}" if self.chance(0.4) else ""

    # Statements.

    def upsert_clause(self):
        everything = listed(f"{c.name} = excluded.{c.name}" for c in self.shape.values)
        return f"ON CONFLICT ({self.shape.key_list}) DO UPDATE SET {everything}"

    def heap_upsert(self, rows, returning=""):
        """What on_duplicate = 'upsert' means: the greatest rank wins, and of equals the latest."""
        if not self.shape.upserts:
            return None
        width = len(self.shape.key)
        winners = {tuple(row[:width]): row for row in sorted(rows, key=lambda r: int(r[width]))}
        return (
            f"INSERT INTO t {self.values(winners.values())} {self.upsert_clause()}"
            f" WHERE excluded.rank >= t.rank{returning}"
        )

    def keys_to_insert(self):
        if self.chance(0.7 if self.shape.upserts else 0.3):
            return self.mixed_keys(None if self.shape.upserts else 1)
        return self.new_keys(self.batch_size())

    def insert(self):
        rows, returning = self.rows(self.keys_to_insert()), self.returning()
        body = self.one_of(self.values(rows), f"SELECT * FROM {self.source(rows)}")
        return Statement(
            f"INSERT INTO t {body}{returning}", None, self.heap_upsert(rows, returning)
        )

    def insert_repeated_key(self):
        numbers = self.new_keys(3)
        rows = self.rows(numbers + numbers[:2])
        sql = f"INSERT INTO t {self.values(rows)}"
        return Statement(sql, None, self.heap_upsert(rows), counts_agree=not self.shape.upserts)

    def insert_defaults(self):
        key = self.key_literals(*self.new_keys(1))
        return Statement(f"INSERT INTO t ({self.shape.key_list}) VALUES ({key}){self.returning()}")

    def insert_from_itself(self):
        return Statement(
            f"INSERT INTO t SELECT {self.key_literals(*self.new_keys(1))},"
            f" {names(self.shape.values)} FROM t WHERE {self.few_rows()}"
            f" ORDER BY t::text LIMIT 1{self.returning()}"
        )

    def copy(self):
        rows = self.rows(self.keys_to_insert())
        return Statement("COPY t FROM STDIN", rows, self.heap_upsert(rows), not self.shape.upserts)

    def load(self):
        return Statement("COPY t FROM STDIN", self.rows(self.new_keys(self.shape.bulk_rows)))

    def restage(self):
        rows = self.rows(self.mixed_keys(self.shape.bulk_rows // 4))
        return Statement(f"TRUNCATE staged; INSERT INTO staged {self.values(rows)}")

    def insert_bad_row(self):
        rows = self.rows(self.new_keys(self.batch_size()))
        rank = len(self.shape.key)
        column, value = self.one_of((0, None), (rank, None), (rank, "-1"))
        self.random.choice(rows)[column] = value
        routes = [
            Statement("COPY t FROM STDIN", rows),
            Statement(f"INSERT INTO t {self.values(rows)}"),
        ]
        if self.shape.unique:
            routes.append(Statement(f"INSERT INTO t {self.values(rows)} {self.upsert_clause()}"))
        return self.random.choice(routes)

    def bad_assignment(self):
        """Fails for some rows only, so that the statement may have changed others first."""
        return "rank = " + self.one_of("t.rank - 30", "nullif(t.rank % 3, 0)", "9 / (t.rank % 3)")

    def update_badly(self):
        change = self.bad_assignment()
        upsert = f"ON CONFLICT ({self.shape.key_list}) DO UPDATE SET {change}"
        routes = [
            f"UPDATE t SET {change} WHERE {self.few_rows()}",
            f"INSERT INTO t SELECT * FROM {self.source()} {upsert}",
        ]
        if not self.shape.foreign:
            routes.append(f"{self.merge_head()} WHEN MATCHED THEN UPDATE SET {change}")
        return Statement(self.random.choice(routes))

    def update(self):
        where = self.one_of(*[self.few_rows()] * 6, self.predicate(), self.predicate(), "true")
        return Statement(f"UPDATE t SET {self.assignments()} WHERE {where}{self.returning()}")

    def update_from(self):
        return Statement(
            f"UPDATE t SET {self.assignments('s')} FROM {self.source()}"
            f" WHERE {self.same_key}{self.returning()}"
        )

    def key_assignment(self):
        number = self.old_key() if self.chance(0.4) else self.new_keys(1)[0]
        return f"({self.shape.key_list}) = ROW({self.key_literals(number)})"

    def change_key(self):
        old = self.old_key()
        change = self.key_assignment()
        row = self.rows([old])
        routes = [
            f"UPDATE t SET {change}, {self.assignments()}"
            f" WHERE ({self.shape.key_list}) = ({self.key_literals(old)}){self.returning()}",
            f"INSERT INTO t {self.values(row)} ON CONFLICT ({self.shape.key_list})"
            f" DO UPDATE SET {change}{self.returning()}",
        ]
        if not self.shape.foreign:
            routes.append(f"{self.merge_head(row)} WHEN MATCHED THEN UPDATE SET {change}")
        return Statement(self.random.choice(routes))

    def change_many_keys(self):
        olds = self.old_keys(self.batch_size())
        pairs = zip(olds, self.new_keys(len(olds)), strict=True)
        moves = listed(f"({self.key_literals(a)}, {self.key_literals(b)})" for a, b in pairs)
        key, new_key = self.shape.key_list, names(self.shape.key, "new_")
        return Statement(
            f"UPDATE t SET ({key}) = ROW({new_key}) FROM (VALUES {moves}) AS s ({key}, {new_key})"
            f" WHERE {self.same_key}{self.returning()}"
        )

    def delete(self):
        where = self.predicate() if self.chance(0.05) else self.few_rows()
        return Statement(f"DELETE FROM t WHERE {where}{self.returning()}")

    def delete_using(self):
        where = f"{self.same_key} AND s.rank < 50"
        return Statement(f"DELETE FROM t USING {self.source()} WHERE {where}{self.returning()}")

    def truncate(self):
        return Statement("TRUNCATE t")

    def rows_perhaps_repeated(self):
        if not self.chance(0.12):
            return None
        rows = self.rows(self.mixed_keys())
        return [*rows, self.random.choice(rows)]

    def on_conflict(self):
        target = f"({self.shape.key_list})"
        update = f"{target} DO UPDATE SET {self.assignments('excluded')}"
        action = self.one_of(
            "DO NOTHING",
            f"{target} DO NOTHING",
            update,
            update,
            f"{update} WHERE excluded.rank > t.rank",
            f"{update} WHERE {self.predicate()}",
        )
        source = self.source(self.rows_perhaps_repeated())
        return Statement(
            f"INSERT INTO t SELECT * FROM {source} ON CONFLICT {action}{self.returning()}"
        )

    def merge_head(self, rows=None):
        return f"MERGE INTO t USING {self.source(rows)} ON {self.same_key}"

    def merge_clauses(self, kind, conditions, actions):
        """Only the last clause of a kind may lack a condition."""
        count = self.random.randint(0, 3)
        guards = [f" AND {self.random.choice(conditions)}" for _ in range(count)]
        if guards and self.chance(0.7):
            guards[-1] = ""
        return [f"WHEN {kind}{guard} THEN {self.random.choice(actions)}" for guard in guards]

    def merge(self):
        updates = [f"UPDATE SET {self.assignments('s')}" for _ in range(3)]
        insert_all = f"INSERT VALUES ({names(self.shape.columns, 's.')})"
        insert_key = f"INSERT ({self.shape.key_list}) VALUES ({names(self.shape.key, 's.')})"
        clauses = self.merge_clauses(
            "MATCHED",
            ["s.rank > t.rank", "s.rank % 3 = 0", self.predicate()],
            [*updates, "DELETE", "DO NOTHING"],
        ) + self.merge_clauses(
            "NOT MATCHED",
            ["s.rank < 50", "s.rank % 2 = 0"],
            [insert_all, insert_all, insert_key, "DO NOTHING"],
        )
        head = self.merge_head(self.rows_perhaps_repeated())
        clauses = clauses or ["WHEN MATCHED THEN DELETE"]
        if self.server_version >= 170000:
            clauses += self.merge_clauses_since_17()
        return Statement(" ".join([head, *clauses]))

    def merge_clauses_since_17(self):
        few = f"({self.predicate()}) AND t.rank % 5 = 0"
        action = self.one_of("DELETE", f"UPDATE SET {self.assignments()}")
        clauses = (
            [f"WHEN NOT MATCHED BY SOURCE AND {few} THEN {action}"] if self.chance(0.5) else []
        )
        returning = self.returning()
        return [*clauses, returning and f"{returning}, merge_action(), s.rank"]

    def merge_on_other_columns(self):
        ranks = listed(f"({rank})" for rank in self.random.sample(range(110), 3))
        return Statement(
            f"MERGE INTO t USING (VALUES {ranks}) AS s (rank) ON t.rank = s.rank"
            f" WHEN MATCHED AND {self.predicate()} THEN UPDATE SET {self.assignments()}"
            " WHEN MATCHED AND s.rank % 4 = 0 THEN DELETE"
        )

    def with_queries(self):
        """The outer query must not see what its own WITH queries write."""
        key, few = self.shape.key_list, self.few_rows()
        update = f"UPDATE t SET {self.assignments('s')} FROM s WHERE {self.same_key} RETURNING t.*"
        source = f"s AS (SELECT * FROM {self.source()})"
        upsert = f"INSERT INTO t TABLE s {self.upsert_clause()} RETURNING *"
        return Statement(
            self.one_of(
                f"WITH gone AS (DELETE FROM t WHERE {few} RETURNING *)"
                f" TABLE gone UNION ALL SELECT * FROM t WHERE {few}",
                f"WITH {source}, changed AS ({update}) INSERT INTO t SELECT * FROM s"
                f" WHERE ({key}) NOT IN (SELECT {key} FROM changed){self.returning()}",
                f"WITH {source}, written AS ({upsert})"
                f" SELECT s.*, t.rank FROM written s LEFT JOIN t ON {self.same_key}",
                f"WITH {source}, unread AS ({upsert}) SELECT count(*) FROM t",
            )
        )

    def select(self):
        where = self.one_of(self.predicate(), self.few_rows())
        return Statement(
            self.one_of(
                f"SELECT {self.outputs()} FROM t WHERE {self.few_rows()}",
                f"SELECT {names(self.shape.key)}, rank FROM t WHERE {where}",
                f"SELECT count(*) FROM t WHERE {self.predicate()}",
                f"SELECT rank % 5, count(*), sum(rank) FROM t WHERE {where} GROUP BY 1",
            )
        )

    def join(self):
        source = self.source()
        return Statement(
            self.one_of(
                f"SELECT s.rank, {self.outputs()} FROM {source} JOIN t ON {self.same_key}",
                f"SELECT s.rank, t.rank FROM {source} LEFT JOIN t ON {self.same_key}",
                f"SELECT s.rank, (SELECT max(t.rank) FROM t WHERE {self.same_key})"
                f" FROM {self.source(self.rows(self.mixed_keys(3)))}",
                f"SELECT s.rank, t.rank FROM t JOIN t s ON {self.same_key} WHERE {self.few_rows()}",
            )
        )

    def prepared(self):
        """By name, statements whose parameters are a whole row."""
        columns, width = self.shape.columns, len(self.shape.key)
        row = listed(f"${number}" for number in range(1, len(columns) + 1))
        by_key = " AND ".join(f"{c.name} = ${n}" for n, c in enumerate(self.shape.key, start=1))
        prepared = {
            "look_up": f"SELECT * FROM t WHERE {by_key}",
            "count_below": f"SELECT count(*) FROM t WHERE {columns[width + 1].name} < ${width + 2}",
        }
        if not self.shape.upserts:
            prepared["add"] = f"INSERT INTO t VALUES ({row})"
        if self.shape.unique:
            prepared["put"] = f"INSERT INTO t VALUES ({row}) {self.upsert_clause()} RETURNING *"
            prepared["change"] = f"UPDATE t SET rank = ${width + 1} WHERE {by_key}"
            prepared["remove"] = f"DELETE FROM t WHERE {by_key} RETURNING rank"
        if self.shape.unique and not self.shape.foreign:
            prepared["toggle"] = (
                f"MERGE INTO t USING (SELECT) s ON {by_key} WHEN MATCHED THEN DELETE"
                f" WHEN NOT MATCHED THEN INSERT VALUES ({row})"
            )
        return prepared

    def preparations(self):
        types = listed(column.type for column in self.shape.columns)
        return [Statement(f"PREPARE {n} ({types}) AS {sql}") for n, sql in self.prepared().items()]

    def execute(self):
        (row,) = self.rows([self.old_key()])
        return Statement(f"EXECUTE {self.one_of(*self.prepared())} ({listed(map(quoted, row))})")

    def change_plans(self):
        mode = self.one_of("auto", "force_generic_plan", "force_custom_plan")
        method = self.one_of("hashjoin", "mergejoin", "material", "memoize")
        return Statement(
            f"SET plan_cache_mode = {mode}; SET enable_{method} = {self.one_of('on', 'off')}"
        )

    def any(self):
        weights = {
            self.select: 14,
            self.join: 5,
            self.execute: 10,
            self.change_plans: 2,
            self.restage: 1,
            self.insert: 8,
            self.insert_defaults: 1,
            self.insert_from_itself: 1,
            self.insert_repeated_key: 1,
            self.insert_bad_row: 2,
            self.copy: 3,
            self.load: 0.4,
            self.truncate: 0.4,
        }
        if self.shape.unique:
            weights |= {
                self.update: 10,
                self.update_from: 4,
                self.update_badly: 3,
                self.change_key: 4,
                self.change_many_keys: 2,
                self.delete: 6,
                self.delete_using: 2,
                self.on_conflict: 14,
                self.with_queries: 4,
            }
        if self.shape.unique and not self.shape.foreign:
            weights |= {self.merge: 14, self.merge_on_other_columns: 2}
        return self.random.choices(list(weights), list(weights.values()))[0]()
