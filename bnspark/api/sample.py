"""`sample`: simulate cases from a model."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from typing_extensions import Unpack

from bnspark.api.load import ModelLike, load
from bnspark.entries import FILE, text_entries
from bnspark.local.engine import Workers
from bnspark.options.commands import SampleKeywords, SampleOptions
from bnspark.options.parsing import parse_options
from bnspark.options.signatures import takes_options
from bnspark.prediction.simulation import Simulation
from bnspark.runs.engines import is_spark_running, require_pyspark
from bnspark.store.folders import Drafts, Folder, part_name, worker_writing


@takes_options(SampleOptions)
def sample(model: ModelLike, rows: int | None = None, **options: Unpack[SampleKeywords]) -> pa.Table | None:
    """Draw cases from a model. With `out` they are written there as Parquet; without it, returned as an Arrow table.

    Parameters
    ----------
    model : path, dict, Model or Result
        A fitted model, or a network with tables.
    """
    chosen = parse_options(SampleOptions, options if rows is None else {"rows": rows, **options})
    simulation = Simulation(load(model), chosen.rows, chosen.missing_rate, chosen.seed)
    if chosen.out is None:
        return pa.concat_tables(map(simulation.chunk, range(simulation.chunks)))
    with Folder(chosen.out, "sample", chosen.overwrite) as folder:
        task = partial(_write, simulation, folder.drafts)
        if chosen.engine == "spark" or (chosen.engine == "auto" and is_spark_running()):
            require_pyspark()
            from bnspark.spark.engine import run_numbered

            sums = run_numbered("Drawing cases", task, simulation.files)
        else:
            with closing(Workers()) as workers:
                sums, _ = workers.run(task, [iter([number]) for number in range(simulation.files)])
        folder.publish([name for _, name in sums.by_text(FILE)])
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
        yield text_entries(FILE, {(0, name): 1})
