"""Use a fitted network: queries of one case, predictions for many, and simulated cases."""
