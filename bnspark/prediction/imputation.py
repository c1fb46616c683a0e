"""Values for the missing cells of cases: the most probable ones, or draws from their posterior."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.cases.encoders import Column
from bnspark.errors import InputError
from bnspark.graph.separation import markov_blanket
from bnspark.lowering.inference import NO_DRAWS
from bnspark.lowering.lower import lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.prediction.answers import States
from bnspark.prediction.averaging import BatchInference, find_likeliest
from bnspark.prediction.bin_numbers import BinNumbers, Bins
from bnspark.prediction.filling import values_for
from bnspark.uncertainty.table_draws import draw_tables

_MOST_DRAWN_CELLS = 100_000_000  # Every task is sent all the draws.


class Imputed(NamedTuple):
    column: Column
    place: int | None  # in a batch; None for a binned variable that gets no numbers

    @property
    def is_binned(self) -> bool:
        """Then its states go into a new column."""
        return self.column.vocabulary.bounds is not None


@dataclass(frozen=True)
class Draws:
    """What differs between the completed copies, and is the same for all their cases."""

    seed: int
    tables: Floats  # [draw, cell]
    bins: Sequence[Mapping[int, Bins]]  # [draw][variable]

    @staticmethod
    def of(model: Network, bins: Mapping[int, Bins], count: int, seed: int) -> "Draws":
        if model.wide:
            raise InputError(NO_DRAWS)
        cells = len(lower_tables(model))
        if count * cells > _MOST_DRAWN_CELLS:
            raise InputError(
                f"with {cells:,} cells in the tables, --draws can be at most {_MOST_DRAWN_CELLS // cells:,}. "
                "For more, run again with another --seed."
            )
        random = np.random.default_rng([seed, 4])
        tables = draw_tables(model, count, random)
        return Draws(seed, tables, [{at: own.draw_means(random) for at, own in bins.items()} for _ in range(count)])


def find_bins(model: Network) -> dict[int, Bins]:
    """By the variable's place, where the model has the moments of its bins."""
    moments = Settings.of(model).bin_moments
    return {
        place: Bins.of(variable.bounds, moments[variable.name])
        for place, variable in enumerate(model)
        if variable.bounds and len(moments.get(variable.name, ())) == len(variable.states)
    }


class Completion(NamedTuple):
    fills: dict[int, States | BinNumbers]  # by place in the batch
    bins: list[States]  # of each binned variable


class Completions(NamedTuple):
    copies: list[Completion]  # one, or one for each draw
    is_impossible: Flags  # [case]; these stay as they are
    is_untold: Flags  # [case]: whether a cell stays missing, as its value rests on rows that the cases cannot tell


