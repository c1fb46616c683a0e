"""The forms that a table may have, and the tables that their parameters give.

A form has a *term* for the variable alone, and one for each state of each parent. A term has a number for each of the
variable's states. Terms are arrays of [term, state]: the variable's own comes first, then the parents' in their order.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bnspark.arrays import Floats, Ints

Form = Literal["logistic", "noisy-max"]

# What each form calls its first term, and the others.
TERM_NAMES: dict[Form, tuple[str, str]] = {"logistic": ("intercept", "coefficients"), "noisy-max": ("leak", "effects")}


def list_terms_by_row(parent_sizes: Sequence[int]) -> Ints:
    """[row of the table, member]: the terms that apply in that row."""
    first_terms = np.cumsum([0, 1, *parent_sizes])[:-1]
    states = np.indices((1, *parent_sizes)).reshape(len(first_terms), -1).T
    terms: Ints = states + first_terms
    return terms


def to_one_hot(design: Ints, terms: int) -> Floats:
    """[row, term], from the terms that apply in each row."""
    by_term = np.zeros((terms, len(design)))
    np.put_along_axis(by_term, design.T, 1, axis=0)
    return by_term.T


def make_rows(form: Form, terms: Floats, design: Ints, is_absent_last: bool = False) -> Floats:
    """[row, state]: some rows of a form's table. `design` has the terms that apply in each."""
    if form == "logistic":
        return _normalise_logs(terms.take(design.T, axis=0).sum(axis=0))
    order = slice(None, None, -1 if is_absent_last else 1)
    at_most: Floats = terms[:, order].cumsum(axis=1).take(design.T, axis=0).prod(axis=0)
    return np.diff(at_most, axis=1, prepend=0)[:, order]


def sum_terms(terms: Floats, parent_sizes: Sequence[int]) -> Floats:
    """[row of the table, state]: the sum of the terms that apply in that row."""
    sums = terms[:1]
    first = 1
    for size in parent_sizes:
        sums = (sums[:, None] + terms[first : first + size]).reshape(len(sums) * size, terms.shape[1])
        first += size
    return sums


def make_logistic_table(terms: Floats, parent_sizes: Sequence[int]) -> Floats:
    """P(y | parents) is proportional to exp(intercept[y] + the sum of the coefficients[parent's state, y])."""
    return _normalise_logs(sum_terms(terms, parent_sizes))


def _normalise_logs(logs: Floats) -> Floats:
    weights: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def make_noisy_max_table(terms: Floats, parent_sizes: Sequence[int], is_absent_last: bool = False) -> Floats:
    """The table of a variable that takes the highest state that any parent, or the leak, drives it to.

    A parent's *effect* is what it alone would do, with no leak. The causes act independently, and their maximum is at
    most y when each of them is (Henrion, 1989; Díez, 1993):

        P(Y <= y | x_1, ..., x_n) = P(leak <= y) x the product over i of P(effect_i <= y | x_i)
    """
    if is_absent_last:
        return make_noisy_max_table(terms[:, ::-1], parent_sizes)[:, ::-1]
    by_term = terms.cumsum(axis=1)
    at_most = by_term[:1]
    first = 1
    for size in parent_sizes:
        at_most = (at_most[:, None] * by_term[first : first + size]).reshape(-1, terms.shape[1])
        first += size
    return np.diff(at_most, axis=1, prepend=0)
