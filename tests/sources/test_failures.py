"""A file system that fails is worth another try, and a damaged file is not."""

import errno
import gzip
import io

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from bnspark.engine import run_task
from bnspark.errors import RunError, UnreadableError
from bnspark.sources.source import Source

CASES = pa.table({"A": [f"state {number % 500}" for number in range(50_000)]})
TEXT = "\n".join(["A", *CASES["A"].to_pylist()]).encode()
FILES = {"cases.parquet": "parquet", "cases.orc": "orc", "cases.csv": "csv", "cases.csv.gz": "csv"}


class Store:
    """Holds one file, and raises the error given at one of the calls that open or read it."""

    def __init__(self, data, error=None, failing_call=None):
        self.calls = 0
        self._data = data
        self._error = error
        self._failing_call = failing_call

    def open_input_file(self, path):
        store = self

        class File(io.BytesIO):
            def read(self, size):
                store.count()
                return super().read(size)

        self.count()
        return pa.PythonFile(File(self._data), "r")

    def count(self):
        self.calls += 1
        if self.calls == self._failing_call:
            raise self._error


def content(name):
    if FILES[name] == "csv":
        return gzip.compress(TEXT) if name.endswith(".gz") else TEXT
    (pq if FILES[name] == "parquet" else pyarrow.orc).write_table(CASES, stream := pa.BufferOutputStream())
    return stream.getvalue().to_pybytes()


def read(store, name):
    return Source({}).reader(FILES[name]).read(store, name, [0], {"A": pa.string()})


@pytest.mark.parametrize("error", [OSError("AWS Error NETWORK_CONNECTION"), OSError(errno.EIO, "Input/output error")])
@pytest.mark.parametrize("name", FILES)
def test_a_failure_at_any_call_leaves_the_task(name, error):
    sound = Store(data := content(name))
    assert sum(batch.num_rows for batch in read(sound, name)) == len(CASES)
    for call in range(1, sound.calls + 1):
        with pytest.raises(RunError, match=f"{name} could not be fetched"):
            list(run_task(iter, read(Store(data, error, call), name), 0))


@pytest.mark.parametrize("name", ["cases.parquet", "cases.orc", "cases.csv.gz"])
def test_damage_is_bad_input(name):
    data = content(name)
    for damaged in (data[:-30], data[:4] + b"\xff" * 60 + data[64:-9] + b"\xff" * 5 + data[-4:]):
        with pytest.raises(UnreadableError, match="Replace or remove it"):
            list(read(Store(damaged), name))
