"""The results of `diagnose` and `sensitivity` as plain text."""

from collections.abc import Iterator

from bnspark.reporting.summary import cells_by_value, remark_on_skips
from bnspark.reporting.text import align, percent, printable, probability, write_conditional
from bnspark.results import Dependence, Diagnosis, Sensitivity, VariableDiagnosis
from bnspark.wording import counted, listing, quoted

# The word for a dependence whose Cramér's V is at least the key.
_SIZES = {0.5: "very strong", 0.3: "strong", 0.1: "moderate", 0.03: "weak", 0.0: "slight"}
_PATTERNS = 5


def diagnosis(result: Diagnosis) -> str:
    return "\n".join(map(printable, _write_diagnosis(result)))


def sensitivity(result: Sensitivity) -> str:
    withheld = result["withheld"]
    name = withheld["variable"]
    rows = [["factor", *result["answers"][0]["posterior"]]]
    for answer in result["answers"]:
        caution = "" if answer["converged"] else " (NOT converged)"
        rows.append([f"{answer['factor']:g}{caution}", *map(probability, answer["posterior"].values())])
    question = write_conditional(result["target"], result["given"])
    lines = [
        f"{name} is missing in {percent(withheld['missing'])} of cases. A factor of 1 is the plain fit.",
        f"{question}, if {name}={withheld['state']} is so much likelier to be withheld:",
        *align(rows, 1),
    ]
    return "\n".join(map(printable, lines))


def verdict(result: Diagnosis) -> str:
    if all(variable["verdict"] == "complete" for variable in result["variables"].values()):
        return "No value is missing."
    if not result["tests"]:
        return "How values are missing cannot be tested: no other value is observed beside them."
    tests = (
        f"({counted(result['tests'], 'test')}, with a {result['false_alarm_rate'] * 100:g}% chance of any false alarm)"
    )
    names = [name for name, variable in result["variables"].items() if variable["depends_on"]]
    if not names:
        return f"The missing values are consistent with completely at random {tests}."
    return (
        f"Being missing depends on observed variables for {listing(names)} {tests}. "
        "EM allows for that if those variables are in the network, and dropping cases does not."
    )


def dropping(result: Diagnosis) -> str:
    lost = f"{result['incomplete_cases']:,.0f} of {counted(result['cases'], 'case')}"
    text = f"Dropping incomplete rows would lose {lost} ({percent(result['incomplete_cases'] / result['cases'])})"
    moves = [(name, variable["dropping"]) for name, variable in result["variables"].items() if variable["dropping"]]
    if not moves or not result["incomplete_cases"]:
        return f"{text}."
    name, move = max(moves, key=lambda pair: abs(pair[1]["after"] - pair[1]["before"]))
    before, after = percent(move["before"]), percent(move["after"])
    if before == after:
        return f"{text}, and hardly move the share of any state."
    return f"{text}, and move the share of {name}={move['state']} from {before} to {after}."


def dependence(result: Dependence) -> str:
    name = result["variable"]
    size = next(word for least, word in _SIZES.items() if result["effect"] >= least)
    rates = (f"{percent(end['missing'])} where {name} is {end['state']}" for end in (result["least"], result["most"]))
    return f"{name} ({size}, V = {result['effect']:.2f}): missing in {' and '.join(rates)}"


def _write_diagnosis(result: Diagnosis) -> Iterator[str]:
    yield verdict(result)
    if result["incomplete_cases"]:
        yield from (remark.text for remark in remark_on_skips(result["skip_patterns"]))
        yield from (result["caution"], dropping(result), "")
        variables = sorted(result["variables"].items(), key=lambda pair: -pair[1]["missing"])
        rows = [_write_row(name, variable) for name, variable in variables]
        yield from align([["variable", "being missing", "missing", "moved by dropping"], *rows], 2)
        for name, variable in variables:
            if not variable["depends_on"]:
                continue
            yield from ("", f"Whether {name} is missing depends on")
            yield from (f"  {dependence(cause)}" for cause in variable["dependences"])
            if variable["explained"]:
                strongest = variable["depends_on"][0]
                yield f"  It also goes with {listing(variable['explained'])}, but not given {strongest}."
        yield from ("", "Commonest patterns of missing values")
        patterns = result["patterns"][:_PATTERNS]
        rows = [[listing(pattern["missing"], 6) or "(none)", percent(pattern["share"])] for pattern in patterns]
        yield from align(rows, 1)
    if result["markers"]:
        yield f"Markers taken as missing: {cells_by_value(result['markers'])}"
    for name, values in result["unknown_values"].items():
        cells = listing(f"{quoted(value)} ({count:,})" if value else "others" for value, count in values.items())
        yield f"Values of {name} that are no number or state, taken as missing: {cells}"
    if result["presence_only"]:
        yield f"With too many values to test against: {listing(result['presence_only'])}"
    if result["left_out"]:
        yield f"Left out, as neither states nor numbers: {listing(result['left_out'])}"


def _write_row(name: str, variable: VariableDiagnosis) -> list[str]:
    how = f"depends on {listing(variable['depends_on'], 3)}" if variable["depends_on"] else variable["verdict"]
    shift = percent(variable["dropping"]["distance"]) if variable["dropping"] else "-"
    return [name, how, percent(variable["missing"]), shift]
