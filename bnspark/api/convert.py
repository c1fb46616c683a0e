"""`convert`: write a model in another format."""

from bnspark import uris
from bnspark.api.load import ModelLike, load, network_file_of
from bnspark.errors import InputError
from bnspark.options.spelling import in_python_spelling


@in_python_spelling
def convert(model: ModelLike, out: uris.Location, overwrite: bool = False) -> None:
    """Write the model in the format that the extension of `out` gives."""
    network = load(model)
    if uris.exists(out):
        source = network_file_of(model)
        if source and uris.holds(source, out) and not (uris.is_folder(source) and not str(out).endswith("model.json")):
            raise InputError(f"{uris.shown(out)} is the model to convert. Choose another name.")
        if not overwrite:
            raise InputError(f"{uris.shown(out)} exists. Pass --overwrite to replace it.")
    network.save(out)
