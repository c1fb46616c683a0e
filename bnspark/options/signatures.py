"""Give a public function the keywords and the parameter docs of its options, for `help()` and notebooks.

Type checkers and IDEs read the same options from the function's `Unpack[...]` annotation.
"""

import inspect
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any, get_origin

from bnspark.options.definition import REQUIRED, Definition, find_definitions
from bnspark.options.spelling import Arguments, Returned, in_python_spelling, respell

_TYPE_NAMES: dict[Any, str] = {
    str: "str",
    int: "int",
    float: "float",
    bool: "bool",
    os.PathLike: "path",
    Sequence: "list",
    Mapping: "dict",
}


def takes_options(command: type) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        definitions = find_definitions(command).values()
        signature = inspect.signature(function)
        named = [own for own in signature.parameters.values() if own.kind != Parameter.VAR_KEYWORD]
        keywords = [_make_keyword(own) for own in definitions if own.name not in signature.parameters]
        # The annotations of a network or a table fill a screen, so the docstring has them in words.
        plain = [own.replace(annotation=Parameter.empty) for own in named]
        public = in_python_spelling(function)
        public.__signature__ = signature.replace(parameters=[*plain, *keywords])  # type: ignore[attr-defined]
        public.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *map(_describe, definitions)])
        return public

    return decorate


def _make_keyword(definition: Definition) -> Parameter:
    default = Parameter.empty if definition.option.default is REQUIRED else definition.option.default
    return Parameter(definition.name, Parameter.KEYWORD_ONLY, default=default)


def _describe(definition: Definition) -> str:
    """An entry for the Parameters section, with which the function's own docstring ends."""
    option = definition.option
    names = [_TYPE_NAMES.get(get_origin(own) or own) for own in definition.types]
    if "str" in names and "float" in names:  # There a number only stands for its text.
        names.remove("float")
    kind = " or ".join([f'"{choice}"' for choice in definition.choices] or dict.fromkeys(filter(None, names)))
    heading = f"{definition.name} : {kind or 'network'}" + (f", as {option.metavar}" if option.metavar else "")
    return f"{heading}\n{textwrap.indent(respell(option.help), '    ')}"
