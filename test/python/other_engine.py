"""A stand-in for another Hudi writer, which can leave a version 6 table in any legal state."""

import json
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

META = ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")


def new_instant():
    time.sleep(0.003)
    instant = datetime.now(UTC).strftime("%Y%m%d%H%M%S%f")[:17]
    time.sleep(0.003)
    return instant


def file_id(path):
    return path.name.split("_")[0]


def rows_of(path):
    rows = pq.ParquetFile(path).read()
    return [tuple(row.values())[len(META) :] for row in rows.to_pylist()]


@contextmanager
def unreadable(paths):
    """Shows that a statement does not open these files."""
    modes = {path: path.stat().st_mode for path in paths}
    for path in modes:
        path.chmod(0)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


class OtherEngine:
    """Writes files without key ranges or bloom filters. The key is the first column."""

    def __init__(self, cluster, location, columns):
        self.cluster = cluster
        self.location = location
        self.columns = columns

    def commit(self, files, replaced=(), instant=None):
        """`files` pairs rows with the path of the file that they follow, or with a partition."""
        instant = instant or new_instant()
        metadata = {"partitionToWriteStats": {}, "extraMetadata": {}, "operationType": "UPSERT"}
        for place, rows in files:
            stat = self._write_file(instant, place, rows)
            metadata["partitionToWriteStats"].setdefault(stat["partitionPath"], []).append(stat)
        for path in replaced:
            ids = metadata.setdefault("partitionToReplaceFileIds", {})
            ids.setdefault(self._partition(path), []).append(file_id(path))
        action = "replacecommit" if replaced else "commit"
        (self.location / ".hoodie" / f"{instant}.{action}").write_text(json.dumps(metadata))
        self.cluster.hand_over(self.location)
        return instant

    def restore(self, instant):
        """Removes the files and the commits that are later."""
        for path in self.location.rglob("*.parquet"):
            if path.stem.split("_")[-1] > instant:
                path.unlink()
        for path in (self.location / ".hoodie").glob("2*"):
            if path.name[:17] > instant:
                path.unlink()
        (self.location / ".hoodie" / f"{new_instant()}.restore").touch()

    def _partition(self, path):
        return "/".join(path.relative_to(self.location).parts[:-1])

    def _write_file(self, instant, place, rows):
        is_new = not isinstance(place, Path)
        partition = place if is_new else self._partition(place)
        group = f"{uuid.uuid4()}-0" if is_new else file_id(place)
        path = self.location / partition / f"{group}_0-0-0_{instant}.parquet"
        path.parent.mkdir(exist_ok=True)
        (path.parent / ".hoodie_partition_metadata").touch()
        schema = pa.schema([(f"_hoodie_{name}", pa.string()) for name in META] + self.columns)
        values = [
            (instant, f"{instant}_0", str(row[0]), partition, path.name, *row) for row in rows
        ]
        records = [dict(zip(schema.names, row, strict=True)) for row in values]
        pq.write_table(pa.Table.from_pylist(records, schema), path)
        return {
            "fileId": group,
            "path": str(path.relative_to(self.location)),
            "partitionPath": partition,
            "prevCommit": "null" if is_new else place.stem.split("_")[-1],
            "numWrites": len(rows),
            "fileSizeInBytes": path.stat().st_size,
            "totalWriteBytes": path.stat().st_size,
        }
