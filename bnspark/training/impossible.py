"""Explain a likelihood of zero. This reads the cases again, since fragments no longer know their cases."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from bnspark.arrays import Floats
from bnspark.cases.encode import Encoder
from bnspark.conditionals.prior import Prior
from bnspark.engine import Engine, Job
from bnspark.entries import COUNT, total_entries, vector_entries
from bnspark.errors import InputError
from bnspark.inference.pack import Packer
from bnspark.inference.per_case import CaseInference
from bnspark.inference.run import Runner
from bnspark.inference.split import Splitter
from bnspark.lowering.lower import Lowered
from bnspark.sources.batches import batch_rows
from bnspark.training.data import SplitSpec, TrainingData
from bnspark.wording import counted, flag, listing, quoted

_TINY = 1e-40


def explain_impossible_cases(engine: Engine, data: TrainingData, prior: Prior, cells: Floats) -> InputError:
    """The error for tables under which some cases cannot happen."""
    split = data.split
    job = Job("impossible", "Finding impossible cases")
    sums = engine.scan(job, split.encoding.selection, partial(_count_impossible, split, cells))
    cases = data.summary.scale * sums.total("weight")
    # With its zeros made tiny, a case's posterior falls on a zero only where no way round it exists.
    blame = prior.rows.by_table(sums.by_index(COUNT, len(cells)) * (cells == 0))
    blamed = [place for place in np.argsort(-blame, kind="stable") if blame[place] > 1e-6 * blame.max()]
    families = listing(_name_family(split.lowered, place) for place in blamed)
    subject = f"{counted(cases, 'case')} {'is' if round(cases) == 1 else 'are'} impossible"
    if prior.is_learned[prior.rows.table_starts[blamed[0]]]:
        return InputError(
            f"{subject} under the starting table of {families}. "
            "Start from other tables with --init, or drop --textbook."
        )
    return InputError(
        f"{subject} under the fixed table of {families}. Correct the data or the table, or learn it: "
        f"pass {flag('learn', split.lowered.names[blamed[0]])} in place of any --fixed for it."
    )


def _name_family(lowered: Lowered, family: int) -> str:
    members = lowered.layout.member[slice(*lowered.layout.member_start[family : family + 2])]
    *parents, child = (lowered.names[member] for member in members)
    return quoted(child) + (f" given {', '.join(parents)}" if parents else "")


def _count_impossible(split: SplitSpec, cells: Floats, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The weight of the impossible cases, and their expected counts under tables whose zeros are made tiny."""
    layout = split.lowered.layout
    exact = CaseInference(layout, cells, batch_rows(len(layout.states)), skips_large=True)
    splitter = Splitter(layout, False)
    packer = Packer(layout)
    softened = Runner(layout, np.maximum(cells, _TINY)[None])
    for batch in map(Encoder(split.encoding).encode, batches):
        is_impossible = exact.log_likelihoods(batch.codes) == -np.inf
        weights = batch.weights[is_impossible]
        yield total_entries({"weight": weights.sum()})
        for records, _ in splitter.split(batch.codes.compress(is_impossible, axis=1), weights):
            for block, _ in packer.blocks(records):
                if block is not None:
                    softened.run(block)
    yield vector_entries(COUNT, splitter.counts + softened.counts[0])
