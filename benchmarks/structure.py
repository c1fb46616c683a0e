"""Learning the graph from shuffled columns in memory, against bnlearn and pyAgrum."""

import shutil
import sys
import time

import numpy as np
import pyagrum
import pyarrow.csv
import pyarrow.parquet

import bnspark
from benchmarks.harness import ROOT, WORK, cases, command, line, network, timed, verdict
from bnspark.graph.equivalence import edits

NAMES = ["alarm", "child", "insurance", "hepar2", "andes"]


def distance(graph: object, truth: bnspark.Model) -> int:
    return sum(map(len, edits(bnspark.load(graph), truth).values()))


def ours(table: object) -> tuple[float, bnspark.Result]:
    started = time.perf_counter()
    result = bnspark.structure(table)
    return time.perf_counter() - started, result


def beside_peers(name: str, rows: int) -> None:
    truth = bnspark.load(network(name))
    table = bnspark.sample(truth, rows).select(np.random.default_rng(0).permutation(len(truth)).tolist())
    pyarrow.csv.write_csv(table, WORK / "shuffled.csv")
    seconds, result = ours(table.to_pandas())
    label = f"{name}, {rows:,}"
    line(label, f"{seconds:6.2f} s", f"BIC {result.run['score']:,.1f}", f"{distance(result, truth)} edits")
    peers = timed("Rscript", ROOT / "benchmarks/scripts/bnlearn.R", WORK / "shuffled.csv").result
    for method, (theirs, score, graph) in peers.items():
        figures = f"BIC {score - result.run['score']:+,.1f}", f"{distance(graph, truth)} edits"
        line(
            f"  bnlearn {method}", f"{theirs:6.2f} s", *figures, verdict(theirs / seconds, 5 if name == "alarm" else 2)
        )
    if name == "alarm":
        learner = pyagrum.BNLearner(str(WORK / "shuffled.csv"))
        learner.useGreedyHillClimbing().useScoreBIC()
        started = time.perf_counter()
        dag, names = learner.learnDAG(), learner.names()
        theirs = time.perf_counter() - started
        graph = {"variables": [{"name": names[n], "parents": [names[p] for p in dag.parents(n)]} for n in dag.nodes()]}
        line("  pyAgrum", f"{theirs:6.2f} s", f"{distance(graph, truth)} edits", verdict(theirs / seconds, 5))


def alone() -> None:
    alarm = network("alarm")
    for rows in (1_000_000, 10_000_000):
        (WORK / "graph" / "model.json").unlink(missing_ok=True)
        run = command("command", "structure", "--cases", cases(alarm, rows, 0.0), "--out", WORK / "graph")
        line(
            f"alarm, {rows:,}, the command",
            f"{run.seconds:5.1f} s",
            f"{distance(WORK / 'graph', bnspark.load(alarm))} edits",
        )
    for name, rows, missing in (("alarm", 5_000, 0.2), ("alarm", 1_000_000, 0.2), ("pigs", 100_000, 0.0)):
        truth = bnspark.load(network(name))
        seconds, result = ours(bnspark.sample(truth, rows, missing_rate=missing))
        found = f"{distance(result, truth)} edits in {result.run['rounds']} rounds"
        line(f"{name}, {rows:,}, {missing:.0%} missing", f"{seconds:5.1f} s", found)


def main() -> None:
    if not shutil.which("Rscript"):
        sys.exit("This section needs Rscript on the path, with bnlearn: conda-forge has r-bnlearn.")
    ours(bnspark.sample(network("asia"), 100))
    for rows in (5_000, 1_000_000):
        for name in NAMES:
            beside_peers(name, rows)
    alone()
