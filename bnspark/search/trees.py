"""Chow-Liu trees, and tree-augmented naive Bayes (TAN).

The likeliest tree is the maximum spanning tree under the mutual information I(X; Y) (Chow and Liu, 1968). For TAN the
weights are I(X; Y | target) (Friedman, Geiger and Goldszmidt, 1997). With N cases, N times that weight is what X's
log-likelihood gains from Y as one more parent.
"""

import numpy as np

from bnspark.search.scores import Scorer


def find_tree(scorer: Scorer, target: int | None) -> list[int]:
    """Each variable's parents in the best tree, rooted at the first. A target is a parent of all the others."""
    size = len(scorer.states)
    target_bit = 0 if target is None else 1 << target
    others = [variable for variable in range(size) if variable != target]
    parents = [0 if variable == target else target_bit for variable in range(size)]
    if not others:
        return parents
    families = scorer.score([(variable, target_bit) for variable in others])
    gains = np.array([(family.added - family.score)[others] for family in families]).round(6)  # [child, parent]

    # Prim's algorithm: join the variable that gains most from a parent that is already in the tree.
    is_joined = np.arange(len(others)) == 0
    best_gain = gains[:, 0]
    best_parent = np.zeros(len(others), dtype=int)
    while not is_joined.all():
        chosen = int(np.where(is_joined, -np.inf, best_gain).argmax())
        parents[others[chosen]] |= 1 << others[best_parent[chosen]]
        is_joined[chosen] = True
        best_parent = np.where(gains[:, chosen] > best_gain, chosen, best_parent)
        best_gain = np.maximum(best_gain, gains[:, chosen])
    return parents
