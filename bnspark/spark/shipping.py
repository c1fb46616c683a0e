"""Send a function to the executors behind a check that they can run it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle

from bnspark.entries import ENTRY_SCHEMA, ERROR
from bnspark.version import VERSION

UNFIT_EXECUTOR = (
    "an executor {}. Install this version of bnspark with its dependencies on every node, or ship an archive of the "
    "environment; --py-files can ship bnspark's wheel, but not numba."
)

Mapper = Callable[[Any], Iterator[pa.RecordBatch]]


def shipped(function: Mapper, gives_entries: bool = True) -> Mapper:
    """The result refers to nothing in bnspark, so that an executor without it gets as far as saying so."""
    pickled = cloudpickle.dumps(function)  # type: ignore[no-untyped-call]
    wanted = VERSION
    complaint = UNFIT_EXECUTOR
    wheel = Path(__file__).parents[2].name  # Or the name of a folder, which no executor has been sent.
    schema = ENTRY_SCHEMA
    error_tag = ERROR

    def check_and_run(batches: Any) -> Any:
        import pickle
        import sys
        from importlib import import_module

        # Spark sends a wheel that --py-files names, but puts only .zip and .egg files on the workers' path.
        if wheel.endswith(".whl"):
            wheel_path = import_module("pyspark").SparkFiles.get(wheel)
            if wheel_path not in sys.path:
                sys.path.insert(0, wheel_path)
        try:
            import_module("numba")
            installed = import_module("bnspark.version").VERSION
            problem = None if installed == wanted else f"has bnspark {installed}, and the driver {wanted}"
        except ImportError as error:
            problem = f"cannot import {(error.name or 'numba').partition('.')[0]}"
        if problem is None:
            yield from pickle.loads(pickled)(batches)
        elif gives_entries:  # An exception would be retried, and logged each time with a stack trace.
            entry = {"tag": error_tag, "index": 0, "text": complaint.format(problem), "amount": 1.0}
            yield pa.RecordBatch.from_pylist([entry], schema)
        else:
            raise ImportError(complaint.format(problem))

    return check_and_run
