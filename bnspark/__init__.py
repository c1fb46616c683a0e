"""Learn discrete Bayesian networks from large, incomplete case tables.

Names are imported on first use, so that importing the package loads neither pyspark nor numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bnspark.version import VERSION

if TYPE_CHECKING:
    from bnspark.api.convert import convert
    from bnspark.api.diagnose import diagnose
    from bnspark.api.evaluate import evaluate
    from bnspark.api.fit import fit
    from bnspark.api.load import load
    from bnspark.api.predict import predict
    from bnspark.api.query import query
    from bnspark.api.report import report
    from bnspark.api.sample import sample
    from bnspark.api.sensitivity import sensitivity
    from bnspark.api.show import show
    from bnspark.api.structure import structure
    from bnspark.api.update import update
    from bnspark.errors import InputError, RefusedError, RunError
    from bnspark.model import Model, Result
    from bnspark.network import Network, Variable
    from bnspark.records import RunRecord
    from bnspark.results import Answer, Diagnosis, Evaluation, Sensitivity

__version__ = VERSION
__all__ = [
    "Answer",
    "Diagnosis",
    "Evaluation",
    "InputError",
    "Model",
    "Network",
    "RefusedError",
    "Result",
    "RunError",
    "RunRecord",
    "Sensitivity",
    "Variable",
    "convert",
    "diagnose",
    "evaluate",
    "fit",
    "load",
    "predict",
    "query",
    "report",
    "sample",
    "sensitivity",
    "show",
    "structure",
    "update",
]

_HOMES = {
    **dict.fromkeys(["InputError", "RefusedError", "RunError"], "errors"),
    **dict.fromkeys(["Model", "Result"], "model"),
    **dict.fromkeys(["Network", "Variable"], "network"),
    **dict.fromkeys(["Answer", "Diagnosis", "Evaluation", "Sensitivity"], "results"),
    "RunRecord": "records",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, f"api.{name}")
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
