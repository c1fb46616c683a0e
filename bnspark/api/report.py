"""`report`: one HTML file on a model, and on how far to trust it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bnspark import uris
from bnspark.api.load import ModelLike, load, network_file_of
from bnspark.errors import InputError
from bnspark.formats.text import decode_text
from bnspark.options.commands import FitOptions, StructureOptions, UpdateOptions
from bnspark.options.definition import find_definitions
from bnspark.options.spelling import in_python_spelling
from bnspark.reporting.page.render import MARK, page
from bnspark.store.output import RUN_FILE, record_in
from bnspark.wording import flag

_OF_A_DIAGNOSIS = {"verdict", "variables", "patterns", "cases", "incomplete_cases", "tests", "false_alarm_rate"}


@in_python_spelling
def report(
    model: ModelLike,
    out: uris.Location | None = None,
    diagnosis: Mapping[str, Any] | uris.Location | None = None,
    title: str | None = None,
    overwrite: bool = False,
) -> str:
    """Write the report, by default as report.html in the model's folder, and return where it is.

    `diagnosis` is what `diagnose` gave for the same cases, or a JSON file of it.
    """
    network, source = load(model), network_file_of(model)
    folder = source if source and uris.is_folder(source) else None
    if not (out or folder):
        raise InputError("this model is not a folder, so say where the report goes with --out FILE.html.")
    if not out or uris.is_folder(out):
        out = uris.child(out or folder or "", "report.html")
    if not uris.shown(out).lower().endswith((".html", ".htm")):
        raise InputError(f"{flag('out', uris.shown(out))} must end in .html.")
    if uris.exists(out) and not overwrite and MARK.encode() not in uris.read_bytes(out)[:500]:
        raise InputError(f"{uris.shown(out)} exists, and is not a report. Pass --overwrite to replace it.")
    found = diagnosis if diagnosis is None or isinstance(diagnosis, Mapping) else _object(diagnosis)
    if found is not None and not found.keys() >= _OF_A_DIAGNOSIS:
        raise InputError("--diagnosis takes what `bnspark diagnose --json` prints, and this is something else.")
    record = uris.child(folder, RUN_FILE) if folder else None
    latest = record_in(uris.read_bytes(record)) if record and uris.exists(record) else {}
    definitions = find_definitions(FitOptions) | find_definitions(UpdateOptions) | find_definitions(StructureOptions)
    defaults = {name: definition.option.default for name, definition in definitions.items()}
    uris.write_bytes(out, page(replace(network, name=title or network.name), latest, found, defaults).encode())
    return uris.shown(out)


def _object(file: uris.Location) -> dict[str, Any]:
    data = uris.read_bytes(file)
    try:
        return dict(json.loads(decode_text(data)))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{uris.shown(file)} does not hold a JSON object.") from None
