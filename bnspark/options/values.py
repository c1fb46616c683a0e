"""The types of options. Each says what a caller may pass, and what that is read as."""

import os
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import BeforeValidator, Field, GetPydanticSchema


class Row(Protocol):
    """A row of pandas or of Spark."""

    def __getitem__(self, name: Any, /) -> Any: ...


def _read_as(kind: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler(kind))


def _to_text(value: object) -> object:
    """Numbers and truth values stand for their text, those of NumPy too."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value) if isinstance(value, Number) else value


def _to_list(value: object) -> object:
    """One value stands for a list of one."""
    return [value] if isinstance(value, str | Number | np.bool_) else value


def _to_dict(value: object) -> object:
    for method in ("to_dict", "asDict"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _split_at_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _to_path(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


_Text = Annotated[str, BeforeValidator(_to_text)]
_Texts = Annotated[list[_Text], BeforeValidator(_to_list)]

Text = Annotated[str | float, _read_as(_Text)]
Texts = Annotated[Text | Sequence[Text], _read_as(_Texts)]
Numbers = Annotated[str | Sequence[float], _read_as(Annotated[list[float], BeforeValidator(_split_at_commas)])]
Place = Annotated[str | os.PathLike[str], _read_as(Annotated[str, BeforeValidator(_to_path), Field(min_length=1)])]
Arcs = Annotated[
    str | Sequence[str | tuple[Text, Text]],
    _read_as(Annotated[list[str | tuple[_Text, _Text]], BeforeValidator(_to_list)]),
]
Tiers = Annotated[Texts | Sequence[Texts], _read_as(Annotated[list[_Text | list[_Text]], BeforeValidator(_to_list)])]

# Each of these is texts such as "X=3", or a dict by variable.
TextByName = Annotated[Texts | Mapping[Any, Text], _read_as(_Texts | dict[_Text, _Text])]
TextsByName = Annotated[Texts | Mapping[Any, Texts], _read_as(_Texts | dict[_Text, _Texts])]
CountByName = Annotated[Texts | Mapping[Any, int], _read_as(_Texts | dict[_Text, int])]
SizeByName = Annotated[Texts | Mapping[Any, int | str | None], _read_as(_Texts | dict[_Text, int | str | None])]
CutsByName = Annotated[Texts | Mapping[Any, Sequence[float]], _read_as(_Texts | dict[_Text, list[float]])]
RenamingByName = Annotated[Texts | Mapping[Any, Mapping[Any, Text]], _read_as(_Texts | dict[_Text, dict[_Text, _Text]])]
Evidence = Annotated[
    Texts | Mapping[Any, Any] | Row, _read_as(Annotated[_Texts | dict[_Text, Any], BeforeValidator(_to_dict)])
]
