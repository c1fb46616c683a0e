"""What a reader of one file format does, and the readers of Parquet and ORC."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from bnspark.engine import Declared
from bnspark.errors import RunError, UnreadableError
from bnspark.sources import times
from bnspark.sources.batches import batch_rows
from bnspark.sources.types import kind_of
from bnspark.sources.watched import Watched

Columns = Mapping[str, pa.DataType]

UNSURE_WEIGHT = "# or none"  # As a footer's weight: the column "#" may hold Hugin's counts, or may number the rows.


class FetchError(RunError):
    """The file system failed to give a file's bytes. A task lets this rise, so that Spark tries it again."""


class Footer(NamedTuple):
    schema: pa.Schema
    group_rows: Sequence[int] = ()  # of the parts that can be read apart; an estimate will do
    weight: str | None = None  # as in `Header`
    has_findings: bool = False
    is_text: bool = False
    declared: tuple[Declared, ...] = ()


class Reader(Protocol):
    def footer(self, filesystem: FileSystem, path: str) -> Footer: ...

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        """Batches that hold at least these columns, under their names."""


class Parquet:
    def footer(self, filesystem: FileSystem, path: str) -> Footer:
        with self._open(filesystem, path, []) as file:
            footer = file.metadata
            group_rows = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
            return Footer(times.parquet_schema(file), group_rows)

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        """Text stays in the dictionaries that it is stored in."""
        with self._open(filesystem, path, [name for name in columns if kind_of(columns[name]) == "text"]) as file:
            batches = file.iter_batches(batch_rows(len(columns)), groups, list(columns), use_threads=False)
            yield from map(times.from_parquet(file), batches)

    @contextmanager
    def _open(self, filesystem: FileSystem, path: str, texts: list[str]) -> Iterator[Any]:
        with decoding(filesystem, path, "Parquet") as stream:
            yield pq.ParquetFile(
                stream,
                read_dictionary=texts,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",
            )


class Orc:
    def footer(self, filesystem: FileSystem, path: str) -> Footer:
        with self._open(filesystem, path) as file:
            stripe_rows = [-(-file.nrows // file.nstripes) for _ in range(file.nstripes)]  # The mean, rounded up.
            return Footer(times.orc_schema(file.schema), stripe_rows)

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        with self._open(filesystem, path) as file:
            for stripe in groups:
                batch = times.from_orc(file.read_stripe(stripe, list(columns)), file.writer)
                yield from pa.table(batch).to_batches(batch_rows(len(columns)))

    @contextmanager
    def _open(self, filesystem: FileSystem, path: str) -> Iterator[Any]:
        from pyarrow.orc import ORCFile

        with decoding(filesystem, path, "ORC") as stream:
            yield ORCFile(stream)


@contextmanager
def decoding(filesystem: FileSystem, path: str, kind: str) -> Iterator[pa.NativeFile]:
    """The open file. An error inside the context is put down to its content, unless the system raised it."""
    with blaming(path, kind), filesystem.open_input_file(path) as file:
        watched = Watched(file)
        try:
            yield pa.PythonFile(watched, "r")
        except (OSError, pa.ArrowException) as error:
            if watched.failure:
                raise watched.failure from None
            if isinstance(error, OSError) and error.errno is None:
                raise unreadable(path, kind, str(error)) from None
            raise


@contextmanager
def blaming(path: str, kind: str) -> Iterator[None]:
    """Name the file in the errors of calls to its file system."""
    try:
        yield
    except OSError as error:
        raise FetchError(
            f"{path} could not be fetched. Check that it is there and may be read, and run again.\n"
            + _take_first_line(str(error))
        ) from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise unreadable(path, kind, str(error)) from None


def unreadable(path: str, kind: str, reason: str) -> UnreadableError:
    return UnreadableError(
        f"{path} cannot be read as {kind}. Replace or remove it, or name its format with --format.\n"
        + _take_first_line(reason)
    )


def _take_first_line(reason: str) -> str:
    return reason.strip().partition("\n")[0][:200]
