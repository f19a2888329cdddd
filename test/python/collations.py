"""Collations that the extension cannot compare by bytes."""

import warnings


def create_collations(db):
    """Makes `linguistic` and the nondeterministic `caseless`, or stand-ins if there is no ICU."""
    if db.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").fetchall():
        db.execute(
            """
            CREATE COLLATION linguistic (provider = icu, locale = 'und');
            CREATE COLLATION caseless
              (provider = icu, locale = 'und-u-ks-level2', deterministic = false)
            """
        )
        return
    warnings.warn("the server has no ICU, so C.utf8 stands in for its collations", stacklevel=1)
    for name in "linguistic", "caseless":
        db.execute(f"CREATE COLLATION {name} (locale = 'C.utf8')")
