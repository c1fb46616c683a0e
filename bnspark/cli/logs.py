"""Logs on standard error, as text or as one JSON object a line. Credentials in URIs are taken out of both."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone

from bnspark.reporting.progress import FIGURES
from bnspark.uris import redacted

log = logging.getLogger("bnspark")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record).strip()
        if record.levelno < logging.WARNING:
            return redacted(f"{self.formatTime(record, '%H:%M:%S')} {message}")
        label = f"{record.levelname.lower()}: "
        return redacted(label + message.replace("\n", "\n" + " " * len(label)))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, timezone.utc).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redacted(super().format(record).strip()),
        }
        return json.dumps(entry | {name: getattr(record, name) for name in FIGURES if hasattr(record, name)})


@contextmanager
def logging_to_standard_error(form: str) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    configure(form, quiet=False)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def configure(form: str, quiet: bool) -> None:
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.handlers[-1].setFormatter(_Json() if form == "json" else _Text())
