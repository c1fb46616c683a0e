"""What `diagnose`, `--intervals` and `report` cost beside a fit, and how often intervals cover the truth."""

import numpy as np
import pyarrow as pa

import bnspark
from benchmarks.harness import WORK, cases, command, fit, line, network, timed, verdict, warm
from bnspark.conditionals.geometry import TableRows

DATA_SETS = 200


def costs() -> None:
    alarm = network("alarm")
    data = cases(alarm, 10_000_000, 0.2)
    for interface, flags in (("command", []), ("spark-submit", []), ("command", ["--engine", "local"])):
        start = ["bnspark", "diagnose"] if interface == "command" else ["spark-submit", "jobs/diagnose.py"]
        plain = fit(interface, alarm, data, *flags).seconds
        line(" ".join(["fit:", interface, *flags]), f"{plain:5.1f} s")
        for label, more in (("diagnose", []), ("diagnose --network", ["--network", alarm])):
            seconds = timed(*start, "--cases", data, *flags, *more).seconds
            line(f"  {label}", f"{seconds:5.1f} s", verdict(plain / seconds, 1))
        run = fit(interface, alarm, data, *flags, "--intervals")
        line(
            "  fit --intervals",
            f"{run.seconds:5.1f} s",
            verdict(3 * plain / run.seconds, 1),
            str(run.result["intervals"]),
        )
    asked = timed("bnspark", "query", "--model", WORK / "model", "--target", "HYPOVOLEMIA", "--given", "BP=LOW")
    line("query, with its interval", f"{asked.seconds:5.1f} s")
    line("report on alarm", f"{command('command', 'report', WORK / 'model').seconds:5.1f} s")
    fit("command", network("munin"), cases(network("munin"), 10_000, 0.0), "--engine", "local", "--intervals")
    seconds = command("command", "report", WORK / "model").seconds
    line("report on munin", f"{seconds:5.1f} s", f"{(WORK / 'model/report.html').stat().st_size / 1e6:.1f} MB")


def coverage(name: str, rows: int, missing: float) -> None:
    """Pooled over the cells that expect at least 10 cases, and 10 in the rest of their row."""
    truth = bnspark.load(network(name))
    cells, graph = (
        TableRows(truth),
        {"variables": [{"name": v.name, "states": v.states, "parents": v.parents} for v in truth]},
    )
    many: pa.Table = bnspark.sample(truth, 1_000_000, seed=DATA_SETS)
    expected, tables = (
        cells.join(own.counts for own in bnspark.fit(graph, many).model) * rows / 1e6,
        cells.join(own.table for own in truth),
    )
    counts, covered = (expected >= 10) & (cells.totals(expected) - expected >= 10), []
    for seed in range(DATA_SETS):
        model = bnspark.fit(graph, bnspark.sample(truth, rows, missing_rate=missing, seed=seed), intervals=True).model
        covered.append(
            (cells.join(own.lower for own in model) <= tables) & (tables <= cells.join(own.upper for own in model))
        )
    share = np.array(covered)[:, counts].mean()
    met = "met" if 0.92 <= share <= 0.98 else "MISSED"
    line(f"{name}, {rows:,} cases, {missing:.0%} missing", f"{share:.1%} of {counts.sum()} cells (92 to 98%: {met})")


def main() -> None:
    warm()
    costs()
    for name in ("asia", "sachs", "child", "alarm"):
        for missing in (0.0, 0.5):
            coverage(name, 2_000, missing)
