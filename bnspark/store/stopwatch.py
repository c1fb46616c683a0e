"""The seconds that the stages of a run take."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._last = self._started
        self._laps: dict[str, float] = {}

    def lap(self, name: str) -> None:
        now = time.perf_counter()
        self._laps[name] = now - self._last
        self._last = now

    def seconds(self) -> dict[str, float]:
        return {"total": time.perf_counter() - self._started, "read": 0.0, "iterate": 0.0} | self._laps
