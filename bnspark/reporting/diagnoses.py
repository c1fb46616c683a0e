"""The results of `diagnose` and `sensitivity` as plain text."""

from collections.abc import Iterator, Mapping
from typing import Any

from bnspark.reporting.summary import cells_by_value
from bnspark.reporting.text import aligned, percent, printable, probability
from bnspark.wording import counted, listing, quoted

_SIZES = {0.5: "very strong", 0.3: "strong", 0.1: "moderate", 0.03: "weak", 0.0: "slight"}  # From this Cramér's V.
_PATTERNS = 5


def diagnosis(found: Mapping[str, Any]) -> str:
    return "\n".join(map(printable, _diagnosis(found)))


def sensitivity(found: Mapping[str, Any]) -> str:
    name, state, missing = (found["withheld"][key] for key in ("variable", "state", "missing"))
    given = ", ".join(f"{variable}={value}" for variable, value in found["given"].items())
    rows = [
        [
            f"{each['factor']:g}" + " (NOT converged)" * (not each["converged"]),
            *map(probability, each["posterior"].values()),
        ]
        for each in found["answers"]
    ]
    lines = [
        f"{name} is missing in {percent(missing)} of cases. A factor of 1 is the plain fit.",
        f"P({found['target']}{' | ' * bool(given)}{given}), if {name}={state} is so much likelier to be withheld:",
        *aligned([["factor", *found["answers"][0]["posterior"]], *rows], 1),
    ]
    return "\n".join(map(printable, lines))


def verdict(found: Mapping[str, Any]) -> str:
    if all(each["verdict"] == "complete" for each in found["variables"].values()):
        return "No value is missing."
    if not found["tests"]:
        return "How values are missing cannot be tested: no other value is observed beside them."
    tests = (
        f"({counted(found['tests'], 'test')}, with a {found['false_alarm_rate'] * 100:g}% chance of any false alarm)"
    )
    if not (names := [name for name, each in found["variables"].items() if each["depends_on"]]):
        return f"The missing values are consistent with completely at random {tests}."
    return (
        f"Being missing depends on observed variables for {listing(names)} {tests}. "
        "EM allows for that if those variables are in the network, and dropping cases does not."
    )


def dropping(found: Mapping[str, Any]) -> str:
    lost = f"{found['incomplete_cases']:,.0f} of {counted(found['cases'], 'case')}"
    text = f"Dropping incomplete rows would lose {lost} ({percent(found['incomplete_cases'] / found['cases'])})"
    moves = [(name, each["dropping"]) for name, each in found["variables"].items() if each["dropping"]]
    if not moves or not found["incomplete_cases"]:
        return f"{text}."
    name, move = max(moves, key=lambda pair: abs(pair[1]["after"] - pair[1]["before"]))
    before, after = percent(move["before"]), percent(move["after"])
    if before == after:
        return f"{text}, and hardly move the share of any state."
    return f"{text}, and move the share of {name}={move['state']} from {before} to {after}."


def dependence(found: Mapping[str, Any]) -> str:
    size = next(word for least, word in _SIZES.items() if found["effect"] >= least)
    ends = (
        f"{percent(found[end]['missing'])} where {found['variable']} is {found[end]['state']}"
        for end in ("least", "most")
    )
    return f"{found['variable']} ({size}, V = {found['effect']:.2f}): missing in {' and '.join(ends)}"


def _diagnosis(found: Mapping[str, Any]) -> Iterator[str]:
    yield verdict(found)
    if found["incomplete_cases"]:
        yield from (found["caution"], dropping(found), "")
        variables = sorted(found["variables"].items(), key=lambda pair: -pair[1]["missing"])
        yield from aligned([["variable", "being missing", "missing", "moved by dropping"], *map(_row, variables)], 2)
        for name, each in ((name, each) for name, each in variables if each["depends_on"]):
            yield from ("", f"Whether {name} is missing depends on")
            yield from (f"  {dependence(one)}" for one in each["dependences"])
            if each["explained"]:
                yield f"  It also goes with {listing(each['explained'])}, but not given {each['depends_on'][0]}."
        yield from ("", "Commonest patterns of missing values")
        patterns = ([listing(each["missing"], 6) or "(none)", percent(each["share"])] for each in found["patterns"])
        yield from aligned(list(patterns)[:_PATTERNS], 1)
    if found["markers"]:
        yield f"Markers taken as missing: {cells_by_value(found['markers'])}"
    for name, values in found["unknown_values"].items():
        cells = listing(f"{quoted(value)} ({count:,})" if value else "others" for value, count in values.items())
        yield f"Values of {name} that are no number or state, taken as missing: {cells}"
    if found["presence_only"]:
        yield f"With too many values to test against: {listing(found['presence_only'])}"
    if found["left_out"]:
        yield f"Left out, as neither states nor numbers: {listing(found['left_out'])}"


def _row(variable: tuple[str, Mapping[str, Any]]) -> list[str]:
    name, each = variable
    how = f"depends on {listing(each['depends_on'], 3)}" if each["depends_on"] else each["verdict"]
    return [name, how, percent(each["missing"]), percent(each["dropping"]["distance"]) if each["dropping"] else "-"]
