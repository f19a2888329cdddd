"""The control file names the version. Whatever repeats it must agree, and META.json be valid."""

import json
import re
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def find(pattern, path):
    return re.search(pattern, (CHECKOUT / path).read_text(), re.M)[1]


VERSION = find(r"^default_version = '(.*)'", "hudi_fdw.control")
META = json.loads((CHECKOUT / "META.json").read_text())
PROVIDED = META["provides"]["hudi_fdw"]


def test_every_file_has_the_control_files_version():
    versions = {
        "distribution": META["version"],
        "extension": PROVIDED["version"],
        "package": find(r"\Ahudi-fdw \((.*)-\d+\)", "debian/changelog"),
        "writer": find(r'define PARQUET_WRITER_VERSION "(.*)"', "src/parquet/writer.c"),
    }
    assert versions == dict.fromkeys(versions, VERSION)


def test_scripts_lead_from_every_version_to_the_current_one():
    scripts = [path.stem.split("--")[1:] for path in CHECKOUT.glob("sql/hudi_fdw--*.sql")]
    updates = [script for script in scripts if len(script) == 2]
    leading_there = {VERSION}
    for _ in updates:
        leading_there |= {old for old, new in updates if new in leading_there}
    assert leading_there == {version for script in scripts for version in script}
    assert len(updates) < len(scripts), "one script must start from nothing"


def test_the_metadata_has_what_pgxn_requires():
    """By version 1.0.0 of the PGXN meta specification."""
    required = {"abstract", "license", "maintainer", "meta-spec", "name", "provides", "version"}
    optional = {"description", "generated_by", "no_index", "prereqs", "release_status"}
    assert required <= set(META) <= required | optional | {"resources", "tags"}
    assert META["meta-spec"]["version"] == "1.0.0"
    assert re.fullmatch(r"\d+\.\d+\.\d+", VERSION)
    assert (CHECKOUT / PROVIDED["file"]).is_file()
    assert (CHECKOUT / PROVIDED["docfile"]).is_file()


def test_pgxn_and_debian_are_told_the_same():
    oldest = find(r"^(\d+)\+$", "debian/pgversions")
    assert META["prereqs"]["runtime"]["requires"] == {"PostgreSQL": f"{oldest}.0.0"}
    assert META["maintainer"] == find(r"^Maintainer: (.*)", "debian/control.in")
    assert META["abstract"] == find(r"^comment = '(.*)'", "hudi_fdw.control")
