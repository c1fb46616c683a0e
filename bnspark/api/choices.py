"""The prior and the strategy that the options ask for."""

from collections.abc import Collection

from bnspark.api.options import FitOptions
from bnspark.api.settings import Settings
from bnspark.learning.fitting import Strategy
from bnspark.learning.prior import Prior, virtual_counts
from bnspark.network import Network


def prior_of(network: Network, settings: Settings, options: FitOptions) -> Prior:
    given = options.virtual_count, options.ess, options.prior_strength
    virtual = [virtual_counts(network, variable, *given) for variable in network]
    return Prior(network, virtual, settings.estimate, set(settings.fixed))


def strategy_of(options: FitOptions, unnamed: Collection[str] = ()) -> Strategy:
    return Strategy(
        init=options.init,
        restarts=options.restarts,
        seed=options.seed,
        max_passes=options.max_iter,
        tolerance=options.tol,
        textbook=options.textbook,
        unnamed=list(unnamed),
    )
