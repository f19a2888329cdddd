"""The examples in docs/clients.md."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/clients.md"


def section(title):
    return re.search(f"^## {title}\n(.*?)(?=^## |\\Z)", PAGE.read_text(), re.S | re.M)[1]


def recipes(title):
    return re.findall(r"```\w+\n(.*?)```", section(title), re.S)
