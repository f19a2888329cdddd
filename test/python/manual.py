"""The project's Markdown, taken apart: its pages, their code blocks, headings and links."""

import re
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

FENCE = re.compile(r"^([ >]*)(`{3,}|~{3,}) *(\S*)[^\n]*\n(.*?)^\1\2 *$\n?", re.M | re.S)
NEWER_SERVER = re.compile(r"-- PostgreSQL (\d+) and later\b")

# How a statement begins. Words that shell, Python and English share with SQL need their context.
STATEMENT = r"""
    (?-i: SELECT | TABLE | WITH | SET | RESET | SHOW | COPY | LOCK | DO | UPDATE | CALL | ANALYZE
        | VACUUM | EXPLAIN | TRUNCATE | GRANT | REVOKE | CREATE | ALTER | DROP | VALUES ) \s+ \S
    | (?: select | with ) \s .* \b (?: from | select ) \b | select \s .* ;
    | insert \s+ into | merge \s+ into | delete \s+ from | update \s+ \S+ \s+ set | call \s+ \w+ \(
    | (?: create | alter | drop ) \s+ (?: foreign \s+ )?
        (?: table | server | extension | schema | view | user | system | database ) \b
    | import \s+ foreign | (?: begin | commit | rollback ) ;
"""
# At the start of a line or of a program's string, or after psql's prompt.
HIDDEN_SQL = re.compile(
    rf"(?: ^ \s* (?: \w* =[\#>] \s* )? | ['\"] ) (?: {STATEMENT} )",
    re.M | re.I | re.X,
)


@dataclass(frozen=True)
class Block:
    line: int
    heading: str
    language: str
    text: str
    # Whether nothing but blank lines parts it from the block before.
    adjoins: bool = False

    @property
    def least_version(self):
        """Of PostgreSQL, if its first line is such as "-- PostgreSQL 17 and later"."""
        found = NEWER_SERVER.match(self.text)
        return int(found[1]) if found else 0


def manual_pages():
    """As everywhere here, a page is a path from the top of the checkout."""
    return ["README.md", *sorted(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))]


def all_pages():
    folders = ("bench", "debian", "docs", "scripts", "src", "test")
    paths = [*CHECKOUT.glob("*.md")]
    paths += [path for folder in folders for path in (CHECKOUT / folder).rglob("*.md")]
    names = (str(path.relative_to(CHECKOUT)) for path in paths)
    return sorted(name for name in names if "/." not in name)


def text_of(page):
    return (CHECKOUT / page).read_text()


def blocks_in(text):
    blocks, end = [], None
    for fence in FENCE.finditer(text):
        margin, _, language, body = fence.groups()
        body = "".join(line.removeprefix(margin) for line in body.splitlines(keepends=True))
        adjoins = end is not None and not text[end : fence.start()].strip()
        before = text[: fence.start()]
        heading = ["", *headings_in(before)][-1]
        blocks.append(Block(before.count("\n") + 1, heading, language, body, adjoins))
        end = fence.end()
    return blocks


def blocks_of(page, language, heading=None):
    blocks = [block for block in blocks_in(text_of(page)) if block.language == language]
    return [block for block in blocks if heading in (None, block.heading)]


def prose_in(text):
    return FENCE.sub("", text)


def headings_in(text):
    return re.findall(r"^#+ +(.*\S)", prose_in(text), re.M)


def hidden_sql_in(text, but_under=()):
    """The lines of SQL that are set as code, and yet are in no block tagged `sql`."""
    others = [block for block in blocks_in(text) if block.language != "sql"]
    code = [block.text for block in others if block.heading not in but_under]
    code += re.findall(r"^(?: {4}|\t).*", prose_in(text), re.M)
    return [line.strip() for part in code for line in part.splitlines() if HIDDEN_SQL.search(line)]


def anchors_in(text):
    """As GitHub makes them of headings."""
    anchors = []
    for heading in headings_in(text):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = sum(bool(re.fullmatch(rf"{anchor}(-\d+)?", other)) for other in anchors)
        anchors.append(f"{anchor}-{repeats}" if anchor in anchors else anchor)
    return anchors


def relative_links_in(text):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_in(text)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def first_column(page, header):
    """The words in backticks in the first column of the page's table that has this header."""
    (rows,) = re.findall(rf"^\| {header} \|.*\n((?:\|.*\n)+)", text_of(page), re.M)
    return {word for row in rows.splitlines() for word in re.findall(r"`(\w+)`", row.split("|")[1])}
