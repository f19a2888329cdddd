"""Files as editors and spreadsheets save them: the clean file's result, or the cause named."""

import codecs
import re
import shutil

import psycopg
import pytest

from prompt import psql


def respelled(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, flags=re.M).encode()


SAVINGS = {
    "as it is": str.encode,
    "CRLF": respelled("\n", "\r\n"),
    "CR": respelled("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "no last newline": respelled(r"\n\Z", ""),
    "blank lines at the end": respelled(r"\n\Z", "\n\n \n"),
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: text.encode("latin-1"),
}
IN_UTF_16 = {
    "UTF-16LE": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "UTF-16BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}

PROPERTIES = ".hoodie/hoodie.properties"
UPSERT = (
    "INSERT INTO {} VALUES (2, 'a/b', 20, 2), (3, 'c/d', 30, 2)"
    " ON CONFLICT (id) DO UPDATE SET n = excluded.n"
)
HARMLESS = {
    **SAVINGS,
    "blanks around the sign": respelled(r"^([\w.]+)=", r"  \1 \t= "),
    "colons": respelled(r"^([\w.]+)=", r"\1: "),
    "continued lines": respelled(r"^([\w.]+)=", "\\1=\\\\\r\n    "),
    "a blank after a list": respelled(r"^hoodie.table.\w+.fields?=.*", r"\g<0> "),
    "the key in capitals": respelled(r"(?<=key.fields=)\w+$", lambda found: found[0].upper()),
    "the ordering in capitals": respelled("=ts$", "=TS"),
    "flags in capitals": respelled(r"=(true|false)$", lambda found: found[0].upper()),
    "keywords in lower case": respelled(r"=[A-Z_]+$", lambda found: found[0].lower()),
    "a comment in UTF-8": lambda text: f"# Zoë, 表\n{text}".encode(),
    "a name in Latin-1": lambda text: text.replace(r"\u00E9", "é").encode("latin-1"),
    "an escape in lower case": respelled(r"u00E9", "u00e9"),
}
REFUSED = [
    *((save, "UTF-16") for save in IN_UTF_16.values()),
    (respelled(r"\\u00E9", "é"), 'name, which in ISO 8859-1 reads "cafÃ©"'),
    (respelled(r"\Z", r"note=C:\\users"), r"a \\u that is not followed"),
    (respelled(r"^hoodie.table.type", "Hoodie.Table.Type"), "must be spelled hoodie.table.type"),
    (respelled("_partitioning=true", r"\g<0> # on"), '"true # on", which is neither true nor'),
    (respelled("=UTC", '="UTC"'), "neither UTC nor LOCAL"),
    (respelled("=timeline$", "=Timeline"), '"Timeline", but the folder is named "timeline"'),
    (respelled(r"(?s).*", ""), "hoodie.table.name is missing"),
]


@pytest.fixture(params=[("cow", 6), ("mor", 8), ("mor", 9)], ids=str)
def original(request, db, cluster):
    """A table's folder. Its heap twin has already had the upsert that use() makes."""
    folder = cluster.new_folder() / "original"
    db.execute(
        "CREATE TABLE twin (id int PRIMARY KEY, city text, n int, ts int);"
        'CREATE TABLE "café" (LIKE twin INCLUDING ALL) USING hudi'
        f" WITH (location = '{folder}', partition_by = 'city', ordering_fields = 'ts',"
        f" table_type = {request.param[0]}, table_version = {request.param[1]},"
        " metadata_table = 'create')"
    )
    for table in ("twin", '"café"'):
        db.execute(f"INSERT INTO {table} VALUES (1, 'Köln', 1, 1), (2, 'a/b', 2, 1)")
        db.execute(f"UPDATE {table} SET n = 10 WHERE id = 1")
    db.execute("""CALL hudi_clean('"café"')""")
    db.execute(UPSERT.format("twin"))
    return folder


def use(db, cluster, original, save, options=""):
    """Writes to a copy whose properties were saved in that way, and returns all that shows."""
    copy = original.with_name("copy")
    db.execute("DROP TABLE IF EXISTS t")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(original, copy)
    shutil.rmtree(copy / ".hoodie/.hudi_fdw")
    (copy / PROPERTIES).write_bytes(save((original / PROPERTIES).read_text()))
    cluster.hand_over(copy)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{copy}' {options})")
    db.execute(UPSERT.format("t"))
    for query in ("TABLE {}", "SELECT * FROM {} WHERE city IN ('Köln', 'c/d')"):
        assert sorted(db.execute(query.format("t"))) == sorted(db.execute(query.format("twin")))
    return [
        db.execute(query).fetchall()
        for query in (
            "SELECT partition, kind FROM hudi_files('t') ORDER BY 1, 2",
            "SELECT table_type, table_version FROM hudi_tables WHERE table_name = 't'::regclass",
            "SELECT * FROM hudi_check('t')",
        )
    ]


def test_properties_that_java_reads_alike_give_the_same_table(db, cluster, original):
    clean = use(db, cluster, original, str.encode)
    for name, save in HARMLESS.items():
        assert use(db, cluster, original, save) == clean, name


@pytest.mark.parametrize("original", [("mor", 8)], indirect=True, ids=str)
def test_other_properties_are_refused_with_the_cause(db, cluster, original):
    for save, cause in REFUSED:
        with pytest.raises(psycopg.errors.DataCorrupted, match=f"hoodie.properties.*{cause}"):
            use(db, cluster, original, save)


def test_a_blank_after_any_value_is_harmless_or_named(db, cluster, original):
    clean = use(db, cluster, original, str.encode)
    refused = set()
    for key, value in re.findall(r"^([\w.]+)=(.+)", (original / PROPERTIES).read_text(), re.M):
        try:
            assert use(db, cluster, original, respelled(f"^{key}=.*", r"\g<0> ")) == clean, key
        except psycopg.errors.DataCorrupted as error:
            assert f'"{value} "'.replace(r"\u00E9", "é") in str(error)
            refused.add(key)
    assert {"hoodie.table.type", "hoodie.datasource.write.hive_style_partitioning"} <= refused


@pytest.mark.parametrize("original", [("mor", 8)], indirect=True, ids=str)
def test_a_partition_field_in_capitals_loses_no_row_and_is_reported(db, cluster, original):
    *_, problems = use(db, cluster, original, respelled("fields=city", "fields=CITY"))
    assert "partition columns disagree with the file's folder" in problems[0][1]


@pytest.mark.parametrize("original", [("mor", 8)], indirect=True, ids=str)
def test_rewriting_the_properties_keeps_what_java_reads_in_them(db, cluster, original):
    added = b"latin = \xe9\nutf8=\xc3\xa9\nescaped=\\ud83d\\ude00\npadded=\\ a \nodd\\ key\nlast=x"
    kept = {
        *(original / PROPERTIES).read_text().splitlines(),
        *(r"latin=\u00E9", r"utf8=\u00C3\u00A9", r"escaped=\uD83D\uDE00", r"padded=\ a "),
        *(r"odd\ key=", "last=x"),
    }
    for name in ("CRLF", "CR", "UTF-8 with a mark", "blanks around the sign", "continued lines"):
        save = HARMLESS[name]
        use(db, cluster, original, lambda t, s=save: s(t) + added, ", metadata_table = 'drop'")
        lines = set((original.with_name("copy") / PROPERTIES).read_text("ascii").splitlines())
        assert lines - kept == {"hoodie.table.metadata.partitions="}, name
        assert {line.split("=")[0] for line in kept - lines} == {
            "hoodie.table.metadata.partitions",
            "hoodie.table.index.defs.path",
        }, name


CSV = '''id,city,note,price,day,paid
k1,Köln,Zoë,1234.50,2024-03-01,true
K1,"São Paulo, SP","two
lines",2,2024-03-13,false
é3,Köln,,,,
k4,a/b,"say ""no""",0.10,2023-12-31,true
k5,Köln,"",-1,2024-02-29,false
'''
CSV_SAVINGS = {
    **SAVINGS,
    **IN_UTF_16,
    "semicolons": respelled(",(?! )", ";"),
    "blanks after commas": respelled(r",(?=[\w-])", ", "),
    "blanks after keys": respelled(r"^(k\d),", r"\1 ,"),
    "capitals": lambda text: text.upper().encode(),
    "a capital header": respelled(r"\A.*", lambda found: found[0].upper()),
    "no header": respelled(r"\A.*\n", ""),
    "a mark and no header": lambda text: text.split("\n", 1)[1].encode("utf-8-sig"),
    "a title": lambda text: f"Orders\n\n{text}".encode(),
    "an empty row": respelled(r"\Z", ",,,,,\n"),
    "a decimal comma": respelled("1234.50", '"1.234,50"'),
    "a day first": respelled("2024-03-13", "13/03/2024"),
    "decomposed accents": respelled("Köln,Zoë", "Ko\u0308ln,Zoe\u0308"),
    "an open quote": respelled('"",', '",'),
}
CSV_OPTIONS = ["header", "header match", "header false", "header, encoding 'LATIN1'"]


@pytest.mark.parametrize("command", ["COPY", r"\copy"])
def test_csv_gives_a_heap_tables_rows_or_its_error(db, cluster, command):
    tables = {
        "heap": "",
        "cow": "USING hudi WITH (partition_by = 'city')",
        "mor": "USING hudi WITH (table_type = 'mor')",
    }
    folder = cluster.new_folder()
    for name, save in CSV_SAVINGS.items():
        (folder / name).write_bytes(save(CSV))
    cluster.hand_over(folder)
    cases = [(name, options) for name in CSV_SAVINGS for options in CSV_OPTIONS]
    script = "".join(
        f"TRUNCATE t;\n{command} t FROM '{folder / name}' (format csv, {options});\n"
        "SELECT t FROM t ORDER BY id;\n\\echo ===\n"
        for name, options in cases
    )
    outcomes = {}
    for kind, clause in tables.items():
        db.execute(
            f"DROP TABLE IF EXISTS t; CREATE TABLE t (id text PRIMARY KEY, city text,"
            f" note text, price numeric(8,2), day date, paid boolean) {clause}"
        )
        output = psql(db, script, "--no-align", "--tuples-only")
        # A heap table finds a duplicate key later, when it no longer has the line to quote.
        output = re.sub(r'(exists.\nCONTEXT: .*?\d+): "(?s:.*?)"\n(?====)', r"\1\n", output)
        outcomes[kind] = dict(zip(cases, output.split("===\n")[:-1], strict=True))
    assert outcomes["cow"] == outcomes["heap"]
    assert outcomes["mor"] == outcomes["heap"]

    clean = outcomes["heap"]["as it is", "header"]
    assert "(k1,Köln,Zoë,1234.50,2024-03-01,t)" in clean
    assert outcomes["heap"]["UTF-8 with a mark", "header"] == clean
    assert outcomes["heap"]["Latin-1", "header, encoding 'LATIN1'"] == clean
    assert "0xf6" in outcomes["heap"]["Latin-1", "header"]
