"""The docs' examples that need Spark, as they are printed."""

from manual import blocks_of


def test_spark_reads_and_upserts_as_the_docs_show(db, lake, spark):
    db.execute(
        "CREATE TABLE orders (id bigint PRIMARY KEY, status text)"
        f" USING hudi WITH (location = '{lake}/orders')"
    )
    db.execute("INSERT INTO orders VALUES (1, 'new'), (2, 'new')")
    (example,) = blocks_of("docs/sharing.md", "python")
    # That is Hudi's default, which the tests' Spark has turned off.
    code = example.text.replace(".save(", ".option('hoodie.metadata.enable', 'true').save(")
    spark.evaluate(
        "exec(code, {'spark': spark, 'changes': spark.table(view)})",
        code=code.replace("/lake/", f"{lake}/"),
        view=spark.rows_view([(2, "paid"), (3, "new")], "id long, status string"),
    )
    db.execute("DELETE FROM orders WHERE id = 1")
    expected = [(2, "paid"), (3, "new")]
    assert sorted(db.execute("TABLE orders")) == expected
    assert sorted(spark.read(lake / "orders", "id, status")) == expected
    assert db.execute("SELECT table_version FROM hudi_tables").fetchall() == [(6,)]
    assert (lake / "orders/.hoodie/metadata").exists()


def test_the_model_of_a_test_passes(db, lake, spark):
    (example,) = blocks_of("docs/development.md", "python", "Spark as the judge")
    defined = {}
    exec(example.text, defined)
    defined["test_spark_reads_it"](db, lake, spark)
