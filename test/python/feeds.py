"""Reading a table's history, and replaying its changes on a bag of rows. Rows are their text."""

from collections import Counter, namedtuple

Change = namedtuple("Change", "op instant record_key before after")


def latest(db, table="t"):
    return db.execute("SELECT hudi_latest_instant(%s)", [table]).fetchone()[0]


def commits(db, table="t"):
    query = """SELECT instant FROM hudi_timeline(%s)
               WHERE state = 'completed' AND action LIKE '%%commit' ORDER BY 1"""
    return [instant for (instant,) in db.execute(query, [table])]


def present(db, table="t"):
    return Counter(row for (row,) in db.execute(f"SELECT r::text FROM {table} r"))


def as_of(db, at, table="t"):
    query = f"SELECT r::text FROM hudi_as_of(NULL::{table}, %s) r"
    return Counter(row for (row,) in db.execute(query, [at]))


def changes(db, mode, start, end=None, table="t", deletes=True):
    query = f"""SELECT op, instant, record_key, before::text, after::text
                FROM hudi_table_changes(NULL::{table}, %s, %s, %s, include_deletes => %s)"""
    return [Change(*row) for row in db.execute(query, [mode, start, end, deletes])]


def images(found):
    return sorted((change.op, change.before or "", change.after or "") for change in found)


def replayed(rows, found):
    """Every before image must be a row that is there at that point."""
    rows = Counter(rows)
    for change in found:
        assert (change.before is None, change.after is None) == (change.op == "i", change.op == "d")
        if change.before is not None:
            assert rows[change.before] > 0, f"{change} replaces a row that is not there"
            rows[change.before] -= 1
        if change.after is not None:
            rows[change.after] += 1
    return +rows
