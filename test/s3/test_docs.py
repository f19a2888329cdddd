"""The examples of docs/object-stores.md, with MinIO in the place of AWS."""

from manual_reader import reading
from object_store import KEYS, REGION


def test_the_examples_run(db, cluster, lake, proxy):
    with reading("docs/object-stores.md", db, cluster) as reader:
        reader.filled_in |= {
            "s3://acme-lake": str(lake),
            "region 'eu-west-1'": f"region '{REGION}', endpoint '{proxy.endpoint}'",
            "access_key_id '...', secret_access_key '...'": KEYS,
        }
        reader.run_through("IMPORT FOREIGN SCHEMA")
        db.execute("INSERT INTO orders VALUES (1, 10)")
        assert reader.rows("TABLE imported.orders") == [(1, 10)]
        assert len((lake / "tables/orders").glob("*.parquet")) == 1
