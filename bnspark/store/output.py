"""An output folder: model.json, which is always a whole model, and run.json, which describes the latest attempt."""

import json
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from types import TracebackType
from typing import Any

from bnspark import formats, uris
from bnspark.errors import InputError, RefusedError, RunError
from bnspark.network import Network
from bnspark.records import RunRecord
from bnspark.store.stopwatch import Stopwatch
from bnspark.wording import flag

MODEL_FILE = "model.json"
RUN_FILE = "run.json"

_DRAFT = re.compile(r"\.(model|run)\.json\.[0-9a-f]{32}")  # What a killed write leaves.
_RUN_ID = re.compile("[0-9a-f]{32}")
_TIME = re.compile(r"[0-9-]{10}T[0-9:]{8}\.[0-9]{6}\+00:00")


class Output:
    """One attempt. As a context, it records that the run has started, and that it failed if it does.

    Without a folder it writes nothing.
    """

    def __init__(self, folder: str | None, cases: Sequence[str] = ()) -> None:
        self.folder, self._cases = folder, cases
        self.record: RunRecord = {"run_id": uuid.uuid4().hex, "status": "running", "started": _now()}
        self.clock = Stopwatch()
        self._found: bytes | None = None
        self.model: Network | None = None  # the one that was here at the start

    def __enter__(self) -> "Output":
        if not self.folder:
            return self
        if any(uris.holds(path, self._file(RUN_FILE)) for path in self._cases):
            raise InputError(
                f"{flag('out', uris.shown(self.folder))} lies among the cases. Choose a folder of its own."
            )
        with uris.locked(self.folder):
            self._found = self._read(MODEL_FILE)
            self.model = self._own_model(self._found)
            self._own_record()
            self._write_record(self.record)  # An output that cannot be written shows now, before any work.
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or not self.folder:
            return
        is_ours = isinstance(error, InputError | RefusedError | RunError)
        message = str(error) if is_ours else f"{type(error).__name__}: {str(error).strip()}".partition("\n")[0]
        with suppress(InputError), uris.locked(self.folder):
            # A later attempt, or the publication of this one's model, has the last word.
            latest = self._own_record()
            if (latest.get("status"), latest.get("run_id")) == ("running", self.record["run_id"]):
                failure: RunRecord = {"status": "failed", "message": uris.redacted(message), "ended": _now()}
                self._write_record(self.record | failure)

    def refuse_to_replace(self, network_file: str | None) -> None:
        """A network that was written by hand, and happens to be this folder's model.json, is an input."""
        if (
            self.model
            and not self.model.is_fitted
            and network_file
            and uris.holds(self._file(MODEL_FILE), network_file)
        ):
            raise InputError(f"--out would replace the network {uris.shown(network_file)}. Choose another folder.")

    def model_of(self, fingerprint: str | None) -> Network | None:
        """The model here, if the same command made it from the same cases."""
        return self.model if self.model and fingerprint and self.model.run.get("fingerprint") == fingerprint else None

    def refuse_to_lose_a_model(self) -> None:
        if self.folder and self._found is not None:
            raise InputError(
                f"{uris.shown(self.folder)} holds the model of a different run. "
                "Pass --overwrite to replace it, or choose another --out."
            )

    def publish(self, model: Network | None, run: RunRecord, replaces_older: bool = False) -> None:
        """Write the model, unless it is the one here, and then its record: a record that says done has its model."""
        if not self.folder:
            return
        data = None if model is None else formats.encode(model, MODEL_FILE)
        with uris.locked(self.folder):
            self._own_record()
            if (now := self._read(MODEL_FILE)) != self._found:
                self._yield_to(self._own_model(now), run, replaces_older)
                data = data or self._found
            if data:
                uris.write_bytes(self._file(MODEL_FILE), data)
            self._write_record(run | {"ended": _now()})
            for name in filter(_DRAFT.fullmatch, uris.names_in(self.folder) or ()):
                uris.delete(self._file(name))

    def _yield_to(self, rival: Network | None, run: RunRecord, replaces_older: bool) -> None:
        """Another run has published since this one started. Refuse, unless nothing would be lost."""
        theirs = rival.run if rival else {}
        is_twin = run.get("fingerprint") is not None and theirs.get("fingerprint") == run["fingerprint"]
        if not (is_twin or (replaces_older and theirs.get("started", "") < self.record["started"])):
            raise RefusedError(f"another run wrote a model to {uris.shown(self.folder or '')} during this one.")

    def _own_model(self, data: bytes | None) -> Network | None:
        """Refuse a model.json that is not ours: we write a whole network, and its format's version."""
        if not data:
            return None
        with suppress(InputError):
            if b'"format_version"' in data:
                return formats.decode(data, MODEL_FILE)
        raise self._foreign(MODEL_FILE)

    def _own_record(self) -> dict[str, Any]:
        """Refuse a run.json that is not ours."""
        data = self._read(RUN_FILE)
        record = record_in(data or b"")
        if data and not record:
            raise self._foreign(RUN_FILE)
        return record

    def _foreign(self, name: str) -> InputError:
        return InputError(
            f"{uris.shown(self._file(name))} was not written by bnspark, or is damaged. "
            "Move it, or choose another --out."
        )

    def _file(self, name: str) -> str:
        return uris.child(self.folder or "", name)

    def _read(self, name: str) -> bytes | None:
        return uris.read_bytes(self._file(name)) if uris.exists(self._file(name)) else None

    def _write_record(self, record: RunRecord) -> None:
        uris.write_bytes(self._file(RUN_FILE), json.dumps(record, indent=1).encode() + b"\n")


def record_in(data: bytes) -> dict[str, Any]:
    """The record of a run, or nothing if this does not have the three fields that each of ours starts with."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        record: dict[str, Any] = json.loads(data)
        if record["status"] and _RUN_ID.fullmatch(record["run_id"]) and _TIME.fullmatch(record["started"]):
            return record
    return {}


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")
