"""`load`: a network or a model, from wherever users keep it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from bnspark import formats, uris
from bnspark.errors import InputError
from bnspark.formats import graph
from bnspark.formats.document import from_document
from bnspark.model import Model, Result
from bnspark.network import Network
from bnspark.store.output import MODEL_FILE

ModelLike = Model | Result | Network | Mapping[str, Any] | uris.Location


def load(source: ModelLike) -> Model:
    """Read a network file, an output folder, a graph string such as "[A][B|A]", or a dict shaped like model.json."""
    if isinstance(source, Result):
        return source.model
    if isinstance(source, Network):
        return Model.of(source)
    if isinstance(source, Mapping):
        return Model.of(from_document(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a network cannot be a {type(source).__name__}. Pass a file, a graph string or a dict.")
    if is_graph(source):
        return Model.of(graph.parse(str(source)))
    file = uris.child(source, MODEL_FILE) if uris.is_folder(source) else source
    return Model.of(formats.decode(uris.read_bytes(file), uris.shown(file)))


def as_list(models: ModelLike | Sequence[ModelLike]) -> list[ModelLike]:
    if isinstance(models, str) or not isinstance(models, Sequence):
        return [models]
    if not models:
        raise InputError("--model is required.")
    return list(models)


def is_graph(source: object) -> bool:
    """Whether a network is given as a graph string. A file or folder of that very name comes first."""
    if not isinstance(source, str) or not source.lstrip().startswith("["):
        return False
    is_named_as_file = source.lower().removesuffix(".gz").endswith(formats.EXTENSIONS)
    return not (is_named_as_file or os.path.exists(source))  # noqa: PTH110  # Path.exists raises on a long graph.


def network_file_of(source: object) -> str | None:
    """The path or URI that a network was given as, if it was."""
    return None if is_graph(source) else uris.file_of(source)
