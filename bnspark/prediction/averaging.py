"""Models applied to batches of cases, each in its own encoding of the columns, and their Bayesian average."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Flags, Floats, Ints
from bnspark.cases.encode import CaseBatch, Encoder, Encoding, explain_unknown_values
from bnspark.errors import InputError
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.lowering.inference import make_inference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.lowering.wide import lower_terms
from bnspark.network import Network
from bnspark.prediction.untold import Untold, UntoldProbe
from bnspark.sources.batches import batch_rows, positional

_TIE = 1e-12
_REMEMBERED_VALUES = 4_096


@dataclass(frozen=True)
class ModelSpec:
    """A model, as tasks are sent it."""

    network: Network
    encoding: Encoding
    places: Sequence[int]  # where the columns of its encoding are in a batch
    untold: Untold | None = None


class BatchInference:
    """One model at work on the batches of one partition."""

    def __init__(self, model: ModelSpec, cases: int | None = None) -> None:
        """`cases` is the usual size of a call, if it is not a batch."""
        self.network = model.network
        self.encoder = Encoder(model.encoding)
        self.view = model.encoding.view
        self._places = model.places
        cases = cases or batch_rows(len(self.network))
        self._inference = make_inference(
            lower(self.network), lower_tables(self.network), lower_terms(self.network), cases
        )
        self.probe = UntoldProbe(model.untold, cases) if model.untold else None
        self._encoding = model.encoding
        self._read_text = lru_cache(_REMEMBERED_VALUES)(partial(_read_text, model.encoding))

    def encode(self, batch: pa.RecordBatch) -> CaseBatch:
        cases = self.read(batch)
        np.maximum(cases.codes, MISSING, out=cases.codes)
        return cases

    def read(self, batch: pa.RecordBatch) -> CaseBatch:
        """As `encode`, but a value that fits no state is UNKNOWN, and not MISSING."""
        return self.encoder.encode(positional(batch.select(self._places).columns, batch.num_rows))

    def read_case(self, texts: Sequence[str]) -> Codes:
        """As `read`, for one row of text. Values recur, so their codes are remembered."""
        codes = np.full((len(self.network), 1), MISSING, dtype=np.int16)
        for number, (column, place) in enumerate(zip(self._encoding.columns, self._places, strict=True)):
            codes[column.variable, 0] = self._read_text(number, texts[place])
        self._encoding.indicators.fill(codes)
        return codes

    def log_likelihoods(self, codes: Codes) -> Floats:
        with self._explaining_large_fragments():
            return self._inference.log_likelihoods(codes)

    def completions(self, codes: Codes) -> tuple[Floats, Codes]:
        with self._explaining_large_fragments():
            return self._inference.completions(codes)

    def draws(self, codes: Codes, sets: Floats, random: np.random.Generator) -> tuple[Floats, list[Codes]]:
        with self._explaining_large_fragments():
            return self._inference.draws_under(codes, sets, random)

    def marginals(self, codes: Codes, places: Sequence[int]) -> Floats:
        """The posteriors of those of these variables that are missing, side by side."""
        with self._explaining_large_fragments():
            return self._inference.posteriors(codes, places, is_whole=False)[1]

    def find_untold(self, codes: Codes, targets: Iterable[str], asks_likelihood: bool) -> Flags:
        """The cases in which one of these answers rests on rows that the model's cases cannot tell."""
        rests = np.zeros(codes.shape[1], dtype=bool)
        if self.probe is None:
            return rests
        for target in targets:
            place = self.network.index[target]
            others = codes.copy()
            others[place] = MISSING
            rests |= self.probe.check_posteriors(others, [place])[0]
        return rests | self.probe.check_likelihoods(codes) if asks_likelihood else rests

    def posterior(self, codes: Codes, target: str, is_whole: bool) -> tuple[Floats, Floats]:
        """As `CaseInference.posteriors`, with the target's own values left out."""
        place = self.network.index[target]
        own = codes[place].copy()
        codes[place] = MISSING
        with self._explaining_large_fragments():
            found = self._inference.posteriors(codes, [place], is_whole)
        codes[place] = own
        return found

    @contextmanager
    def _explaining_large_fragments(self) -> Iterator[None]:
        try:
            yield
        except FragmentTooLargeError as error:
            remedy = "Only `query`, with --method gibbs, can answer for such a case."
            raise error.explained(self.network.names, remedy) from None


def _read_text(encoding: Encoding, number: int, text: str) -> int:
    encoder = encoding.columns[number].make_encoder()
    code = encoder.encode_one(text)
    if encoder.unknown and encoder.column.refuses_unknown:
        raise explain_unknown_values(encoding, {number: encoder.unknown}, is_partial=False)
    return code


def make_log_priors(given: Sequence[float] | None, models: int) -> Floats:
    """Even, unless they are given; they need not add up to 1."""
    priors = np.array(given or [1.0] * models)
    if len(priors) != models or priors.min() < 0 or not priors.any():
        raise InputError(f"--model-prior needs a probability for each of the {models} models, not all zero.")
    with np.errstate(divide="ignore"):
        return np.log(priors / priors.sum())  # type: ignore[no-any-return]


def average_posteriors(
    models: Sequence[BatchInference], codes: Sequence[Codes], log_priors: Floats, target: str
) -> Floats:
    """[case, state], with the states in the first model's order, and NaN for an impossible case.

    Each model counts by its prior times the likelihood of the case's other values (Hoeting and others, 1999).
    """
    states = models[0].network[target].states
    scores = []
    posteriors = []
    for model, own_codes in zip(models, codes, strict=True):
        score, posterior = model.posterior(own_codes, target, is_whole=len(models) > 1)
        own_states = model.network[target].states
        scores.append(score)
        posteriors.append(posterior if own_states == states else posterior[:, list(map(own_states.index, states))])
    if len(models) == 1:
        posteriors[0][scores[0] == -np.inf] = np.nan
        return posteriors[0]
    logs = np.array(scores)
    if len({model.view for model in models}) > 1:  # The likelihoods are then of different things.
        logs[logs > -np.inf] = 0
    logs += log_priors[:, None]
    with np.errstate(invalid="ignore"):
        shares = np.exp(logs - np.logaddexp.reduce(logs))
    return np.einsum("mc,mcs->cs", shares, posteriors)  # type: ignore[no-any-return]


def find_likeliest(posterior: Floats) -> Ints:
    """For each case. Rounding must not decide between states that tie: the first of them wins."""
    return (posterior >= posterior.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)  # type: ignore[no-any-return]
