"""Fitting a network to cases: the one pass over them, the E-step on what it leaves, and the choice of starts."""
