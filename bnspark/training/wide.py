"""The E-step of a network with wide variables, which keeps the cases themselves beside the fragments.

The fragments give the counts as if the wide variables were roots. For each case that lacks a member of a wide family,
this takes its part in that away again, and puts in the part of its completions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import Codes, Floats, Ints
from bnspark.cases.encode import Encoder, Encoding
from bnspark.conditionals.wide_forms import Derivatives, WideForm
from bnspark.engine import Engine, Job, Kept, Payload
from bnspark.entries import payload_entries
from bnspark.inference.layout import Layout, cell_count
from bnspark.inference.pack import FragmentTooLargeError, Packer
from bnspark.inference.per_case import CaseInference
from bnspark.inference.run import Runner
from bnspark.inference.split import Splitter
from bnspark.lowering.lower import Lowered
from bnspark.lowering.wide import Completer, Completions

_USUAL_CALL = 1 << 14  # completions


class WideSums(NamedTuple):
    cases: float
    drawn: float  # the weight of the cases whose completions were drawn
    log_likelihood: float  # This and the counts are to be added to those of the fragments.
    counts: Floats
    derivatives: Floats  # of each form, end to end


@dataclass(frozen=True)
class WideStep:
    """What a task needs, besides the parameters."""

    lowered: Lowered
    forms: Sequence[WideForm]
    completer: Completer
    proposal: Floats  # the cells that completions are drawn under
    is_observed: bool = False  # whether the information is to be that of the observed values, by Louis's identity

    @property
    def width(self) -> int:
        sizes = (form.parameter_count for form in self.forms)
        return 3 + cell_count(self.lowered.layout) + sum(size * (1 + size) for size in sizes)

    def read(self, row: Floats) -> WideSums:
        counts, derivatives = np.split(row[3:], [cell_count(self.lowered.layout)])
        return WideSums(row[0], row[1], row[2], counts, derivatives)

    def run(self, payloads: Iterator[Payload], sets: Floats) -> Floats:
        """A row for each of `sets`, which hold the cells and then the parameters of each form."""
        layout = self.lowered.layout
        proposal = CaseInference(layout, self.proposal, _USUAL_CALL)
        summers = [_Summer(self, own) for own in sets]
        try:
            for payload in payloads:
                codes, weights = _unpack(payload, len(layout.states))
                for completions in self.completer.complete(codes, proposal):
                    for summer in summers:
                        summer.add(completions, codes[:, completions.cases], weights[completions.cases])
        except FragmentTooLargeError as error:
            raise error.explained(self.lowered.names, "Beside so wide a --form, all else must be exact.") from None
        return np.array([summer.finish() for summer in summers])


def keep_cases(engine: Engine, encoding: Encoding) -> Kept:
    job = Job("wide", "Keeping the cases")
    return engine.scan_and_keep(job, encoding.selection, partial(_pack_partition, encoding), encoding.expected)[1]


def _pack_partition(encoding: Encoding, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in map(Encoder(encoding).encode, batches):
        if len(batch.weights):
            yield payload_entries({0: batch.weights.tobytes() + batch.codes.clip(-1).tobytes()})


def _unpack(payload: Payload, variables: int) -> tuple[Codes, Floats]:
    cases = len(payload) // (8 + 2 * variables)
    codes = np.frombuffer(payload, np.int16, offset=8 * cases).reshape(variables, cases)
    return codes.copy(), np.frombuffer(payload, np.float64, cases).copy()


class _Counter:
    """The kernel's expected counts of some cases."""

    def __init__(self, layout: Layout, cells: Floats) -> None:
        self._splitter = Splitter(layout, keeps_barren=False)
        self._packer = Packer(layout)
        self._runner = Runner(layout, cells[None])

    @property
    def counts(self) -> Floats:
        return self._splitter.counts + self._runner.counts[0]  # type: ignore[no-any-return]

    def add(self, codes: Codes, weights: Floats) -> None:
        for records, _ in self._splitter.split(np.ascontiguousarray(codes[:, weights > 0]), weights[weights > 0]):
            for block, _ in self._packer.blocks(records):
                if block is not None:
                    self._runner.run(block)


class _Summer:
    """The sums of one partition under one set of parameters."""

    def __init__(self, step: WideStep, numbers: Floats) -> None:
        layout = step.lowered.layout
        sizes = [form.parameter_count for form in step.forms]
        cells, *self._parameters = np.split(numbers, np.cumsum([cell_count(layout), *sizes[:-1]]))
        self._step = step
        self._terms = [form.to_terms(own) for form, own in zip(step.forms, self._parameters, strict=True)]
        self._kernel = CaseInference(layout, cells, _USUAL_CALL)
        self._added = _Counter(layout, cells)
        self._removed = _Counter(layout, cells)
        self._derivatives = [Derivatives(np.zeros(size), np.zeros((size, size))) for size in sizes]
        self._totals = np.zeros(3)

    def add(self, completions: Completions, codes: Codes, weights: Floats) -> None:
        is_open = completions.is_open
        of_open = is_open[completions.case_of]
        before = np.zeros(len(weights))
        logs = np.zeros(len(of_open))
        before[is_open] = self._kernel.log_likelihoods(np.ascontiguousarray(codes[:, is_open]))
        logs[of_open] = self._kernel.log_likelihoods(np.ascontiguousarray(completions.codes[:, of_open]))
        after, shares = completions.normalise(completions.add_factors(logs, self._step.lowered.wide, self._terms))
        change = -np.inf if (after == -np.inf).any() else weights @ (after - before)
        self._totals += np.array([weights.sum(), weights[completions.is_drawn].sum(), change])
        self._added.add(completions.codes, weights[completions.case_of] * shares * of_open)
        self._removed.add(codes, weights * is_open)
        for place, applies in enumerate(completions.applies[:, completions.case_of]):
            if (rows := np.flatnonzero(applies & (shares > 0))).size:
                self._differentiate(place, completions.codes[:, rows], completions.case_of[rows], shares[rows], weights)

    def finish(self) -> Floats:
        derivatives = (own.flatten() for own in self._derivatives)
        return np.concatenate([self._totals, self._added.counts - self._removed.counts, *derivatives])

    def _differentiate(self, place: int, codes: Codes, case_of: Ints, shares: Floats, weights: Floats) -> None:
        family, form = self._step.lowered.wide[place], self._step.forms[place]
        arguments = self._parameters[place], family.find_terms(codes), codes[family.child].astype(np.int64)
        gradient, information = self._derivatives[place]
        found = form.differentiate(*arguments, weights[case_of] * shares)
        gradient += found.gradient
        information += found.information
        if self._step.is_observed:  # Less the variance of the score among the completions of each case.
            scores = form.find_scores(*arguments)
            firsts = np.flatnonzero(np.diff(case_of, prepend=-1))
            means = np.add.reduceat(scores * shares[:, None], firsts)
            information -= (scores.T * (weights[case_of] * shares)) @ scores
            information += (means.T * weights[case_of[firsts]]) @ means
