"""The one pass over the cases, and what it leaves: counts of observed families, and distinct, weighted fragments."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import Floats
from bnspark.cases.encode import Encoder, Encoding
from bnspark.cases.summary import ScanSummary, summarise
from bnspark.conditionals.prior import weighted_log
from bnspark.conditionals.space import ParameterSpace
from bnspark.engine import Engine, Job, Kept
from bnspark.entries import COUNT, payload_entries, total_entries, vector_entries
from bnspark.errors import RunError
from bnspark.inference.layout import cell_count
from bnspark.inference.merge import Merger, by_bucket
from bnspark.inference.records import Records, signatures
from bnspark.inference.split import Splitter
from bnspark.learning.steps import Expectation, Pass
from bnspark.lowering.lower import Lowered
from bnspark.training import blocks, e_step
from bnspark.training.sampled import Sampling
from bnspark.training.wide import keep_cases

_CELLS_AT_ONCE = 4_000_000  # Of all the tables in one broadcast.
_DRAWS = 2_000  # Sampled cases x sweeps: many cases average the noise out among themselves.
_FEWEST_SWEEPS = 4
_MOST_SWEEPS = 100


@dataclass(frozen=True)
class SplitSpec:
    """All that it takes to split cases into counts and fragments."""

    lowered: Lowered
    encoding: Encoding
    keeps_barren: bool
    most_cells: int  # of one exact elimination


class Fragments(NamedTuple):
    blocks: Kept
    count: int  # type: ignore[assignment]
    signature: float  # a sum over their content, as the scan saw them
    shuffled_bytes: int  # as the scan left them
    kept_bytes: int  # of the blocks, which each pass reads
    merge_seconds: float
    sampled_weight: float  # of those that are too large for exact inference


@dataclass(frozen=True)
class TrainingData:
    """Close it to free the fragments before the engine does."""

    split: SplitSpec
    summary: ScanSummary
    observed: Floats  # [cell]: the counts of fully observed families
    fragments: Fragments
    sampling: Sampling | None  # None where every fragment is exact
    cases: Kept | None = None  # themselves, where the network has wide variables
    earlier_seen: Floats | float = 0  # [variable]: in an update, the old cases that had a value

    @property
    def sets_at_once(self) -> int:
        """How many sets of tables one pass can serve."""
        return max(1, _CELLS_AT_ONCE // len(self.observed))

    def e_step(self, space: ParameterSpace, parameters: Floats, request: Pass) -> list[Expectation]:
        """The E-step that EM sees, for parameters as [set, parameter]."""
        cells = np.stack([space.to_cells(own) for own in parameters])
        expectations = self.expect(cells, f"EM iteration {request.number}", request)
        return [expected._replace(parameters=own) for expected, own in zip(expectations, parameters, strict=True)]

    def expect(self, cells: Floats, title: str, request: Pass | None = None) -> list[Expectation]:
        """Broadcast tables as [set, cell], infer each partition's fragments, and add the observed counts to the sum."""
        layout = self.split.lowered.layout
        sampling = self.sampling and self.sampling.for_pass(request)
        width = e_step.count_results(layout, sampling)
        sums = np.zeros((len(cells), width))
        if self.fragments.count:
            task = partial(e_step.infer_partition, layout, self.split.most_cells, sampling)
            sums = self.fragments.blocks.reduce(title, task, cells, sums.size).reshape(sums.shape)
            _check_signature(e_step.read_result(layout, sums[0]).signature, self.fragments.signature)
        expectations = []
        for own_cells, row in zip(cells, sums, strict=True):
            inferred = e_step.read_result(layout, row)
            counts = self.observed + self.summary.scale * inferred.counts
            log_likelihood = weighted_log(self.observed, own_cells) + self.summary.scale * inferred.log_likelihood
            expectations.append(Expectation(own_cells, counts, log_likelihood, inferred.memory))
        return expectations

    def expect_each(self, sets: Iterable[Floats], title: str) -> Iterator[Expectation]:
        """For any number of sets of tables, in as few passes as may be."""
        waiting = iter(sets)
        while some := list(islice(waiting, self.sets_at_once)):
            yield from self.expect(np.stack(some), title)

    def close(self) -> None:
        self.fragments.blocks.close()
        if self.cases:
            self.cases.close()


def prepare(engine: Engine, split: SplitSpec, sweeps: int | None = None, seed: int = 0) -> TrainingData:
    """Read the cases once. `sweeps` and `seed` are for the fragments that will be sampled."""
    encoding, layout = split.encoding, split.lowered.layout
    job = Job("count", "Counting the cases")
    scanned, kept = engine.scan_and_keep(job, encoding.selection, partial(_split_partition, split), encoding.expected)
    summary = summarise(scanned, encoding, engine.headers)
    started = time.perf_counter()
    merged = scanned
    if scanned.payload_bytes:
        task = partial(blocks.make_blocks, layout, blocks.Limits(split.most_cells, summary.scale))
        merged, kept = kept.regroup(Job("merge", "Merging fragments"), task)
        _check_signature(merged.total("signature"), scanned.total("signature"))
    fragments = Fragments(
        blocks=kept,
        count=round(merged.total("fragments")),
        signature=scanned.total("signature"),
        shuffled_bytes=scanned.payload_bytes,
        kept_bytes=merged.payload_bytes,
        merge_seconds=time.perf_counter() - started,
        sampled_weight=summary.scale * merged.total("sampled"),
    )
    sampling = None
    if fragments.sampled_weight:
        usual_sweeps = int(np.clip(_DRAWS / fragments.sampled_weight, _FEWEST_SWEEPS, _MOST_SWEEPS))
        sampling = Sampling(sweeps or usual_sweeps, seed, summary.scale)
    observed = summary.scale * scanned.by_index(COUNT, cell_count(layout))
    cases = keep_cases(engine, encoding) if split.lowered.wide else None
    return TrainingData(split, summary, observed, fragments, sampling, cases)


def _check_signature(found: float, first: float) -> None:
    """Spark computes a lost partition again, from input that may since have changed."""
    if not math.isclose(found, first, rel_tol=1e-11):
        raise RunError(
            "the fragments differ from those of the first pass: the cases changed during the run, or --scratch is not "
            "storage that all executors share. Run again on cases that stay as they are, or with such a --scratch."
        )


def _split_partition(split: SplitSpec, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    encoder = Encoder(split.encoding)
    splitter = Splitter(split.lowered.layout, split.keeps_barren)
    merger = Merger(split.lowered.layout)
    for batch in map(encoder.encode, batches):
        if encoder.is_hopeless:
            break
        for records, _ in splitter.split(batch.codes, batch.weights):
            yield from _deal(merger.add(records))
    yield from _deal(merger.flush())
    yield vector_entries(COUNT, splitter.counts)
    yield from encoder.entries()


def _deal(distinct: Iterator[Records]) -> Iterator[pa.RecordBatch]:
    for records in distinct:
        yield payload_entries({bucket: units.tobytes() for bucket, units in by_bucket(records)})
        yield total_entries({"signature": signatures(records).sum()})
