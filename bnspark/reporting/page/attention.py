"""What a report leads with: warnings first."""

from collections.abc import Iterator, Mapping
from typing import Any

from bnspark.errors import counted, listing
from bnspark.network import Network
from bnspark.reporting import diagnoses
from bnspark.reporting.page.heat import Weak
from bnspark.reporting.summary import Remark, missing_shares, remarks
from bnspark.reporting.text import percent

_OFTEN_MISSING = 0.3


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
        found += [*remarks(network, run), *_of_missing_values(network, diagnosis)]
    if weak.count:
        text = f"Weak support for {weak.count:,} of {counted(weak.among, 'table row')}, in {listing(weak.names, 5)}"
        found.append(Remark(text, "Do not rely on an answer that turns on one of those rows.", True))
    if run and "intervals" not in run:
        found.append(Remark("This fit has no error bars", "Fit with --intervals to get them."))
    return sorted(found, key=lambda remark: not remark.is_warning)


def _of_missing_values(network: Network, diagnosis: Mapping[str, Any] | None) -> Iterator[Remark]:
    shares, modelled = missing_shares(network, network.run), network.settings.get("indicators", {})
    names = sorted((name for name in shares if 0 < shares[name] < 1), key=lambda name: -shares[name])
    if often := [f"{name} ({percent(shares[name])})" for name in names if shares[name] > _OFTEN_MISSING]:
        yield Remark(
            f"Often missing: {listing(often, 5)}",
            "Results for such a variable depend on why its values are missing.",
            True,
        )
    found = diagnosis["variables"] if diagnosis else {}
    read = {*shares, *network.settings.get("columns", {}).values()}
    outside = {name: [other for other in each["depends_on"] if other not in read] for name, each in found.items()}
    if lacking := [f"{name} (on {listing(others, 3)})" for name, others in outside.items() if others]:
        text = f"Being missing depends on columns that the network lacks: {listing(lacking, 5)}"
        yield Remark(text, "Add them, or these tables may be biased.", True)
    if diagnosis:
        yield Remark(diagnoses.verdict(diagnosis))
    if modelled:
        advice = "What was learned of their missing values holds only if the graph is right."
        yield Remark(f"Being missing is part of the model for {listing(modelled)}", advice)
    if set(names) - set(modelled):
        advice = "That is, whether a value is missing does not depend on that value itself. No data can confirm this."
        yield Remark(f"The fit takes {'other ' * bool(modelled)}values to be missing at random", advice)
