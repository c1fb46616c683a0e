"""`sample`: simulate cases from a model."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bnspark.api.engines import is_spark_running, require_pyspark
from bnspark.api.load import ModelLike, load
from bnspark.api.options import SampleOptions, checked
from bnspark.api.settings import settings_of
from bnspark.cases.simulation import Simulation
from bnspark.engine import Tag, tallies
from bnspark.local.engine import LocalBlocks
from bnspark.store.folders import Drafts, Folder, part_name, worker_writing


def sample(model: ModelLike, rows: int | None = None, **options: Any) -> pa.Table | None:
    """Draw `rows` cases. With `out` they are written there as Parquet; without it they are returned.

    The keywords are the options of `bnspark sample`, with underscores for hyphens.
    """
    chosen = checked(SampleOptions, options if rows is None else {"rows": rows, **options})
    network = load(model)
    simulation = Simulation(network, chosen.rows, chosen.missing_rate, chosen.seed, settings_of(network).indicators)
    if chosen.out is None:
        return pa.concat_tables(map(simulation.chunk, range(simulation.chunks)))
    with Folder(chosen.out, "sample", chosen.overwrite) as folder:
        task = partial(_write, simulation, folder.drafts)
        if chosen.engine == "spark" or (chosen.engine == "auto" and is_spark_running()):
            require_pyspark()
            from bnspark.spark.engine import run_numbered

            sums = run_numbered("Drawing cases", task, simulation.files)
        else:
            with closing(LocalBlocks()) as workers:
                sums = workers.run(task, [iter([number]) for number in range(simulation.files)])
        folder.publish([name for _, name in sums.by_text(Tag.FILE)])
    return None


def _write(simulation: Simulation, drafts: Drafts, numbers: Iterator[int]) -> Iterator[pa.RecordBatch]:
    """The task that writes files by number. Readers see plain string columns."""
    for number in numbers:
        name = part_name(number)
        with worker_writing():
            pq.write_table(
                simulation.file(number),
                drafts.path(name),
                simulation.chunk_rows,
                filesystem=drafts.filesystem,
                store_schema=False,
                write_statistics=False,
            )
        yield tallies(Tag.FILE, {(0, name): 1})
