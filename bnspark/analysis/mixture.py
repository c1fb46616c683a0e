"""Models applied to batches of cases, each in its own reading of the columns, and their average."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from bnspark.cases.batches import batch_rows, positional
from bnspark.cases.encode import Encoder, Reading
from bnspark.inference.answers import Answerer
from bnspark.inference.layout import MISSING, Codes, Ints, layout_of, tables_of
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.network import Floats, Network

Answer = TypeVar("Answer")

_REMEDY = "Only `query --method gibbs` can answer for such a case."


@dataclass(frozen=True)
class Member:
    """A model, as tasks are sent it."""

    network: Network
    reading: Reading
    places: Sequence[int]  # where the columns of its reading are in a batch


class Applied:
    """One member at work on one partition. `take` a batch, and then ask about it."""

    codes: Codes
    weights: Floats

    def __init__(self, member: Member) -> None:
        self.network, self._places, self.encoder = member.network, member.places, Encoder(member.reading)
        self.view = member.reading.view
        self._answerer = Answerer(layout_of(self.network), tables_of(self.network), batch_rows(len(self.network)))

    def take(self, batch: pa.RecordBatch) -> None:
        self.codes, self.weights = self.encoder.encode(positional(batch.select(self._places).columns, batch.num_rows))
        np.maximum(self.codes, MISSING, out=self.codes)

    def log_likelihoods(self) -> Floats:
        return self._exactly(partial(self._answerer.log_likelihoods, self.codes))

    def completions(self) -> tuple[Floats, Codes]:
        return self._exactly(partial(self._answerer.completions, self.codes))

    def posterior(self, target: str, is_whole: bool) -> tuple[Floats, Floats]:
        """As `Answerer.posteriors`, with the target's own values left out."""
        place = self.network.index[target]
        own, self.codes[place] = self.codes[place].copy(), MISSING
        found = self._exactly(partial(self._answerer.posteriors, self.codes, [place], is_whole))
        self.codes[place] = own
        return found

    def _exactly(self, function: Callable[[], Answer]) -> Answer:
        try:
            return function()
        except FragmentTooLargeError as error:
            raise error.explained(self.network.names, _REMEDY) from None


def averaged(members: Sequence[Applied], log_priors: Floats, target: str) -> Floats:
    """Each model counts by its prior times the likelihood of the case's other values. NaN for an impossible case."""
    scores, posteriors = zip(*_aligned(members, target), strict=True)
    if len(members) == 1:
        posteriors[0][scores[0] == -np.inf] = np.nan
        return posteriors[0]  # type: ignore[no-any-return]
    logs = np.array(scores)
    if len({member.view for member in members}) > 1:  # The likelihoods are then of different things.
        logs[logs > -np.inf] = 0
    logs += log_priors[:, None]
    with np.errstate(invalid="ignore"):
        return np.einsum("mc,mcs->cs", np.exp(logs - np.logaddexp.reduce(logs)), posteriors)  # type: ignore[no-any-return]


def likeliest(posterior: Floats) -> Ints:
    """For each case. Rounding must not decide between states that tie: the first of them wins."""
    return (posterior >= posterior.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)  # type: ignore[no-any-return]


def _aligned(members: Sequence[Applied], target: str) -> Iterator[tuple[Floats, Floats]]:
    """Posteriors with the states in the first model's order."""
    states = members[0].network[target].states
    for member in members:
        scores, posterior = member.posterior(target, is_whole=len(members) > 1)
        own = member.network[target].states
        yield scores, posterior if own == states else posterior[:, [own.index(state) for state in states]]
