"""Long kernels stop when they are told to, and wide results fit in memory."""

import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.support.cases import write
from tests.support.processes import await_text, environment

# Three variables of 200 states that are missing together: each case costs 8 million cells, and a pass takes minutes.
SLOW = "[A][B|A][C|B][X|A:C][Y|B]"


@pytest.mark.parametrize(("stop", "threads"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2")])
def test_a_signal_ends_a_pass_that_would_take_minutes(tmp_path, stop, threads):
    random = np.random.default_rng(0)
    write(tmp_path / "cases.parquet", {"X": random.integers(0, 20, 50_000), "Y": random.integers(0, 1_000, 50_000)})
    hidden = [word for name in "ABC" for word in ("--hidden", f"{name}=200")]
    command = ["bnspark", "fit", "--network", SLOW, "--cases", "cases.parquet", "--out", "model", "--engine", "local"]
    bnspark.fit("[A][B|A]", pa.table({"A": [1, None], "B": [1, 2]}))  # The kernels are now compiled.
    with (tmp_path / "log").open("w") as log:
        job = psutil.Popen([*command, *hidden], cwd=tmp_path, env=environment(OMP_NUM_THREADS=threads), stderr=log)
    try:
        await_text(tmp_path / "log", "distinct fragments", job)
        busy_until = job.cpu_times().user + 2
        while job.cpu_times().user < busy_until:
            time.sleep(0.1)
        job.send_signal(stop)
        assert job.wait(20) == 1
    finally:
        if job.poll() is None:
            job.kill()
    assert "stopped before the end" in (tmp_path / "log").read_text()


WIDE = """
import sys, numpy as np, pyarrow as pa, bnspark
from bnspark import Network, Variable
states = tuple(map(str, range(2000)))
target = Variable("T", states, ("A",), np.full((2, 2000), 1 / 2000))
model = Network((Variable("A", ("0", "1"), (), [[0.5, 0.5]]), target))
cases = pa.table({"A": np.arange(60_000) % 2, "T": np.arange(60_000) % 2000})
print(bnspark.evaluate(model, cases, target="T")["models"][0]["log_loss"])
bnspark.predict(model, cases[:25_000], target="T", out=sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the peak of memory is read from /proc")
def test_memory_does_not_follow_rows_times_states(tmp_path):
    """All the posteriors of `evaluate` would take 960 MB at once, and their maps in `predict` as much again."""
    log_loss, kilobytes = subprocess.check_output([sys.executable, "-c", WIDE, tmp_path / "out"]).split()
    assert float(log_loss) == pytest.approx(np.log(2000))
    assert pq.read_table(tmp_path / "out", columns=["T"])["T"].to_pylist() == [row % 2000 for row in range(25_000)]
    assert int(kilobytes) < 1_000_000
