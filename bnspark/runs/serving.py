"""Predictions for one case at a time. It is planned and inferred as a table is, and the plan is kept for the next."""

import json
import logging
import threading
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.engine import Header
from bnspark.errors import InputError
from bnspark.network import Network
from bnspark.options.commands import PredictOptions
from bnspark.options.parsing import Options, parse_options
from bnspark.prediction.columns import Predictor
from bnspark.prediction.queries import write_text
from bnspark.runs.choices import choose_modelling
from bnspark.runs.prediction_plan import find_state_type, plan_prediction, refuse_clashes
from bnspark.runs.resolve import resolve
from bnspark.sources.names import Names
from bnspark.wording import listing, quoted, suggestion

log = logging.getLogger(__name__)

_REMEMBERED_SERVERS = 32
_REMEMBERED_KEY_SETS = 1_024


def predict_case(models: Sequence[Network], case: Mapping[Any, Any], options: Options) -> Any:
    """A dict or, with draws, a list of them."""
    copies = _find_server(tuple(models), options.model_dump_json(exclude_unset=True)).predict(case)
    return copies if options.draws else copies[0]


@lru_cache(_REMEMBERED_SERVERS)
def _find_server(models: tuple[Network, ...], options: str) -> "_Server":
    return _Server(models, parse_options(PredictOptions, json.loads(options)))


class _Plan(NamedTuple):
    predictor: Predictor
    types: list[pa.DataType]  # [column]: of the values that are imputed
    added: list[str]


class _Server:
    """To it a case is a row of a table that has all the models' columns. One without a key is missing."""

    def __init__(self, models: Sequence[Network], options: Options) -> None:
        self._models = models
        self._options = options
        self._types: dict[str, pa.DataType] = {}  # by column
        self._target_columns: set[str] = set()
        self._variable_of: dict[str, str] = {}  # by column
        for model in models:
            spec = resolve(model, choose_modelling(options))
            for name, column in spec.settings.find_columns(spec.network).items():
                self._variable_of.setdefault(column, name)
                is_binned = spec.network[name].bounds is not None
                self._types.setdefault(column, pa.float64() if is_binned else find_state_type([model], name))
                if name in options.target:
                    self._target_columns.add(column)
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._match = lru_cache(_REMEMBERED_KEY_SETS)(self._match_keys)
        self._lock = threading.Lock()  # A predictor has one scratch space.

    def predict(self, case: Mapping[Any, Any]) -> list[dict[Any, Any]]:
        with self._lock:
            plan, keys = self._match(tuple(case))
            texts = [_write_value(key, case.get(key), kind) for key, kind in zip(keys, plan.types, strict=True)]
            copies = plan.predictor.infer_case(texts, plan.types)
        results = [dict(case) for _ in copies]
        for result, inferred in zip(results, copies, strict=True):
            for place, fills in inferred.fills.items():
                if (value := fills.first()) is not None:
                    result[keys[place]] = value
            result.update(zip(plan.added, (answers.first() for answers in inferred.added), strict=True))
        return results

    def _match_keys(self, keys: tuple[Hashable, ...]) -> tuple[_Plan, list[Hashable]]:
        """The plan for cases with these keys, and the key of each of its columns."""
        texts = [str(key) for key in keys]
        names = Names(texts)
        key_of: dict[str, Hashable] = {}
        for column in self._types:
            fits = names.fitting(column)
            if not fits and self._variable_of[column] not in self._types:  # A query would know it by this name.
                fits = names.fitting(self._variable_of[column])
            if len(fits) > 1:
                alike = listing(quoted(texts[place]) for place in fits)
                raise InputError(f"the case has more than one key that fits {quoted(column)}: {alike}. Drop one.")
            if fits or column not in self._target_columns:  # A target without a column is not "withheld".
                key_of[column] = keys[fits[0]] if fits else column
        plan = self._find_plan(tuple(key_of))
        refuse_clashes(plan.added, texts)
        used = set(key_of.values())
        absent = [column for column, key in key_of.items() if key not in keys]
        _warn_of_misspellings([str(key) for key in keys if key not in used], absent)
        return plan, list(key_of.values())

    def _find_plan(self, columns: tuple[str, ...]) -> _Plan:
        if columns not in self._plans:
            types = [self._types[column] for column in columns]
            header = Header("the case", list(zip(columns, types, strict=True)))
            asked = plan_prediction(self._models, [header], self._options)
            self._plans[columns] = _Plan(Predictor(asked, cases=1), types, [field.name for field in asked.added])
        return self._plans[columns]


def _write_value(key: Hashable, value: object, datatype: pa.DataType) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and pa.types.is_float32(datatype):  # Python has widened it, which adds digits.
        return str(np.float32(value))
    if isinstance(value, Collection) and getattr(value, "ndim", None) != 0:
        raise InputError(
            f"a dict is one case, but {quoted(str(key))} holds a {type(value).__name__}. "
            "For many cases, pass a DataFrame."
        )
    return write_text(value)


def _warn_of_misspellings(unused: Sequence[str], absent: Sequence[str]) -> None:
    for key in unused:
        if hint := suggestion(key, absent):
            log.warning("The key %s is no column of the model, and only passes through.%s", quoted(key), hint)
