"""Checkpoints, updates and a long run. Arguments: network, many cases, fewer cases, and a folder to work in."""

import json
import shutil
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

import bnspark
from benchmarks.scripts.plain_pyspark import session
from bnspark.evaluation.drift import find_drift
from bnspark.training.data import TrainingData

truth, many, fewer, work = bnspark.load(sys.argv[1]), *map(Path, sys.argv[2:])
graph = {"variables": [{"name": v.name, "states": v.states, "parents": v.parents} for v in truth]}
REQUIRED = {"scan": "spark", "iterate": "spark"}
shutil.rmtree(work, ignore_errors=True)
table = shutil.copytree(many, work / "table")
spark = session()
bnspark.fit(graph, fewer, max_iter=1, **REQUIRED)

ways = {
    "1M, 50% missing, required path": {"cases": fewer, **REQUIRED},
    "the same with --scratch": {"cases": fewer, "scratch": work / "scratch", **REQUIRED},
    "10M, 20% missing": {"cases": table},
}
runs = {label: bnspark.fit(graph, out=work / str(n), **way).run for n, (label, way) in enumerate(ways.items())}
found = {"checkpoints": runs, "full": runs["10M, 20% missing"]["seconds"]["total"]}
bnspark.sample(truth, 100_000, missing_rate=0.2, seed=1, out=table / "new", engine="local")
found["update"] = bnspark.update(work / "2", table, out=work / "2").run["seconds"]["total"]


def moved(one, other) -> float:
    return float(np.mean([move["drift"] for move in find_drift(one, other)]))


found["warm"], found["closeness"] = {}, {}
for label, rate, hidden in (
    ("20% missing", 0.2, []),
    ("50% missing", 0.5, []),
    ("2 hidden", 0.2, ["LVEDVOLUME", "HR"]),
):
    cases, start = bnspark.sample(truth, 110_000, missing_rate=rate), truth if hidden else graph
    refit, yesterday = (bnspark.fit(start, each, hidden=hidden) for each in (cases, cases[:109_000]))
    found["warm"][label] = refit.iterations, bnspark.fit(yesterday, cases, init="network").iterations
    model = bnspark.fit(start, cases[:10_000], hidden=hidden)
    for day in range(1, 11):
        model = bnspark.update(model, cases.slice(10_000 * day, 10_000), batch_id=day)
    found["closeness"][label] = moved(refit.model, model.model), moved(truth, refit.model)

found["long"], expect = {}, TrainingData.expect


def watched(self, tables, title, *request):
    if title.endswith((" 100", " 300", " 500")):
        context = spark.sparkContext
        for _ in range(2):  # Spark's cleaner drops the broadcasts of finished stages after a collection.
            context._jvm.System.gc()
            time.sleep(1)
        runtime = context._jvm.Runtime.getRuntime()
        found["long"][title.split()[-1]] = {
            "Python MB": psutil.Process().memory_info().rss / 1e6,
            "JVM heap MB": (runtime.totalMemory() - runtime.freeMemory()) / 1e6,
        }
    return expect(self, tables, title, *request)


spark.stop()
with patch.object(TrainingData, "expect", watched), bnspark.spark.session.session() as spark:
    bnspark.sample(truth, 300, missing_rate=0.9, out=work / "few", engine="local")
    bnspark.fit(graph, work / "few", textbook=True, estimate="ml", tol=0, max_iter=500, out=work / "long", **REQUIRED)
print(json.dumps(found))
