"""Spark's failures are known by their class, whatever their wording, and by their text where they have no class."""

import pytest
from pyspark.errors import PySparkException

from bnspark.errors import InputError, RunError, UnreadableError
from bnspark.spark.failures import is_raised_by_sql, translating_failures


class SparkError(PySparkException):
    __module__ = "pyspark.errors"

    def __init__(self, text, name=None, **parameters):
        self.text = text
        self.getCondition = lambda: name
        self.getMessageParameters = lambda: parameters

    def __str__(self):
        return self.text


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (SparkError("Reworded.", "FAILED_READ_FILE.NO_HINT", path="a%20b.orc"), UnreadableError, "a b.orc .* as ORC"),
        (SparkError("Encountered error while reading file a.orc. Details"), UnreadableError, "a.orc .* as ORC"),
        (SparkError("java.net.SocketException", "FAILED_READ_FILE.NO_HINT", path="a.orc"), RunError, "Spark failed"),
        (SparkError("Reworded.", "DATA_SOURCE_NOT_FOUND", provider="delta"), InputError, "no source delta"),
        (SparkError("Reworded.", "FAILED_READ_FILE.NO_HINT", path="hunter2/a.orc"), UnreadableError, r"^\*\*\*/a.orc"),
    ],
    ids=["by class", "by text", "network", "source", "secret in a parameter"],
)
def test_failures_are_explained(error, kind, message):
    with pytest.raises(kind, match=message), translating_failures({"password": "hunter2"}):
        raise error


def test_an_error_raised_by_sql_is_known_by_its_whole_message():
    assert is_raised_by_sql(SparkError("Reworded.", "USER_RAISED_EXCEPTION", errorMessage="mark"), "mark")
    assert not is_raised_by_sql(SparkError("remark", "USER_RAISED_EXCEPTION", errorMessage="remark"), "mark")
    assert is_raised_by_sql(SparkError("java.lang.RuntimeException: mark"), "mark")
