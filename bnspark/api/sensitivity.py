"""`sensitivity`: how an answer moves if one state is likelier than the others to be withheld."""

from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from bnspark.api.load import ModelLike, load
from bnspark.cases.specification import Specification
from bnspark.cases.values import Vocabulary
from bnspark.errors import InputError
from bnspark.missingness.sensitivity import fit_each_factor
from bnspark.model import Model
from bnspark.options.commands import SensitivityOptions
from bnspark.options.parsing import parse_options
from bnspark.options.signatures import takes_options
from bnspark.results import FactorAnswer, Sensitivity
from bnspark.runs.choices import choose_access, choose_modelling, make_trainer
from bnspark.runs.engines import open_engine
from bnspark.runs.named_values import read_values
from bnspark.runs.resolve import resolve
from bnspark.wording import listing, quoted

_LEAST_FACTOR = 1e-6
_MOST_FACTOR = 1e6


@takes_options(SensitivityOptions)
def sensitivity(model: ModelLike, cases: Any = None, **options: Unpack[SensitivityOptions]) -> Sensitivity:
    """Show how an answer moves if one state is likelier than the others to be withheld.

    The tables are fitted once for each factor, and for 1, which is the plain fit. It returns what
    `bnspark sensitivity --json` prints.

    Parameters
    ----------
    model : path, graph string, dict or Model
        It may be a bare graph.
    cases : path or table
        As for `fit`.
    """
    chosen = parse_options(SensitivityOptions, options)
    network = load(model)
    if not all(_LEAST_FACTOR <= factor <= _MOST_FACTOR for factor in chosen.factor):
        raise InputError(f"each --factor must be from {_LEAST_FACTOR:g} to {_MOST_FACTOR:g}.")
    ((name, state),) = read_values(network, [chosen.withheld], "--withheld X=x").items()
    target = network[chosen.target or name].name
    given = read_values(network, chosen.given, "--given Z=z")
    modelling = replace(choose_modelling(chosen), informative_missing={name: [name]}, is_refitted=True)
    spec = resolve(network, modelling, continues=True)
    answers: list[FactorAnswer] = []
    with open_engine(cases, choose_access(chosen, spec)) as engine:
        trainer = make_trainer(engine, chosen, chosen.restarts)
        spec, data = trainer.read(spec)
        code = _find_code(spec, name, state)
        for factor, fitted in fit_each_factor(trainer, spec, data, name, code, chosen.factor):
            posterior = Model.of(replace(fitted.network, settings=spec.settings.model_dump())).query(target, given)
            answers.append({"factor": factor, "posterior": posterior, "converged": fitted.converged})
    missing = float(data.summary.missing[spec.network.index[name]] / data.summary.cases)
    return {
        "withheld": {"variable": name, "state": spec.network[name].states[code], "missing": missing},
        "target": target,
        "given": given,
        "answers": sorted(answers, key=lambda answer: answer["factor"]),
    }


def _find_code(spec: Specification, name: str, state: str) -> int:
    variable = spec.network[name]
    code = Vocabulary.of(variable, spec.settings).code(state)
    if code < 0:
        raise InputError(f"{quoted(state)} is not a state of {quoted(name)}, which has {listing(variable.states)}.")
    return code
