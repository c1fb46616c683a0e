"""What a report leads with: warnings first."""

from collections.abc import Iterator
from math import isclose
from typing import cast

from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.records import RunRecord
from bnspark.reporting import diagnoses
from bnspark.reporting.page.heat import Weak
from bnspark.reporting.page.missing import find_ceilings, find_missing_shares
from bnspark.reporting.summary import Remark, remark_on_skips, remarks
from bnspark.reporting.text import percent
from bnspark.results import Diagnosis
from bnspark.wording import counted, listing

_OFTEN_MISSING = 0.3
_MUCH_PULL = 0.05


def gather_remarks(network: Network, weak: Weak, latest: RunRecord, diagnosis: Diagnosis | None) -> list[Remark]:
    return sorted(_make_remarks(network, weak, latest, diagnosis), key=lambda remark: not remark.is_warning)


def _make_remarks(network: Network, weak: Weak, latest: RunRecord, diagnosis: Diagnosis | None) -> Iterator[Remark]:
    run = cast(RunRecord, network.run)
    if latest.get("status") in ("failed", "running"):
        how = f"failed: {latest.get('message')}" if latest["status"] == "failed" else "has not ended"
        yield Remark(
            f"The latest attempt in this folder {how}", "This report is on the model before it.", is_warning=True
        )
    if run.get("status") == "max_iterations":
        yield Remark(
            "The fit did not converge", "These are not the final tables. Run it again to go on.", is_warning=True
        )
    if not run:
        yield Remark("This network has no record of a fit", "Nothing is known of the cases behind it.", is_warning=True)
    else:
        yield from (remark for remark in remarks(network, run) if remark.is_warning or remark.advice)
        yield from _remark_on_missing_values(network, diagnosis)
    if bare := [variable.name for variable in network if variable.table is None and variable.terms is None]:
        yield Remark(f"There is no table for {listing(bare, 5)}", "Fit the network first.", is_warning=True)
    settings = Settings.of(network)
    # A form, or a prior that the cases chose, is meant to smooth the rows, and keeps the marginals.
    exempt = {*settings.fixed, *settings.learned_priors}
    learned = [variable for variable in network if variable.name not in exempt and not variable.form] if run else []
    if pulled := [variable.name for variable in learned if _measure_pull_of_prior(variable) > _MUCH_PULL]:
        advice = "Their marginals may be far from the shares in the cases. Fit the graph with the default prior."
        yield Remark(f"The prior has a large say in the tables of {listing(pulled, 5)}", advice, is_warning=True)
    if weak.count:
        text = f"Weak support for {weak.count:,} of {counted(weak.among, 'table row')}, in {listing(weak.names, 5)}"
        yield Remark(text, "Do not rely on an answer that turns on one of those rows.", is_warning=True)
    if run and "intervals" not in run:
        yield Remark("This fit has no error bars", "Fit with --intervals to get them.")


def _measure_pull_of_prior(variable: Variable) -> float:
    """The share of the cases that the table would put in another state than their counts do."""
    if variable.counts is None or variable.table is None:
        return 0.0
    expected = variable.counts.sum(axis=1, keepdims=True) * variable.table
    return float(abs(expected - variable.counts).sum() / 2 / (variable.counts.sum() or 1))


def _remark_on_missing_values(network: Network, diagnosis: Diagnosis | None) -> Iterator[Remark]:
    settings = Settings.of(network)
    shares = find_missing_shares(network)
    names = sorted((name for name in shares if 0 < shares[name] < 1), key=lambda name: -shares[name])
    if often := [f"{name} ({percent(shares[name])})" for name in names if shares[name] > _OFTEN_MISSING]:
        yield Remark(
            f"Often missing: {listing(often, 5)}",
            "Results for such a variable depend on why its values are missing.",
            is_warning=True,
        )
    ceilings = find_ceilings(network)
    if unsure := [name for name in shares if shares[name] <= _OFTEN_MISSING < ceilings.get(name, 0)]:
        yield Remark(
            f"Perhaps often missing: {listing((f'{name} (up to {percent(ceilings[name])})' for name in unsure), 5)}",
            "The model has no tally of the values missing from its earliest cases. Fit again on all the cases for one.",
            is_warning=True,
        )
    if diagnosis:
        yield from _remark_on_diagnosis(network, diagnosis, {*shares, *settings.columns.values()})
    if set(names) - set(settings.indicators):
        values = "other values" if settings.indicators else "values"
        advice = "That is, whether a value is missing does not depend on that value itself. No data can confirm this."
        yield Remark(f"The fit takes {values} to be missing at random", advice)


def _remark_on_diagnosis(network: Network, diagnosis: Diagnosis, columns_read: set[str]) -> Iterator[Remark]:
    lacking = []
    for name, variable in diagnosis["variables"].items():
        outside = [cause for cause in variable["depends_on"] if cause not in columns_read]
        if outside:
            lacking.append(f"{name} (on {listing(outside, 3)})")
    if lacking:
        text = f"Being missing depends on columns that the network lacks: {listing(lacking, 5)}"
        yield Remark(text, "Add them, or these tables may be biased.", is_warning=True)
    named = {skip["variable"] for skip in network.run.get("skip_patterns", ())}
    skips = diagnosis.get("skip_patterns", [])  # A diagnosis of release 0.1.0 has none.
    yield from remark_on_skips(skip for skip in skips if skip["variable"] in columns_read - named)
    if not isclose(diagnosis["cases"], network.run["cases"]):
        text = f"The diagnosis is of {counted(diagnosis['cases'], 'case')}, and the fit of {network.run['cases']:,.0f}"
        yield Remark(text, "What it says may not hold for this model.", is_warning=True)
    yield Remark(diagnoses.verdict(diagnosis))
