"""The kinds of conditional distribution. A variable has the first that suits it."""

from collections.abc import Collection

from bnspark.conditionals.base import Conditional
from bnspark.conditionals.formed import Formed, FormedFamily, refuse_many_parameters
from bnspark.conditionals.logistic import Logistic
from bnspark.conditionals.noisy_max import NoisyMax
from bnspark.conditionals.table import Tables
from bnspark.conditionals.wide_forms import WideForm, WideLogistic, WideNoisyMax
from bnspark.network import Network, Variable

KINDS: list[type[Conditional]] = [Logistic, NoisyMax, Tables]


def find_kind(variable: Variable) -> type[Conditional]:
    return next(kind for kind in KINDS if kind.suits(variable))


def make_formed_family(network: Network, variable: Variable) -> FormedFamily | None:
    kind = find_kind(variable)
    return kind.family_class(network, variable) if issubclass(kind, Formed) else None


def make_wide_form(network: Network, variable: Variable, has_prior: bool) -> WideForm:
    form = (WideLogistic if variable.form == "logistic" else WideNoisyMax)(network, variable, has_prior)
    refuse_many_parameters(variable, form.parameter_count)
    return form


def count_free_parameters(network: Network, fixed: Collection[str]) -> int:
    learned = (variable for variable in network if variable.name not in fixed)
    return sum(find_kind(variable).count_free_parameters(network, variable) for variable in learned)
