"""Paths in a bucket, which tests can use much as they use local ones."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from types import SimpleNamespace

from pyarrow import fs

from object_store import Store


@dataclass(frozen=True, order=True)
class BucketPath:
    """Whatever opens it as a local file gets a copy."""

    key: str  # begins with the bucket
    store: Store = field(compare=False, repr=False)

    def __str__(self):
        return f"s3://{self.key}"

    def __truediv__(self, name):
        return BucketPath(str(PurePosixPath(self.key, name)), self.store)

    def __fspath__(self):
        return str(self.store.download(self.key))

    @property
    def name(self):
        return PurePosixPath(self.key).name

    @property
    def stem(self):
        return PurePosixPath(self.key).stem

    @property
    def parent(self):
        return BucketPath(self.key.rpartition("/")[0], self.store)

    def relative_to(self, folder):
        return PurePosixPath(self.key).relative_to(folder.key)

    def match(self, pattern):
        return PurePosixPath(self.key).match(pattern)

    def _info(self):
        return self.store.files.get_file_info(self.key)

    def _below(self, recursive):
        selector = fs.FileSelector(self.key, allow_not_found=True, recursive=recursive)
        return [BucketPath(at.path, self.store) for at in self.store.files.get_file_info(selector)]

    def exists(self):
        return self._info().type != fs.FileType.NotFound

    def is_file(self):
        return self._info().is_file

    def stat(self):
        return SimpleNamespace(st_size=self._info().size)

    def iterdir(self):
        return self._below(recursive=False)

    def rglob(self, pattern):
        return [path for path in self._below(recursive=True) if path.match(pattern)]

    def glob(self, pattern):
        first, _, rest = pattern.partition("/")
        found = [path for path in self.iterdir() if fnmatchcase(path.name, first)]
        return [inner for path in found for inner in path.glob(rest)] if rest else found

    def read_bytes(self):
        with self.store.files.open_input_stream(self.key, compression=None) as stream:
            return stream.readall()

    def read_text(self):
        return self.read_bytes().decode()

    def write_bytes(self, content):
        with self.store.files.open_output_stream(self.key, compression=None) as stream:
            stream.write(content)
