"""Turn Spark's failures into short errors that hold no credentials."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from pyspark.errors import AnalysisException

from bnspark import uris
from bnspark.errors import InputError, RunError, UnreadableError
from bnspark.sources.readers import FetchError, unreadable
from bnspark.sources.source import connector_advice
from bnspark.spark.shipping import UNFIT_EXECUTOR

_SECRET_KEY = re.compile("secret|password|pwd|token|key|credential", re.IGNORECASE)
_BAD_FILE = r"(?:error while reading file|Could not read footer for file:?|converted in file) (\S+?)\.?(?:\s|$)"
# Spark words a failure of the network or the disk as it does a damaged file. Only the cause's class tells them apart.
_PASSING = re.compile(
    r"java\.net\.|InterruptedIOException|BlockMissingException|s3a\.AWS|SdkClientException|Input/output error"
)
_BAD_REQUEST = r"(?:\[CAST_INVALID_INPUT|\[INVALID_JSON_|Malformed records are detected|\[MALFORMED_RECORD)[^\n]*"
_ADVICE = {
    "CAST_INVALID_INPUT": "Columns of text files are text in --where: write double(X) > 30.",
    "Malformed records": "JSON Lines are UTF-8, one object a line. For an array, pass --read-option multiLine=true.",
}
_STACK_LINE = re.compile(r"\s+at |\s+\.\.\. \d+ more|Driver stacktrace|JVM stacktrace|An error occurred while calling")
_MOST_LINES = 25


@contextmanager
def translated(read_options: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.__context__
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        if cause:  # The call that it broke off has left the connection unfit for tidying up.
            raise cause from None
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")) and not isinstance(
            error, ConnectionError
        ):
            raise
        text = str(error)
        secrets = [value for key, value in read_options.items() if len(value) > 7 or _SECRET_KEY.search(key)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        raise _explained(uris.redacted(text), isinstance(error, AnalysisException)) from None


def is_reading_failure(error: Exception) -> bool:
    """Whether pyarrow failed to read a file in a task. Spark gives a task's exception only as text."""
    return isinstance(error, UnreadableError) or FetchError.__name__ in str(error)


def _explained(text: str, is_request: bool) -> Exception:
    if fetch := re.search(r"FetchError: (.+\n.*)", text):
        return RunError(fetch[1])
    if own := re.search(r"bnspark\.errors\.\w+Error: (.+)|ImportError: (an executor .+)", text):
        return InputError(own[1] or own[2])
    if module := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
        return InputError(UNFIT_EXECUTOR.format(f"cannot import {module[1]}"))
    if (file := re.search(_BAD_FILE, text)) and not _PASSING.search(text):
        name = unquote(file[1])
        kind = "JSON Lines" if ".json" in name or ".ndjson" in name else "ORC" if ".orc" in name else "Parquet"
        causes = re.findall(r"Caused by: \S+: (.+)", text) or ["Spark could not decode it."]
        return unreadable(name, kind, causes[-1])
    if source := re.search(r"DATA_SOURCE_NOT_FOUND.*data source: (\S+?)\.?\s", text):
        return InputError(f"Spark has no source {source[1]}. {connector_advice(source[1].lower())}")
    if request := re.search(r".+" if is_request else _BAD_REQUEST, text):
        reason = re.sub(r" Did you mean[^\]]*_bnspark_.*", "", request[0])[:400]
        advice = "".join(f"\n{each}" for sign, each in _ADVICE.items() if sign in reason)
        return InputError(f"Spark cannot read the cases: {reason}{advice}")
    lines = dict.fromkeys(line[:400] for line in text.splitlines() if line.strip() and not _STACK_LINE.match(line))
    return RunError("Spark failed: " + ("\n".join(list(lines)[:_MOST_LINES]).lstrip(": ") or text))
