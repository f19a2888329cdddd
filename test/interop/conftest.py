"""Fixtures for tests that need Spark. Spark's methods are in scripts/spark_client.py."""

import pytest

from spark_client import HUDI, OLD_HUDI, Spark, kept_or_throwaway_spark


@pytest.fixture(scope="session")
def spark_server():
    with kept_or_throwaway_spark(HUDI) as folder:
        yield folder


@pytest.fixture(scope="session")
def old_spark_server():
    with kept_or_throwaway_spark(OLD_HUDI) as folder:
        yield folder


@pytest.fixture
def spark(spark_server):
    """A new session of Spark with Hudi 1.x. The metadata table is off unless an option says so."""
    with Spark(spark_server) as session:
        yield session


@pytest.fixture
def old_spark(old_spark_server):
    """The same with Hudi 0.15."""
    with Spark(old_spark_server, hudi_version=OLD_HUDI) as session:
        yield session
