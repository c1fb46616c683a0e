"""Use the caller's Spark session, or start one and stop it again."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from bnspark.errors import InputError

log = logging.getLogger(__name__)

STREAM_RESET = "spark.serializer.objectStreamReset"

_HISTORIES = ("spark.ui.retainedJobs", "spark.ui.retainedStages", "spark.sql.ui.retainedExecutions")

# For a session of our own in local mode, unless the user has set them.
_LOCAL_PROPERTIES = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.adaptive.enabled": "false",  # Every shuffle is sized already.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000000",  # A task for each path is slower.
}


def active_session() -> SparkSession | None:
    try:
        return SparkSession.active()
    except Exception:  # pyspark has no narrower class for "there is none" in all versions.
        return None


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def is_local(spark: SparkSession) -> bool:
    """Whether the executor is this machine's driver."""
    return not is_connect(spark) and _is_local_master(spark.sparkContext.master or "")


def cores(spark: SparkSession) -> int:
    return _count_remote_cores(spark) if is_connect(spark) else spark.sparkContext.defaultParallelism


@lru_cache(1)
def _count_remote_cores(spark: SparkSession) -> int:
    """A range has a partition for each core."""
    places = spark.range(100_000).selectExpr("spark_partition_id() AS place")
    return int(places.selectExpr("max(place) + 1").collect()[0][0])


@contextmanager
def session() -> Iterator[SparkSession]:
    if spark := active_session():
        yield spark
        return
    spark = _connect() if "SPARK_REMOTE" in os.environ else start()
    try:
        yield spark
    finally:
        spark.stop()


def start() -> SparkSession:
    from pyspark import SparkConf, SparkContext

    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        _require_java()
    log.info("Starting Spark.")
    SparkContext._ensure_initialized()
    conf = SparkConf()  # Now with what spark-submit and spark-defaults.conf have set.
    if conf.get("spark.app.name", "pyspark-shell") == "pyspark-shell":
        conf.setAppName("bnspark").set("spark.ui.showConsoleProgress", "false")
    conf.setIfMissing(STREAM_RESET, "6").setIfMissing("spark.rdd.compress", "false")  # Blocks are read in each pass.
    for name in _HISTORIES:  # The driver would otherwise remember a thousand iterations, with their plans.
        conf.setIfMissing(name, "100")
    if _is_local_master(conf.get("spark.master") or "local"):
        # In local mode Spark tries a task only once, unless the master says otherwise.
        conf.setMaster(re.sub(r"^local\[(\*|\d+)\]$", r"local[\1,3]", conf.get("spark.master") or "local[*]"))
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        for name, value in _LOCAL_PROPERTIES.items():
            conf.setIfMissing(name, value)
        # Failures reach the user as exceptions; Spark would log each with a stack trace as well.
        conf.setIfMissing("spark.log.level", "FATAL")
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    if conf.get("spark.log.level") == "FATAL":  # But a JVM that dies must say why.
        jvm: Any = SparkContext._jvm
        log4j = jvm.org.apache.logging.log4j
        log4j.core.config.Configurator.setLevel(
            "org.apache.spark.util.SparkUncaughtExceptionHandler", log4j.Level.ERROR
        )
    return spark


def _connect() -> SparkSession:
    is_own_server = _is_local_master(os.environ["SPARK_REMOTE"])
    if is_own_server:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    properties: dict[str, Any] = _LOCAL_PROPERTIES | {"spark.connect.grpc.binding.address": "127.0.0.1"}
    return SparkSession.builder.config(map=properties if is_own_server else {}).getOrCreate()


def _is_local_master(master: str) -> bool:
    return master == "local" or master.startswith("local[")


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise InputError(
            "Spark needs Java, and none was found. Install Java 17 (apt install openjdk-17-jre-headless, or "
            "brew install openjdk@17) and set JAVA_HOME if it is not on PATH; or pass --engine local."
        )
