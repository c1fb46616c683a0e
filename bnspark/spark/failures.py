"""Turn Spark's failures into short errors that hold no credentials.

Spark is asked for an error's class first. The text is read where the class does not tell: Spark 3.5 gives none for a
failed task, some classes only wrap the real cause, and a Python task's exception comes back only as its traceback.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkException

from bnspark import uris
from bnspark.errors import InputError, RunError, UnreadableError
from bnspark.sources.readers import FetchError, unreadable
from bnspark.sources.source import connector_advice
from bnspark.spark.shipping import UNFIT_EXECUTOR

_SECRET_KEY = re.compile("secret|password|pwd|token|key|credential", re.IGNORECASE)
_BAD_FILE = r"(?:error while reading file|Could not read footer for file:?|converted in file) (\S+?)\.?(?:\s|$)"
# Spark words a failure of the network or the disk as it does a damaged file. Only the cause's class tells them apart.
_TRANSIENT = re.compile(
    r"java\.net\.|InterruptedIOException|BlockMissingException|s3a\.AWS|SdkClientException|Input/output error"
)
_MISSING_SOURCE = r"DATA_SOURCE_NOT_FOUND.*data source: (\S+?)\.?\s"
_BAD_VALUE_CLASSES = ("CAST_INVALID_INPUT", "INVALID_JSON_", "MALFORMED_RECORD")  # How their names start.
_BAD_VALUE = rf"(?:\[(?:{'|'.join(_BAD_VALUE_CLASSES)})|Malformed records are detected).*"
_ADVICE = {
    "CAST_INVALID_INPUT": "Columns of text files are text in --where: write double(X) > 30.",
    "Malformed records": "JSON Lines are UTF-8, one object a line. For an array, pass --read-option multiLine=true.",
}
_STACK_LINE = re.compile(r"\s+at |\s+\.\.\. \d+ more|Driver stacktrace|JVM stacktrace|An error occurred while calling")
_MOST_LINES = 25


class _ErrorClass(NamedTuple):
    name: str  # such as FAILED_READ_FILE.NO_HINT; empty where Spark gives none
    parameters: Mapping[str, str]


_NO_CLASS = _ErrorClass("", {})


@contextmanager
def translating_failures(read_options: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if interrupt := _find_interrupt(error):  # The call that it broke off left the connection unfit for tidying up.
            raise interrupt from None
        if not _is_from_spark(error):
            raise
        raise _explain(error, read_options) from None


def is_reading_failure(error: Exception) -> bool:
    """Whether pyarrow failed to read a file in a task. Spark gives a task's exception only as text."""
    return isinstance(error, UnreadableError) or FetchError.__name__ in str(error)


def is_raised_by_sql(error: Exception, message: str) -> bool:
    """Whether the error comes from SQL's `raise_error(message)`."""
    name, parameters = _ask_for_class(error)
    if name == "USER_RAISED_EXCEPTION" and "errorMessage" in parameters:
        return parameters["errorMessage"] == message
    return message in str(error)


def _find_interrupt(error: Exception) -> BaseException | None:
    """The KeyboardInterrupt during whose handling the error was raised, if there is one."""
    cause = error.__context__
    while cause and not isinstance(cause, KeyboardInterrupt):
        cause = cause.__context__
    return cause


def _is_from_spark(error: Exception) -> bool:
    return isinstance(error, ConnectionError) or type(error).__module__.startswith(("pyspark", "py4j", "grpc"))


def _ask_for_class(error: Exception) -> _ErrorClass:
    throwable: Any = error
    try:
        if isinstance(error, PySparkException):
            ask_for_name = getattr(throwable, "getCondition", None) or throwable.getErrorClass  # Spark 4 renamed it.
        elif _holds_spark_throwable(error):
            throwable = throwable.java_exception
            ask_for_name = throwable.getErrorClass
        else:
            return _NO_CLASS
        return _ErrorClass(ask_for_name() or "", dict(throwable.getMessageParameters() or {}))
    except Exception:  # Classic Spark asks the JVM, which may have gone. That must not hide the error itself.
        return _NO_CLASS


