"""Calling the cleaner, and looking at what it has left."""

from waiting import wait_for

# Autovacuum, or the session of an earlier test that is still ending.
OTHER_SNAPSHOTS = """
    SELECT FROM pg_stat_activity
    WHERE (datname <> current_database() OR backend_type <> 'client backend')
      AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)"""


def clean(db, table="t"):
    """Returns the warnings."""
    wait_for(lambda: not db.execute(OTHER_SNAPSHOTS).fetchall())
    warnings = []

    def note(notice):
        warnings.append(notice.message_primary)

    db.add_notice_handler(note)
    try:
        db.execute(f"CALL hudi_clean('{table}')")
    finally:
        db.remove_notice_handler(note)
    return warnings


def data_files(location):
    """Base files, logs and their checksums."""
    return {
        path
        for path in location.rglob("*")
        if ".hoodie" not in path.parts and (".parquet" in path.name or ".log." in path.name)
    }


def live_files(db, location, table="t"):
    return {location / path for (path,) in db.execute(f"SELECT path FROM hudi_files('{table}')")}


def clean_states(db, table="t"):
    query = f"SELECT state FROM hudi_timeline('{table}') WHERE action = 'clean' ORDER BY instant"
    return [state for (state,) in db.execute(query)]
