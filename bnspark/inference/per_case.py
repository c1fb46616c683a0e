"""Inference for each case by itself: its likelihood, posteriors, and its most probable completion."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.layout import Layout, has_zeros
from bnspark.inference.pack import Block, FragmentTooLargeError, Packer
from bnspark.inference.records import key_of_record, record_starts
from bnspark.inference.run import BEST, DRAW, MARGINALS, SCORE, Request, Runner
from bnspark.inference.split import ScoringSplitter

_STREAM_UNITS = 1 << 20  # Enough for fragments of one shape to meet.


class CaseInference:
    """It keeps its scratch space between calls, so only one thread may use it. `cases` is the usual size of a call."""

    def __init__(self, layout: Layout, tables: Floats, cases: int, skips_large: bool = False) -> None:
        self._layout = layout
        self._skips_large = skips_large
        self._splitter = ScoringSplitter(layout, tables, cases, _STREAM_UNITS if cases > 1 else 1)
        self._packer = Packer(layout)
        self._runner = Runner(layout, tables[None])
        # A fragment can be impossible only if it holds one of these variables.
        self._doubtful = np.zeros(len(layout.states), dtype=bool)
        is_beside_zeros = np.repeat(has_zeros(layout, tables), np.diff(layout.member_start))
        self._doubtful[layout.member[is_beside_zeros]] = True
        self._blank = Request.blank(layout)

    def log_likelihoods(self, codes: Codes) -> Floats:
        self._focus((), is_whole=True)
        return self._run(codes, self._blank._replace(mode=SCORE))

    def posteriors(self, codes: Codes, targets: Sequence[int], is_whole: bool) -> tuple[Floats, Floats]:
        """Scores, and the posteriors of targets that are missing, side by side in a row for each case.

        A score is minus infinity for an impossible case. It is the log-likelihood only with `is_whole`, since otherwise
        fragments without a target are left out where they cannot be impossible.
        """
        self._focus(targets, is_whole)
        column_of = self._blank.column_of.copy()
        width = 0
        for target in targets:
            column_of[target] = width
            width += self._layout.states[target]
        marginals = np.zeros((codes.shape[1], width))
        request = Request(MARGINALS, column_of, marginals, self._blank.states, self._blank.chances)
        return self._run(codes, request), marginals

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

    def draws_under(self, codes: Codes, sets: Floats, random: np.random.Generator) -> tuple[Floats, list[Codes]]:
        """Scores, and a completion of each case under each of the tables [set, cell]. The cases are split only once.

        A score is minus infinity for an impossible case, if the sets have the zeros of this inference's own tables.
        """
        self._focus(range(len(codes)), is_whole=True)
        scores = np.zeros(codes.shape[1])
        requests = [
            self._blank._replace(mode=DRAW, states=codes.copy(), chances=random.random(codes.shape)) for _ in sets
        ]
        for block, cases in self._split_into_blocks(codes, scores):
            for tables, request in zip(sets, requests, strict=True):
                Runner(self._layout, tables[None]).run(block, request, cases, scores)
        return scores, [request.states for request in requests]

    def fragments(self, codes: Codes, targets: Sequence[int]) -> tuple[float, Ints, Ints]:
        """For one case: the score of its observed families, and the variables and cells that `posteriors` works on."""
        self._focus(targets, is_whole=False)
        score = np.zeros(1)
        empty = np.zeros(0, dtype=np.int64)
        keys = [(empty, empty)]  # A case may have no fragment.
        for records, _ in self._splitter.split(codes, score):
            keys += [key_of_record(records, start) for start in record_starts(records)]
        variables, cells = map(np.concatenate, zip(*keys, strict=True))
        return score[0], variables, cells

    def _focus(self, targets: Sequence[int], is_whole: bool) -> None:
        self._splitter.focus(targets, seeds=True if is_whole else self._doubtful)

    def _run(self, codes: Codes, request: Request) -> Floats:
        scores = np.zeros(codes.shape[1])
        for block, cases in self._split_into_blocks(codes, scores):
            self._runner.run(block, request, cases, scores)
        return scores

    def _split_into_blocks(self, codes: Codes, scores: Floats) -> Iterator[tuple[Block, Ints]]:
        """Each block, with the case of each of its fragments. The observed families are added to the scores."""
        for records, case_of in self._splitter.split(codes, scores):
            for block, numbers in self._packer.blocks(records, may_share=len(scores) > 1):
                if block is not None:
                    yield block, case_of[numbers]
                elif not self._skips_large:
                    variables, _ = key_of_record(records, record_starts(records)[numbers[0]])
                    raise FragmentTooLargeError(variables.tolist())
