"""Seconds for each EM iteration on Spark, the closing pass included. Arguments: network, cases, and so on in pairs."""

import json
import sys

import bnspark
from benchmarks.scripts.plain_pyspark import session

session()
found = []
for network, cases in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    runs = {
        way: bnspark.fit(network, cases, iterate=way, restarts=1, max_iter=6, virtual_count=1).run
        for way in ("auto", "spark")
    }
    found.append({way: run["seconds"]["iterate"] / run["iterations"] for way, run in runs.items()})
print(json.dumps(found))
