"""The pipeline of docs/pipelines.md, as it is printed there, under pg_cron."""

import random
import re

from manual import blocks_of
from manual_reader import reading
from throwaway import throwaway_cluster
from waiting import wait_for

SILVER = "SELECT id, lower(customer) AS customer, amount FROM bronze_orders WHERE status = 'paid'"
GOLD = f"SELECT customer, count(*), sum(amount) FROM ({SILVER}) s GROUP BY customer"


def change_bronze(db, rng):
    for _ in range(5):
        rows = [
            (key, rng.choice("aAbBcdefgh"), rng.randrange(10000) / 100, status)
            for key in rng.sample(range(40), 8)
            for status in [rng.choice(["paid", "paid", "open", None])]
        ]
        db.execute(
            f"INSERT INTO bronze_orders VALUES {', '.join(['(%s, %s, %s, %s)'] * len(rows))}"
            " ON CONFLICT (id) DO UPDATE SET customer = excluded.customer,"
            " amount = excluded.amount, status = excluded.status",
            [value for row in rows for value in row],
        )
    db.execute("DELETE FROM bronze_orders WHERE customer = %s", [rng.choice("cdefgh")])


def run_jobs(cluster):
    """The jobs run at each start of the server, so that the test need not wait for the minute."""
    with cluster.connect() as db:
        db.execute("TRUNCATE cron.job_run_details")
    cluster.restart()
    ended = "SELECT status, return_message FROM cron.job_run_details WHERE end_time IS NOT NULL"
    with cluster.connect() as db:
        wait_for(lambda: len(db.execute(ended).fetchall()) == 2)
        assert db.execute(ended).fetchall() == [("succeeded", "CALL")] * 2


def test_the_documented_pipeline_keeps_silver_and_gold():
    (conf,) = blocks_of("docs/pipelines.md", "ini")
    settings = dict(re.findall(r"^([\w.]+) = '?([^'#\n]*[^'#\s])", conf.text, re.MULTILINE))
    rng = random.Random(4)
    with throwaway_cluster({**settings, "fsync": "off"}) as cluster:
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION hudi_fdw")
            with reading("docs/pipelines.md", db, cluster) as reader:
                assert reader.run_through("cron.schedule").count("(1 row)") == 2
            db.execute("SELECT cron.alter_job(jobid, schedule => '@reboot') FROM cron.job")
        for round_number in range(3):
            with cluster.connect() as db:
                if round_number == 2:
                    db.execute("TRUNCATE bronze_orders")
                change_bronze(db, rng)
            run_jobs(cluster)
            run_jobs(cluster)
            with cluster.connect() as db:
                for table, query in [("silver_orders", SILVER), ("gold_revenue", GOLD)]:
                    expected = sorted(db.execute(query))
                    assert expected
                    assert sorted(db.execute(f"TABLE {table}")) == expected
