"""The shape of model.json as plain Python values, shared by JSON and TOML."""

import reprlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from math import inf, isinf
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, FiniteFloat, StrictFloat, StrictStr, ValidationError
from pydantic_core import ErrorDetails

from bnspark.errors import InputError
from bnspark.forms import Form
from bnspark.network import Network, Variable
from bnspark.wording import quoted, suggestion

FORMAT_VERSION = 2
_SINCE_VERSION_2 = {"zeros", "form"}  # A document without these keys is written as version 1.


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_rows(value: object) -> object:
    is_flat = isinstance(value, list | tuple) and value and not isinstance(value[0], list | tuple)
    return [value] if is_flat else value


def _require_rectangular(rows: list[list[float]]) -> object:
    for place, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {place + 1} has length {len(row)}, but row 1 has length {len(rows[0])}")
    return np.array(rows)


def _with_infinite_ends(bounds: object) -> object:
    if not isinstance(bounds, list | tuple):
        return bounds
    # JSON has no infinity, so an open end is written as null.
    lowest = [-inf if bound is None else bound for bound in bounds[:1]]
    return lowest + [inf if bound is None else bound for bound in bounds[1:]]


_Text = Annotated[StrictStr, BeforeValidator(_as_text)]
_Rows = Annotated[list[list[StrictFloat]], BeforeValidator(_as_rows), AfterValidator(_require_rectangular)]

_Sets = Annotated[StrictStr, AfterValidator(lambda text: np.frombuffer(b64decode(text, validate=True), "<f4"))]
_PACKED = ("deviations", "alternatives")  # Too many numbers for text: base64 of little-endian 32-bit floats.


class _Variable(BaseModel, extra="forbid"):
    name: _Text
    label: _Text | None = None
    states: tuple[_Text, ...] = ()
    bounds: Annotated[tuple[StrictFloat, ...] | None, BeforeValidator(_with_infinite_ends)] = None
    parents: tuple[_Text, ...] = ()
    position: tuple[FiniteFloat, FiniteFloat] | None = None
    form: Annotated[Form | None, BeforeValidator(lambda form: None if form == "table" else form)] = None
    absent: tuple[_Text, ...] | None = None
    intercept: _Rows | None = None
    coefficients: _Rows | None = None
    leak: _Rows | None = None
    effects: _Rows | None = None
    terms_lower: _Rows | None = None
    terms_upper: _Rows | None = None
    table: _Rows | None = None
    lower: _Rows | None = None
    upper: _Rows | None = None
    counts: _Rows | None = None
    prior: _Rows | None = None
    zeros: _Rows | None = None
    centre: _Rows | None = None
    deviations: _Sets | None = None
    alternatives: _Sets | None = None


class _Document(BaseModel, extra="forbid"):
    format_version: Literal[1, 2] = 1
    name: _Text | None = None
    variables: list[_Variable]
    settings: dict[str, Any] = {}
    run: dict[str, Any] = {}
    intake: dict[str, Any] = {}


def from_document(mapping: Mapping[str, Any]) -> Network:
    """Check a document and make its network."""
    if not isinstance(mapping, Mapping):
        raise InputError('a network must be an object with the key "variables".')
    # The version comes first, because a newer one may have keys that this one would call unknown.
    version = mapping.get("format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise InputError(f"format_version {version} is newer than the supported {FORMAT_VERSION}. Upgrade bnspark.")
    try:
        document = _Document.model_validate(dict(mapping))
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful of the two to name.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(_explain_error(first, mapping)) from None
    variables = tuple(Variable(**dict(entry)) for entry in document.variables)
    return Network(variables, document.name, document.settings, document.run, document.intake)


def to_document(network: Network) -> dict[str, Any]:
    """The network as dicts, lists, text and numbers, without the keys that it has no value for."""
    entries = [_write_variable(variable) for variable in network]
    document = {
        "format_version": 2 if any(entry.keys() & _SINCE_VERSION_2 for entry in entries) else 1,
        "name": network.name,
        "variables": entries,
        "settings": dict(network.settings),
        "run": dict(network.run),
        "intake": dict(network.intake),
    }
    return {key: value for key, value in document.items() if value}


def _write_variable(variable: Variable) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for key in _Variable.model_fields:
        value = getattr(variable, key)
        if value is None:
            continue
        if key in _PACKED:
            entry[key] = b64encode(value.astype("<f4").tobytes()).decode()
        elif isinstance(value, np.ndarray):
            entry[key] = value.tolist()
        elif isinstance(value, tuple):
            entry[key] = [None if key == "bounds" and isinf(item) else item for item in value]
        else:
            entry[key] = value
    return entry


def _explain_error(error: ErrorDetails, mapping: Mapping[str, Any]) -> str:
    path = error["loc"]
    subject = "the network"
    keys = list(_Document.model_fields)
    if len(path) > 1 and path[0] == "variables" and isinstance(place := path[1], int):
        entry = mapping["variables"][place]
        name = entry.get("name") if isinstance(entry, Mapping) else None
        subject = f"variable {quoted(name) if isinstance(name, str) else place + 1}"
        path = path[2:]
        keys = list(_Variable.model_fields)
    if not path:
        return f'{subject} must be an object with the key "name".'
    key = str(path[0])
    if error["type"] == "extra_forbidden":
        remedy = suggestion(key, keys) or f" The keys are {', '.join(keys)}."
        return f"{subject} has the unknown key {quoted(key)}.{remedy}"
    if error["type"] == "missing" and len(path) == 1:
        return f"{subject} needs the key {quoted(key)}."
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    instead = f", not {reprlib.repr(error['input'])}" if error["type"].endswith("_type") else ""
    return f"{subject} has a bad value under {quoted(key)}: {problem.replace('valid tuple', 'list')}{instead}."
