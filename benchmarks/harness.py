"""Inputs, and the timing of whole processes."""

import contextlib
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import bnspark

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "bench"
DATA = Path(os.environ.get("BNSPARK_DATA", ROOT.parent / "shared" / "data"))
NETWORKS = DATA / "networks"
REQUIRED = ["--scan", "spark", "--iterate", "spark"]


@dataclass
class Timed:
    seconds: float
    gigabytes: float  # the peak of the resident memory of all its processes together
    output: str

    @property
    def result(self) -> dict:
        return json.loads(self.output.splitlines()[-1])


def network(name: str) -> Path:
    found = sorted(NETWORKS.glob(f"{name}.bif*"))
    if not found:
        sys.exit(f"The benchmarks need {name}.bif from the bnlearn repository in $BNSPARK_DATA/networks.")
    return found[0]


def cases(model: Path, rows: int, missing: float) -> Path:
    """Simulated cases, made once."""
    out = WORK / f"{model.name.split('.')[0]}-{rows}-{missing}"
    if not out.exists():
        bnspark.sample(model, rows, missing_rate=missing, out=out, engine="local")
    return out


def timed(*command: object) -> Timed:
    environment = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=log, env=environment, cwd=ROOT)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(each.memory_info().rss for each in (parent, *parent.children(True))))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        out.seek(0), log.seek(0)
        if process.returncode not in (0, 3):
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
        return Timed(seconds, peak / 1e9, out.read())


def script(name: str, *arguments: object) -> Timed:
    return timed(sys.executable, "-m", f"benchmarks.scripts.{name}", *arguments)


def command(interface: str, name: str, *flags: object) -> Timed:
    """Run a command as "command" or through "spark-submit"."""
    start = ["bnspark", name] if interface == "command" else ["spark-submit", f"jobs/{name}.py"]
    return timed(*start, *flags, "--overwrite", "--json")


def fit(interface: str, model: object, data: Path, *flags: object) -> Timed:
    (WORK / "model" / "model.json").unlink(missing_ok=True)  # Or a run that hit its limit would be resumed.
    return command(interface, "fit", "--network", model, "--cases", data, "--out", WORK / "model", *flags)


def warm() -> None:
    """Fill the cache of compiled kernels, as any earlier run on the machine would."""
    alarm = network("alarm")
    fit("command", alarm, cases(alarm, 1_000, 0.2), "--engine", "local")


def line(label: str, *figures: str) -> None:
    print(f"  {label:<46}" + "  ".join(figures), flush=True)


def costs(run: dict) -> str:
    """The figures of a run record that the cost model rests on."""
    seconds = ", ".join(f"{name} {run['seconds'][name]:.1f}" for name in ("start", "read", "merge", "iterate"))
    sizes = ", ".join(f"{size / 1e6:,.0f} MB {name}" for name, size in run["bytes"].items())
    passes = f"{run['iterations']} iterations of {run['starts']['tried']} starts on {run['path']['iterate']}"
    return f"{seconds}; {run['fragments']:,} fragments, {sizes}; {passes}, {run['status']}"


def verdict(ratio: float, target: float) -> str:
    """A ratio that should be at least the target."""
    return f"{ratio:,.{0 if ratio >= 100 else 2}f}x (target {target:,g}x: {'met' if ratio >= target else 'MISSED'})"
