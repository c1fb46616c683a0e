"""Why values are missing: what the cases show of that, and what follows if they are not missing at random."""
