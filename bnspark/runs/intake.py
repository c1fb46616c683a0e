"""Note in a model's provenance what a run has read."""

from bnspark.runs.engines import is_spark_frame
from bnspark.runs.run import Run
from bnspark.sources.listing import digest
from bnspark.store.conditions import EVERY_ROW, normalise, varies
from bnspark.store.provenance import Provenance


def identify_query(run: Run) -> str | None:
    """A digest that two runs share if they take the same rows from any file that both read. None: unknown."""
    cases, source = run.command.cases, run.command.access.source
    if source.read_options or not (run.engine.inventory or run.engine.input_files):
        return None
    steps = ""
    if source.table or is_spark_frame(cases):
        from bnspark.spark.frames import describe_choice

        steps = describe_choice(source.table or cases)
    where = normalise(source.where) or EVERY_ROW
    if varies(steps) or varies(where) or "Join" in steps:  # A join may read a file each day only to look up in it.
        return None
    return digest(steps, where)


def with_input(provenance: Provenance, run: Run) -> Provenance:
    """The provenance of a first fit, with its condition and the files that it has read."""
    where = normalise(run.command.access.source.where)
    if where == EVERY_ROW:
        where = None
    provenance = provenance.model_copy(update={"where": where}).with_query(identify_query(run))
    inventory = run.engine.inventory
    if inventory is None:
        return provenance.with_frame(run.engine.input_files)
    stamps = run.stamper.stamp(inventory)
    files = {name: str(stamp._replace(taken=1) if where else stamp) for name, stamp in stamps.items()}
    conditions = [where] if where else []
    return provenance.model_copy(update={"files": files, "root": inventory.root, "conditions": conditions})
