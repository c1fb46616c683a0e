"""What the commands share: their options as values, the choice of an engine, and the course of a run that learns."""
