"""What a user should know of a run: a line each for the terminal, and with advice for the report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.records import FreedZero, RunRecord, SamplingRecord, SkipPattern
from bnspark.reporting.text import movement, percent, printable
from bnspark.wording import counted, flag, listing, quoted

_NO_DRIFT = 5e-5
_MUCH_DRIFT = 0.05


class Remark(NamedTuple):
    text: str
    advice: str = ""
    is_warning: bool = False


def summary(network: Network, run: RunRecord) -> str:
    """What a user should know of a fit, in a few lines."""
    if run["status"] == "dry_run":
        return "\n".join(map(printable, _write_preview(run)))
    if run.get("unchanged"):
        return "No new cases. The model is unchanged."
    missing = missing_shares(network, run["missing"], run["cases"])
    share = sum(missing.values()) / len(missing)
    iterations = counted(run["iterations"], "iteration")
    lines = [
        f"Converged in {iterations}." if run["status"] == "converged" else f"NOT converged after {iterations}.",
        f"{'New cases' if 'updates' in run else 'Cases'}: {run['cases']:,.0f}, with {share:.1%} of cells missing",
        "Log-likelihood: " + ("unknown" if run["log_likelihood"] is None else f"{run['log_likelihood']:,.4f}"),
        *(remark.text for remark in remarks(network, run)),
    ]
    return "\n".join(map(printable, lines))


def missing_shares(network: Network, missing: Mapping[str, float], cases: float) -> dict[str, float]:
    """The share of the cases in which each variable is missing, for the variables that have a column."""
    if not cases:
        return {}
    unread = Settings.of(network).unread
    return {name: count / cases for name, count in missing.items() if name not in unread}


def remarks(network: Network, run: RunRecord) -> Iterator[Remark]:
    settings = Settings.of(network)
    if "arcs" in run:
        undecided = sum(not arc["direction_decided"] for arc in run["arcs"])
        arcs = counted(len(run["arcs"]), "arc")
        yield Remark(
            f"Graph: {arcs}, of which {undecided:,} could point either way. An arc is not a cause.",
            "It says only that two variables go together.",
        )
        yield Remark(f"Score ({run['score_name']}, higher is better): {run['score']:,.4f}")
    if changes := [f"{own['column']} {own['action']} ({own['detail']})" for own in run.get("prepared", ())]:
        yield Remark(f"Columns: {listing(changes, 40)}", "Options such as --bins, --top and --columns overrule this.")
    for name, states in run.get("new_states", {}).items():
        yield Remark(f"New states of {name}: {listing(states)}", is_warning=True)
    if sizes := run.get("sizes"):
        yield Remark(f"States of {sizes[0]['hidden']}, chosen by BIC: {len(network[sizes[0]['hidden']].states)}")
    yield from _remark_on_em(run)
    if settings.fixed:
        yield Remark(f"Fixed tables: {listing(settings.fixed)}", "They were given, and not learned.")
    if zeros := [_name_cell(zero) for zero in run.get("freed_zeros", ())]:
        text = f"Zeros that were freed, as they made some case impossible: {listing(zeros)}"
        yield Remark(text, "Check those cases, or the network.", is_warning=True)
    if empty := [name for name in run["never_observed"] if name not in settings.hidden]:
        text = f"Treated as hidden, since no case has a value: {listing(empty)}"
        yield Remark(text, "Check the feed, if there should be values.", is_warning=True)
    if run["unknown_values"]:
        text = f"Values that fit no state, taken as missing: {_list_with_counts(run['unknown_values'])}"
        yield Remark(text, "If they are other spellings of a state, map them to it.", is_warning=True)
    if run.get("markers"):
        text = f"Markers taken as missing: {cells_by_value(run['markers'])}"
        yield Remark(text, "If one of them is a real value, list it as a state.")
    if run.get("empty_cases") and settings.indicators:
        text = f"Rows without any value, counted as cases that withheld theirs: {run['empty_cases']:,.0f}"
        yield Remark(text, "Remove them if they are only a spreadsheet's padding.", is_warning=True)
    yield from remark_on_skips(run.get("skip_patterns", ()))
    if rows := {name: len(places) for name, places in run["uninformed_rows"].items()}:
        text = f"Rows that no case supports: {sum(rows.values()):,}, in {_list_with_counts(rows)}"
        yield Remark(text, "Their probabilities come from the network or the prior alone.", is_warning=True)
    if run.get("drift") and run["drift"][0]["drift"] > _NO_DRIFT:
        move = run["drift"][0]
        text = f"Moved most: {move['variable']}, by {move['drift']:.4f}; {movement(move)}"
        if move["drift"] > _MUCH_DRIFT:
            yield Remark(text, "Check that so large a change since the model before is real.", is_warning=True)
        else:
            yield Remark(text)
    if run["unidentified"]:
        text = f"Not identified, as other tables fit the cases equally well: {listing(run['unidentified'])}"
        yield Remark(
            text, "More cases of the same kind will not settle them. More variables or a prior may.", is_warning=True
        )
    yield from ranges(run)
    for name, withholding in run.get("informative_missing", {}).items():
        if withholding["identified"]:
            yield _remark_on_withholding(network, name, network[withholding["indicator"]])


def cells_by_value(cells: Mapping[str, Mapping[str, int]]) -> str:
    """List each value with the variables that hold it. `cells` gives the number of cells by variable and value."""
    by_value: dict[str, dict[str, int]] = defaultdict(dict)
    for name, values in cells.items():
        for value, count in values.items():
            by_value[value][name] = count
    return "; ".join(
        f"{quoted(value)} in {counted(sum(counts.values()), 'cell')}, of {_list_with_counts(counts)}"
        for value, counts in sorted(by_value.items())
    )


def ranges(run: Mapping[str, Any]) -> Iterator[Remark]:
    """A warning for each variable of --informative-missing that the cases do not identify."""
    for name, withholding in run.get("informative_missing", {}).items():
        ends = withholding.get("range", {})
        shares = [f"{state}: {percent(low)} to {percent(high)}" for state, (low, high) in ends.items()]
        if shares:
            text = f"The cases cannot tell what the missing values of {name} are"
            yield Remark(
                f"{text}. Shares that fit about as well are {listing(shares)}", "Report the range.", is_warning=True
            )


def name_skip(skip: SkipPattern) -> str:
    return f"{skip['variable']} where {skip['where']} is {listing(skip['states'], 4)}"


def advise_on_skip(skip: SkipPattern) -> str:
    return f"If it does not apply there, fit with {flag('null_state', skip['variable'] + '=not asked')}"


def remark_on_skips(skips: Iterable[SkipPattern]) -> Iterator[Remark]:
    """For each variable, the first of its skip patterns."""
    first: dict[str, SkipPattern] = {}
    for skip in skips:
        first.setdefault(skip["variable"], skip)
    for name, skip in first.items():
        amount = f"all but {skip['seen']:,.0f} of" if round(skip["seen"]) else "all of"
        cases = f"the {counted(skip['cases'], 'case')} where {skip['where']} is {listing(skip['states'], 4)}"
        untold = ", so the cases cannot tell what it is there" if skip.get("untold") else ""
        yield Remark(
            f"Skip pattern: {name} is missing in {amount} {cases}{untold}. {advise_on_skip(skip)}", is_warning=True
        )


def _name_cell(cell: FreedZero) -> str:
    given = ", ".join(f"{name}={state}" for name, state in cell["given"].items())
    return f"P({cell['variable']}={cell['state']}{f' | {given}' if given else ''})"


def _remark_on_withholding(network: Network, name: str, indicator: Variable) -> Remark:
    """Name the state whose share changes most when the withheld values are counted."""
    assert indicator.counts is not None
    states = network[name].states
    counts = indicator.counts.reshape(network.axes(indicator))
    counts = np.moveaxis(counts, indicator.parents.index(name), -2)  # [other parents..., state, whether withheld]
    seen, unseen = counts.reshape(-1, len(states), 2).sum(axis=0).T
    before = seen / seen.sum()
    after = (seen + unseen) / (seen + unseen).sum()
    most = np.abs(after - before).round(12).argmax()
    text = f"{name}={states[most]} is {percent(before[most])} of the values seen, and {percent(after[most])}"
    return Remark(f"{text} with those withheld. This holds only if the graph is right", is_warning=True)


def _remark_on_em(run: RunRecord) -> Iterator[Remark]:
    if sampling := run["sampling"]:
        yield _remark_on_sampling(run["sampled_share"], sampling)
    tried, agreed = run["starts"]["tried"], run["starts"]["agreed"]
    if tried > 1:
        advice = "; a better one may exist, so raise --restarts" if agreed == 1 else ""
        yield Remark(f"Starts: {agreed} of {tried} reached the best optimum{advice}", is_warning=agreed == 1)
    if "intervals" in run and not run["intervals"].get("settled", True):
        yield Remark("Some intervals may be too narrow: their search stopped at its limit", is_warning=True)


def _remark_on_sampling(share: float, sampling: SamplingRecord) -> Remark:
    text = f"Sampled, as too dense for exact inference: {100 * share:.3g}% of cases"
    if sampling.get("mixed") is False:
        reason = f"After {sampling['sweeps']:,} sweeps the chains still remember their starts, so the error is unknown"
        return Remark(
            f"{text}. {reason}. Raise --max-cells or --sweeps", "Do not rely on these tables.", is_warning=True
        )
    if sampling.get("error") is None:
        return Remark(f"{text}, with an error that is not known", "Fit to convergence to measure it.", is_warning=True)
    return Remark(f"{text}. A probability may be up to {sampling['error']:.2g} from the exact fit's", is_warning=True)


def _write_preview(run: RunRecord) -> Iterator[str]:
    yield f"Cases: {run['cases']:,.0f}. Nothing was fitted or written."
    yield f"An iteration takes about {run['seconds_an_iteration']:.2g} s, for {counted(run['fragments'], 'fragment')}."
    for name, preview in run["variables"].items():
        if preview["column"] is None:
            yield f"{name}: hidden"
            continue
        yield f"{name}: column {quoted(preview['column'])}, {preview['missing']:.1%} missing"
        if preview["seen"]:
            yield f"  states seen: {listing(preview['seen'], 12)}"
        if preview["unseen"]:
            yield f"  states unseen: {listing(preview['unseen'], 12)}"
        if preview["markers"]:
            markers = {quoted(text): count for text, count in preview["markers"].items()}
            yield f"  markers taken as missing: {_list_with_counts(markers)}"
        if preview["unknown"]:
            unknown = {quoted(text): count for text, count in preview["unknown"].items()}
            yield f"  values that fit no state, counted here as missing: {_list_with_counts(unknown)}"


def _list_with_counts(numbers: Mapping[str, int]) -> str:
    return listing(f"{name} ({numbers[name]:,})" for name in sorted(numbers, key=lambda name: -numbers[name]))
