"""What a fit must know of its forms before it starts."""

import logging

from bnspark.cases.specification import Specification
from bnspark.errors import InputError
from bnspark.network import ABSENT_NAMES, Network, Variable
from bnspark.wording import listing, quoted

log = logging.getLogger(__name__)


def check_forms(spec: Specification) -> None:
    """All states must be known by now."""
    network, settings = spec.network, spec.settings
    for variable in network:
        if variable.form is None or variable.name in settings.fixed:
            continue
        if variable.form == "noisy-max" and _has_unknown_order(variable, variable.name in settings.inferred):
            raise InputError(
                f"a noisy-max needs the states of {quoted(variable.name)} in order, and they are "
                f"{listing(map(quoted, variable.states))}. List them in the network, from the absent one upwards."
            )
        if not network.is_fitted and _loses_zeros(network, variable):
            log.warning("The zeros of %s cannot be kept in this form, and are learned too.", quoted(variable.name))
    withheld = [name for name, indicator in settings.indicators.items() if name in network[indicator].parents]
    if withheld and network.wide:
        raise InputError(
            f"beside a --form as wide as that of {quoted(network.wide[0])}, it cannot be checked whether the cases "
            f"identify {quoted(withheld[0])}. Drop --informative-missing, or give that variable fewer parents."
        )


def _has_unknown_order(variable: Variable, is_inferred: bool) -> bool:
    """Words that were found in the data come in the order of the alphabet, which says nothing of their degree."""
    names = [state.casefold() for state in variable.states]
    if len(names) <= 2 or variable.absent or variable.bounds:
        return False
    are_words = not all(any(map(str.isdigit, name)) for name in names)
    is_absent_within = ABSENT_NAMES.isdisjoint((names[0], names[-1])) and not ABSENT_NAMES.isdisjoint(names)
    return is_absent_within or (is_inferred and are_words and names == sorted(names))


def _loses_zeros(network: Network, variable: Variable) -> bool:
    """A logistic form has no zeros. A wide noisy-max keeps only those of the states that it calls absent."""
    if variable.form == "logistic":
        return variable.table is not None and bool((variable.table == 0).any())
    if variable.name not in network.wide or variable.terms is None:
        return False
    absent_parents = len(variable.parents) if variable.absent else 0
    return int((variable.terms == 0).sum()) > absent_parents * (len(variable.states) - 1)
