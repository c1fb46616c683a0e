"""Progress of EM: a bar on a terminal, and plain log lines elsewhere. Both need logging at level INFO."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

FIGURES = ("iteration", "objective", "distance")  # What a log record of an iteration carries.
_EVERY_LINE_UNTIL = 20


@contextmanager
def progress_bar() -> Iterator[Callable[[int, float | None, float], None]]:
    """Give a function of the passes so far, the best objective and the estimated distance to the optimum."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _log_line
        return
    from tqdm import tqdm

    with tqdm(desc="EM", unit=" iterations", leave=False) as bar:

        def update(passes: int, objective: float | None, distance: float) -> None:
            bar.set_postfix_str(_describe_state(objective, distance), refresh=False)
            bar.update(passes - bar.n)

        yield update


def _log_line(passes: int, objective: float | None, distance: float) -> None:
    if passes <= _EVERY_LINE_UNTIL or passes % 10 == 0:
        figures = dict(zip(FIGURES, (passes, objective, min(float(distance), 1.0)), strict=True))
        log.info("Iteration %d: %s", passes, _describe_state(objective, distance), extra=figures)


def _describe_state(objective: float | None, distance: float) -> str:
    nearness = f"about {min(distance, 1):.1e} from the optimum"
    return nearness if objective is None else f"objective {objective:,.4f}, {nearness}"
