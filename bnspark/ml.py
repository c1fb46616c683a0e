"""A `pyspark.ml` Estimator and Model, for `Pipeline`, `CrossValidator` and Spark's evaluators."""

import json
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from pyspark import keyword_only
from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params, TypeConverters, shared
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import NumericType

import bnspark
from bnspark.api.load import ModelLike
from bnspark.cases.values import Vocabulary
from bnspark.errors import InputError
from bnspark.formats.document import to_document
from bnspark.metadata import Settings
from bnspark.options.commands import PredictOptions
from bnspark.options.parsing import parse_options
from bnspark.options.spelling import in_python_spelling
from bnspark.runs.prediction_plan import plan_prediction
from bnspark.sources.names import Names
from bnspark.spark.frames import at, by_place
from bnspark.spark.predicting import header_of, predicted_frame
from bnspark.wording import quoted

Stage = TypeVar("Stage", bound="_Shared")

_OPTIONS = {"virtualCount": "virtual_count", "maxIter": "max_iter", "weightCol": "frequency_weight"}
_OPTIONS |= {name: name for name in ("ess", "estimate", "hidden", "restarts", "seed", "tol")}
_MOST_CLASSES = 30_000


def _param(name: str, description: str, converter: Any = TypeConverters.toString) -> "Param[Any]":
    return Param(Params._dummy(), name, description, converter)


def _as_json(network: ModelLike) -> str:
    """A saved stage holds its network itself, and not the path that it came from."""
    is_json = isinstance(network, str) and network.startswith("{")
    return str(network) if is_json else json.dumps(to_document(bnspark.load(network)))


