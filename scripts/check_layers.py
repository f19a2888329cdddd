"""Checks that each folder of src/ includes only itself and the layers below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down.
LAYERS = ["pg", "engine", "index", "hudi", "parquet", "avro", "storage", "base"]

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def fault_of(source: Path, layer: str, header: str, quoted: bool) -> str | None:
    if ".." in Path(header).parts:
        return "must be written from src/"
    if (source / header).is_file():
        above = LAYERS[: LAYERS.index(layer)]
        return f"is in a layer above {layer}/" if Path(header).parts[0] in above else None
    if layer != "pg" and (quoted or header.startswith("postgres")):
        return "is not a path from src/, and only pg/ may include PostgreSQL's headers"
    return None


def problems(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            yield f"{path}: is in none of the layers {', '.join(LAYERS)}"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            include = INCLUDE.match(line)
            if include and (fault := fault_of(source, layer, include[2], include[1] == '"')):
                yield f"{path}:{number}: {include[2]} {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
