"""Ways to make a run fail at a chosen moment."""

from contextlib import contextmanager
from unittest.mock import patch

from bnspark.training.data import TrainingData

# The writes are: 1, the record that the run has started; 2, the model; 3, the record that it is done.
WRITING_STAGES = [(1, "draft"), (2, "start"), (2, "draft"), (3, "start"), (3, "draft")]

_DYING_JOB = """
import os, sys
from bnspark.cli import main
from bnspark import uris

write, sync, writes = uris.write_bytes, os.fsync, []

def reach(moment):
    if writes[-1].endswith(".json") and (sum(each.endswith(".json") for each in writes), moment) == {stage!r}:
        os.kill(os.getpid(), 9)

uris.write_bytes = lambda place, data: (writes.append(place), reach("start"), write(place, data))
os.fsync = lambda file: (reach("draft"), sync(file))
main(["fit", *sys.argv[1:]])
"""


def dying_at(stage, folder):
    """A job like jobs/fit.py that is killed before a write, or when its draft is written but not yet in place."""
    (folder / "dying.py").write_text(_DYING_JOB.format(stage=stage))
    return folder / "dying.py"


@contextmanager
def before_iteration(iteration, action):
    expect = TrainingData.expect

    def disturbed(self, tables, title, *sampling):
        if title == f"EM iteration {iteration}":
            action()
        return expect(self, tables, title, *sampling)

    with patch.object(TrainingData, "expect", disturbed):
        yield


def failing_at(iteration):
    def interrupt():
        raise KeyboardInterrupt

    return before_iteration(iteration, interrupt)
