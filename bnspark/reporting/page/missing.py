"""How often values are missing among all the cases behind a model, and not only those of its last update."""

from bnspark.network import Network
from bnspark.reporting.summary import missing_shares
from bnspark.store.provenance import Provenance


def find_missing_shares(network: Network) -> dict[str, float]:
    provenance = Provenance.of(network)
    return missing_shares(network, provenance.missing, provenance.cases)


def find_ceilings(network: Network) -> dict[str, float]:
    """The most that each missing share can be, for a model that has no tally of missing values for some of its cases.

    A variable was observed at least as often as any of its families was observed whole.
    """
    provenance = Provenance.of(network)
    if not provenance.has_untallied:
        return {}
    observed = dict.fromkeys(network.names, 0.0)
    for variable in network:
        for name in (variable.name, *variable.parents):
            observed[name] = max(observed[name], provenance.whole.get(variable.name, 0))
    return {name: 1 - count / network.run["effective_cases"] for name, count in observed.items()}
