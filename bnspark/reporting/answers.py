"""The results of `query` and `evaluate` as plain text."""

from collections.abc import Iterator

from bnspark.reporting.summary import advise_on_skip, name_skip
from bnspark.reporting.text import align, between, printable, probability
from bnspark.results import Answer, Evaluation, JointEntry, ModelScores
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


def answer(result: Answer) -> str:
    return "\n".join(map(printable, _write_answer(result)))


def evaluation(result: Evaluation) -> str:
    return "\n".join(map(printable, _write_evaluation(result)))


def _write_answer(result: Answer) -> Iterator[str]:
    if skips := result.get("rests_on"):
        what = listing(map(name_skip, skips), 4)
        doubt = "can be anywhere in its range" if "range" in result else "is one guess"
        yield f"The answer {doubt}, as the cases cannot tell {what}. {advise_on_skip(skips[0])}"
    if "independent" in result:
        yield "Independent, whatever the tables are." if result["independent"] else "Not independent by the graph."
    for name, blanket in result.get("markov_blanket", {}).items():
        yield f"Markov blanket of {name}: {listing(blanket, len(blanket)) or 'empty'}"
    for name in result.get("posterior", {}):
        yield name
        yield from _write_posterior(result, name)
    if joint := result.get("joint"):
        yield "Jointly"
        yield from _write_joint(joint)
    if "most_probable" in result:
        yield f"The most probable explanation, with probability {result['probability']:.6g}"
        yield from align([list(pair) for pair in result["most_probable"].items()], 2)
    if "draws" in result:
        yield f"Estimates with standard errors, from {result['draws']:,} draws; R-hat {result['r_hat']:.4f}"
    elif "evidence_probability" in result:
        value = result["evidence_probability"]
        log = result["log_evidence_probability"]
        yield "Probability of the evidence: " + (f"{value:.6g}" if value else f"exp({log:.6g})")
    if "unidentified" in result:
        yield f"Other tables of {listing(result['unidentified'])} fit the cases equally well, and may answer otherwise."


def _write_posterior(result: Answer, name: str) -> Iterator[str]:
    errors = result.get("standard_error", {}).get(name, {})
    if "rests_on" in result and any(low < high for low, high in result["range"][name].values()):
        rows = [["", "range", "one guess"]]
        for state, value in result["posterior"][name].items():
            rows.append([state, between(result["range"][name][state]), _write_estimate(value, errors.get(state))])
        return align(rows, 1)
    spans = {}  # by the title of their column
    if "interval" in result:
        spans["95% interval"] = result["interval"][name]
    if "range" in result and "rests_on" not in result:
        spans["range, at least"] = result["range"][name]
    rows = [["", "", *spans]] if spans else []
    for state, value in result["posterior"][name].items():
        ends = [between(by_state[state]) for by_state in spans.values()]
        rows.append([state, _write_estimate(value, errors.get(state)), *ends])
    return align(rows, 1)


def _write_joint(joint: list[JointEntry]) -> Iterator[str]:
    targets = list(joint[0]["states"])
    rows = [[*targets, ""]]
    for entry in joint:
        rows.append([*entry["states"].values(), _write_estimate(entry["probability"], entry.get("standard_error"))])
    return align(rows, len(targets))


def _write_estimate(value: float, error: float | None) -> str:
    return probability(value) + ("" if error is None else f" +- {error:.4f}")


def _write_evaluation(result: Evaluation) -> Iterator[str]:
    models = result["models"]
    names = [scores.get("model") or f"{scores['hidden']}={scores['states']}" for scores in models]
    keys = [key for key in _FIGURES if _is_shown(key, models)]
    rows = [["model", *keys]]
    for name, scores in zip(names, models, strict=True):
        rows.append([name, *(_write_figure(scores, key) for key in keys)])
    yield from align(rows, 1)
    if "bic" in keys:
        yield result["convention"]
    if len(models) > 1:
        choices = {
            "Most likely (ML)": result.get("ml"),
            "Most probable (MAP)": result.get("map"),
            "Best by BIC": result.get("best_bic"),
        }
        for label, place in choices.items():
            if place is not None:
                yield f"{label}: {names[place]}"
        if "no_posterior" in result:
            yield f"No posterior: {result['no_posterior']}"
    for name, scores in zip(names, models, strict=True):
        if scores.get("impossible_cases"):
            yield f"{name} holds {scores['impossible_cases']:,.0f} of the cases impossible."
        yield from _write_target_scores(name, scores)


def _is_shown(key: str, models: list[ModelScores]) -> bool:
    if key == "posterior" and len(models) == 1:
        return False
    return key == "log_likelihood" or any(scores.get(key) is not None for scores in models)


def _write_figure(scores: ModelScores, key: str) -> str:
    value = scores.get(key)
    return "-" if value is None else format(value, _FIGURES[key])


def _write_target_scores(name: str, scores: ModelScores) -> Iterator[str]:
    confusion = scores.get("confusion")
    if not confusion:
        return
    if len(confusion) <= _MOST_STATES_SHOWN:
        yield ""
        yield f"{name}: cases by true state (rows) and predicted state"
        rows = [["", *confusion]]
        for truth, cases in confusion.items():
            rows.append([truth, *(f"{cases.get(predicted, 0):,.0f}" for predicted in confusion)])
        yield from align(rows, 1)
    yield f"Calibration of {name}"
    rows = [["confidence", "accuracy", "cases"]]
    for group in scores["calibration"] or []:
        rows.append([f"{group['confidence']:.3f}", f"{group['accuracy']:.3f}", f"{group['cases']:,.0f}"])
    yield from align(rows, 0)
