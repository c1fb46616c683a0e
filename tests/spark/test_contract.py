"""What `bnspark/engine.py` promises, of every engine and every way through it."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pytest

from bnspark.engine import Job, ReleasedError
from bnspark.entries import COUNT, payload_entries, sparse_entries, total_entries
from bnspark.errors import InputError
from bnspark.runs.engines import Access, open_engine
from bnspark.sources.source import Source
from bnspark.store.scratch import Scratch
from tests.support.cases import write

NUMBERS = np.arange(300)
BUCKETS = 7
WAYS = {
    "local": {"engine": "local"},
    "spark": {"scan": "spark", "iterate": "spark"},
    "shortcut": {"scan": "arrow", "iterate": "driver"},
    "scratch": {"scan": "arrow", "iterate": "spark"},
}
JOB = Job("job", "A job")


@pytest.fixture(params=WAYS)
def engine(request, spark, tmp_path):
    for part, numbers in enumerate(np.split(NUMBERS, [10, 200])):
        write(tmp_path / "cases" / f"{part}.parquet", {"other": ["x"] * len(numbers), "number": numbers})
    scratch = Scratch(str(tmp_path / "scratch"), None) if request.param == "scratch" else None
    with ExitStack() as stack:
        yield stack.enter_context(open_engine(tmp_path / "cases", Access(Source({}), **WAYS[request.param]), scratch))


def make_tasks():
    """They are local functions, so that Spark sends them by value."""

    def deal(batches):
        for batch in batches:
            numbers = batch.column(0).cast(pa.int64()).to_numpy()
            yield sparse_entries(COUNT, numbers % BUCKETS, np.ones(len(numbers)))
            yield total_entries({"absent": batch.column(1).null_count})
            yield payload_entries({key: numbers[numbers % BUCKETS == key].tobytes() for key in range(BUCKETS)})

    def join(payloads):
        numbers = np.concatenate([NUMBERS[:0], *(np.frombuffer(payload, np.int64) for payload in payloads)])
        yield total_entries({"buckets": len(set(numbers % BUCKETS))})
        yield payload_entries({0: numbers.tobytes()})

    def sum_powers(payloads, powers):
        numbers = np.concatenate([NUMBERS[:0], *(np.frombuffer(payload, np.int64) for payload in payloads)])
        return (numbers[:, None] ** powers).sum(axis=0)

    def refuse(batches):
        raise InputError("a bad value.")
        yield

    return deal, join, sum_powers, refuse


def test_amounts_are_summed_and_handles_stay_valid_until_closed(engine):
    deal, join, sum_powers, refuse = make_tasks()
    assert [name for name, _ in engine.headers[0].columns] == ["other", "number"]
    selection = [[1, None]]
    powers = np.array([0.0, 1.0, 2.0])
    expected = [300, 299 * 300 / 2, 299 * 300 * 599 / 6]

    sums, dealt = engine.scan_and_keep(JOB, selection, deal)
    assert sums.by_index(COUNT).tolist() == np.bincount(NUMBERS % BUCKETS).tolist()
    assert (sums.total("absent"), sums.payload_bytes) == (300, NUMBERS.nbytes)

    sums, joined = dealt.regroup(JOB, join)
    assert sums.total("buckets") == BUCKETS  # No bucket was split between partitions.
    with pytest.raises(ReleasedError):
        dealt.regroup(JOB, join)

    _, other = engine.scan_and_keep(JOB, selection, deal)
    with pytest.raises(InputError, match="a bad value"):
        engine.scan(JOB, selection, refuse)
    assert joined.reduce("Powers", sum_powers, powers, 3).tolist() == expected
    joined.close()
    with pytest.raises(ReleasedError):
        joined.reduce("Powers", sum_powers, powers, 3)

    assert other.reduce("Powers", sum_powers, powers, 3).tolist() == expected
    engine.close()
    with pytest.raises(ReleasedError):
        other.reduce("Powers", sum_powers, powers, 3)
