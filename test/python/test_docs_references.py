"""The docs' links lead somewhere, and they name all that the extension has and nothing else."""

import re

import pytest

import manual
from manual import CHECKOUT, all_pages, first_column, manual_pages, text_of

# Only PostgreSQL and pg_dump use these.
PLUMBING = {"hudi_fdw_handler", "hudi_fdw_validator", "hudi_consumer_cursors"}
# The extension, its schema, and a folder.
OTHER_NAMES = {"hudi_fdw", "hudi_internal", "hudi_fdw_slots"}


@pytest.mark.parametrize("page", all_pages())
def test_links_lead_somewhere(page):
    for link in manual.relative_links_in(text_of(page)):
        name, _, anchor = link.partition("#")
        target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors_in(target.read_text()), link


def test_the_readme_lists_every_page():
    assert set(manual_pages()[1:]) <= set(manual.relative_links_in(text_of("README.md")))


def named_in_docs(pattern):
    return {name for page in manual_pages()[1:] for name in re.findall(pattern, text_of(page))}


def test_the_docs_name_the_settings_that_exist(db):
    query = "SELECT name FROM pg_settings WHERE name LIKE 'hudi\\_fdw.%'"
    named = named_in_docs(r"(?<![/.\w])hudi_fdw\.(?!(?:control|so|properties)\b)[a-z]\w+")
    assert named == {name for (name,) in db.execute(query)}


def test_the_docs_give_each_settings_default(db):
    stated = named_in_docs(r"`(hudi_fdw\.\w+)`(?: \| | \()(\d+[A-Za-z]*|on|off)(?: \||\))")
    assert len(stated) > 20
    query = "SELECT current_setting(name) FROM pg_settings WHERE name = %s AND source = 'default'"
    for name, default in stated - {("hudi_fdw.services", "on")}:  # The tests' clusters set that.
        assert db.execute(query, [name]).fetchall() == [(default,)], name


def test_the_docs_name_the_functions_and_views_that_exist(db):
    query = """
        SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
    """
    existing = {name for (name,) in db.execute(query)}
    named = named_in_docs(r"(?<![/.\w])hudi_[a-z]\w*")
    assert named - OTHER_NAMES - PLUMBING == existing - PLUMBING


def test_the_docs_list_the_options_that_exist():
    code = "".join(path.read_text() for path in CHECKOUT.glob("src/pg/**/*.c"))
    of_tables = set(re.findall(r'\{"(\w+)", set_\w+\}', code))
    assert first_column("docs/tables.md", "Option") == of_tables | {"server"}
    of_servers = set(re.findall(r'\{ForeignServerRelationId, "(\w+)"', code))
    assert first_column("docs/object-stores.md", "Server option") == of_servers
    of_mappings = set(re.findall(r'\{UserMappingRelationId, "(\w+)"', code))
    assert first_column("docs/object-stores.md", "User mapping option") == of_mappings
