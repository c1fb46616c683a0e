"""What a report leads with: warnings first."""

from collections.abc import Iterator, Mapping
from math import isclose
from typing import Any

from bnspark.network import Network, Variable
from bnspark.reporting import diagnoses
from bnspark.reporting.page.heat import Weak
from bnspark.reporting.page.missing import find_ceilings, find_missing_shares
from bnspark.reporting.summary import Remark, remarks
from bnspark.reporting.text import percent
from bnspark.wording import counted, listing

_OFTEN_MISSING = 0.3
_MUCH_PULL = 0.05


def attention(
    network: Network, weak: Weak, latest: Mapping[str, Any], diagnosis: Mapping[str, Any] | None
) -> list[Remark]:
    found, run = [], network.run
    if latest.get("status") in ("failed", "running"):
        how = f"failed: {latest.get('message')}" if latest["status"] == "failed" else "has not ended"
        found.append(Remark(f"The latest attempt in this folder {how}", "This report is on the model before it.", True))
    if run.get("status") == "max_iterations":
        found.append(Remark("The fit did not converge", "These are not the final tables. Run it again to go on.", True))
    if not run:
        found.append(Remark("This network has no record of a fit", "Nothing is known of the cases behind it.", True))
    else:
        found += [remark for remark in remarks(network, run) if remark.is_warning or remark.advice]
        found += _of_missing_values(network, diagnosis)
    if bare := [each.name for each in network if each.table is None]:
        found.append(Remark(f"There is no table for {listing(bare, 5)}", "Fit the network first.", True))
    if pulled := [each.name for each in network if run and _pull_of_the_prior(network, each) > _MUCH_PULL]:
        advice = "Their marginals may be far from the shares in the cases. A weaker prior, such as --ess 1, pulls less."
        found.append(Remark(f"The prior has a large say in the tables of {listing(pulled, 5)}", advice, True))
    if weak.count:
        text = f"Weak support for {weak.count:,} of {counted(weak.among, 'table row')}, in {listing(weak.names, 5)}"
        found.append(Remark(text, "Do not rely on an answer that turns on one of those rows.", True))
    if run and "intervals" not in run:
        found.append(Remark("This fit has no error bars", "Fit with --intervals to get them."))
    return sorted(found, key=lambda remark: not remark.is_warning)


def _pull_of_the_prior(network: Network, variable: Variable) -> float:
    """The share of the cases that the table would put in another state than their counts do."""
    if variable.counts is None or variable.table is None or variable.name in network.settings["fixed"]:
        return 0.0
    expected = variable.counts.sum(axis=1, keepdims=True) * variable.table
    return float(abs(expected - variable.counts).sum() / 2 / (variable.counts.sum() or 1))


def _of_missing_values(network: Network, diagnosis: Mapping[str, Any] | None) -> Iterator[Remark]:
    shares, modelled = find_missing_shares(network), network.settings.get("indicators", {})
    names = sorted((name for name in shares if 0 < shares[name] < 1), key=lambda name: -shares[name])
    if often := [f"{name} ({percent(shares[name])})" for name in names if shares[name] > _OFTEN_MISSING]:
        yield Remark(
            f"Often missing: {listing(often, 5)}",
            "Results for such a variable depend on why its values are missing.",
            True,
        )
    ceilings = find_ceilings(network)
    if unsure := [name for name in shares if shares[name] <= _OFTEN_MISSING < ceilings.get(name, 0)]:
        yield Remark(
            f"Perhaps often missing: {listing((f'{name} (up to {percent(ceilings[name])})' for name in unsure), 5)}",
            "The model has no tally of the values missing from its earliest cases. Fit again on all the cases for one.",
            True,
        )
    found = diagnosis["variables"] if diagnosis else {}
    read = {*shares, *network.settings.get("columns", {}).values()}
    outside = {name: [other for other in each["depends_on"] if other not in read] for name, each in found.items()}
    if lacking := [f"{name} (on {listing(others, 3)})" for name, others in outside.items() if others]:
        text = f"Being missing depends on columns that the network lacks: {listing(lacking, 5)}"
        yield Remark(text, "Add them, or these tables may be biased.", True)
    if diagnosis and not isclose(diagnosis["cases"], network.run["cases"]):
        text = f"The diagnosis is of {counted(diagnosis['cases'], 'case')}, and the fit of {network.run['cases']:,.0f}"
        yield Remark(text, "What it says may not hold for this model.", True)
    if diagnosis:
        yield Remark(diagnoses.verdict(diagnosis))
    if set(names) - set(modelled):
        advice = "That is, whether a value is missing does not depend on that value itself. No data can confirm this."
        yield Remark(f"The fit takes {'other ' * bool(modelled)}values to be missing at random", advice)
