"""From values to states: Arrow batches become batches of cases."""
