"""Flags made from the API's option models, and the config file that can hold the same."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from bnspark.api.options import Options, flag
from bnspark.cli import logs
from bnspark.errors import InputError, suggestion

Command = Callable[..., Any]

_NETWORKS = ("network", "model", "beside", "compare", "start")  # Each is a path, or a graph.
_PATHS = (*_NETWORKS, "cases", "out", "scratch", "diagnosis")


class OptionError(InputError):
    """Options that never reached the API."""


def flags_of(kind: type[Options]) -> Callable[[Command], Command]:
    """Add a flag for each option. Values stay text, and unset: the model converts them and holds the defaults."""

    def decorate(command: Command) -> Command:
        for option in reversed(list(_options(kind))):
            command = option(command)
        return command

    return decorate


def common_flags(command: Command) -> Command:
    quiet = click.option("--quiet", is_flag=True, default=None, help="Log only warnings.")
    as_json = click.option("--json", is_flag=True, default=None, help="Print the result as one JSON object.")
    config = click.option("--config", metavar="FILE.toml", help="Options under their long names. Flags win.")
    form = click.option("--log-format", metavar="text|json", help="json: one object a line, for log collectors.")
    return config(as_json(quiet(form(command))))


def gathered(flags: dict[str, Any], *required: str) -> tuple[dict[str, Any], bool]:
    """The options that were given, as flags or in the config file, and whether the result is wanted as JSON."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if config := given.pop("config", None):
        given = _read_config(config, [name for name in flags if name != "config"]) | given
    if (form := given.pop("log_format", "text")) not in ("text", "json"):
        raise OptionError("--log-format is text or json.")
    logs.configure(form, quiet=given.pop("quiet", False))
    require(given, *required)
    return given, bool(given.pop("json", False))


def require(given: dict[str, Any], *names: str) -> None:
    for name in names:
        if name not in given:
            raise OptionError(f"{flag(name)} is required. See --help.")


def _options(kind: type[Options]) -> Iterator[Callable[[Command], Command]]:
    # A command's own options come first.
    names = dict.fromkeys(name for base in kind.__mro__ for name in vars(base).get("__annotations__", ()))
    for name, field in ((name, kind.model_fields[name]) for name in names if name in kind.model_fields):
        has_default = not field.is_required() and field.default not in (None, [], False)
        text = f"{field.description}" + (f" [default: {field.default}]" if has_default else "")
        option = partial(click.option, flag(name), help=text, hidden=name in kind.unused)
        if field.annotation is bool:
            yield option(is_flag=True, default=None)
        else:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            yield option(metavar=field.title or "|".join(choices), multiple=field.default == [])


def record_refusal(flags: dict[str, Any], message: str) -> None:
    """Record options that were refused in the output folder that they name, so that no earlier success stands."""
    from bnspark.store.output import Output

    with suppress(InputError):
        entries = {}
        with suppress(InputError):
            entries = _entries(flags["config"]) if flags.get("config") else {}
        out, cases = (flags.get(name) or entries.get(name) for name in ("out", "cases"))
        if isinstance(out, str) and not flags.get("dry_run"):
            with Output(out, cases if isinstance(cases, str) else None):
                raise InputError(message)


def _read_config(file: str, known: list[str]) -> dict[str, Any]:
    options = {}
    for key, value in _entries(file).items():
        name = key.replace("-", "_")
        if name not in known:
            raise OptionError(f"{file} has the unknown key {key}.{suggestion(key, (flag(each)[2:] for each in known))}")
        if name in options:
            raise OptionError(f"{file} has the key {key} twice, with a hyphen and with an underscore.")
        options[name] = value
    return options


def _entries(file: str) -> dict[str, Any]:
    """What a config file holds, with its paths taken as relative to it."""
    from bnspark.api.load import is_graph
    from bnspark.formats.toml import parse
    from bnspark.store import uris

    try:
        entries = parse(uris.read_bytes(file))
    except InputError as error:
        raise OptionError(str(error) if file in str(error) else f"{file}: {error}") from None

    def located(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [located(name, each) for each in value]
        if not value or not isinstance(value, str) or uris.is_uri(value):
            return value
        path = str(Path(file).parent / Path(value).expanduser())
        return value if name in _NETWORKS and is_graph(value) and not os.path.exists(path) else path  # noqa: PTH110

    return {name: located(name, value) if name in _PATHS else value for name, value in entries.items()}
