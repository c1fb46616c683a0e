"""Flags made from the definitions of the options, and the config file that can hold the same."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from bnspark.cli import logs
from bnspark.errors import InputError
from bnspark.options.definition import REQUIRED, Definition, find_definitions
from bnspark.options.parsing import find_unlisted
from bnspark.wording import flag, suggestion

Callback = Callable[..., Any]

_NETWORKS = ("network", "model", "beside", "compare", "start")  # Each is a path, or a graph.
_PATHS = (*_NETWORKS, "cases", "out", "scratch", "diagnosis")
_FIRST_SECTION = "Options"
_LAST_SECTION = "Config and logs"


class OptionError(InputError):
    """Options that never reached the API."""


class _Flag(click.Option):
    def __init__(self, *arguments: Any, section: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.section = section


class SectionedCommand(click.Command):
    """Its help has the common options first, and the others under headings."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, {_FIRST_SECTION: []})
        for parameter in self.get_params(context):
            if row := parameter.get_help_record(context):
                unsectioned = _LAST_SECTION if parameter.name == "help" else _FIRST_SECTION
                sections[getattr(parameter, "section", unsectioned)].append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def flags_of(command: type) -> Callable[[Callback], Callback]:
    """Add a flag for each option. Values stay text, and unset: the API converts them and holds the defaults."""
    listed = sorted(find_definitions(command).values(), key=lambda definition: not definition.option.is_common)
    flags = [_make_flag(definition) for definition in listed]
    flags += [_make_flag(definition, is_hidden=True) for definition in find_unlisted(command).values()]
    return _applying(flags)


def common_flags(callback: Callback) -> Callback:
    last: dict[str, Any] = {"cls": _Flag, "section": _LAST_SECTION}
    flags: list[Callable[[Callback], Callback]] = [
        click.option("--config", metavar="FILE.toml", help="Options under their long names. Flags win.", **last),
        click.option("--json", is_flag=True, default=None, help="Print the result as one JSON object.", **last),
        click.option("--quiet", is_flag=True, default=None, help="Log only warnings.", **last),
        click.option("--log-format", metavar="text|json", help="json: one object a line, for log collectors.", **last),
    ]
    return _applying(flags)(callback)


def collect_flags(flags: dict[str, Any], *required: str) -> tuple[dict[str, Any], bool]:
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


def _applying(flags: list[Callable[[Callback], Callback]]) -> Callable[[Callback], Callback]:
    def decorate(callback: Callback) -> Callback:
        for add_flag in reversed(flags):
            callback = add_flag(callback)
        return callback

    return decorate


def _make_flag(definition: Definition, is_hidden: bool = False) -> Callable[[Callback], Callback]:
    option = definition.option
    has_default = option.default not in (REQUIRED, None, [], False)
    keywords: dict[str, Any] = {
        "help": f"{option.help} [default: {option.default}]" if has_default else option.help,
        "section": _FIRST_SECTION if option.is_common else definition.section or _FIRST_SECTION,
        "hidden": is_hidden,
    }
    if definition.is_switch:
        keywords |= {"is_flag": True, "default": None}
    else:
        keywords |= {"metavar": option.metavar or "|".join(definition.choices), "multiple": definition.is_repeatable}
    return click.option(flag(definition.name), cls=_Flag, **keywords)


def record_refusal(flags: dict[str, Any], message: str) -> None:
    """Record options that were refused in the output folder that they name, so that no earlier success stands."""
    from bnspark import uris
    from bnspark.store.output import Output

    with suppress(InputError):
        entries = {}
        with suppress(InputError):
            entries = _entries(flags["config"]) if flags.get("config") else {}
        out, cases = (flags.get(name) or entries.get(name) for name in ("out", "cases"))
        if isinstance(out, str) and not flags.get("dry_run"):
            with Output(out, uris.files_of(cases)):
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
    from bnspark import uris
    from bnspark.api.load import is_graph
    from bnspark.formats.toml import parse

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