class Imputer:
    """For the batches of one partition."""

    def __init__(
        self, model: BatchInference, imputed: Sequence[Imputed], bins: Mapping[int, Bins], draws: Draws | None
    ) -> None:
        self._model = model
        self._imputed = imputed
        self._variables = [own.column.variable for own in imputed]
        self._bins = bins
        self._draws = draws
        self._values: dict[tuple[int, pa.DataType], pa.Array] = {}
        self._bin_names = {own.column.variable: pa.array(own.column.vocabulary.states) for own in imputed}
        # [variable, seen or filled, state], without draws
        self.tallies = np.zeros((len(model.network), 2, max(len(own.states) for own in model.network)))

    def complete(self, codes: Codes, is_gap: Flags, types: Sequence[pa.DataType], origin: Sequence[int]) -> Completions:
        """A value that fits no state is MISSING in `codes`, but is no gap.

        No two batches have the same `origin`. A case that is served alone has none, and is not tallied.
        """
        is_untold = np.zeros_like(is_gap)
        if self._model.probe:
            is_untold[self._variables] = self._model.probe.check_posteriors(codes, self._variables)
        if self._draws is None:
            scores, completed = self._model.completions(self._settle_neighbours(codes, is_untold))
            is_filled = is_gap & ~is_untold & (scores > -np.inf)
            fills = np.where(is_filled, completed, MISSING)
            if origin:
                self._tally(codes, fills)
            copies = [self._write(codes, fills, self._find_means(codes, is_filled), types)]
        else:
            # With the cases in the seed, calls on different parts of a table are independent too.
            random = np.random.default_rng([self._draws.seed, 5, zlib.crc32(codes.tobytes()), *origin])
            scores, drawn = self._model.draws(codes, self._draws.tables, random)
            is_filled = is_gap & ~is_untold & (scores > -np.inf)
            copies = []
            for completed, bins in zip(drawn, self._draws.bins, strict=True):
                fills = np.where(is_filled, completed, MISSING)
                numbers = {variable: own.draw(fills[variable], random) for variable, own in bins.items()}
                copies.append(self._write(codes, fills, numbers, types))
        return Completions(copies, scores == -np.inf, np.logical_or.reduce(is_untold & is_gap))

    def _settle_neighbours(self, codes: Codes, is_untold: Flags) -> Codes:
        """The most probable completion would choose a cell's neighbours to suit its guess, even if that is not filled.

        So they get their likeliest states first, one after the other, with that cell summed out.
        """
        network = self._model.network
        if not is_untold.any():
            return codes
        is_neighbour = np.zeros_like(is_untold)
        for variable in np.flatnonzero(is_untold.any(axis=1)).tolist():
            blanket = [network.index[name] for name in markov_blanket(network, network.names[variable])]
            is_neighbour[blanket] |= is_untold[variable]
        is_open = is_neighbour & ~is_untold & (codes == MISSING)
        settled = codes.copy()
        for variable in np.flatnonzero(is_open.any(axis=1)).tolist():
            posterior = self._model.marginals(settled.compress(is_open[variable], axis=1), [variable])
            settled[variable, is_open[variable]] = find_likeliest(posterior)
        return settled

    def _find_means(self, codes: Codes, is_filled: Flags) -> dict[int, Floats]:
        """The posterior mean of each binned variable; NaN where it is not filled."""
        if not self._bins:
            return {}
        posteriors = self._model.marginals(codes, list(self._bins))
        ends = np.cumsum([len(own.means) for own in self._bins.values()])
        pairs = zip(self._bins.items(), np.split(posteriors, ends[:-1], axis=1), strict=True)
        return {at: np.where(is_filled[at], posterior @ own.means, np.nan) for (at, own), posterior in pairs}

    def _write(
        self, codes: Codes, fills: Codes, numbers: Mapping[int, Floats], types: Sequence[pa.DataType]
    ) -> Completion:
        completion = Completion({}, [])
        for imputed in self._imputed:
            column, place = imputed
            variable = column.variable
            if imputed.is_binned:
                completion.bins.append(States(self._bin_names[variable], np.maximum(codes[variable], fills[variable])))
            if place is None:
                continue
            if not imputed.is_binned:
                completion.fills[place] = States(self._find_values(column, types[place]), fills[variable])
                continue
            bins = self._bins[variable]
            # A draw lies in the bin that was drawn, and a mean in any.
            first, last = (fills[variable], fills[variable]) if self._draws else ([0], [-1])
            completion.fills[place] = BinNumbers(numbers[variable], bins.lows[first], bins.highs[last], types[place])
        return completion

    def _tally(self, codes: Codes, fills: Codes) -> None:
        for variable in self._variables:
            for kind, own in enumerate((codes, fills)):
                self.tallies[variable, kind] += np.bincount(own[variable] + 1, minlength=self.tallies.shape[2] + 1)[1:]

    def _find_values(self, column: Column, datatype: pa.DataType) -> pa.Array:
        key = column.variable, datatype
        if (values := self._values.get(key)) is None:
            values = self._values[key] = values_for(column.vocabulary, datatype)
        return values
