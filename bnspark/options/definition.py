"""How an option is defined: as a key of a `TypedDict`, annotated with an `Option`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from typing_extensions import get_original_bases, get_type_hints, is_typeddict

REQUIRED: Any = ...

_UNIONS: tuple[object, ...] = (Union, UnionType)


@dataclass(frozen=True, eq=False)
class Option:
    default: Any
    help: str
    metavar: str | None = None  # what `--help` shows for the value
    is_common: bool = False  # whether `--help` shows it at the top
    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None


class Definition(NamedTuple):
    name: str
    option: Option
    annotation: Any  # as pydantic is to read it
    types: tuple[Any, ...]  # those that a caller may pass
    section: str | None  # the docstring of the group that defines it; None for a command's own options

    @property
    def is_switch(self) -> bool:
        return self.types == (bool,)

    @property
    def is_repeatable(self) -> bool:
        return bool(self.option.default == [])

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.types[0]) if get_origin(self.types[0]) is Literal else ()


@cache
def find_definitions(command: type) -> dict[str, Definition]:
    """All the options of a command, its own first."""
    return {definition.name: definition for definition in _generate_definitions(command, None)}


def _generate_definitions(group: type, section: str | None) -> Iterator[Definition]:
    bases = [base for base in get_original_bases(group) if is_typeddict(base)]
    inherited = {name for base in bases for name in base.__annotations__}
    plain = get_type_hints(group)
    for name, annotation in get_type_hints(group, include_extras=True).items():
        if name not in inherited:
            is_union = get_origin(plain[name]) in _UNIONS
            types = get_args(plain[name]) if is_union else (plain[name],)
            yield Definition(name, annotation.__metadata__[-1], annotation, types, section)
    for base in bases:
        yield from _generate_definitions(base, (base.__doc__ or "").removesuffix("."))
