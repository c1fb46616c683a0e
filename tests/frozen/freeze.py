"""Write the models that the installed release learns into a new folder, to be kept beside this file.

With that release first on PYTHONPATH, and this folder as the script's: `python freeze.py NEW_FOLDER`.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import recipes
from moto.server import ThreadedMotoServer
from recipes import GRAPH, cases

import bnspark
from tests.support.faults import failing_at


def learn(work):
    plain = cases(400, seed=0)
    withheld = recipes.with_a_withheld(cases(2000, seed=0))
    bnspark.fit(GRAPH, cases(400, seed=0, loss=0.2), intervals=True, out=work / "intervals")
    bnspark.fit(GRAPH, plain, hidden={"A": 2}, out=work / "hidden")
    bnspark.fit(f"{GRAPH}[Age|A]", recipes.with_ages(plain), bins={"Age": 3}, out=work / "bins")
    bnspark.fit(GRAPH, withheld, informative_missing="A", out=work / "identified")
    bnspark.fit("[A][B]", withheld, informative_missing="A", out=work / "unidentified")
    bnspark.fit(GRAPH, recipes.with_weights(plain), sampling_weight="w", out=work / "weights")
    bnspark.structure(plain, out=work / "graph")
    bnspark.fit(GRAPH, plain, out=work / "batches")
    bnspark.update(work / "batches", cases(100, seed=1), batch_id="monday", out=work / "batches")
    recipes.write_day(work / "table", 1)
    bnspark.fit(GRAPH, work / "table", engine="local", out=work / "files")
    recipes.write_day(work / "table", 2)
    bnspark.update(work / "files", work / "table", engine="local", out=work / "files")


def interrupt(out):
    """A run's identity holds the names of its files, which on an object store are the same on every machine."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    file = recipes.put_cases("{}:{}".format(*server.get_host_and_port()))
    with suppress(KeyboardInterrupt), failing_at(4):
        bnspark.fit(GRAPH, file, engine="local", out=out)
    server.stop()


def freeze(target):
    target.mkdir()
    with TemporaryDirectory() as folder:
        learn(Path(folder))
        for model in Path(folder).glob("*/model.json"):
            (target / f"{model.parent.name}.json").write_text(model.read_text().replace(folder, recipes.MADE_UP_FOLDER))
        interrupt(Path(folder, "interrupted"))
        shutil.copytree(Path(folder, "interrupted"), target / "interrupted")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
