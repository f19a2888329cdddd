"""On default settings, a table that gets 10,000 one-row commits levels off."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import median

from judges import difference
from throwaway import throwaway_cluster

COMMITS = 10_000
COMMITS_PER_SAMPLE = 100

# Without services, each would be above 10,000 by the end.
LIMITS = {"files": 2500, "timeline files": 1500, "reads of a commit": 300}


def reads_so_far(db):
    lines = db.execute("SELECT pg_read_file('/proc/self/io')").fetchone()[0].splitlines()
    return int(dict(line.split(": ") for line in lines)["syscr"])


def count_files(folder):
    return sum(len(names) for _, _, names in os.walk(folder))


def stream_commits(cluster, table_type, version):
    """Returns the samples of each measure."""
    location = cluster.new_folder() / "t"
    timeline = location / (".hoodie" if version == 6 else ".hoodie/timeline")
    random = Random(table_type)
    rows = {}
    samples = {name: [] for name in LIMITS}
    with cluster.connect() as db:
        db.execute(
            f"CREATE TABLE {table_type} (id int PRIMARY KEY, n int) USING hudi WITH"
            f" (location = '{location}', table_type = {table_type}, table_version = {version})"
        )
        upsert = f"""INSERT INTO {table_type} VALUES (%s, %s)
            ON CONFLICT (id) DO UPDATE SET n = excluded.n"""
        for first in range(0, COMMITS, COMMITS_PER_SAMPLE):
            reads = reads_so_far(db)
            for n in range(first, first + COMMITS_PER_SAMPLE):
                key = random.randrange(n + 1)
                if key in rows and n % 10 == 0:
                    db.execute(f"DELETE FROM {table_type} WHERE id = %s", [key], prepare=True)
                    del rows[key]
                else:
                    db.execute(upsert, [key, n], prepare=True)
                    rows[key] = n
            samples["reads of a commit"].append((reads_so_far(db) - reads) / COMMITS_PER_SAMPLE)
            samples["files"].append(count_files(location))
            samples["timeline files"].append(len(list(timeline.glob("2*"))))
        assert not difference(list(rows.items()), db.execute(f"TABLE {table_type}").fetchall())
        assert db.execute("SELECT * FROM hudi_check(%s)", [table_type]).fetchall() == []
    return samples


def test_ten_thousand_commits_level_off():
    settings = {"fsync": "off", "statement_timeout": "120s", "hudi_fdw.services": "on"}
    with throwaway_cluster(settings) as cluster, ThreadPoolExecutor() as pool:
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION hudi_fdw")
        runs = {
            table_type: pool.submit(stream_commits, cluster, table_type, version)
            for table_type, version in [("cow", 6), ("mor", 9)]
        }
        results = {table_type: run.result() for table_type, run in runs.items()}
        assert "ERROR" not in cluster.log()
    for table_type, measures in results.items():
        for name, samples in measures.items():
            # What grew with the commits would be more than three times as large in the late part.
            early, late = median(samples[10:40]), median(samples[70:])
            assert late <= min(1.75 * early, LIMITS[name]), (table_type, name, samples)
