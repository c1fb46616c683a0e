"""The parameters of a variable that has a form, as rows of text for the terminal and the report."""

from typing import NamedTuple

import numpy as np

from bnspark.forms import TERM_NAMES
from bnspark.network import Network, Variable


class TermTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def tabulate_terms(network: Network, variable: Variable) -> TermTable | None:
    """States that only serve as the reference, or that have no effect, are left out."""
    terms = variable.terms
    if terms is None or variable.form is None:
        return None
    labels = [TERM_NAMES[variable.form][0]]
    labels += [f"{parent}={state}" for parent in variable.parents for state in network[parent].states]
    if variable.form == "logistic":
        is_shown = terms.any(axis=0) | (np.arange(terms.shape[1]) > 0)
        caption = "logistic: log odds" + ("" if is_shown[0] else f" against {variable.states[0]}")
    else:
        is_shown = np.arange(terms.shape[1]) != (terms.shape[1] - 1 if variable.is_absent_last else 0)
        caption = "noisy-max: the probability that each cause alone gives"
    rows = []
    for term, label in enumerate(labels):
        cells = [f"{value:.4f}" for value in terms[term, is_shown]]
        has_width = False
        if variable.terms_lower is not None and variable.terms_upper is not None:
            ends = zip(variable.terms_lower[term, is_shown], variable.terms_upper[term, is_shown], strict=True)
            cells = [f"{cell} ({low:.4f} to {high:.4f})" for cell, (low, high) in zip(cells, ends, strict=True)]
            has_width = bool((variable.terms_upper > variable.terms_lower)[term].any())
        if term == 0 or has_width or terms[term, is_shown].any():
            rows.append([label, *cells])
    if variable.terms_lower is not None:
        caption += ", with 95% intervals"
    return TermTable(
        caption, ["", *(state for state, shown in zip(variable.states, is_shown, strict=True) if shown)], rows
    )
