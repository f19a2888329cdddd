"""A commit drops the files that it replaces from the page cache, unless they are being read."""

import ctypes
import mmap
import os

import pytest

from judges import live_files

UPDATE = "UPDATE t SET n = n + 1 WHERE id = 1"


def cached_share(path):
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapping:
        pages = (ctypes.c_ubyte * -(-len(mapping) // mmap.PAGESIZE))()
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        size = ctypes.c_size_t(len(mapping))
        assert ctypes.CDLL(None).mincore(ctypes.c_void_p(address), size, pages) == 0
    return sum(page & 1 for page in pages) / len(pages)


def cached_file(db):
    """The table's one file, clean and wholly in the cache."""
    (path,) = live_files(db, "t")
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if cached_share(path) > 0.1:
            pytest.skip("this file system cannot drop a file from its cache")
        file.read()
    return path


def test_a_replaced_file_leaves_the_cache_unless_it_is_wanted(db, connect):
    db.execute(
        """
        CREATE TABLE t (id int PRIMARY KEY, n int, s text) USING hudi WITH (services = false);
        INSERT INTO t SELECT i, 0, md5(i::text) || md5((-i)::text) FROM generate_series(1, 2e5) i
        """
    )
    old = cached_file(db)
    db.execute(UPDATE)
    assert cached_share(old) < 0.25
    assert cached_share(*live_files(db, "t")) > 0.9

    old, reader = cached_file(db), connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT n FROM t WHERE id = 1")
    db.execute(UPDATE)
    assert cached_share(old) > 0.9
    reader.execute("COMMIT")

    old = cached_file(db)
    db.execute(f"SET hudi_fdw.evict_old_files = off; {UPDATE}")
    assert cached_share(old) > 0.9
    assert db.execute("SELECT count(*), sum(n) FROM t").fetchone() == (200_000, 3)
