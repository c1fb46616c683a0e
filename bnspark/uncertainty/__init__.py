"""Intervals for the probabilities of a fitted network."""
