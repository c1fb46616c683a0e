"""The one pass over the cases, and the E-step on what it leaves: fixed counts and distinct, weighted fragments."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from bnspark.cases.encode import Encoder, Reading
from bnspark.cases.findings import Findings, judge
from bnspark.engine import Engine, Sums, Tag, amounts, parcels, tallies
from bnspark.errors import RunError
from bnspark.inference.layout import Layout, cell_count
from bnspark.inference.merge import Merger, by_bucket
from bnspark.inference.records import Records, signatures
from bnspark.inference.split import Splitter
from bnspark.learning import blocks
from bnspark.learning.prior import weighted_log
from bnspark.learning.sampled import Sampling
from bnspark.network import Floats

_CELLS_AT_ONCE = 4_000_000  # Of all the tables in one broadcast.
_DRAWS, _SWEEPS = 2_000, (4, 100)  # Sampled cases x sweeps, and the fewest and most sweeps.


class Statistics(NamedTuple):
    tables: Floats  # [cell]: those that the rest holds for
    counts: Floats
    log_likelihood: float  # without the fragments that are sampled
    memory: Floats  # [variable]: what sampled chains remember of their starts, in units of chance; else empty


class Expect(Protocol):
    def __call__(self, tables: Floats, title: str, sampling: Sampling | None = None) -> list[Statistics]: ...


@dataclass(frozen=True)
class Cutting:
    """All that a task needs to cut cases into counts and fragments."""

    layout: Layout
    names: tuple[str, ...]
    reading: Reading
    keep_barren: bool


@dataclass(frozen=True)
class Evidence:
    engine: Engine
    cutting: Cutting
    findings: Findings
    counts: Floats  # [cell]: from fully observed families
    fragments: int
    most_cells: int  # of an exact elimination
    shuffled_bytes: int  # of the fragments as the scan left them
    kept_bytes: int  # of the blocks, which each pass reads
    merge_seconds: float
    signature: float  # of the fragments, as the scan saw them
    sampled: float  # the weight of the fragments that are too large for exact inference
    sampling: Sampling | None  # to start with; None where there are none

    def expect(self, tables: Floats, title: str, sampling: Sampling | None = None) -> list[Statistics]:
        """The E-step for tables of shape [set, cell], in one pass over the fragments."""
        cells = len(self.counts)
        sums = np.zeros((len(tables), 2 + cells))
        if self.fragments:
            task = partial(blocks.expect, self.cutting.layout, self.most_cells, sampling or self.sampling)
            sums = self.engine.reduce(title, task, tables)
            _check_signature(sums[0, 0] if sums.size else 0.0, self.signature)
        memory, variance = np.split(sums[0, 2 + cells :], 2)
        memory = memory / np.sqrt(variance.clip(1e-300))
        return [
            Statistics(table, self.counts + row[2 : 2 + cells], weighted_log(self.counts, table) + row[1], memory)
            for table, row in zip(tables, self.findings.scale * sums, strict=True)
        ]

    def each(self, sets: Iterable[Floats], title: str) -> Iterator[Statistics]:
        """The E-step for any number of sets of tables, in as few passes as may be."""
        waiting = iter(sets)
        while some := list(islice(waiting, self.sets_at_once)):
            yield from self.expect(np.stack(some), title)

    @property
    def sets_at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // len(self.counts))


def gather(engine: Engine, cutting: Cutting, most_cells: int, sweeps: int | None, seed: int) -> Evidence:
    reading = cutting.reading
    sums = engine.scan("Counting the cases", reading.selection, partial(_scan, cutting), reading.usual)
    findings, started = judge(sums, reading, engine.headers), time.perf_counter()
    merged, limits = sums, blocks.Limits(most_cells, findings.scale)
    if _size(sums):
        merged = engine.regroup("Merging fragments", partial(blocks.make_blocks, cutting.layout, limits))
        _check_signature(merged.total("signature"), sums.total("signature"))
    sampled = findings.scale * merged.total("sampled")
    sampling = None
    if sampled:  # Many cases average the noise out among themselves.
        sampling = Sampling(sweeps or int(np.clip(_DRAWS / sampled, *_SWEEPS)), seed, 0, findings.scale)
    return Evidence(
        engine=engine,
        cutting=cutting,
        findings=findings,
        counts=findings.scale * sums.by_index(Tag.COUNT, cell_count(cutting.layout)),
        fragments=round(merged.total("fragments")),
        most_cells=most_cells,
        shuffled_bytes=_size(sums),
        kept_bytes=_size(merged),
        merge_seconds=time.perf_counter() - started,
        signature=sums.total("signature"),
        sampled=sampled,
        sampling=sampling,
    )


def _check_signature(found: float, first: float) -> None:
    """Spark computes a lost partition again, from input that may since have changed."""
    if not math.isclose(found, first, rel_tol=1e-11):
        raise RunError(
            "the fragments differ from those of the first pass: the cases changed during the run, or --scratch is not "
            "storage that all executors share. Run again on cases that stay as they are, or with such a --scratch."
        )


def _size(sums: Sums) -> int:
    return int(sums.by_index(Tag.PAYLOAD).sum())


def _scan(cutting: Cutting, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    encoder, splitter = Encoder(cutting.reading), Splitter(cutting.layout, cutting.keep_barren)
    merger = Merger(cutting.layout)
    for batch in batches:
        codes, weights = encoder.encode(batch)
        if encoder.is_hopeless:
            break
        for records, _ in splitter.split(codes, weights):
            yield from _dealt(merger.add(records))
    yield from _dealt(merger.flush())
    yield amounts(Tag.COUNT, splitter.counts)
    yield from encoder.entries()


def _dealt(distinct: Iterator[Records]) -> Iterator[pa.RecordBatch]:
    for records in distinct:
        yield parcels({bucket: units.tobytes() for bucket, units in by_bucket(records)})
        yield tallies(Tag.TOTAL, {(0, "signature"): signatures(records).sum()})