class _Shared(
    shared.HasLabelCol,
    shared.HasPredictionCol,
    shared.HasProbabilityCol,
    shared.HasRawPredictionCol,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    network = _param("network", "Anything that bnspark.load takes.", _as_json)
    target = _param("target", "The variable to predict; by default, the one that labelCol names.")
    options = _param("options", "Other options of bnspark.fit, as a dict.", dict)

    def setParams(self: Stage, **params: Any) -> Stage:
        return self._set(**params)

    def setLabelCol(self: Stage, value: str) -> Stage:
        return self._set(labelCol=value)

    def setPredictionCol(self: Stage, value: str) -> Stage:
        return self._set(predictionCol=value)

    def setProbabilityCol(self: Stage, value: str) -> Stage:
        return self._set(probabilityCol=value)

    def setRawPredictionCol(self: Stage, value: str) -> Stage:
        return self._set(rawPredictionCol=value)

    def _get(self, name: str, default: Any = None) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else default

    @property
    def _target(self) -> str:
        return str(self._get("target", self.getLabelCol()))


class BayesianNetworkModel(Model, _Shared):
    """Adds predictionCol, probabilityCol and rawPredictionCol, and labelCol if the cases have only the target's column.

    Classes are numbers, as Spark's evaluators need: those of the label column that it was fitted on, if any.
    """

    labels = _param("labels", "The class of each of the target's states.", TypeConverters.toListFloat)

    @property
    def model(self) -> "bnspark.Model":
        return bnspark.load(json.loads(self._get("network")))

    @property
    def classes(self) -> dict[str, float]:
        return dict(zip(self.model[self._target].states, self._get("labels"), strict=True))

    @in_python_spelling
    def _transform(self, dataset: DataFrame) -> DataFrame:
        kept = {name: value for name, value in self._get("options", {}).items() if name in ("unknown", "absent")}
        options = parse_options(PredictOptions, kept | {"target": self._target})
        names = dataset.columns
        taken = {name.casefold() for name in names}
        adds_label = self.getLabelCol().casefold() not in taken
        model = self.model
        model = replace(model, settings={**model.settings, "types": {}})  # Classes are looked up by a state's text.
        asked = plan_prediction([model], [header_of(dataset)], options, self.getLabelCol() if adds_label else None)
        classes = self.classes

        def numbered(state: Column) -> Column:
            pairs = (sql.lit(each) for name, number in classes.items() for each in (name, float(number)))
            return sql.create_map(*pairs)[state]

        # Spark's evaluators take a class for a place in the vector. Other numbers can only keep their order.
        state_of, posterior = {number: state for state, number in classes.items()}, at(len(names) + 1)
        are_places = all(number % 1 == 0 and 0 <= number < _MOST_CLASSES for number in state_of)
        order = range(int(max(state_of)) + 1) if are_places else sorted(state_of)
        shares = (posterior[state_of[number]] if number in state_of else sql.lit(0.0) for number in order)
        vector = sql.when(posterior.isNotNull(), array_to_vector(sql.array(*shares)))
        added = {self.getRawPredictionCol(): vector, self.getProbabilityCol(): vector}
        added |= {self.getPredictionCol(): numbered(at(len(names)))}
        added |= {self.getLabelCol(): numbered(at(len(names) + 2))} if adds_label else {}
        added.pop("", None)
        if clashes := [name for name in added if name.casefold() in taken]:
            raise InputError(f"the cases already have {quoted(clashes[0])}. Rename it, or set another output column.")
        predicted = by_place(predicted_frame(dataset, asked))
        return predicted.select(*map(at, range(len(names))), *added.values()).toDF(*names, *added)


class BayesianNetwork(
    Estimator[BayesianNetworkModel], _Shared, shared.HasMaxIter, shared.HasTol, shared.HasWeightCol, shared.HasSeed
):
    """Learns a network's tables from a DataFrame with a column for each variable. No features column is needed."""

    _input_kwargs: dict[str, Any]  # `keyword_only` puts the keywords that were given here.

    virtualCount = _param("virtualCount", "The virtual count of every cell.", TypeConverters.toFloat)
    ess = _param("ess", "The equivalent sample size of a BDeu prior.", TypeConverters.toFloat)
    estimate = _param("estimate", "smoothed, mode or ml.")
    hidden = _param("hidden", 'Hidden variables, such as ["H=3"].', TypeConverters.toListString)
    restarts = _param("restarts", "How many starts in all.", TypeConverters.toInt)

    @keyword_only
    def __init__(
        self,
        *,
        network: ModelLike | None = None,
        target: str | None = None,
        labelCol: str = "label",
        predictionCol: str = "prediction",
        probabilityCol: str = "probability",
        rawPredictionCol: str = "rawPrediction",
        weightCol: str | None = None,
        hidden: list[str] | None = None,
        estimate: str | None = None,
        virtualCount: float | None = None,
        ess: float | None = None,
        restarts: int | None = None,
        maxIter: int | None = None,
        tol: float | None = None,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        """`explainParams()` says what each is. Those that are not set have the defaults of `bnspark.fit`."""
        super().__init__()
        self._setDefault(seed=0)
        self.setParams(**self._input_kwargs)

    def _fit(self, dataset: DataFrame) -> BayesianNetworkModel:
        if not self.isDefined("network"):
            raise InputError("the network is required: BayesianNetwork(network=...).")
        network = bnspark.load(json.loads(self._get("network")))
        network[self._target]  # A wrong name shows before the work.
        options = {option: self._get(name) for name, option in _OPTIONS.items() if self.isDefined(name)}
        result = bnspark.fit(network, dataset, **(options | self._get("options", {})))
        labels = self._labels(result.model, dataset)
        return self._copyValues(BayesianNetworkModel())._set(network=result.model, labels=labels)

    def _labels(self, model: "bnspark.Model", dataset: DataFrame) -> list[float]:
        """Each state's number in the label column. States without one get the numbers after those."""
        settings = Settings.of(model)
        names = Names(dataset.columns)
        vocabulary = Vocabulary.of(model[self._target], settings)
        own, label = names.fitting(settings.columns.get(self._target, self._target)), names.fitting(self.getLabelCol())
        pairs = set()
        if own and label and isinstance(dataset.schema[label[0]].dataType, NumericType) and not vocabulary.bounds:
            columns = at(own[0]).cast("string").alias("value"), at(label[0]).cast("double").alias("label")
            rows = by_place(dataset).select(*columns).dropna().distinct().limit(_MOST_CLASSES).collect()
            pairs = {(code, number) for value, number in rows if (code := vocabulary.code(value)) >= 0}
        found = dict(pairs)
        if not len(pairs) == len(found) == len(set(found.values())):
            raise InputError(f"the column {quoted(self.getLabelCol())} does not number the states of the target.")
        spare = count(int(max(found.values(), default=-1)) + 1)
        return [found[code] if code in found else next(spare) for code in range(len(vocabulary.states))]
