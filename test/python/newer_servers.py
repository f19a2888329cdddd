"""Skipping what the test's server is too old for."""

import pytest


def needs(db, major):
    if db.info.server_version < major * 10000:
        pytest.skip(f"needs PostgreSQL {major}")
