"""The results of `query` and `evaluate` as plain text."""

from collections.abc import Iterator, Mapping
from typing import Any

from bnspark.reporting.text import aligned, between, printable, probability
from bnspark.wording import listing

_FIGURES = {
    "log_likelihood": ",.4f",
    "parameters": ",",
    "bic": ",.4f",
    "aic": ",.4f",
    "posterior": ".4f",
    "accuracy": ".4f",
    "log_loss": ".4f",
    "auc": ".4f",
}
_MOST_STATES_SHOWN = 50
_SPANS = {"interval": "95% interval", "range": "range, at least"}
_CHOICES = {"ml": "Most likely (ML)", "map": "Most probable (MAP)", "best_bic": "Best by BIC"}


def answer(found: Mapping[str, Any]) -> str:
    return "\n".join(map(printable, _answer(found)))


def evaluation(found: Mapping[str, Any]) -> str:
    return "\n".join(map(printable, _evaluation(found)))


def _answer(found: Mapping[str, Any]) -> Iterator[str]:
    if "independent" in found:
        yield "Independent, whatever the tables are." if found["independent"] else "Not independent by the graph."
    for name, blanket in found.get("markov_blanket", {}).items():
        yield f"Markov blanket of {name}: {listing(blanket, len(blanket)) or 'empty'}"
    for name, posterior in found.get("posterior", {}).items():
        errors = found.get("standard_error", {}).get(name, {})
        spans = {title: found[key][name] for key, title in _SPANS.items() if key in found}
        rows = [
            [state, _estimate(p, errors.get(state)), *(between(each[state]) for each in spans.values())]
            for state, p in posterior.items()
        ]
        yield name
        yield from aligned([["", "", *spans]] * bool(spans) + rows, 1)
    if joint := found.get("joint"):
        rows = [[*row["states"].values(), _estimate(row["probability"], row.get("standard_error"))] for row in joint]
        yield "Jointly"
        yield from aligned([[*joint[0]["states"], ""], *rows], len(joint[0]["states"]))
    if "most_probable" in found:
        yield f"The most probable explanation, with probability {found['probability']:.6g}"
        yield from aligned([list(pair) for pair in found["most_probable"].items()], 2)
    if "draws" in found:
        yield f"Estimates with standard errors, from {found['draws']:,} draws; R-hat {found['r_hat']:.4f}"
    elif "evidence_probability" in found:
        value, log = found["evidence_probability"], found["log_evidence_probability"]
        yield "Probability of the evidence: " + (f"{value:.6g}" if value else f"exp({log:.6g})")
    if "unidentified" in found:
        yield f"Other tables of {listing(found['unidentified'])} fit the cases equally well, and may answer otherwise."


def _estimate(value: float, error: float | None) -> str:
    return probability(value) + ("" if error is None else f" +- {error:.4f}")


def _evaluation(found: Mapping[str, Any]) -> Iterator[str]:
    models = found["models"]
    names = [each.get("model") or f"{each['hidden']}={each['states']}" for each in models]
    keys = [key for key in _FIGURES if key == "log_likelihood" or any(each.get(key) is not None for each in models)]
    keys = [key for key in keys if key != "posterior" or len(models) > 1]
    rows = (["-" if each[key] is None else format(each[key], _FIGURES[key]) for key in keys] for each in models)
    yield from aligned([["model", *keys], *([name, *row] for name, row in zip(names, rows, strict=True))], 1)
    yield from [found["convention"]] * ("bic" in keys)
    if len(models) > 1:
        yield from (f"{label}: {names[found[key]]}" for key, label in _CHOICES.items() if found.get(key) is not None)
        yield from [f"No posterior: {found['no_posterior']}"] if "no_posterior" in found else []
    for name, each in zip(names, models, strict=True):
        if each.get("impossible_cases"):
            yield f"{name} holds {each['impossible_cases']:,.0f} of the cases impossible."
        confusion = each.get("confusion")
        if confusion and len(confusion) <= _MOST_STATES_SHOWN:
            yield from ("", f"{name}: cases by true state (rows) and predicted state")
            rows = ([state, *(f"{row.get(other, 0):,.0f}" for other in confusion)] for state, row in confusion.items())
            yield from aligned([["", *confusion], *rows], 1)
        if confusion:
            yield f"Calibration of {name}"
            rows = (
                [f"{b['confidence']:.3f}", f"{b['accuracy']:.3f}", f"{b['cases']:,.0f}"] for b in each["calibration"]
            )
            yield from aligned([["confidence", "accuracy", "cases"], *rows], 0)
