"""What the other suites test by moving local files, done in a bucket through SQL alone."""

import pytest

from twinned import Twinned


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_restoring_altering_truncating_and_archiving(db, lake, proxy, kind, version):
    table = Twinned(db, lake, kind, version)
    saved, (instant,) = table.rows(), table.instants()
    db.execute(f"CALL hudi_savepoint('t', '{instant}')")
    db.execute("UPDATE t SET n = 1")
    db.execute(f"CALL hudi_restore('t', '{instant}')")
    assert table.rows("t") == saved
    db.execute(f"CALL hudi_savepoint_drop('t', '{instant}')")

    table.write("ALTER TABLE {} ADD note text, ALTER n TYPE bigint")
    table.write("UPDATE {} SET note = 'new', n = 1::bigint << 40 WHERE id < 5")
    table.assert_sound()
    table.write("TRUNCATE {}")
    table.write("INSERT INTO {} VALUES (0, 0, 0, 'again')")
    table.update(4)
    if kind == "mor":
        db.execute("CALL hudi_compact('t')")
        table.update(3)
    db.execute("CALL hudi_clean('t')")
    assert instant in dict(table.archived())
    table.assert_sound()
