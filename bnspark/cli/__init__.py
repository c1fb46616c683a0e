"""The command line: arguments and a config file become one call of the API."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence

import click

from bnspark.cli.commands import LEARNING, program
from bnspark.cli.logs import log, logging_to_standard_error
from bnspark.cli.options import OptionError, record_refusal
from bnspark.cli.signals import stop_on_sigterm
from bnspark.errors import Error, InputError, RefusedError
from bnspark.spark.launch import own_standard_error

_BAD_INPUT = 2
_REFUSED = 4
_INTERRUPTED = -1


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. It returns normally on success, as YARN's cluster mode needs, and exits otherwise."""
    # pyspark warns of its conversions to and from pandas 3, of which we use none.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    logging.getLogger().addHandler(logging.NullHandler())  # py4j would log what it raises, too.
    _write_utf8()
    stop_on_sigterm()
    with own_standard_error():
        status = run(arguments)
    if status == _INTERRUPTED:
        os._exit(1)  # A normal exit would wait for the threads that are still reading or compiling.
    if status:
        sys.exit(status)


def _write_utf8() -> None:
    """Names of variables and states may hold any letter, whatever the locale."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with logging_to_standard_error(_peek_at_log_format(arguments)):
        try:
            return int(program.main(arguments, prog_name="bnspark", standalone_mode=False) or 0)
        except click.ClickException as error:
            if not arguments:
                click.echo(error.format_message(), err=True)
                return _BAD_INPUT
            return _refuse_options(arguments, error.format_message())
        except OptionError as error:
            return _refuse_options(arguments, str(error))
        except Error as error:
            log.error("%s", error.as_flags or error)
            return _BAD_INPUT if isinstance(error, InputError) else _REFUSED if isinstance(error, RefusedError) else 1
        except (click.Abort, KeyboardInterrupt):
            log.error("stopped before the end. The same command goes on from its checkpoints, if it has any.")
            return _INTERRUPTED
        except Exception:
            log.exception("an unexpected failure.")
            return 1


def _peek_at_log_format(arguments: list[str]) -> str:
    """An error in the other options is to be logged in this format too."""
    parser = click.Command(None, params=[click.Option(["--log-format"], default="text")], add_help_option=False)
    context = parser.make_context(None, list(arguments), resilient_parsing=True, ignore_unknown_options=True)
    return str(context.params["log_format"])


def _refuse_options(arguments: list[str], message: str) -> int:
    if command := LEARNING.get(arguments[0]):
        parsed = command.make_context("", arguments[1:], resilient_parsing=True, ignore_unknown_options=True)
        record_refusal(parsed.params, message)
    log.error("%s", message)
    return _BAD_INPUT
