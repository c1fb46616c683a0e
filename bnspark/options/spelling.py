"""Messages name options as flags. For callers in Python, they are respelled as keywords."""

import json
import re
import shlex
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from bnspark.errors import Error

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_ARGUMENTS = ("network", "model", "cases", "diagnosis")  # The flags that are no option of `options/commands.py`.
_QUOTED = r'"[^"\n]*"|`[^`\n]*`'  # Users' text, and whole commands.
_FLAG = r"(?<![\w/.-])--(?P<name>[a-z]+(?:-[a-z]+)*)\b"
_VALUE = r""""[^"\n]*"|(?:'[^']*'|\\')+|[^\s'"]*[^\s'".,;:)]"""
_FLAG_AND_NEXT_WORD = re.compile(rf"{_QUOTED}|{_FLAG}(?: (?!--)(?P<word>{_VALUE}))?")
_AS_IN_PYTHON = re.compile(r'[A-Z]|[0-9.]+|".*"')  # A placeholder, a number, or text in double quotes.
_REPEATED_KEYWORD = re.compile(r'\b([a-z_]+)="[^"]*"(?: \1="[^"]*")+')
_TEXT_VALUE = re.compile(r"'.*|.*=.*|[A-Z]{2,}(\.[a-z]+)?", re.DOTALL)


def in_python_spelling(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(function)
    def respelling(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        try:
            return function(*arguments, **keywords)
        except Error as error:
            if error.as_flags is None:
                error.as_flags = str(error)
                error.args = (respell(error.as_flags),)
            raise

    return respelling


def respell(message: str) -> str:
    """So `--unknown missing` becomes `unknown="missing"`, and `--overwrite` becomes `overwrite=True`."""
    return _REPEATED_KEYWORD.sub(_join_values, _FLAG_AND_NEXT_WORD.sub(_respell_flag, message))


def _join_values(match: re.Match[str]) -> str:
    """A flag is repeated where a keyword takes a list."""
    values = re.findall(r'"[^"]*"', match[0])
    return f"{match[1]}=[{', '.join(values)}]"


def _respell_flag(match: re.Match[str]) -> str:
    name = (match["name"] or "").replace("-", "_")
    switches, choices = _list_options()
    if name not in choices:
        return match[0]
    word = match["word"] or ""
    rest = f" {word}" if word else ""
    if name in switches:
        return f"{name}=True{rest}"
    if _AS_IN_PYTHON.fullmatch(word):
        return f"{name}={word}"
    if word in choices[name] or _TEXT_VALUE.fullmatch(word):
        text = shlex.split(word)[0] if word.startswith("'") else word
        return f"{name}={json.dumps(text, ensure_ascii=False)}"
    return f"`{name}`{rest}"


@cache
def _list_options() -> tuple[set[str], dict[str, set[str]]]:
    """The options that take no value; and for every option, the words that it takes."""
    from bnspark.options.commands import COMMANDS  # It loads pydantic, which a query of a model does without.
    from bnspark.options.definition import find_definitions

    switches = set()
    choices: dict[str, set[str]] = {name: set() for name in _ARGUMENTS}
    for command in COMMANDS:
        for name, definition in find_definitions(command).items():
            choices.setdefault(name, set()).update(definition.choices)
            if definition.is_switch:
                switches.add(name)
    return switches, choices
