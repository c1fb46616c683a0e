"""A process that has just read a text file ends cleanly."""

import os
import subprocess
import sys

import pytest

# pyarrow's threads are made to lag, and then to wait for Python until it shuts down.
RACE = """
import os, sys, time, types
from bnspark.sources.delimited.rows import _parse

def read():
    head = types.SimpleNamespace(names=["a", "b"], spare=0, separator=",")
    list(_parse(iter(["1,2\\n" * 2000 + "1,2"]), head, False, "cases.csv"))

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

read()
for thread in set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}:
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
slow = SlowToGo()
sys.setswitchinterval(0.2)
read()
end = time.time() + 0.05
while time.time() < end:
    pass
"""


@pytest.mark.skipif(not hasattr(os, "SCHED_IDLE"), reason="only Linux can make threads lag in this way")
def test_a_late_reading_thread_does_not_abort_the_process():
    processes = [subprocess.Popen([sys.executable, "-c", RACE]) for _ in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