def _holds_spark_throwable(error: Exception) -> bool:
    """Classic PySpark lets some of Spark's exceptions through as py4j's errors. A Connect client may lack py4j."""
    if not hasattr(error, "java_exception"):
        return False
    from py4j.java_gateway import is_instance_of
    from pyspark import SparkContext

    return bool(is_instance_of(SparkContext._gateway, error.java_exception, "org.apache.spark.SparkThrowable"))


def _redact(text: str, read_options: Mapping[str, str]) -> str:
    secrets = [value for key, value in read_options.items() if len(value) > 7 or _SECRET_KEY.search(key)]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return uris.redacted(text)


def _explain(error: Exception, read_options: Mapping[str, str]) -> Exception:
    text = _redact(str(error), read_options)
    name, parameters = _ask_for_class(error)
    error_class = _ErrorClass(name, {key: _redact(str(value), read_options) for key, value in parameters.items()})
    return (
        _explain_python_task(text)
        or _explain_bad_file(error_class, text)
        or _explain_missing_source(error_class, text)
        or _explain_bad_request(error_class, text, isinstance(error, AnalysisException))
        or _summarise(text)
    )


def _explain_python_task(traceback: str) -> Exception | None:
    if fetch := re.search(r"FetchError: (.+\n.*)", traceback):
        return RunError(fetch[1])
    if ours := re.search(r"bnspark\.errors\.\w+Error: (.+)|ImportError: (an executor .+)", traceback):
        return InputError(ours[1] or ours[2])
    if module := re.search(r"ModuleNotFoundError: No module named '(\w+)", traceback):
        return InputError(UNFIT_EXECUTOR.format(f"cannot import {module[1]}"))
    return None


def _explain_bad_file(error_class: _ErrorClass, text: str) -> Exception | None:
    uri = _find_parameter(error_class, "FAILED_READ_FILE", "path") or _find_in_text(_BAD_FILE, text)
    if _TRANSIENT.search(text):
        return None
    if uri is None:  # Spark 3.5 does not name the file while it infers the schema of JSON.
        is_cut = "EOFException: Unexpected end of input stream" in text
        return InputError("a compressed file of the cases is cut short. Find it with `gzip -t`.") if is_cut else None
    path = unquote(uri)
    causes = re.findall(r"Caused by: \S+: (.+)", text) or ["Spark could not decode it."]
    return unreadable(path, _guess_format(path), causes[-1])


def _explain_missing_source(error_class: _ErrorClass, text: str) -> Exception | None:
    source = _find_parameter(error_class, "DATA_SOURCE_NOT_FOUND", "provider") or _find_in_text(_MISSING_SOURCE, text)
    if source is None:
        return None
    return InputError(f"Spark has no source {source}. {connector_advice(source.lower())}")


def _explain_bad_request(error_class: _ErrorClass, text: str, is_from_analysis: bool) -> Exception | None:
    """Quote the line that says why Spark refused the query, or a value that the query met."""
    if is_from_analysis:
        line = re.search(".+", text)
    elif error_class.name.startswith(_BAD_VALUE_CLASSES):
        line = re.search(rf"\[{re.escape(error_class.name)}.*", text)
    else:
        line = re.search(_BAD_VALUE, text)
    if line is None:
        return None
    reason = re.sub(r" Did you mean[^\]]*_bnspark_.*", "", line[0])[:400]
    advice = [remedy for sign, remedy in _ADVICE.items() if sign in reason]
    return InputError("\n".join([f"Spark cannot read the cases: {reason}", *advice]))


def _summarise(text: str) -> RunError:
    """Keep the first distinct lines that are no part of a stack trace."""
    lines = [line[:400] for line in text.splitlines() if line.strip() and not _STACK_LINE.match(line)]
    distinct = list(dict.fromkeys(lines))
    summary = "\n".join(distinct[:_MOST_LINES]).lstrip(": ")
    return RunError(f"Spark failed: {summary or text}")


def _find_parameter(error_class: _ErrorClass, name: str, parameter: str) -> str | None:
    """A parameter of the error, if it is of the named class or of a subclass."""
    return error_class.parameters.get(parameter) if error_class.name.partition(".")[0] == name else None


def _find_in_text(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None


def _guess_format(path: str) -> str:
    if ".json" in path or ".ndjson" in path:
        return "JSON Lines"
    return "ORC" if ".orc" in path else "Parquet"
