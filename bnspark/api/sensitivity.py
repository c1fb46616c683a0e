"""`sensitivity`: how an answer moves if one state is likelier than the others to be withheld."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from bnspark.api.choices import prior_of, strategy_of
from bnspark.api.engines import engine_for
from bnspark.api.load import ModelLike, load
from bnspark.api.options import SensitivityOptions, checked
from bnspark.api.reading import origin_of, read_cases
from bnspark.api.settings import named_values, settle
from bnspark.cases.values import Vocabulary
from bnspark.errors import InputError, listing, quoted
from bnspark.learning.fitting import fit_tables
from bnspark.learning.withheld import withholding
from bnspark.model import Model

log = logging.getLogger(__name__)

_FACTORS = (1e-6, 1e6)


def sensitivity(model: ModelLike, cases: Any = None, **options: Any) -> dict[str, Any]:
    """What `bnspark sensitivity --json` prints. The keywords are its options, with underscores for hyphens.

    The tables are fitted once for each factor, and for 1, which is the plain fit. The model may be a bare graph.
    """
    chosen, loaded = checked(SensitivityOptions, options), load(model)
    if not all(_FACTORS[0] <= factor <= _FACTORS[1] for factor in chosen.factor):
        raise InputError(f"each --factor must be from {_FACTORS[0]:g} to {_FACTORS[1]:g}.")
    ((name, state),) = named_values(loaded, [chosen.withheld], "--withheld X=x", needs_values=True).items()
    target, given = loaded[chosen.target or name].name, named_values(loaded, chosen.given, "--given Z=z", True)
    of_fit = chosen.for_fit().model_copy(update={"informative_missing": {name: [name]}})
    network, settings, unnamed = settle(loaded, of_fit, inherits_weights=True)
    indicator, answers = settings.indicators[name], {}
    settings = settings.model_copy(update={"fixed": [*settings.fixed, indicator]})
    with engine_for(cases, origin_of(network, settings, of_fit), of_fit) as engine:
        network, evidence = read_cases(engine, network, settings, of_fit)
        if (code := Vocabulary.of(network[name], vars(settings)).code(state)) < 0:
            raise InputError(
                f"{quoted(state)} is not a state of {quoted(name)}, which has {listing(network[name].states)}."
            )
        strategy = strategy_of(of_fit, unnamed)
        is_withheld = np.arange(len(network[name].states)) == code
        for factor in dict.fromkeys([1.0, *chosen.factor]):
            log.info("Fitting with a factor of %g.", factor)
            # Only the ratio of the chances reaches the other tables.
            table = withholding(network, name, indicator, np.where(is_withheld, factor, 1) / (2 * max(factor, 1)))
            graph = network.with_variables([network[indicator].with_table(table)])
            fitted = fit_tables(graph, evidence, prior_of(graph, settings, of_fit), strategy, evidence.expect)
            posterior = Model.of(replace(fitted.network, settings=settings.model_dump())).query(target, given)
            answers[factor] = {"factor": factor, "posterior": posterior, "converged": fitted.converged}
            if factor == 1:  # The others start from here, so that hidden states keep their meaning.
                network, strategy = fitted.network, replace(strategy, keeps_labels=True, unnamed=[])
    missing = float(evidence.findings.missing[network.index[name]] / evidence.findings.cases)
    withheld = {"variable": name, "state": network[name].states[is_withheld.argmax()], "missing": missing}
    return {"withheld": withheld, "target": target, "given": given, "answers": [answers[f] for f in sorted(answers)]}
