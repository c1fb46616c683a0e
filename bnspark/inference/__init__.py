"""Exact local inference: arrays in, arrays out.

The method is variable elimination with a backward sweep, which is junction tree (bucket tree) propagation (Kask and
others, 2005). It runs on *fragments*: the groups of a case's missing variables that its observed values cut apart.

`split` cuts cases into counts and fragments, `merge` makes the fragments distinct, `pack` groups them by shape and
chooses each shape's elimination order, `plan` turns a shape into steps, and `run` carries the steps out.
`per_case` takes single cases through the same stages, and `gibbs` samples fragments that are too large for them.
"""
