"""Inference for each case by itself: its likelihood, posteriors, and its most probable completion."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.layout import Layout, has_zeros
from bnspark.inference.pack import FragmentTooLargeError, Packer
from bnspark.inference.records import Records, key_of_record, record_starts
from bnspark.inference.run import BEST, DRAW, MARGINALS, SCORE, Request, Runner
from bnspark.inference.split import Splitter

_STREAM_UNITS = 1 << 20  # Enough for fragments of one shape to meet.


class CaseInference:
    """It keeps its scratch space between calls, so only one thread may use it. `cases` is the usual size of a call."""

    def __init__(self, layout: Layout, tables: Floats, cases: int, skips_large: bool = False) -> None:
        self._layout, self._skips_large = layout, skips_large
        self._splitter = Splitter(layout, False, tables, cases, _STREAM_UNITS if cases > 1 else 1)
        self._packer, self._runner = Packer(layout), Runner(layout, tables[None])
        # A fragment can be impossible only if it holds one of these variables.
        self._doubtful = np.zeros(len(layout.states), dtype=bool)
        self._doubtful[layout.member[np.repeat(has_zeros(layout, tables), np.diff(layout.member_start))]] = True
        self._blank = Request.blank(layout)
        self._ones = np.ones(1)

    def log_likelihoods(self, codes: Codes) -> Floats:
        self._focus((), is_whole=True)
        return self._run(codes, self._blank._replace(mode=SCORE))

    def posteriors(self, codes: Codes, targets: Sequence[int], is_whole: bool) -> tuple[Floats, Floats]:
        """Scores, and the posteriors of targets that are missing, side by side in a row for each case.

        A score is minus infinity for an impossible case. It is the log-likelihood only with `is_whole`, since otherwise
        fragments without a target are left out where they cannot be impossible.
        """
        self._focus(targets, is_whole)
        column_of, width = self._blank.column_of.copy(), 0
        for target in targets:
            column_of[target], width = width, width + self._layout.states[target]
        marginals = np.zeros((codes.shape[1], width))
        return self._run(codes, Request(MARGINALS, column_of, marginals, *self._blank[3:])), marginals

    def completions(self, codes: Codes) -> tuple[Floats, Codes]:
        """The log probability of each case's most probable completion, and that completion."""
        self._focus(range(len(codes)), is_whole=True)
        completed = codes.copy()
        return self._run(codes, self._blank._replace(mode=BEST, states=completed)), completed

    def draws(self, codes: Codes, random: np.random.Generator) -> Codes:
        """Each case, completed from its posterior."""
        self._focus(range(len(codes)), is_whole=True)
        completed = codes.copy()
        self._run(codes, self._blank._replace(mode=DRAW, states=completed, chances=random.random(codes.shape)))
        return completed

    def fragments(self, codes: Codes, targets: Sequence[int]) -> tuple[float, Ints, Ints]:
        """For one case: the score of its observed families, and the variables and cells that `posteriors` works on."""
        self._focus(targets, is_whole=False)
        score, keys = np.zeros(1), [(np.zeros(0, dtype=np.int64),) * 2]
        for records, _ in self._split(codes, score):
            keys += [key_of_record(records, start) for start in record_starts(records)]
        variables, cells = map(np.concatenate, zip(*keys, strict=True))
        return score[0], variables, cells

    def _focus(self, targets: Sequence[int], is_whole: bool) -> None:
        kept, seeds = self._splitter.kept, self._splitter.seeds
        kept.fill(False)
        seeds[:] = True if is_whole else self._doubtful
        for target in targets:
            kept[target] = seeds[target] = True

    def _split(self, codes: Codes, scores: Floats) -> Iterator[tuple[Records, Ints]]:
        return self._splitter.split(codes, self._ones if len(scores) == 1 else np.ones(len(scores)), scores)

    def _run(self, codes: Codes, request: Request) -> Floats:
        scores = np.zeros(codes.shape[1])
        for records, case_of in self._split(codes, scores):
            for block, held in self._packer.blocks(records, may_share=len(scores) > 1):
                if block is not None:
                    self._runner.run(block, request, case_of[held], scores)
                elif not self._skips_large:
                    raise FragmentTooLargeError(key_of_record(records, record_starts(records)[held[0]])[0].tolist())
        return scores
